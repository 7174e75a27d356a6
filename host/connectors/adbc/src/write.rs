//! Writes rows by way of a temporary table. The driver's own ingestion fills no defaults, and does not report a constraint that
//! its last rows break.

use arrow_array::RecordBatch;
use eltra_connector::{Batch, Cell, Class, Error, Result, RowSource, Rows};
use eltra_sql::{Column, Sql, TableName, Type, sql};

use crate::error::OrError;
use crate::facts::NUMERIC;
use crate::session::Session;

const WAY: &str = "eltra$_way";
/// That the temporary table holds at once.
const MOST_BYTES: usize = 64 << 20;

impl Session {
    pub(crate) async fn load(
        &mut self,
        table: &TableName,
        given: Vec<Column>,
        rows: &mut dyn RowSource,
    ) -> Result<u64> {
        let all = self.columns_of(table).await?;
        let unknown = |name: &str| Error::new(Class::Statement, format!("`{table}` has no column `{name}`"));
        let own =
            given.iter().map(|column| Column::find(&column.name, &all).cloned().ok_or_else(|| unknown(&column.name)));
        let mut columns: Vec<Column> = own.collect::<Result<_>>()?;
        columns.iter_mut().filter(|column| column.ty == Type::Numeric).for_each(|column| column.ty = NUMERIC);
        let way = Sql::name(WAY);
        let [create, insert, drop] = [
            sql!(
                "create or replace temporary table {way} as select {columns} from {table} limit 0",
                way,
                columns,
                table
            ),
            sql!("insert into {table} ({columns}) select * from temp.{way}", table, columns, way),
            sql!("drop table temp.{way}", way),
        ]
        .map(|statement| statement.render(&self.technology));
        let (create, insert, drop) = (create?, insert?, drop?);

        let (mut received, mut written, mut next) = (0, 0, rows.next().await?);
        while next.is_some() {
            self.driver.query(&create).await?;
            self.note_change();
            let mut bytes = 0;
            while let Some(batch) = next.take_if(|_| bytes < MOST_BYTES) {
                let arrays = arrays(&batch, &columns, received)?;
                (received, bytes) = (received + batch.count(), bytes + batch.bytes());
                self.driver.run(|calls| calls.append(WAY, vec![arrays])).await?;
                next = rows.next().await?;
            }
            let insert = insert.clone();
            written += self.driver.run(move |calls| calls.execute(&insert)).await?;
            self.driver.query(&drop).await?;
        }
        if written != received {
            return Err(Error::new(Class::Other, format!("the driver took {received} rows, and wrote {written}")));
        }
        Ok(written)
    }
}

fn arrays(batch: &Batch, columns: &[Column], first_row: u64) -> Result<RecordBatch> {
    let mut rows = batch.decode()?;
    rows.convert(columns, first_row)?;
    let arrays: Vec<_> = (0..columns.len()).map(|position| rows.array(position)).collect();
    for (position, (column, array)) in columns.iter().zip(&arrays).enumerate() {
        let is_doubtful =
            (!column.nullable && array.null_count() > 0) || column.ty.is_decimal() && !array.data_type().is_numeric();
        if is_doubtful && let Some((row, error)) = misfit(&rows, position, column) {
            return Err(error.in_row(first_row + row as u64));
        }
    }
    RecordBatch::try_from_iter(arrays.into_iter().enumerate().map(|(position, array)| (format!("c{position}"), array)))
        .or_error()
}

/// DuckDB would refuse these too, but not say where.
fn misfit(rows: &Rows, position: usize, column: &Column) -> Option<(usize, Error)> {
    (0..rows.len()).find_map(|row| {
        let why = match rows.cell(row, position) {
            Cell::Null if !column.nullable => "the column is NOT NULL",
            Cell::Double(_) if column.ty != Type::Double => "DuckDB's decimals are finite",
            _ => return None,
        };
        Some((row, Error::refused(rows.cell(row, position), column, why)))
    })
}
