//! Makes the staging engine refuse a value that it would round or cut on the way into the target.
//!
//! A check is written only where the types leave a doubt. A computed value is assigned by the engine's own rule.

use eltra_compiler::Output;
use eltra_sql::{Column, Sql, Technology, ToSql, Type, Value, fact, sql};

use crate::select::Select;

/// The SELECT, with each result under the name of its target column and fit for it.
pub(super) fn assign(select: &Select, results: &[(Column, Output)], columns: &[Column]) -> Sql {
    let technology = select.staging.technology();
    let items = results.iter().zip(columns).map(|((result, output), column)| {
        // Such an engine describes a union by its first branch alone.
        let is_mixed = output.united && technology.facts.has(fact::LOOSE_TYPES);
        let is_sure = !is_mixed && holds(column, result);
        let value =
            Assignment { technology, column, value: column.to_sql(), ty: result.ty }.fitted(output.straight, is_sure);
        if value == column.to_sql() { value } else { sql!("{value} as {column}", value, column) }
    });
    let items: Vec<Sql> = items.collect();
    sql!(
        "with eltra_flow ({columns}) as (\n{select}\n)\nselect {items} from eltra_flow",
        columns,
        select = select.sql(),
        items
    )
}

fn holds(column: &Column, result: &Column) -> bool {
    let native = |column: &Column| column.facts.get(fact::column::NATIVE_TYPE).map(String::from);
    column.ty.holds(result.ty) && (column.ty != Type::Other || native(column) == native(result))
}

struct Assignment<'a> {
    technology: &'a Technology,
    column: &'a Column,
    value: Sql,
    ty: Type,
}

impl Assignment<'_> {
    fn fitted(mut self, straight: bool, mut is_sure: bool) -> Sql {
        let wanted = self.column.ty;
        if self.ty.is_text() && !wanted.is_text() {
            is_sure |= self.cast_text(straight);
        } else if straight && matches!(self.ty, Type::Real | Type::Double) && wanted.is_decimal() {
            is_sure |= self.apply(fact::CAST_FLOAT, self.native_type()) && wanted == Type::Numeric;
        }
        if straight && !is_sure {
            let keys = [[fact::EXACT, wanted.keyword()].concat(), fact::EXACT.into()];
            keys.iter().any(|key| self.apply(key, self.native_type()));
        } else if straight && self.ty != wanted && !self.ty.is_text() {
            self.apply(&[fact::WIDEN, wanted.keyword()].concat(), self.native_type());
        }
        if self.column.facts.has(fact::column::FILLS_NULLS) {
            self.apply(fact::REFUSE_NULL, self.native_type());
        }
        self.value
    }

    /// Casts to a type with no limits, since a cast rounds and cuts quietly. Returns whether that is the column's own.
    fn cast_text(&mut self, straight: bool) -> bool {
        let (wanted, native) = (self.column.ty, self.native_type());
        let strictly = [fact::READ_TEXT, wanted.keyword()].concat();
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
        let ty = if wide == wanted { native } else { self.technology.spell(wide) };
        ((straight && self.apply(&strictly, ty.clone())) || self.apply(fact::CAST_TEXT, ty)) && wanted == wide
    }

    /// Wraps the value in the technology's template, if it has one.
    fn apply(&mut self, key: &str, native: Sql) -> bool {
        let Column { name, ty, .. } = self.column;
        let (limits, portable, column) =
            (Sql::code(ty.limits()), Value::Text(ty.to_string()), Value::from(name.as_str()));
        let arguments: [(&str, &dyn ToSql); 5] = [
            ("value", &self.value),
            ("type", &native),
            ("limits", &limits),
            ("portable", &portable),
            ("column", &column),
        ];
        let wrapped = self.technology.facts.sql(key, &arguments);
        wrapped.map(|wrapped| self.value = wrapped).is_some()
    }

    fn native_type(&self) -> Sql {
        self.technology.type_of(self.column)
    }
}
