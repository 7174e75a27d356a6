//! Numbers: read from text and moved between types without rounding.

use std::fmt::{self, LowerExp};
use std::str::FromStr;

use eltra_sql::Type;

use super::{Cell, Misfit};

const NOT_A_NUMBER: Misfit = "it is not a number";
const TOO_LARGE: Misfit = "it is out of range";
const ROUNDED: Misfit = "it would be rounded";

/// Bounds the digits that a short text can stand for. A double needs 324.
const LARGEST_EXPONENT: i32 = 1000;
/// A double keeps every decimal with fewer digits than this has.
const SAFE_IN_DOUBLE: u64 = 10u64.pow(f64::DIGITS);

const POWERS_OF_TEN: [i64; 19] = {
    let mut powers = [1; 19];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Reads `12` or `-12.50`, of up to 18 digits. This is the fast path of [`parse`].
#[inline(always)]
pub fn parse_short(text: &str) -> Option<Cell<'static>> {
    let (negative, digits) = match text.as_bytes() {
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if digits.len() > 18 || !digits.last()?.is_ascii_digit() {
        return None;
    }
    let (mut magnitude, mut scale) = (0, 0);
    for (position, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => magnitude = magnitude * 10 + i64::from(byte - b'0'),
            b'.' if scale == 0 => scale = digits.len() - position - 1,
            _ => return None,
        }
    }
    let unscaled = if negative { -magnitude } else { magnitude };
    Some(if scale == 0 { Cell::Integer(unscaled) } else { Cell::Decimal { unscaled, scale: scale as u8 } })
}

/// Reads a number of any size with a decimal point and an exponent, or NaN or an infinity.
pub fn parse<'a>(text: &str, scratch: &'a mut String) -> Option<Cell<'a>> {
    if let Some(short) = parse_short(text) {
        return Some(short);
    }
    if text.ends_with(|last: char| last.is_ascii_alphabetic()) {
        return text.parse().ok().map(Cell::Double);
    }
    *scratch = Digits::parse(text)?.to_string();
    Some(scratch.parse().map(Cell::Integer).ok().or_else(|| parse_short(scratch)).unwrap_or(Cell::Numeric(scratch)))
}

/// The double that reads back as exactly this decimal, if there is one.
pub fn as_double(cell: Cell<'_>) -> Option<f64> {
    match cell {
        Cell::Integer(integer) if let Some(double) = short_as_double(integer, 0) => Some(double),
        Cell::Decimal { unscaled, scale } if let Some(double) = short_as_double(unscaled, scale) => Some(double),
        _ => {
            let text = cell.to_string();
            let double: f64 = text.parse().ok()?;
            Digits::parse(&text)?.same_value(&Digits::parse(&double.to_string())?).then_some(double)
        }
    }
}

/// The fast path of [`as_double`]. Both operands are exact, so the quotient is the nearest double.
#[inline(always)]
pub fn short_as_double(unscaled: i64, scale: u8) -> Option<f64> {
    (unscaled.unsigned_abs() < SAFE_IN_DOUBLE).then(|| unscaled as f64 / POWERS_OF_TEN[usize::from(scale)] as f64)
}

#[inline(always)]
pub(super) fn has_at_most(digits: u16, unscaled: i64) -> bool {
    POWERS_OF_TEN.get(usize::from(digits)).is_none_or(|limit| unscaled.unsigned_abs() < *limit as u64)
}

/// The digits of a short number that has only to gain zeros to be a `ty`, which is a decimal.
#[inline(always)]
pub(crate) fn rescale(cell: Cell<'_>, ty: Type) -> Option<i64> {
    let (unscaled, from) = match cell {
        Cell::Integer(integer) => (integer, 0),
        Cell::Decimal { unscaled, scale } => (unscaled, scale),
        _ => return None,
    };
    let Type::Decimal { precision, scale: scale @ 0..=18 } = ty else { return None };
    let unscaled = unscaled.checked_mul(*POWERS_OF_TEN.get((scale as usize).checked_sub(from.into())?)?)?;
    has_at_most(precision, unscaled).then_some(unscaled)
}

pub(super) fn convert<'a>(cell: Cell<'a>, ty: Type, scratch: &'a mut String) -> Result<Cell<'a>, Misfit> {
    match (cell, ty) {
        (Cell::Boolean(truth), _) => super::convert(Cell::Integer(truth.into()), ty, scratch),
        (_, Type::Decimal { scale, .. }) if let Some(unscaled) = rescale(cell, ty) => {
            Ok(Cell::Decimal { unscaled, scale: scale as u8 })
        }
        (Cell::Real(real), Type::Double) => Ok(Cell::Double(real.into())),
        (Cell::Double(double), Type::Real) if f64::from(double as f32) == double => Ok(Cell::Real(double as f32)),
        (Cell::Integer(_) | Cell::Decimal { .. }, Type::Double) if let Some(double) = as_double(cell) => {
            Ok(Cell::Double(double))
        }
        (Cell::Text(text) | Cell::Numeric(text), _) => convert_text(text.trim(), ty, scratch),
        (Cell::Integer(_) | Cell::Decimal { .. } | Cell::Real(_) | Cell::Double(_), _) => {
            convert_text(&cell.to_string(), ty, scratch)
        }
        _ => Err(NOT_A_NUMBER),
    }
}

fn convert_text<'a>(text: &str, ty: Type, scratch: &'a mut String) -> Result<Cell<'a>, Misfit> {
    match ty {
        Type::Real => return to_float(text).map(Cell::Real),
        Type::Double => return to_float(text).map(Cell::Double),
        _ => {}
    }
    let Some(digits) = Digits::parse(text) else {
        return match (parse(text, scratch).ok_or(NOT_A_NUMBER)?, ty) {
            (special, Type::Numeric) => Ok(special),
            (Cell::Double(nan), Type::Decimal { .. }) if nan.is_nan() => Ok(Cell::Double(nan)),
            _ => Err(TOO_LARGE),
        };
    };
    let (whole, fraction) = digits.extent();
    match ty {
        Type::Numeric => parse(text, scratch).ok_or(NOT_A_NUMBER),
        Type::Decimal { scale, .. } if fraction > i64::from(scale) => Err(ROUNDED),
        Type::Decimal { precision, scale } if whole > i64::from(precision) - i64::from(scale) => Err(TOO_LARGE),
        Type::Decimal { precision, scale } => {
            let digits = digits.with_scale(scale.max(0).into());
            match digits.unscaled().filter(|_| precision <= 18 && (0..=18).contains(&scale)) {
                Some(unscaled) => Ok(Cell::Decimal { unscaled, scale: scale as u8 }),
                None => parse(&digits.to_string(), scratch).ok_or(NOT_A_NUMBER),
            }
        }
        _ if fraction > 0 => Err(ROUNDED),
        _ => {
            let in_range = |integer: &i64| match ty {
                Type::SmallInt => i16::try_from(*integer).is_ok(),
                Type::Integer => i32::try_from(*integer).is_ok(),
                _ => true,
            };
            digits.with_scale(0).unscaled().filter(in_range).map(Cell::Integer).ok_or(TOO_LARGE)
        }
    }
}

/// A float holds a decimal if, printed with as many digits, it gives that decimal back.
fn to_float<F: FromStr + LowerExp>(text: &str) -> Result<F, Misfit> {
    let float: F = text.parse().map_err(|_| NOT_A_NUMBER)?;
    let Some(digits) = Digits::parse(text) else {
        return if text.ends_with(|last: char| last.is_ascii_alphabetic()) { Ok(float) } else { Err(TOO_LARGE) };
    };
    let decimals = digits.significant().len().clamp(1, usize::from(u16::MAX)) - 1;
    let gives_it_back = |printed: String| Digits::parse(&printed).map(|printed| printed.same_value(&digits));
    match gives_it_back(format!("{float:e}")).ok_or(TOO_LARGE)?
        || gives_it_back(format!("{float:.decimals$e}")) == Some(true)
    {
        true => Ok(float),
        false => Err(ROUNDED),
    }
}

pub(super) fn write_decimal(out: &mut fmt::Formatter<'_>, unscaled: i64, scale: u8) -> fmt::Result {
    let (magnitude, one) = (unscaled.unsigned_abs(), POWERS_OF_TEN[usize::from(scale)] as u64);
    write!(out, "{}{}", if unscaled < 0 { "-" } else { "" }, magnitude / one)?;
    if scale == 0 { Ok(()) } else { write!(out, ".{:0width$}", magnitude % one, width = scale.into()) }
}

#[inline(always)]
pub(super) fn spell_decimal(unscaled: i64, scale: u8, out: &mut Vec<u8>) {
    // Room for a sign, a point and 19 digits, which are written from the last.
    let (mut text, mut start, mut rest) = ([b'-'; 21], 21, unscaled.unsigned_abs());
    let mut put = |byte: u8| {
        start -= 1;
        text[start] = byte;
    };
    for place in 1.. {
        put(b'0' + (rest % 10) as u8);
        rest /= 10;
        if place == scale {
            put(b'.');
        } else if place > scale && rest == 0 {
            break;
        }
    }
    out.extend_from_slice(&text[start - usize::from(unscaled < 0)..]);
}

/// A decimal of any size: `digits` / 10^`scale`.
struct Digits {
    negative: bool,
    /// With no leading zero, so empty for zero.
    digits: String,
    scale: i64,
}

impl Digits {
    fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent = exponent.parse().ok().filter(|power| (-LARGEST_EXPONENT..=LARGEST_EXPONENT).contains(power))?;
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = [whole, fraction].concat();
        (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| Self {
            negative: mantissa.starts_with('-'),
            digits: digits.trim_start_matches('0').into(),
            scale: fraction.len() as i64 - i64::from(exponent),
        })
    }

    fn significant(&self) -> &str {
        self.digits.trim_end_matches('0')
    }

    /// How far the significant digits reach before the point and after it.
    fn extent(&self) -> (i64, i64) {
        if self.digits.is_empty() {
            return (i64::MIN, i64::MIN);
        }
        let whole = self.digits.len() as i64 - self.scale;
        (whole, self.significant().len() as i64 - whole)
    }

    fn same_value(&self, other: &Self) -> bool {
        self.significant() == other.significant() && self.extent() == other.extent()
    }

    /// Adds or drops trailing zeros.
    fn with_scale(&self, scale: i64) -> Self {
        let length = if self.digits.is_empty() { 0 } else { self.digits.len() as i64 - self.scale + scale };
        let digits = self.digits.chars().chain(std::iter::repeat('0')).take(length.max(0) as usize).collect();
        Self { digits, scale, ..*self }
    }

    fn unscaled(&self) -> Option<i64> {
        format!("{}0{}", if self.negative { "-" } else { "" }, self.digits).parse().ok()
    }
}

impl fmt::Display for Digits {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { negative, digits, scale } = self.with_scale(self.scale.max(0));
        let sign = if negative && !digits.is_empty() { "-" } else { "" };
        let padded = "0".repeat((scale as usize + 1).saturating_sub(digits.len())) + &digits;
        let (whole, fraction) = padded.split_at(padded.len() - scale as usize);
        write!(out, "{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
    }
}
