//! Carries out tasks, or writes them down, and keeps the state of one run.

mod authored;
mod statements;
mod task;
mod transfer;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use eltra_connector::{Cell as Datum, Client};
use eltra_plugin::Task;
use eltra_project::{Diagnostic, Origin, Setting, Variables};
use eltra_repository::{COMMIT_TASK, Counts, Repository, Session, SessionLog, Status};
use eltra_sql::{Number, Sql, TableName, Technology, Value};
use serde::Serialize;

use crate::feed::Feed;
use crate::modules::Grantee;
use crate::servers::{Access, Link, Servers};
use crate::session::{NO_LOG, log_failure};
use crate::{Engine, Result};

/// The code of the fault that a run was stopped.
pub(crate) const CANCELLED: &str = "cancelled";
/// After these, there is no going on.
pub(crate) const FATAL: [&str; 3] = [CANCELLED, NO_LOG, "connection"];

#[derive(Clone, Copy)]
pub enum Progress<'a> {
    /// What the run is now doing or waiting for.
    Started(&'a str),
    /// Rows moved so far, and how much of the source that is, from 0 to 1.
    Moved(u64, Option<f32>),
}

/// A task as a simulation shows it.
#[derive(Serialize)]
pub struct Statement {
    pub name: String,
    pub sql: String,
}

pub(crate) enum Mode<'r, 'a> {
    Run(&'r mut SessionLog<'a>),
    /// Runs no task.
    Simulate(Vec<Statement>),
    /// Runs tasks, but logs and commits nothing.
    Query,
    /// Runs tasks and commits, outside any session.
    Amend,
}

/// What a plan's tasks work on.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'s> {
    pub(crate) link: &'s Link,
    pub(crate) feed: Option<&'s Feed>,
    pub(crate) settings: &'s [Setting],
    pub(crate) target: Option<&'s TableName>,
    /// The plugin whose module planned them.
    pub(crate) author: Option<&'s Grantee>,
}

impl<'s> Scene<'s> {
    /// For tasks of the host's own.
    pub(crate) fn on(link: &'s Link) -> Self {
        Self { link, feed: None, settings: &[], target: None, author: None }
    }
}

pub(crate) struct Runner<'r, 'a> {
    pub(crate) engine: &'r Engine<'r>,
    pub(crate) servers: Servers<'r>,
    /// For a module's tasks on other servers than its own.
    elsewhere: Servers<'r>,
    pub(crate) variables: Variables,
    pub(crate) mode: Mode<'r, 'a>,
    pub(crate) counts: Counts,
    /// The part of those that a failure would leave.
    pub(crate) committed: Counts,
    /// Whether a load that failed has committed its check.
    pub(crate) has_kept_rejects: bool,
    /// Whether a task has set a savepoint of its own, so that an undo would not reach back to the load's.
    pub(crate) has_moved_savepoint: bool,
    pub(crate) has_committed: bool,
    /// Tasks for when the load is over, each with its server and its author.
    pub(crate) clean_up: Vec<(Link, Task, Rc<Grantee>)>,
    /// How many sources have been given a work table or a name.
    pub(crate) named: usize,
    /// The sources with records that could not be read, and how many.
    pub(crate) unread: Vec<(String, u64)>,
    /// What tasks have reported, and for how many rows.
    findings: Vec<(String, u64)>,
    /// What tasks have bound.
    results: BTreeMap<String, Value>,
    /// From the start of the commit on, the run is not cancelled.
    committing: Rc<Cell<bool>>,
}

impl<'r, 'a> Runner<'r, 'a> {
    pub(crate) fn new(engine: &'r Engine<'r>, variables: Variables, mode: Mode<'r, 'a>) -> Self {
        let (counts, has_kept_rejects, clean_up, named, unread, findings, results, committing) = Default::default();
        let servers = Servers::new(engine);
        Self {
            engine,
            servers,
            elsewhere: Servers::new(engine),
            has_moved_savepoint: false,
            has_committed: false,
            variables,
            mode,
            counts,
            committed: Counts::default(),
            has_kept_rejects,
            clean_up,
            named,
            unread,
            findings,
            results,
            committing,
        }
    }

    /// Does the work unless it is cancelled, and then closes every connection. No secret is left in a failure.
    pub(crate) async fn supervise<T>(&mut self, work: impl AsyncFnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (engine, committing, secrets) = (self.engine, self.committing.clone(), self.variables.secrets());
        let cancelled = async {
            engine.cancel.cancelled().await;
            if committing.get() {
                std::future::pending::<()>().await;
            }
        };
        let result = tokio::select! {
            biased;
            () = cancelled => Err(cancellation()),
            result = Box::pin(work(self)) => result,
        };
        self.servers.close_all_but(None).await;
        self.elsewhere.close_all_but(None).await;
        result.map_err(|fault| fault.redacted(&secrets).redacted(&self.variables.secrets())).map_err(|fault| {
            let is_bundled = engine.project.is_frozen && fault.code == eltra_project::Grant::MISSING;
            if is_bundled {
                fault.with_note("it came with the scenario, so put the grant under `[grants]` in eltra.toml")
            } else {
                fault
            }
        })
    }

    pub(crate) fn access(&self) -> Access {
        if let Mode::Run(_) | Mode::Amend = self.mode { Access::Write } else { Access::Read }
    }

    pub(crate) fn is_simulation(&self) -> bool {
        matches!(self.mode, Mode::Simulate(_))
    }

    /// `None` outside a session.
    pub(crate) fn repository(&self) -> Option<&'a Repository> {
        if let Mode::Run(log) = &self.mode { Some(log.repository) } else { None }
    }

    pub(crate) fn log(&self) -> Option<&SessionLog<'a>> {
        if let Mode::Run(log) = &self.mode { Some(log) } else { None }
    }

    /// Where in its object the run is. Gives where it was.
    pub(crate) fn replace_key(&mut self, key: impl FnOnce(&str) -> String) -> String {
        let Mode::Run(log) = &mut self.mode else { return String::new() };
        let new = key(&log.key);
        std::mem::replace(&mut log.key, new)
    }

    pub(crate) fn session(&self) -> Option<&Session> {
        self.log().map(|log| &log.session)
    }

    pub(crate) async fn commit(&mut self, link: &Link) -> Result<()> {
        if !link.has_transactions() {
            return Ok(());
        }
        // A reader that is still open could keep this writer, or another, from committing.
        self.servers.close_all_but(Some(link)).await;
        self.commit_one(link).await
    }

    pub(crate) async fn commit_one(&mut self, link: &Link) -> Result<()> {
        if self.start(COMMIT_TASK, "commit".into()).await? {
            self.commit_unlogged(link).await?;
            // The log is written again when the step ends, and it is too late to fail.
            self.end(None, None).await.ok();
        }
        Ok(())
    }

    pub(crate) async fn commit_unlogged(&mut self, link: &Link) -> Result<()> {
        self.committing.set(true);
        let is_server = link.runs_sql() && !link.technology().facts.has(eltra_sql::fact::ONE_WRITER);
        link.call(Client::commit).await.map_err(|fault| match fault.code {
            "connection" => fault.with_origin(Origin::InDoubt),
            // A server that fails to sync its log may find the commit there later. A database in a file rolls back at once.
            "resource" | "connector" if is_server => fault.with_origin(Origin::InDoubt),
            _ => fault,
        })
    }

    /// Runs a task that commits itself. It may be long, so it can be cancelled, though that may come too late.
    pub(crate) async fn run_as_commit(&mut self, task: &Task, scene: Scene<'_>) -> Result<()> {
        let cancel = &self.engine.cancel;
        self.go_on()?;
        self.committing.set(true);
        let ran = cancel.run_until_cancelled(self.run(task, scene)).await.unwrap_or_else(|| Err(cancellation()));
        ran.map_err(|fault| if FATAL.contains(&fault.code) { fault.with_origin(Origin::InDoubt) } else { fault })
    }

    fn count_unread(&self) -> u64 {
        self.unread.iter().map(|(_, count)| count).sum()
    }

    pub(crate) fn bind_unread(&mut self) {
        let (name, count) = (Task::result(eltra_plugin::Check::UNREAD), self.count_unread());
        self.results.extend(name.variables().into_iter().map(|name| (name.into(), count.into())));
    }

    /// After a commit that more work follows, the run can be cancelled again.
    pub(crate) fn go_on(&mut self) -> Result<()> {
        self.committing.set(false);
        if self.engine.cancel.is_cancelled() { Err(cancellation()) } else { Ok(()) }
    }

    /// Undoes what came after the last savepoint, and commits the rest.
    pub(crate) async fn keep_rejects(&mut self, link: &Link) {
        self.servers.close_all_but(Some(link)).await;
        // With no transaction, they were kept as they were written.
        self.has_kept_rejects = link.technology().atomicity() != eltra_sql::Atomicity::Transaction
            || !self.has_moved_savepoint
                && link.call(Client::undo).await.is_ok()
                && link.call(Client::commit).await.is_ok();
    }

    /// What the reads and the checks found, as a sentence.
    pub(crate) fn findings(&self) -> String {
        let unread = self.unread.iter().map(|(source, count)| {
            let records = if *count == 1 { "1 record".into() } else { format!("{count} records") };
            format!("{records} of `{source}` could not be read: see the `.bad` and `.error` beside each file")
        });
        let each: Vec<String> = self.findings.iter().map(|(what, rows)| format!("{what}: {rows}")).collect();
        let broken = match self.counts.errors - self.count_unread() {
            0 => None,
            1 => Some("1 row breaks".into()),
            rows => Some(format!("{rows} rows break")),
        };
        unread
            .chain(broken.map(|rows: String| format!("{rows} a constraint [{}]", each.join(", "))))
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// The text to send, with its secrets.
    pub(crate) fn render(&self, technology: &Technology, sql: &Sql) -> Result<String> {
        sql.render_with(technology, &|name| self.value(name)).map_err(unrenderable)
    }

    /// The text to show or keep.
    pub(crate) fn render_masked(&self, technology: &Technology, sql: &Sql) -> Result<String> {
        let masked = |name: &str| match self.variables.get(name) {
            Some(variable) if variable.secret => Some("***".into()),
            _ => self.value(name).or_else(|| Some(Value::Text(format!("<{name}>")))),
        };
        sql.render_with(technology, &masked).map_err(unrenderable)
    }

    pub(crate) fn value(&self, name: &str) -> Option<Value> {
        self.variables.get(name).map_or_else(|| self.results.get(name).cloned(), |variable| variable.value.clone())
    }

    /// What a task has bound to `name`, which is then forgotten.
    pub(crate) fn take_result(&mut self, name: &str) -> Option<Value> {
        self.results.remove(*Task::result(name).variables().first()?)
    }

    /// Returns whether the task is to be carried out.
    pub(crate) async fn start(&mut self, name: &str, sql: String) -> Result<bool> {
        (self.engine.on_progress)(Progress::Started(name));
        match &mut self.mode {
            Mode::Run(log) => log.start_task(name, &sql).await.map_err(log_failure)?,
            Mode::Simulate(script) => script.push(Statement { name: name.into(), sql }),
            Mode::Query | Mode::Amend => {}
        }
        Ok(!self.is_simulation())
    }

    pub(crate) async fn end(&mut self, rows: Option<u64>, remark: Option<&str>) -> Result<()> {
        let Mode::Run(log) = &mut self.mode else { return Ok(()) };
        log.end_task(Status::Done, rows, remark).await.map_err(log_failure)
    }

    /// Ends the task, if one is running, as one whose failure does not end the step.
    pub(crate) async fn excuse(&mut self, fault: &Diagnostic) -> Result<()> {
        let Mode::Run(log) = &mut self.mode else { return Ok(()) };
        log.end_task(Status::Warning, None, Some(&fault.to_string())).await.map_err(log_failure)
    }
}

pub(crate) fn cancellation() -> Diagnostic {
    Diagnostic::failed(CANCELLED, "the run was cancelled")
}

pub(crate) fn unrenderable(error: eltra_sql::RenderError) -> Diagnostic {
    Diagnostic::failed("statement", error.to_string())
}

pub(crate) fn value_of(cell: Datum<'_>) -> Value {
    use Datum::*;
    let text = cell.to_string();
    match cell {
        Null => Value::Null,
        Boolean(truth) => Value::Boolean(truth),
        Integer(_) | Decimal { .. } | Numeric(_) | Real(_) | Double(_) => {
            Number::parse(&text).map_or(Value::Text(text), Value::Number)
        }
        Date(_) => Value::Date(text),
        Timestamp(_) => Value::Timestamp(text),
        _ => Value::Text(text),
    }
}
