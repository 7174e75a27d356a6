//! The bulk path: values are made ready on one thread while another inserts them, many rows to a statement.

use eltra_connector::{Batch, Class, Error, Lookup, Result};
use eltra_sql::{Column, Name, Sql, TableName, fact, sql};
use rusqlite::Statement;
use rusqlite::types::ToSqlOutput;

use crate::database::Database;
use crate::error::OrError;
use crate::facts::technology;
use crate::value::{self, Stored};

/// Values to a statement. More would save nothing, and cost time to prepare.
const VALUES: usize = 512;

/// How to fill some columns of a table.
pub(crate) struct Insert {
    /// As the catalog has them, whatever the caller believes.
    columns: Vec<Column>,
    one_row: String,
    many_rows: String,
    many: usize,
}

/// One batch, ready to bind.
pub(crate) struct Ready {
    first_row: u64,
    values: Vec<Stored>,
    buffer: Vec<u8>,
}

impl Insert {
    pub(crate) fn new(database: &Database, name: &TableName, wanted: &[Column]) -> Result<Self> {
        let table = database.table(&Lookup::new(name.schema.clone(), Name::quoted(&name.name)))?;
        let columns = wanted.iter().map(|column| {
            let missing =
                || Error::new(Class::Statement, format!("`{name}` has no such column")).in_column(&column.name);
            table.column(&column.name).cloned().ok_or_else(missing)
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let statement = |rows: usize| {
            let row = format!("({})", vec!["?"; columns.len()].join(","));
            let rows = sql!("values {rows}", rows = Sql::code(vec![row; rows].join(",")));
            table.insert(&columns, &rows).render(&technology())
        };
        let many = (VALUES / columns.len().max(1)).max(1);
        Ok(Self { one_row: statement(1)?, many_rows: statement(many)?, many, columns })
    }

    pub(crate) fn prepare(&self, batch: &Batch, first_row: u64) -> Result<Ready> {
        let rows = batch.decode()?;
        let (mut values, mut buffer) =
            (Vec::with_capacity(rows.len() * self.columns.len()), Vec::with_capacity(batch.bytes()));
        rows.for_each_cell(&self.columns, first_row, |position, cell| {
            let column = &self.columns[position];
            match value::store(cell, column.ty, &mut buffer)? {
                Stored::Null if column.facts.has(fact::column::FILLS_NULLS) => return Err(value::NULL_KEY),
                stored => values.push(stored),
            }
            Ok(())
        })?;
        Ok(Ready { first_row, values, buffer })
    }

    /// Returns how many rows the table took.
    pub(crate) fn run(&self, database: &Database, ready: &Ready) -> Result<u64> {
        let (width, mut inserted) = (self.columns.len(), 0);
        let mut many_rows = None;
        for (group, first_row) in ready.values.chunks(width * self.many).zip((ready.first_row..).step_by(self.many)) {
            if group.len() == width * self.many {
                let statement = match &mut many_rows {
                    Some(statement) => statement,
                    unprepared => unprepared.insert(database.connection.prepare_cached(&self.many_rows).or_error()?),
                };
                match bind_and_run(statement, group, &ready.buffer) {
                    Ok(rows) => {
                        inserted += rows;
                        continue;
                    }
                    // None of its rows is in the table now. Going through them one by one shows which one is at fault.
                    Err(error) if error.class() == Class::Constraint && database.check_transaction().is_ok() => {}
                    Err(error) => return Err(error),
                }
            }
            let mut one_row = database.connection.prepare_cached(&self.one_row).or_error()?;
            for (values, row) in group.chunks(width).zip(first_row..) {
                inserted += bind_and_run(&mut one_row, values, &ready.buffer).map_err(|error| error.in_row(row))?;
            }
        }
        Ok(inserted)
    }
}

fn bind_and_run(statement: &mut Statement<'_>, values: &[Stored], buffer: &[u8]) -> Result<u64> {
    for (stored, position) in values.iter().zip(1usize..) {
        statement.raw_bind_parameter(position, ToSqlOutput::Borrowed(stored.value(buffer))).or_error()?;
    }
    statement.raw_execute().map(|rows| rows as u64).or_error()
}
