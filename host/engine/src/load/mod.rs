//! The way of one mapping, from its target's lock to the commit.
//!
//! All of it is one transaction on the target's server. The lock comes first, so what the catalog says stays true, and
//! of two runs the later one reads the later source.

mod blame;
mod exact;
mod target;

use eltra_compiler::{Output, Query};
use eltra_connector::Client;
use eltra_plugin::{Action, Flow, Mapping, Phase, Task};
use eltra_project::{Diagnostic, Tokens};
use eltra_sql::{Atomicity, Column, fact};

use self::target::Target;
use crate::Result;
use crate::feed::Feed;
use crate::job::Job;
use crate::runner::{Runner, Scene};
use crate::select::Select;
use crate::servers::{BAD_VALUE, BROKEN_CONSTRAINT};

/// The rows on their way to the target.
struct Rows {
    flow: Flow,
    /// Where they are fetched from, if the flow has no query.
    feed: Option<Feed>,
    outputs: Vec<Output>,
}

/// Returns what went wrong after the commit, which leaves the load done.
pub(crate) async fn load(runner: &mut Runner<'_, '_>, job: &mut Job<'_>) -> Result<Option<Diagnostic>> {
    let mut target = Target::lock(runner, job).await?;
    let link = target.link.clone();
    let syntax = link.technology().facts.get(fact::SYNTAX).unwrap_or_default();
    job.resolve_options(&runner.variables, syntax)?;
    let query =
        Query::parse(Tokens::of_span(&job.mapping.select, syntax, &runner.variables)?, runner.engine.context, None)?;
    let mut select = Select::bind(runner, query, link.clone()).await?;
    target.spare_readers_of(&select);
    let rows = gather(runner, job, &mut select, &mut target).await?;

    let settings = &job.mapping.options;
    let mapping = Mapping {
        technology: link.technology().clone(),
        flow: rows.flow.clone(),
        target: target.table.clone(),
        target_exists: target.exists,
        ..Mapping::default()
    };
    let tasks = job.ikm.plan(mapping, settings).await?;
    check_atomicity(job, &target, &tasks)?;
    let of = |phase: Phase| tasks.iter().filter(move |task| task.phase == phase);
    let scene = Scene { link: &link, feed: rows.feed.as_ref(), settings };

    let transactional = link.technology().atomicity() == Atomicity::Transaction;
    if transactional && rows.feed.is_none() {
        link.call(Client::savepoint).await?;
    }
    match runner.run_all(of(Phase::Prepare).chain(of(Phase::Check)).chain(of(Phase::Apply)), scene).await {
        Err(fault) if transactional && rows.feed.is_none() && [BAD_VALUE, BROKEN_CONSTRAINT].contains(&fault.code) => {
            return Err(blame::find_row(runner, &select, &rows).await.unwrap_or(fault));
        }
        result => result?,
    }
    if transactional {
        runner.commit(&link).await?;
    }
    let afterwards = of(Phase::AfterCommit).chain(of(Phase::CleanUp)).chain(&select.clean_up);
    Ok(runner.run_all(afterwards, scene).await.err())
}

/// Makes the SELECT's rows ready to load, and gives a target that is to be created its columns.
async fn gather(runner: &mut Runner<'_, '_>, job: &Job<'_>, select: &mut Select, target: &mut Target) -> Result<Rows> {
    let known = select.binding.outputs.iter().flatten();
    let destinations: Vec<Option<Column>> = known.map(|output| target.destination(output).cloned()).collect();
    select.choose_types(&destinations).await?;
    // A plugin's SQL can name any variable, but gets the value of a secret only if the mapping uses it.
    let (sql, options) = (select.sql(), job.ikm.options.variables());
    runner.variables.keep_only_secrets(&[sql.variables(), options].concat());

    let streams = job.ikm.module.streams && !target.table.facts.has(fact::table::NO_BULK_PATH);
    if let Some(mut feed) = select.straight_feed().filter(|_| streams) {
        let outputs = select.binding.outputs.clone().unwrap_or_default();
        let results: Vec<_> = feed.columns.iter().cloned().zip(outputs.clone()).collect();
        let columns = target.receive(&results, select)?;
        feed.columns.iter_mut().zip(&columns).for_each(|(read, column)| read.ty = column.ty);
        return Ok(Rows { flow: Flow { columns, ..Flow::default() }, feed: Some(feed), outputs });
    }
    select.stage(runner, &job.lkm, &job.mapping.options).await?;
    let results = select.describe(runner).await?;
    let columns = target.receive(&results, select)?;
    let query = exact::assign(select, &results, &columns);
    let flow = Flow { columns, query: Some(query), may_read_target: target.may_be_read_by(select), ..Flow::default() };
    Ok(Rows { flow, feed: None, outputs: results.into_iter().map(|(_, output)| output).collect() })
}

fn check_atomicity(job: &Job<'_>, target: &Target, tasks: &[Task]) -> Result<()> {
    let changes =
        |task: &&Task| task.phase == Phase::Apply && matches!(task.action, Action::Execute(_) | Action::Transfer(_));
    let allowed = match target.table.facts.atomicity().unwrap_or(target.link.technology().atomicity()) {
        Atomicity::Transaction => usize::MAX,
        Atomicity::Statement => 1,
        Atomicity::None => 0,
    };
    if !job.mapping.atomic || tasks.iter().filter(changes).count() <= allowed {
        return Ok(());
    }
    let (engine, table) = (target.link.technology().name(), &job.target);
    Err(Diagnostic::failed(
        "not-atomic",
        format!("{engine} could not undo this load of `{table}` if it failed halfway"),
    )
    .at(&table.span)
    .with_fix("if that is acceptable, set `atomic = false` in the mapping's header"))
}
