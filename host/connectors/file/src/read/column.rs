//! Makes values of one column's text, under the readings that the column still has open.

use std::sync::atomic::{AtomicU8, Ordering};

use eltra_connector::temporal::{self, Moment};
use eltra_connector::{Cell, Class, ColumnBuilder, Error, Result, convert, number};
use eltra_sql::{Column, Type};

use super::{Kind, Records};
use crate::options::Options;
use crate::spelling::{Mark, Open, Order, Pattern, Reading};

const SET_DECIMAL: &str = "set `decimal = '.'` or `decimal = ','` in the file's model";

/// Reads one column of a table. The threads of a scan share it.
pub(crate) struct ColumnReader {
    /// With the type that the text is read as: the model's, or else the one that the caller wants.
    column: Column,
    /// Whether the builder wants another type, so that this one is checked first.
    checks_type: bool,
    pattern: Option<Pattern>,
    open: AtomicU8,
    is_mark_stated: bool,
}

/// One field of the records from some row on.
#[derive(Clone, Copy)]
pub(crate) struct Rest<'a> {
    pub(crate) of: &'a Records,
    pub(crate) field: usize,
    pub(crate) from: usize,
}

/// Why a field was not added.
pub(crate) enum Stop {
    Refused(Error),
    /// The readings that are open disagree on it. The rest of the column may settle them.
    Ambiguous,
    /// It casts doubt on how other values were read, so it is not enough to reject it.
    Conflict(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl ColumnReader {
    pub(crate) fn new(column: &Column, ty: Type, wanted: Type, options: &Options) -> Result<Self> {
        let open = match options.decimal {
            _ if !ty.is_number() => Open::all::<Order>(),
            Some(mark) => Open::only(mark),
            None => Open::all::<Mark>(),
        };
        Ok(Self {
            column: Column::new(&column.name, ty),
            checks_type: ty != wanted,
            pattern: Pattern::of(column, ty, options)?,
            open: AtomicU8::new(open.0),
            is_mark_stated: options.decimal.is_some(),
        })
    }

    /// Adds the fields to the builder up to the first that cannot be added, and then gives its position and its text.
    pub(crate) fn read<'a>(&self, fields: Rest<'a>, builder: &mut ColumnBuilder) -> Result<(), (usize, &'a str, Stop)> {
        // A loop for each kind, each with its own short way for the usual spelling.
        let ty = self.column.ty;
        if let Some(array) = fields.of.arrays.0.get(fields.field) {
            let rows = (fields.from..fields.of.len())
                .map(|row| (row, (fields.of.origins[row].line - fields.of.arrays.1) as usize));
            let (mut scratch, column) = (String::new(), &self.column);
            let added =
                eltra_connector::arrow::each_cell(array, column, rows, |cell| self.add(cell, builder, &mut scratch));
            added.map_err(|(row, error)| (row, "", error.into()))
        } else if ty == Type::Json && fields.of.is_json {
            self.read_with(fields, builder, |text, kind| (kind != Kind::Text).then_some(Cell::Text(text)))
        } else if ty.is_number() {
            self.read_with(fields, builder, |text, kind| match number::parse_short(text)? {
                Cell::Decimal { .. } if kind != Kind::Literal && self.open() != Open::only(Mark::Point) => None,
                cell => Some(cell),
            })
        } else if ty.is_calendar() && self.pattern.is_none() {
            self.read_with(fields, builder, |text, _| match temporal::parse_date(text.as_bytes()) {
                Some(day) => Some(Cell::Date(day)),
                None => Moment::parse(text)?.cell(ty).ok(),
            })
        } else if ty.is_text() || matches!(ty, Type::Any | Type::Other) {
            self.read_with(fields, builder, |text, kind| (kind != Kind::Error).then_some(Cell::Text(text)))
        } else {
            self.read_with(fields, builder, |_, _| None)
        }
    }

    #[inline(always)]
    fn read_with<'a>(
        &self,
        fields: Rest<'a>,
        builder: &mut ColumnBuilder,
        usual: impl Fn(&'a str, Kind) -> Option<Cell<'a>>,
    ) -> Result<(), (usize, &'a str, Stop)> {
        let (mut spelt, mut converted) = (String::new(), String::new());
        for row in fields.from..fields.of.len() {
            let Some(text) = fields.of.get(row, fields.field) else {
                builder.push(Cell::Null).map_err(|error| (row, "", error.into()))?;
                continue;
            };
            let kind = fields.of.kind(row, fields.field);
            let added = match usual(text, kind) {
                Some(cell) => self.add(cell, builder, &mut converted).map_err(Stop::Refused),
                None if fields.of.is_json && self.column.ty == Type::Json => {
                    builder.push(Cell::Text(&serde_json::json!(text).to_string())).map_err(Stop::Refused)
                }
                None => self.add_unusual(text.trim(), kind, fields.of.usual_mark, builder, &mut spelt, &mut converted),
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
        kind: Kind,
        usual: Option<Mark>,
        builder: &mut ColumnBuilder,
        spelt: &mut String,
        converted: &mut String,
    ) -> Result<(), Stop> {
        let bytes;
        let ty = self.column.ty;
        let cell = match (ty, &self.pattern) {
            // Programs that quote every field write `""` for a missing number.
            _ if text.is_empty() => Cell::Null,
            _ if kind == Kind::Error => return Err(self.refuse(text, "the cell holds an error").into()),
            _ if ty.is_number() && kind == Kind::Literal => Cell::Text(text),
            _ if ty.is_number() => self.number(text, usual, spelt)?,
            _ if ty.is_calendar() => self.moment(text, kind == Kind::Literal)?,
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

    fn number<'a>(&self, text: &str, usual: Option<Mark>, scratch: &'a mut String) -> Result<Cell<'a>, Stop> {
        let mark = self.agreed(|mark: Mark| mark.read(text, &mut String::new()).map(|cell| cell.to_string()))?;
        let under = |mark: Mark| mark.read(text, &mut String::new()).map(|cell| cell.to_string());
        let against = usual.filter(|usual| Some(*usual) != mark && !self.is_mark_stated);
        match mark.and_then(|mark| mark.read(text, scratch)) {
            // One stray `7,5` between commas must not make 1500 of every `1.500`.
            Some(cell @ Cell::Integer(whole))
                if let Some(other) = against.and_then(under).filter(|other| *other != whole.to_string()) =>
            {
                let message = format!(
                    "{} is {other} in such a file, but {cell} by the column's other values",
                    Error::excerpt(text)
                );
                Err(Stop::Conflict(Error::new(Class::Value, message).with_fix(SET_DECIMAL)))
            }
            Some(cell) => Ok(cell),
            None if Mark::ALL.iter().any(|mark| under(*mark).is_some()) => {
                let error = self.refuse(text, "its decimal mark is not that of the column");
                Err(if self.is_mark_stated { error.into() } else { Stop::Conflict(error.with_fix(SET_DECIMAL)) })
            }
            None => Err(self.refuse(text, "it is not a number").into()),
        }
    }

    /// A format is for the dates that were typed as text, beside those that the file knows as dates.
    fn moment<'a>(&self, text: &'a str, is_typed: bool) -> Result<Cell<'a>, Stop> {
        let moment = match &self.pattern {
            _ if matches!(text, "infinity" | "-infinity") => return Ok(Cell::Text(text)),
            Some(pattern) => pattern
                .read(text)
                .or_else(|| Moment::parse(text).filter(|_| is_typed))
                .ok_or_else(|| self.unlike(text, pattern))?,
            None => match self.agreed(|order: Order| order.read(text))?.and_then(|order| order.read(text)) {
                Some(moment) => moment,
                None if let Some(distant) = Moment::parse_distant(text) => distant,
                None if Order::ALL.iter().any(|order| order.read(text).is_some()) => {
                    let error = self.refuse(text, "its day and month are not in the order of the column's other dates");
                    return Err(Stop::Conflict(
                        error.with_fix("say which order is right: give the column a `format` in a model"),
                    ));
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
            .try_update(Ordering::Relaxed, Ordering::Relaxed, narrowed)
            .map_or(Open::NONE, |open| Open(open & fitting))
    }

    #[inline(always)]
    fn open(&self) -> Open {
        Open(self.open.load(Ordering::Relaxed))
    }

    pub(crate) fn name(&self) -> &str {
        &self.column.name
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
    pub(crate) fn break_tie(&self, text: &str, usual: Option<Mark>) -> Result<()> {
        if self.is_settled() {
            return Ok(());
        }
        let (readings, fix): (Vec<String>, _) = if self.column.ty.is_number() {
            // `1.234` between commas is a plain number. An integer is taken as grouped only in the file's own manner.
            let usual = usual.filter(|mark| match mark.read(text, &mut String::new()) {
                Some(Cell::Integer(_)) => self.column.ty.is_integer(),
                _ => *mark == Mark::Point,
            });
            if let Some(usual) = usual {
                self.narrow(|mark: Mark| mark == usual);
                return Ok(());
            }
            let readings =
                Mark::ALL.iter().filter_map(|mark| mark.read(text, &mut String::new()).map(|cell| cell.to_string()));
            (readings.collect(), SET_DECIMAL.to_owned())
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
        Err(Error::new(Class::Value, message).in_column(&self.column.name).with_fix(fix))
    }

    fn refuse(&self, text: &str, why: &'static str) -> Error {
        Error::refused(Cell::Text(text), &self.column, why)
    }

    fn unlike(&self, text: &str, pattern: &Pattern) -> Error {
        Error::new(Class::Value, format!("{} is not of the format '{}'", Error::excerpt(text), pattern.text))
    }
}
