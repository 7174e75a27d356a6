//! The way of a plan: each step as soon as all that it needs has succeeded, so many at a time.

mod assembly;
mod needs;
mod order;

use std::collections::BTreeSet;
use std::rc::Rc;

use eltra_project::package::{Action, Next, Step};
use eltra_project::plan::PlanStep;
use eltra_project::{Diagnostic, Object, Variables};
use eltra_repository::SessionLog;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use self::assembly::Assembly;
use crate::Engine;
use crate::account::Account;
use crate::journal::Subscription;
use crate::package::Walk;
use crate::runner::cancellation;
use crate::session::{NO_LOG, logged};

/// Of the steps that were not run.
const LISTED: usize = 10;

struct Turn<'r> {
    account: Account,
    /// The variables that it changed, with their values.
    values: Vec<(String, eltra_sql::Value)>,
    /// What a handler is told of it.
    record: Option<Rc<eltra_repository::Step>>,
    lane: SessionLog<'r>,
}

/// What a step runs with.
#[derive(Clone)]
struct Cue {
    variables: Variables,
    is_full: bool,
    is_left_out: bool,
    /// For a handler: the first step that failed or warned.
    cause: Option<Rc<eltra_repository::Step>>,
    /// Whether a restart is to pass over it, once it has succeeded.
    is_once: bool,
}

impl Engine<'_> {
    /// Also gives the variables as they are at its end.
    pub(crate) async fn run_plan(
        &self,
        plan: &Assembly,
        is_full: bool,
        log: &mut SessionLog<'_>,
    ) -> (Account, Variables) {
        let mut journals = Vec::new();
        for node in plan.nodes.iter().filter(|node| !node.is_left_out) {
            journals.extend(Box::pin(self.subscriptions_of(&node.written.step, is_full)).await.unwrap_or_default());
        }
        let ((mut account, variables), later) =
            self.with_journals(journals, async |engine| engine.run_nodes(plan, is_full, log).await).await;
        account.warnings.extend(later);
        (account, variables)
    }

    /// As far as they are known before the plan runs. What is wrong with the step shows when its turn comes.
    async fn subscriptions_of(&self, step: &Step, is_full: bool) -> Option<Vec<Subscription>> {
        let Action::Run { object, with, source: None, agent: None } = &step.action else { return None };
        let (Object::Mapping(mapping), mut variables) = self.object(object, &self.variables).ok()? else { return None };
        mapping.journal.as_ref()?;
        with.iter().try_for_each(|setting| variables.apply(setting, &self.variables)).ok()?;
        let context = self.context_with(&variables).ok()?;
        let engine = self.within(&context, variables);
        engine
            .checked_jobs(object, is_full)
            .await
            .ok()?
            .iter()
            .map(|job| Subscription::of(&engine, job).ok()?)
            .collect()
    }

    async fn run_nodes(&self, plan: &Assembly, is_full: bool, log: &mut SessionLog<'_>) -> (Account, Variables) {
        let mut cue =
            Cue { variables: self.variables.clone(), is_full, is_left_out: false, cause: None, is_once: true };
        cue.variables.start_session(log.session.id, log.session.times.started);
        let mut followers = vec![Vec::new(); plan.nodes.len()];
        plan.nodes
            .iter()
            .enumerate()
            .for_each(|(at, node)| node.needs.iter().for_each(|need| followers[*need].push(at)));
        let mut waiting: Vec<usize> = plan.nodes.iter().map(|node| node.needs.len()).collect();
        let mut ready: BTreeSet<usize> = (0..waiting.len()).filter(|at| waiting[*at] == 0).collect();
        let (mut all, mut running, mut failed, mut warned) = (Account::default(), FuturesUnordered::new(), None, None);
        let is_over = |all: &Account| self.cancel.is_cancelled() || all.errors.iter().any(|fault| fault.code == NO_LOG);
        loop {
            while running.len() < plan.parallel
                && !is_over(&all)
                && let Some(at) = ready.pop_first()
            {
                let (node, lane) = (&plan.nodes[at], log.lane());
                let cue = Cue { is_left_out: node.is_left_out, ..cue.clone() };
                running.push(async move { (at, self.take_turn(&plan.name, &node.written, cue, lane).await) });
            }
            let Some((at, Turn { account, values, record, lane })) = running.next().await else { break };
            log.merge(lane);
            values.into_iter().for_each(|(name, value)| cue.variables.set(&name, value));
            if account.has_failed() {
                failed = failed.or(record);
            } else {
                warned = warned.or(record.filter(|_| !account.warnings.is_empty()));
                for follower in &followers[at] {
                    waiting[*follower] -= 1;
                    ready.extend((waiting[*follower] == 0).then_some(*follower));
                }
            }
            all += account;
        }
        let unrun = (0..waiting.len()).filter(|at| waiting[*at] > 0 || ready.contains(at));
        note_unrun(&mut all, &unrun.map(|at| plan.nodes[at].written.step.name.as_str()).collect::<Vec<_>>());

        let (handler, cause) = if all.has_failed() { (&plan.on_failure, failed) } else { (&plan.on_warning, warned) };
        if let Some(handler) =
            handler.as_ref().filter(|_| !is_over(&all) && (all.has_failed() || !all.warnings.is_empty()))
        {
            let turn = self
                .take_turn(&plan.name, handler, Cue { cause, is_once: !all.has_failed(), ..cue.clone() }, log.lane())
                .await;
            log.merge(turn.lane);
            all += turn.account;
        }
        (all, cue.variables)
    }

    async fn take_turn<'r>(&self, plan: &str, written: &PlanStep, cue: Cue, mut lane: SessionLog<'r>) -> Turn<'r> {
        let (PlanStep { step, when, on, required, .. }, mut variables) = (written, cue.variables.clone());
        let (mut walk, mut account) = (Walk::new(self, &mut lane, cue.is_full), Account::default());
        walk.previous = cue.cause.clone().or(walk.previous);
        let mut is_skipped = cue.is_left_out;
        if let Some(condition) = when.clone().filter(|_| !is_skipped) {
            // Where to skip is a failure, a restart asks again.
            let otherwise = if *required { Next::Fail } else { Next::Step(0) };
            let mut test = Step {
                action: Action::If { condition, on: on.clone(), otherwise },
                ..Step::running(step.name.clone())
            };
            test.name.value += ": when";
            let previous = walk.previous.clone();
            account = Box::pin(walk.visit(&test, cue.is_once.then_some(1), &mut variables)).await;
            is_skipped = walk.was_false();
            walk.previous = if account.has_failed() { walk.previous } else { previous };
        }
        if !is_skipped && !account.has_failed() {
            account = Box::pin(walk.visit(step, cue.is_once.then_some(1), &mut variables)).await;
        }
        let mut record = walk.previous;
        if is_skipped && *required {
            let why = if cue.is_left_out { "the plan has none of its tags" } else { "its condition does not hold" };
            let fault = Diagnostic::failed(
                "required",
                format!("step `{}` is required, and was skipped: {why}", step.name.value),
            );
            account = logged(&step.name, &mut lane, async |_| Account::failure(fault.at(&step.name.span))).await;
            record = lane.session.steps.last().cloned().map(Rc::new);
        }
        let values = variables
            .changed_since(&cue.variables)
            .filter_map(|(variable, (name, _))| Some((name, variable.value.clone()?)))
            .collect();
        Turn { account: account.noted(|| format!("in step `{}` of `{plan}`", step.name.value)), values, record, lane }
    }
}

fn note_unrun(all: &mut Account, names: &[&str]) {
    if names.is_empty() {
        return;
    }
    let more = if names.len() > LISTED { format!(", and {} more", names.len() - LISTED) } else { String::new() };
    let first = if all.has_failed() { all.errors.remove(0) } else { cancellation() };
    all.errors.insert(0, first.with_note(format!("not run: {}{more}", names[..names.len().min(LISTED)].join(", "))));
}
