//! Has a JKM start or stop the capture of a table's changes.

use eltra_connector::Lookup;
use eltra_plugin::{Kind, Mapping, Phase};
use eltra_project::{Datastore, Diagnostic, Faults, Located, Span, Variables};
use eltra_repository::Repository;

use crate::control::Control;
use crate::load::about;
use crate::modules::KnowledgeModule;
use crate::runner::{Runner, Scene};
use crate::servers::Access;
use crate::session::Step;
use crate::{Engine, Report, Result};

struct Change<'a> {
    event: &'a str,
    datastore: Datastore,
    jkm: KnowledgeModule<'a>,
    variables: &'a Variables,
}

impl Engine<'_> {
    /// As a session. `event` is `start` or `stop`.
    pub async fn journal(
        &self,
        event: &str,
        table: &str,
        jkm: &str,
        repository: &Repository,
    ) -> Result<Report, Faults> {
        let datastore =
            Datastore::parse(&Located { value: table.into(), span: Span::of_command_line(table) }, &self.variables)?;
        let jkm =
            KnowledgeModule::plain(self, Kind::Jkm, jkm, &Span::of_command_line(jkm), &[self.schema_of(&datastore)?])
                .await?;
        let change = Change { event, datastore, jkm, variables: &self.variables };
        self.run_session(&format!("journal {event} {table}"), vec![change], repository).await
    }
}

impl Step for Change<'_> {
    fn name(&self) -> &str {
        self.event
    }

    fn variables(&self) -> &Variables {
        self.variables
    }

    async fn run(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>> {
        let (engine, datastore) = (runner.engine, &self.datastore);
        let schema = engine.schema_of(datastore)?;
        let link = runner.servers.of(schema, Access::Write).await?;
        let target = link.table(&Lookup::new(schema.physical.clone(), datastore.name.clone()), datastore).await?;
        link.call(async |client| client.lock(target.name.clone()).await).await?;
        let rules = Control::rules(
            &target,
            engine.model_of(schema, &datastore.name, self.variables)?.as_ref(),
            link.technology(),
        );
        let (technology, event, name) = (link.technology().clone(), self.event.into(), datastore.to_string());
        let mapping = Mapping { name, technology, target, target_exists: true, rules, event, ..about(schema) };
        let mut tasks = self.jkm.plan(runner, &link, mapping, &[]).await?;
        tasks.sort_by_key(|task| task.phase);
        let (now, later) = tasks.split_at(tasks.partition_point(|task| task.phase <= Phase::Apply));
        let scene = Scene { author: Some(&self.jkm.grantee), ..Scene::on(&link) };
        runner.run_all(now, scene).await?;
        runner.commit(&link).await?;
        Ok(async {
            runner.commit_elsewhere().await?;
            runner.run_all(later, scene).await
        }
        .await
        .err())
    }
}
