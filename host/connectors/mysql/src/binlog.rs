//! Reads the binary log as a replica would, from a position to its end. [`Keys`] takes the events.
//!
//! A transaction is in the log shortly before others see it. But commits are in the log's order, and the caller's own comes
//! before any row is read.

use std::collections::HashMap;
use std::fmt;

use eltra_connector::{Class, Error, Log, Result};
use futures_util::TryStreamExt;
use mysql_async::binlog::events::{Event, EventData};
use mysql_async::prelude::Queryable;
use mysql_async::{BinlogStream, BinlogStreamRequest, Conn, Row};

use crate::error::OrError;
use crate::facts::Flavour;
use crate::keys::Keys;
use crate::session::Session;

const SETTINGS: &str = "show global variables where variable_name in \
    ('log_bin', 'binlog_format', 'log_bin_compress', 'binlog_order_commits')";
const NEEDED: [(&str, &str); 4] =
    [("log_bin", "ON"), ("binlog_format", "ROW"), ("log_bin_compress", "OFF"), ("binlog_order_commits", "ON")];
/// The server ends the stream of an earlier reader with the same id, unless it is this one.
const NO_REPLICA: u32 = 0;
/// By their numbers, since the library knows none of MariaDB's own.
const GTID_EVENTS: [u8; 4] = [33, 34, 42, 162];
const COMPRESSED_EVENTS: std::ops::RangeInclusive<u8> = 165..=171;

#[derive(Clone)]
struct Position {
    file: String,
    offset: u64,
    /// When the file was begun, since a log that is reset uses its names again.
    created: Option<u32>,
}

impl Position {
    fn of(log: &Log) -> Result<Option<Self>> {
        let parse = |text: &str| {
            let [created, offset, file] = text.splitn(3, ' ').collect::<Vec<_>>().try_into().ok()?;
            Some(Self { file: file.into(), offset: offset.parse().ok()?, created: created.parse().ok() })
        };
        log.position.as_deref().map(|text| parse(text).ok_or_else(|| lost("the position is none of its"))).transpose()
    }
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {} {}", self.created.unwrap_or(0), self.offset, self.file)
    }
}

impl Session {
    pub(crate) async fn collect_changes(&mut self, log: &Log) -> Result<String> {
        let end = self.end_of_log(log).await?;
        let mut at = Position::of(log)?.unwrap_or(end.clone());
        let (mut events, mut keys) = (self.events_from(&at).await?, Keys::new(&log.journals));
        let (mut prepared, mut has_begun) = (Prepared::default(), false);
        while !(has_begun && at.created.is_some() && at.file == end.file && at.offset >= end.offset) {
            let event = events.try_next().await.or_error().map_err(|error| match error.class() {
                Class::NotFound => lost(&error.message),
                _ => error,
            })?;
            let event = event.ok_or_else(|| lost("it ends early"))?;
            prepared.note_start(&event, &at);
            at.offset = at.offset.max(event.header().log_pos().into());
            match data(&event)? {
                Some(EventData::FormatDescriptionEvent(_)) => {
                    if *at.created.get_or_insert(event.header().timestamp()) != event.header().timestamp() {
                        return Err(lost("it was reset"));
                    }
                    has_begun = true;
                }
                // The first only repeats the request.
                Some(EventData::RotateEvent(next)) if has_begun => {
                    at = Position { file: next.name().into(), offset: next.position(), created: None };
                }
                Some(EventData::QueryEvent(statement)) => {
                    prepared.note_statement(&statement.query());
                    keys.take_statement(&statement.schema(), &statement.query());
                }
                Some(EventData::ExecuteLoadQueryEvent(load)) => keys.take_statement(&load.schema(), &load.query()),
                Some(EventData::RowsEvent(rows)) => {
                    let table = events.get_tme(rows.table_id()).ok_or_else(|| lost("it has rows of no table"))?;
                    keys.take_rows(self, table, &rows).await?;
                }
                Some(EventData::IncidentEvent(_)) => return Err(lost("the server could not write all of it")),
                _ => {}
            }
        }
        events.close().await.ok();
        keys.write(self).await?;
        Ok(prepared.earliest().unwrap_or(at).to_string())
    }

    pub(crate) async fn bytes_since(&mut self, log: &Log) -> Result<u64> {
        let Some(Position { file, offset, .. }) = Position::of(log)? else { return Ok(0) };
        let files: Vec<Row> = self.connection.query("show binary logs").await.or_error()?;
        let later = files.iter().skip_while(|row| row.get::<String, _>(0).as_ref() != Some(&file));
        Ok(later.filter_map(|row| row.get::<u64, _>(1)).sum::<u64>().saturating_sub(offset))
    }

    /// Once the server is known to log every row of these journals.
    async fn end_of_log(&mut self, log: &Log) -> Result<Position> {
        let unfit =
            |message: String| Error::new(Class::Statement, message).with_fix("change that, or use the JKM `triggers`");
        let settings: Vec<(String, String)> = self.connection.query(SETTINGS).await.or_error()?;
        for (name, needed) in NEEDED {
            if let Some((_, value)) = settings.iter().find(|(own, value)| own == name && value != needed) {
                return Err(unfit(format!("the server has `{name} = {value}`, and a journal needs `{needed}`")));
            }
        }
        let is_renamed = self.flavour == Flavour::MySql && self.connection.server_version() >= (8, 2, 0);
        let show = if is_renamed { "show binary log status" } else { "show master status" };
        let status: Option<Row> = self.connection.query_first(show).await.or_error()?;
        let field = |position| status.as_ref().and_then(|row| row.get::<String, _>(position)).unwrap_or_default();
        let lists = |position, schema: &str| field(position).split(',').any(|listed| listed == schema);
        let is_left_out = |schema: &&String| lists(3, schema) || !(field(2).is_empty() || lists(2, schema));
        if let Some(schema) = log.journals.iter().flat_map(|own| [&own.schema, &own.journal_schema]).find(is_left_out) {
            return Err(unfit(format!(
                "the server's `binlog_do_db` or `binlog_ignore_db` leaves `{schema}` out of its log"
            )));
        }
        Ok(Position { file: field(0), offset: field(1).parse().unwrap_or(0), created: None })
    }

    async fn events_from(&self, position: &Position) -> Result<BinlogStream> {
        let mut replica = Conn::new(self.connection.opts().clone()).await.or_error()?;
        replica.query_drop("set @mariadb_slave_capability = 4").await.or_error()?;
        let request = BinlogStreamRequest::new(NO_REPLICA).with_filename(position.file.as_bytes());
        replica.get_binlog_stream(request.with_pos(position.offset).with_non_blocking()).await.or_error()
    }
}

fn data(event: &Event) -> Result<Option<EventData<'_>>> {
    if COMPRESSED_EVENTS.contains(&event.header().event_type_raw()) {
        return Err(lost("a part of it is compressed"));
    }
    event.read_data().map_err(|error| lost(&error.to_string()))
}

fn lost(why: &str) -> Error {
    Error::new(Class::NotFound, format!("the binary log cannot be read on ({why})"))
}

/// The rows of an XA transaction are logged when it is prepared, so they are read again until it has ended.
#[derive(Default)]
struct Prepared {
    /// Of the transaction that is being read, and how many came before it.
    start: Option<(u64, Position)>,
    open: HashMap<String, (u64, Position)>,
}

impl Prepared {
    fn note_start(&mut self, event: &Event, at: &Position) {
        if GTID_EVENTS.contains(&event.header().event_type_raw()) {
            self.start = Some((self.start.as_ref().map_or(0, |(count, _)| count + 1), at.clone()));
        }
    }

    fn note_statement(&mut self, statement: &str) {
        match statement.split_whitespace().take(3).collect::<Vec<_>>()[..] {
            ["XA", "END", id] => self.open.extend(self.start.clone().map(|start| (id.into(), start))),
            ["XA", "COMMIT" | "ROLLBACK", id] => _ = self.open.remove(id),
            _ => {}
        }
    }

    fn earliest(self) -> Option<Position> {
        self.open.into_values().min_by_key(|(count, _)| *count).map(|(_, position)| position)
    }
}
