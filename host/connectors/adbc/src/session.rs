//! One connection's calls.

use eltra_connector::{Class, Connection, Error, Lookup, Result, RowSink, RowSource, Source, Tally, async_trait};
use eltra_sql::{Column, Table, TableName, Technology};
use eltra_technologies::statement;
use tokio::sync::OwnedMutexGuard;

use crate::database::Database;
use crate::driver::Driver;
use crate::facts;

pub(crate) struct Session {
    /// It is dropped before its database.
    pub(crate) driver: Driver,
    pub(crate) technology: Technology,
    database: Database,
    read_only: bool,
    /// Two writers would each see their own moment, and the later would fail.
    turn: Option<OwnedMutexGuard<()>>,
    keeps_turn: bool,
    pub(crate) transaction: Option<Transaction>,
}

/// What stands in for savepoints.
#[derive(Clone, Copy, Default)]
pub(crate) struct Transaction {
    changes: u64,
    changes_at_savepoint: u64,
}

impl Session {
    pub(crate) async fn start(database: Database, read_only: bool) -> Result<Self> {
        let driver = Driver::new(database.connect()?);
        driver.query(facts::ROW_SEQUENCE).await?;
        // A library that lacks the setting knows no other zone.
        driver.query("set timezone = 'UTC'; set calendar = 'gregorian'").await.ok();
        let technology = facts::technology();
        Ok(Self { driver, technology, database, read_only, turn: None, keeps_turn: false, transaction: None })
    }

    pub(crate) fn note_change(&mut self) {
        self.transaction.iter_mut().for_each(|transaction| transaction.changes += 1);
    }

    /// A commit would roll a failed transaction back, and report success.
    async fn check_transaction(&self) -> Result<()> {
        self.driver.query("select 1").await.map(drop)
    }
}

#[async_trait]
impl Connection for Session {
    async fn list(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        Ok(self.tables(schema).await?.into_iter().map(|(name, _)| name).collect())
    }

    async fn catalog(&mut self, lookup: &Lookup) -> Result<Table> {
        self.table(lookup).await
    }

    async fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        self.result_columns(checked(query)?).await
    }

    async fn execute(&mut self, statement: &str) -> Result<u64> {
        let statement = checked(statement)?.to_owned();
        let count = self.driver.run(move |calls| calls.execute(&statement)).await?;
        self.note_change();
        Ok(count)
    }

    async fn read(&mut self, source: Source, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally> {
        self.unload(checked(&source.into_query()?)?, columns, sink).await.map(Tally::of)
    }

    async fn write(&mut self, table: &TableName, columns: Vec<Column>, rows: &mut dyn RowSource) -> Result<u64> {
        if self.transaction.is_some() {
            return self.load(table, columns, rows).await;
        }
        self.begin().await?;
        let loaded = self.load(table, columns, rows).await;
        if loaded.is_err() {
            self.undo().await?;
        }
        self.commit().await.and(loaded)
    }

    async fn begin(&mut self) -> Result<()> {
        if !self.read_only && self.turn.is_none() {
            self.turn = Some(self.database.turn().lock_owned().await);
        }
        self.transaction = Some(Transaction::default());
        self.driver.query("begin").await.map(drop)
    }

    /// The transaction already has the whole database.
    async fn lock(&mut self, _table: &TableName) -> Result<()> {
        self.keeps_turn = true;
        Ok(())
    }

    async fn savepoint(&mut self) -> Result<()> {
        self.transaction.iter_mut().for_each(|own| own.changes_at_savepoint = own.changes);
        Ok(())
    }

    async fn undo(&mut self) -> Result<()> {
        let Transaction { changes, changes_at_savepoint } = self.transaction.unwrap_or_default();
        if changes_at_savepoint == 0 {
            self.transaction = Some(Transaction::default());
            return self.driver.query("rollback; begin").await.map(drop);
        }
        // A statement that could not even be planned has changed nothing.
        if changes == changes_at_savepoint && self.check_transaction().await.is_ok() {
            return Ok(());
        }
        Err(Error::new(Class::Unsupported, "DuckDB cannot undo a part of a transaction"))
    }

    async fn commit(&mut self) -> Result<()> {
        self.check_transaction().await?;
        self.transaction = None;
        self.driver.query("commit").await?;
        self.turn.take_if(|_| !self.keeps_turn);
        Ok(())
    }

    async fn close(self: Box<Self>, _interrupted: bool) {
        let Self { driver, database, turn, .. } = *self;
        driver.close().await;
        drop(turn);
        // The last one writes a checkpoint.
        tokio::task::spawn_blocking(|| drop(database)).await.ok();
    }
}

/// The driver would run any number of statements.
fn checked(text: &str) -> Result<&str> {
    statement::check("duckdb", text).map(|()| text).map_err(|why| Error::new(Class::Statement, why))
}
