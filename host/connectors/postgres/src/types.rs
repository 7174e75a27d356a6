//! PostgreSQL's types in Eltra's terms.

use eltra_sql::{Type, fact};
use tokio_postgres::Column;
use tokio_postgres::types::{Kind, Type as Native};

/// PostgreSQL counts from 2000, and Eltra from 1970.
pub(crate) const EPOCH_DAYS: i32 = 10_957;
pub(crate) const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * eltra_connector::temporal::DAY;

/// A length or a precision is stored with the size of a value's header added.
const HEADER: i32 = 4;
const NAME_LENGTH: u32 = 63;

/// How one column's values are written and read in a binary COPY.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Boolean,
    Int2,
    Int4,
    Int8,
    Numeric,
    Float4,
    Float8,
    Text,
    Jsonb,
    Bytea,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Uuid,
}

/// A column with no form travels as text. The server has already put a domain's base type in its place.
pub(crate) fn classify(column: &Column) -> (Type, Option<Form>) {
    let modifier = column.type_modifier();
    let limit = Some(modifier - HEADER).filter(|limit| *limit >= 0);
    let precision = u8::try_from(modifier).unwrap_or(Type::MICROSECONDS);
    let (ty, form) = match *column.type_() {
        Native::BOOL => (Type::Boolean, Form::Boolean),
        Native::INT2 => (Type::SmallInt, Form::Int2),
        Native::INT4 => (Type::Integer, Form::Int4),
        Native::INT8 => (Type::BigInt, Form::Int8),
        // The scale is the low 11 bits, signed.
        Native::NUMERIC => {
            let decimal =
                |limit| Type::Decimal { precision: (limit >> 16) as u16, scale: ((limit << 21) >> 21) as i16 };
            (limit.map_or(Type::Numeric, decimal), Form::Numeric)
        }
        Native::FLOAT4 => (Type::Real, Form::Float4),
        Native::FLOAT8 => (Type::Double, Form::Float8),
        Native::TEXT | Native::VARCHAR | Native::BPCHAR => {
            (Type::Text { length: limit.map(|length| length as u32) }, Form::Text)
        }
        Native::NAME => (Type::Text { length: Some(NAME_LENGTH) }, Form::Text),
        Native::JSON => (Type::Json, Form::Text),
        Native::JSONB => (Type::Json, Form::Jsonb),
        Native::BYTEA => (Type::Binary, Form::Bytea),
        Native::DATE => (Type::Date, Form::Date),
        Native::TIME => (Type::Time { precision }, Form::Time),
        Native::TIMESTAMP => (Type::Timestamp { precision }, Form::Timestamp),
        Native::TIMESTAMPTZ => (Type::TimestampTz { precision }, Form::TimestampTz),
        Native::UUID => (Type::Uuid, Form::Uuid),
        _ => return (Type::Other, None),
    };
    (ty, Some(form))
}

/// Whether the column's values are, byte for byte, values of the `wanted` one.
pub(crate) fn passes_as(own: &Column, wanted: &eltra_sql::Column) -> bool {
    wanted.facts.get(fact::column::NATIVE_FORM) == Some(&own.type_().oid().to_string())
        && wanted.ty.holds(classify(own).0)
}

/// Whether Eltra's spelling of the column's type would declare another one.
pub(crate) fn has_own_spelling(column: &Column) -> bool {
    matches!(*column.type_(), Native::BPCHAR | Native::JSONB) || classify(column).1.is_none()
}

/// Whether the server would round or cut text for this column, in a way that Eltra cannot check beforehand.
pub(crate) fn bends_text(column: &Column) -> bool {
    let element = match column.type_().kind() {
        Kind::Array(element) => element,
        _ => column.type_(),
    };
    let rounds = matches!(
        *element,
        Native::NUMERIC | Native::TIME | Native::TIMETZ | Native::TIMESTAMP | Native::TIMESTAMPTZ | Native::INTERVAL
    );
    let limited = rounds && column.type_modifier() >= 0;
    classify(column).1.is_none() && (limited || matches!(*element, Native::MONEY | Native::CHAR))
}

/// Whether it is wanted in CSV, as it is. The server spells a float in another way than Eltra does.
pub(crate) fn passes_as_csv(own: &tokio_postgres::Column, wanted: &eltra_sql::Column) -> bool {
    let ty = classify(own).0;
    wanted.facts.get(fact::column::NATIVE_FORM) == Some(fact::column::CSV_FORM)
        && wanted.ty == ty
        && !matches!(ty, Type::Real | Type::Double)
}
