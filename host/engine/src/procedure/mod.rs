//! The way of a procedure: its tasks in order, in one transaction on each server.

mod task;

use eltra_connector::Client;
use eltra_project::procedure::{Count, Task};
use eltra_project::{Diagnostic, Faults, Origin, Procedure, Variables};
use eltra_repository::Counts;

use self::task::TaskRun;
use crate::runner::{CANCELLED, Runner};
use crate::session::{NO_LOG, Step};
use crate::{Engine, Result};

/// After these, there is no going on.
const FATAL: [&str; 3] = [CANCELLED, NO_LOG, "connection"];

pub(crate) struct ProcedureRun<'p> {
    procedure: &'p Procedure,
    variables: &'p Variables,
    /// The task that is running.
    current: Option<&'p str>,
    /// What a failure would leave behind, in words.
    lasting: Option<String>,
}

impl Engine<'_> {
    /// Its SQL is left to the server.
    pub(crate) fn check_procedure(&self, procedure: &Procedure) -> Result<(), Faults> {
        let mut faults = Faults::default();
        for task in &procedure.tasks {
            for on in task.source.iter().map(|source| &source.on).chain([&task.on]) {
                faults.keep(self.context.schema_at(on));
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
        for task in &self.procedure.tasks {
            self.current = Some(&task.name);
            if let Some(condition) = &task.when
                && !runner.holds(condition, Some(&task.on)).await?
            {
                continue;
            }
            if !task.transaction {
                self.commit(runner, || format!("the tasks before `{}` are committed", task.name)).await?;
                runner.servers.close_all_but(None).await;
                runner.go_on()?;
            }
            let ignored = self.attempt(runner, task).await?;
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
        let count = runner.counts.errors;
        Ok(warning.or((count > 0).then(|| Diagnostic::failed("errors", format!("rows counted as errors: {count}")))))
    }

    fn explain(&self, fault: Diagnostic) -> Diagnostic {
        let place = self.current.map(|task| format!("in task `{task}` of `{}`", self.procedure.name));
        let fault = place.into_iter().fold(fault, Diagnostic::with_note);
        match (&self.lasting, fault.origin) {
            (_, Origin::InDoubt) => fault.with_note("the commit was sent, so its work is whole or absent: check which"),
            (Some(lasting), _) => fault.with_note(lasting),
            (None, _) => fault.with_note("the procedure has committed nothing"),
        }
    }
}

impl<'p> ProcedureRun<'p> {
    pub(crate) fn new(procedure: &'p Procedure, variables: &'p Variables) -> Self {
        Self { procedure, variables, current: None, lasting: None }
    }

    /// Gives the failure that it ignored, having undone the task.
    async fn attempt(&mut self, runner: &mut Runner<'_, '_>, task: &Task) -> Result<Option<Diagnostic>> {
        let saved = if task.ignore_errors { runner.servers.writers() } else { Vec::new() };
        for link in &saved {
            link.call(Client::savepoint).await?;
        }
        let variables = runner.variables.clone();
        let mut run = TaskRun::new(runner, task);
        let (result, has_committed) = (run.run().await, run.has_committed);
        let secrets = std::mem::replace(&mut runner.variables, variables).secrets();
        if has_committed {
            self.lasting = Some(format!("its server has committed at a statement of task `{}`", task.name));
        }
        if !task.transaction {
            runner.servers.close_all_but(None).await;
        }
        match result.map_err(|fault| fault.or_at(&task.sql.span).redacted(&secrets)) {
            Ok(rows) => {
                task.count.into_iter().for_each(|count| *counter(&mut runner.counts, count) += rows);
                Ok(None)
            }
            Err(fault) if task.ignore_errors && fault.origin == Origin::Failed && !FATAL.contains(&fault.code) => {
                runner.servers.keep_only(|link| saved.contains(link)).await;
                for link in &saved {
                    link.call(Client::undo).await?;
                }
                runner.excuse(&fault).await.map(|()| Some(fault))
            }
            Err(fault) => Err(fault),
        }
    }

    /// One server after another. `lasting` says what a later failure would leave.
    async fn commit(&mut self, runner: &mut Runner<'_, '_>, lasting: impl Fn() -> String) -> Result<()> {
        for link in runner.servers.writers() {
            runner.commit_one(&link).await?;
            self.lasting = Some(format!("its work on server `{}` is committed", link.server()));
        }
        self.lasting = self.lasting.take().map(|_| lasting());
        runner.committed = runner.counts;
        Ok(())
    }
}

fn counter(counts: &mut Counts, count: Count) -> &mut u64 {
    match count {
        Count::Inserts => &mut counts.inserts,
        Count::Updates => &mut counts.updates,
        Count::Deletes => &mut counts.deletes,
        Count::Errors => &mut counts.errors,
    }
}
