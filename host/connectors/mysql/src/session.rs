//! One connection's calls.

use std::collections::BTreeSet;
use std::time::Duration;

use eltra_connector::{
    BatchBuilder, Class, Connection, Error, Log, Lookup, Result, RowSink, RowSource, Source, Tally, async_trait,
};
use eltra_sql::{Column, Table, TableName, Technology};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Statement};

use crate::error::OrError;
use crate::facts::Flavour;
use crate::types::{Form, classify};

/// How long closing waits for a server, which rolls back by itself once it notices.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// A named lock, because the table may not exist yet, and because it outlasts the commit that DDL makes.
const LOCK: &str = "select get_lock(concat('eltra ', left(sha2(lower(concat(?, '.', ?)), 256), 58)), 31536000)";

/// SET could turn autocommit on, and the last two could run any of the others.
const TRANSACTION_WORDS: [&str; 12] = [
    "begin",
    "commit",
    "lock",
    "release",
    "rollback",
    "savepoint",
    "set",
    "start",
    "unlock",
    "xa",
    "execute",
    "prepare",
];

const NO_SUCH_SAVEPOINT: u16 = 1305;

pub(crate) struct Session {
    pub(crate) connection: Conn,
    pub(crate) technology: Technology,
    pub(crate) flavour: Flavour,
    pub(crate) database: String,
    /// Whether the server allows LOAD DATA LOCAL.
    pub(crate) loads_data: bool,
    pub(crate) read_only: bool,
    pub(crate) in_transaction: bool,
    pub(crate) prepared: Option<Statement>,
    /// The temporary tables that it has made, as statements spell them.
    pub(crate) temporary: BTreeSet<String>,
}

#[async_trait]
impl Connection for Session {
    async fn list(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        self.tables(schema).await
    }

    async fn catalog(&mut self, lookup: &Lookup) -> Result<Table> {
        self.table(lookup).await
    }

    async fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        let columns = self.prepare(query).await?.columns();
        Ok(columns.iter().map(|column| Column::new(column.name_str(), classify(column))).collect())
    }

    async fn execute(&mut self, statement: &str) -> Result<u64> {
        // A comment may be code to this server, so none may come first.
        let word =
            statement.trim_start().split(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or_default();
        if word.is_empty() || TRANSACTION_WORDS.iter().any(|control| control.eq_ignore_ascii_case(word)) {
            return Err(Error::new(
                Class::Statement,
                "a task must start with a word, and cannot control the transaction",
            ));
        }
        match self.prepare(statement).await {
            Ok(statement) => self.connection.exec_drop(statement, ()).await.or_error()?,
            // The server has read it as one statement, such as MySQL's CREATE TRIGGER.
            Err(error) if error.class() == Class::Unsupported => self.control(statement).await?,
            Err(error) => return Err(error),
        }
        Ok(self.connection.affected_rows())
    }

    async fn read(&mut self, source: Source, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally> {
        let statement = self.prepare(&source.into_query()?).await?;
        let mut result = self.connection.exec_iter(statement, ()).await.or_error()?;
        let forms: Vec<Form> = result.columns_ref().iter().map(Form::of).collect();
        if forms.len() != columns.len() {
            return Err(Error::new(Class::Statement, "the query has other columns than the read asks for"));
        }
        let (mut batch, mut rows, mut scratch) = (BatchBuilder::new(&columns), 0, String::new());
        while let Some(row) = result.next().await.or_error()? {
            for (position, (form, builder)) in forms.iter().zip(batch.columns()).enumerate() {
                builder.push(form.cell(&row[position], &mut scratch)).map_err(|error| error.in_row(rows))?;
            }
            rows += 1;
            if batch.is_full() {
                sink.send(batch.finish()?).await?;
            }
        }
        if !batch.is_empty() {
            sink.send(batch.finish()?).await?;
        }
        Ok(Tally::of(rows))
    }

    async fn write(&mut self, table: &TableName, columns: Vec<Column>, rows: &mut dyn RowSource) -> Result<u64> {
        if self.in_transaction {
            return self.load(table, &columns, rows).await;
        }
        self.control("start transaction").await?;
        let loaded = self.load(table, &columns, rows).await;
        self.control(if loaded.is_ok() { "commit" } else { "rollback" }).await.and(loaded)
    }

    /// With autocommit off, a new transaction starts by itself after DDL has committed one.
    async fn begin(&mut self) -> Result<()> {
        // A reader sees all tables as of one moment. A writer that waited its turn must see what the last one committed.
        let level = if self.read_only { "repeatable read" } else { "read committed" };
        self.control(&format!("set session transaction isolation level {level}")).await?;
        self.in_transaction = true;
        self.control("set autocommit = 0").await
    }

    async fn lock(&mut self, table: &TableName) -> Result<()> {
        let schema = table.schema.as_ref().unwrap_or(&self.database);
        match self.connection.exec_first(LOCK, (schema, &table.name)).await.or_error()? {
            Some(Some(true)) => Ok(()),
            _ => Err(Error::new(Class::Connection, "the server ended the wait for the table's other writers")),
        }
    }

    async fn savepoint(&mut self) -> Result<()> {
        self.control("savepoint eltra").await
    }

    async fn undo(&mut self) -> Result<()> {
        match self.connection.query_drop("rollback to savepoint eltra").await {
            // DDL has committed since, and that is as far back as the server can go.
            Err(mysql_async::Error::Server(refusal)) if refusal.code == NO_SUCH_SAVEPOINT => {
                self.control("rollback").await
            }
            undone => undone.or_error(),
        }
    }

    async fn commit(&mut self) -> Result<()> {
        self.in_transaction = false;
        self.control("commit; set autocommit = 1").await
    }

    async fn read_log(&mut self, log: &Log) -> Result<String> {
        self.collect_changes(log).await
    }

    async fn measure_log(&mut self, log: &Log) -> Result<u64> {
        self.bytes_since(log).await
    }

    async fn close(self: Box<Self>, interrupted: bool) {
        let mut connection = self.connection;
        let goodbye = async {
            if interrupted {
                let mut killer = Conn::new(connection.opts().clone()).await?;
                killer.query_drop(format!("kill {}", connection.id())).await?;
                return killer.disconnect().await;
            }
            connection.query_drop("rollback").await?;
            connection.disconnect().await
        };
        tokio::time::timeout(CLOSE_TIMEOUT, goodbye).await.ok();
    }
}

impl Session {
    pub(crate) async fn control(&mut self, statement: &str) -> Result<()> {
        self.connection.query_drop(statement).await.or_error()
    }

    /// A prepared statement is only ever one. The library's cache would describe a table as it once was.
    pub(crate) async fn prepare(&mut self, statement: &str) -> Result<Statement> {
        if let Some(last) = self.prepared.take() {
            self.connection.close(last).await.or_error()?;
        }
        let statement = match self.flavour {
            Flavour::MySql => &self.open_each_once(statement).await?,
            Flavour::MariaDb => statement,
        };
        Ok(self.prepared.insert(self.connection.prep(statement).await.or_error()?).clone())
    }
}
