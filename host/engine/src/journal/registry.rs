//! What a source's work schema keeps of its journals. docs/journals.md describes the table.

use std::collections::BTreeMap;

use eltra_connector::{Cell, Client, Rows};
use eltra_plugin::{Task, definition};
use eltra_project::{Datastore, Diagnostic, Schema};
use eltra_sql::{Column, Constraint, Rule, Sql, Table, TableName, Type, Value, fact, journal, sql};
use serde::{Deserialize, Serialize};

use super::CODE;
use crate::incremental::digest;
use crate::runner::{Runner, Scene};
use crate::servers::{Access, Link};
use crate::{Result, kept};

pub(crate) const REGISTRY: &str = "eltra_journal";

/// Users keep these, so a field is never renamed.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Record {
    Journal(Entry),
    Log { jkm: String, position: String },
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct Entry {
    pub(super) schema: String,
    pub(super) table: String,
    pub(super) jkm: String,
    pub(crate) key: Vec<String>,
    /// As its JKM found it at the start.
    pub(super) state: String,
    /// The window before all others, the last, and the last whose keys are gone.
    pub(crate) first: u64,
    pub(crate) mark: u64,
    pub(crate) purged: u64,
    pub(super) subscribers: Vec<Subscriber>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Subscriber {
    pub(super) name: String,
    pub(super) target: String,
    /// The last window that it no longer needs.
    pub(super) mark: u64,
    /// When it said so, in UTC.
    pub(super) saved: Option<String>,
}

impl Subscriber {
    /// The name of a `for_each` mapping stands for each of its jobs.
    pub(super) fn is_called(&self, name: &str) -> bool {
        [&self.name, crate::for_each::file_of(&self.name)].iter().any(|own| own.eq_ignore_ascii_case(name))
    }
}

impl Entry {
    pub(crate) fn name(&self) -> TableName {
        TableName { schema: Some(self.schema.clone()), name: self.table.clone() }
    }

    fn id(&self) -> String {
        id(&["journal", &self.schema, &self.table])
    }
}

pub(crate) struct Registry<'s> {
    pub(super) link: Link,
    pub(super) schema: &'s Schema,
    /// With no columns while it is not there.
    table: Table,
    pub(super) entries: Vec<Entry>,
    /// By JKM: how far the server's log is read.
    pub(super) logs: BTreeMap<String, String>,
}

impl<'s> Registry<'s> {
    /// Waits for the others that change it, unless the runner only reads.
    pub(super) async fn open(runner: &mut Runner<'_, '_>, schema: &'s Schema) -> Result<Self> {
        let link = runner.servers.of(schema, runner.access()).await?;
        if !link.runs_sql() {
            let fault = format!("a journal needs a database, and `{}` is none", schema.name);
            return Err(Diagnostic::invalid(CODE, fault).with_fix("for files, use `consume`"));
        }
        if runner.access() == Access::Write {
            let name = TableName { schema: Some(home(&link, schema)), name: REGISTRY.into() };
            link.call(async |client| client.lock(name).await).await?;
        }
        Self::read(runner, link, schema, Sql::all([])).await
    }

    /// One journal as the link sees it now.
    pub(crate) async fn reread(
        runner: &Runner<'_, '_>,
        link: &Link,
        schema: &'s Schema,
        entry: &Entry,
    ) -> Result<Option<Entry>> {
        let only = sql!("id = {id}", id = Value::Text(entry.id()));
        Ok(Self::read(runner, link.clone(), schema, only).await?.entries.pop())
    }

    async fn read(runner: &Runner<'_, '_>, link: Link, schema: &'s Schema, only: Sql) -> Result<Self> {
        let (table, mut texts) = (kept::find(runner, &link, schema, REGISTRY.into()).await?, Vec::new());
        if !table.columns.is_empty() {
            let take = |rows: Rows| texts.extend((0..rows.len()).map(|row| rows.cell(row, 0).to_string()));
            runner.read(&link, &sql!("select record from {table} where {only}", table, only), take).await?;
        }
        let mut registry = Self { link, schema, table, entries: Vec::new(), logs: BTreeMap::new() };
        for text in texts {
            let damaged = |error| Diagnostic::failed(CODE, format!("a row of `{REGISTRY}` cannot be read: {error}"));
            match serde_json::from_str(&text).map_err(damaged)? {
                Record::Journal(entry) => registry.entries.push(entry),
                Record::Log { jkm, position } => _ = registry.logs.insert(jkm, position),
            }
        }
        registry.entries.sort_by(|one, other| one.table.cmp(&other.table));
        Ok(registry)
    }

    /// The journals of its logical schema. Others may share the work schema.
    pub(super) fn own(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| self.schema.physical.as_ref().unwrap_or(&usual(&self.link)) == &entry.schema)
    }

    pub(super) fn find(&self, source: &Datastore) -> Result<Entry> {
        source.name.find(self.own(), |entry| &entry.table).one().cloned().ok_or_else(|| {
            let fault = Diagnostic::failed(CODE, format!("`{source}` has no journal")).at(&source.span);
            fault.with_fix(format!("`eltra journal start {source}`; a target that has rows then needs `--full`"))
        })
    }

    pub(super) fn journal_name(&self, table: &str) -> TableName {
        let name = self.link.technology().shorten_apart(journal::NAME.replace(kept::TARGET, table));
        TableName { schema: Some(home(&self.link, self.schema)), name }
    }

    /// With no columns if it is missing.
    pub(super) async fn journal_of(&self, runner: &Runner<'_, '_>, table: &str) -> Result<Table> {
        let name = self.journal_name(table);
        Ok(Table { name: name.clone(), ..kept::find(runner, &self.link, self.schema, name.name).await? })
    }

    /// Users' servers know the log's reader by it, so the way to make it must never change.
    pub(super) fn log_name(&self) -> String {
        format!("eltra_{}", &id(&[&home(&self.link, self.schema)])[..12])
    }

    pub(super) async fn run(&self, runner: &mut Runner<'_, '_>, name: &str, statement: Sql) -> Result<()> {
        runner.run(&Task::execute(name, statement), Scene::on(&self.link)).await
    }

    /// Tells the journal's subscribers of a gap.
    pub(super) async fn note(&self, runner: &mut Runner<'_, '_>, entry: &Entry, why: &str) -> Result<()> {
        let (table, why) = (self.journal_of(runner, &entry.table).await?, Value::from(why));
        let Some(note) = Column::find(journal::NOTE, &table.columns) else { return Ok(()) };
        self.run(runner, "Note a gap", sql!("insert into {table} ({note}) values ({why})", table, note, why)).await
    }

    pub(super) async fn save(&mut self, runner: &mut Runner<'_, '_>, entry: &Entry) -> Result<()> {
        self.entries.retain(|other| (&other.schema, &other.table) != (&entry.schema, &entry.table));
        self.entries.push(entry.clone());
        self.put(runner, entry.id(), &Record::Journal(entry.clone())).await
    }

    pub(super) async fn save_log(&mut self, runner: &mut Runner<'_, '_>, jkm: &str, position: String) -> Result<()> {
        self.logs.insert(jkm.into(), position.clone());
        self.put(runner, id(&["log", jkm]), &Record::Log { jkm: jkm.into(), position }).await
    }

    /// The last one takes the table along.
    pub(super) async fn remove(&mut self, runner: &mut Runner<'_, '_>, entry: &Entry) -> Result<()> {
        self.entries.retain(|other| other.id() != entry.id());
        if self.entries.is_empty() {
            return self.run(runner, &format!("Drop {REGISTRY}"), sql!("drop table {table}", table = self.table)).await;
        }
        if self.entries.iter().all(|other| other.jkm != entry.jkm) {
            self.delete(runner, id(&["log", &entry.jkm])).await?;
        }
        self.delete(runner, entry.id()).await
    }

    /// It keeps the lock, and is in a new transaction.
    pub(super) async fn commit(&self, runner: &mut Runner<'_, '_>) -> Result<()> {
        runner.commit(&self.link).await?;
        runner.go_on()?;
        self.link.call(Client::begin).await
    }

    async fn put(&mut self, runner: &mut Runner<'_, '_>, id: String, record: &Record) -> Result<()> {
        if self.table.columns.is_empty() {
            self.table.columns =
                vec![Column::new("id", Type::Text { length: Some(32) }), Column::new("record", Type::TEXT)];
            self.table.constraints = vec![Constraint { name: None, rule: Rule::PrimaryKey(vec!["id".into()]) }];
            let create = definition::create_table(self.link.technology(), &self.table);
            self.run(runner, &format!("Create {REGISTRY}"), create).await?;
        }
        self.delete(runner, id.clone()).await?;
        let values = vec![Value::Text(id), Value::Text(serde_json::json!(record).to_string())];
        self.run(runner, "Save the record", self.table.insert(&self.table.columns, &sql!("values ({values})", values)))
            .await
    }

    async fn delete(&self, runner: &mut Runner<'_, '_>, id: String) -> Result<()> {
        let delete = sql!("delete from {table} where id = {id}", table = self.table, id = Value::Text(id));
        self.run(runner, "Forget the old record", delete).await
    }
}

fn id(parts: &[&str]) -> String {
    format!("{:032x}", digest(parts.iter().map(|part| Cell::Text(part))))
}

fn usual(link: &Link) -> String {
    link.technology().facts.get(fact::DEFAULT_SCHEMA).unwrap_or_default().into()
}

fn home(link: &Link, schema: &Schema) -> String {
    schema.work.clone().or(schema.physical.clone()).unwrap_or_else(|| usual(link))
}
