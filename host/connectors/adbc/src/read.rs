//! Reads the rows of a query.

use eltra_connector::{BatchBuilder, Cell, Class, ColumnBuilder, Error, Result, RowSink, arrow, number};
use eltra_sql::{Column, Type};
use tokio::sync::mpsc;

use crate::driver::{Calls, Driver};
use crate::session::Session;

/// Batches between the two threads, so that neither waits for the other.
const AHEAD: usize = 3;

impl Session {
    pub(crate) async fn unload(&self, query: &str, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<u64> {
        let own = self.result_columns(query).await?;
        self.driver.unload(with_own_types_as_text(query, &own), own, columns, sink).await
    }
}

impl Driver {
    /// The query gives the columns `own`.
    pub(crate) async fn unload(
        &self,
        query: String,
        own: Vec<Column>,
        columns: Vec<Column>,
        sink: &mut dyn RowSink,
    ) -> Result<u64> {
        if own.len() != columns.len() {
            return Err(Error::new(Class::Statement, "the query has other columns than the read asks for"));
        }
        let (sender, mut batches) = mpsc::channel(AHEAD);
        let read = move |calls: &mut Calls| {
            let (mut builder, mut count) = (BatchBuilder::new(&columns), 0);
            let send = |builder: &mut BatchBuilder| {
                sender.blocking_send(builder.finish()?).map_err(|_| Error::new(Class::Other, "the read was abandoned"))
            };
            calls.stream(&query, |batch| {
                let each = batch.columns().iter().zip(&own).zip(builder.columns());
                let faults = each.filter_map(|((array, own), builder)| {
                    arrow::each_cell(array, own, (0..array.len()).enumerate(), |cell| push(builder, cell, own.ty)).err()
                });
                if let Some((row, error)) = faults.min_by_key(|(row, _)| *row) {
                    return Err(error.in_row(count + row as u64));
                }
                count += batch.num_rows() as u64;
                if builder.is_full() { send(&mut builder) } else { Ok(()) }
            })?;
            if builder.is_empty() { Ok(count) } else { send(&mut builder).map(|()| count) }
        };
        let pass_on = async move {
            while let Some(batch) = batches.recv().await {
                sink.send(batch).await?;
            }
            Ok(())
        };
        tokio::try_join!(self.run(read), pass_on).map(|(count, ())| count)
    }
}

/// What stands in for a decimal with no limits has no scale of its own to show.
#[inline(always)]
fn push(builder: &mut ColumnBuilder, cell: Cell<'_>, ty: Type) -> Result<()> {
    if ty != Type::Numeric || cell == Cell::Null {
        return builder.push(cell);
    }
    let (digits, mut scratch) = (cell.to_string(), String::new());
    builder.push(number::parse(digits.trim_end_matches('0').trim_end_matches('.'), &mut scratch).unwrap_or(cell))
}

/// Arrow would change an interval, and Eltra's lists are not DuckDB's.
fn with_own_types_as_text(query: &str, columns: &[Column]) -> String {
    if columns.iter().all(|column| column.ty != Type::Other) {
        return query.into();
    }
    let items = columns.iter().zip(1..).map(|(column, number)| match column.ty {
        Type::Other => format!("cast(#{number} as varchar)"),
        _ => format!("#{number}"),
    });
    format!("select {} from (\n{query}\n)", items.collect::<Vec<_>>().join(", "))
}
