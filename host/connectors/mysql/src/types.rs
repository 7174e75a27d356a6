//! MySQL's types and values in Eltra's terms.

use eltra_connector::temporal::{self, DAY, SECOND};
use eltra_connector::{Cell, number};
use eltra_sql::Type;
use mysql_async::consts::{ColumnFlags, ColumnType::*};
use mysql_async::{Column, Value};

const BINARY_CHARSET: u16 = 63;
/// The session's results are in utf8mb4, and their lengths count that many bytes for a character.
const CHARACTER_BYTES: u32 = 4;
const WIDEST_DECIMAL: u32 = 65;
/// A row has only 64 KiB for its VARCHARs, so a longer text is better off as a TEXT.
const LONGEST_VARCHAR: u32 = 16_383;
const UNSIGNED_BIGINT: Type = Type::Decimal { precision: 20, scale: 0 };

pub(crate) fn classify(column: &Column) -> Type {
    let (unsigned, length) = (column.flags().contains(ColumnFlags::UNSIGNED_FLAG), column.column_length());
    let precision = column.decimals().min(Type::MICROSECONDS);
    match column.column_type() {
        MYSQL_TYPE_TINY if length == 1 && !unsigned => Type::Boolean,
        MYSQL_TYPE_TINY | MYSQL_TYPE_YEAR => Type::SmallInt,
        MYSQL_TYPE_SHORT if !unsigned => Type::SmallInt,
        MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 => Type::Integer,
        MYSQL_TYPE_LONG if !unsigned => Type::Integer,
        MYSQL_TYPE_LONGLONG if unsigned => UNSIGNED_BIGINT,
        MYSQL_TYPE_BIT if length == 64 => UNSIGNED_BIGINT,
        MYSQL_TYPE_BIT if length == 1 => Type::Boolean,
        MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG | MYSQL_TYPE_BIT => Type::BigInt,
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            // The length has room for a sign and a point.
            let digits = length.saturating_sub(u32::from(!unsigned) + u32::from(column.decimals() > 0));
            match (digits.clamp(1, WIDEST_DECIMAL), column.decimals()) {
                // What Eltra makes of a decimal with no limits.
                (WIDEST_DECIMAL, 30) => Type::Numeric,
                (precision, scale) => Type::Decimal { precision: precision as u16, scale: scale.into() },
            }
        }
        MYSQL_TYPE_FLOAT => Type::Real,
        MYSQL_TYPE_DOUBLE => Type::Double,
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Type::Date,
        MYSQL_TYPE_TIME | MYSQL_TYPE_TIME2 => Type::Time { precision },
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_DATETIME2 => Type::Timestamp { precision },
        MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIMESTAMP2 => Type::TimestampTz { precision },
        MYSQL_TYPE_JSON => Type::Json,
        MYSQL_TYPE_NULL => Type::Any,
        _ if column.character_set() == BINARY_CHARSET => Type::Binary,
        // The length of a computed text is only that of today's literals.
        MYSQL_TYPE_STRING | MYSQL_TYPE_VAR_STRING | MYSQL_TYPE_VARCHAR if !column.table_ref().is_empty() => {
            Type::Text {
                length: Some(length / CHARACTER_BYTES).filter(|length| (1..=LONGEST_VARCHAR).contains(length)),
            }
        }
        _ => Type::TEXT,
    }
}

/// How to take one column's values.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    ty: Type,
    is_bits: bool,
}

impl Form {
    pub(crate) fn of(column: &Column) -> Self {
        Self { ty: classify(column), is_bits: column.column_type() == MYSQL_TYPE_BIT }
    }

    /// What is no date or time of day, such as `0000-00-00` or `100:00:00`, is text, which only a text column takes.
    #[inline(always)]
    pub(crate) fn cell<'a>(self, value: &'a Value, scratch: &'a mut String) -> Cell<'a> {
        match *value {
            Value::NULL => Cell::Null,
            Value::Int(integer) => Cell::Integer(integer),
            Value::UInt(integer) => unsigned(integer, scratch),
            Value::Float(real) => Cell::Real(real),
            Value::Double(double) => Cell::Double(double),
            Value::Bytes(ref bytes) if self.is_bits => {
                unsigned(bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)), scratch)
            }
            Value::Bytes(ref bytes) => match str::from_utf8(bytes) {
                Ok(digits) if self.ty == Type::Numeric => {
                    number::parse(digits.trim_end_matches('0').trim_end_matches('.'), scratch)
                        .unwrap_or(Cell::Text(digits))
                }
                Ok(digits) if self.ty.is_decimal() => number::parse(digits, scratch).unwrap_or(Cell::Text(digits)),
                Ok(text) if self.ty != Type::Binary => Cell::Text(text),
                _ => Cell::Binary(bytes),
            },
            Value::Date(year, month, day, hour, minute, second, micros) => {
                let Some(days) = temporal::day(year.into(), month.into(), day.into()).filter(|_| year > 0) else {
                    return as_text(value, scratch);
                };
                let moment = || i64::from(days) * DAY + clock(hour, minute, second, micros);
                match self.ty {
                    Type::Date => Cell::Date(days),
                    Type::TimestampTz { .. } => Cell::Instant(moment()),
                    _ => Cell::Timestamp(moment()),
                }
            }
            Value::Time(false, 0, hour, minute, second, micros) => Cell::Time(clock(hour, minute, second, micros)),
            Value::Time(..) => as_text(value, scratch),
        }
    }
}

fn clock(hour: u8, minute: u8, second: u8, micros: u32) -> i64 {
    (i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second)) * SECOND + i64::from(micros)
}

fn unsigned(integer: u64, scratch: &mut String) -> Cell<'_> {
    i64::try_from(integer).map(Cell::Integer).unwrap_or_else(|_| {
        *scratch = integer.to_string();
        Cell::Numeric(scratch)
    })
}

#[cold]
fn as_text<'a>(value: &Value, scratch: &'a mut String) -> Cell<'a> {
    *scratch = value.as_sql(true);
    Cell::Text(scratch.trim_matches('\''))
}
