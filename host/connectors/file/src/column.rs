//! Makes values of one column's text, under the readings that the column still has open.

use std::sync::atomic::{AtomicU8, Ordering};

use eltra_connector::temporal::{self, Moment};
use eltra_connector::{Cell, Class, ColumnBuilder, Error, Result, convert, number};
use eltra_sql::{Column, Type};

use crate::fields::Fields;
use crate::options::{Options, option};
use crate::spelling::{Mark, Open, Order, Pattern, Reading};

/// Reads one column of a table. The threads of a scan share it.
pub(crate) struct ColumnReader {
    /// With the type that the text is read as: the model's, or else the one that the caller wants.
    column: Column,
    /// Whether the builder wants another type, so that this one is checked first.
    checks_type: bool,
    pattern: Option<Pattern>,
    open: AtomicU8,
}

/// One field of the records from some row on.
#[derive(Clone, Copy)]
pub(crate) struct Rest<'a> {
    pub(crate) of: &'a Fields<'a>,
    pub(crate) field: usize,
    pub(crate) from: usize,
}

/// Why a field was not added.
pub(crate) enum Stop {
    Refused(Error),
    /// The readings that are open disagree on it. The rest of the column may settle them.
    Ambiguous,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl ColumnReader {
    pub(crate) fn new(column: &Column, ty: Type, wanted: Type, options: &Options) -> Result<Self> {
        let shared_format = options.date_format.as_deref().filter(|_| ty.is_calendar());
        let pattern = option(&column.facts, "format").or(shared_format).map(Pattern::new).transpose();
        let open = match options.decimal {
            _ if !ty.is_number() => Open::all::<Order>(),
            Some(mark) => Open::only(mark),
            None => Open::all::<Mark>(),
        };
        Ok(Self {
            column: Column::new(&column.name, ty),
            checks_type: ty != wanted,
            pattern: pattern.map_err(|error| error.in_column(&column.name))?,
            open: AtomicU8::new(open.0),
        })
    }

    /// Adds the fields to the builder up to the first that cannot be added, and then gives its position and its text.
    pub(crate) fn read<'a>(&self, fields: Rest<'a>, builder: &mut ColumnBuilder) -> Result<(), (usize, &'a str, Stop)> {
        // A loop for each kind, each with its own short way for the usual spelling.
        let ty = self.column.ty;
        if ty.is_number() {
            self.read_with(fields, builder, |text| match number::parse_short(text)? {
                Cell::Decimal { .. } if self.open() != Open::only(Mark::Point) => None,
                cell => Some(cell),
            })
        } else if ty.is_calendar() && self.pattern.is_none() {
            self.read_with(fields, builder, |text| match temporal::parse_date(text.as_bytes()) {
                Some(day) => Some(Cell::Date(day)),
                None => Moment::parse(text)?.cell(ty).ok(),
            })
        } else if ty.is_text() || matches!(ty, Type::Any | Type::Other) {
            self.read_with(fields, builder, |text| Some(Cell::Text(text)))
        } else {
            self.read_with(fields, builder, |_| None)
        }
    }

    #[inline(always)]
    fn read_with<'a>(
        &self,
        fields: Rest<'a>,
        builder: &mut ColumnBuilder,
        usual: impl Fn(&'a str) -> Option<Cell<'a>>,
    ) -> Result<(), (usize, &'a str, Stop)> {
        let (mut spelt, mut converted) = (String::new(), String::new());
        for row in fields.from..fields.of.len() {
            let Some(text) = fields.of.get(row, fields.field) else {
                builder.push(Cell::Null).map_err(|error| (row, "", error.into()))?;
                continue;
            };
            let added = match usual(text) {
                Some(cell) => self.add(cell, builder, &mut converted).map_err(Stop::Refused),
                None => self.add_unusual(text.trim(), builder, &mut spelt, &mut converted),
            };
            added.map_err(|stop| (row, text.trim(), stop))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn add(&self, cell: Cell<'_>, builder: &mut ColumnBuilder, scratch: &mut String) -> Result<()> {
        if self.checks_type { self.check_and_add(cell, builder, scratch) } else { builder.push(cell) }
    }

    #[inline(never)]
    fn check_and_add(&self, cell: Cell<'_>, builder: &mut ColumnBuilder, scratch: &mut String) -> Result<()> {
        builder.push(convert(cell, self.column.ty, scratch).map_err(|why| Error::refused(cell, &self.column, why))?)
    }

    #[inline(never)]
    fn add_unusual(
        &self,
        text: &str,
        builder: &mut ColumnBuilder,
        spelt: &mut String,
        converted: &mut String,
    ) -> Result<(), Stop> {
        let bytes;
        let ty = self.column.ty;
        let cell = match (ty, &self.pattern) {
            // Programs that quote every field write `""` for a missing number.
            _ if text.is_empty() => Cell::Null,
            _ if ty.is_number() => self.number(text, spelt)?,
            _ if ty.is_calendar() => self.moment(text)?,
            (Type::Time { .. }, Some(pattern)) => {
                let clock = pattern.read_time(text).filter(|clock| !clock.finer && clock.offset.is_none());
                Cell::Time(clock.ok_or_else(|| self.unlike(text, pattern))?.micros)
            }
            (Type::Binary, _) => {
                bytes = text.strip_prefix("\\x").and_then(|digits| hex::decode(digits).ok());
                Cell::Binary(bytes.as_deref().ok_or_else(|| self.refuse(text, "bytes are written in hex after `\\x`"))?)
            }
            _ => Cell::Text(text),
        };
        Ok(self.add(cell, builder, converted)?)
    }

    fn number<'a>(&self, text: &str, scratch: &'a mut String) -> Result<Cell<'a>, Stop> {
        let mark = self.agreed(|mark: Mark| mark.read(text, &mut String::new()).map(|cell| cell.to_string()))?;
        match mark.and_then(|mark| mark.read(text, scratch)) {
            Some(cell) => Ok(cell),
            None if Mark::ALL.iter().any(|mark| mark.read(text, &mut String::new()).is_some()) => {
                Err(self.refuse(text, "its decimal mark is not that of the column").into())
            }
            None => Err(self.refuse(text, "it is not a number").into()),
        }
    }

    fn moment<'a>(&self, text: &'a str) -> Result<Cell<'a>, Stop> {
        let moment = match &self.pattern {
            Some(pattern) => pattern.read(text).ok_or_else(|| self.unlike(text, pattern))?,
            None if matches!(text, "infinity" | "-infinity") => return Ok(Cell::Text(text)),
            None => match self.agreed(|order: Order| order.read(text))?.and_then(|order| order.read(text)) {
                Some(moment) => moment,
                None if Order::ALL.iter().any(|order| order.read(text).is_some()) => {
                    return Err(self
                        .refuse(text, "its day and month are not in the order of the column's other dates")
                        .into());
                }
                None => {
                    let fix = "if it is one, give the column a `format` in a model";
                    return Err(self.refuse(text, "it is not a date").with_fix(fix).into());
                }
            },
        };
        Ok(moment.cell(self.column.ty).map_err(|why| self.refuse(text, why))?)
    }

    /// A reading that gives what all the open ones give. Those that give nothing are closed.
    fn agreed<R: Reading, T: PartialEq>(&self, read: impl Fn(R) -> Option<T>) -> Result<Option<R>, Stop> {
        let open = self.open();
        if open.is_settled() {
            return Ok(open.readings().next());
        }
        let fitting = self.narrow(|reading| read(reading).is_some());
        let mut readings = fitting.readings::<R>();
        let first = readings.next();
        if readings.all(|other| read(other) == first.and_then(&read)) { Ok(first) } else { Err(Stop::Ambiguous) }
    }

    /// Closes the readings that do not fit, unless none does, and gives those that are open and fit.
    fn narrow<R: Reading>(&self, fits: impl Fn(R) -> bool) -> Open {
        let fitting = Open::all::<R>().retain(fits).0;
        let narrowed = |open: u8| Some(open & fitting).filter(|rest| *rest != 0);
        self.open
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, narrowed)
            .map_or(Open::NONE, |open| Open(open & fitting))
    }

    #[inline(always)]
    fn open(&self) -> Open {
        Open(self.open.load(Ordering::Relaxed))
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.open().is_settled()
            || self.pattern.is_some()
            || !(self.column.ty.is_number() || self.column.ty.is_calendar())
    }

    /// Learns from a field without reading it.
    pub(crate) fn observe(&self, text: &str) {
        let text = text.trim();
        if !self.column.ty.is_number() {
            self.narrow(|order: Order| order.read(text).is_some());
        } else if text.contains(['.', ',']) {
            self.narrow(|mark: Mark| mark.read(text, &mut String::new()).is_some());
        }
    }

    /// Decides on a value that the whole column left ambiguous, or says which option would.
    pub(crate) fn break_tie(&self, text: &str, delimiter: &str) -> Result<()> {
        if self.is_settled() {
            return Ok(());
        }
        let (readings, fix): (Vec<String>, _) = if self.column.ty.is_number() {
            // `1.234` between commas is a plain number. An integer is taken as grouped only in the file's own manner.
            let usual = Mark::usual_with(delimiter).filter(|mark| match mark.read(text, &mut String::new()) {
                Some(Cell::Integer(_)) => self.column.ty.is_integer(),
                _ => *mark == Mark::Point,
            });
            if let Some(usual) = usual {
                self.narrow(|mark: Mark| mark == usual);
                return Ok(());
            }
            let readings =
                Mark::ALL.iter().filter_map(|mark| mark.read(text, &mut String::new()).map(|cell| cell.to_string()));
            (readings.collect(), "set `decimal = '.'` or `decimal = ','` in the file's model".to_owned())
        } else {
            let orders = || self.open().readings::<Order>();
            let formats: Vec<String> = orders().map(|order| format!("`format = '{}'`", order.pattern(text))).collect();
            let days = orders().filter_map(|order| order.read(text)).map(|moment| Cell::Date(moment.day).to_string());
            (days.collect(), format!("in the file's model, give the column {}", formats.join(" or ")))
        };
        let message = format!(
            "{} could be {}, and no other value of the column tells which",
            Error::excerpt(text),
            readings.join(" or ")
        );
        Err(Error::new(Class::Value, message).with_fix(fix))
    }

    fn refuse(&self, text: &str, why: &'static str) -> Error {
        Error::refused(Cell::Text(text), &self.column, why)
    }

    fn unlike(&self, text: &str, pattern: &Pattern) -> Error {
        Error::new(Class::Value, format!("{} is not of the format '{}'", Error::excerpt(text), pattern.text))
    }
}
