//! Sniffs the types of columns from every value that they have, so that no later row can surprise the choice.

use std::net::Ipv4Addr;
use std::sync::Arc;

use eltra_connector::temporal::Moment;
use eltra_connector::{Cell, Result, number};
use eltra_sql::{Column, Type, fact};

use super::habits::DateHabit;
use super::{Kind, Scan};
use crate::format::Format;
use crate::options::{Options, set_option};
use crate::spelling::{Mark, Open, Order, Pattern};
use crate::table::FileTable;

pub(crate) fn sniff(table: &Arc<FileTable>, names: &[String]) -> Result<Vec<Column>> {
    if table.modelled {
        return Ok(Vec::new());
    }
    let positions = names.iter().map(|name| table.position(name)).collect::<Result<Vec<_>>>()?;
    let profiles = profiles(table, positions, false)?;
    Ok(names.iter().zip(profiles).map(|(name, (profile, _))| profile.column(name)).collect())
}

/// On a pinned column: the decimal mark of its values, or nothing where that is in doubt.
pub(crate) const MARK: &str = "mark";

/// The table with its columns typed, and with the spellings that they all keep to as its options.
pub(crate) fn pin(table: &Arc<FileTable>) -> Result<FileTable> {
    let (mut pinned, mut marks) = (FileTable::clone(table), Vec::new());
    let profiles = profiles(table, (0..table.columns.len()).collect(), true)?;
    for (column, (profile, habit)) in pinned.columns.iter_mut().zip(profiles) {
        let ty = profile.column(&column.name).ty;
        if !table.modelled {
            column.ty = ty;
        }
        if let Some(mark) = profile.mark().filter(|_| ty.is_number()) {
            column.facts.set(MARK, mark.map_or("", Mark::sign));
            marks.push(mark);
        }
        let is_open = ty.is_calendar() && Pattern::of(column, ty, &table.options)?.is_none();
        if let Some(format) = habit.format(profile.orders).filter(|_| is_open) {
            set_option(&mut column.facts, "format", format);
        }
    }
    marks.dedup();
    if let [Some(mark)] = marks[..] {
        pinned.options.decimal = Some(mark);
        set_option(&mut pinned.found, "decimal", mark.sign());
    }
    Ok(pinned)
}

/// None for a format that has types of its own.
fn profiles(table: &Arc<FileTable>, positions: Vec<usize>, with_habits: bool) -> Result<Vec<(Profile, DateHabit)>> {
    if positions.is_empty() || table.format == Format::Parquet {
        return Ok(Vec::new());
    }
    let pattern = table.options.date_format.as_deref().map(Pattern::new).transpose()?;
    let blank = Profile::new(&table.options);
    let mut profiles = vec![(blank, DateHabit::default()); positions.len()];
    let mut scan = Scan::of(table, positions.clone(), move |chunk| {
        let records = chunk.records()?;
        let profile = |position: &usize| {
            let profile =
                Profile { usual: records.usual_mark, ..blank }.of(records.values(*position), pattern.as_ref());
            let dates = records.values(*position).take_while(|_| with_habits && profile.orders != Open::NONE);
            (profile, DateHabit::of(dates.map(|(text, _)| text)))
        };
        Ok(positions.iter().map(profile).collect::<Vec<_>>())
    });
    // Once every column is known to be text, the rest of the file can change nothing. In JSON, an object can.
    while (table.format == Format::Json || !profiles.iter().all(|(profile, _)| profile.is_text()))
        && let Some(chunk) = scan.wait()?
    {
        for ((profile, habit), more) in profiles.iter_mut().zip(chunk) {
            profile.merge(more.0);
            habit.merge(more.1);
        }
    }
    Ok(profiles)
}

/// What a column's values have allowed so far.
#[derive(Clone, Copy)]
struct Profile {
    has_values: bool,
    nested: bool,
    boolean: bool,
    marks: Open,
    usual: Option<Mark>,
    /// Whether a number was spelt so that the marks read it differently.
    is_doubtful: bool,
    /// The marks under which every value is a 64-bit integer.
    integers: Open,
    exceeds_double: bool,
    orders: Open,
    has_times: bool,
    zoned: bool,
    unzoned: bool,
}

impl Profile {
    fn new(options: &Options) -> Self {
        let marks = options.decimal.map_or(Open::all::<Mark>(), Open::only);
        Self {
            has_values: false,
            nested: false,
            boolean: true,
            marks,
            usual: None,
            is_doubtful: false,
            integers: marks,
            exceeds_double: false,
            orders: Open::all::<Order>(),
            has_times: false,
            zoned: false,
            unzoned: false,
        }
    }

    fn of<'a>(mut self, values: impl Iterator<Item = (&'a str, Kind)>, pattern: Option<&Pattern>) -> Self {
        let mut scratch = String::new();
        for (text, kind) in values.map(|(text, kind)| (text.trim_ascii(), kind)) {
            if kind == Kind::Error || (text.is_empty() && kind == Kind::Bare) {
                continue;
            }
            self.has_values = true;
            self.nested |= kind == Kind::Json;
            let is_truth = || text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
            self.boolean = self.boolean && kind != Kind::Text && is_truth();
            match kind {
                _ if self.marks == Open::NONE => {}
                Kind::Bare => self.see_number(text, &mut scratch),
                Kind::Literal => self.see_literal(text, &mut scratch),
                _ => self.marks = Open::NONE,
            }
            if self.orders != Open::NONE {
                self.see_date(text, pattern.filter(|_| kind != Kind::Literal));
            } else if self.is_text() && kind == Kind::Bare {
                break;
            }
        }
        self
    }

    /// It says nothing of the mark in numbers that were typed as text.
    fn see_literal(&mut self, text: &str, scratch: &mut String) {
        match number::parse(text, scratch) {
            None => self.marks = Open::NONE,
            Some(Cell::Integer(_)) => {}
            Some(decimal) => [Mark::Point, Mark::Comma].into_iter().for_each(|mark| self.see_decimal(mark, decimal)),
        }
    }

    #[inline]
    fn see_number(&mut self, text: &str, scratch: &mut String) {
        match number::parse_short(text) {
            _ if is_code(text) => self.marks = Open::NONE,
            Some(Cell::Integer(_)) => {}
            Some(decimal) if self.marks == Open::only(Mark::Point) => self.see_decimal(Mark::Point, decimal),
            _ => {
                self.marks = self.marks.retain(|mark: Mark| {
                    match mark.read(text, scratch).filter(|_| text.parse::<Ipv4Addr>().is_err()) {
                        None | Some(Cell::Double(_)) => return false,
                        Some(Cell::Integer(_)) => {}
                        Some(decimal) => self.see_decimal(mark, decimal),
                    }
                    true
                });
                self.is_doubtful |= !self.marks.is_settled() && text.contains(['.', ',']);
            }
        }
    }

    #[inline]
    fn see_decimal(&mut self, mark: Mark, decimal: Cell<'_>) {
        self.integers.0 &= !Open::only(mark).0;
        self.exceeds_double = self.exceeds_double || number::as_double(decimal).is_none();
    }

    #[inline]
    fn see_date(&mut self, text: &str, pattern: Option<&Pattern>) {
        let mut moment = pattern.map_or_else(|| Moment::parse(text), |pattern| pattern.read(text));
        if moment.is_none() && pattern.is_none() {
            self.orders =
                self.orders.retain(|order: Order| order.read(text).inspect(|read| moment = Some(*read)).is_some());
        }
        let clock = moment.and_then(|moment| moment.clock);
        if moment.is_none() || clock.is_some_and(|clock| clock.finer) {
            self.orders = Open::NONE;
        }
        let zoned = clock.is_some_and(|clock| clock.offset.is_some());
        self.has_times |= clock.is_some();
        self.zoned |= zoned;
        self.unzoned |= !zoned;
    }

    fn merge(&mut self, other: Self) {
        self.has_values |= other.has_values;
        self.nested |= other.nested;
        self.boolean &= other.boolean;
        self.usual = other.usual;
        self.is_doubtful |= other.is_doubtful;
        self.marks.0 &= other.marks.0;
        self.integers.0 &= other.integers.0;
        self.exceeds_double |= other.exceeds_double;
        self.orders.0 &= other.orders.0;
        self.has_times |= other.has_times;
        self.zoned |= other.zoned;
        self.unzoned |= other.unzoned;
    }

    /// As a read would decide it: `Some(None)` if that would ask, and `None` if no value has a mark.
    fn mark(&self) -> Option<Option<Mark>> {
        match self.marks.readings().next() {
            only if self.marks.is_settled() => Some(only),
            _ => self.is_doubtful.then(|| self.usual.filter(|usual| *usual == Mark::Point)),
        }
    }

    fn is_text(&self) -> bool {
        !self.boolean && self.marks == Open::NONE && self.orders == Open::NONE
    }

    fn column(self, name: &str) -> Column {
        let is_date = self.orders != Open::NONE;
        let ty = match self {
            Self { has_values: false, .. } => Type::Any,
            Self { nested: true, .. } => Type::Json,
            Self { boolean: true, .. } => Type::Boolean,
            Self { zoned: true, unzoned: false, .. } if is_date => Type::TIMESTAMP_TZ,
            Self { zoned: false, has_times: true, .. } if is_date => Type::TIMESTAMP,
            Self { has_times: false, .. } if is_date => Type::Date,
            Self { marks: Open::NONE, .. } => Type::TEXT,
            Self { marks, integers, .. } if marks.0 & !integers.0 == 0 => Type::BigInt,
            _ => Type::Numeric,
        };
        let mut column = Column::new(name, ty);
        column.facts.flag(fact::column::EXCEEDS_DOUBLE, ty == Type::Numeric && self.exceeds_double);
        column
    }
}

/// Reads as a number, but would not be written back from one: `00417`, `+4930`, `12E3`, `1.`
#[inline]
fn is_code(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let bare_exponent =
        || unsigned.iter().any(u8::is_ascii_alphabetic) && unsigned.iter().all(u8::is_ascii_alphanumeric);
    matches!(unsigned, [b'+', ..] | [b'0', b'0'..=b'9', ..] | [.., b'.' | b',']) || bare_exponent()
}
