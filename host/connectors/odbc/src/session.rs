//! One connection's calls.

use std::sync::Arc;
use std::time::Duration;

use eltra_connector::{
    Class, Connection, Error, Lookup, Result, RowSink, RowSource, Server, Source, Tally, async_trait,
};
use eltra_sql::{Column, Table, TableName, fact};
use eltra_technologies::statement;

use crate::driver::Driver;
use crate::error::OrError;
use crate::profile::Engine;

const LOCK_POLL: Duration = Duration::from_millis(50);
const SAVEPOINT: &str = "eltra";

pub(crate) struct Session {
    pub(crate) driver: Driver,
    pub(crate) engine: Arc<Engine>,
    read_only: bool,
    in_transaction: bool,
}

impl Session {
    /// Also gives its identity.
    pub(crate) async fn start(server: Server) -> Result<(Self, String)> {
        let read_only = server.read_only;
        let (driver, engine, identity) = tokio::task::spawn_blocking(move || Driver::connect(&server)).await??;
        Ok((Self { driver, engine: engine.into(), read_only, in_transaction: false }, identity))
    }

    /// A driver would run any number of statements.
    fn checked(&self, text: &str) -> Result<String> {
        let syntax = self.engine.technology.facts.get(fact::SYNTAX).unwrap_or_default();
        statement::check(syntax, text).map(|()| text.into()).map_err(|why| Error::new(Class::Statement, why))
    }

    async fn end(&mut self, commits: bool) -> Result<()> {
        self.in_transaction = false;
        let end = move |calls: &crate::driver::Calls| {
            let ended = if commits { calls.connection.commit() } else { calls.connection.rollback() };
            ended.and_then(|()| calls.connection.set_autocommit(true)).or_error()
        };
        self.driver.run(end).await
    }
}

#[async_trait]
impl Connection for Session {
    async fn list(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        Ok(self.tables(schema).await?.into_iter().map(|[name, _]| name).collect())
    }

    async fn catalog(&mut self, lookup: &Lookup) -> Result<Table> {
        self.table(lookup).await
    }

    async fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        self.result_columns(self.checked(query)?).await
    }

    async fn execute(&mut self, statement: &str) -> Result<u64> {
        self.driver.execute(self.checked(statement)?).await
    }

    async fn read(&mut self, source: Source, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally> {
        self.unload(self.checked(&source.into_query()?)?, columns, sink).await.map(Tally::of)
    }

    async fn write(&mut self, table: &TableName, columns: Vec<Column>, rows: &mut dyn RowSource) -> Result<u64> {
        if self.in_transaction {
            return self.load(table, &columns, rows).await;
        }
        self.begin().await?;
        let loaded = self.load(table, &columns, rows).await;
        self.end(loaded.is_ok()).await.and(loaded)
    }

    async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        self.driver.run(|calls| calls.connection.set_autocommit(false).or_error()).await?;
        self.driver.execute(if self.read_only { &self.engine.profile.sql.begin_reading } else { "" }).await.map(drop)
    }

    async fn lock(&mut self, table: &TableName) -> Result<()> {
        let query = self.engine.about(&self.engine.profile.sql.try_lock, table)?;
        if query.is_empty() {
            let error = Error::new(Class::Unsupported, "its writers cannot take turns");
            return Err(error.with_fix("to load it, give `try_lock` under `[sql]` in its file of facts"));
        }
        loop {
            match self.driver.rows(query.clone()).await?.concat().concat().as_str() {
                "1" => return Ok(()),
                "0" => tokio::time::sleep(LOCK_POLL).await,
                _ => return Err(Error::new(Class::Resource, "`try_lock` gave neither 0 nor 1")),
            }
        }
    }

    async fn savepoint(&mut self) -> Result<()> {
        self.driver.execute(self.engine.profile.sql.savepoint.replace("{name}", SAVEPOINT)).await.map(drop)
    }

    async fn undo(&mut self) -> Result<()> {
        let statements = &self.engine.profile.sql;
        if statements.savepoint.is_empty() || statements.undo.is_empty() {
            return Err(Error::new(Class::Unsupported, "it has no savepoints"));
        }
        match self.driver.execute(statements.undo.replace("{name}", SAVEPOINT)).await {
            // A definition has committed since, and that is as far back as the server can go.
            Err(_) if !self.engine.technology.facts.has(fact::TRANSACTIONAL_DDL) => {
                self.driver.run(|calls| calls.connection.rollback().or_error()).await
            }
            undone => undone.map(drop),
        }
    }

    /// Some servers would roll a failed transaction back, and report success. They refuse any query in it.
    async fn commit(&mut self) -> Result<()> {
        self.driver.rows(self.engine.profile.sql.about.clone()).await?;
        // A driver may give a lost connection the state of any other error, so only a constraint is sure to have undone it.
        self.end(true).await.map_err(|error| match error.class() {
            Class::Constraint => error,
            _ => Error::new(Class::Connection, &error.message),
        })
    }

    async fn close(self: Box<Self>, _interrupted: bool) {
        self.driver.close().await;
    }
}
