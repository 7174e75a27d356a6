//! Values as SQLite stores them.

use eltra_connector::{Cell, Misfit, convert, number, temporal};
use eltra_sql::Type;
use rusqlite::types::ValueRef;

/// SQLite would make one up.
pub(crate) const NULL_KEY: Misfit = "it is the table's key";

/// One of SQLite's storage classes. Text and bytes are a range of a buffer that a batch shares.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Stored {
    Null,
    Integer(i64),
    Real(f64),
    Text(u32, u32),
    Blob(u32, u32),
}

impl Stored {
    #[inline(always)]
    pub(crate) fn value(self, buffer: &[u8]) -> ValueRef<'_> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Integer(integer) => ValueRef::Integer(integer),
            Self::Real(real) => ValueRef::Real(real),
            Self::Text(start, end) => ValueRef::Text(&buffer[start as usize..end as usize]),
            Self::Blob(start, end) => ValueRef::Blob(&buffer[start as usize..end as usize]),
        }
    }
}

/// Takes each value as what it is, whatever its column declares. Text that is not UTF-8 is bytes.
#[inline]
pub(crate) fn cell(value: ValueRef<'_>) -> Cell<'_> {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(integer) => Cell::Integer(integer),
        ValueRef::Real(real) => Cell::Double(real),
        ValueRef::Text(bytes) => str::from_utf8(bytes).map_or(Cell::Binary(bytes), Cell::Text),
        ValueRef::Blob(bytes) => Cell::Binary(bytes),
    }
}

/// How a column of type `ty` stores a value that has been converted to that type.
#[inline(always)]
pub(crate) fn store(cell: Cell<'_>, ty: Type, buffer: &mut Vec<u8>) -> Result<Stored, Misfit> {
    let start = buffer.len() as u32;
    match cell {
        Cell::Null => return Ok(Stored::Null),
        Cell::Integer(integer) => return Ok(Stored::Integer(integer)),
        Cell::Decimal { unscaled, scale } if let Some(real) = number::short_as_double(unscaled, scale) => {
            return Ok(Stored::Real(real));
        }
        Cell::Date(days) if let Some(text) = temporal::iso_date(days.into()) => buffer.extend_from_slice(&text),
        Cell::Text(text) if ty.is_text() => buffer.extend_from_slice(text.as_bytes()),
        _ => return store_rare(cell, ty, buffer),
    }
    Ok(Stored::Text(start, buffer.len() as u32))
}

#[inline(never)]
fn store_rare(cell: Cell<'_>, ty: Type, buffer: &mut Vec<u8>) -> Result<Stored, Misfit> {
    let start = buffer.len() as u32;
    match cell {
        Cell::Boolean(truth) => return Ok(Stored::Integer(truth.into())),
        Cell::Decimal { .. } | Cell::Numeric(_) => return decimal(cell),
        Cell::Real(real) => return double(real.into()),
        Cell::Double(real) => return double(real),
        Cell::Binary(bytes) => {
            buffer.extend_from_slice(bytes);
            return Ok(Stored::Blob(start, buffer.len() as u32));
        }
        Cell::Text(text) if ty != Type::Any && changes_as_number(text) => {
            return Err("SQLite would store it as a number, since the column's type is not one of text");
        }
        Cell::Text(text) => buffer.extend_from_slice(text.as_bytes()),
        Cell::Timestamp(micros) | Cell::Instant(micros)
            if temporal::iso_date(micros.div_euclid(temporal::DAY)).is_some() =>
        {
            // With no offset, as SQLite's own functions write UTC, so that it compares with their results.
            let plain = if ty == Type::Any { cell } else { Cell::Timestamp(micros) };
            buffer.extend_from_slice(plain.to_string().as_bytes());
        }
        Cell::Time(_) => buffer.extend_from_slice(cell.to_string().as_bytes()),
        _ => return Err("SQLite holds only the years 1 to 9999"),
    }
    Ok(Stored::Text(start, buffer.len() as u32))
}

fn double(real: f64) -> Result<Stored, Misfit> {
    if real.is_nan() { Err("SQLite would store NULL in its place") } else { Ok(Stored::Real(real)) }
}

fn decimal(cell: Cell<'_>) -> Result<Stored, Misfit> {
    /// From here on a double cannot tell one integer from the next.
    const WHOLE: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match number::as_double(cell) {
        Some(real) if real.abs() < WHOLE => Ok(Stored::Real(real)),
        real => match (convert(cell, Type::BigInt, &mut String::new()), real) {
            (Ok(Cell::Integer(integer)), _) => Ok(Stored::Integer(integer)),
            (_, Some(real)) => Ok(Stored::Real(real)),
            _ => Err("SQLite keeps a decimal as a double, which would change it; a text column would not"),
        },
    }
}

/// Whether numeric affinity would give this text back spelt differently, as it does `007` and `1.0`.
fn changes_as_number(text: &str) -> bool {
    let Ok(real) = text.trim().parse::<f64>() else { return false };
    let is_numeral = text.contains(|letter: char| letter.is_ascii_digit());
    is_numeral && text.parse::<i64>().map_or_else(|_| real.to_string(), |integer| integer.to_string()) != text
}
