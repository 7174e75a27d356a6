//! What a model says of a file. Whatever it leaves out is sniffed.

use eltra_connector::{Class, Error, Result};
use eltra_sql::{Facts, Table, fact};
use encoding_rs::Encoding;

use crate::spelling::Mark;

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) glob: Option<String>,
    /// Lines before the data, of which the last holds the names.
    pub(crate) header: Option<usize>,
    pub(crate) delimiter: Option<String>,
    /// `Some(None)` turns quoting off.
    pub(crate) quote: Option<Option<u8>>,
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) decimal: Option<Mark>,
    /// Unquoted, this text is NULL, as an empty field is.
    pub(crate) null: Option<String>,
    /// The `format` of every date column that has none of its own.
    pub(crate) date_format: Option<String>,
}

impl Options {
    pub(crate) fn of(model: &Table) -> Result<Self> {
        let facts = &model.facts;
        parsed(facts, "format", "'delimited'", |format| (format == "delimited").then_some(()))?;
        Ok(Self {
            glob: option(facts, "file").map(Into::into),
            header: parsed(facts, "header", "a number of lines", |lines| match lines {
                "true" | "false" => Some(usize::from(lines == "true")),
                _ => lines.parse().ok(),
            })?,
            delimiter: parsed(facts, "delimiter", "some text other than a line end", |text| {
                (!text.is_empty() && !text.contains(['\n', '\r'])).then(|| text.replace("\\t", "\t"))
            })?,
            quote: parsed(facts, "quote", "one ASCII character, or '' for none", |text| match text.as_bytes() {
                [] => Some(None),
                [quote] => Some(Some(*quote)),
                _ => None,
            })?,
            encoding: parsed(facts, "encoding", "a name such as 'windows-1252'", |label| {
                Encoding::for_label_no_replacement(label.as_bytes())
            })?,
            decimal: parsed(facts, "decimal", "'.' or ','", |mark| match mark {
                "." => Some(Mark::Point),
                "," => Some(Mark::Comma),
                _ => None,
            })?,
            null: option(facts, "null").map(Into::into),
            date_format: option(facts, "date_format").map(Into::into),
        })
    }
}

pub(crate) fn option<'a>(facts: &'a Facts, name: &str) -> Option<&'a str> {
    facts.get(&[fact::OPTION, name].concat())
}

fn parsed<T>(facts: &Facts, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let invalid =
        |text| Error::new(Class::Statement, format!("the model's `{name}` is '{text}', and must be {expected}"));
    option(facts, name).map(|text| parse(text).ok_or_else(|| invalid(text))).transpose()
}
