//! Values of a watermark's column.

use eltra_connector::temporal::{DAY, SECOND};
use eltra_connector::{Cell, convert};
use eltra_project::Kind;
use eltra_sql::{Type, Value};

/// How far behind the mark a row may commit and still be seen.
#[derive(Clone, Copy)]
pub(super) enum Lookback {
    Micros(i64),
    Count(i64),
}

impl Lookback {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (digits, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
        let count = i64::from(digits.parse::<u32>().ok()?);
        let micros = match unit.trim() {
            "" => return Some(Self::Count(count)),
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            "d" => DAY,
            _ => return None,
        };
        count.checked_mul(micros).map(Self::Micros)
    }

    pub(super) fn suits(self, ty: Type) -> bool {
        if let Self::Micros(_) = self { ty.is_calendar() } else { ty.is_integer() }
    }

    /// The value that far before `mark`.
    pub(super) fn before(self, mark: &Value, ty: Type) -> Option<Value> {
        let (text, mut scratch) = (mark.to_string(), String::new());
        let earlier = match (
            self,
            convert(Cell::Text(&text), if ty.is_integer() { ty } else { Type::TIMESTAMP }, &mut scratch).ok()?,
        ) {
            (Self::Count(count), Cell::Integer(mark)) => Cell::Integer(mark.saturating_sub(count)),
            (Self::Micros(micros), Cell::Timestamp(mark)) if ty == Type::Date => {
                Cell::Date((mark - micros).div_euclid(DAY) as i32)
            }
            (Self::Micros(micros), Cell::Timestamp(mark)) => Cell::Timestamp(mark - micros),
            _ => return None,
        };
        value(earlier, ty)
    }
}

/// A float is no mark, since it has no exact literal.
pub(super) fn kind(ty: Type) -> Option<Kind> {
    match ty {
        Type::Date => Some(Kind::Date),
        _ if ty.is_calendar() => Some(Kind::Timestamp),
        _ if ty.is_integer() || ty.is_decimal() => Some(Kind::Number),
        _ => ty.is_text().then_some(Kind::Text),
    }
}

/// `None` for what has no literal, such as infinity.
pub(super) fn value(cell: Cell<'_>, ty: Type) -> Option<Value> {
    let plain = if let Type::TimestampTz { .. } = ty { Type::TIMESTAMP } else { ty.widened() };
    kind(ty)?.parse(&convert(cell, plain, &mut String::new()).ok()?.to_string()).ok()
}
