//! Makes an engine refuse a value that it would round or cut on the way into a column.
//!
//! A check is written only where the types leave a doubt.

use crate::{Column, Sql, Technology, ToSql, Type, Value, fact};

/// A value on its way into a column, on the column's own server.
pub struct Assignment<'a> {
    pub technology: &'a Technology,
    pub column: &'a Column,
    pub value: Sql,
    /// What the engine says of the value.
    pub source: &'a Column,
}

impl Assignment<'_> {
    /// The value, in a form that is stored unchanged or fails.
    pub fn exact(mut self) -> Sql {
        let (ty, wanted) = (self.source.ty, self.column.ty);
        let native = |column: &Column| column.facts.get(fact::column::NATIVE_TYPE).map(String::from);
        let mut is_sure = wanted.holds(ty) && (wanted != Type::Other || native(self.column) == native(self.source));
        if ty.is_text() && !wanted.is_text() {
            is_sure |= self.cast_text(true);
        } else if matches!(ty, Type::Real | Type::Double) && wanted.is_decimal() {
            is_sure |= self.apply(fact::CAST_FLOAT) && wanted == Type::Numeric;
        } else if ty == Type::Real && wanted.is_text() {
            self.apply(fact::SPELL_REAL);
        }
        if let Some(own) = self.column.facts.get(fact::EXACT) {
            self.wrap(own, self.technology.type_of(self.column));
        } else if !is_sure {
            _ = self.apply(&[fact::EXACT, wanted.keyword()].concat()) || self.apply(fact::EXACT);
        } else if ty != wanted && !ty.is_text() {
            self.apply(&[fact::WIDEN, wanted.keyword()].concat());
        }
        self.value
    }

    /// The value, in a form that the engine will assign by its own rule.
    pub fn lenient(mut self) -> Sql {
        if self.source.ty.is_text() && !self.column.ty.is_text() {
            self.cast_text(false);
        }
        if self.source.ty != self.column.ty && !(self.source.ty.is_text() && self.column.ty.is_text()) {
            self.apply(fact::CAST);
        }
        self.value
    }

    /// Casts to a type with no limits, since a cast rounds and cuts quietly. Returns whether that is the column's own.
    fn cast_text(&mut self, strictly: bool) -> bool {
        let (wanted, facts) = (self.column.ty, &self.technology.facts);
        let wide = match wanted {
            _ if wanted.is_number() => Type::Numeric,
            _ if wanted.is_calendar() => Type::TIMESTAMP_TZ,
            Type::Time { .. } => wanted.widened(),
            // Such a type cannot be had without its limits. The engine refuses the text.
            Type::Other if self.column.facts.get(fact::column::NATIVE_TYPE).is_some_and(|name| name.contains('(')) => {
                return true;
            }
            _ => wanted,
        };
        let strict = facts.get(&[fact::READ_TEXT, wanted.keyword()].concat()).filter(|_| strictly);
        let Some(template) = strict.or(facts.get(fact::CAST_TEXT)) else { return false };
        let is_own = wide == wanted && !wanted.is_number() && wanted.precision().is_none();
        self.wrap(template, if is_own { self.technology.type_of(self.column) } else { self.technology.spell(wide) });
        wanted == wide
    }

    /// Wraps the value in the technology's template, if it has one.
    fn apply(&mut self, key: &str) -> bool {
        let template = self.technology.facts.get(key);
        template.map(|template| self.wrap(template, self.technology.type_of(self.column))).is_some()
    }

    fn wrap(&mut self, template: &str, native: Sql) {
        let Column { name, ty, .. } = self.column;
        let arguments: [(&str, &dyn ToSql); 6] = [
            ("value", &self.value),
            ("type", &native),
            ("limits", &Sql::code(ty.limits())),
            ("precision", &Value::from(u64::from(ty.precision().unwrap_or(0)))),
            ("portable", &Value::Text(ty.to_string())),
            ("column", &Value::from(name.as_str())),
        ];
        self.value = Sql::fill(template, &arguments);
    }
}
