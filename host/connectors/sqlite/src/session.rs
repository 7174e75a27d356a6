//! One connection's calls, each handed to the database's thread.

use std::collections::VecDeque;
use std::sync::Arc;

use eltra_connector::{Connection, Lookup, Result, RowSink, RowSource, Source, Tally, async_trait};
use eltra_sql::{Column, Table, TableName};
use tokio::sync::mpsc;

use crate::database::Database;
use crate::insert::Insert;
use crate::worker::Worker;

/// Batches between the two threads, so that neither waits for the other.
const AHEAD: usize = 3;

pub(crate) struct Session {
    pub(crate) worker: Worker,
}

#[async_trait]
impl Connection for Session {
    async fn list(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        let schema = schema.map(String::from);
        let tables = self.worker.run(move |database| database.tables(schema.as_deref())).await?;
        Ok(tables.into_iter().map(|(name, ..)| name).collect())
    }

    async fn catalog(&mut self, lookup: &Lookup) -> Result<Table> {
        let lookup = lookup.clone();
        self.worker.run(move |database| database.table(&lookup)).await
    }

    async fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        let query = query.to_owned();
        self.worker.run(move |database| database.result_columns(&query)).await
    }

    async fn execute(&mut self, statement: &str) -> Result<u64> {
        let statement = statement.to_owned();
        self.worker.run(move |database| database.execute(&statement)).await
    }

    async fn execute_all(&mut self, statements: &[String]) -> Result<u64> {
        let statements = statements.to_vec();
        let each = move |database: &mut Database| {
            statements
                .iter()
                .zip(0..)
                .map(|(statement, position)| database.execute(statement).map_err(|error| error.in_row(position)))
                .sum()
        };
        self.worker.run(each).await
    }

    async fn read(&mut self, source: Source, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally> {
        let (query, (sender, mut batches)) = (source.into_query()?, mpsc::channel(AHEAD));
        let reader = self
            .worker
            .run(move |database| database.read(&query, &columns, |batch| sender.blocking_send(batch).is_ok()));
        while let Some(batch) = batches.recv().await {
            sink.send(batch).await?;
        }
        Ok(Tally::of(reader.await?))
    }

    async fn write(&mut self, table: &TableName, columns: Vec<Column>, rows: &mut dyn RowSource) -> Result<u64> {
        let table = table.clone();
        let insert = Arc::new(self.worker.run(move |database| Insert::new(database, &table, &columns)).await?);
        let (mut queued, mut received, mut inserted) = (VecDeque::new(), 0, 0);
        while let Some(batch) = rows.next().await? {
            let (ready, insert) = (insert.prepare(&batch, received)?, insert.clone());
            received += batch.count();
            queued.push_back(self.worker.run(move |database| insert.run(database, &ready)));
            if queued.len() > AHEAD
                && let Some(oldest) = queued.pop_front()
            {
                inserted += oldest.await?;
            }
        }
        for job in queued {
            inserted += job.await?;
        }
        Ok(inserted)
    }

    async fn begin(&mut self) -> Result<()> {
        self.worker.run(Database::begin).await
    }

    /// The transaction already has the whole database.
    async fn lock(&mut self, _table: &TableName) -> Result<()> {
        Ok(())
    }

    async fn savepoint(&mut self) -> Result<()> {
        self.worker.run(|database| database.control("savepoint eltra")).await
    }

    async fn undo(&mut self) -> Result<()> {
        self.worker.run(|database| database.control("rollback to eltra")).await
    }

    async fn commit(&mut self) -> Result<()> {
        self.worker.run(Database::commit).await
    }

    async fn close(self: Box<Self>, _interrupted: bool) {
        self.worker.stop().await;
    }
}
