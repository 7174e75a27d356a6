//! A SELECT on its staging engine: finds its sources, and brings those that are elsewhere into work tables.

mod numbers;
mod pushdown;
mod source;
mod typing;
mod view;

use eltra_compiler::{Binding, Expects, Origin, Output, Query, Relation, oracle};
use eltra_connector::Arrival;
use eltra_project::{Datastore, Diagnostic, Dialect, Setting, Span, Token};
use eltra_sql::{Column, Name, Sql, Table, fact};

pub(crate) use self::source::Source;
pub(crate) use self::typing::is_untyped;
use crate::Result;
use crate::feed::Feed;
use crate::modules::KnowledgeModule;
use crate::runner::Runner;
use crate::servers::Link;

/// How sources are brought to where a SELECT runs.
#[derive(Clone)]
pub(crate) struct Loader<'l> {
    lkm: &'l KnowledgeModule<'l>,
    settings: &'l [Setting],
    pub(crate) push_filters: bool,
    /// That of the SELECT, but not of the views that it reads.
    pub(crate) dialect: Option<Dialect>,
    /// A source of which only these files are read.
    pub(crate) consumed: Option<(Datastore, Vec<Arrival>)>,
    /// A source that is read on this connection.
    pub(crate) journaled: Option<(Datastore, Link)>,
    /// The views that are being read, the outermost first.
    open_views: Vec<String>,
}

impl<'l> Loader<'l> {
    pub(crate) fn new(lkm: &'l KnowledgeModule<'l>, settings: &'l [Setting]) -> Self {
        Self {
            lkm,
            settings,
            push_filters: true,
            dialect: None,
            consumed: None,
            journaled: None,
            open_views: Vec::new(),
        }
    }
}

pub(crate) struct Select {
    pub(crate) staging: Link,
    pub(crate) query: Query,
    pub(crate) sources: Vec<Source>,
    pub(crate) binding: Binding,
}

impl Select {
    pub(crate) async fn open(
        runner: &mut Runner<'_, '_>,
        loader: &Loader<'_>,
        text: &Span,
        staging: Link,
        default_schema: Option<&Name>,
    ) -> Result<Self> {
        let (engine, syntax) = (runner.engine, staging.syntax());
        let dialect = loader.dialect.filter(|_| loader.open_views.is_empty());
        let tokens = engine.draw_for_rows(engine.tokens(text, syntax, &runner.variables)?, &staging)?;
        let parse = |tokens| Query::parse(tokens, engine.context, default_schema);
        let translate =
            |tokens, tables: Option<&[&Table]>| parse(oracle::translate(tokens, syntax, tables, Some(engine.context))?);
        let foreign = dialect.map(|_| tokens.with(tokens.list.clone()));
        let (mut query, mut sources) =
            (if foreign.is_some() { translate(tokens, None) } else { parse(tokens) }?, Vec::new());
        for datastore in &query.sources {
            sources.push(Source::find(runner, loader, datastore, &staging).await?);
        }
        // Only now are the types known that a translation depends on.
        if let Some(tokens) = foreign {
            let tables: Vec<&Table> = sources.iter().map(|source| &source.table).collect();
            query = translate(tokens, Some(&tables))?;
            sources.sort_by_key(|source| {
                query.sources.iter().position(|own| own.to_string() == source.datastore.to_string())
            });
        }
        Ok(Self { binding: bind(&query, &sources, &staging), staging, query, sources })
    }

    /// Adds result columns, each an expression and its name. Returns false where the SELECT has no place for them.
    pub(crate) fn add_results(&mut self, runner: &Runner<'_, '_>, results: &[(Vec<Token>, String)]) -> Result<bool> {
        let Some(query) = self.query.with_results(results, runner.engine.context).transpose()? else {
            return Ok(false);
        };
        (self.binding, self.query) = (bind(&query, &self.sources, &self.staging), query);
        Ok(true)
    }

    pub(crate) fn column(&self, origin: Origin) -> &Column {
        &self.sources[origin.source].table.columns[origin.column]
    }

    /// The source's rows as they are, if the SELECT does no more than pick columns of one that is not with its `reader`.
    pub(crate) fn straight_feed(&self, reader: &Link) -> Option<Feed> {
        let is_straight = |source: &&Source| self.binding.only_picks && source.link != *reader && !source.is_windowed;
        let picked = self.binding.outputs.iter().flatten().map(|output| self.column(output.origins[0]).clone());
        Some(self.sources.first().filter(is_straight)?.feed(picked.collect()))
    }

    /// Runs the LKM for each source that is not on the staging engine.
    pub(crate) async fn stage(&mut self, runner: &mut Runner<'_, '_>, loader: &Loader<'_>) -> Result<()> {
        for (number, source) in self.sources.iter_mut().enumerate() {
            if source.link == self.staging && !source.is_windowed {
                continue;
            }
            // A window is measured on all its rows, so that the position does not depend on the SELECT.
            if let Some(filter) =
                self.binding.filters.get(&number).filter(|_| loader.push_filters && !source.is_windowed)
            {
                source.filter = pushdown::condition(filter, source, self.staging.technology(), &runner.variables);
            }
            let needed = self.binding.uses.keys().filter(|origin| origin.source == number).map(|origin| {
                let is_joined = |(of, expects): &(Origin, Expects)| of == origin && matches!(expects, Expects::Like(_));
                let mut column = source.work_column(origin.column, self.staging.technology());
                column.facts.flag(fact::column::JOINED, self.binding.expects.iter().any(is_joined));
                column.facts.flag(fact::column::PROBED, self.binding.probed.contains(origin));
                (origin.column, column)
            });
            let mut needed: Vec<(usize, Column)> = needed.collect();
            if needed.is_empty() {
                // Its rows still count, and a table needs a column.
                needed.push((0, source.work_column(0, self.staging.technology())));
            }
            source.work_table = Some(source.copy_to(runner, loader, &self.staging, needed).await?);
        }
        Ok(())
    }

    /// The SELECT over the tables of the staging engine.
    pub(crate) fn sql(&self) -> Sql {
        match self.staging.technology().facts.get(fact::DECIMAL_FUNCTION) {
            Some(function) => self.binding.sql_calling(function, |source| self.sources[source].staged()),
            None => self.sql_as_written(),
        }
    }

    fn sql_as_written(&self) -> Sql {
        self.binding.sql(|source| self.sources[source].staged())
    }

    /// The result columns with their types, as the staging engine describes them, and what is known of each.
    pub(crate) async fn describe(&self, runner: &Runner<'_, '_>) -> Result<Vec<(Column, Output)>> {
        let columns =
            runner.describe(&self.staging, &self.sql_as_written()).await.map_err(|fault| self.explain(fault))?;
        let outputs = self.binding.outputs.clone().filter(|outputs| outputs.len() == columns.len());
        let unknown = |column: &Column| Output {
            name: Name::is_plain(&column.name).then(|| Name::quoted(&column.name)),
            straight: true,
            ..Output::default()
        };
        let outputs = outputs.unwrap_or_else(|| columns.iter().map(unknown).collect());
        let technology = self.staging.technology();
        let restored = |(mut column, output): (Column, Output)| {
            // A work table may have had to stand in for the source's type.
            let is_stand_in = |origin: &&Origin| {
                self.sources[origin.source].link != self.staging
                    && column.ty == source::work_type(self.column(**origin).ty, technology)
            };
            let own = output.origins.iter().map(|origin| Some(self.column(*Some(origin).filter(is_stand_in)?).ty));
            column.ty = own.reduce(|one, other| one.filter(|_| one == other)).flatten().unwrap_or(column.ty);
            (column, output)
        };
        Ok(columns.into_iter().zip(outputs).map(restored).collect())
    }

    /// The engine refused the SELECT. It knows why, but only the binder knows where.
    fn explain(&self, fault: Diagnostic) -> Diagnostic {
        let mentions = |name: &Name| fault.message.to_lowercase().contains(&name.text.to_lowercase());
        match (self.binding.unresolved.iter().find(|(name, _)| mentions(name)), self.query.syntax_error()) {
            _ if fault.code != "statement" => fault,
            (Some((name, known)), _) => {
                Diagnostic::failed("unknown-column", format!("no source has a column `{}`", name.value))
                    .at(&name.span)
                    .suggesting(&name.text, known)
            }
            (None, Some(syntax_error)) => {
                syntax_error.clone().with_note(format!("{} says: {}", self.staging.technology().name(), fault.message))
            }
            (None, None) => fault.at(self.binding.start()),
        }
    }
}

fn bind(query: &Query, sources: &[Source], staging: &Link) -> Binding {
    let catalog: Vec<Relation> = sources.iter().map(|source| source.relation.clone()).collect();
    query.bind(&catalog, staging.technology())
}
