//! One connection's calls.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use eltra_connector::{
    Class, Connection, Error, Log, Lookup, Result, RowSink, RowSource, Server, Source, Tally, async_trait,
};
use eltra_sql::{Column, Table, TableName, Technology, Value, sql};
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesOrdered;
use tokio::sync::{Mutex, OnceCell};
use tokio::task::JoinHandle;
use tokio_postgres::types::Type as Native;
use tokio_postgres::{Client, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::OrError;
use crate::spares::Spares;

/// How long closing waits for a server, which rolls back by itself once it notices.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// An advisory lock, because the table may not exist yet, and so that readers and other programs are not held up.
const LOCK: &str = "select pg_advisory_lock(hashtextextended('eltra ' || lower(coalesce(quote_ident($1),
    (select relnamespace::regnamespace::text from pg_class where oid = to_regclass(quote_ident($2))),
    quote_ident(current_schema()), '') || '.' || $2), 0))";

const TRANSACTION_WORDS: [&str; 9] =
    ["abort", "begin", "commit", "end", "prepare", "release", "rollback", "savepoint", "start"];

type Prepared = HashMap<&'static str, (u32, Arc<OnceCell<Statement>>)>;

pub(crate) struct Session {
    pub(crate) client: Client,
    pub(crate) driver: JoinHandle<Result<(), tokio_postgres::Error>>,
    pub(crate) tls: MakeRustlsConnect,
    pub(crate) technology: Technology,
    pub(crate) server: Server,
    pub(crate) identity: String,
    pub(crate) spares: Spares,
    /// The queries of the catalog that it has sent, and how often.
    pub(crate) prepared: Mutex<Prepared>,
    pub(crate) usage: Usage,
}

/// What a session has done since it was opened, or was last a spare.
#[derive(Default)]
pub(crate) struct Usage {
    pub(crate) is_in_transaction: bool,
    /// A mapping takes one, and a procedure does not.
    has_lock: bool,
    has_executed: bool,
    /// The query that the last call described. The next one mostly reads it, or writes its columns.
    described: Option<(String, Statement)>,
    /// Each ends once its [twin](crate::twin) is published or dropped.
    pub(crate) janitors: Vec<JoinHandle<()>>,
}

impl Session {
    async fn run(&self, statement: &str) -> Result<u64> {
        if controls_transaction(statement) {
            return Err(Error::new(Class::Statement, "a task cannot begin or end a transaction"));
        }
        // The extended protocol takes one statement only.
        self.client.execute_typed(statement, &[]).await.or_error()
    }

    pub(crate) async fn prepare(&mut self, query: &str) -> Result<Statement> {
        match self.usage.described.take() {
            Some((described, statement)) if described == query => Ok(statement),
            _ => self.client.prepare(query).await.or_error(),
        }
    }
}

#[async_trait]
impl Connection for Session {
    async fn list(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        Ok(self.tables(schema, None, false).await?.into_iter().map(|(_, name)| name).collect())
    }

    async fn catalog(&mut self, lookup: &Lookup) -> Result<Table> {
        self.table(lookup).await
    }

    async fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        let statement = self.client.prepare(query).await.or_error()?;
        self.usage.described = Some((query.into(), statement.clone()));
        self.result_columns(&statement).await
    }

    async fn execute(&mut self, statement: &str) -> Result<u64> {
        (self.usage.has_executed, self.usage.described) = (true, None);
        self.run(statement).await
    }

    /// They are sent in order without waiting. After a failure, the transaction refuses the rest.
    async fn execute_all(&mut self, statements: &[String]) -> Result<u64> {
        (self.usage.has_executed, self.usage.described) = (true, None);
        let sent: FuturesOrdered<_> = statements.iter().map(|statement| self.run(statement)).collect();
        let answers: Vec<Result<u64>> = sent.collect().await;
        answers.into_iter().zip(0..).map(|(rows, position)| rows.map_err(|error| error.in_row(position))).sum()
    }

    async fn read(&mut self, source: Source, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally> {
        self.unload(source, columns, sink).await
    }

    async fn write(&mut self, table: &TableName, columns: Vec<Column>, rows: &mut dyn RowSource) -> Result<u64> {
        self.load(table, &columns, rows).await
    }

    async fn begin(&mut self) -> Result<()> {
        // A reader sees all tables as of one moment. A writer that waited its turn must see what the last one committed.
        let level = if self.server.read_only { "repeatable read" } else { "read committed" };
        self.usage.is_in_transaction = true;
        self.control(&format!("begin isolation level {level}")).await
    }

    async fn lock(&mut self, table: &TableName) -> Result<()> {
        let TableName { schema, name } = table;
        self.usage.has_lock = true;
        self.query(LOCK, &[(schema, Native::TEXT), (name, Native::TEXT)]).await.map(drop)
    }

    async fn savepoint(&mut self) -> Result<()> {
        self.control("savepoint eltra").await
    }

    async fn undo(&mut self) -> Result<()> {
        self.usage.described = None;
        self.control("rollback to savepoint eltra").await
    }

    async fn commit(&mut self) -> Result<()> {
        // Alone, COMMIT would roll a failed transaction back and report success.
        self.control("select; commit").await.map(|()| self.usage.is_in_transaction = false)
    }

    async fn share_snapshot(&mut self) -> Result<String> {
        // This connection is idle while others read.
        let share = "select pg_export_snapshot(), set_config('idle_in_transaction_session_timeout', '0', true)";
        Ok(self.client.query_typed_one(share, &[]).await.or_error()?.get(0))
    }

    async fn join_snapshot(&mut self, token: &str) -> Result<()> {
        let statement =
            sql!("set transaction snapshot {token}", token = Value::from(token)).render(&self.technology)?;
        self.control(&statement).await
    }

    async fn read_log(&mut self, log: &Log) -> Result<String> {
        self.collect_changes(log).await
    }

    async fn release_log(&mut self, log: &Log) -> Result<()> {
        self.release_slot(log).await
    }

    async fn measure_log(&mut self, log: &Log) -> Result<u64> {
        self.bytes_held(log).await
    }

    async fn close(self: Box<Self>, interrupted: bool) {
        let is_reader = self.server.read_only;
        if !is_reader && !self.usage.has_lock && self.usage.has_executed {
            // Its SQL may have changed what a login starts with.
            self.spares.clear();
        } else if !interrupted && (is_reader || !self.usage.is_in_transaction) {
            return self.spares.clone().keep(*self);
        }
        let Self { client, mut driver, tls, usage, .. } = *self;
        let goodbye = async {
            if interrupted {
                client.cancel_token().cancel_query(tls).await.ok();
            }
            drop(client);
            (&mut driver).await.ok();
            join_all(usage.janitors).await;
        };
        if tokio::time::timeout(CLOSE_TIMEOUT, goodbye).await.is_err() {
            driver.abort();
        }
    }
}

impl Session {
    pub(crate) async fn control(&self, statement: &str) -> Result<()> {
        self.client.batch_execute(statement).await.or_error()
    }
}

fn controls_transaction(statement: &str) -> bool {
    let word = past_comments(statement).split(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or_default();
    TRANSACTION_WORDS.iter().any(|control| control.eq_ignore_ascii_case(word))
}

fn past_comments(mut text: &str) -> &str {
    let mut depth = 0;
    while let Some(first) = text.chars().next() {
        let (length, nesting) = match text.get(..2) {
            Some("/*") => (2, 1),
            Some("*/") if depth > 0 => (2, -1),
            Some("--") if depth == 0 => (text.find(['\n', '\r']).unwrap_or(text.len()), 0),
            _ if depth > 0 || first == ';' || first.is_whitespace() => (first.len_utf8(), 0),
            _ => break,
        };
        text = &text[length..];
        depth += nesting;
    }
    text
}
