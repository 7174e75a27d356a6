//! Reads TOML key by key, so that one pass finds every fault and knows where it is.
//!
//! A message never repeats a value, which might be a password.

use std::str::FromStr;
use std::time::Duration;

use eltra_sql::{Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{Diagnostic, Faults, Located, Setting, Span};

/// A TOML value, whose type its reader has yet to check.
#[derive(Clone, Debug)]
pub enum Literal {
    /// A date or a time is text, as written.
    Value(Value),
    List(Vec<Located<Literal>>),
    Table(Vec<(Located<String>, Located<Literal>)>),
}

pub(crate) fn parse(span: &Span) -> Result<Located<Literal>, Diagnostic> {
    let table = DeTable::parse(span.text()).map_err(|error| {
        Diagnostic::invalid("toml", format!("this is not valid TOML: {}", error.message()))
            .at(&span.part(error.span().unwrap_or(0..0)))
    })?;
    Ok(literal(Spanned::new(0..0, DeValue::Table(table.into_inner())), span))
}

fn literal(parsed: Spanned<DeValue<'_>>, text: &Span) -> Located<Literal> {
    let span = text.part(parsed.span());
    // The digits as written, so that no decimal passes through a float.
    let number = |digits: &str| Literal::Value(Number::parse(digits).map_or_else(|| digits.into(), Value::Number));
    let value = match parsed.into_inner() {
        DeValue::String(string) => Literal::Value(Value::Text(string.into())),
        DeValue::Integer(integer) => number(&integer.to_string()),
        DeValue::Float(float) => number(float.as_str()),
        DeValue::Boolean(truth) => Literal::Value(Value::Boolean(truth)),
        DeValue::Datetime(moment) => Literal::Value(Value::Text(moment.to_string())),
        DeValue::Array(items) => Literal::List(items.into_iter().map(|item| literal(item, text)).collect()),
        DeValue::Table(table) => {
            let key = |key: Spanned<_>| Located { span: text.part(key.span()), value: String::from(key.into_inner()) };
            let mut entries: Vec<_> =
                table.into_iter().map(|(name, value)| (key(name), literal(value, text))).collect();
            entries.sort_by_key(|(name, _)| name.span.bytes.start);
            Literal::Table(entries)
        }
    };
    Located { value, span }
}

impl Located<Literal> {
    pub fn mistyped(&self, key: &str, expected: &str) -> Diagnostic {
        Diagnostic::invalid("wrong-type", format!("`{key}` must be {expected}")).at(&self.span)
    }

    pub fn text(&self, key: &str) -> Result<Located<String>, Diagnostic> {
        match &self.value {
            Literal::Value(Value::Text(text)) => Ok(Located { value: text.clone(), span: self.span.clone() }),
            _ => Err(self.mistyped(key, "text in quotes")),
        }
    }

    pub(crate) fn whole<T: FromStr>(&self, key: &str) -> Result<T, Diagnostic> {
        let number = if let Literal::Value(Value::Number(number)) = &self.value { number.as_str() } else { "" };
        number.parse().map_err(|_| self.mistyped(key, "a whole number, within its range"))
    }

    /// A single text counts as a list of one.
    pub fn texts(&self, key: &str) -> Result<Vec<Located<String>>, Diagnostic> {
        let items = if let Literal::List(items) = &self.value { items } else { std::slice::from_ref(self) };
        items.iter().map(|item| item.text(key).map_err(|_| item.mistyped(key, "a list of names in quotes"))).collect()
    }
}

/// A table whose keys are known. Reading a key declares it, and [`Section::finish`] reports the others.
pub(crate) struct Section<'a> {
    what: String,
    span: Span,
    entries: Vec<(Located<String>, Located<Literal>)>,
    known: Vec<&'static str>,
    missing: Vec<&'static str>,
    pub(crate) faults: &'a mut Faults,
}

impl<'a> Section<'a> {
    /// `what` names the table in messages.
    pub(crate) fn new(what: impl Into<String>, table: Located<Literal>, faults: &'a mut Faults) -> Self {
        let (what, span) = (what.into(), table.span.clone());
        let entries = entries(&what, table, faults);
        Self { what, span, entries, known: Vec::new(), missing: Vec::new(), faults }
    }

    pub(crate) fn of_file(what: &str, file: &Span, faults: &'a mut Faults) -> Result<Self, Diagnostic> {
        Ok(Self::new(what, parse(file)?, faults))
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|(name, _)| name.value == key)
    }

    /// The one of these keys that the table has.
    pub(crate) fn one_of(&mut self, keys: &[&'static str]) -> Option<&'static str> {
        if let [only] = keys.iter().filter(|key| self.has(key)).collect::<Vec<_>>()[..] {
            return Some(only);
        }
        let message = format!("{} needs exactly one of: {}", self.what, keys.join(", "));
        self.faults.push(Diagnostic::invalid("missing-key", message).at(&self.span));
        None
    }

    pub(crate) fn take(&mut self, key: &'static str) -> Option<Located<Literal>> {
        self.known.push(key);
        let position = self.entries.iter().position(|(name, _)| name.value == key)?;
        Some(self.entries.remove(position).1)
    }

    /// Whether every key has been read.
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn text(&mut self, key: &'static str) -> Option<Located<String>> {
        let text = self.take(key)?.text(key);
        self.faults.keep(text)
    }

    pub(crate) fn require(&mut self, key: &'static str) {
        if !self.has(key) {
            self.missing.push(key);
        }
    }

    pub(crate) fn required_text(&mut self, key: &'static str) -> Option<Located<String>> {
        self.require(key);
        self.text(key)
    }

    /// Empty if the key is missing.
    pub(crate) fn texts(&mut self, key: &'static str) -> Vec<Located<String>> {
        self.take(key).and_then(|list| self.faults.keep(list.texts(key))).unwrap_or_default()
    }

    /// Reads a table of this one whose keys are known.
    pub(crate) fn table<T: Default>(&mut self, key: &'static str, read: impl FnOnce(&mut Section<'_>) -> T) -> T {
        let Some(table) = self.take(key) else { return T::default() };
        let mut section = Section::new(format!("`{key}`"), table, self.faults);
        let value = read(&mut section);
        section.finish();
        value
    }

    pub(crate) fn switch(&mut self, key: &'static str) -> Option<bool> {
        match self.take(key)? {
            Located { value: Literal::Value(Value::Boolean(truth)), .. } => Some(truth),
            other => self.faults.keep(Err(other.mistyped(key, "true or false"))),
        }
    }

    /// A table whose keys are the author's own names.
    pub(crate) fn named(&mut self, key: &'static str) -> Vec<(Located<String>, Located<Literal>)> {
        self.take(key).map(|table| entries(&format!("`{key}`"), table, self.faults)).unwrap_or_default()
    }

    pub(crate) fn settings(&mut self, key: &'static str) -> Vec<Setting> {
        self.named(key).into_iter().map(|(name, value)| Setting { name, value }).collect()
    }

    /// The tables that are each headed `[[key]]`, of which there must be one.
    pub(crate) fn tables(&mut self, key: &'static str) -> Vec<Located<Literal>> {
        match self.take(key) {
            Some(Located { value: Literal::List(tables), .. }) => return tables,
            Some(other) => self.faults.push(other.mistyped(key, &format!("in double brackets: [[{key}]]"))),
            None => self.missing.push(key),
        }
        Vec::new()
    }

    pub(crate) fn whole<T: FromStr>(&mut self, key: &'static str) -> Option<T> {
        let number = self.take(key)?.whole(key);
        self.faults.keep(number)
    }

    pub(crate) fn choice<T: Copy>(&mut self, key: &'static str, choices: &[(&str, T)]) -> Option<T> {
        let written = self.text(key)?;
        let unknown = || {
            Diagnostic::invalid("wrong-type", format!("this is not a choice for `{key}`"))
                .at(&written.span)
                .suggesting(&written, choices.iter().map(|(word, _)| word))
        };
        self.faults
            .keep(choices.iter().find(|(word, _)| *word == written.value).ok_or_else(unknown))
            .map(|(_, choice)| *choice)
    }

    /// A bare number is of seconds.
    pub(crate) fn duration(&mut self, key: &'static str) -> Option<Duration> {
        let written = self.take(key)?;
        let duration = match &written.value {
            Literal::Value(Value::Number(seconds)) => humantime::parse_duration(&format!("{}s", seconds.as_str())).ok(),
            Literal::Value(Value::Text(text)) => humantime::parse_duration(text).ok(),
            _ => None,
        };
        self.faults.keep(duration.ok_or_else(|| written.mistyped(key, "a length of time, such as \"30s\" or \"2h\"")))
    }

    /// Hands the faults back.
    pub(crate) fn finish(self) -> &'a mut Faults {
        for (key, _) in &self.entries {
            let unknown = Diagnostic::invalid("unknown-key", format!("{} has no key `{}`", self.what, key.value));
            self.faults.push(unknown.at(&key.span).suggesting(key, &self.known));
        }
        // A misspelt key is one fault, not two.
        for key in self.missing.iter().filter(|_| self.entries.is_empty()) {
            self.faults.push(Diagnostic::invalid("missing-key", format!("{} needs `{key}`", self.what)).at(&self.span));
        }
        self.faults
    }
}

pub(crate) fn entries(
    what: &str,
    table: Located<Literal>,
    faults: &mut Faults,
) -> Vec<(Located<String>, Located<Literal>)> {
    match table.value {
        Literal::Table(entries) => entries,
        _ => {
            faults.push(
                Diagnostic::invalid("wrong-type", format!("{what} must be a table: {{ key = value }}")).at(&table.span),
            );
            Vec::new()
        }
    }
}
