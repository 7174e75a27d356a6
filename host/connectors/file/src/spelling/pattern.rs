//! Java's date patterns, as ODI's models have them, read and written by chrono.

use chrono::format::{Item, Parsed, StrftimeItems};
use eltra_connector::temporal::{self, Clock, Moment, SECOND};
use eltra_connector::{Cell, Class, Error, Result};
use eltra_sql::{Column, Type};

use super::date::full_year;
use crate::options::{Options, option};

pub(crate) struct Pattern {
    pub(crate) text: String,
    items: Vec<Item<'static>>,
    written: Vec<Item<'static>>,
}

impl Pattern {
    /// That of a column whose values have this type.
    pub(crate) fn of(column: &Column, ty: Type, options: &Options) -> Result<Option<Self>> {
        let shared = options.date_format.as_deref().filter(|_| ty.is_calendar());
        option(&column.facts, "format")
            .or(shared)
            .map(Self::new)
            .transpose()
            .map_err(|error| error.in_column(&column.name))
    }

    pub(crate) fn new(text: &str) -> Result<Self> {
        let invalid = |why: &str| {
            let error = Error::new(Class::Statement, format!("the date format '{text}' {why}"));
            error.with_fix("write it as in Java, such as 'dd/MM/yyyy HH:mm:ss'")
        };
        let (mut format, mut letters) = (String::new(), String::new());
        for (position, part) in text.split('\'').enumerate() {
            if position % 2 == 1 {
                format += &if part.is_empty() { "'".into() } else { part.replace('%', "%%") };
                continue;
            }
            for run in part.chars().collect::<Vec<_>>().chunk_by(char::eq) {
                letters.push(run[0]);
                match directive(run[0], run.len()) {
                    Some(directive) => format += directive,
                    None if run[0].is_ascii_alphabetic() => {
                        return Err(invalid(&format!("has no field `{}`", String::from_iter(run))));
                    }
                    None => format += &String::from_iter(run).replace('%', "%%"),
                }
            }
        }
        if letters.contains('h') != letters.contains('a') {
            return Err(invalid("needs `HH` for the hours of a day, or `hh` together with `a`"));
        }
        if letters.contains('m') && !letters.contains(['H', 'h']) {
            return Err(invalid("has minutes, `mm`, but no hours; the month is `MM`"));
        }
        let items = |format: &str| StrftimeItems::new(format).parse_to_owned().map_err(|_| invalid("cannot be read"));
        // A zone or a name is read in any spelling, and written in the one that the letters ask for.
        let written = format.replace("%#z", if text.contains("XXX") { "%:z" } else { "%z" });
        Ok(Self {
            text: text.into(),
            items: items(&format.replace("%b", "%B").replace("%a", "%A"))?,
            written: items(&written)?,
        })
    }

    /// With no day, the day is the first of the month.
    pub(crate) fn read(&self, text: &str) -> Option<Moment> {
        let parsed = self.parse(text)?;
        let (month, day) = (parsed.month()?, parsed.day().unwrap_or(1));
        // `yyyy` over `80` is a wrong format, not a date in the Roman Empire.
        let long = parsed.year().filter(|year| *year >= 100 || text.contains(&format!("{year:04}")));
        let year = long.or_else(|| parsed.year_mod_100().map(|short| full_year(short, month, day)))?;
        Some(Moment { day: temporal::day(year, month, day)?, clock: clock(&parsed) })
    }

    pub(crate) fn read_time(&self, text: &str) -> Option<Clock> {
        clock(&self.parse(text)?)
    }

    /// `None` unless the text reads back as the same value.
    pub(crate) fn write(&self, cell: Cell<'_>) -> Option<String> {
        let micros = match cell {
            Cell::Date(day) => i64::from(day).checked_mul(temporal::DAY)?,
            Cell::Time(micros) | Cell::Timestamp(micros) | Cell::Instant(micros) => micros,
            _ => return None,
        };
        let mut text = String::new();
        chrono::DateTime::from_timestamp_micros(micros)?
            .format_with_items(self.written.iter())
            .write_to(&mut text)
            .ok()?;
        let read = match cell {
            Cell::Time(_) => self.read_time(&text)?.micros,
            _ => self
                .read(&text)
                .map(|Moment { day, clock }| i64::from(day) * temporal::DAY + clock.unwrap_or_default().micros)?,
        };
        (read == micros).then_some(text)
    }

    fn parse(&self, text: &str) -> Option<Parsed> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, self.items.iter()).ok()?;
        (parsed.second() != Some(60)).then_some(parsed)
    }
}

fn clock(parsed: &Parsed) -> Option<Clock> {
    let hour = parsed.hour_div_12()? * 12 + parsed.hour_mod_12()?;
    let seconds = hour * 3600 + parsed.minute().unwrap_or(0) * 60 + parsed.second().unwrap_or(0);
    let nanos = parsed.nanosecond().unwrap_or(0);
    let micros = i64::from(seconds) * SECOND + i64::from(nanos / 1000);
    Some(Clock { micros, offset: parsed.offset(), finer: !nanos.is_multiple_of(1000) })
}

fn directive(letter: char, count: usize) -> Option<&'static str> {
    Some(match (letter, count) {
        ('y', 2) => "%y",
        ('y', _) => "%Y",
        ('M', 1) => "%-m",
        ('M', 2) => "%m",
        ('M', 3) => "%b",
        ('M', _) => "%B",
        ('d', 1) => "%-d",
        ('d', _) => "%d",
        ('E', ..=3) => "%a",
        ('E', _) => "%A",
        ('H', 1) => "%-H",
        ('H', _) => "%H",
        ('h', 1) => "%-I",
        ('h', _) => "%I",
        ('a', _) => "%p",
        ('m', _) => "%M",
        ('s', _) => "%S",
        ('S', 3) => "%3f",
        ('S', 6) => "%6f",
        ('S', 9) => "%9f",
        ('X' | 'Z', _) => "%#z",
        _ => return None,
    })
}
