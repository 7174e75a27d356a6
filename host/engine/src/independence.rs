//! Whether the tables of a `for_each` can be loaded at once, with the result that they would have one by one.

use std::collections::HashSet;

use eltra_connector::Rows;
use eltra_project::{Model, Schema};
use eltra_sql::{Rule, Value, fact};

use crate::job::Job;
use crate::runner::{Mode, Runner};
use crate::servers::{Access, Link, Servers};
use crate::{Engine, Result};

/// They mostly wait for their servers.
pub(crate) const AT_ONCE: usize = 4;

impl Engine<'_> {
    /// Each must have a target of its own, which no other reads and which is tied to no other table. Their servers must
    /// also have connections for them all.
    pub(crate) async fn are_independent(&self, jobs: &[Job<'_>]) -> Result<bool> {
        let schema = jobs[0].target_schema;
        let targets: HashSet<String> = jobs.iter().map(|job| job.target.name.text.to_lowercase()).collect();
        let models = self.models_of(schema, &self.variables)?;
        let refers = |model: &Model| {
            targets.contains(&model.name.text.to_lowercase())
                && model.table.constraints.iter().any(|own| matches!(own.rule, Rule::References(_)))
        };
        let is_apart = |job: &Job<'_>| job.target_schema.name == schema.name && job.consumed.is_none();
        if targets.len() < jobs.len() || !jobs.iter().all(is_apart) || models.tables.iter().any(refers) {
            return Ok(false);
        }
        let mut sources: Vec<(&Schema, String)> = Vec::new();
        for source in jobs.iter().flat_map(|job| &job.draft.sources) {
            sources.push((self.schema_of(source)?, source.name.text.to_lowercase()));
        }
        sources.sort_by_key(|(schema, _)| &schema.name);
        let ask = async |runner: &mut Runner<'_, '_>| {
            let link = runner.servers.of(schema, Access::Read).await?;
            let mut is_independent =
                entangled(runner, &link, schema).await?.is_some_and(|all| all.is_disjoint(&targets));
            for alike in sources.chunk_by(|one, next| one.0.name == next.0.name) {
                let (source, own) = (alike[0].0, runner.servers.of(alike[0].0, Access::Read).await?);
                if is_independent && (own == link || own.shares(&link, fact::PLACE)) {
                    let mut tied = entangled(runner, &own, source).await?.unwrap_or_default();
                    tied.extend(targets.iter().filter(|_| physical(&own, source) == physical(&link, schema)).cloned());
                    is_independent = !alike.iter().any(|(_, table)| tied.contains(table));
                }
            }
            let schemas: Vec<&Schema> = [schema].into_iter().chain(sources.iter().map(|(schema, _)| *schema)).collect();
            Ok(is_independent && self.has_connections(schemas).await)
        };
        Runner::new(self, self.variables.clone(), Mode::Query).supervise(ask).await
    }

    /// For the other loads, beside those that the caller holds.
    async fn has_connections(&self, mut schemas: Vec<&Schema>) -> bool {
        schemas.dedup_by_key(|schema| &schema.name);
        let (mut others, mut has_all): (Vec<_>, _) = ((1..AT_ONCE).map(|_| Servers::new(self)).collect(), true);
        for servers in &mut others {
            for schema in &schemas {
                has_all = has_all && servers.of(schema, Access::Read).await.is_ok();
            }
        }
        for servers in &mut others {
            servers.close_all_but(None).await;
        }
        has_all
    }
}

fn physical<'l>(link: &'l Link, schema: &'l Schema) -> &'l str {
    schema.physical.as_deref().or(link.technology().facts.get(fact::DEFAULT_SCHEMA)).unwrap_or_default()
}

/// In lower case. `None` where tables cannot be written at once.
async fn entangled(runner: &Runner<'_, '_>, link: &Link, schema: &Schema) -> Result<Option<HashSet<String>>> {
    let (name, mut all) = (Value::from(physical(link, schema)), HashSet::new());
    let Some(query) = link.technology().facts.sql(fact::ENTANGLED, &[("schema", &name)]) else { return Ok(None) };
    let note = |rows: Rows| all.extend((0..rows.len()).map(|row| rows.cell(row, 0).to_string().to_lowercase()));
    runner.read(link, &query, note).await.map(|_| Some(all))
}
