//! What an engine can do and how it is spelt, as data. [`fact`] has the keys.

use std::collections::BTreeMap;

use crate::{Column, Name, Sql, ToSql, Type, Value, fact};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts(BTreeMap<String, String>);

impl Facts {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        self.0.insert(key.into(), value.into());
    }

    pub fn remove(&mut self, key: &str) {
        self.0.remove(key);
    }

    /// The facts whose keys start with `prefix`, each with the rest of its key.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
    }

    /// States a fact that has no value, if it `holds`.
    pub fn flag(&mut self, key: &str, holds: bool) {
        if holds {
            self.set(key, "");
        }
    }

    /// Of a technology, or of a table that offers less than its technology does.
    pub fn atomicity(&self) -> Option<Atomicity> {
        self.get(fact::ATOMICITY).map(|largest| match largest {
            "transaction" => Atomicity::Transaction,
            "statement" => Atomicity::Statement,
            _ => Atomicity::None,
        })
    }

    /// The template under `key`, filled in.
    pub fn sql(&self, key: &str, arguments: &[(&str, &dyn ToSql)]) -> Option<Sql> {
        self.get(key).map(|template| Sql::fill(template, arguments))
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Facts {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(facts: I) -> Self {
        Self(facts.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl IntoIterator for Facts {
    type Item = (String, String);
    type IntoIter = std::collections::btree_map::IntoIter<String, String>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// The facts of one kind of server.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Technology {
    pub facts: Facts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomicity {
    Transaction,
    Statement,
    None,
}

impl Technology {
    pub fn name(&self) -> &str {
        self.facts.get(fact::NAME).unwrap_or("this server")
    }

    pub fn runs_sql(&self) -> bool {
        self.facts.has(fact::SYNTAX)
    }

    pub fn atomicity(&self) -> Atomicity {
        self.facts.atomicity().unwrap_or(Atomicity::None)
    }

    pub fn name_length(&self) -> usize {
        self.facts.get(fact::NAME_LENGTH).and_then(|length| length.parse().ok()).unwrap_or(usize::MAX)
    }

    /// The name that the engine would store if it were given this one.
    pub fn fold(&self, name: &Name) -> String {
        match self.facts.get(fact::UNQUOTED_CASE) {
            Some("lower") if self.facts.has(fact::QUOTES_KEEP_NO_CASE) => name.text.to_lowercase(),
            Some("lower") if !name.quoted => name.text.to_ascii_lowercase(),
            Some("upper") if !name.quoted => name.text.to_ascii_uppercase(),
            _ => name.text.clone(),
        }
    }

    /// A name of Eltra's own making, cut to the engine's limit. What sets it apart from others must come first.
    pub fn shorten(&self, mut name: String) -> String {
        name.truncate(name.floor_char_boundary(self.name_length()));
        name
    }

    /// The same for a name that nothing else sets apart: if it must be cut, it ends in a hash of the whole.
    pub fn shorten_apart(&self, name: String) -> String {
        let name = self.respell_dollar(&name);
        if name.len() <= self.name_length() {
            return name;
        }
        // FNV-1a. Tables are found again by these names, so it must never change.
        let hash = name
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        let end = format!("_{hash:016x}");
        [&name[..name.floor_char_boundary(self.name_length().saturating_sub(end.len()))], &end].concat()
    }

    /// A name such as `e$_orders`, or a pattern of such names, as the engine has it.
    pub fn respell_dollar(&self, name: &str) -> String {
        name.replace('$', self.facts.get(fact::DOLLAR).unwrap_or("$"))
    }

    /// Numbers the rows of each group in any order. With no `groups`, all are one.
    pub fn row_number(&self, groups: &[Sql]) -> Sql {
        let partition = (!groups.is_empty()).then(|| Sql::fill("partition by {groups}", &[("groups", &groups)]));
        let window = Sql::join(" ", partition.into_iter().chain(self.facts.sql(fact::ANY_ORDER, &[])));
        Sql::fill("row_number() over ({window})", &[("window", &window)])
    }

    pub fn first_row(&self, query: &Sql) -> Sql {
        Sql::fill(self.facts.get(fact::FIRST_ROW).unwrap_or("select * from ({query}) q limit 1"), &[("query", query)])
    }

    pub fn spell(&self, ty: Type) -> Sql {
        let (limits, precision) = (Sql::code(ty.limits()), Value::from(u64::from(ty.precision().unwrap_or(0))));
        let key = [fact::TYPE, ty.keyword()].concat();
        let spelling = self.facts.sql(&key, &[("limits", &limits), ("precision", &precision)]);
        spelling.unwrap_or_else(|| Sql::code(ty.to_string()))
    }

    /// The type of a column on this engine, which a column from the engine's own catalog brings with it.
    pub fn type_of(&self, column: &Column) -> Sql {
        column.facts.get(fact::column::NATIVE_TYPE).map_or_else(|| self.spell(column.ty), Sql::code)
    }
}
