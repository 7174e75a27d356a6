//! Decimal arithmetic for the embedded engine, which nobody chose for its doubles.
//!
//! A double that prints in 15 digits is taken for that decimal, and the exact result becomes its nearest double. So `1.1 * 3` is
//! 3.3. As in SQLite, integers stay integers and `/ 0` is NULL. But text must be a number, and not only start with one.

use eltra_connector::number::short_as_double;
use eltra_connector::{Class, Error};
use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context, FunctionFlags, WindowAggregate};
use rusqlite::types::{ToSql, ToSqlOutput, ValueRef};

pub(crate) const FUNCTION: &str = "eltra_decimal";

pub(crate) fn add_functions(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function(FUNCTION, 3, flags, |call| {
        let sign = call.get_raw(1).as_bytes()?.first().copied().unwrap_or_default();
        Ok(operands(call, 2)?.and_then(|(one, other)| one.operate(sign, other)))
    })?;
    connection.create_scalar_function("round", 2, flags, |call| {
        Ok(operands(call, 1)?.map(|(number, digits)| number.round(digits.double().clamp(0.0, 30.0) as u32)))
    })?;
    connection.create_window_function("sum", 1, flags, Summary::Sum)?;
    connection.create_window_function("total", 1, flags, Summary::Total)?;
    connection.create_window_function("avg", 1, flags, Summary::Average)
}

fn operands(call: &Context<'_>, second: usize) -> rusqlite::Result<Option<(Number, Number)>> {
    Ok(Number::of(call.get_raw(0))?.zip(Number::of(call.get_raw(second))?))
}

/// A quotient that was cut off leaves an error in the last bits, so that `7.61 / 30 * 15` would just miss 3.805.
fn nearby_decimal(real: f64) -> f64 {
    let is_near = |near: &f64| near.to_bits().abs_diff(real.to_bits()) <= 2;
    format!("{real:.13e}").parse().ok().filter(is_near).unwrap_or(real)
}

#[derive(Clone, Copy)]
enum Number {
    Integer(i64),
    Real(f64),
}

impl Number {
    fn of(value: ValueRef<'_>) -> rusqlite::Result<Option<Self>> {
        let text = match value {
            ValueRef::Null => return Ok(None),
            ValueRef::Integer(integer) => return Ok(Some(Self::Integer(integer))),
            ValueRef::Real(real) => return Ok(Some(Self::Real(real))),
            ValueRef::Text(text) | ValueRef::Blob(text) => String::from_utf8_lossy(text.trim_ascii()),
        };
        let real = || text.parse().ok().filter(|real: &f64| real.is_finite()).map(Self::Real);
        let refusal =
            || Error::new(Class::Value, format!("cannot compute with {}: it is not a number", Error::excerpt(&text)));
        let number = text.parse().map(Self::Integer).ok().or_else(real);
        number.map(Some).ok_or_else(|| rusqlite::Error::UserFunctionError(refusal().into()))
    }

    fn double(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Real(real) => real,
        }
    }

    fn decimal(self) -> Option<Decimal> {
        match self {
            Self::Integer(integer) => Some(Decimal { unscaled: integer.into(), scale: 0 }),
            Self::Real(real) => (0..=f64::DIGITS).find_map(|scale| {
                let unscaled = (real * 10i64.pow(scale) as f64).round() as i64;
                (short_as_double(unscaled, scale as u8)? == real).then(|| Decimal { unscaled: unscaled.into(), scale })
            }),
        }
    }

    fn operate(self, sign: u8, other: Self) -> Option<Self> {
        if sign == b'/' && other.double() == 0.0 {
            return None;
        }
        let whole = match (self, sign, other) {
            (Self::Integer(one), b'+', Self::Integer(other)) => one.checked_add(other),
            (Self::Integer(one), b'-', Self::Integer(other)) => one.checked_sub(other),
            (Self::Integer(one), b'*', Self::Integer(other)) => one.checked_mul(other),
            (Self::Integer(one), _, Self::Integer(other)) => one.checked_div(other),
            _ => None,
        };
        let exact = || self.decimal()?.operate(sign, other.decimal()?);
        let inexact = || match sign {
            b'+' => self.double() + other.double(),
            b'-' => self.double() - other.double(),
            b'*' => self.double() * other.double(),
            _ => self.double() / other.double(),
        };
        Some(whole.map_or_else(|| Self::Real(exact().unwrap_or_else(|| nearby_decimal(inexact()))), Self::Integer))
    }

    /// A half goes away from zero.
    fn round(self, scale: u32) -> f64 {
        let Some(exact) = self.decimal() else {
            return format!("{:.*}", scale as usize, self.double()).parse().unwrap_or(self.double());
        };
        let unit = 10i128.pow(exact.scale.saturating_sub(scale));
        let unscaled = (exact.unscaled + exact.unscaled.signum() * (unit / 2)) / unit;
        Decimal { unscaled, scale: scale.min(exact.scale) }.double()
    }
}

impl ToSql for Number {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(match *self {
            Self::Integer(integer) => integer.into(),
            Self::Real(real) => real.into(),
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Decimal {
    unscaled: i128,
    scale: u32,
}

impl Decimal {
    fn at(self, scale: u32) -> Option<i128> {
        self.unscaled.checked_mul(10i128.pow(scale - self.scale))
    }

    /// `times` is 1 or -1.
    fn plus(self, times: i8, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        Some(Self { unscaled: self.at(scale)?.checked_add(other.at(scale)? * i128::from(times))?, scale })
    }

    fn operate(self, sign: u8, other: Self) -> Option<f64> {
        let scale = self.scale.max(other.scale);
        Some(match sign {
            b'+' => self.plus(1, other)?.double(),
            b'-' => self.plus(-1, other)?.double(),
            b'*' => {
                Self { unscaled: self.unscaled.checked_mul(other.unscaled)?, scale: self.scale + other.scale }.double()
            }
            _ => self.at(scale)? as f64 / other.at(scale)? as f64,
        })
    }

    fn double(self) -> f64 {
        let Self { unscaled, scale } = self;
        let short = i64::try_from(unscaled).ok().filter(|_| scale <= f64::DIGITS);
        short
            .and_then(|unscaled| short_as_double(unscaled, scale as u8))
            .unwrap_or_else(|| format!("{unscaled}e-{scale}").parse().expect("it is spelt as a number"))
    }
}

enum Summary {
    Sum,
    /// A sum that is never NULL or an integer.
    Total,
    Average,
}

#[derive(Default)]
struct Total {
    count: i64,
    /// How many of them are no integers.
    reals: i64,
    exact: Decimal,
    /// Of the doubles that are no decimals, and what adding them has rounded off.
    rest: (f64, f64),
}

impl Total {
    fn add(&mut self, times: i8, number: Number) {
        self.count += i64::from(times);
        self.reals += i64::from(times) * i64::from(matches!(number, Number::Real(_)));
        if let Some(exact) = number.decimal().and_then(|decimal| self.exact.plus(times, decimal)) {
            return self.exact = exact;
        }
        let (before, added) = (self.rest.0, number.double() * f64::from(times));
        let (large, small) = if before.abs() > added.abs() { (before, added) } else { (added, before) };
        let sum = before + added;
        self.rest = (sum, self.rest.1 + if sum.is_finite() { (large - sum) + small } else { 0.0 });
    }

    fn double(&self) -> f64 {
        let (exact, rest) = (self.exact.double(), self.rest.0 + self.rest.1);
        if rest == 0.0 { exact } else { nearby_decimal(exact + rest) }
    }
}

impl Aggregate<Total, Option<Number>> for Summary {
    fn init(&self, _: &mut Context<'_>) -> rusqlite::Result<Total> {
        Ok(Total::default())
    }

    fn step(&self, call: &mut Context<'_>, total: &mut Total) -> rusqlite::Result<()> {
        Number::of(call.get_raw(0)).map(|number| number.into_iter().for_each(|number| total.add(1, number)))
    }

    fn finalize(&self, _: &mut Context<'_>, mut total: Option<Total>) -> rusqlite::Result<Option<Number>> {
        self.value(total.as_mut())
    }
}

impl WindowAggregate<Total, Option<Number>> for Summary {
    fn value(&self, total: Option<&mut Total>) -> rusqlite::Result<Option<Number>> {
        let Some(total) = total.filter(|total| total.count > 0) else {
            return Ok(matches!(self, Self::Total).then_some(Number::Real(0.0)));
        };
        match self {
            Self::Average => Ok(Number::Real(total.double()).operate(b'/', Number::Integer(total.count))),
            Self::Sum if total.reals == 0 => match (total.exact.unscaled / 10i128.pow(total.exact.scale)).try_into() {
                Ok(integer) => Ok(Some(Number::Integer(integer))),
                Err(_) => Err(rusqlite::Error::UserFunctionError("integer overflow".into())),
            },
            Self::Sum | Self::Total => Ok(Some(Number::Real(total.double()))),
        }
    }

    fn inverse(&self, call: &mut Context<'_>, total: &mut Total) -> rusqlite::Result<()> {
        Number::of(call.get_raw(0)).map(|number| number.into_iter().for_each(|number| total.add(-1, number)))
    }
}
