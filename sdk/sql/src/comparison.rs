//! The one rule by which keys and columns are compared: NULL equals NULL, and letter case and trailing spaces count,
//! whatever the collation.

use crate::{Column, Sql, Technology, ToSql, Type, fact, sql};

impl Technology {
    /// A `value` of the column, in a form to group or compare by.
    pub fn comparable(&self, column: &Column, value: Sql) -> Sql {
        let own = column.facts.get(fact::COMPARABLE);
        match own.or(self.facts.get(&[fact::COMPARABLE, column.ty.keyword()].concat())) {
            Some(template) => Sql::fill(template, &[("value", &value)]),
            None => value,
        }
    }

    /// Whether the rows `one` and `other` differ in any of the columns.
    pub fn differ(&self, columns: &[Column], one: &str, other: &str) -> Sql {
        let same = columns.iter().map(|column| {
            let [a, b] = [one, other].map(|row| self.comparable(column, column.of(row)));
            Sql::fill(self.same(), &[("a", &a), ("b", &b)])
        });
        sql!("not ({same})", same = Sql::all(same))
    }

    /// Whether the row `kept`, which has the columns as they are described, has the key of the row `other`. `nulls` is
    /// a constant, which may be false only if no `other` has a NULL in its key.
    pub fn same_key(&self, key: &[Column], kept: &str, other: &str, nulls: &Sql) -> Sql {
        Sql::all(key.iter().flat_map(|column| {
            let plain = [kept, other].map(|row| column.of(row));
            let [a, b] = plain.clone().map(|value| self.comparable(column, value));
            let hint = self.facts.sql(fact::KEY_HINT, &[("a", &plain[0]), ("b", &plain[1])]).filter(|_| a != plain[0]);
            let template =
                if column.nullable { self.facts.get(fact::SAME_KEY).unwrap_or(self.same()) } else { "{a} = {b}" };
            let ty = if matches!(column.ty, Type::Json | Type::Other) { Type::TEXT } else { column.ty.widened() };
            let arguments: [(&str, &dyn ToSql); 4] =
                [("a", &a), ("b", &b), ("type", &self.spell(ty)), ("nulls", nulls)];
            hint.into_iter().chain([Sql::fill(template, &arguments)])
        }))
    }

    fn same(&self) -> &str {
        self.facts.get(fact::SAME).unwrap_or("{a} is not distinct from {b}")
    }
}
