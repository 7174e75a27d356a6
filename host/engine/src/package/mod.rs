//! The way of a package: from step to step, by its links.

mod action;
mod remote;
mod review;
mod rows;

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use chrono::Utc;
use eltra_project::package::{Action, Next, Step};
use eltra_project::{Diagnostic, Origin, Package, Variables};
use eltra_repository::{SessionLog, Times};
use eltra_sql::Value;
use tokio_util::sync::CancellationToken;

use self::action::Attempt;
use crate::Engine;
use crate::account::Account;
use crate::restart::{Branch, Done, is_numbered, moved};
use crate::runner::{CANCELLED, cancellation};
use crate::session::NO_LOG;

pub(crate) struct Walk<'w, 'r> {
    engine: &'w Engine<'w>,
    log: &'w mut SessionLog<'r>,
    is_full: bool,
    /// The link that the running step will leave by.
    branch: Branch,
    pub(crate) previous: Option<Rc<eltra_repository::Step>>,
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
        let known: HashSet<String> = package.steps.iter().map(identity).collect();
        let is_lost = |key: &&str| {
            let mut lines = key.split('\n');
            lines
                .next()
                .zip(lines.next())
                .is_some_and(|(name, what)| is_numbered(name) && !known.contains(&format!("{name}\n{what}")))
        };
        if let Some(name) = log.earlier_keys().filter(is_lost).filter_map(|key| key.lines().next()).min() {
            return (Account::failure(moved(name)), variables);
        }
        let (mut walk, mut next) = (Walk::new(self, log, is_full), Next::Step(0));
        let (usual, mut visits) = (usual_steps(package), vec![0_u64; package.steps.len()]);
        while let Next::Step(position) = next
            && let Some(step) = package.steps.get(position)
        {
            if self.cancel.is_cancelled() {
                all += Account::failure(cancellation()).noted(|| format!("before step `{}`", step.name.value));
                break;
            }
            visits[position] += 1;
            // What follows from a failure must be done anew after a restart. Only a load on the usual way stays done.
            let is_work = matches!(step.action, Action::Run { .. } | Action::Tool(_));
            let visit = (!all.has_failed() || (is_work && usual[position])).then_some(visits[position]);
            all += walk
                .visit(step, visit, &mut variables)
                .await
                .noted(|| format!("in step `{}` of `{}`", step.name.value, package.name));
            next = match (walk.branch, &step.action) {
                (Branch::Ko, _) if walk.is_over(&all) => Next::Fail,
                (Branch::Ko, _) => step.ko,
                (Branch::Else, Action::If { otherwise, .. }) => *otherwise,
                _ => step.ok,
            };
            if next == Next::Fail && !all.has_failed() {
                let message = format!("step `{}` of `{}` leads to `fail`", step.name.value, package.name);
                all += Account::failure(Diagnostic::failed("package", message).at(&step.name.span));
            }
        }
        (all, variables)
    }
}

/// Its name, and what it runs. One that has only a number is also known by its tool's line.
fn identity(step: &Step) -> String {
    let what = match &step.action {
        Action::Tool(line) if is_numbered(&step.name) => &eltra_plugins::digest(line.as_bytes()),
        _ => step.object().map_or("", |object| object),
    };
    format!("{}\n{what}", step.name.value)
}

/// For each step, whether it can be reached with no failure.
fn usual_steps(package: &Package) -> Vec<bool> {
    let (mut reached, mut pending) = (vec![false; package.steps.len()], vec![Next::Step(0)]);
    while let Some(next) = pending.pop() {
        if let Next::Step(position) = next
            && let Some(step) = package.steps.get(position).filter(|_| !std::mem::replace(&mut reached[position], true))
        {
            pending.push(step.ok);
            pending.extend(if let Action::If { otherwise, .. } = step.action { Some(otherwise) } else { None });
        }
    }
    reached
}

impl<'w, 'r> Walk<'w, 'r> {
    pub(crate) fn new(engine: &'w Engine<'w>, log: &'w mut SessionLog<'r>, is_full: bool) -> Self {
        Self { engine, log, is_full, branch: Branch::Ok, previous: engine.within.previous.clone() }
    }

    /// Whether the last step was a condition that did not hold.
    pub(crate) fn was_false(&self) -> bool {
        self.branch == Branch::Else
    }

    fn is_over(&self, account: &Account) -> bool {
        self.engine.cancel.is_cancelled() || account.errors.iter().any(|fault| fault.code == NO_LOG)
    }

    /// Takes the step, unless an earlier attempt has. With no number for the `visit`, no attempt knows of another's.
    pub(crate) async fn visit(&mut self, step: &Step, visit: Option<u64>, variables: &mut Variables) -> Account {
        let started = Utc::now();
        let number = visit.map_or_else(|| started.to_rfc3339(), |visit| visit.to_string());
        let (name, object) = (step.name.as_str(), step.object().map_or("", |object| object));
        let key = format!("{}\n{number}", identity(step));
        // A plan may take a `for_each` mapping whole in one attempt, and table by table in the next.
        let whole =
            object.split_once('/').filter(|_| name == object).map(|(file, _)| format!("{file}\n{file}\n{number}"));
        let account = match self.recall(&key, variables) {
            Some(account) => account,
            None => {
                let before = variables.clone();
                (self.log.key, self.branch) = (whole.unwrap_or_else(|| key.clone()), Branch::Ok);
                let account = self.take(step, variables).await;
                self.branch = if account.has_failed() { Branch::Ko } else { self.branch };
                self.conclude(step, (visit.is_some(), &key), account, (&before, variables)).await
            }
        };
        let mut outcome = account.outcome();
        if self.branch == Branch::Ko {
            outcome.status = eltra_repository::Status::Error;
        }
        let (name, times) = (step.name.value.clone(), Times { started, ended: Some(Utc::now()) });
        self.previous = Some(eltra_repository::Step { name, outcome, times, tasks: Vec::new() }.into());
        account
    }

    /// What came of it in an earlier attempt.
    fn recall(&mut self, key: &str, variables: &mut Variables) -> Option<Account> {
        let taken =
            Done::recall(self.log, key).transpose()?.and_then(|done| variables.restore(&done.values).map(|()| done));
        self.branch = taken.as_ref().map_or(Branch::Ko, |done| done.branch);
        Some(taken.map_or_else(Account::failure, |Done { counts, warning, .. }| Account {
            counts,
            warnings: Vec::from_iter(warning.map(|text| Diagnostic::failed("earlier", text))),
            errors: Vec::new(),
        }))
    }

    /// Excuses a failure where the step says so, and leaves a checkpoint unless it stands.
    async fn conclude(
        &mut self,
        step: &Step,
        (is_kept, key): (bool, &str),
        mut account: Account,
        (before, after): (&Variables, &Variables),
    ) -> Account {
        if !step.fail_parent && step.ko != Next::Fail && !self.is_over(&account) {
            account.warnings.splice(..0, std::mem::take(&mut account.errors));
        }
        // A secret is never stored, so the step that sets one is taken again.
        let sets_secret = after.changed_since(before).any(|(variable, _)| variable.secret);
        let leads_to_fail =
            matches!((self.branch, &step.action), (Branch::Else, Action::If { otherwise: Next::Fail, .. }))
                || (self.branch == Branch::Ok && step.ok == Next::Fail && matches!(step.action, Action::If { .. }));
        if is_kept && !account.has_failed() && !sets_secret && !leads_to_fail {
            let values = after.changed_since(before).map(|(_, value)| value).collect();
            let done = Done {
                counts: account.counts,
                warning: account.outcome().message,
                branch: self.branch,
                values,
                ..Done::default()
            };
            if let Err(fault) = done.save(self.log, key).await {
                self.branch = Branch::Ko;
                account += Account::failure(fault);
            }
        }
        account
    }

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
