//! How far each subscriber is behind.

use std::collections::BTreeMap;

use eltra_project::{Diagnostic, Located, Schema, Span};
use eltra_sql::{Sql, Table, Value, journal, sql};
use glob::Pattern;
use serde::Serialize;

use super::CODE;
use super::capture::Capture;
use super::commands::datastore;
use super::registry::{Entry, Registry};
use crate::for_each::ANY_CASE;
use crate::runner::{FATAL, Mode, Runner};
use crate::servers::{Access, Link};
use crate::{Engine, Result};

#[derive(Serialize)]
pub struct JournalStatus {
    pub table: String,
    pub jkm: String,
    /// The keys that it holds.
    pub changes: u64,
    /// What the server had to keep of its log, for all journals of the work schema.
    pub log_bytes: Option<u64>,
    /// Why it has missed changes.
    pub gap: Option<String>,
    /// Whether it cannot tell what has changed, so that each load compares the whole table.
    pub blind: bool,
    pub subscribers: Vec<SubscriberStatus>,
}

#[derive(Serialize)]
pub struct SubscriberStatus {
    pub name: String,
    pub target: String,
    /// The changes that it has yet to load.
    pub lag: u64,
    /// When it last loaded, in UTC.
    pub saved: Option<String>,
    /// Why it cannot go on.
    pub gap: Option<String>,
    #[serde(skip)]
    is_wanted: bool,
}

impl Engine<'_> {
    /// Of these tables, or else of all. It first moves what a log has into the journals.
    pub async fn journals(&self, tables: Option<&str>) -> Result<Vec<JournalStatus>> {
        let Some(tables) = tables else {
            let mut all = Vec::new();
            for schema in &self.context.schemas {
                all.extend(self.survey(schema, &[Pattern::new("*").unwrap_or_default()], "").await?);
            }
            return Ok(all);
        };
        let (schema, pattern) =
            self.journaled_by(&Located { value: tables.into(), span: Span::of_command_line(tables) })?;
        let found = self.survey(schema, &[pattern], "").await?;
        if found.is_empty() {
            Err(Diagnostic::failed(CODE, format!("no journal matches `{tables}`")))
        } else {
            Ok(found)
        }
    }

    /// For each of these journals that the subscriber has: the changes that it has yet to load.
    pub(crate) async fn lags(&self, schema: &Schema, tables: &[Pattern], subscriber: &str) -> Result<Vec<u64>> {
        let mut lags = Vec::new();
        for JournalStatus { gap, blind, subscribers, .. } in self.survey(schema, tables, subscriber).await? {
            // Only a load can tell what lies behind either, so each counts as a change.
            let own =
                subscribers.iter().filter(|own| own.is_wanted).map(|own| own.lag.max((gap.is_some() || blind).into()));
            lags.extend(own.max());
        }
        let unknown = Diagnostic::failed(CODE, format!("`{subscriber}` subscribes to none of those journals"));
        if lags.is_empty() { Err(unknown.with_fix("a mapping subscribes with its first load")) } else { Ok(lags) }
    }

    async fn survey(&self, schema: &Schema, tables: &[Pattern], subscriber: &str) -> Result<Vec<JournalStatus>> {
        let wanted = |registry: &Registry<'_>| -> Vec<Entry> {
            let is_wanted = |entry: &&Entry| tables.iter().any(|pattern| pattern.matches_with(&entry.table, ANY_CASE));
            registry.own().filter(is_wanted).cloned().collect()
        };
        // A writer would make an empty database, and hold others up where there is one writer.
        let has_log =
            async |runner: &mut Runner<'_, '_>| match runner.servers.of(schema, Access::Read).await?.runs_sql() {
                true => Ok(Some(!Registry::open(runner, schema).await?.logs.is_empty())),
                false => Ok(None),
            };
        let Some(has_log) = Runner::new(self, self.variables.clone(), Mode::Query).supervise(has_log).await? else {
            return Ok(Vec::new());
        };
        let survey = async |runner: &mut Runner<'_, '_>| {
            let (mut registry, mut logs, mut all) =
                (Registry::open(runner, schema).await?, BTreeMap::new(), Vec::new());
            for entry in wanted(&registry) {
                if registry.logs.contains_key(&entry.jkm) && !logs.contains_key(&entry.jkm) {
                    let bytes = registry.bytes_of_log(&entry.jkm).await?;
                    logs.insert(entry.jkm.clone(), (bytes, registry.collect(runner, &entry.jkm, false).await?));
                }
                let (log_bytes, loss) = logs.get(&entry.jkm).cloned().unzip();
                let status = Box::pin(status(runner, &registry, &entry, subscriber)).await?;
                all.push(JournalStatus { log_bytes, gap: loss.flatten().or(status.gap.clone()), ..status });
            }
            Ok(all)
        };
        Runner::new(self, self.variables.clone(), if has_log { Mode::Amend } else { Mode::Query })
            .supervise(survey)
            .await
    }
}

async fn status(
    runner: &mut Runner<'_, '_>,
    registry: &Registry<'_>,
    entry: &Entry,
    wanted: &str,
) -> Result<JournalStatus> {
    let asked = Located { value: entry.table.clone(), span: Span::of_command_line(&entry.table) };
    let source = datastore(registry.schema, &entry.table, &asked);
    let mut blind = false;
    let inspected = async {
        let capture = Capture::of(runner, registry, (&source, None), &entry.jkm).await?;
        blind = capture.blindness().is_some();
        capture.damage(runner, registry, entry).await
    };
    let gap = match inspected.await {
        Err(fault) if FATAL.contains(&fault.code) || fault.code == "statement" => return Err(fault),
        Err(fault) => Some(fault.message.clone()),
        Ok(damage) => damage.map(Into::into),
    };
    let (journal, mut subscribers) = (registry.journal_of(runner, &entry.table).await?, Vec::new());
    for own in &entry.subscribers {
        let (lag, gap) = entry.backlog(runner, &registry.link, &journal, own.mark).await?;
        let (name, target, saved) = (own.name.clone(), own.target.clone(), own.saved.clone());
        subscribers.push(SubscriberStatus { name, target, lag, saved, gap, is_wanted: own.is_called(wanted) });
    }
    let changes = entry.backlog(runner, &registry.link, &journal, 0).await?.0;
    Ok(JournalStatus {
        table: source.to_string(),
        jkm: entry.jkm.clone(),
        changes,
        log_bytes: None,
        gap,
        blind,
        subscribers,
    })
}

impl Entry {
    /// The condition that a row of a journal came after the window `mark`.
    pub(crate) fn is_after(mark: u64) -> Sql {
        sql!("({window} > {mark} or {window} is null)", window = Sql::name(journal::WINDOW), mark = Value::from(mark))
    }

    /// How many rows the journal has after the window `mark`, and why they do not tell all, if they do not.
    pub(crate) async fn backlog(
        &self,
        runner: &Runner<'_, '_>,
        link: &Link,
        journal: &Table,
        mark: u64,
    ) -> Result<(u64, Option<String>)> {
        if journal.columns.is_empty() {
            return Ok((0, None));
        }
        let query = sql!(
            "select count(*) as changes, max(case when {has_no_key} then coalesce({note}, {usual}) end) as note \
             from {journal} where {is_new}",
            has_no_key = Sql::any(self.key.iter().map(|name| sql!("{column} is null", column = Sql::name(name)))),
            note = Sql::name(journal::NOTE),
            usual = Value::from("a row with NULL in its key has changed"),
            journal,
            is_new = Self::is_after(mark),
        );
        let Some((_, found)) = runner.first_row(link, &query).await? else { return Ok((0, None)) };
        let note = Some(found.cell(0, 1)).filter(|note| *note != eltra_connector::Cell::Null);
        Ok((found.cell(0, 0).to_string().parse().unwrap_or(0), note.map(|note| note.to_string())))
    }
}
