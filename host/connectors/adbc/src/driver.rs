//! One ADBC connection. Its calls block, so each runs on a thread for such work.

use std::sync::Arc;

use adbc_core::options::{IngestMode, OptionStatement};
use adbc_core::{CancelHandle, Connection, Optionable, Statement};
use adbc_driver_manager::ManagedConnection;
use arrow_array::{RecordBatch, RecordBatchIterator};
use eltra_connector::{Cell, Result, arrow};
use eltra_sql::{Column, Type};
use tokio::sync::Mutex;

use crate::error::OrError;

/// Of one batch that is ingested. With more, DuckDB 1.5 writes past the end of its own vectors.
const MOST_ROWS: usize = 2048;

/// Each value as text, and a list as JSON.
pub(crate) type Row = Vec<Option<String>>;

pub(crate) struct Driver {
    connection: Arc<Mutex<Calls>>,
    cancel: Box<dyn CancelHandle>,
}

pub(crate) struct Calls(ManagedConnection);

impl Driver {
    pub(crate) fn new(connection: ManagedConnection) -> Self {
        Self { cancel: connection.get_cancel_handle(), connection: Arc::new(Mutex::new(Calls(connection))) }
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Calls) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut calls = self.connection.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || work(&mut calls)).await?
    }

    pub(crate) async fn query(&self, query: impl Into<String>) -> Result<Vec<Row>> {
        let query = query.into();
        self.run(move |calls| calls.rows(&query)).await
    }

    /// Stops the running call, and disconnects.
    pub(crate) async fn close(self) {
        // A call that has not reached the engine yet would miss a single try.
        while Arc::strong_count(&self.connection) > 1 {
            self.cancel.try_cancel().ok();
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    }
}

impl Calls {
    pub(crate) fn stream(&mut self, query: &str, mut take: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let mut statement = self.0.new_statement().or_error()?;
        statement.set_sql_query(query).or_error()?;
        statement.execute().or_error()?.try_for_each(|batch| take(batch.or_error()?))
    }

    /// It runs the query, which must therefore give no rows.
    pub(crate) fn columns(&mut self, query: &str) -> Result<Vec<Column>> {
        let mut statement = self.0.new_statement().or_error()?;
        statement.set_sql_query(query).or_error()?;
        let schema = statement.execute().or_error()?.schema();
        Ok(schema.fields().iter().map(|field| Column::new(field.name(), arrow::type_of(field.data_type()))).collect())
    }

    /// Gives how many rows it changed.
    pub(crate) fn execute(&mut self, statement: &str) -> Result<u64> {
        let mut count = 0;
        self.stream(statement, |batch| {
            if batch.schema_ref().fields().iter().map(|field| field.name()).eq(["Count"]) {
                count += texts(&batch)?.iter().flatten().flatten().flat_map(|count| count.parse::<u64>()).sum::<u64>();
            }
            Ok(())
        })?;
        Ok(count)
    }

    fn rows(&mut self, query: &str) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.stream(query, |batch| texts(&batch).map(|more| rows.extend(more))).map(|()| rows)
    }

    /// Into a temporary table.
    pub(crate) fn append(&mut self, table: &str, batches: Vec<RecordBatch>) -> Result<()> {
        let Some(schema) = batches.first().map(RecordBatch::schema) else { return Ok(()) };
        let pieces = batches.into_iter().flat_map(|batch| {
            let starts = (0..batch.num_rows()).step_by(MOST_ROWS);
            starts.map(move |start| Ok(batch.slice(start, MOST_ROWS.min(batch.num_rows() - start))))
        });
        let mut statement = self.0.new_statement().or_error()?;
        let options = [
            (OptionStatement::TargetTable, table.into()),
            (OptionStatement::Temporary, "true".into()),
            (OptionStatement::IngestMode, IngestMode::Append.into()),
        ];
        options.into_iter().try_for_each(|(key, value)| statement.set_option(key, value)).or_error()?;
        statement.bind_stream(Box::new(RecordBatchIterator::new(pieces, schema))).or_error()?;
        statement.execute_update().or_error().map(drop)
    }
}

fn texts(batch: &RecordBatch) -> Result<Vec<Row>> {
    let (mut rows, column) = (vec![Row::new(); batch.num_rows()], Column::new("", Type::Any));
    for array in batch.columns() {
        let mut each = rows.iter_mut();
        let take = |cell: Cell<'_>| {
            each.next().into_iter().for_each(|row| row.push((cell != Cell::Null).then(|| cell.to_string())));
            Ok(())
        };
        arrow::each_cell(array, &column, (0..batch.num_rows()).enumerate(), take).map_err(|(_, error)| error)?;
    }
    Ok(rows)
}
