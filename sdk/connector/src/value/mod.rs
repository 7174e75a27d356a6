//! One value on its way between two columns, and the rule that it arrives exactly or not at all.

pub mod number;
pub mod temporal;

use std::fmt::{self, Write};

use eltra_sql::Type;

/// A value of any type. It borrows its text, so that moving rows allocates nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
// With a narrower tag, a cell is copied in pieces that straddle its fields, and the processor stalls on each.
#[repr(u64)]
pub enum Cell<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    /// `unscaled` / 10^`scale`, with a scale of at most 18.
    Decimal {
        unscaled: i64,
        scale: u8,
    },
    /// A decimal of any size, as plain digits such as `-12.5`.
    Numeric(&'a str),
    Real(f32),
    /// Also the NaN and infinities of a decimal.
    Double(f64),
    /// Also a UUID, JSON, and a value of one engine's own type.
    Text(&'a str),
    Binary(&'a [u8]),
    /// Days since 1970.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    /// Microseconds since 1970 on a wall clock.
    Timestamp(i64),
    /// Microseconds since 1970 in UTC.
    Instant(i64),
    /// The date or timestamp after all others, or before them.
    Endless {
        past: bool,
    },
}

/// Why a value cannot be stored. It reads as the end of a sentence.
pub type Misfit = &'static str;

const OTHER_KIND: Misfit = "it is a value of another kind";

/// Gives `cell` as a value of `ty`, if that changes nothing but its form. New text is kept in `scratch`.
pub fn convert<'a>(cell: Cell<'a>, ty: Type, scratch: &'a mut String) -> Result<Cell<'a>, Misfit> {
    if is_plainly(cell, ty) {
        return Ok(cell);
    }
    match ty {
        Type::Boolean => to_boolean(cell).map(Cell::Boolean),
        Type::Text { length } => {
            let text = to_text(cell, scratch)?;
            match length {
                Some(length) if text.chars().count() > length as usize => Err("it is too long"),
                _ => Ok(Cell::Text(text)),
            }
        }
        Type::Json | Type::Other => to_text(cell, scratch).map(Cell::Text),
        Type::Uuid => match cell {
            Cell::Text(text) if uuid::Uuid::try_parse(text).is_ok() => Ok(cell),
            _ => Err("it is not a UUID"),
        },
        Type::Binary => Err(OTHER_KIND),
        _ if ty.is_number() => number::convert(cell, ty, scratch),
        _ => temporal::convert(cell, ty),
    }
}

/// Whether it takes no more than a glance to see that `cell` is a value of `ty`. Loops ask this, and call [`convert`]
/// only for the rest.
#[inline(always)]
pub(crate) fn is_plainly(cell: Cell<'_>, ty: Type) -> bool {
    match cell {
        _ if matches!(ty, Type::Any) => true,
        Cell::Null => true,
        Cell::Boolean(_) => matches!(ty, Type::Boolean),
        Cell::Integer(integer) => match ty {
            Type::SmallInt => i16::try_from(integer).is_ok(),
            Type::Integer => i32::try_from(integer).is_ok(),
            _ => matches!(ty, Type::BigInt | Type::Numeric),
        },
        Cell::Decimal { unscaled, scale: own } => match ty {
            Type::Decimal { precision, scale } => scale == i16::from(own) && number::has_at_most(precision, unscaled),
            _ => matches!(ty, Type::Numeric),
        },
        Cell::Real(_) => matches!(ty, Type::Real),
        Cell::Double(_) => matches!(ty, Type::Double),
        Cell::Text(text) => match ty {
            Type::Text { length } => length.is_none_or(|length| text.len() <= length as usize),
            _ => matches!(ty, Type::Json | Type::Other),
        },
        Cell::Binary(_) => matches!(ty, Type::Binary),
        Cell::Date(_) => matches!(ty, Type::Date),
        Cell::Timestamp(_) => matches!(ty, Type::TIMESTAMP),
        Cell::Instant(_) => matches!(ty, Type::TIMESTAMP_TZ),
        Cell::Numeric(_) | Cell::Time(_) | Cell::Endless { .. } => false,
    }
}

fn to_boolean(cell: Cell<'_>) -> Result<bool, Misfit> {
    let among = |text: &str, words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
    match cell {
        Cell::Integer(bit @ 0..=1) => Ok(bit == 1),
        Cell::Text(text) if among(text, ["true", "t", "yes", "y", "1"]) => Ok(true),
        Cell::Text(text) if among(text, ["false", "f", "no", "n", "0"]) => Ok(false),
        _ => Err("it is neither true nor false"),
    }
}

fn to_text<'a>(cell: Cell<'a>, scratch: &'a mut String) -> Result<&'a str, Misfit> {
    match cell {
        Cell::Text(text) | Cell::Numeric(text) => Ok(text),
        Cell::Binary(_) => Err("it is bytes, not text"),
        _ => {
            scratch.clear();
            write!(scratch, "{cell}").map_err(|_| OTHER_KIND)?;
            Ok(scratch)
        }
    }
}

impl Cell<'_> {
    /// Appends what it displays as, with short ways for the usual kinds.
    #[inline(always)]
    pub fn spell(self, out: &mut Vec<u8>) {
        match self {
            Self::Integer(integer) => out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes()),
            Self::Decimal { unscaled, scale } => number::spell_decimal(unscaled, scale, out),
            Self::Numeric(text) | Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Date(days) if let Some(date) = temporal::iso_date(days.into()) => out.extend_from_slice(&date),
            Self::Timestamp(micros) if temporal::spell_timestamp(micros, out) => {}
            Self::Instant(micros) if temporal::spell_timestamp(micros, out) => out.extend_from_slice(b"+00:00"),
            _ => _ = std::io::Write::write_fmt(out, format_args!("{self}")),
        }
    }
}

/// The value's one spelling, which [`convert`] reads back.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => out.write_str("NULL"),
            Self::Boolean(truth) => write!(out, "{truth}"),
            Self::Integer(integer) => out.write_str(itoa::Buffer::new().format(integer)),
            Self::Decimal { unscaled, scale } => number::write_decimal(out, unscaled, scale),
            Self::Numeric(text) | Self::Text(text) => out.write_str(text),
            Self::Real(real) if real.is_infinite() => Self::Double(real.into()).fmt(out),
            Self::Real(real) => write!(out, "{real}"),
            Self::Double(f64::INFINITY) => out.write_str("Infinity"),
            Self::Double(f64::NEG_INFINITY) => out.write_str("-Infinity"),
            Self::Double(double) => write!(out, "{double}"),
            Self::Binary(bytes) => write!(out, "\\x{}", hex::encode(bytes)),
            Self::Date(days) => temporal::write_moment(out, days.into(), None, ""),
            Self::Time(micros) => temporal::write_clock(out, micros),
            Self::Timestamp(micros) => temporal::write_timestamp(out, micros, ""),
            Self::Instant(micros) => temporal::write_timestamp(out, micros, "+00:00"),
            Self::Endless { past } => out.write_str(if past { "-infinity" } else { "infinity" }),
        }
    }
}

#[cfg(test)]
mod tests;
