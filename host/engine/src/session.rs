//! A run as a session: checked, logged, and reported as it really ended.

use eltra_project::{Diagnostic, Faults, Variables};
use eltra_repository::{Counts, Outcome, Repository, Session, Status};

use crate::job::Job;
use crate::load::load;
use crate::runner::{Mode, Runner, Statement};
use crate::servers::{BAD_VALUE, BROKEN_CONSTRAINT};
use crate::{Engine, Result};

pub struct Report {
    pub session: Session,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// The part of a session that is one transaction.
pub(crate) trait Step {
    fn name(&self) -> &str;

    fn variables(&self) -> &Variables;

    /// Returns what went wrong after the commit, which leaves the step done.
    async fn run(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>>;

    /// Adds to a failure what it has left behind.
    fn explain(&self, fault: Diagnostic, _runner: &Runner<'_, '_>) -> Diagnostic {
        fault
    }
}

impl Step for Job<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn variables(&self) -> &Variables {
        &self.variables
    }

    async fn run(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>> {
        load(runner, self).await
    }

    fn explain(&self, fault: Diagnostic, runner: &Runner<'_, '_>) -> Diagnostic {
        let target = &self.target;
        let note = match fault.code {
            "connection" if runner.has_begun_to_commit() => {
                format!("the commit was sent, so the load of `{target}` is whole or absent: check which")
            }
            _ if self.mapping.atomic => format!("the rows of `{target}` are as they were"),
            _ => format!("`{target}` may hold a part of the load"),
        };
        fault.with_note(note)
    }
}

impl Engine<'_> {
    /// An error means that no session was started.
    pub async fn run(&self, name: &str, is_full: bool, repository: &Repository) -> Result<Report, Faults> {
        self.run_session(name, self.checked_jobs(name, is_full).await?, repository).await
    }

    /// The statements that a run would send, in order.
    pub async fn simulate(&self, name: &str, is_full: bool) -> Result<Vec<Statement>, Faults> {
        let mut script = Vec::new();
        for mut job in self.checked_jobs(name, is_full).await? {
            let mut runner = Runner::new(self, job.variables.clone(), Mode::Simulate(script));
            runner.supervise(async |runner| load(runner, &mut job).await).await?;
            let Mode::Simulate(longer) = runner.mode else { unreachable!("a run keeps its mode") };
            script = longer;
        }
        Ok(script)
    }

    async fn checked_jobs(&self, name: &str, is_full: bool) -> Result<Vec<Job<'_>>, Faults> {
        let mut jobs = self.jobs(name, &self.variables, true).await?;
        jobs.iter_mut().for_each(|job| job.is_forced_full = is_full);
        jobs.iter().try_for_each(|job| job.check_schemas(self)).map(|()| jobs)
    }

    /// No step depends on another, so one that fails does not stop the rest.
    pub(crate) async fn run_session(
        &self,
        name: &str,
        steps: Vec<impl Step>,
        repository: &Repository,
    ) -> Result<Report, Faults> {
        let mut log = repository.start_session(name, &self.context.name).await.map_err(log_failure)?;
        let (mut errors, mut warnings, mut counts, mut logged) = (Vec::new(), Vec::new(), Counts::default(), Ok(()));
        let is_one = steps.len() == 1;
        for mut step in steps {
            if self.cancel.is_cancelled() && !errors.is_empty() {
                break;
            }
            if let Err(error) = log.start_step(step.name()).await {
                errors.push(log_failure(error));
                break;
            }
            let mut variables = step.variables().clone();
            variables.start_session(log.session.id, log.session.times.started);
            let (outcome, fault) = run_step(&mut step, Runner::new(self, variables, Mode::Run(&mut log))).await;
            let fault =
                fault.map(|fault| if is_one { fault } else { fault.with_note(format!("in `{}`", step.name())) });
            if outcome.status == Status::Error {
                errors.extend(fault)
            } else {
                warnings.extend(fault)
            }
            counts += outcome.counts;
            logged = logged.and(log.end_step(outcome).await);
        }
        if let Err(error) = logged.and(log.end(outcome(counts, &errors, &warnings)).await) {
            warnings.extend(errors.is_empty().then(|| log_failure(error).with_note("the load itself is complete")));
        }
        Ok(Report {
            session: Session { outcome: outcome(counts, &errors, &warnings), ..log.session },
            errors,
            warnings,
        })
    }
}

/// Of a session whose steps have had these faults.
pub(crate) fn outcome(counts: Counts, errors: &[Diagnostic], warnings: &[Diagnostic]) -> Outcome {
    match (errors.first(), warnings.first()) {
        (Some(fault), _) => Outcome { status: Status::Error, counts, message: Some(fault.to_string()) },
        (None, Some(fault)) => Outcome { status: Status::Warning, counts, message: Some(fault.to_string()) },
        (None, None) => Outcome { status: Status::Done, counts, message: None },
    }
}

pub(crate) async fn run_step(step: &mut impl Step, mut runner: Runner<'_, '_>) -> (Outcome, Option<Diagnostic>) {
    let secrets = runner.variables.secrets();
    let result = runner.supervise(async |runner| step.run(runner).await).await;
    let code = if runner.unread.is_empty() { BROKEN_CONSTRAINT } else { BAD_VALUE };
    let (status, counts, fault) = match result {
        Ok(None) if runner.counts.errors == 0 => (Status::Done, runner.counts, None),
        Ok(None) => (Status::Warning, runner.counts, Some(Diagnostic::failed(code, runner.findings()))),
        Ok(Some(fault)) => {
            (Status::Warning, runner.counts, Some(fault.redacted(&secrets).with_note("the load itself is complete")))
        }
        Err(fault) if runner.has_kept_rejects => {
            let counts = Counts { errors: runner.counts.errors, ..Counts::default() };
            let fault = if counts.errors > 0 { fault.with_note(runner.findings()) } else { fault };
            (Status::Error, counts, Some(step.explain(fault, &runner)))
        }
        Err(fault) => (Status::Error, Counts::default(), Some(step.explain(fault, &runner))),
    };
    (Outcome { status, counts, message: fault.as_ref().map(Diagnostic::to_string) }, fault)
}

pub(crate) fn log_failure(error: eltra_repository::Error) -> Diagnostic {
    Diagnostic::failed("repository", format!("cannot write the session's log: {error}"))
}
