//! Empty twins of the places that a test uses, on the same engines.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;

use eltra_project::{Context, Diagnostic, Schema, Server};
use eltra_sql::{Sql, TableName, fact};

use crate::runner::{Mode, Runner};
use crate::servers::{Access, Link};
use crate::uses::Uses;
use crate::{Engine, Result};

pub(super) struct Scratch<'s> {
    engine: &'s Engine<'s>,
    folder: &'s Path,
    /// The real place, its schema, and the twin of that.
    twins: Vec<(String, Option<String>, String)>,
    /// The schemas to drop, each with a logical schema of its server.
    created: Vec<(&'s Schema, Sql)>,
    /// The logical schemas where no SQL runs, each with its folder.
    pub(super) folders: Vec<(String, String)>,
}

impl<'s> Scratch<'s> {
    pub(super) fn new(engine: &'s Engine<'s>, folder: &'s Path) -> Self {
        Self { engine, folder, twins: Vec::new(), created: Vec::new(), folders: Vec::new() }
    }

    /// It has no logical schema that is real.
    pub(super) async fn context(&mut self, uses: &Uses) -> Result<Context> {
        let (engine, mut schemas) = (self.engine, Vec::new());
        for schema in engine.context.schemas.iter().filter(|schema| uses.mentions(&schema.name)) {
            let twin = async |runner: &mut Runner<'_, '_>| self.twin(runner, schema, uses).await;
            schemas.push(Runner::new(engine, engine.variables.clone(), Mode::Amend).supervise(twin).await?);
        }
        Ok(Context { name: engine.context.name.clone(), schemas })
    }

    /// Even after a cancellation.
    pub(super) async fn remove(self) -> Result<()> {
        let engine = Engine { cancel: Default::default(), ..self.engine.clone() };
        let drop_all = async |runner: &mut Runner<'_, '_>| {
            for (schema, statement) in &self.created {
                let link = runner.servers.of(schema, Access::Autocommit).await?;
                runner.execute(&link, statement).await?;
            }
            Ok(())
        };
        Runner::new(&engine, engine.variables.clone(), Mode::Amend).supervise(drop_all).await
    }

    async fn twin(&mut self, runner: &mut Runner<'_, '_>, schema: &'s Schema, uses: &Uses) -> Result<Schema> {
        let real = runner.servers.of(schema, Access::Read).await?;
        let facts = &real.technology().facts;
        if facts.has(fact::CREATE_SCHEMA) {
            runner.servers.close_all_but(None).await;
            let link = runner.servers.of(schema, Access::Autocommit).await?;
            let mut twin =
                async |physical: &Option<String>| self.twin_schema(runner, &link, schema, physical, uses).await;
            let (home, physical) = (twin(&None).await?, twin(&schema.physical).await?);
            let work = if schema.work.is_some() { Some(twin(&schema.work).await?) } else { None };
            return Ok(Schema {
                name: schema.name.clone(),
                server: schema.server.at_home_in(&home).into(),
                physical: Some(physical),
                work,
            });
        }
        let scheme =
            if real.runs_sql() { schema.server.address(&self.engine.environment)?.scheme } else { "file".into() };
        if real.runs_sql() && (!facts.has(fact::DEFINITIONS) || scheme == "grpc") {
            let message = format!("server `{}` cannot make the scratch copy that a test needs", schema.server.name);
            return Err(Diagnostic::invalid("unsupported", message).with_fix("test in a context on another engine"));
        }
        let (name, is_new) =
            self.name_of_twin(&real, schema.physical.clone().or(facts.get(fact::DEFAULT_SCHEMA).map(Into::into)));
        let path = self.folder.join(name).display().to_string();
        let mut server = Server::of_url(&format!("{scheme}:{path}"), None);
        server.name.clone_from(&schema.server.name);
        let twin = Schema { name: schema.name.clone(), server: Arc::new(server), physical: None, work: None };
        if !real.runs_sql() {
            std::fs::create_dir_all(&path).map_err(super::no_room)?;
            self.folders.push((schema.name.clone(), path));
        } else if let Some(query) = facts.sql(fact::DEFINITIONS, &[]).filter(|_| is_new) {
            let mut statements = Vec::new();
            runner
                .read(&real, &query, |rows| statements.extend((0..rows.len()).map(|row| rows.cell(row, 0).to_string())))
                .await?;
            let link = runner.servers.of(&twin, Access::Write).await?;
            link.call(async |client| client.execute_all(statements).await).await?;
            runner.commit(&link).await?;
        }
        Ok(twin)
    }

    async fn twin_schema(
        &mut self,
        runner: &Runner<'_, '_>,
        link: &Link,
        on: &'s Schema,
        physical: &Option<String>,
        uses: &Uses,
    ) -> Result<String> {
        let facts = &link.technology().facts;
        let physical = physical.clone().or(facts.get(fact::DEFAULT_SCHEMA).map(Into::into));
        let (name, is_new) = self.name_of_twin(link, physical.clone());
        if !is_new {
            return Ok(name);
        }
        let [create, drop] = [fact::CREATE_SCHEMA, fact::DROP_SCHEMA]
            .map(|key| facts.sql(key, &[("schema", &Sql::name(&name))]).unwrap_or_default());
        runner
            .execute(link, &create)
            .await
            .map_err(|fault| fault.with_note("a test needs the right to create a schema"))?;
        self.created.push((on, drop));
        let (tables, kept) = (
            link.call(async |client| client.list(physical.clone()).await).await?,
            self.engine.plugins.kept_tables().await?,
        );
        for table in tables
            .into_iter()
            .filter(|table| uses.mentions(table) && !crate::kept::is_kept(link.technology(), &kept, table))
        {
            let [table, other] =
                [Some(name.clone()), physical.clone()].map(|schema| TableName { schema, name: table.clone() });
            let like = facts.sql(fact::CREATE_LIKE, &[("table", &table), ("other", &other)]).unwrap_or_default();
            // Some engines cannot do it for a view. Its given rows then make the table.
            match runner.execute(link, &like).await {
                Err(fault) if fault.code != "statement" => return Err(fault),
                _ => {}
            }
        }
        Ok(name)
    }

    /// Also says whether it is new.
    fn name_of_twin(&mut self, link: &Link, physical: Option<String>) -> (String, bool) {
        let place = link.technology().facts.get(fact::PLACE).unwrap_or(link.identity()).to_owned();
        if let Some((.., name)) = self.twins.iter().find(|(own, schema, _)| *own == place && *schema == physical) {
            return (name.clone(), false);
        }
        let name = format!("eltra_test_{:012x}", RandomState::new().hash_one(()) >> 16);
        self.twins.push((place, physical, name.clone()));
        (name, true)
    }
}
