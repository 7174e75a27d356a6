//! Which columns each result column of a SELECT comes from.

use std::collections::HashMap;

use eltra_compiler::SourceColumn;
use eltra_connector::Lookup;
use eltra_project::{Datastore, Span, Variables};
use eltra_sql::{Column, Name, Technology, fact};

use super::flow::{Body, Flow, Key};
use super::{ANY, Edge};
use crate::runner::Runner;
use crate::servers::Access;
use crate::{Engine, Result};

/// Mappings that are followed back for the columns of a table which is not there yet.
const DEEPEST: usize = 30;

/// One that fills a table: a mapping's, or a view's.
pub(super) struct Select {
    pub(super) via: String,
    pub(super) target: Key,
    pub(super) text: Span,
    pub(super) variables: Variables,
    pub(super) home: Option<Name>,
}

pub(super) struct Tracer<'t, 'r, 'a> {
    pub(super) runner: &'t mut Runner<'r, 'a>,
    pub(super) selects: &'t [Select],
    pub(super) is_online: bool,
    pub(super) known: HashMap<Key, Option<Vec<Column>>>,
}

impl Engine<'_> {
    /// Those of the flows, and of every view of the models.
    pub(super) fn selects(&self, flows: &[Flow]) -> Result<Vec<Select>> {
        let mut all = Vec::new();
        for flow in flows {
            let Body::Mapping(mapping, table) = &flow.body else { continue };
            let (via, target, variables) =
                (flow.name.value.clone(), flow.writes[0].clone(), self.sketched(table.as_deref()));
            all.push(Select { via, target, text: mapping.select.clone(), variables, home: None });
        }
        let variables = self.sketched(None);
        for schema in &self.context.schemas {
            for view in &self.models_of(schema, &variables)?.views {
                let (target, home) = (
                    Key(format!("{}.{}", schema.name, view.name.text).to_lowercase()),
                    Some(Name::unquoted(&schema.name)),
                );
                all.push(Select {
                    via: "view".into(),
                    target,
                    text: view.select.clone(),
                    variables: variables.clone(),
                    home,
                });
            }
        }
        Ok(all)
    }
}

impl Tracer<'_, '_, '_> {
    /// Where the columns of a source are not known, any of them may go to any of the target's.
    pub(super) async fn edges(&mut self, select: &Select, depth: usize) -> Result<(Vec<Edge>, Option<Vec<Column>>)> {
        let query = self.runner.engine.parse_offline(&select.text, &select.variables, select.home.as_ref())?;
        let mut catalog = Vec::new();
        for source in &query.sources {
            let column = |column: Column| SourceColumn {
                hidden: column.facts.has(fact::column::HIDDEN),
                spelling: column.name.clone(),
                name: column.name,
            };
            catalog.push(
                self.columns(source, depth).await.map(|columns| columns.into_iter().map(column).collect::<Vec<_>>()),
            );
        }
        let edge = |source: &Datastore, from: &str, to: &str| Edge {
            from: format!("{}.{}", Key::of(source).0, from.to_lowercase()),
            to: format!("{}.{}", select.target.0, to.to_lowercase()),
            via: select.via.clone(),
        };
        let relations: Vec<_> = catalog.iter().map(|columns| columns.clone().unwrap_or_default()).collect();
        let outputs = query.bind(&relations, &Technology::default()).outputs;
        let blind = query.sources.iter().zip(&catalog).filter(|(_, columns)| columns.is_none() || outputs.is_none());
        let (mut edges, mut results): (Vec<Edge>, _) =
            (blind.map(|(source, _)| edge(source, ANY, ANY)).collect(), Vec::new());
        let is_whole = edges.is_empty();
        for output in outputs.into_iter().flatten() {
            let Some(name) = output.name else { continue };
            let origins = output.origins.iter().chain(&output.inputs);
            edges.extend(origins.map(|origin| {
                edge(&query.sources[origin.source], &relations[origin.source][origin.column].name, &name.text)
            }));
            results.push(Column::new(name.text, eltra_sql::Type::Any));
        }
        Ok((edges, is_whole.then_some(results)))
    }

    /// By its server, its model, or what fills it.
    async fn columns(&mut self, table: &Datastore, depth: usize) -> Option<Vec<Column>> {
        let key = Key::of(table);
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        self.known.insert(key.clone(), None);
        let engine = self.runner.engine;
        let schema = engine.schema_of(table).ok()?;
        let model = engine.model_of(schema, &table.name, &self.runner.variables).ok()?.map(|model| model.table);
        let mut found = None;
        if self.is_online
            && let Ok(link) = self.runner.servers.of(schema, Access::Read).await
        {
            let lookup = Lookup { model: model.clone(), ..Lookup::new(schema.physical.clone(), table.name.clone()) };
            found = link.client().await.catalog(lookup).await.ok();
        }
        let mut columns = found.or(model).map(|table| table.columns).filter(|columns| !columns.is_empty());
        let writer =
            self.selects.iter().find(|select| select.target == key).filter(|_| columns.is_none() && depth < DEEPEST);
        if let Some(select) = writer {
            columns = Box::pin(self.edges(select, depth + 1)).await.ok()?.1;
        }
        self.known.insert(key, columns.clone());
        columns
    }
}
