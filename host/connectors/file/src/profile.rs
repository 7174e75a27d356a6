//! Sniffs the types of columns from every value that they have, so that no later row can surprise the choice.

use std::net::Ipv4Addr;
use std::sync::Arc;

use eltra_connector::temporal::Moment;
use eltra_connector::{Cell, Result, number};
use eltra_sql::{Column, Type, fact};

use crate::options::Options;
use crate::scan::Scan;
use crate::spelling::{Mark, Open, Order, Pattern};
use crate::table::FileTable;

pub(crate) async fn sniff(table: Arc<FileTable>, names: &[String]) -> Result<Vec<Column>> {
    if names.is_empty() || table.modelled {
        return Ok(Vec::new());
    }
    let positions = names.iter().map(|name| table.position(name)).collect::<Result<Vec<_>>>()?;
    let pattern = table.options.date_format.as_deref().map(Pattern::new).transpose()?;
    let blank = Profile::new(&table.options);
    let mut scan = Scan::start(table, move |chunk| {
        let fields = chunk.fields()?;
        let profile =
            |position: &usize| blank.of(fields.column(chunk.source.fields[*position]).flatten(), pattern.as_ref());
        Ok(positions.iter().map(profile).collect::<Vec<_>>())
    });
    let mut profiles = vec![blank; names.len()];
    // Once every column is known to be text, the rest of the file can change nothing.
    while !profiles.iter().all(Profile::is_text)
        && let Some(chunk) = scan.next().await?
    {
        profiles.iter_mut().zip(chunk).for_each(|(profile, more)| profile.merge(more));
    }
    Ok(names.iter().zip(profiles).map(|(name, profile)| profile.column(name)).collect())
}

/// What a column's values have allowed so far.
#[derive(Clone, Copy)]
struct Profile {
    has_values: bool,
    boolean: bool,
    marks: Open,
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
            boolean: true,
            marks,
            integers: marks,
            exceeds_double: false,
            orders: Open::all::<Order>(),
            has_times: false,
            zoned: false,
            unzoned: false,
        }
    }

    fn of<'a>(mut self, texts: impl Iterator<Item = &'a str>, pattern: Option<&Pattern>) -> Self {
        let mut scratch = String::new();
        for text in texts.map(str::trim_ascii).filter(|text| !text.is_empty()) {
            self.has_values = true;
            self.boolean = self.boolean && (text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false"));
            if self.marks != Open::NONE {
                self.see_number(text, &mut scratch);
            }
            if self.orders != Open::NONE {
                self.see_date(text, pattern);
            } else if self.is_text() {
                break;
            }
        }
        self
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
        self.boolean &= other.boolean;
        self.marks.0 &= other.marks.0;
        self.integers.0 &= other.integers.0;
        self.exceeds_double |= other.exceeds_double;
        self.orders.0 &= other.orders.0;
        self.has_times |= other.has_times;
        self.zoned |= other.zoned;
        self.unzoned |= other.unzoned;
    }

    fn is_text(&self) -> bool {
        !self.boolean && self.marks == Open::NONE && self.orders == Open::NONE
    }

    fn column(self, name: &str) -> Column {
        let is_date = self.orders != Open::NONE;
        let ty = match self {
            Self { has_values: false, .. } => Type::Any,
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
