//! Has a JKM start, inspect or stop the capture of one table's changes.

use eltra_connector::Lookup;
use eltra_plugin::{Kind, Mapping, Phase, Task};
use eltra_project::{Datastore, Diagnostic};
use eltra_sql::{Column, Table, TableName, fact, journal};

use super::CODE;
use super::registry::{Entry, Registry};
use crate::Result;
use crate::control::Control;
use crate::load::about;
use crate::modules::KnowledgeModule;
use crate::runner::{Runner, Scene};
use crate::servers::MISSING_TABLE;

pub(super) struct Capture<'a> {
    pub(super) jkm: KnowledgeModule<'a>,
    /// Its `kept` is the journal.
    request: Mapping,
    source: Datastore,
}

impl<'a> Capture<'a> {
    /// A table that is gone will do only if it was `known` by some name.
    pub(super) async fn of(
        runner: &Runner<'a, '_>,
        registry: &Registry<'_>,
        (source, known): (&Datastore, Option<TableName>),
        jkm: &str,
    ) -> Result<Self> {
        let (engine, Registry { link, schema, .. }) = (runner.engine, registry);
        let jkm = KnowledgeModule::plain(engine, Kind::Jkm, jkm, &source.span, &[schema]).await?;
        let target = match link.table(&Lookup::new(schema.physical.clone(), source.name.clone()), source).await {
            Err(fault) if let (MISSING_TABLE, Some(name)) = (fault.code, known) => Table { name, ..Table::default() },
            found => found?,
        };
        let is_rival =
            |other: &&Entry| other.name() != target.name && other.table.eq_ignore_ascii_case(&target.name.name);
        if let Some(rival) = registry.entries.iter().find(is_rival) {
            let fault =
                format!("the journal of `{}` would have the same name as that of `{}`", target.name, rival.name());
            return Err(Diagnostic::failed(CODE, fault)
                .with_fix("reach it by a logical schema with a `work_schema` of its own"));
        }
        let model = engine.model_of(schema, &source.name, &runner.variables)?;
        let request = Mapping {
            name: source.to_string(),
            technology: link.technology().clone(),
            rules: Control::rules(&target, model.as_ref(), link.technology()),
            target_exists: !target.columns.is_empty(),
            kept: vec![registry.journal_of(runner, &target.name.name).await?],
            log: registry.log_name(),
            target,
            ..about(schema)
        };
        Ok(Self { jkm, request, source: source.clone() })
    }

    pub(super) fn journal(&self) -> &Table {
        &self.request.kept[0]
    }

    /// That of a new journal.
    pub(super) fn entry(&self) -> Entry {
        let TableName { schema, name: table } = self.request.target.name.clone();
        // So no position in an earlier journal of the table is one in this.
        let first = chrono::Utc::now().timestamp_micros().unsigned_abs();
        let (jkm, key) = (self.jkm.module.name.clone(), self.key().iter().map(|column| column.name.clone()).collect());
        Entry {
            schema: schema.unwrap_or_default(),
            table,
            jkm,
            key,
            first,
            mark: first,
            purged: first,
            ..Entry::default()
        }
    }

    /// How the table can change with no trace, so that each load must compare all of it.
    pub(super) fn blindness(&self) -> Option<&str> {
        self.request.target.facts.get(fact::table::CHANGES_UNSEEN)
    }

    /// Why the journal may have missed changes, if it may.
    pub(super) async fn damage(
        &self,
        runner: &mut Runner<'_, '_>,
        registry: &Registry<'_>,
        entry: &Entry,
    ) -> Result<Option<&'static str>> {
        Ok(match () {
            _ if !self.is_readable() => Some("its table was dropped"),
            _ if self.state(runner, registry).await? == entry.state => None,
            _ => Some("the table was truncated, rebuilt or altered, or its capture was off"),
        })
    }

    /// In place of the `old` one, whose subscribers stay. Gives no entry where the JKM makes no journal that a mapping could
    /// read. Also gives the tasks for after the commit.
    pub(super) async fn start(
        &mut self,
        runner: &mut Runner<'_, '_>,
        registry: &mut Registry<'_>,
        old: Option<Entry>,
    ) -> Result<(Option<Entry>, Vec<Task>)> {
        let fresh = self.entry();
        let later = self.run(runner, registry, "start").await?;
        self.request.kept = vec![registry.journal_of(runner, &fresh.table).await?];
        if !self.is_readable() {
            return Ok((None, later));
        }
        let (is_again, Entry { jkm, key, .. }) = (old.is_some(), fresh.clone());
        let entry = Entry { jkm, key, state: self.state(runner, registry).await?, ..old.unwrap_or(fresh) };
        if is_again {
            registry.note(runner, &entry, "it had to be started again").await?;
        }
        registry.save(runner, &entry).await?;
        Ok((Some(entry), later))
    }

    /// Gives the tasks for after the commit.
    pub(super) async fn stop(&mut self, runner: &mut Runner<'_, '_>, registry: &mut Registry<'_>) -> Result<Vec<Task>> {
        self.request.kept = vec![registry.journal_of(runner, &self.request.target.name.name).await?];
        let later = self.run(runner, registry, "stop").await?;
        let Ok(entry) = registry.find(&self.source) else { return Ok(later) };
        // Before the commit, since a reader that nothing lists would hold the log back for ever.
        if self.jkm.module.reads_log && registry.entries.iter().filter(|other| other.jkm == entry.jkm).count() == 1 {
            self.run(runner, registry, "close").await?;
            registry.close_log().await?;
        }
        registry.remove(runner, &entry).await.map(|()| later)
    }

    pub(super) async fn run_tasks(
        &self,
        runner: &mut Runner<'_, '_>,
        registry: &Registry<'_>,
        tasks: &[Task],
    ) -> Result<()> {
        runner.run_all(tasks, Scene { author: Some(&self.jkm.grantee), ..Scene::on(&registry.link) }).await
    }

    async fn run(&self, runner: &mut Runner<'_, '_>, registry: &Registry<'_>, event: &str) -> Result<Vec<Task>> {
        let request = Mapping { event: event.into(), ..self.request.clone() };
        let tasks = self.jkm.plan(runner, &registry.link, request, &[]).await?;
        let (mut now, later): (Vec<Task>, _) = tasks.into_iter().partition(|task| task.phase <= Phase::Apply);
        now.sort_by_key(|task| task.phase);
        self.run_tasks(runner, registry, &now).await.map(|()| later)
    }

    fn key(&self) -> Vec<&Column> {
        let Mapping { rules, target, .. } = &self.request;
        rules.primary_key().unwrap_or_default().iter().filter_map(|name| target.column(name)).collect()
    }

    fn is_readable(&self) -> bool {
        [journal::WINDOW, journal::NOTE].iter().all(|name| self.journal().column(name).is_some())
    }

    async fn state(&self, runner: &mut Runner<'_, '_>, registry: &Registry<'_>) -> Result<String> {
        if self.jkm.module.inspects {
            self.run(runner, registry, "inspect").await?;
        }
        let key = self.key().into_iter().map(|column| format!("{} {}", column.name, column.ty));
        let key = key.chain(self.blindness().map(|_| "blind".into()));
        Ok(key.chain(runner.take_result(Mapping::STATE).map(|state| state.to_string())).collect::<Vec<_>>().join(", "))
    }
}
