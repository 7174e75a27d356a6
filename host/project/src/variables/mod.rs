//! Variables, and the values that they have in one session.

mod change;
mod declaration;
mod kind;

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{DateTime, Utc};
use eltra_sql::{Name, Value};

pub use self::declaration::{Declaration, History};
pub use self::kind::{Kind, timestamp};
use crate::{Diagnostic, Environment, Sequence, Span};

const BUILT_IN: [(&str, Kind); 4] = [
    ("SESSION_ID", Kind::Number),
    ("SESSION_START", Kind::Timestamp),
    ("CONTEXT", Kind::Text),
    (Variables::FULL, Kind::Boolean),
];

pub(crate) fn undeclared(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Diagnostic {
    Diagnostic::invalid("unknown-variable", format!("eltra.toml declares no variable `{name}`")).suggesting(name, known)
}

fn mistyped(name: &str, expected: &str) -> Diagnostic {
    Diagnostic::invalid("invalid-variable", format!("the value of `{name}` must be {expected}"))
}

#[derive(Clone)]
pub struct Variable {
    pub kind: Kind,
    pub secret: bool,
    pub value: Option<Value>,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// By the project, which may also set it.
    Declared,
    /// By Eltra, or by a column of a source query.
    Given,
    /// The next value of a sequence, while a statement has drawn it.
    Sequence,
}

#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, Variable>);

impl Variables {
    pub const FULL: &str = "FULL";
    /// The code of the fault that a variable has no value.
    pub const UNSET: &str = "unset-variable";

    pub(crate) fn new(
        declarations: &[Declaration],
        sequences: &[Sequence],
        context: &str,
        environment: &Environment,
    ) -> Result<Self, Diagnostic> {
        let mut variables = Self::default();
        variables.add(declarations, context, environment)?;
        let undrawn = Variable { kind: Kind::Number, secret: false, value: None, role: Role::Sequence };
        variables.0.extend(sequences.iter().map(|sequence| (sequence.variable(), undrawn.clone())));
        BUILT_IN.into_iter().for_each(|(name, kind)| variables.declare(name, kind, None));
        variables.set("CONTEXT", context.into());
        variables.set_full(false);
        variables.start_session(0, Utc::now());
        Ok(variables)
    }

    /// Each with its default in `context`, in place of any other of its name.
    pub fn add(
        &mut self,
        declarations: &[Declaration],
        context: &str,
        environment: &Environment,
    ) -> Result<(), Diagnostic> {
        for declaration in declarations {
            self.0.insert(declaration.name.clone(), declaration.variable(context, environment)?);
        }
        Ok(())
    }

    pub fn declare(&mut self, name: &str, kind: Kind, value: Option<Value>) {
        self.0.insert(name.into(), Variable { kind, secret: false, value, role: Role::Given });
    }

    pub fn declare_secret(&mut self, name: &str, value: &str) {
        let secret = Variable { kind: Kind::Text, secret: true, value: Some(value.into()), role: Role::Given };
        self.0.insert(name.into(), secret);
    }

    pub fn is_built_in(name: &str) -> bool {
        BUILT_IN.iter().any(|(built_in, _)| *built_in == name)
    }

    pub fn start_session(&mut self, id: u64, start: DateTime<Utc>) {
        self.set("SESSION_ID", id.into());
        self.set("SESSION_START", timestamp(chrono::SubsecRound::trunc_subsecs(start, 0).naive_utc()));
    }

    pub fn set_full(&mut self, is_full: bool) {
        self.set(Self::FULL, Value::Boolean(is_full));
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.0.entry(name.into()).and_modify(|variable| variable.value = Some(value));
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
            let fix = match self.is_sequence(name) {
                true => "draw it in a mapping's own file, a procedure's `sql`, or a step's `set` or `with`".into(),
                false => format!("pass `--var {name}=…`, or give it a `default`"),
            };
            Diagnostic::invalid(Self::UNSET, format!("the variable `{name}` has no value")).at(span).with_fix(fix)
        })
    }

    pub(crate) fn is_sequence(&self, name: &str) -> bool {
        self.get(name).is_some_and(|variable| variable.role == Role::Sequence)
    }

    pub fn is_declared(&self, name: &str) -> bool {
        self.get(name).is_some_and(|variable| variable.role == Role::Declared)
    }

    /// Each `#NAME` in text that is not SQL.
    pub fn references<'a>(&self, text: &'a str) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        text.match_indices('#').filter_map(|(start, _)| {
            self.reference(&text[start + 1..]).map(|(name, length)| (start..start + 1 + length, name))
        })
    }

    /// Whether the text has `:NAME`.
    pub fn is_bound(&self, name: &str, text: &str) -> bool {
        text.split(':').skip(1).any(|after| self.reference(after).is_some_and(|(own, _)| own == name))
    }

    /// Each `#NAME` and `:NAME` in the text.
    pub fn named_in<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let signs = text.match_indices('#').chain(text.match_indices(':'));
        signs.filter_map(|(start, _)| Some(self.reference(&text[start + 1..])?.0))
    }

    /// The variable, if the text is no more than a reference to one.
    pub fn sole_reference<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.references(text).find(|(bytes, _)| bytes.len() == text.len()).map(|(_, name)| name)
    }

    /// Puts in place of each `#NAME` what `spell` makes of its position, name and value. That is not searched again.
    pub fn fill(
        &self,
        text: &str,
        span: &Span,
        spell: impl Fn(usize, &str, Value) -> Result<String, Diagnostic>,
    ) -> Result<String, Diagnostic> {
        let (mut filled, mut from) = (String::new(), 0);
        for (bytes, name) in self.references(text) {
            filled += &text[from..bytes.start];
            filled += &spell(bytes.start, name, self.value(name, span)?.1)?;
            from = bytes.end;
        }
        Ok(filled + &text[from..])
    }

    /// The same within the name of a schema or a file, which a value must not make into a path or a pattern.
    pub(crate) fn fill_name(&self, text: &str, what: &str, span: &Span) -> Result<String, Diagnostic> {
        self.fill(text, span, |_, name, value| match value.to_string() {
            text if text.is_empty() || text.contains(['/', '\\', '*', '?', '[']) || text.contains("..") => {
                let message = format!("the value of `{name}` cannot be a part of {what}");
                Err(Diagnostic::failed("invalid-variable", message).at(span).with_note("it is empty, or like a path"))
            }
            text => self.refuse_secret(name, &format!("{what} is logged"), span).map(|()| text),
        })
    }

    /// For a use that others would see, and that `place` names.
    pub fn refuse_secret(&self, name: &str, place: &str, span: &Span) -> Result<(), Diagnostic> {
        match self.get(name).is_some_and(|variable| variable.secret) {
            true => Err(Diagnostic::invalid("misplaced-secret", format!("`{name}` is secret, and {place}")).at(span)),
            false => Ok(()),
        }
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
