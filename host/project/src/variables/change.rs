//! The ways in which a project's own variables get new values.

use chrono::{NaiveDate, TimeDelta};
use eltra_sql::{Name, Value};

use super::{Kind, Role, Variable, Variables, mistyped, undeclared};
use crate::{Diagnostic, Literal, Located, Setting};

impl Variables {
    /// Applies one `--var NAME=VALUE`.
    pub fn assign(&mut self, assignment: &str) -> Result<(), Diagnostic> {
        let malformed = || Diagnostic::invalid("invalid-variable", "--var takes NAME=VALUE");
        let (name, text) = assignment.split_once('=').ok_or_else(malformed)?;
        let value = self.declared(name)?.kind.parse(text).map_err(|expected| mistyped(name, expected))?;
        self.set(name, value);
        Ok(())
    }

    /// Takes a value from a query, another variable or the repository.
    pub fn receive(&mut self, name: &str, value: &Value) -> Result<(), Diagnostic> {
        let value = self.declared(name)?.kind.convert(value).map_err(|expected| mistyped(name, expected))?;
        self.set(name, value);
        Ok(())
    }

    /// The declared ones whose values are not those in `earlier`. Each is as text, and NULL is `None`.
    pub fn changed_since(&self, earlier: &Self) -> impl Iterator<Item = (&Variable, (String, Option<String>))> {
        self.0.iter().filter_map(|(name, variable)| {
            let is_new =
                variable.role == Role::Declared && earlier.get(name).is_none_or(|old| old.value != variable.value);
            let value = variable.value.as_ref().filter(|_| is_new)?;
            Some((variable, (name.clone(), (*value != Value::Null).then(|| value.to_string()))))
        })
    }

    /// Takes such values back, but for any that is no longer declared.
    pub fn restore(&mut self, values: &[(String, Option<String>)]) -> Result<(), Diagnostic> {
        for (name, text) in values {
            if self.is_declared(name) {
                self.receive(name, &text.clone().map_or(Value::Null, Value::Text))?;
            }
        }
        Ok(())
    }

    /// Applies an entry of `set` or `with`, whose own references are to `from`.
    pub fn apply(&mut self, Setting { name, value: written }: &Setting, from: &Self) -> Result<(), Diagnostic> {
        let target = self.declared(name).map_err(|unknown| unknown.at(&name.span))?;
        let Literal::Value(value) = &written.value else { return Err(written.mistyped(name, "one value")) };
        let (text, span) = (value.to_string(), &written.span);
        let place = format!("`{}` is not", name.value);
        let checked = |source: &str| if target.secret { Ok(()) } else { from.refuse_secret(source, &place, span) };
        let is_code = |name: &str| from.get(name).is_some_and(|variable| variable.kind == Kind::Sql);
        let value = match from.sole_reference(&text) {
            Some(source) if target.kind != Kind::Sql || is_code(source) => {
                checked(source).and_then(|()| from.value(source, span))?.1
            }
            // Its references stay, and become values when it is lexed.
            _ if target.kind == Kind::Sql => value.clone(),
            _ if !text.contains('#') => value.clone(),
            _ => Value::Text(from.fill(&text, span, |_, source, value| match value {
                Value::Null => Err(mistyped(source, "more than NULL, to be a part of a text").at(span)),
                value => checked(source).map(|()| value.to_string()),
            })?),
        };
        self.receive(name, &value).map_err(|fault| fault.at(span))
    }

    /// Adds to a whole number, or so many days to a date.
    pub fn increment(&mut self, name: &Located<String>, by: i64) -> Result<(), Diagnostic> {
        self.declared(name).map_err(|unknown| unknown.at(&name.span))?;
        let sum = match self.value(name, &name.span)?.1 {
            Value::Number(number) => {
                let (whole, fraction) = number.as_str().split_once('.').unwrap_or((number.as_str(), ""));
                let whole = whole.parse::<i128>().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'));
                whole.and_then(|whole| Some(whole.checked_add(by.into())?.to_string()))
            }
            Value::Date(date) => (date.parse::<NaiveDate>().ok().zip(TimeDelta::try_days(by)))
                .and_then(|(date, days)| Some(date.checked_add_signed(days)?.to_string())),
            _ => None,
        };
        let sum = sum.ok_or_else(|| mistyped(name, "a whole number or a date, to be incremented").at(&name.span))?;
        self.receive(name, &Value::Text(sum)).map_err(|fault| fault.at(&name.span))
    }

    /// The variables that a column of a source query sets. Engines change a name's case, so that does not count.
    pub fn of_column(&self, column: &str) -> Vec<String> {
        let declared = self.names().filter(|name| Name::unquoted(column).matches(name)).map(Into::into);
        let mut names: Vec<String> =
            declared.chain([column.into(), column.to_lowercase(), column.to_uppercase()]).collect();
        names.retain(|name| !self.is_sequence(name) && !Self::is_built_in(name));
        names.sort();
        names.dedup();
        names
    }

    /// A variable that the project declares keeps its type.
    pub fn take_from_row(&mut self, name: &str, value: Value) -> Result<(), Diagnostic> {
        if self.get(name).is_some_and(|variable| variable.kind == Kind::Sql) {
            let message = format!("a row cannot set `{name}`, since its text would become code");
            return Err(Diagnostic::invalid("invalid-variable", message).with_fix("give the column another name"));
        }
        if self.is_declared(name) {
            return self.receive(name, &value);
        }
        let secret = self.0.iter().any(|(twin, variable)| variable.secret && Name::unquoted(name).matches(twin));
        self.0.insert(name.into(), Variable { kind: Kind::of(&value), secret, value: Some(value), role: Role::Given });
        Ok(())
    }

    pub fn declared(&self, name: &str) -> Result<&Variable, Diagnostic> {
        self.get(name)
            .filter(|variable| variable.role == Role::Declared)
            .ok_or_else(|| undeclared(name, self.names().filter(|name| self.is_declared(name))))
    }
}
