//! Makes the SELECT's rows ready to load, by the shortest way from where they are.

use eltra_compiler::Output;
use eltra_plugin::Flow;
use eltra_sql::{Column, Sql, Type, fact};

use super::Target;
use super::assign::assign;
use super::order::Order;
use crate::Result;
use crate::feed::Feed;
use crate::incremental::Window;
use crate::job::Job;
use crate::runner::Runner;
use crate::select::{Loader, Select};
use crate::servers::{Access, Link};

/// The rows on their way to the target.
pub(super) struct Rows {
    pub(super) flow: Flow,
    /// Where they are fetched from, if the flow has no query.
    pub(super) feed: Option<Feed>,
    /// Else where they are, and a query that gives them unassigned.
    pub(super) unassigned: Option<(Link, Sql)>,
    pub(super) outputs: Vec<Output>,
}

/// On the engine that is to run it.
pub(super) async fn open_select(
    runner: &mut Runner<'_, '_>,
    job: &Job<'_>,
    loader: &Loader<'_>,
    target: &Target,
) -> Result<Select> {
    let staging = match job.staging {
        Some(schema) => runner.servers.engine_for(schema, Access::Read).await?,
        None if target.link.runs_sql() => target.link.clone(),
        None => staging_for_file(runner, job).await?,
    };
    Select::open(runner, loader, &job.mapping.select, staging, job.mapping.home.as_ref()).await
}

/// Also gives a target that is to be created its columns.
pub(super) async fn gather(
    runner: &mut Runner<'_, '_>,
    job: &Job<'_>,
    loader: &Loader<'_>,
    select: &mut Select,
    target: &mut Target,
    mut window: Option<&mut Window>,
) -> Result<Rows> {
    let order = Order::add_to(select, runner, job)?;
    let mut ordered = order.origins(select).concat();
    if let Some(window) = &mut window {
        window.claim(select, job).await?;
        // A late row must be ranked beside the newer ones of its key, though they are loaded already.
        if job.ikm.module.is_idempotent && order.keeps_highest(select, window.column()) {
            window.repeat_overlap();
        }
        ordered.push(window.column());
    }
    let known = select.binding.outputs.iter().flatten();
    let destinations: Vec<Option<Column>> = known.map(|output| target.destination(output).cloned()).collect();
    select.choose_types(&destinations, &ordered).await?;
    // A plugin's SQL can name any variable, but gets the value of a secret only if the mapping uses it.
    let (sql, options) = (select.sql(), job.ikm.options.variables());
    runner.variables.keep_only_secrets(&[sql.variables(), options].concat());
    target.spare_readers_of(select);

    let reads = job.ikm.module.reads.iter().filter_map(|option| job.ikm.options.text(option));
    let streams = job.ikm.module.streams && !target.table.facts.has(fact::table::NO_BULK_PATH);
    let feed = match target.link.runs_sql() {
        true => {
            // A new table takes rows on several connections, which with two cores leave none for more readers.
            let is_hungry = !target.exists && eltra_connector::cores() > 2;
            let feed = select.straight_feed(&target.link).filter(|_| streams && select.staging == target.link);
            feed.map(|feed| if is_hungry { feed.divided() } else { feed })
        }
        false => feed_for_file(select, target).await?,
    };
    if feed.is_none() {
        if let Some(window) = &window {
            window.push_bound(select)?;
        }
        select.stage(runner, loader).await?;
        if let Some(window) = window {
            window.narrow(runner, select).await?;
        }
    }
    let (optional, adds) = (reads.chain(order.names()).collect(), job.ikm.options.is_on("add_columns"));
    let mut way = Way { target, select, optional, adds };
    let mut rows = match feed {
        Some(feed) => way.streamed(feed, select.binding.outputs.clone().unwrap_or_default())?,
        None if select.staging == way.target.link => way.in_place(select.sql(), select.describe(runner).await?)?,
        None => way.fetched(runner, job, loader, streams).await?,
    };
    order.mark(&mut rows.flow, job)?;
    rows.flow.unique = unique(select, &rows);
    Ok(rows)
}

/// The sources' server if they share one, and else the embedded engine.
async fn staging_for_file(runner: &mut Runner<'_, '_>, job: &Job<'_>) -> Result<Link> {
    let mut links = Vec::new();
    for source in &job.draft.sources {
        links.push(runner.servers.of(runner.engine.schema_of(source)?, Access::Read).await?);
    }
    links.dedup();
    match &links[..] {
        [only] if only.runs_sql() => Ok(only.clone()),
        _ => runner.servers.embedded().await,
    }
}

/// A file takes rows as fast as several connections give them, and some formats need a type for every column.
async fn feed_for_file(select: &mut Select, target: &Target) -> Result<Option<Feed>> {
    if select.straight_feed(&target.link).is_none() {
        return Ok(None);
    }
    let picked = select.binding.uses.keys().filter(|origin| select.column(**origin).ty == Type::Any);
    let untyped: Vec<usize> = picked.map(|origin| origin.column).collect();
    // Only a table can be sniffed, and a view has no name on its server.
    if !untyped.is_empty() && select.sources[0].table.name.name.is_empty() {
        return Ok(None);
    }
    select.sources[0].sniff(&untyped).await?;
    Ok(select.straight_feed(&target.link).map(Feed::divided))
}

struct Way<'w> {
    target: &'w mut Target,
    select: &'w Select,
    /// The results that the target need not have.
    optional: Vec<&'w str>,
    adds: bool,
}

impl Way<'_> {
    fn receive(&mut self, results: &[(Column, Output)]) -> Result<Vec<Column>> {
        self.target.receive(results, self.select, &self.optional, self.adds)
    }

    /// Straight from another server.
    fn streamed(&mut self, mut feed: Feed, outputs: Vec<Output>) -> Result<Rows> {
        let described = feed.columns.iter().map(|column| feed.table.column(&column.name).unwrap_or(column).clone());
        let columns = self.receive(&described.zip(outputs.clone()).collect::<Vec<_>>())?;
        feed.columns.iter_mut().zip(&columns).for_each(|(read, column)| read.ty = column.ty);
        Ok(Rows { flow: Flow { columns, ..Flow::default() }, feed: Some(feed), unassigned: None, outputs })
    }

    /// By a query on the target's server.
    fn in_place(&mut self, sql: Sql, results: Vec<(Column, Output)>) -> Result<Rows> {
        let (mut columns, link) = (self.receive(&results)?, self.target.link.clone());
        let query = Some(assign(link.technology(), &sql, &results, &mut columns));
        let is_here = self.select.staging == link;
        let may_read_target = is_here && self.target.may_be_read_by(self.select);
        let flow = Flow {
            columns,
            query,
            may_read_target,
            is_plain: !is_here || self.select.binding.is_row_wise,
            ..Flow::default()
        };
        let outputs = results.into_iter().map(|(_, output)| output).collect();
        Ok(Rows { flow, feed: None, unassigned: Some((link, sql)), outputs })
    }

    /// From a staging engine that is not the target's.
    async fn fetched(
        &mut self,
        runner: &mut Runner<'_, '_>,
        job: &Job<'_>,
        loader: &Loader<'_>,
        streams: bool,
    ) -> Result<Rows> {
        let link = self.target.link.clone();
        let (mut source, outputs) = self.select.as_source(runner, loader, &job.target, &link).await?;
        let all = 0..outputs.len();
        let untyped: Vec<usize> =
            all.clone().filter(|position| source.table.columns[*position].ty == Type::Any).collect();
        source.sniff(&untyped).await?;
        // Only the target's own engine can assign a computed value by its rule.
        let is_exact = |(column, output): (&Column, &Output)| {
            output.straight || self.target.destination(output).is_none_or(|destination| destination.ty.holds(column.ty))
        };
        if streams && (!link.runs_sql() || source.table.columns.iter().zip(&outputs).all(is_exact)) {
            let mut feed = source.feed(source.table.columns.clone());
            feed.label = format!("the SELECT of `{}`", job.name);
            feed.whole = (untyped.is_empty() && !link.runs_sql()).then(|| self.select.sql());
            return self.streamed(feed, outputs);
        }
        let columns = all.map(|position| (position, source.work_column(position, link.technology()))).collect();
        let work_table = source.copy_to(runner, loader, &link, columns).await?;
        let sql = Flow::of(&work_table, &work_table.columns).query.unwrap_or_default();
        self.in_place(sql, source.table.columns.into_iter().zip(outputs).collect())
    }
}

/// The flow's columns that hold the primary key of its one source, value for value.
fn unique(select: &Select, rows: &Rows) -> Vec<String> {
    let ([source], true) = (select.sources.as_slice(), select.binding.is_row_wise) else { return Vec::new() };
    let carrier = |name: &String| {
        let (column, output) = rows.flow.columns.iter().zip(&rows.outputs).find(
            |(_, output)| matches!(output.origins.as_slice(), [origin] if select.column(*origin).name == *name),
        )?;
        let own = select.column(output.origins[0]);
        let is_kept = !own.nullable && column.ty.holds(own.ty) && !column.facts.has(fact::column::PADDED);
        // With loose types, `1` and `'1'` are two keys.
        (is_kept && (own.ty.is_integer() || !source.link.technology().facts.has(fact::LOOSE_TYPES)))
            .then(|| column.name.clone())
    };
    let key = source.table.primary_key().filter(|_| !source.table.facts.has(fact::table::SHARES_ROWS));
    key.and_then(|key| key.iter().map(carrier).collect()).unwrap_or_default()
}
