//! The values of any Arrow array, such as a Parquet reader or a driver gives.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, TimeUnit};
use eltra_sql::{Column, Type};

use crate::{Cell, Class, Error, Misfit, Result, number};

pub fn type_of(arrow: &DataType) -> Type {
    use DataType::*;
    match arrow {
        Boolean => Type::Boolean,
        Int8 | Int16 | UInt8 => Type::SmallInt,
        Int32 | UInt16 => Type::Integer,
        Int64 | UInt32 => Type::BigInt,
        UInt64 => Type::Decimal { precision: 20, scale: 0 },
        Decimal128(precision, scale) | Decimal256(precision, scale) => {
            Type::Decimal { precision: (*precision).into(), scale: (*scale).into() }
        }
        Float16 | Float32 => Type::Real,
        Float64 => Type::Double,
        Binary | FixedSizeBinary(_) => Type::Binary,
        Date32 => Type::Date,
        Time32(_) | Time64(_) => Type::Time { precision: Type::MICROSECONDS },
        Timestamp(_, None) => Type::TIMESTAMP,
        Timestamp(_, Some(_)) => Type::TIMESTAMP_TZ,
        _ if arrow.is_nested() => Type::Json,
        _ => Type::TEXT,
    }
}

/// Hands `take` the value at each index, up to the first that fails. That is told by the number beside its index.
#[inline(always)]
pub fn each_cell(
    array: &ArrayRef,
    column: &Column,
    mut rows: impl Iterator<Item = (usize, usize)>,
    mut take: impl FnMut(Cell<'_>) -> Result<()>,
) -> Result<(), (usize, Error)> {
    // The usual kinds get a loop each, so that the array's type is asked once.
    macro_rules! each {
        ($typed:expr, $value:ident => $cell:expr) => {{
            let typed = $typed;
            rows.try_for_each(|(row, index)| {
                let cell = if typed.is_null(index) {
                    Cell::Null
                } else {
                    let $value = typed.value(index);
                    $cell
                };
                take(cell).map_err(|error| (row, error))
            })
        }};
    }
    match array.data_type() {
        DataType::Int32 => each!(array.as_primitive::<Int32Type>(), value => Cell::Integer(value.into())),
        DataType::Int64 => each!(array.as_primitive::<Int64Type>(), value => Cell::Integer(value)),
        DataType::Float64 => each!(array.as_primitive::<Float64Type>(), value => Cell::Double(value)),
        DataType::Utf8 => each!(array.as_string::<i32>(), value => Cell::Text(value)),
        DataType::Date32 => each!(array.as_primitive::<Date32Type>(), value => date(value)),
        &DataType::Decimal128(_, scale @ 0..=18)
            if array.as_primitive::<Decimal128Type>().values().iter().all(|value| i64::try_from(*value).is_ok()) =>
        {
            each!(array.as_primitive::<Decimal128Type>(), value => Cell::Decimal { unscaled: value as i64, scale: scale as u8 })
        }
        _ => {
            let mut scratch = String::new();
            rows.try_for_each(|(row, index)| {
                let refused = |why| Error::new(Class::Value, format!("cannot read the value: {why}"));
                cell(array, index, column.ty, &mut scratch)
                    .map_err(refused)
                    .and_then(&mut take)
                    .map_err(|error| (row, error))
            })
        }
    }
}

/// DuckDB writes its infinities as the largest numbers.
fn date(days: i32) -> Cell<'static> {
    if days.unsigned_abs() == i32::MAX as u32 { Cell::Endless { past: days < 0 } } else { Cell::Date(days) }
}

/// `wanted` tells what bytes stand for.
fn cell<'a>(array: &'a ArrayRef, index: usize, wanted: Type, scratch: &'a mut String) -> Result<Cell<'a>, Misfit> {
    macro_rules! value {
        ($arrow:ty) => {
            array.as_primitive::<$arrow>().value(index)
        };
    }
    let exact =
        |nanos: i64| if nanos % 1000 == 0 { Ok(nanos / 1000) } else { Err("it has a fraction of a microsecond") };
    let mut digits = |text: String| {
        number::parse(&text, &mut String::new()).map(|cell| cell.to_string()).map(|text| *scratch = text)
    };
    if array.is_null(index) {
        return Ok(Cell::Null);
    }
    Ok(match array.data_type() {
        DataType::Null => Cell::Null,
        DataType::Boolean => Cell::Boolean(array.as_boolean().value(index)),
        DataType::Int8 => Cell::Integer(value!(Int8Type).into()),
        DataType::Int16 => Cell::Integer(value!(Int16Type).into()),
        DataType::Int32 => Cell::Integer(value!(Int32Type).into()),
        DataType::Int64 => Cell::Integer(value!(Int64Type)),
        DataType::UInt8 => Cell::Integer(value!(UInt8Type).into()),
        DataType::UInt16 => Cell::Integer(value!(UInt16Type).into()),
        DataType::UInt32 => Cell::Integer(value!(UInt32Type).into()),
        DataType::Float16 => Cell::Real(value!(Float16Type).into()),
        DataType::Float32 => Cell::Real(value!(Float32Type)),
        DataType::Float64 => Cell::Double(value!(Float64Type)),
        &DataType::Decimal128(_, scale @ 0..=18) if let Ok(unscaled) = value!(Decimal128Type).try_into() => {
            Cell::Decimal { unscaled, scale: scale as u8 }
        }
        wide @ (DataType::UInt64 | DataType::Decimal128(..) | DataType::Decimal256(..)) => {
            digits(match wide {
                DataType::Decimal128(_, scale) => format!("{}e{}", value!(Decimal128Type), -i32::from(*scale)),
                DataType::Decimal256(_, scale) => format!("{}e{}", value!(Decimal256Type), -i32::from(*scale)),
                _ => value!(UInt64Type).to_string(),
            })
            .ok_or("it is not a number")?;
            Cell::Numeric(scratch)
        }
        DataType::Utf8 => Cell::Text(array.as_string::<i32>().value(index)),
        DataType::Binary if wanted.is_text() || wanted == Type::Json => {
            Cell::Text(str::from_utf8(array.as_binary::<i32>().value(index)).map_err(|_| "it is bytes, not text")?)
        }
        DataType::Binary => Cell::Binary(array.as_binary::<i32>().value(index)),
        DataType::FixedSizeBinary(16) if !matches!(wanted, Type::Binary | Type::Any) => {
            *scratch =
                uuid::Uuid::from_slice(array.as_fixed_size_binary().value(index)).unwrap_or_default().to_string();
            Cell::Text(scratch)
        }
        DataType::FixedSizeBinary(_) => Cell::Binary(array.as_fixed_size_binary().value(index)),
        DataType::Date32 => date(value!(Date32Type)),
        DataType::Time32(TimeUnit::Millisecond) => time(i64::from(value!(Time32MillisecondType)) * 1000)?,
        DataType::Time64(TimeUnit::Microsecond) => time(value!(Time64MicrosecondType))?,
        DataType::Time64(_) => time(exact(value!(Time64NanosecondType))?)?,
        DataType::Timestamp(unit, zone) => {
            let micros = match unit {
                TimeUnit::Second => value!(TimestampSecondType).checked_mul(1_000_000),
                TimeUnit::Millisecond => value!(TimestampMillisecondType).checked_mul(1000),
                TimeUnit::Microsecond => Some(value!(TimestampMicrosecondType)),
                TimeUnit::Nanosecond => Some(exact(value!(TimestampNanosecondType))?),
            };
            match micros.ok_or("it is out of range")? {
                endless if endless.unsigned_abs() == i64::MAX as u64 => Cell::Endless { past: endless < 0 },
                micros if zone.is_some() => Cell::Instant(micros),
                micros => Cell::Timestamp(micros),
            }
        }
        nested if nested.is_nested() => {
            *scratch = json(array, index)?;
            Cell::Text(scratch)
        }
        _ => return Err("Eltra has no type for an interval; leave its column out of the SELECT"),
    })
}

fn time(micros: i64) -> Result<Cell<'static>, Misfit> {
    if (0..=crate::temporal::DAY).contains(&micros) { Ok(Cell::Time(micros)) } else { Err("it is not a time of day") }
}

/// A map is an object, with its keys as text.
pub fn json(array: &ArrayRef, index: usize) -> Result<String, Misfit> {
    let joined = |items: Result<Vec<String>, Misfit>| items.map(|items| items.join(","));
    Ok(match array.data_type() {
        DataType::List(_) if array.is_valid(index) => {
            let items = array.as_list::<i32>().value(index);
            format!("[{}]", joined((0..items.len()).map(|item| json(&items, item)).collect())?)
        }
        DataType::Struct(fields) if array.is_valid(index) => {
            let members = fields.iter().zip(array.as_struct().columns());
            let member = |(field, values): (&arrow_schema::FieldRef, _)| {
                Ok(format!("{}:{}", serde_json::json!(field.name()), json(values, index)?))
            };
            format!("{{{}}}", joined(members.map(member).collect())?)
        }
        DataType::Map(..) if array.is_valid(index) => {
            let entries = array.as_map().value(index);
            let member = |entry| {
                let key = cell(entries.column(0), entry, Type::Any, &mut String::new())?.to_string();
                Ok(format!("{}:{}", serde_json::json!(key), json(entries.column(1), entry)?))
            };
            format!("{{{}}}", joined((0..entries.len()).map(member).collect())?)
        }
        nested if nested.is_nested() && array.is_valid(index) => return Err("Eltra has no type for it"),
        _ => {
            let mut text = Vec::new();
            cell(array, index, Type::Any, &mut String::new())?.spell_json(&mut text);
            String::from_utf8_lossy(&text).into()
        }
    })
}

impl Cell<'_> {
    /// A number keeps all its digits. What JSON has no kind for is a string.
    #[inline(always)]
    pub fn spell_json(self, out: &mut Vec<u8>) {
        match self {
            Cell::Null => out.extend_from_slice(b"null"),
            Cell::Boolean(_) | Cell::Integer(_) | Cell::Decimal { .. } | Cell::Numeric(_) => self.spell(out),
            Cell::Real(real) if real.is_finite() => self.spell(out),
            Cell::Double(double) if double.is_finite() => self.spell(out),
            Cell::Text(text) => _ = serde_json::to_writer(out, text),
            Cell::Binary(_) => _ = serde_json::to_writer(out, &self.to_string()),
            _ => {
                out.push(b'"');
                self.spell(out);
                out.push(b'"');
            }
        }
    }
}
