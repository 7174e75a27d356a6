//! What a model says of a file. Whatever it leaves out is sniffed.

use std::time::Duration;

use eltra_connector::{Class, Error, Result};
use eltra_sql::{Facts, Table, fact};

use crate::format::Format;
use crate::spelling::Mark;
use crate::text::{Charset, RECORD_BYTES};

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) glob: Option<String>,
    pub(crate) format: Option<Format>,
    /// Lines before the data, of which the last holds the names.
    pub(crate) header: Option<usize>,
    pub(crate) delimiter: Option<String>,
    /// `Some(None)` turns quoting off.
    pub(crate) quote: Option<Option<u8>>,
    pub(crate) record_separator: Option<String>,
    pub(crate) record_length: Option<usize>,
    pub(crate) counts_bytes: bool,
    pub(crate) encoding: Option<Charset>,
    pub(crate) decimal: Option<Mark>,
    /// Unquoted, this text is NULL, as an empty field is.
    pub(crate) null: Option<String>,
    /// The `format` of every date column that has none of its own.
    pub(crate) date_format: Option<String>,
    pub(crate) path: Option<String>,
    /// Whether the sniffed columns of an XML table start with those that link it to the others.
    pub(crate) has_keys: bool,
    pub(crate) sheet: Option<String>,
    pub(crate) rejects: bool,
    pub(crate) archive: Option<String>,
    pub(crate) settle: Option<Duration>,
}

impl Options {
    pub(crate) fn of(model: &Table) -> Result<Self> {
        let facts = &model.facts;
        let text = |name| option(facts, name).map(String::from);
        let record_length = length(facts, "record_length")?;
        let options = Self {
            glob: text("file"),
            format: parsed(facts, "format", Format::CHOICES, Format::named)?.or_else(|| Format::implied_by(model)),
            header: parsed(facts, "header", "a number of lines", |lines| match lines {
                "true" | "false" => Some(usize::from(lines == "true")),
                _ => lines.parse().ok(),
            })?,
            delimiter: parsed(facts, "delimiter", "some text other than a line end", |text| {
                Some(unescaped(text)).filter(|text| !text.is_empty() && !text.contains(['\n', '\r']))
            })?,
            quote: parsed(facts, "quote", "one ASCII character, or '' for none", |text| match text.as_bytes() {
                [] => Some(None),
                [quote] => Some(Some(*quote)),
                _ => None,
            })?,
            record_separator: parsed(facts, "record_separator", "some text", |text| {
                Some(unescaped(text)).filter(|text| !text.is_empty())
            })?,
            record_length,
            counts_bytes: either(facts, "units", "characters", "bytes")?.unwrap_or(record_length.is_some()),
            encoding: parsed(facts, "encoding", "a name such as 'windows-1252' or 'cp037'", Charset::named)?,
            decimal: either(facts, "decimal", ".", ",")?.map(|comma| if comma { Mark::Comma } else { Mark::Point }),
            null: text("null"),
            date_format: text("date_format"),
            path: text("path"),
            has_keys: either(facts, "keys", "false", "true")?.unwrap_or(false),
            sheet: text("sheet"),
            rejects: either(facts, "on_error", "fail", "reject")?.unwrap_or(false),
            archive: parsed(facts, "archive", "a folder", |folder| {
                (!matches!(folder, "" | "." | "./")).then(|| folder.into())
            })?,
            settle: parsed(facts, "settle", "a time such as '30s' or '5m'", duration)?,
        };
        let leaves_folder = |glob: &String| glob.starts_with('/') || glob.split('/').any(|part| part == "..");
        if options.archive.is_some() && options.glob.as_ref().is_some_and(leaves_folder) {
            return Err(invalid("with an `archive`, the model's `file` must be within the server's folder"));
        }
        options.check_separators().map(|()| options)
    }

    fn check_separators(&self) -> Result<()> {
        let quote = self.quote.unwrap_or(Some(b'"')).filter(|_| self.format != Some(Format::Fixed));
        let separators = [&self.delimiter, &self.record_separator];
        let has_quote = |text: &String| quote.is_some_and(|quote| text.as_bytes().contains(&quote));
        if separators.into_iter().flatten().any(has_quote) {
            return Err(invalid("the model's `delimiter` and `record_separator` cannot hold its `quote`"));
        }
        match separators {
            [Some(delimiter), Some(end)] if delimiter.contains(end) => {
                Err(invalid("the model's `delimiter` cannot hold its `record_separator`"))
            }
            _ => Ok(()),
        }
    }
}

/// The fault of a model.
pub(crate) fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(Class::Statement, message)
}

pub(crate) fn option<'a>(facts: &'a Facts, name: &str) -> Option<&'a str> {
    facts.get(&[fact::OPTION, name].concat())
}

pub(crate) fn set_option(facts: &mut Facts, name: &str, value: impl ToString) {
    facts.set(&[fact::OPTION, name].concat(), value.to_string());
}

pub(crate) fn length(facts: &Facts, name: &str) -> Result<Option<usize>> {
    parsed(facts, name, "a number from 1 up", |text| {
        text.parse().ok().filter(|length| (1..=RECORD_BYTES / 4).contains(length))
    })
}

/// Whether it is the second word.
fn either(facts: &Facts, name: &str, first: &str, second: &str) -> Result<Option<bool>> {
    parsed(facts, name, &format!("'{first}' or '{second}'"), |word| {
        [first, second].iter().position(|own| own.eq_ignore_ascii_case(word)).map(|position| position == 1)
    })
}

fn parsed<T>(facts: &Facts, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let wrong = |text| invalid(format!("the model's `{name}` is '{text}', and must be {expected}"));
    option(facts, name).map(|text| parse(text).ok_or_else(|| wrong(text))).transpose()
}

/// A bare number is of seconds.
fn duration(text: &str) -> Option<Duration> {
    humantime::parse_duration(text).or_else(|_| humantime::parse_duration(&format!("{text}s"))).ok()
}

/// Reads `\t`, `\r`, `\n`, `\x1f` and `\u001f`. Any other backslash is itself.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut plain = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let coded =
            |length: usize| Some((char::from_u32(u32::from_str_radix(piece.get(1..length)?, 16).ok()?)?, length));
        let escape = match piece.as_bytes().first() {
            Some(b't') => Some(('\t', 1)),
            Some(b'r') => Some(('\r', 1)),
            Some(b'n') => Some(('\n', 1)),
            Some(b'x') => coded(3),
            Some(b'u') => coded(5),
            _ => None,
        };
        let (letter, length) = escape.unwrap_or(('\\', 0));
        plain.push(letter);
        plain += &piece[length..];
    }
    plain
}
