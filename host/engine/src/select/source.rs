//! One table, file or view that a SELECT reads, and its way to the staging engine.

use std::collections::HashSet;

use eltra_compiler::{Relation, SourceColumn};
use eltra_connector::Lookup;
use eltra_plugin::{Flow, Mapping, Phase, Task, definition};
use eltra_project::{Datastore, Diagnostic};
use eltra_sql::{Column, Name, Sql, Table, Technology, ToSql, Type, fact, sql};

use super::{Loader, view};
use crate::Result;
use crate::control::Control;
use crate::feed::Feed;
use crate::load::logical_name;
use crate::modules::refusal;
use crate::parts::Part;
use crate::runner::{Runner, Scene};
use crate::servers::{Access, Link};

pub(crate) struct Source {
    pub(crate) datastore: Datastore,
    pub(crate) link: Link,
    pub(super) lookup: Lookup,
    /// Once types are chosen, each needed column has the type that it is read as.
    pub(crate) table: Table,
    pub(super) relation: Relation,
    /// What stands for it in SQL on its own server.
    pub(crate) rows: Sql,
    /// A condition, on its own server, for the rows that are needed.
    pub(crate) filter: Option<Sql>,
    /// Whether only some of its rows are wanted, which are chosen in a numbered work table wherever it is.
    pub(crate) is_windowed: bool,
    pub(crate) work_table: Option<Table>,
}

impl Source {
    pub(crate) async fn find(
        runner: &mut Runner<'_, '_>,
        loader: &Loader<'_>,
        datastore: &Datastore,
        staging: &Link,
    ) -> Result<Self> {
        let schema = runner.engine.schema_of(datastore)?;
        let (link, models) =
            (runner.servers.of(schema, Access::Read).await?, runner.engine.models_of(schema, &runner.variables)?);
        if let Some(view) = datastore.name.find(&models.views, |view| &view.name.text).one() {
            return Box::pin(view::open(runner, loader, view, datastore, link, staging)).await;
        }
        let model = runner.engine.model_of(schema, &datastore.name, &runner.variables)?.map(|model| model.table);
        let only =
            loader.consumed.as_ref().filter(|(consumed, _)| consumed.means(datastore)).map(|(_, files)| files.clone());
        let lookup = Lookup { model, only, ..Lookup::new(schema.physical.clone(), datastore.name.clone()) };
        let journaled = loader.journaled.as_ref().filter(|(own, _)| own.means(datastore));
        let link = journaled.map_or(link, |(_, link)| link.clone());
        let table = link.table(&lookup, datastore).await?;
        if table.columns.is_empty() {
            return Err(without_columns(datastore, &table));
        }
        Ok(Self::new(datastore, link, lookup, table, staging))
    }

    pub(super) fn new(datastore: &Datastore, link: Link, lookup: Lookup, mut table: Table, staging: &Link) -> Self {
        let names = table.columns.iter().map(|column| column.name.clone());
        let spellings = if link == *staging { names.collect() } else { work_spellings(names, staging.technology()) };
        let relation = table.columns.iter().zip(spellings).map(|(column, spelling)| SourceColumn {
            name: column.name.clone(),
            spelling,
            hidden: column.facts.has(fact::column::HIDDEN),
        });
        let relation = relation.collect();
        // Another server's own types, such as its enums, are not known to the staging engine.
        let is_known = |column: &Column| {
            link == *staging || (link.shares(staging, fact::NAME) && column.facts.has(fact::column::BUILT_IN))
        };
        table
            .columns
            .iter_mut()
            .filter(|column| !is_known(column))
            .for_each(|column| column.facts.remove(fact::column::NATIVE_TYPE));
        let (datastore, rows) = (datastore.clone(), table.to_sql());
        Self { datastore, link, lookup, table, relation, rows, filter: None, is_windowed: false, work_table: None }
    }

    /// What a query gives, to be [copied](Source::copy_to) as these `columns`.
    pub(crate) fn of_rows(datastore: &Datastore, link: &Link, columns: Vec<Column>, rows: Sql) -> Self {
        let (lookup, table) = (Lookup::new(None, datastore.name.clone()), Table { columns, ..Table::default() });
        Self { rows, ..Self::new(datastore, link.clone(), lookup, table, link) }
    }

    /// Leaves it only the rows that meet the condition, wherever the SELECT runs.
    pub(crate) fn narrow(&mut self, condition: Sql) {
        let (columns, rows) = (&self.table.columns, &self.rows);
        self.rows = sql!("(select {columns} from {rows} t where {condition})", columns, rows, condition);
        self.table.facts.remove(fact::table::DIVISIBLE);
    }

    /// Gives these columns the types that all their values allow.
    pub(crate) async fn sniff(&mut self, positions: &[usize]) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let sniff = positions.iter().map(|position| self.table.columns[*position].name.clone()).collect();
        let sniffed = self.link.table(&Lookup { sniff, ..self.lookup.clone() }, &self.datastore).await?;
        for position in positions {
            let column = &mut self.table.columns[*position];
            *column = sniffed.column(&column.name).unwrap_or(column).clone();
        }
        Ok(())
    }

    pub(crate) fn feed(&self, columns: Vec<Column>) -> Feed {
        let rows = match &self.filter {
            Some(filter) => sql!("{rows} s where {filter}", rows = self.rows, filter),
            None => sql!("{rows} s", rows = self.rows),
        };
        Feed {
            link: self.link.clone(),
            label: self.datastore.to_string(),
            table: self.table.clone(),
            lookup: self.lookup.clone(),
            rows,
            columns: columns.into_iter().map(|column| Column::new(column.name, column.ty)).collect(),
            whole: None,
            is_divided: false,
        }
    }

    /// One of its columns, as a work table has it.
    pub(crate) fn work_column(&self, position: usize, staging: &Technology) -> Column {
        let own = &self.table.columns[position];
        let native = own.facts.get(fact::column::NATIVE_TYPE).map(|native| (fact::column::NATIVE_TYPE, native));
        Column {
            facts: native.into_iter().collect(),
            ..Column::new(&self.relation[position].spelling, work_type(own.ty, staging))
        }
    }

    /// Has the LKM make a work table of these columns, each given with its position in the source.
    pub(crate) async fn copy_to(
        &self,
        runner: &mut Runner<'_, '_>,
        loader: &Loader<'_>,
        staging: &Link,
        columns: Vec<(usize, Column)>,
    ) -> Result<Table> {
        let (technology, Loader { lkm, settings, .. }) = (staging.technology(), loader);
        let (positions, columns): (Vec<usize>, Vec<Column>) = columns.into_iter().unzip();
        let feed = self.feed(positions.iter().map(|&position| self.table.columns[position].clone()).collect());
        runner.named += 1;
        let mut work_table =
            Mapping::private_table(technology, format!("c$_{}_{}", runner.named, self.datastore.name.text), &columns);
        if self.is_windowed {
            work_table
                .columns
                .push(definition::row_number_column(technology).map_err(|failure| refusal(failure, &[]))?);
        }
        let flow = Flow { columns, query: (self.link == *staging).then(|| feed.query()), ..Flow::default() };
        let mapping = Mapping {
            technology: technology.clone(),
            flow,
            target: work_table.clone(),
            sources: vec![logical_name(&self.datastore)],
            now: Control::now(),
            ..Mapping::default()
        };

        let (later, now): (Vec<Task>, _) =
            lkm.plan(runner, staging, mapping, settings).await?.into_iter().partition(|task| task.phase > Phase::Apply);
        runner
            .run_all(&now, Scene { feed: Some(&feed), settings, author: Some(&lkm.grantee), ..Scene::on(staging) })
            .await?;
        if runner.is_simulation() {
            // Empty and never committed, it lets the engine describe the SELECT.
            let create =
                definition::create_work_table(technology, &work_table).map_err(|failure| refusal(failure, &[]))?;
            runner.execute(staging, &create).await?;
        }
        runner.clean_up.extend(later.into_iter().map(|task| (staging.clone(), task, lkm.grantee.clone())));
        Ok(work_table)
    }

    /// What stands for it in the SELECT.
    pub(super) fn staged(&self) -> Sql {
        match &self.work_table {
            Some(table) if self.is_windowed => {
                sql!(
                    "(select {unnumbered} from {table})",
                    unnumbered = &table.columns[..table.columns.len() - 1],
                    table
                )
            }
            Some(table) => table.to_sql(),
            None => self.rows.clone(),
        }
    }
}

fn without_columns(datastore: &Datastore, table: &Table) -> Diagnostic {
    let parts = Part::all_of(table);
    let Some(Part { option, value, .. }) = parts.first() else {
        return Diagnostic::failed("statement", format!("`{datastore}` has no columns")).at(&datastore.span);
    };
    let names: Vec<&str> = parts.iter().map(|part| part.name).collect();
    let fix = format!(
        "`eltra reverse {}` models each; or choose one in a model, as with `{option} = '{value}'`",
        datastore.schema
    );
    Diagnostic::failed("statement", format!("`{datastore}` holds several tables: {}", names.join(", ")))
        .at(&datastore.span)
        .with_fix(fix)
}

/// An engine that stores decimals as doubles makes an integer of a whole one, and would then divide it as one.
pub(super) fn work_type(ty: Type, technology: &Technology) -> Type {
    let has_fraction = matches!(ty, Type::Numeric | Type::Decimal { scale: 1.., .. });
    if has_fraction && technology.facts.has(fact::DECIMALS_ARE_DOUBLES) { Type::Double } else { ty }
}

/// Names that the staging engine keeps apart whatever its rule of case, and finds when they are written unquoted.
fn work_spellings(names: impl Iterator<Item = String>, technology: &Technology) -> Vec<String> {
    apart(names.map(|name| technology.fold(&Name { quoted: !Name::is_plain(&name), text: name })), technology)
}

/// The names, of which none is too long, and none differs from another only in case.
pub(super) fn apart(names: impl Iterator<Item = String>, technology: &Technology) -> Vec<String> {
    let mut taken = HashSet::new();
    let spellings = names.map(|name| {
        let candidates = [name.clone()].into_iter().chain((2..).map(|number| format!("{number}_{name}")));
        candidates
            .map(|name| technology.shorten(name))
            .find(|name| taken.insert(name.to_lowercase()))
            .unwrap_or_default()
    });
    spellings.collect()
}
