//! The one rule by which keys and columns are compared: NULL equals NULL, and letter case and trailing spaces count,
//! whatever the collation.

use crate::{Column, Sql, Technology, ToSql, Type, fact, sql};

/// Where a statement finds the values of one row: under an alias, or in some other way.
pub trait Row {
    fn value(&self, column: &Column) -> Sql;
}

impl<Alias: AsRef<str> + ?Sized> Row for Alias {
    fn value(&self, column: &Column) -> Sql {
        column.of(self.as_ref())
    }
}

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
    pub fn differ(&self, columns: &[Column], one: &str, other: &(impl Row + ?Sized)) -> Sql {
        let same = columns.iter().map(|column| {
            let [a, b] = [column.of(one), other.value(column)].map(|value| self.comparable(column, value));
            Sql::fill(self.same(), &[("a", &a), ("b", &b)])
        });
        sql!("not ({same})", same = Sql::all(same))
    }

    /// Whether the row `kept`, which has the columns as they are described, has the key of the row `other`. `nulls` is
    /// a constant, which may be false only if no `other` has a NULL in its key.
    pub fn same_key(&self, key: &[Column], kept: &str, other: &(impl Row + ?Sized), nulls: &Sql) -> Sql {
        Sql::all(key.iter().flat_map(|column| {
            let plain = [column.of(kept), other.value(column)];
            let [a, b] = plain.clone().map(|value| self.comparable(column, value));
            let hint = self.facts.sql(fact::KEY_HINT, &[("a", &plain[0]), ("b", &plain[1])]).filter(|_| a != plain[0]);
            let own = self.facts.get(&format!("{}.{}", fact::SAME_KEY, column.ty.keyword()));
            let null_safe = own.or(self.facts.get(fact::SAME_KEY)).unwrap_or(self.same());
            let template = if column.nullable { null_safe } else { "{a} = {b}" };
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
