//! The way of a package: from step to step, by its links.

mod action;
mod review;

use std::rc::Rc;
use std::time::Duration;

use chrono::Utc;
use eltra_project::package::{Action, Next, Step};
use eltra_project::{Diagnostic, Origin, Package, SourceQuery, Variables};
use eltra_repository::{SessionLog, Times};
use eltra_sql::Value;
use tokio_util::sync::CancellationToken;

use self::action::{Attempt, ReadSource};
use crate::account::Account;
use crate::runner::{CANCELLED, cancellation};
use crate::session::NO_LOG;
use crate::{Engine, Result};

struct Walk<'w, 'r> {
    engine: &'w Engine<'w>,
    log: &'w mut SessionLog<'r>,
    is_full: bool,
    /// Where the running step leads if it succeeds.
    next: Next,
    previous: Option<Rc<eltra_repository::Step>>,
}

impl Engine<'_> {
    /// Also gives the variables as they are at its end.
    pub(crate) async fn run_package(
        &self,
        package: &Package,
        is_full: bool,
        log: &mut SessionLog<'_>,
    ) -> (Account, Variables) {
        let (mut variables, mut all) = (self.variables.clone(), Account::default());
        variables.start_session(log.session.id, log.session.times.started);
        let mut walk = Walk { engine: self, log, is_full, next: Next::Step(0), previous: self.previous.clone() };
        while let Next::Step(position) = walk.next
            && let Some(step) = package.steps.get(position)
        {
            let place = || format!("in step `{}` of `{}`", step.name.value, package.name);
            if self.cancel.is_cancelled() {
                all += Account::failure(cancellation()).noted(|| format!("before step `{}`", step.name.value));
                break;
            }
            walk.next = step.ok;
            let (started, account) = (Utc::now(), walk.take(step, &mut variables).await);
            let (name, times) = (step.name.value.clone(), Times { started, ended: Some(Utc::now()) });
            walk.previous =
                Some(eltra_repository::Step { name, outcome: account.outcome(), times, tasks: Vec::new() }.into());
            let mut account = account.noted(place);
            if account.has_failed() {
                let is_over = self.cancel.is_cancelled() || account.errors.iter().any(|fault| fault.code == NO_LOG);
                walk.next = if is_over { Next::Fail } else { step.ko };
                if !step.fail_parent && walk.next != Next::Fail {
                    account.warnings.append(&mut account.errors);
                }
            }
            all += account;
            if walk.next == Next::Fail && !all.has_failed() {
                let message = format!("step `{}` of `{}` leads to `fail`", step.name.value, package.name);
                all += Account::failure(Diagnostic::failed("package", message).at(&step.name.span));
            }
        }
        (all, variables)
    }
}

impl Walk<'_, '_> {
    async fn take(&mut self, step: &Step, variables: &mut Variables) -> Account {
        match &step.action {
            Action::Run { source: Some(source), .. } => {
                let mut all = Account::default();
                if let Err(fault) = self.each_row(step, source, variables, &mut all).await {
                    all += Account::failure(fault);
                }
                all
            }
            _ => self.persist(step, &step.name, variables, &[]).await,
        }
    }

    /// Stops at the first row that fails.
    async fn each_row(
        &mut self,
        step: &Step,
        source: &SourceQuery,
        variables: &mut Variables,
        all: &mut Account,
    ) -> Result<()> {
        let (context, cancel) = (self.engine.context_with(variables)?, self.engine.cancel.child_token());
        let engine = Engine { cancel: cancel.clone(), ..self.engine.within(&context, variables.clone()) };
        let mut read = ReadSource { source, variables, spool: None };
        *all +=
            within(step.timeout, (&self.engine.cancel, &cancel), engine.run_logged(&step.name, &mut read, self.log))
                .await;
        let Some(spool) = read.spool else { return Ok(()) };
        // Two columns of one name are refused here.
        let columns = spool.variables(variables).map(|_| spool.columns.clone())?;
        for (row, number) in spool.into_rows()?.zip(1_u64..) {
            let (label, place) =
                (format!("{}, row {number}", step.name.value), || format!("at row {number} of the source"));
            let row: Vec<_> = columns.iter().cloned().zip(row.map_err(|fault| fault.with_note(place()))?).collect();
            *all += self.persist(step, &label, variables, &row).await.noted(place);
            if all.has_failed() {
                break;
            }
        }
        Ok(())
    }

    /// Tries until the step succeeds or has no retry left.
    async fn persist(
        &mut self,
        step: &Step,
        label: &str,
        variables: &mut Variables,
        row: &[(String, Value)],
    ) -> Account {
        let (mut all, mut left_over) = (Account::default(), Vec::new());
        for retry in 0.. {
            let label = if retry == 0 { label.into() } else { format!("{label}, retry {retry}") };
            let cancel = self.engine.cancel.child_token();
            let attempt = Attempt { label: &label, cancel: cancel.clone(), variables, row, left_over: &mut left_over };
            let engine = self.engine;
            let mut account = within(step.timeout, (&engine.cancel, &cancel), self.act(&step.action, attempt)).await;
            let may_pass = |fault: &Diagnostic| fault.origin == Origin::Failed && fault.code != NO_LOG;
            let goes_on = account.has_failed()
                && retry < step.retries
                && account.errors.iter().all(may_pass)
                && self.engine.cancel.run_until_cancelled(tokio::time::sleep(step.retry_delay)).await.is_some();
            if goes_on {
                account.errors.clear();
            }
            all += account;
            if !goes_on {
                break;
            }
        }
        all
    }
}

/// Past the limit the work is cancelled, not dropped, so that it rolls back and is logged.
async fn within(
    limit: Option<Duration>,
    (outer, own): (&CancellationToken, &CancellationToken),
    work: impl Future<Output = Account>,
) -> Account {
    let mut work = std::pin::pin!(work);
    let Some(limit) = limit else { return work.await };
    if let Ok(done) = tokio::time::timeout(limit, &mut work).await {
        return done;
    }
    own.cancel();
    let mut account = work.await;
    if !outer.is_cancelled() {
        account.errors = account.errors.into_iter().map(|fault| timed_out(fault, limit)).collect();
    }
    account
}

fn timed_out(fault: Diagnostic, limit: Duration) -> Diagnostic {
    if fault.code != CANCELLED {
        return fault;
    }
    let timeout = Diagnostic::failed("timeout", format!("the step ran past its timeout of {limit:?}"));
    fault.notes.iter().fold(timeout, Diagnostic::with_note)
}
