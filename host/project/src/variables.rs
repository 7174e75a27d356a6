//! Variables: how they are declared, and the values that they have in one session.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use eltra_sql::{Name, Number, Value};

use crate::section::{Literal, Section};
use crate::{Diagnostic, Environment, Faults, Located, Settings, Span};

const KINDS: [(&str, Kind); 7] = [
    ("text", Kind::Text),
    ("number", Kind::Number),
    ("date", Kind::Date),
    ("timestamp", Kind::Timestamp),
    ("boolean", Kind::Boolean),
    ("identifier", Kind::Identifier),
    ("sql", Kind::Sql),
];

const BUILT_IN: [(&str, Kind); 4] = [
    ("SESSION_ID", Kind::Number),
    ("SESSION_START", Kind::Timestamp),
    ("CONTEXT", Kind::Text),
    (Variables::FULL, Kind::Boolean),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Number,
    Date,
    Timestamp,
    Boolean,
    /// Quoted as a name.
    Identifier,
    /// The only kind that becomes code.
    Sql,
}

impl Kind {
    /// The error says what the text should have been.
    pub fn parse(self, text: &str) -> Result<Value, &'static str> {
        let date = || NaiveDate::parse_from_str(text, "%Y-%m-%d").ok().filter(|_| text.find('-') == Some(4));
        match self {
            Self::Identifier if text.is_empty() => Err("a name"),
            Self::Text | Self::Identifier | Self::Sql => Ok(text.into()),
            Self::Number => Number::parse(text).map(Value::Number).ok_or("a number, such as 12.5"),
            Self::Boolean => text.to_lowercase().parse().map(Value::Boolean).or(Err("a boolean: true or false")),
            Self::Date => date().map(|date| Value::Date(date.to_string())).ok_or("a date, such as 2024-01-31"),
            Self::Timestamp => {
                let spaced = text.replacen('T', " ", 1);
                let formats = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"];
                let moment = formats.iter().find_map(|format| NaiveDateTime::parse_from_str(&spaced, format).ok());
                let moment = moment.filter(|_| text.find('-') == Some(4)).or_else(|| date().map(Into::into));
                moment.map(timestamp).ok_or("a timestamp with no zone, such as 2024-01-31 10:00:00")
            }
        }
    }
}

/// Without trailing zeros, so that it equals the same moment stored as text.
pub fn timestamp(moment: NaiveDateTime) -> Value {
    let text = moment.to_string();
    Value::Timestamp(if text.contains('.') { text.trim_end_matches('0').into() } else { text })
}

pub(crate) struct Declaration {
    name: String,
    kind: Kind,
    secret: bool,
    /// By context, or for all.
    defaults: Vec<(Option<String>, Located<String>)>,
}

impl Declaration {
    pub(crate) fn parse(
        name: Located<String>,
        table: Located<Literal>,
        settings: &Settings,
        faults: &mut Faults,
    ) -> Option<Self> {
        let mut section = Section::new(format!("variable `{}`", name.value), table, faults);
        let (kind, default, secret) =
            (section.required_text("type"), section.take("default"), section.switch("secret"));
        section.text("description");
        section.finish();
        let invalid =
            |why: &str| Diagnostic::invalid("invalid-variable", format!("`{}` {why}", name.value)).at(&name.span);
        if !Name::is_plain(&name) || BUILT_IN.iter().any(|(built_in, _)| *built_in == name.value) {
            faults.push(invalid("cannot name a variable: it must be letters, digits and `_`, and not be built in"));
        }
        let (kind, secret) = (kind?, secret.unwrap_or(false));
        let unknown = || {
            invalid(&format!("has the unknown type `{}`", kind.value)).suggesting(&kind, KINDS.map(|(word, _)| word))
        };
        let (_, kind) = faults.keep(KINDS.into_iter().find(|(word, _)| *word == kind.value).ok_or_else(unknown))?;
        if secret && matches!(kind, Kind::Identifier | Kind::Sql) {
            faults.push(invalid("cannot be secret, since it becomes a part of the SQL that is logged"));
        }

        let mut declaration = Self { name: name.value, kind, secret, defaults: Vec::new() };
        let defaults = match default {
            Some(Located { value: Literal::Table(entries), .. }) => {
                entries.into_iter().map(|(key, value)| (Some(key), value)).collect()
            }
            default => Vec::from_iter(default.map(|value| (None, value))),
        };
        for (context, default) in defaults {
            faults.keep(declaration.add_default(context, default, settings));
        }
        Some(declaration)
    }

    fn add_default(
        &mut self,
        context: Option<Located<String>>,
        default: Located<Literal>,
        settings: &Settings,
    ) -> Result<(), Diagnostic> {
        if let Some(context) = &context {
            settings.named_context(context).map_err(|unknown| unknown.at(&context.span))?;
        }
        let Literal::Value(value) = &default.value else { return Err(default.mistyped("default", "one value")) };
        let text = Located { value: value.to_string(), span: default.span };
        if !self.secret {
            self.value(&text)?;
        }
        self.defaults.push((context.map(|context| context.value), text));
        Ok(())
    }

    fn value(&self, text: &Located<String>) -> Result<Value, Diagnostic> {
        self.kind.parse(text).map_err(|expected| mistyped(&self.name, expected).at(&text.span))
    }
}

fn mistyped(name: &str, expected: &str) -> Diagnostic {
    Diagnostic::invalid("invalid-variable", format!("the value of `{name}` must be {expected}"))
}

#[derive(Clone)]
pub struct Variable {
    pub kind: Kind,
    pub secret: bool,
    pub value: Option<Value>,
}

#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, Variable>);

impl Variables {
    pub const FULL: &str = "FULL";

    pub(crate) fn new(
        declarations: &[Declaration],
        context: &str,
        environment: &Environment,
    ) -> Result<Self, Diagnostic> {
        let mut variables = Self::default();
        for declaration @ Declaration { name, kind, secret, defaults } in declarations {
            let default = defaults.iter().find(|(only, _)| only.as_ref().is_none_or(|only| only == context));
            // A secret comes from the environment. Where that lacks it, only a mapping that uses it fails.
            let text = default.and_then(|(_, text)| match secret {
                true => environment.expand(text).ok().map(|value| Located { value, span: text.span.clone() }),
                false => Some(text.clone()),
            });
            let value = text.map(|text| declaration.value(&text)).transpose()?;
            variables.0.insert(name.clone(), Variable { kind: *kind, secret: *secret, value });
        }
        BUILT_IN.into_iter().for_each(|(name, kind)| variables.declare(name, kind, None));
        variables.set("CONTEXT", context.into());
        variables.set_full(false);
        variables.start_session(0, Utc::now());
        Ok(variables)
    }

    pub fn declare(&mut self, name: &str, kind: Kind, value: Option<Value>) {
        self.0.insert(name.into(), Variable { kind, secret: false, value });
    }

    pub fn start_session(&mut self, id: u64, start: DateTime<Utc>) {
        self.set("SESSION_ID", id.into());
        self.set("SESSION_START", timestamp(chrono::SubsecRound::trunc_subsecs(start, 0).naive_utc()));
    }

    pub fn set_full(&mut self, is_full: bool) {
        self.set(Self::FULL, Value::Boolean(is_full));
    }

    fn set(&mut self, name: &str, value: Value) {
        self.0.entry(name.into()).and_modify(|variable| variable.value = Some(value));
    }

    /// Applies one `--var NAME=VALUE`.
    pub fn assign(&mut self, assignment: &str) -> Result<(), Diagnostic> {
        let malformed = || Diagnostic::invalid("invalid-variable", "--var takes NAME=VALUE");
        let (name, text) = assignment.split_once('=').ok_or_else(malformed)?;
        let declared = || self.0.iter().filter(|(name, _)| !BUILT_IN.iter().any(|(built_in, _)| built_in == name));
        let Some((_, variable)) = declared().find(|(declared, _)| *declared == name) else {
            let unknown = Diagnostic::invalid("unknown-variable", format!("eltra.toml declares no variable `{name}`"));
            return Err(unknown.suggesting(name, declared().map(|(name, _)| name)));
        };
        let value = variable.kind.parse(text).map_err(|expected| mistyped(name, expected))?;
        self.set(name, value);
        Ok(())
    }

    /// Gives a value of the right type to each variable that has none and cannot change a query's shape.
    pub fn fill_with_samples(&mut self) {
        for variable in self.0.values_mut().filter(|variable| !matches!(variable.kind, Kind::Identifier | Kind::Sql)) {
            let sample = ["0", "2000-01-01", "false"].iter().find_map(|sample| variable.kind.parse(sample).ok());
            variable.value = variable.value.take().or(sample);
        }
    }

    /// For a use at `span`.
    pub fn value(&self, name: &str, span: &Span) -> Result<(Kind, Value), Diagnostic> {
        let variable = self.get(name).and_then(|variable| Some((variable.kind, variable.value.clone()?)));
        variable.ok_or_else(|| {
            Diagnostic::invalid("unset-variable", format!("the variable `{name}` has no value"))
                .at(span)
                .with_fix(format!("pass `--var {name}=…`, or give it a `default` in eltra.toml"))
        })
    }

    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.0.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Takes the value from each secret but these.
    pub fn keep_only_secrets(&mut self, names: &[&str]) {
        let others = self.0.iter_mut().filter(|(name, variable)| variable.secret && !names.contains(&name.as_str()));
        others.for_each(|(_, variable)| variable.value = None);
    }

    /// Each secret value, as it is and as a literal spells it.
    pub fn secrets(&self) -> Vec<String> {
        let values = self.0.values().filter(|variable| variable.secret).filter_map(|variable| variable.value.as_ref());
        values.map(Value::to_string).flat_map(|secret| [secret.replace('\'', "''"), secret]).collect()
    }

    /// Reads the name after a `#` or a `:`. Gives the variable, if it is one, and how many bytes named it.
    pub fn reference<'a>(&self, text: &'a str) -> Option<(&'a str, usize)> {
        let word = |text: &'a str| {
            text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or(text)
        };
        let first = word(text);
        if self.0.contains_key(first) {
            return Some((first, first.len()));
        }
        // ODI's `#PROJECT.NAME` and `#GLOBAL.NAME`
        let second = word(text[first.len()..].strip_prefix('.')?);
        let is_project = Name::is_plain(first) && !first.contains(char::is_lowercase);
        (is_project && self.0.contains_key(second)).then_some((second, first.len() + 1 + second.len()))
    }
}
