//! Writes rows by way of a temporary table. The driver's own ingestion fills no defaults, and does not report a constraint that
//! its last rows break.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use eltra_connector::{Batch, Cell, Class, Error, Result, RowSource, written_columns};
use eltra_sql::{Column, Sql, TableName, Type, Value, sql};

use crate::error::OrError;
use crate::facts::NUMERIC;
use crate::session::Session;

const WAY: &str = "eltra$_way";
/// That the temporary table holds at once. The next part is gathered meanwhile.
const MOST_BYTES: usize = 64 << 20;

impl Session {
    pub(crate) async fn load(
        &mut self,
        table: &TableName,
        given: Vec<Column>,
        rows: &mut dyn RowSource,
    ) -> Result<u64> {
        let mut columns = written_columns(table, &self.columns_of(table).await?, &given)?;
        columns.iter_mut().filter(|column| column.ty == Type::Numeric).for_each(|column| column.ty = NUMERIC);
        let (way, technology) = (Sql::name(WAY), &self.technology);
        // The driver would round text for DuckDB's own types, and take any for JSON. A cast names the value that it refuses.
        let carrier = |column: &Column| match column.ty {
            Type::Other | Type::Json => Some(Type::TEXT),
            ty => ty.is_integer().then_some(Type::BigInt),
        };
        let carried = columns.iter().map(|column| match carrier(column) {
            Some(ty) => sql!("cast({column} as {ty}) as {column}", column, ty = technology.spell(ty)),
            None => sql!("{column}", column),
        });
        let stored = |column: &Column| {
            let (value, ty, name) =
                (sql!("{column}", column), technology.type_of(column), Value::from(column.name.as_str()));
            let exact = technology.facts.sql("exact.other", &[("value", &value), ("type", &ty), ("column", &name)]);
            exact.filter(|_| column.ty == Type::Other).unwrap_or(value)
        };
        let (carried, stored) = (Sql::join(", ", carried), Sql::join(", ", columns.iter().map(stored)));
        let [create, insert, drop] = [
            sql!(
                "create or replace temporary table {way} as select {carried} from {table} limit 0",
                way,
                carried,
                table
            ),
            sql!("insert into {table} ({columns}) select {stored} from temp.{way}", table, columns, stored, way),
            sql!("drop table temp.{way}", way),
        ]
        .map(|statement| statement.render(&self.technology));
        let (create, insert, drop) = (create?, insert?, drop?);

        let (mut parts, mut written) = (Parts { rows: Some(rows), columns: &columns, received: 0 }, 0);
        let mut part = parts.next().await?;
        while !part.is_empty() {
            self.driver.query(&create).await?;
            self.note_change();
            let insert = insert.clone();
            let stored = self.driver.run(move |calls| calls.append(WAY, part).and_then(|()| calls.execute(&insert)));
            let (count, next) = tokio::join!(stored, parts.next());
            (written, part) = (written + count?, next?);
            self.driver.query(&drop).await?;
        }
        let received = parts.received;
        if written != received {
            return Err(Error::new(Class::Other, format!("the driver took {received} rows, and wrote {written}")));
        }
        Ok(written)
    }
}

struct Parts<'a> {
    /// Until they have ended. To ask again would be to wait for ever.
    rows: Option<&'a mut dyn RowSource>,
    columns: &'a [Column],
    received: u64,
}

impl Parts<'_> {
    /// Empty after the last.
    async fn next(&mut self) -> Result<Vec<RecordBatch>> {
        let (mut part, mut bytes) = (Vec::new(), 0);
        while let Some(rows) = self.rows.take_if(|_| bytes < MOST_BYTES) {
            let Some(batch) = rows.next().await? else { break };
            part.push(arrays(&batch, self.columns, self.received)?);
            (self.rows, self.received, bytes) = (Some(rows), self.received + batch.count(), bytes + batch.bytes());
        }
        Ok(part)
    }
}

fn arrays(batch: &Batch, columns: &[Column], first_row: u64) -> Result<RecordBatch> {
    // DuckDB would refuse it too, but not say where.
    let refuses = |cell: Cell<'_>, ty: Type| {
        (ty.is_decimal() && matches!(cell, Cell::Double(_))).then_some("DuckDB's decimals are finite")
    };
    let arrays = batch.decode()?.into_arrays(columns, first_row, refuses)?.into_iter().zip(columns).map(with_own_eras);
    RecordBatch::try_from_iter(arrays.enumerate().map(|(position, array)| (format!("c{position}"), array))).or_error()
}

/// Dates travel as text where one is infinite. DuckDB would pass over a `BC` at their end.
fn with_own_eras((array, column): (ArrayRef, &Column)) -> ArrayRef {
    let Some(texts) = array.as_string_opt::<i32>().filter(|_| column.ty.is_calendar()) else { return array };
    let respell = |text: &str| match text
        .strip_suffix(" BC")
        .map(|moment| moment.split_at(moment.find(' ').unwrap_or(moment.len())))
    {
        Some((day, time)) => format!("{day} (BC){time}"),
        None => text.into(),
    };
    Arc::new(texts.iter().map(|text| text.map(respell)).collect::<StringArray>())
}
