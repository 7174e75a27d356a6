//! The way of a procedure: its tasks in order, in one transaction on each server.

mod ledger;
mod task;

use eltra_connector::Client;
use eltra_project::procedure::Task;
use eltra_project::{Diagnostic, Faults, Origin, Procedure, Variables};

use eltra_repository::Counts;

use self::ledger::Ledger;
use self::task::TaskRun;
use crate::restart::{Done, doubt, is_numbered, moved};
use crate::runner::{FATAL, Runner};
use crate::session::Step;
use crate::{Engine, Result};

pub(crate) struct ProcedureRun<'p> {
    procedure: &'p Procedure,
    variables: &'p Variables,
    /// The task that is running.
    current: Option<&'p str>,
    ledger: Ledger,
}

impl Engine<'_> {
    /// Its SQL is left to the server.
    pub(crate) async fn check_procedure(&self, procedure: &Procedure) -> Result<(), Faults> {
        let mut faults = Faults::default();
        for task in &procedure.tasks {
            for on in task.source_on.iter().chain(&task.on) {
                faults.keep(self.context.schema_at(on));
            }
            if task.is_tool {
                faults.keep(self.check_tool(&task.command).await);
            }
        }
        faults.or(())
    }
}

impl Step for ProcedureRun<'_> {
    fn name(&self) -> &str {
        &self.procedure.name
    }

    fn variables(&self) -> &Variables {
        self.variables
    }

    async fn run(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>> {
        let mut warning = None;
        let (procedure, earlier) = (self.procedure, runner.recall(&self.procedure.name).await?);
        earlier.iter().for_each(|done| runner.committed += done.counts);
        let keys = task_keys(procedure);
        let mut lost = earlier.iter().flat_map(|done| &done.tasks).filter(|key| !keys.contains(key));
        if let Some(name) = lost.find_map(|key| key.lines().next().filter(|name| is_numbered(name))) {
            return Err(moved(name));
        }
        let crossing = runner.engine.within.crossing.clone();
        let _turn = if crosses_servers(runner.engine, procedure) { Some(crossing.lock().await) } else { None };
        for (task, key) in procedure.tasks.iter().zip(keys) {
            self.current = Some(&task.name);
            if is_done(runner, &earlier, &key, task)? {
                continue;
            }
            if let Some(condition) = &task.when
                && !runner.holds(condition, task.on.as_ref()).await?
            {
                self.ledger.passed.push(key);
                continue;
            }
            if !task.transaction {
                self.commit(runner, || format!("the tasks before `{}` are committed", task.name)).await?;
                runner.servers.close_all_but(None).await;
                runner.go_on()?;
            }
            self.ledger.task.clone_from(&key);
            let (ignored, has_lasted) = self.attempt(runner, task).await?;
            match has_lasted {
                _ if self.ledger.is_pending(&key) => {}
                Some(counts) => {
                    runner.note_done(&procedure.name, &Done { counts, tasks: vec![key], ..Done::default() }).await?
                }
                None => self.ledger.passed.push(key),
            }
            warning = warning.or(ignored.map(|fault| fault.with_note(format!("ignored, in task `{}`", task.name))));
            if task.commit || !task.transaction {
                self.commit(runner, || format!("the tasks up to `{}` are committed", task.name)).await?;
                runner.go_on()?;
                for link in runner.servers.writers() {
                    link.call(Client::begin).await?;
                }
            }
        }
        self.current = None;
        self.commit(runner, String::new).await?;
        runner.counts = runner.committed;
        let count = runner.counts.errors;
        Ok(warning.or((count > 0).then(|| Diagnostic::failed("errors", format!("rows counted as errors: {count}")))))
    }

    fn explain(&self, fault: Diagnostic) -> Diagnostic {
        let place = self.current.map(|task| format!("in task `{task}` of `{}`", self.procedure.name));
        let fault = place.into_iter().fold(fault, Diagnostic::with_note);
        let fault = self.ledger.lasting.iter().fold(fault, Diagnostic::with_note);
        match fault.origin {
            Origin::InDoubt => fault.with_note("the commit was sent, so its work is whole or absent: check which"),
            _ if self.ledger.lasting.is_empty() => fault.with_note("the procedure has committed nothing"),
            _ => fault,
        }
    }
}

/// One that has only a number is also known by its text.
fn task_keys(procedure: &Procedure) -> Vec<String> {
    let key = |(position, task): (usize, &Task)| match is_numbered(&task.name) {
        true => format!("{}\n{}", task.name, eltra_plugins::digest(task.command.as_bytes())),
        false => format!(
            "{}\n{}",
            task.name,
            procedure.tasks[..position].iter().filter(|other| other.name == task.name).count()
        ),
    };
    procedure.tasks.iter().enumerate().map(key).collect()
}

fn crosses_servers(engine: &Engine<'_>, procedure: &Procedure) -> bool {
    let writing = procedure.tasks.iter().filter(|task| !task.is_tool);
    let mut servers = writing.filter_map(|task| Some(&engine.context.schema_at(task.on.as_ref()?).ok()?.server.name));
    servers.next().is_some_and(|first| servers.any(|other| other != first))
}

/// By an earlier attempt.
fn is_done(runner: &Runner<'_, '_>, earlier: &[Done], key: &String, task: &Task) -> Result<bool> {
    if earlier.iter().any(|done| done.tasks.contains(key)) {
        return Ok(true);
    }
    // Its text may have been mended since.
    let is_it = |other: &String| other == key || (is_numbered(&task.name) && other.lines().next() == Some(&task.name));
    let is_split = earlier.iter().any(|done| done.partly.iter().any(is_it));
    let unknown = || doubt(&format!("all of task `{}`", task.name)).with_note("a part of it was");
    if is_split { runner.engine.within.assumes_committed.ok_or_else(unknown) } else { Ok(false) }
}

impl<'p> ProcedureRun<'p> {
    pub(crate) fn new(procedure: &'p Procedure, variables: &'p Variables) -> Self {
        Self { procedure, variables, current: None, ledger: Ledger::new(&procedure.name) }
    }

    /// Gives the failure that it ignored, having undone the task, and the counts of what it did with no commit of ours.
    async fn attempt(
        &mut self,
        runner: &mut Runner<'_, '_>,
        task: &Task,
    ) -> Result<(Option<Diagnostic>, Option<Counts>)> {
        let saved = if task.ignore_errors { runner.servers.writers() } else { Vec::new() };
        for link in &saved {
            link.call(Client::savepoint).await?;
        }
        let (variables, pending, noted) =
            (runner.variables.clone(), self.ledger.pending.clone(), self.ledger.lasting.len());
        let mut run = TaskRun::new(runner, task, &mut self.ledger);
        let (result, lasted) = (run.run().await, run.lasted);
        let secrets = std::mem::replace(&mut runner.variables, variables).secrets();
        if !task.transaction {
            runner.servers.close_all_but(None).await;
        }
        match result.map_err(|fault| fault.or_at(&task.command.span).redacted(&secrets)) {
            Err(fault) if task.ignore_errors && fault.origin == Origin::Failed && !FATAL.contains(&fault.code) => {
                runner.servers.keep_only(|link| saved.contains(link)).await;
                for link in &saved {
                    link.call(Client::undo).await.map_err(|failure| fault.clone().with_note(&failure.message))?;
                }
                // A server that has committed meanwhile is no longer among the pending.
                let still = std::mem::replace(&mut self.ledger.pending, pending);
                self.ledger.pending.retain(|old| still.iter().any(|own| own.link == old.link));
                let fault = self.ledger.lasting[noted..].iter().fold(fault, Diagnostic::with_note);
                runner.excuse(&fault).await.map(|()| (Some(fault), lasted))
            }
            result => result.map(|()| (None, lasted)),
        }
    }

    /// One server after another. `lasting` says what a later failure would leave.
    async fn commit(&mut self, runner: &mut Runner<'_, '_>, lasting: impl Fn() -> String) -> Result<()> {
        for link in runner.servers.writers() {
            self.ledger.commit(runner, &link, true).await?;
            self.ledger.note(format!("its work on server `{}` is committed", link.server()));
        }
        if !self.ledger.lasting.is_empty() {
            self.ledger.lasting = vec![lasting()];
        }
        Ok(())
    }
}
