//! Reads changed keys from a replication slot into their journals. A position is a place in the log: every transaction
//! that commits before it has been read.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::Duration;

use eltra_connector::{Class, Error, Journal, Log, Result};
use eltra_sql::{Sql, TableName, journal, sql};
use futures_util::SinkExt;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{PgLsn, Type as Native};

use crate::error::OrError;
use crate::pgoutput::{self, Field, Message};
use crate::session::Session;

/// Slots are the whole cluster's.
const NAME: &str = "select $1 || '_' || oid from pg_database where datname = current_database()";
const CREATE: &str = "select lsn from pg_create_logical_replication_slot($1, 'pgoutput')";
const DROP: &str = "select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = $1";
/// A slot that is ahead was made again, or is read by another. One with no `restart_lsn` has lost its log.
const IS_WHOLE: &str = "select from pg_replication_slots where slot_name = $1 and confirmed_flush_lsn <= $2 \
    and restart_lsn is not null and to_jsonb(pg_replication_slots) ->> 'wal_status' is distinct from 'lost'";
const ADVANCE: &str = "select pg_replication_slot_advance(slot_name, $2) from pg_replication_slots \
    where slot_name = $1 and confirmed_flush_lsn < $2";
const HELD: &str = "select coalesce(max(pg_current_wal_lsn() - restart_lsn), 0)::bigint from pg_replication_slots \
    where slot_name = $1";
const RUNNING: &str = "select transactionid::text::oid from pg_locks where locktype = 'transactionid' and granted";
const PEEK: &str = "declare changes no scroll cursor for select data \
    from pg_logical_slot_peek_binary_changes($1, $2, null, 'proto_version', '1', 'publication_names', $3)";
const FETCH: &str = "fetch 2000 from changes";
/// Of keys that wait to be written.
const MOST_BYTES: usize = 4 << 20;
const ALTERED: &str = "its key was altered";
const POLL: Duration = Duration::from_millis(20);

impl Session {
    pub(crate) async fn collect_changes(&mut self, log: &Log) -> Result<String> {
        let slot = self.slot(log).await?;
        let name = (&slot as _, Native::TEXT);
        let Some(from) = position(log)? else {
            self.query(DROP, std::slice::from_ref(&name)).await?;
            return Ok(self.query(CREATE, &[name]).await?[0].get::<_, PgLsn>(0).to_string());
        };
        if self.query(IS_WHOLE, &[name.clone(), (&from, Native::PG_LSN)]).await?.is_empty() {
            return Err(Error::new(Class::NotFound, format!("the replication slot `{slot}` was lost")));
        }
        let to: PgLsn = self.query("select pg_current_wal_flush_lsn()", &[]).await?[0].get(0);
        let mut keys = Keys::new(&log.journals, from.into(), self.running().await?);
        self.client.execute_typed(PEEK, &[name, (&to, Native::PG_LSN), (&log.name, Native::TEXT)]).await.or_error()?;
        loop {
            let messages = match self.client.query_typed(FETCH, &[]).await {
                Err(error) if error.code() == Some(&SqlState::UNDEFINED_OBJECT) => {
                    return Err(Error::new(Class::NotFound, format!("the publication `{}` was lost", log.name)));
                }
                messages => messages.or_error()?,
            };
            messages.iter().try_for_each(|message| keys.take(message.get(0)))?;
            if messages.is_empty() || keys.lines.iter().map(String::len).sum::<usize>() > MOST_BYTES {
                self.write_keys(&mut keys).await?;
            }
            if messages.is_empty() {
                break;
            }
        }
        // A commit is in the log before others see it: much earlier, if it waits for a standby. Its rows would be read stale.
        while !keys.unseen.is_empty() && !keys.unseen.is_disjoint(&self.running().await?) {
            tokio::time::sleep(POLL).await;
        }
        self.control("close changes").await.map(|()| to.max(from).to_string())
    }

    pub(crate) async fn release_slot(&self, log: &Log) -> Result<()> {
        let slot = self.slot(log).await?;
        match position(log)? {
            Some(to) => self.query(ADVANCE, &[(&slot, Native::TEXT), (&to, Native::PG_LSN)]).await.map(drop),
            None => self.query(DROP, &[(&slot, Native::TEXT)]).await.map(drop),
        }
    }

    pub(crate) async fn bytes_held(&self, log: &Log) -> Result<u64> {
        let held: i64 = self.query(HELD, &[(&self.slot(log).await?, Native::TEXT)]).await?[0].get(0);
        Ok(held.max(0).unsigned_abs())
    }

    async fn slot(&self, log: &Log) -> Result<String> {
        Ok(self.query(NAME, &[(&log.name, Native::TEXT)]).await?[0].get(0))
    }

    async fn running(&self) -> Result<HashSet<u32>> {
        Ok(self.query(RUNNING, &[]).await?.iter().map(|row| row.get(0)).collect())
    }

    async fn write_keys(&self, keys: &mut Keys<'_>) -> Result<()> {
        for (journal, lines) in keys.journals.iter().zip(&mut keys.lines).filter(|(_, lines)| !lines.is_empty()) {
            let table = TableName { schema: Some(journal.journal_schema.clone()), name: journal.journal_table.clone() };
            let columns = Sql::join(", ", journal.key.iter().map(String::as_str).chain([journal::NOTE]).map(Sql::name));
            let copy =
                sql!("copy {table} ({columns}) from stdin (format csv)", table, columns).render(&self.technology)?;
            self.control("savepoint keys").await?;
            match self.copy_lines(&copy, std::mem::take(lines)).await {
                // They are of an earlier table or type, and must not hold the other journals up.
                Err(error) if error.class() == Class::Value => {
                    self.control("rollback to savepoint keys").await?;
                    self.copy_lines(&copy, note_line(journal, ALTERED)).await?;
                }
                copied => copied?,
            }
            self.control("release savepoint keys").await?;
        }
        Ok(())
    }

    async fn copy_lines(&self, copy: &str, lines: String) -> Result<()> {
        let mut sink = pin!(self.client.copy_in(copy).await.or_error()?);
        sink.send(bytes::Bytes::from(lines)).await.or_error()?;
        sink.finish().await.or_error().map(drop)
    }
}

fn note_line(journal: &Journal, note: &str) -> String {
    format!("{}{note}\n", ",".repeat(journal.key.len()))
}

fn position(log: &Log) -> Result<Option<PgLsn>> {
    let unlike = |_| Error::new(Class::NotFound, "the position is none in this server's log");
    log.position.as_deref().map(|text| text.parse().map_err(unlike)).transpose()
}

/// Turns messages into the rows of journals.
struct Keys<'k> {
    journals: &'k [Journal],
    /// For each, in CSV.
    lines: Vec<String>,
    /// Each table's journal, and where its rows have the key, if they do.
    relations: HashMap<u32, (usize, Option<Vec<usize>>)>,
    /// The slot may be behind, after a crash.
    from: u64,
    is_new: bool,
    /// The transactions that were running as the read began, and those of them that it has met.
    running: HashSet<u32>,
    unseen: HashSet<u32>,
}

impl<'k> Keys<'k> {
    fn new(journals: &'k [Journal], from: u64, running: HashSet<u32>) -> Self {
        let (lines, relations, unseen) = (vec![String::new(); journals.len()], HashMap::new(), HashSet::new());
        Self { journals, lines, relations, from, is_new: false, running, unseen }
    }

    fn take(&mut self, message: &[u8]) -> Result<()> {
        match pgoutput::parse(message).ok_or_else(|| Error::new(Class::Other, "the log has a malformed message"))? {
            Message::Begin { commit, transaction } => {
                self.is_new = commit >= self.from;
                self.unseen.extend(self.running.get(&transaction));
            }
            Message::Relation { id, schema, name, columns } => {
                let is_it = |journal: &Journal| journal.schema == schema && journal.table == name;
                let number = self.journals.iter().position(is_it);
                let place = |name: &String| columns.iter().position(|column| column == name);
                let key = |number: usize| (number, self.journals[number].key.iter().map(place).collect());
                self.relations.extend(number.map(|number| (id, key(number))));
            }
            Message::Change { relation, rows } if self.is_new => {
                rows.iter().for_each(|row| self.add_key(relation, row))
            }
            Message::Truncate(all) if self.is_new => all.iter().for_each(|id| self.add_note(*id, journal::TRUNCATED)),
            _ => {}
        }
        Ok(())
    }

    fn add_key(&mut self, relation: u32, row: &[Field<'_>]) {
        let Some((number, places)) = self.relations.get(&relation) else { return };
        let Some(places) = places else { return self.add_note(relation, ALTERED) };
        let key = || places.iter().map(|place| row.get(*place).copied().unwrap_or(Field::Null));
        // The old row then has it.
        if key().any(|field| field == Field::Unchanged) {
            return;
        }
        let line = &mut self.lines[*number];
        for field in key() {
            if let Field::Text(text) = field {
                line.extend(["\"", &text.replace('"', "\"\""), "\""]);
            }
            line.push(',');
        }
        line.push('\n');
    }

    fn add_note(&mut self, relation: u32, note: &str) {
        if let Some((number, _)) = self.relations.get(&relation) {
            self.lines[*number] += &note_line(&self.journals[*number], note);
        }
    }
}
