//! Starts and stops journals, each table as a step.

use eltra_plugin::{Kind, Task};
use eltra_project::package::{JournalChange, JournalEvent};
use eltra_project::{DEFAULT_JKM, Datastore, Diagnostic, Faults, Located, Schema, Variables};
use eltra_repository::Repository;
use eltra_sql::Name;
use glob::Pattern;

use super::CODE;
use super::capture::Capture;
use super::registry::{Entry, Registry};
use crate::for_each::ANY_CASE;
use crate::runner::{Mode, Runner};
use crate::session::Step;
use crate::{Engine, Report, Result};

pub(crate) struct Change<'a> {
    name: String,
    asked: &'a JournalChange,
    source: Datastore,
    variables: &'a Variables,
}

impl<'a> Engine<'a> {
    /// As a session.
    pub async fn journal(&self, asked: &JournalChange, repository: &Repository) -> Result<Report, Faults> {
        let title = format!("journal {} {}", asked.event.word(), asked.tables.value);
        self.run_session(&title, self.journal_changes(asked).await?, repository).await
    }

    pub(crate) async fn journal_changes<'c>(&'c self, asked: &'c JournalChange) -> Result<Vec<Change<'c>>> {
        let JournalChange { tables, event, jkm, .. } = asked;
        if let Some(jkm) = jkm {
            self.plugins.module(Kind::Jkm, jkm).await?;
        }
        let change = |source: Datastore| Change { name: source.to_string(), asked, source, variables: &self.variables };
        if !is_pattern(tables) {
            let source = Datastore::parse(tables, &self.variables)?;
            return self.schema_of(&source).map(|_| vec![change(source)]);
        }
        let (schema, pattern) = self.parse_pattern(tables)?;
        let list = async |runner: &mut Runner<'_, '_>| {
            Ok(Registry::open(runner, schema).await?.own().map(|entry| entry.table.clone()).collect())
        };
        let (all, what) = match event {
            JournalEvent::Start => (self.tables_of(schema).await?, "table"),
            JournalEvent::Stop => {
                (Runner::new(self, self.variables.clone(), Mode::Query).supervise(list).await?, "journal")
            }
        };
        let matching = all.iter().filter(|table| pattern.matches_with(table, ANY_CASE));
        let changes: Vec<Change<'_>> = matching.map(|table| change(datastore(schema, table, tables))).collect();
        let none = Diagnostic::failed(CODE, format!("no {what} matches `{}`", tables.value)).at(&tables.span);
        if changes.is_empty() { Err(none) } else { Ok(changes) }
    }

    /// The schema and the tables that a name or a pattern stands for.
    pub(crate) fn journaled_by(&self, tables: &Located<String>) -> Result<(&'a Schema, Pattern)> {
        if is_pattern(tables) {
            return self.parse_pattern(tables);
        }
        let source = Datastore::parse(tables, &self.variables)?;
        Ok((self.schema_of(&source)?, Pattern::new(&Pattern::escape(&source.name.text)).unwrap_or_default()))
    }
}

fn is_pattern(tables: &str) -> bool {
    tables.contains(['*', '?', '[']) && !tables.contains('"')
}

pub(super) fn datastore(schema: &Schema, table: &str, asked: &Located<String>) -> Datastore {
    let name = Name { text: table.into(), quoted: !Name::is_plain(table) || table.contains(char::is_uppercase) };
    Datastore { schema: Name::unquoted(&schema.name), name, span: asked.span.clone() }
}

impl Step for Change<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn variables(&self) -> &Variables {
        self.variables
    }

    async fn run(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>> {
        let (JournalChange { event, jkm, subscriber, .. }, source) = (self.asked, &self.source);
        let registry = &mut Registry::open(runner, runner.engine.schema_of(source)?).await?;
        if let Some(name) = subscriber {
            return self.unsubscribe(runner, registry, name).await.map(|()| None);
        }
        let found = registry.find(source);
        let jkm = match (&found, jkm.as_deref(), event) {
            (Ok(entry), Some(other), _) if other != entry.jkm => {
                let fault = Diagnostic::failed(CODE, format!("`{source}` has a journal by the JKM `{}`", entry.jkm));
                return Err(fault.with_fix(format!("first `eltra journal stop {source}`")));
            }
            (Ok(entry), ..) => &entry.jkm,
            (Err(_), None, JournalEvent::Stop) => {
                return Err(Diagnostic::failed(CODE, format!("`{source}` has no journal")));
            }
            (Err(_), named, _) => named.unwrap_or(DEFAULT_JKM),
        };
        let known = found.as_ref().ok().filter(|_| *event == JournalEvent::Stop).map(|entry| entry.name());
        let mut capture = Capture::of(runner, registry, (source, known), jkm).await?;
        let (later, warning) = match event {
            JournalEvent::Stop => (capture.stop(runner, registry).await?, None),
            // A pattern may well match a view.
            JournalEvent::Start if is_pattern(&self.asked.tables) && capture.entry().key.is_empty() => {
                return Ok(Some(Diagnostic::failed(
                    CODE,
                    format!("`{source}` has no primary key, and gets no journal"),
                )));
            }
            JournalEvent::Start => match self.start(runner, registry, &mut capture, found.clone().ok()).await {
                Ok(started) => started,
                // Where DDL commits, and once the log is asked for, no rollback would take it away.
                Err(fault) => {
                    if found.is_err() && capture.stop(runner, registry).await.is_ok() {
                        runner.commit(&registry.link).await.ok();
                    }
                    return Err(fault);
                }
            },
        };
        runner.commit(&registry.link).await?;
        let finished = async {
            runner.commit_elsewhere().await?;
            capture.run_tasks(runner, registry, &later).await
        };
        Ok(finished.await.err().or(warning))
    }
}

impl Change<'_> {
    /// Gives the tasks for after the commit, and a warning.
    async fn start(
        &self,
        runner: &mut Runner<'_, '_>,
        registry: &mut Registry<'_>,
        capture: &mut Capture<'_>,
        old: Option<Entry>,
    ) -> Result<(Vec<Task>, Option<Diagnostic>)> {
        let started = match &old {
            Some(entry) if capture.damage(runner, registry, entry).await?.is_none() => (Vec::new(), None),
            _ => {
                let slow =
                    capture.blindness().map(|how| format!("each load will compare all of `{}`: {how}", self.source));
                (capture.start(runner, registry, old).await?.1, slow.map(|slow| Diagnostic::failed(CODE, slow)))
            }
        };
        if capture.jkm.module.reads_log {
            registry.commit(runner).await?;
            registry.collect(runner, &capture.jkm.module.name, true).await?;
        }
        Ok(started)
    }

    async fn unsubscribe(&self, runner: &mut Runner<'_, '_>, registry: &mut Registry<'_>, name: &str) -> Result<()> {
        let mut entry = registry.find(&self.source)?;
        if entry
            .subscribers
            .extract_if(.., |subscriber| subscriber.is_called(name) || subscriber.target == name)
            .count()
            == 0
        {
            let unknown = Diagnostic::failed(CODE, format!("`{}` has no subscriber `{name}`", self.source));
            return Err(unknown.suggesting(name, entry.subscribers.iter().map(|subscriber| &subscriber.name)));
        }
        let journal = registry.journal_of(runner, &entry.table).await?;
        registry.purge(runner, entry, &journal).await?;
        runner.commit(&registry.link).await
    }
}
