//! Carries out tasks, or writes them down, and keeps the state of one run.

mod authored;
mod statements;
mod transfer;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use eltra_connector::{Cell as Datum, Client, Rows};
use eltra_plugin::{Action, Counter, Task};
use eltra_project::{Diagnostic, Origin, Setting, Variables};
use eltra_repository::{COMMIT_TASK, Counts, Repository, Session, SessionLog, Status};
use eltra_sql::{Column, Number, Sql, TableName, Technology, Value};
use serde::Serialize;

use crate::feed::Feed;
use crate::modules::refusal;
use crate::servers::{Access, Link, Servers};
use crate::session::log_failure;
use crate::{Engine, Result};

/// The code of the fault that a run was stopped.
pub(crate) const CANCELLED: &str = "cancelled";
/// In an assertion's message, this stands for the row that broke it.
const ROW: &str = "{row}";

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
}

impl<'s> Scene<'s> {
    /// For tasks of the host's own.
    pub(crate) fn on(link: &'s Link) -> Self {
        Self { link, feed: None, settings: &[], target: None }
    }
}

pub(crate) struct Runner<'r, 'a> {
    pub(crate) engine: &'r Engine<'r>,
    pub(crate) servers: Servers<'r>,
    pub(crate) variables: Variables,
    pub(crate) mode: Mode<'r, 'a>,
    pub(crate) counts: Counts,
    /// The part of those that a failure would leave.
    pub(crate) committed: Counts,
    /// Whether a load that failed has committed its check.
    pub(crate) has_kept_rejects: bool,
    /// Tasks for when the load is over, each with its server.
    pub(crate) clean_up: Vec<(Link, Task)>,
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
        result.map_err(|fault| fault.redacted(&secrets).redacted(&self.variables.secrets()))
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

    pub(crate) fn session(&self) -> Option<&Session> {
        if let Mode::Run(log) = &self.mode { Some(&log.session) } else { None }
    }

    pub(crate) async fn run_all(&mut self, tasks: impl IntoIterator<Item = &Task>, scene: Scene<'_>) -> Result<()> {
        for task in tasks {
            self.run(task, scene).await?;
        }
        Ok(())
    }

    pub(crate) async fn run(&mut self, task: &Task, scene: Scene<'_>) -> Result<()> {
        // Beside a file, a query can still weigh the results of other tasks.
        let asks = task.guard.is_some() || matches!(task.action, Action::Query(_) | Action::Assert(..));
        let (target, link) = (
            scene.link,
            &if asks && !scene.link.runs_sql() { self.servers.embedded().await? } else { scene.link.clone() },
        );
        if let Some(guard) = &task.guard
            && !self.is_simulation()
            && self.first_row(link, guard).await?.is_none()
        {
            return Ok(());
        }
        if !self.start(&task.name, self.show(task, scene)?).await? {
            return Ok(());
        }
        let (result, remark) = match &task.action {
            Action::Execute(statement) => (self.execute(target, statement).await?.into(), None),
            Action::Query(query) => {
                (self.first_row(link, query).await?.map_or(Value::Null, |(_, rows)| value_of(rows.cell(0, 0))), None)
            }
            Action::Assert(query, failure) => {
                let Some((columns, rows)) = self.first_row(link, query).await? else {
                    return self.end(None, None).await;
                };
                let mut failure = failure.clone();
                failure.message = failure.message.replace(ROW, &show_row(&columns, &rows));
                return Err(refusal(failure, scene.settings));
            }
            Action::Transfer(into) => {
                let tally = self.transfer(feed(task, scene)?, target, into).await?;
                (tally.rows.into(), (tally.filtered > 0).then(|| format!("rows filtered: {}", tally.filtered)))
            }
            Action::Clear => (
                target.call(async |client| client.clear(scene.target.cloned().unwrap_or_default()).await).await?.into(),
                None,
            ),
            Action::Check(_) | Action::Model(_) => return Err(misplaced(task)),
        };
        let rows = result.to_string().parse().ok();
        if let Some(counter) = task.counter {
            *self.counter(counter) += rows.unwrap_or(0);
        }
        self.findings.extend(rows.filter(|rows| task.reports && *rows > 0).map(|rows| (task.name.clone(), rows)));
        self.results.extend(task.bind.clone().map(|name| (name, result)));
        self.end(rows, remark.as_deref()).await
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
            self.committing.set(true);
            let doubt =
                |fault: Diagnostic| if fault.code == "connection" { fault.with_origin(Origin::InDoubt) } else { fault };
            link.call(Client::commit).await.map_err(doubt)?;
            // The log is written again when the step ends, and it is too late to fail.
            self.end(None, None).await.ok();
        }
        Ok(())
    }

    /// After a commit that more work follows, the run can be cancelled again.
    pub(crate) fn go_on(&mut self) -> Result<()> {
        self.committing.set(false);
        if self.engine.cancel.is_cancelled() { Err(cancellation()) } else { Ok(()) }
    }

    /// Undoes what came after the last savepoint, and commits the rest.
    pub(crate) async fn keep_rejects(&mut self, link: &Link) {
        self.servers.close_all_but(Some(link)).await;
        self.has_kept_rejects = link.call(Client::undo).await.is_ok() && link.call(Client::commit).await.is_ok();
    }

    /// What the reads and the checks found, as a sentence.
    pub(crate) fn findings(&self) -> String {
        let unread = self.unread.iter().map(|(source, count)| {
            let records = if *count == 1 { "1 record".into() } else { format!("{count} records") };
            format!("{records} of `{source}` could not be read: see the `.bad` and `.error` beside each file")
        });
        let each: Vec<String> = self.findings.iter().map(|(what, rows)| format!("{what}: {rows}")).collect();
        let broken = match self.counts.errors - self.unread.iter().map(|(_, count)| count).sum::<u64>() {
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

    fn show(&self, task: &Task, scene: Scene<'_>) -> Result<String> {
        let technology = scene.link.technology();
        let text = match &task.action {
            Action::Execute(sql) | Action::Query(sql) | Action::Assert(sql, _) => {
                self.render_masked(technology, sql)?
            }
            Action::Transfer(into) => {
                let feed = feed(task, scene)?;
                let rows = self.render_masked(feed.link.technology(), &feed.query())?;
                let insert = self.render_masked(technology, &into.insert(&into.columns, &Sql::code(rows)))?;
                format!("-- in bulk, from {}\n{insert}", feed.label.escape_debug())
            }
            Action::Clear => "-- all its rows go".into(),
            Action::Check(_) | Action::Model(_) => return Err(misplaced(task)),
        };
        let Some(guard) = task.guard.as_ref().filter(|_| self.is_simulation()) else { return Ok(text) };
        Ok(format!("-- if this gives a row: {}\n{text}", self.render_masked(technology, guard)?.replace('\n', "\n-- ")))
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

    fn counter(&mut self, counter: Counter) -> &mut u64 {
        match counter {
            Counter::Inserts => &mut self.counts.inserts,
            Counter::Updates => &mut self.counts.updates,
            Counter::Deletes => &mut self.counts.deletes,
            Counter::Errors => &mut self.counts.errors,
        }
    }
}

pub(crate) fn cancellation() -> Diagnostic {
    Diagnostic::failed(CANCELLED, "the run was cancelled")
}

fn feed<'s>(task: &Task, scene: Scene<'s>) -> Result<&'s Feed> {
    let message = || format!("task `{}` asks for a transfer, but the rows are already on this server", task.name);
    scene.feed.ok_or_else(|| Diagnostic::failed("plugin", message()))
}

fn misplaced(task: &Task) -> Diagnostic {
    Diagnostic::failed("plugin", format!("task `{}` asks for what only another kind of module can", task.name))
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

fn show_row(columns: &[Column], rows: &Rows) -> String {
    let pairs = columns.iter().enumerate().map(|(position, column)| match rows.cell(0, position) {
        Datum::Text(text) => format!("{} = {}", column.name, eltra_connector::Error::excerpt(text)),
        cell => format!("{} = {cell}", column.name),
    });
    pairs.collect::<Vec<_>>().join(", ")
}
