//! The way of one mapping, from its target's lock to the commit.
//!
//! All of it is one transaction on the target's server. The lock comes first, so what the catalog says stays true, and
//! of two runs the later one reads the later source. Where only a statement is atomic, the one that changes the target stands
//! in for the commit.

mod assign;
mod atomicity;
mod blame;
mod gather;
mod order;
mod target;

use eltra_connector::Client;
use eltra_plugin::{Action, Failure, Mapping, Phase};
use eltra_project::{Datastore, Diagnostic, Schema, Variables};
use eltra_sql::{Atomicity, TableName, fact};

use self::atomicity::{check_atomicity, check_early_changes, is_change};
use self::gather::{gather, open_select};
pub(crate) use self::target::Target;
use crate::Result;
use crate::control::{Control, Schedule};
use crate::incremental::{Changes, Increment};
use crate::job::Job;
use crate::journal::Subscription;
use crate::modules::refusal;
use crate::restart::Done;
use crate::runner::{Runner, Scene};
use crate::select::Loader;
use crate::servers::{Access, Link};

pub(crate) const HAS_ROWS: &str = "has-rows";

/// Returns what went wrong after the commit, which leaves the load done.
pub(crate) async fn load(runner: &mut Runner<'_, '_>, job: &mut Job<'_>) -> Result<Option<Diagnostic>> {
    let offer = match Subscription::of(runner.engine, job)? {
        Some(subscription) => Some(Box::pin(subscription.open(runner)).await?),
        None => None,
    };
    let mut target = Target::lock(runner, job).await?;
    let (link, now) = (target.link.clone(), Control::now());
    if job.needs_empty_target && !target.is_empty(runner).await? {
        return Err(Diagnostic::failed(HAS_ROWS, format!("`{}` has rows", job.target)));
    }
    let mut increment = Increment::open(runner, job, &target, offer).await?;
    let consumed = increment.files();
    if consumed.as_ref().is_some_and(|(_, files)| files.is_empty()) {
        return Ok(increment.acknowledge(runner).await.err());
    }
    let is_full = match increment.is_full() {
        Some(is_full) => is_full,
        None => job.is_forced_full || (depends_on_full(job) && target.is_empty(runner).await?),
    };
    runner.variables.set_full(is_full);
    increment.changes().into_iter().for_each(|changes| changes.imply_removal(job));
    job.resolve_options(&runner.variables, link.syntax(), is_full)?;
    let (job, settings) = (&*job, &job.settings);
    let mut loader = Loader::new(&job.lkm, settings);
    (loader.push_filters, loader.consumed) = (job.mapping.push_filters, consumed);
    loader.dialect = job.mapping.dialect;
    loader.journaled = increment.changes().map(|changes| changes.reader());
    let mut select = open_select(runner, job, &loader, &target).await?;
    if let Some(changes) = increment.changes() {
        Box::pin(changes.claim(runner, &loader, &mut select, &target)).await?;
        if changes.is_idle() {
            return Ok(changes.acknowledge(runner).await.err());
        }
    }
    let mut rows = gather(runner, job, &loader, &mut select, &mut target, increment.window()).await?;
    let rules = Control::rules(&target.table, target.model.as_ref(), link.technology());
    let (mut changed, mut options) = Default::default();
    if let Some(changes) = increment.changes() {
        changed = Box::pin(changes.changed(runner, &loader, (&mut rows.flow, &rows.outputs), &link)).await?;
        options = changes.imply_key(runner.engine, job, &rows.flow, &rules)?;
    }

    let mapping = Mapping {
        name: job.name.clone(),
        technology: link.technology().clone(),
        flow: rows.flow.clone(),
        target: target.table.clone(),
        target_exists: target.exists,
        target_is_open: !target.exists && target.model.is_none(),
        rules,
        options,
        now,
        is_incremental: increment.is_partial(),
        is_reload: job.is_forced_full,
        is_journaled: job.journaled.is_some(),
        changed,
        sources: job.draft.sources.iter().map(logical_name).collect(),
        ..about(job.target_schema)
    };
    let tasks = job.ikm.plan(runner, &link, mapping.clone(), settings).await?;
    check_early_changes(job, &target, &tasks)?;
    check_atomicity(job, &target, &tasks)?;
    let control =
        Control { ckm: &job.ckm, loader: &loader, mapping, schema: job.target_schema, model: target.model.as_ref() };
    let scene = Scene {
        link: &link,
        feed: rows.feed.as_ref(),
        settings,
        target: Some(&target.table.name),
        author: Some(&job.ikm.grantee),
    };
    let mut schedule = Schedule::new(tasks, control, scene);

    // To load it twice would do no harm.
    let is_repeatable =
        job.ikm.module.is_idempotent || job.ikm.removal().is_some() || job.mapping.increment().is_some();
    let is_one_statement = job.mapping.atomic && link.technology().atomicity() == Atomicity::Statement;
    let (mut has_rejects, mut held, mut is_transfer) = (false, None, false);
    let applied = async {
        savepoint(runner, &link).await?;
        schedule.run(runner, Phase::Prepare).await?;
        check_unread(runner, job)?;
        runner.bind_unread();
        if schedule.run(runner, Phase::Check).await? > 0 {
            savepoint(runner, &link).await?;
            has_rejects = link.has_transactions();
        }
        let decisive = schedule.take_decisive(|task| is_one_statement && is_change(link.technology(), task));
        schedule.run(runner, Phase::Apply).await?;
        let Some((task, scene)) = decisive else { return increment.save(runner).await.map(|warning| held = warning) };
        is_transfer = matches!(task.action, Action::Transfer(_));
        let work = (job.name.as_str(), Done { is_repeatable, ..Done::default() });
        let apply = async |runner: &mut Runner<'_, '_>| runner.run_as_commit(&task, scene).await;
        Box::pin(runner.with_receipt(&link, job.target_schema, work, apply)).await?;
        held = increment.save(runner).await.unwrap_or_else(Some);
        Ok(())
    };
    if let Err(fault) = applied.await {
        let blamed = if schedule.has_sent_statement() && !is_transfer {
            blame::find_row(runner, &fault, &select, &rows, has_rejects).await
        } else {
            None
        };
        if has_rejects {
            runner.keep_rejects(&link).await;
        }
        return Err(Changes::explain(runner, blamed.unwrap_or(fault)));
    }
    let warning = (runner.counts.errors > 0).then(|| runner.findings());
    let done = Done { counts: runner.counts, warning, is_repeatable, ..Done::default() };
    runner.servers.close_all_but(Some(&link)).await;
    runner.commit_for_good(&link, job.target_schema, (&job.name, done), true).await?;
    let finished = schedule.finish(runner).await;
    Ok(finished.and(increment.acknowledge(runner).await).err().or(held))
}

/// A record that could not be read has no key, so a module that removes missing rows could remove its row.
fn check_unread(runner: &Runner<'_, '_>, job: &Job<'_>) -> Result<()> {
    match job.ikm.removal().filter(|_| job.ikm.module.is_idempotent && !runner.unread.is_empty()) {
        Some(option) => {
            let failure = Failure::new(format!("`{option}` cannot tell a missing row from one that could not be read"));
            Err(refusal(failure.in_option(option), &job.settings).with_note(runner.findings()))
        }
        None => Ok(()),
    }
}

/// What a module is told of a target's logical schema.
pub(crate) fn about(schema: &Schema) -> Mapping {
    let work_schema = schema.work.clone().or(schema.physical.clone());
    Mapping { logical_schema: schema.name.clone(), work_schema, now: Control::now(), ..Mapping::default() }
}

pub(crate) fn logical_name(datastore: &Datastore) -> TableName {
    TableName { schema: Some(datastore.schema.text.clone()), name: datastore.name.text.clone() }
}

async fn savepoint(runner: &mut Runner<'_, '_>, link: &Link) -> Result<()> {
    runner.has_moved_savepoint = false;
    if !(link.has_transactions() && link.runs_sql()) {
        return Ok(());
    }
    // So far there are only work tables and rejects.
    if link.technology().facts.has(fact::NO_SAVEPOINTS) && runner.access() == Access::Write {
        link.call(Client::commit).await?;
        link.call(Client::begin).await?;
    }
    link.call(Client::savepoint).await
}

/// Whether it is worth a look at the target to tell a first load from a later one.
fn depends_on_full(job: &Job<'_>) -> bool {
    let mentions = |text: &str| text.contains(Variables::FULL);
    !job.mapping.full_options.is_empty()
        || job.draft.variables().any(mentions)
        || job.settings.iter().any(|setting| mentions(setting.value.span.text()))
}
