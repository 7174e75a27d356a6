//! Static control on its own: checks the rows that tables hold against their constraints.

use eltra_connector::Lookup;
use eltra_plugin::{Action, Check, Kind, Mapping, Phase, Task};
use eltra_project::{DEFAULT_CKM, DEFAULT_LKM, Datastore, Diagnostic, Faults, Located, Span, Variables, dotted_names};
use eltra_repository::Repository;
use eltra_sql::{Name, Table, TableName};

use crate::control::{Control, Schedule};
use crate::modules::KnowledgeModule;
use crate::runner::{Runner, Scene};
use crate::select::{Loader, Source};
use crate::servers::Access;
use crate::session::Step;
use crate::{Engine, Report, Result};

pub(crate) struct Audit<'a> {
    name: String,
    datastore: Datastore,
    variables: &'a Variables,
}

impl Engine<'_> {
    /// `what` is a logical schema, or one of its tables. Each table is a step, and warns if rows break a constraint.
    pub async fn audit(&self, what: &str, repository: &Repository) -> Result<Report, Faults> {
        let text = Located { value: what.to_owned(), span: Span::of_command_line(what) };
        self.run_session(&format!("audit {what}"), self.audits(&text).await?, repository).await
    }

    pub(crate) async fn audits(&self, text: &Located<String>) -> Result<Vec<Audit<'_>>> {
        let datastores = match dotted_names(text, &self.variables)? {
            None => vec![Datastore::parse(text, &self.variables)?],
            Some([name]) => {
                let schema = self.context.schema(&name)?;
                self.datastores_of(schema, &self.models_of(schema, &self.variables)?.tables)
                    .await?
                    .into_iter()
                    .map(|table| Datastore { schema: name.clone(), name: table, span: text.span.clone() })
                    .collect()
            }
        };
        datastores.iter().try_for_each(|datastore| self.schema_of(datastore).map(drop))?;
        let audit = |datastore: Datastore| Audit {
            name: format!("{}.{}", datastore.schema.text, datastore.name.text),
            datastore,
            variables: &self.variables,
        };
        Ok(datastores.into_iter().map(audit).collect())
    }
}

impl Step for Audit<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn variables(&self) -> &Variables {
        self.variables
    }

    async fn run(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>> {
        let (engine, datastore) = (runner.engine, &self.datastore);
        let (mut schema, span) = (engine.schema_of(datastore)?.clone(), &datastore.span);
        let lkm = KnowledgeModule::plain(engine, Kind::Lkm, DEFAULT_LKM, span, &[]).await?;
        let ckm = KnowledgeModule::plain(engine, Kind::Ckm, DEFAULT_CKM, span, &[]).await?;
        let (loader, model) =
            (Loader::new(&lkm, &[]), engine.model_of(&schema, &Name::unquoted(&datastore.name.text), self.variables)?);
        let (home, link) = (
            runner.servers.of(&schema, Access::Write).await?,
            runner.servers.engine_for(&schema, Access::Write).await?,
        );
        let target = if home == link {
            let name = TableName { schema: schema.physical.clone(), name: link.technology().fold(&datastore.name) };
            link.call(async |client| client.lock(name).await).await?;
            link.table(&Lookup::new(schema.physical.clone(), datastore.name.clone()), datastore).await?
        } else if model.as_ref().is_some_and(|model| !model.table.columns.is_empty()) {
            // A file is checked in the embedded engine, and its rejects are only counted.
            (schema.physical, schema.work) = (None, None);
            let source = Source::find(runner, &loader, datastore, &link).await?;
            let columns = (0..source.table.columns.len())
                .map(|position| (position, source.work_column(position, link.technology())));
            source.copy_to(runner, &loader, &link, columns.collect()).await?
        } else {
            Table::default()
        };
        let rules = Control::rules(&target, model.as_ref(), link.technology());
        if rules.constraints.is_empty() && rules.columns.iter().all(|column| column.nullable) && model.is_none()
            || target.columns.is_empty()
        {
            return Ok(None);
        }
        let technology = link.technology().clone();
        let mapping = Mapping {
            name: "audit".into(),
            technology,
            target,
            target_exists: true,
            rules,
            ..crate::load::about(&schema)
        };
        let control = Control { ckm: &ckm, loader: &loader, mapping, schema: &schema, model: model.as_ref() };
        let mut schedule =
            Schedule::new(vec![Task::new("Check table", Action::Check(Check::default()))], control, Scene::on(&link));
        schedule.run(runner, Phase::Apply).await?;
        runner.commit(&link).await?;
        Ok(schedule.finish(runner).await.err())
    }
}
