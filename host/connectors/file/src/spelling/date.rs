//! Dates with their day, month and year in any usual order.

use std::sync::LazyLock;

use chrono::{Datelike, Month, NaiveDate, Utc};
use eltra_connector::temporal::{self, Moment};

use super::Reading;

/// A two-digit year falls within this many years before today, and the rest of a century after.
const YEARS_BACK: i32 = 80;

static TODAY: LazyLock<NaiveDate> = LazyLock::new(|| Utc::now().date_naive());

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    Dmy,
    Mdy,
    Ymd,
}

impl Reading for Order {
    const ALL: &[Self] = &[Self::Dmy, Self::Mdy, Self::Ymd];
}

impl Order {
    /// A date that shows its own order, by a month's name or a leading year of four digits, reads the same under all.
    pub(crate) fn read(self, text: &str) -> Option<Moment> {
        let (first, rest) = word(text)?;
        let separator = rest.chars().next().filter(|separator| matches!(separator, '-' | '/' | '.' | ' '))?;
        let (second, rest) = word(rest[1..].trim_start())?;
        let rest = rest.strip_prefix(separator).or_else(|| rest.strip_prefix([',', ' ']))?;
        let (third, time) = word(rest.trim_start())?;
        let is_name = |part: &str| part.starts_with(|letter: char| letter.is_ascii_alphabetic());
        let (year, month, day) = match self {
            _ if first.len() == 4 && !is_name(first) => (first, second, third),
            _ if is_name(first) => (third, first, second),
            _ if is_name(second) => (third, second, first),
            _ if separator == ' ' => return None,
            // Nobody writes a short year first with dots, and `1.2.10` is a version.
            _ if separator == '.' && third.len() == 2 && (self == Self::Ymd || first.len() + second.len() < 4) => {
                return None;
            }
            Self::Dmy => (third, second, first),
            Self::Mdy => (third, first, second),
            Self::Ymd => (first, second, third),
        };
        let small = |part: &str| part.parse().ok().filter(|_| part.len() <= 2);
        let month = if is_name(month) { month.parse::<Month>().ok()?.number_from_month() } else { small(month)? };
        let day = small(day)?;
        let year = match (year.len(), year.parse().ok()?) {
            (2, short) => full_year(short, month, day),
            (4, year @ 1..) => year,
            _ => return None,
        };
        Moment::with_time(temporal::day(year, month, day)?, time)
    }

    /// A `format` that reads `example` in this order.
    pub(crate) fn pattern(self, example: &str) -> String {
        let (date, time) = example.split_once([' ', 'T']).unwrap_or((example, ""));
        let separator = date.matches(['-', '/', '.']).next().unwrap_or("/");
        let year = if date.split(separator).any(|part| part.len() == 4) { "yyyy" } else { "yy" };
        let parts = match self {
            Self::Dmy => ["dd", "MM", year],
            Self::Mdy => ["MM", "dd", year],
            Self::Ymd => [year, "MM", "dd"],
        };
        parts.join(separator) + ["", " HH:mm", " HH:mm:ss"][time.matches(':').count().min(2)]
    }
}

/// Splits off the digits or the letters that the text starts with.
fn word(text: &str) -> Option<(&str, &str)> {
    let numeral = text.as_bytes().first()?.is_ascii_digit();
    let length = text
        .bytes()
        .take_while(|byte| if numeral { byte.is_ascii_digit() } else { byte.is_ascii_alphabetic() })
        .count();
    (length > 0).then(|| text.split_at(length))
}

pub(super) fn full_year(short: i32, month: u32, day: u32) -> i32 {
    let earliest = (TODAY.year() - YEARS_BACK, TODAY.month(), TODAY.day());
    let year = earliest.0 - earliest.0 % 100 + short;
    if (year, month, day) < earliest { year + 100 } else { year }
}
