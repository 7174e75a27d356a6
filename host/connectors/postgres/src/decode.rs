//! The data of a binary COPY as rows.

use eltra_connector::{BatchBuilder, Cell, Class, Error, Result};

use crate::encode::{BINARY_HEADER, BINARY_TRAILER};
use crate::numeric;
use crate::types::{EPOCH_DAYS, EPOCH_MICROS, Form};

pub(crate) struct Decoder {
    forms: Vec<Form>,
    pub(crate) rows: u64,
    scratch: String,
}

impl Decoder {
    pub(crate) fn new(forms: Vec<Form>) -> Self {
        Self { forms, rows: 0, scratch: String::new() }
    }

    pub(crate) fn decode(&mut self, message: &[u8], batch: &mut BatchBuilder) -> Result<()> {
        // A row starts with its count of fields.
        let Some(mut message) = row_in(message, self.rows == 0).get(2..) else { return Ok(()) };
        for (form, column) in self.forms.iter().zip(batch.columns()) {
            let cell = next_cell(&mut message, *form, &mut self.scratch);
            let cell = cell.ok_or_else(|| Error::new(Class::Value, "the server sent a value that is out of range"));
            cell.and_then(|cell| column.push(cell)).map_err(|error| error.in_row(self.rows))?;
        }
        self.rows += 1;
        Ok(())
    }
}

/// The protocol says that each message of a COPY is one row, or else none.
pub(crate) fn row_in(message: &[u8], is_first: bool) -> &[u8] {
    match message.strip_prefix(BINARY_HEADER).filter(|_| is_first).unwrap_or(message) {
        BINARY_TRAILER => &[],
        row => row,
    }
}

#[inline(always)]
fn next_cell<'row: 'cell, 'cell>(row: &mut &'row [u8], form: Form, scratch: &'cell mut String) -> Option<Cell<'cell>> {
    let length = i32::from_be_bytes(row.split_off(..4)?.try_into().ok()?);
    let Ok(length) = usize::try_from(length) else { return Some(Cell::Null) };
    let bytes = row.split_off(..length)?;
    let long = || bytes.try_into().ok().map(i64::from_be_bytes);
    let integer = || bytes.try_into().ok().map(i32::from_be_bytes);
    Some(match form {
        Form::Boolean => Cell::Boolean(bytes != [0]),
        Form::Int2 => Cell::Integer(i16::from_be_bytes(bytes.try_into().ok()?).into()),
        Form::Int4 => Cell::Integer(integer()?.into()),
        Form::Int8 => Cell::Integer(long()?),
        Form::Numeric => numeric::decode(bytes, scratch)?,
        Form::Float4 => Cell::Real(f32::from_be_bytes(bytes.try_into().ok()?)),
        Form::Float8 => Cell::Double(f64::from_be_bytes(bytes.try_into().ok()?)),
        Form::Text => Cell::Text(str::from_utf8(bytes).ok()?),
        Form::Jsonb => Cell::Text(str::from_utf8(bytes.get(1..)?).ok()?),
        Form::Bytea => Cell::Binary(bytes),
        Form::Date => match integer()? {
            days @ (i32::MIN | i32::MAX) => Cell::Endless { past: days < 0 },
            days => Cell::Date(days.checked_add(EPOCH_DAYS)?),
        },
        Form::Time => Cell::Time(long()?),
        Form::Timestamp | Form::TimestampTz => match long()? {
            micros @ (i64::MIN | i64::MAX) => Cell::Endless { past: micros < 0 },
            micros if form == Form::Timestamp => Cell::Timestamp(micros.checked_add(EPOCH_MICROS)?),
            micros => Cell::Instant(micros.checked_add(EPOCH_MICROS)?),
        },
        Form::Uuid => {
            scratch.clear();
            scratch.push_str(uuid::Uuid::from_slice(bytes).ok()?.hyphenated().encode_lower(&mut [0; 36]));
            Cell::Text(scratch)
        }
    })
}
