//! A run as a session: checked, logged, and reported as it really ended.

use eltra_project::{Diagnostic, Faults};
use eltra_repository::{Counts, Outcome, Repository, Session, SessionLog, Status};

use crate::job::Job;
use crate::load::load;
use crate::runner::{Mode, Runner, Statement};
use crate::{Engine, Result};

pub struct Report {
    pub session: Session,
    /// Why it failed, or what it warns of.
    pub fault: Option<Diagnostic>,
}

impl Engine<'_> {
    /// An error means that no session was started.
    pub async fn run(&self, name: &str, repository: &Repository) -> Result<Report, Faults> {
        let mut job = self.checked_job(name)?;
        let mut log = repository.start_session(name, &self.context.name).await.map_err(log_failure)?;
        log.start_step(name).await.map_err(log_failure)?;
        let (outcome, mut fault) = self.run_step(&mut job, &mut log).await;

        let logged = log.end_step(outcome.clone()).await.and(log.end(outcome).await);
        let mut session = log.session;
        if let (Err(error), None) = (logged, &fault) {
            let warning = log_failure(error).with_note("the load itself is complete");
            (session.outcome.status, session.outcome.message) = (Status::Warning, Some(warning.to_string()));
            fault = Some(warning);
        }
        Ok(Report { session, fault })
    }

    /// The statements that a run would send, in order.
    pub async fn simulate(&self, name: &str) -> Result<Vec<Statement>, Faults> {
        let mut job = self.checked_job(name)?;
        let mut runner = Runner::new(self, self.variables.clone(), Mode::Simulate(Vec::new()));
        runner.supervise(async |runner| load(runner, &mut job).await).await?;
        let Mode::Simulate(script) = runner.mode else { unreachable!("a run keeps its mode") };
        Ok(script)
    }

    fn checked_job(&self, name: &str) -> Result<Job<'_>, Faults> {
        let job = Job::new(self, name, &self.variables)?;
        job.check_schemas(self, &self.variables).map(|()| job)
    }

    async fn run_step(&self, job: &mut Job<'_>, log: &mut SessionLog<'_>) -> (Outcome, Option<Diagnostic>) {
        let mut variables = self.variables.clone();
        variables.start_session(log.session.id, log.session.times.started);
        let secrets = variables.secrets();
        let mut runner = Runner::new(self, variables, Mode::Run(log));
        let result = runner.supervise(async |runner| load(runner, job).await).await;
        let target = &job.target;
        let (status, counts, fault) = match result {
            Ok(None) if runner.counts.errors == 0 => (Status::Done, runner.counts, None),
            Ok(None) => (Status::Warning, runner.counts, None),
            Ok(Some(fault)) => (
                Status::Warning,
                runner.counts,
                Some(fault.redacted(&secrets).with_note("the load itself is complete")),
            ),
            Err(fault) => {
                let note = match fault.code {
                    "connection" if runner.has_begun_to_commit() => {
                        format!("the commit was sent, so the load of `{target}` is whole or absent: check which")
                    }
                    _ if job.mapping.atomic => format!("the rows of `{target}` are as they were"),
                    _ => format!("`{target}` may hold a part of the load"),
                };
                (Status::Error, Counts::default(), Some(fault.with_note(note)))
            }
        };
        (Outcome { status, counts, message: fault.as_ref().map(Diagnostic::to_string) }, fault)
    }
}

pub(crate) fn log_failure(error: eltra_repository::Error) -> Diagnostic {
    Diagnostic::failed("repository", format!("cannot write the session's log: {error}"))
}
