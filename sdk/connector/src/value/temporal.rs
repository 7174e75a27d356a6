//! Dates and times: read from text and moved between types, with no regard to the host's zone.

use std::fmt;

use chrono::{Datelike, NaiveDate};
use eltra_sql::Type;

use super::{Cell, Misfit};

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;

/// The Gregorian calendar repeats after this many days, which are 400 years.
const ERA: i64 = 146_097;

/// The days since 1970, if there is such a date.
#[inline]
pub fn day(year: i32, month: u32, day: u32) -> Option<i32> {
    NaiveDate::from_ymd_opt(year, month, day).map(|date| date.to_epoch_days())
}

/// Reads exactly `2024-01-31`.
#[inline]
pub fn parse_date(text: &[u8]) -> Option<i32> {
    match text {
        [year @ .., b'-', m1, m2, b'-', d1, d2] if year.len() == 4 => {
            day(digits(year).filter(|year| *year > 0)? as i32, digits(&[*m1, *m2])?, digits(&[*d1, *d2])?)
        }
        _ => None,
    }
}

#[inline]
fn digits(text: &[u8]) -> Option<u32> {
    text.iter().try_fold(0, |number, byte| byte.is_ascii_digit().then(|| number * 10 + u32::from(byte - b'0')))
}

/// A day, perhaps with a time and a zone, as text gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub day: i32,
    pub clock: Option<Clock>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    /// Since midnight.
    pub micros: i64,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
    /// Whether the text had digits below the microsecond that were not zero.
    pub finer: bool,
}

impl Moment {
    /// Reads ISO 8601, with a space or a `T`.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        let (date, rest) = text.split_at_checked(10)?;
        Self::with_time(parse_date(date.as_bytes())?, rest)
    }

    /// Reads a year before Christ or after 9999, as a [`Cell`] spells it.
    pub fn parse_distant(text: &str) -> Option<Self> {
        let (year, rest) = text.strip_suffix(" BC").unwrap_or(text).split_once('-')?;
        let year =
            digits(Some(year).filter(|year| (4..=7).contains(&year.len()))?.as_bytes()).filter(|year| *year > 0)?;
        let year = if text.ends_with(" BC") { 1 - i64::from(year) } else { year.into() };
        let near = Self::parse(&format!("{}-{rest}", 2000 + year.rem_euclid(400)))?;
        let day = i64::from(near.day) + (year.div_euclid(400) - 5) * ERA;
        let fits = near.clock.is_none() || day.abs() + 2 < i64::MAX / DAY;
        Some(Self { day: day.try_into().ok().filter(|_| fits)?, ..near })
    }

    /// Reads what follows a date: nothing, or a time.
    #[inline]
    pub fn with_time(day: i32, rest: &str) -> Option<Self> {
        if rest.is_empty() {
            return Some(Self { day, clock: None });
        }
        let time = rest.strip_prefix([' ', 'T', ','])?.trim_start();
        Some(Self { day, clock: Some(Clock::parse(time)?) })
    }

    /// The value for a column of type `ty`, which [`convert`](super::convert) may still refuse.
    #[inline]
    pub fn cell(self, ty: Type) -> Result<Cell<'static>, Misfit> {
        let Some(clock) = self.clock else { return Ok(Cell::Date(self.day)) };
        let wall = i64::from(self.day) * DAY + clock.micros;
        match (clock.offset, ty) {
            _ if clock.finer => Err(FINER),
            (Some(offset), Type::TimestampTz { .. }) => Ok(Cell::Instant(wall - i64::from(offset) * SECOND)),
            (None | Some(0), _) => Ok(Cell::Timestamp(wall)),
            (Some(_), _) => Err("its time zone would be lost"),
        }
    }
}

const FINER: Misfit = "its fraction of a second would be rounded";

impl Clock {
    /// Reads `9:05`, `09:05:30.25`, `9:05 PM`, and any of them with a zone such as `Z` or `+02:00`.
    pub fn parse(text: &str) -> Option<Self> {
        let (hour, rest) = text.split_once(':').filter(|(hour, _)| matches!(hour.len(), 1 | 2))?;
        let mut hour = digits(hour.as_bytes())?;
        let (minute, mut rest) = sixtieths(rest)?;
        let (mut second, mut fraction) = (0, "");
        if let Some(more) = rest.strip_prefix(':') {
            (second, rest) = sixtieths(more)?;
            if let Some(more) = rest.strip_prefix(['.', ',']) {
                (fraction, rest) = more.split_at(more.bytes().take_while(u8::is_ascii_digit).count());
            }
        }
        rest = rest.trim_start();
        if let Some((half, more)) = rest.split_at_checked(2)
            && let Some(afternoon) = ["am", "pm"].iter().position(|name| name.eq_ignore_ascii_case(half))
        {
            hour = (1..=12).contains(&hour).then(|| hour % 12 + 12 * afternoon as u32)?;
            rest = more.trim_start();
        }
        let (kept, finer) = fraction.split_at(fraction.len().min(6));
        let below_second = digits(kept.as_bytes())? * 10u32.pow(6 - kept.len() as u32);
        let micros = i64::from(hour * 3600 + minute * 60 + second) * SECOND + i64::from(below_second);
        let offset = if rest.is_empty() { None } else { Some(parse_offset(rest)?) };
        (micros <= DAY).then(|| Self { micros, offset, finer: finer.bytes().any(|digit| digit != b'0') })
    }
}

fn sixtieths(text: &str) -> Option<(u32, &str)> {
    let (two, rest) = text.split_at_checked(2)?;
    Some((digits(two.as_bytes()).filter(|number| *number < 60)?, rest))
}

/// Reads `Z`, `UTC`, `+02`, `+0200` or `+02:00` as seconds east of UTC.
pub fn parse_offset(text: &str) -> Option<i32> {
    if matches!(text, "Z" | "z" | "UTC" | "GMT") {
        return Some(0);
    }
    let (hours, rest) = sixtieths(text.strip_prefix(['+', '-'])?).filter(|(hours, _)| *hours < 24)?;
    let (minutes, rest) = if rest.is_empty() { (0, "") } else { sixtieths(rest.strip_prefix(':').unwrap_or(rest))? };
    let seconds = (hours * 3600 + minutes * 60) as i32;
    rest.is_empty().then_some(if text.starts_with('-') { -seconds } else { seconds })
}

pub(super) fn convert(cell: Cell<'_>, ty: Type) -> Result<Cell<'static>, Misfit> {
    let checked = |micros: i64, precision: u8| match Type::MICROSECONDS.saturating_sub(precision) {
        0 => Ok(micros),
        dropped if micros % 10i64.pow(dropped.into()) == 0 => Ok(micros),
        _ => Err(FINER),
    };
    match (cell, ty) {
        (Cell::Text(text), Type::Time { precision }) => match Clock::parse(text.trim()) {
            Some(Clock { finer: true, .. }) => Err(FINER),
            Some(Clock { micros, offset: None, .. }) => checked(micros, precision).map(Cell::Time),
            _ => Err("it is not a time of day"),
        },
        (Cell::Time(micros), Type::Time { precision }) => checked(micros, precision).map(Cell::Time),
        (_, Type::Time { .. }) => Err("it is not a time of day"),
        (Cell::Text("infinity"), _) => Ok(Cell::Endless { past: false }),
        (Cell::Text("-infinity"), _) => Ok(Cell::Endless { past: true }),
        (Cell::Text(text), _) => convert(Moment::parse(text.trim()).ok_or("it is not a date")?.cell(ty)?, ty),
        (Cell::Endless { past }, _) => Ok(Cell::Endless { past }),
        (Cell::Date(day), Type::Date) => Ok(Cell::Date(day)),
        (Cell::Date(day), _) => convert(Cell::Timestamp(DAY.checked_mul(day.into()).ok_or("it is out of range")?), ty),
        (Cell::Timestamp(micros) | Cell::Instant(micros), _) => match ty {
            Type::Timestamp { precision } => checked(micros, precision).map(Cell::Timestamp),
            Type::TimestampTz { precision } => checked(micros, precision).map(Cell::Instant),
            _ if micros % DAY == 0 => Ok(Cell::Date((micros / DAY) as i32)),
            _ => Err("its time of day would be lost"),
        },
        _ => Err("it is not a date"),
    }
}

/// The year, month and day. Year 0 is 1 BC.
#[inline]
fn civil(days: i64) -> (i64, u32, u32) {
    // Engines reach further than chrono does, so only the place within an era is asked of it.
    let date = NaiveDate::from_epoch_days(days.rem_euclid(ERA) as i32).unwrap_or_default();
    (i64::from(date.year()) + days.div_euclid(ERA) * 400, date.month(), date.day())
}

/// Spells a day as `2024-01-31`, if it is in the years 1 to 9999.
#[inline]
pub fn iso_date(days: i64) -> Option<[u8; 10]> {
    let (year @ 1..=9999, month, day) = civil(days) else { return None };
    let pair = |number: u32| [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8];
    let ([c1, c2], [y1, y2], [m1, m2], [d1, d2]) =
        (pair(year as u32 / 100), pair(year as u32 % 100), pair(month), pair(day));
    Some([c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2])
}

/// Returns false, having written nothing, outside the years of [`iso_date`].
#[inline]
pub(super) fn spell_timestamp(micros: i64, out: &mut Vec<u8>) -> bool {
    let Some(date) = iso_date(micros.div_euclid(DAY)) else { return false };
    let (seconds, mut fraction) = (micros.rem_euclid(DAY) / SECOND, micros.rem_euclid(SECOND));
    out.extend_from_slice(&date);
    for (before, number) in [(b' ', seconds / 3600), (b':', seconds / 60 % 60), (b':', seconds % 60)] {
        out.extend_from_slice(&[before, b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]);
    }
    out.extend((fraction > 0).then_some(b'.'));
    while fraction > 0 {
        out.push(b'0' + (fraction * 10 / SECOND) as u8);
        fraction = fraction * 10 % SECOND;
    }
    true
}

pub(super) fn write_timestamp(out: &mut fmt::Formatter<'_>, micros: i64, zone: &str) -> fmt::Result {
    write_moment(out, micros.div_euclid(DAY), Some(micros.rem_euclid(DAY)), zone)
}

pub(super) fn write_moment(out: &mut fmt::Formatter<'_>, days: i64, clock: Option<i64>, zone: &str) -> fmt::Result {
    let (year, month, day) = civil(days);
    let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
    write!(out, "{year:04}-{month:02}-{day:02}")?;
    if let Some(micros) = clock {
        out.write_str(" ")?;
        write_clock(out, micros)?;
    }
    write!(out, "{zone}{era}")
}

pub(super) fn write_clock(out: &mut fmt::Formatter<'_>, micros: i64) -> fmt::Result {
    let seconds = micros / SECOND;
    write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    match micros % SECOND {
        0 => Ok(()),
        fraction => write!(out, ".{}", format!("{fraction:06}").trim_end_matches('0')),
    }
}
