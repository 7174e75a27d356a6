//! Names as authors write them, and the one rule by which they find what they mean.

use std::fmt;

use crate::{Sql, ToSql};

/// An identifier in a project's SQL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub text: String,
    pub quoted: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Match<T> {
    None,
    One(T),
    /// Two candidates fit equally well.
    Ambiguous(T, T),
}

impl Name {
    pub fn unquoted(text: impl Into<String>) -> Self {
        Self { text: text.into(), quoted: false }
    }

    pub fn quoted(text: impl Into<String>) -> Self {
        Self { text: text.into(), quoted: true }
    }

    pub fn matches(&self, other: &str) -> bool {
        fn lowercase(text: &str) -> impl Iterator<Item = char> {
            text.chars().flat_map(char::to_lowercase)
        }
        match self.quoted {
            true => self.text == other,
            false if self.text.is_ascii() && other.is_ascii() => self.text.eq_ignore_ascii_case(other),
            false => lowercase(&self.text).eq(lowercase(other)),
        }
    }

    /// Finds the candidate that this name means: the one spelt the same or, unless the name is quoted, the one that
    /// differs only in case.
    pub fn find<T>(&self, candidates: impl IntoIterator<Item = T>, name_of: impl Fn(&T) -> &str) -> Match<T> {
        let (same, similar): (Vec<T>, Vec<T>) = candidates
            .into_iter()
            .filter(|candidate| self.matches(name_of(candidate)))
            .partition(|candidate| name_of(candidate) == self.text);
        let mut best = if same.is_empty() { similar } else { same }.into_iter();
        match (best.next(), best.next()) {
            (Some(first), Some(second)) => Match::Ambiguous(first, second),
            (Some(only), None) => Match::One(only),
            (None, _) => Match::None,
        }
    }

    /// Whether the text would be read as one identifier without quotes, keywords aside.
    pub fn is_plain(text: &str) -> bool {
        text.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && text.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    }
}

impl<T> Match<T> {
    pub fn one(self) -> Option<T> {
        match self {
            Self::One(found) => Some(found),
            Self::None | Self::Ambiguous(..) => None,
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.quoted { write!(out, "\"{}\"", self.text.replace('"', "\"\"")) } else { out.write_str(&self.text) }
    }
}

/// A table's name on its server, spelt as the catalog spells it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl ToSql for TableName {
    fn to_sql(&self) -> Sql {
        Sql::join(".", self.schema.iter().chain([&self.name]).map(Sql::name))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(out, "{schema}.{}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_spelling_wins_and_quotes_demand_it() {
        let find = |name: Name| name.find(["Été", "id", "ID"], |candidate| candidate);
        assert_eq!(find(Name::unquoted("ÉTÉ")), Match::One("Été"));
        assert_eq!(find(Name::quoted("ÉTÉ")), Match::None);
        assert_eq!(find(Name::unquoted("ID")), Match::One("ID"));
        assert_eq!(find(Name::unquoted("Id")), Match::Ambiguous("id", "ID"));
    }
}
