//! Writes rows by an INSERT with arrays of parameters. Each value goes as text, which no driver rounds.

use std::ops::Range;
use std::sync::Arc;

use eltra_connector::{Cell, Class, Error, Result, RowSource, Rows, written_columns};
use eltra_sql::{Column, Sql, TableName, Type, Value, fact, sql};
use odbc_api::BindParamDesc;

use crate::driver::Calls;
use crate::error::OrError;
use crate::profile::Engine;
use crate::raw;
use crate::session::Session;

/// Of the parameters of one statement, in each of which every row takes the room of the longest.
const MOST_UNITS: usize = 4 << 20;
const SAVEPOINT: &str = "eltra_rows";

/// A batch's values, column by column.
type Texts = Vec<Vec<Option<Vec<u16>>>>;

struct Insert {
    engine: Arc<Engine>,
    statement: String,
    columns: Vec<Column>,
    /// Whether one more parameter follows those.
    numbers_rows: bool,
}

impl Session {
    /// Within a transaction.
    pub(crate) async fn load(&self, table: &TableName, given: &[Column], rows: &mut dyn RowSource) -> Result<u64> {
        let (engine, all) = (self.engine.clone(), self.columns(table).await?);
        let columns = written_columns(table, &all, given)?;
        let is_unnumbered =
            |own: &&Column| engine.technology.facts.has(fact::ROW_NUMBER_VALUE) && !columns.contains(own);
        let number = Column::find(fact::ROW_NUMBER, &all).filter(is_unnumbered);
        let filled: Vec<&Column> = columns.iter().chain(number).collect();
        let parameter = |column: &Column| {
            let forms = &engine.profile.parameters;
            let form = forms
                .get(column.ty.keyword())
                .or(forms.get(column.ty.widened().keyword()))
                .or(forms.get(""))
                .map_or("?", |form| form);
            Sql::fill(
                form,
                &[("type", &engine.technology.type_of(column)), ("column", &Value::from(column.name.as_str()))],
            )
        };
        let values = Sql::join(", ", filled.iter().copied().map(parameter));
        let statement = sql!("insert into {table} ({filled}) values ({values})", table, filled, values)
            .render(&engine.technology)?;
        let (insert, mut count) = (Arc::new(Insert { engine, statement, columns, numbers_rows: number.is_some() }), 0);
        while let Some(batch) = rows.next().await? {
            let (insert, first_row) = (insert.clone(), count);
            count += batch.count();
            self.driver.run(move |calls| insert.write(calls, batch.decode()?, first_row)).await?;
        }
        Ok(count)
    }
}

impl Insert {
    fn write(&self, calls: &Calls, rows: Rows, first_row: u64) -> Result<()> {
        let (count, mut texts) = (rows.len(), self.spell(rows, first_row)?);
        let numbers = (first_row + 1..).take(count).map(|number| Some(number.to_string().encode_utf16().collect()));
        texts.extend(self.numbers_rows.then(|| numbers.collect()));
        let row_units: usize = texts.iter().map(|column| longest(column)).sum();
        let step = (MOST_UNITS / row_units.max(1)).max(1);
        for part in (0..count).step_by(step).map(|start| start..count.min(start + step)) {
            calls.execute(&self.engine.profile.sql.savepoint.replace("{name}", SAVEPOINT))?;
            if let Err(error) = self.send(calls, &texts, part.clone()) {
                return Err(self.blame(calls, &texts, part, first_row).unwrap_or(error));
            }
        }
        Ok(())
    }

    /// Sends the rows again one by one, since a driver does not say which of an array failed.
    fn blame(&self, calls: &Calls, texts: &Texts, mut rows: Range<usize>, first_row: u64) -> Option<Error> {
        let undo = Some(self.engine.profile.sql.undo.replace("{name}", SAVEPOINT)).filter(|undo| !undo.is_empty())?;
        calls.execute(&undo).ok()?;
        rows.find_map(|row| Some(self.send(calls, texts, row..row + 1).err()?.in_row(first_row + row as u64)))
    }

    fn send(&self, calls: &Calls, texts: &Texts, rows: Range<usize>) -> Result<()> {
        let parameters = texts.iter().map(|column| BindParamDesc::wide_text(longest(&column[rows.clone()])));
        calls.stopper.watch(calls.connection.prepare(&self.statement).or_error()?, |statement| {
            let (sent, has_failed) = raw::any_row_fails(statement, rows.len(), |statement| {
                let mut inserter = statement.column_inserter(rows.len(), parameters)?;
                inserter.set_num_rows(rows.len());
                for (position, column) in texts.iter().enumerate() {
                    let mut cells = inserter.column_mut(position).as_wide_text().expect("all are bound as wide text");
                    column[rows.clone()]
                        .iter()
                        .enumerate()
                        .for_each(|(row, text)| cells.set_cell(row, text.as_deref()));
                }
                inserter.execute().map(drop)
            });
            sent.or_error()?;
            if has_failed { Err(Error::new(Class::Constraint, "the driver refuses a row")) } else { Ok(()) }
        })
    }

    fn spell(&self, rows: Rows, first_row: u64) -> Result<Texts> {
        let mut texts: Texts = self.columns.iter().map(|_| Vec::with_capacity(rows.len())).collect();
        rows.for_each_cell(&self.columns, first_row, |position, cell| {
            let text = match cell {
                Cell::Null if !self.columns[position].nullable => return Err("the column is NOT NULL"),
                Cell::Null => None,
                Cell::Text("") | Cell::Binary([]) if self.engine.profile.empty_text_is_null => {
                    return Err("it would be stored as NULL");
                }
                Cell::Text(text) if text.contains('\0') => return Err("a driver may cut it at its NUL character"),
                Cell::Boolean(truth) => Some(u8::from(truth).to_string()),
                Cell::Binary(bytes) => Some(hex::encode(bytes)),
                // In plain digits, it could be longer than an engine reads.
                Cell::Double(double) if double.is_finite() && self.columns[position].ty == Type::Double => {
                    Some(format!("{double:e}"))
                }
                // Every session is in UTC.
                Cell::Instant(micros) => Some(Cell::Timestamp(micros).to_string()),
                cell => Some(cell.to_string()),
            };
            texts[position].push(text.map(|text| text.encode_utf16().collect()));
            Ok(())
        })?;
        Ok(texts)
    }
}

fn longest(texts: &[Option<Vec<u16>>]) -> usize {
    texts.iter().flatten().map(Vec::len).max().unwrap_or(0).max(1)
}
