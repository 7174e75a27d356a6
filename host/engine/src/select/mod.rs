//! A SELECT on its staging engine: finds its sources, and brings those that are elsewhere into work tables.

mod typing;

use std::collections::HashSet;

use eltra_compiler::{Binding, Origin, Output, Query, Relation, SourceColumn};
use eltra_connector::Lookup;
use eltra_plugin::{Flow, Mapping, Phase, Plan, Task};
use eltra_project::{Datastore, Diagnostic, Setting};
use eltra_sql::{Column, Name, Sql, Table, Technology, ToSql, Type, fact};

use crate::Result;
use crate::feed::Feed;
use crate::modules::{KnowledgeModule, refusal};
use crate::runner::{Runner, Scene};
use crate::servers::{Access, Link};

pub(crate) struct Select {
    pub(crate) staging: Link,
    pub(crate) sources: Vec<Source>,
    pub(crate) binding: Binding,
    syntax_error: Option<Diagnostic>,
    /// The LKM's tasks for when the load is over.
    pub(crate) clean_up: Vec<Task>,
}

pub(crate) struct Source {
    datastore: Datastore,
    pub(crate) link: Link,
    lookup: Lookup,
    /// Once types are chosen, each needed column has the type that it is read as.
    pub(crate) table: Table,
    relation: Relation,
    work_table: Option<Table>,
}

impl Select {
    pub(crate) async fn bind(runner: &mut Runner<'_, '_>, query: Query, staging: Link) -> Result<Self> {
        let mut sources = Vec::new();
        for datastore in &query.sources {
            sources.push(Source::find(runner, datastore, &staging).await?);
        }
        let catalog: Vec<Relation> = sources.iter().map(|source| source.relation.clone()).collect();
        let binding = query.bind(&catalog, staging.technology());
        Ok(Self { staging, sources, binding, syntax_error: query.syntax_error().cloned(), clean_up: Vec::new() })
    }

    pub(crate) fn column(&self, origin: Origin) -> &Column {
        &self.sources[origin.source].table.columns[origin.column]
    }

    /// The source's rows as they are, if the SELECT does no more than pick columns of one that is elsewhere.
    pub(crate) fn straight_feed(&self) -> Option<Feed> {
        let source = self.sources.first().filter(|source| self.binding.only_picks && source.link != self.staging)?;
        let picked = self.binding.outputs.iter().flatten().map(|output| self.column(output.origins[0]).clone());
        Some(source.feed(picked.collect()))
    }

    /// Runs the LKM for each source that is not on the staging engine.
    pub(crate) async fn stage(
        &mut self,
        runner: &mut Runner<'_, '_>,
        lkm: &KnowledgeModule<'_>,
        settings: &[Setting],
    ) -> Result<()> {
        let technology = self.staging.technology();
        let joined = self.sources.len() > 1;
        for (number, source) in self.sources.iter_mut().enumerate().filter(|(_, source)| source.link != self.staging) {
            let mut needed: Vec<usize> =
                self.binding.uses.keys().filter(|origin| origin.source == number).map(|origin| origin.column).collect();
            if needed.is_empty() {
                // Its rows still count, and a table needs a column.
                needed.push(0);
            }
            let read: Vec<Column> = needed.iter().map(|&column| source.table.columns[column].clone()).collect();
            let respelt = needed.iter().zip(&read).map(|(&at, column)| Column {
                name: source.relation[at].spelling.clone(),
                ty: work_type(column.ty, technology),
                ..column.clone()
            });
            let name = format!("c$_{}_{}", number + 1, source.datastore.name.text);
            let work_table = Mapping::private_table(technology, name, &respelt.collect::<Vec<_>>());
            let flow = Flow { columns: work_table.columns.clone(), joined, ..Flow::default() };
            let mapping =
                Mapping { technology: technology.clone(), flow, target: work_table.clone(), ..Mapping::default() };

            let (later, now): (Vec<Task>, _) =
                lkm.plan(mapping, settings).await?.into_iter().partition(|task| task.phase > Phase::Apply);
            runner.run_all(&now, Scene { link: &self.staging, feed: Some(&source.feed(read)), settings }).await?;
            if runner.is_simulation() {
                stand_in(runner, &self.staging, &work_table).await?;
            }
            self.clean_up.extend(later);
            source.work_table = Some(work_table);
        }
        Ok(())
    }

    /// The SELECT over the tables of the staging engine.
    pub(crate) fn sql(&self) -> Sql {
        self.binding
            .sql(|source| self.sources[source].work_table.as_ref().unwrap_or(&self.sources[source].table).to_sql())
    }

    /// The result columns with their types, as the staging engine describes them, and what is known of each.
    pub(crate) async fn describe(&self, runner: &Runner<'_, '_>) -> Result<Vec<(Column, Output)>> {
        let columns = runner.describe(&self.staging, &self.sql()).await.map_err(|fault| self.explain(fault))?;
        let outputs = self.binding.outputs.clone().filter(|outputs| outputs.len() == columns.len());
        let unknown = |column: &Column| Output {
            name: Name::is_plain(&column.name).then(|| Name::quoted(&column.name)),
            straight: true,
            ..Output::default()
        };
        let outputs = outputs.unwrap_or_else(|| columns.iter().map(unknown).collect());
        let restored = |(mut column, output): (Column, Output)| {
            let own = output.origins.first().map(|origin| self.column(*origin).ty);
            column.ty = own.filter(|own| work_type(*own, self.staging.technology()) == column.ty).unwrap_or(column.ty);
            (column, output)
        };
        Ok(columns.into_iter().zip(outputs).map(restored).collect())
    }

    /// The engine refused the SELECT. It knows why, but only the binder knows where.
    fn explain(&self, fault: Diagnostic) -> Diagnostic {
        let mentions = |name: &Name| fault.message.to_lowercase().contains(&name.text.to_lowercase());
        match (self.binding.unresolved.iter().find(|(name, _)| mentions(name)), &self.syntax_error) {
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

/// A simulation makes each work table, empty and never committed, so that the engine can describe the SELECT.
async fn stand_in(runner: &Runner<'_, '_>, staging: &Link, work_table: &Table) -> Result<()> {
    let create = Plan::creation_of(staging.technology(), work_table).map_err(|failure| refusal(failure, &[]))?;
    runner.execute(staging, &create).await.map(drop)
}

impl Source {
    async fn find(runner: &mut Runner<'_, '_>, datastore: &Datastore, staging: &Link) -> Result<Self> {
        let schema = runner.engine.schema_of(datastore)?;
        let link = runner.servers.of(schema, Access::Read).await?;
        let model = runner.engine.model_of(schema, &datastore.name, &runner.variables)?.map(|model| model.table);
        let lookup = Lookup { model, ..Lookup::new(schema.physical.clone(), datastore.name.clone()) };
        let mut table = link.table(&lookup, datastore).await?;
        if table.columns.is_empty() {
            return Err(Diagnostic::failed("statement", format!("`{datastore}` has no columns")).at(&datastore.span));
        }
        let spellings = match link == *staging {
            true => table.columns.iter().map(|column| column.name.clone()).collect(),
            false => work_spellings(&table.columns, staging.technology()),
        };
        let relation = table.columns.iter().zip(spellings).map(|(column, spelling)| SourceColumn {
            name: column.name.clone(),
            spelling,
            hidden: column.facts.has(fact::column::HIDDEN),
        });
        let relation = relation.collect();
        if link != *staging {
            // The other server's own types, such as its enums, are not known here.
            table.columns.iter_mut().for_each(|column| column.facts.remove(fact::column::NATIVE_TYPE));
        }
        Ok(Self { datastore: datastore.clone(), link, lookup, table, relation, work_table: None })
    }

    pub(crate) fn feed(&self, columns: Vec<Column>) -> Feed {
        let read_as = |column: Column| Column { facts: column.facts, ..Column::new(column.name, column.ty) };
        Feed {
            link: self.link.clone(),
            label: self.datastore.to_string(),
            table: self.table.clone(),
            lookup: self.lookup.clone(),
            columns: columns.into_iter().map(read_as).collect(),
        }
    }
}

/// An engine that stores decimals as doubles makes an integer of a whole one, and would then divide it as one.
fn work_type(ty: Type, technology: &Technology) -> Type {
    let has_fraction = matches!(ty, Type::Numeric | Type::Decimal { scale: 1.., .. });
    if has_fraction && technology.facts.has(fact::DECIMALS_ARE_DOUBLES) { Type::Double } else { ty }
}

/// Names that the staging engine keeps apart whatever its rule of case, and finds when they are written unquoted.
fn work_spellings(columns: &[Column], technology: &Technology) -> Vec<String> {
    let mut taken = HashSet::new();
    let spellings = columns.iter().map(|column| {
        let folded = technology.fold(&Name { text: column.name.clone(), quoted: !Name::is_plain(&column.name) });
        let candidates = [folded.clone()].into_iter().chain((2..).map(|number| format!("{number}_{folded}")));
        candidates
            .map(|name| technology.shorten(name))
            .find(|name| taken.insert(name.to_lowercase()))
            .unwrap_or_default()
    });
    spellings.collect()
}

/// Whether a column can be read as any type, so that one has to be chosen.
fn is_untyped(column: &Column) -> bool {
    column.facts.has(fact::column::UNTYPED) || column.ty == Type::Any
}
