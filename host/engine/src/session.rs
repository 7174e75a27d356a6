//! A run as a session: logged, and reported as it really ended.

use std::cell::Cell;

use eltra_connector::cores;
use eltra_project::{Diagnostic, Faults, Origin, Variables};
use eltra_repository::{Counts, Opening, Repository, Session, SessionLog};
use futures_util::{StreamExt, stream};
use tokio::sync::oneshot;

use crate::account::Account;
use crate::independence::AT_ONCE;
use crate::job::Job;
use crate::journal::Subscription;
use crate::load::load;
use crate::runner::{Mode, Runner};
use crate::servers::{BAD_VALUE, BROKEN_CONSTRAINT};
use crate::{Engine, Result};

/// The code of the fault that the log cannot be written.
pub(crate) const NO_LOG: &str = "repository";
const STOP_POLL: std::time::Duration = std::time::Duration::from_millis(250);
const COMPLETE: &str = "the load itself is complete";

pub struct Report {
    pub session: Session,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// The part of a session that has connections of its own.
pub(crate) trait Step: Sized {
    fn name(&self) -> &str;

    fn variables(&self) -> &Variables;

    /// Returns what went wrong that leaves the step done.
    async fn run(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>>;

    /// Whether none of them could tell in which order they run.
    async fn are_independent(_steps: &[Self], _engine: &Engine<'_>) -> bool {
        false
    }

    fn subscription(&self, _engine: &Engine<'_>) -> Option<Subscription> {
        None
    }

    /// Adds to a failure what it has left behind.
    fn explain(&self, fault: Diagnostic) -> Diagnostic {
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
        if let Some(done) = runner.recall(&self.name).await?.pop() {
            runner.counts = done.counts;
            return Ok(done.warning.map(|warning| Diagnostic::failed("earlier", warning)));
        }
        Ok(load(runner, self).await?.map(|fault| fault.with_note(COMPLETE)))
    }

    async fn are_independent(jobs: &[Self], engine: &Engine<'_>) -> bool {
        engine.are_independent(jobs).await.unwrap_or(false)
    }

    fn subscription(&self, engine: &Engine<'_>) -> Option<Subscription> {
        Subscription::of(engine, self).ok()?
    }

    fn explain(&self, fault: Diagnostic) -> Diagnostic {
        let (target, part) = (&self.target, format!("`{}` may hold a part of the load", self.target));
        match fault.origin {
            Origin::InDoubt => fault
                .with_note(format!("the commit was sent, so the load of `{target}` is whole or absent: check which")),
            _ if self.mapping.atomic => fault.with_note(format!("the rows of `{target}` are as they were")),
            _ if fault.origin == Origin::Invalid => fault.with_note(part),
            _ => fault.with_note(part).with_origin(Origin::InDoubt),
        }
    }
}

/// Where a session is logged, and as what.
pub(crate) struct Home<'h, 'r> {
    pub(crate) repository: &'r Repository,
    /// Less the context, which is the engine's.
    pub(crate) opening: Opening<'h>,
    /// The session to go on with, in place of a new one.
    pub(crate) resumed: Option<u64>,
    /// Whether this process has taken that from the queue.
    pub(crate) is_claimed: bool,
    pub(crate) on_open: Option<oneshot::Sender<u64>>,
}

impl<'h, 'r> Home<'h, 'r> {
    pub(crate) fn new(name: &'h str, repository: &'r Repository) -> Self {
        Self {
            repository,
            opening: Opening { name, ..Opening::default() },
            resumed: None,
            is_claimed: false,
            on_open: None,
        }
    }
}

impl Engine<'_> {
    /// An error means that no session was started.
    pub(crate) async fn as_session<'r>(
        &self,
        home: Home<'_, 'r>,
        work: impl AsyncFnOnce(&mut SessionLog<'r>) -> Account,
    ) -> Result<Report, Faults> {
        let Home { repository, opening, resumed, is_claimed, on_open } = home;
        let mut log = match resumed {
            Some(id) => self.resume(id, opening, is_claimed, repository).await?,
            None => repository
                .start_session(Opening { context: &self.context.name, ..opening })
                .await
                .map_err(log_failure)?,
        };
        let id = log.session.id;
        on_open.map(|listener| listener.send(id));
        // One that its parent would restart is stopped with its parent too.
        let is_its_own = opening.parent.is_none() || opening.launch.is_some();
        let watch = async {
            if !is_its_own {
                return std::future::pending().await;
            }
            loop {
                tokio::time::sleep(STOP_POLL).await;
                repository.must_stop(id).await.then(|| self.cancel.cancel());
            }
        };
        let unstarted = if resumed.is_some() { self.resume_detached(id, repository).await } else { Ok(Vec::new()) };
        let mut account = tokio::select! {
            account = Box::pin(work(&mut log)) => account,
            never = watch => never,
        };
        account.warnings.extend(unstarted.unwrap_or_else(|fault| vec![fault]));
        let logged = log.end(account.outcome()).await;
        warn_unless_logged(&mut account, logged);
        let session = Session { outcome: account.outcome(), ..log.session };
        Ok(Report { session, errors: account.errors, warnings: account.warnings })
    }

    /// One that cannot be restarted.
    pub(crate) async fn run_session(
        &self,
        name: &str,
        steps: Vec<impl Step>,
        repository: &Repository,
    ) -> Result<Report, Faults> {
        self.run_steps(steps, Home::new(name, repository)).await
    }

    /// No step depends on another, so one that fails does not stop the rest.
    pub(crate) async fn run_steps(&self, steps: Vec<impl Step>, home: Home<'_, '_>) -> Result<Report, Faults> {
        self.as_session(home, async |log| self.run_each(steps, |step| step.into(), log).await.0).await
    }

    /// `label` gives each its name in the log. Also returns the names of those that failed.
    pub(crate) async fn run_each<S: Step>(
        &self,
        steps: Vec<S>,
        label: impl Fn(&str) -> String,
        log: &mut SessionLog<'_>,
    ) -> (Account, Vec<String>) {
        let journals = steps.iter().filter_map(|step| step.subscription(self)).collect();
        let ((mut account, failed), later) =
            self.with_journals(journals, async |engine| engine.run_side_by_side(steps, label, log).await).await;
        account.warnings.extend(later);
        (account, failed)
    }

    async fn run_side_by_side<S: Step>(
        &self,
        steps: Vec<S>,
        label: impl Fn(&str) -> String,
        log: &mut SessionLog<'_>,
    ) -> (Account, Vec<String>) {
        let (is_one, is_over) = (steps.len() == 1, Cell::new(false));
        let at_once = if !is_one && cores() > 1 && S::are_independent(&steps, self).await { AT_ONCE } else { 1 };
        let first_lane = log.lane();
        let run = async |(position, mut step): (usize, S)| {
            let (mut lane, name) = (first_lane.lane(), step.name().to_owned());
            if is_over.get() {
                return (position, name, None, lane);
            }
            let account = self.run_logged(&label(&name), &mut step, &mut lane).await;
            let is_fatal = self.cancel.is_cancelled() || account.errors.iter().any(|fault| fault.code == NO_LOG);
            is_over.update(|was| was || (is_fatal && account.has_failed()));
            (position, name, Some(account), lane)
        };
        let mut ended: Vec<_> =
            stream::iter(steps.into_iter().enumerate()).map(run).buffer_unordered(at_once).collect().await;
        ended.sort_by_key(|(position, ..)| *position);
        let (mut all, mut failed) = (Account::default(), Vec::new());
        for (_, name, account, lane) in ended {
            log.merge(lane);
            failed.extend(account.as_ref().is_none_or(Account::has_failed).then(|| name.clone()));
            let account = account.unwrap_or_default();
            all += if is_one { account } else { account.noted(|| format!("in `{name}`")) };
        }
        (all, failed)
    }

    pub(crate) async fn run_logged(&self, label: &str, step: &mut impl Step, log: &mut SessionLog<'_>) -> Account {
        let mut variables = step.variables().clone();
        variables.start_session(log.session.id, log.session.times.started);
        logged(label, log, async |log| run_step(step, Runner::new(self, variables, Mode::Run(log))).await).await
    }
}

/// Does the work as one step of the log.
pub(crate) async fn logged<'r>(
    label: &str,
    log: &mut SessionLog<'r>,
    work: impl AsyncFnOnce(&mut SessionLog<'r>) -> Account,
) -> Account {
    if let Err(error) = log.start_step(label).await {
        return Account::failure(log_failure(error));
    }
    let mut account = work(log).await;
    let logged = log.end_step(account.outcome()).await;
    warn_unless_logged(&mut account, logged);
    account
}

fn warn_unless_logged(account: &mut Account, logged: eltra_repository::Result<()>) {
    let is_news = !account.has_failed() && !account.warnings.iter().any(|fault| fault.code == NO_LOG);
    account.warnings.extend(logged.err().filter(|_| is_news).map(|error| log_failure(error).with_note(COMPLETE)));
}

pub(crate) async fn run_step(step: &mut impl Step, mut runner: Runner<'_, '_>) -> Account {
    let result = runner.supervise(async |runner| step.run(runner).await).await;
    let code = if runner.unread.is_empty() { BROKEN_CONSTRAINT } else { BAD_VALUE };
    let done = |warning: Option<Diagnostic>| Account {
        counts: runner.counts,
        errors: Vec::new(),
        warnings: warning.into_iter().collect(),
    };
    match result {
        Ok(None) => done((runner.counts.errors > 0).then(|| Diagnostic::failed(code, runner.findings()))),
        Ok(Some(fault)) => done(Some(fault.redacted(&runner.variables.secrets()))),
        Err(fault) if runner.has_kept_rejects => {
            let counts = Counts { errors: runner.counts.errors, ..Counts::default() };
            let fault = if counts.errors > 0 { fault.with_note(runner.findings()) } else { fault };
            Account { counts, ..Account::failure(step.explain(fault)) }
        }
        Err(fault) => Account { counts: runner.committed, ..Account::failure(step.explain(fault)) },
    }
}

pub(crate) fn log_failure(error: eltra_repository::Error) -> Diagnostic {
    Diagnostic::failed(NO_LOG, format!("cannot write the session's log: {error}"))
}
