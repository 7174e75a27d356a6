//! Keyed values: the part of the contract that can grow.

use eltra_sql::{Sql, Table, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    Value(Value),
    Names(Vec<String>),
    Sql(Sql),
    Table(Box<Table>),
}

/// A getter gives nothing where the key is missing or holds another kind of attribute.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(pub Vec<(String, Attribute)>);

impl Attributes {
    /// Adds the attribute, if there is one.
    pub fn with(mut self, key: &str, attribute: Option<impl Into<Attribute>>) -> Self {
        self.0.extend(attribute.map(|attribute| (key.into(), attribute.into())));
        self
    }

    pub fn get(&self, key: &str) -> Option<&Attribute> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, attribute)| attribute)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.value(key) == Some(&Value::Boolean(true))
    }

    pub fn value(&self, key: &str) -> Option<&Value> {
        if let Attribute::Value(value) = self.get(key)? { Some(value) } else { None }
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        if let Value::Text(text) = self.value(key)? { Some(text) } else { None }
    }

    /// A whole number that is not negative.
    pub fn count(&self, key: &str) -> Option<u64> {
        if let Value::Number(number) = self.value(key)? { number.as_str().parse().ok() } else { None }
    }

    /// For a switch that is on unless it is turned off.
    pub fn is_off(&self, key: &str) -> bool {
        self.value(key) == Some(&Value::Boolean(false))
    }

    /// For a key that may come several times.
    fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Attribute> {
        self.0.iter().filter(move |(name, _)| name == key).map(|(_, attribute)| attribute)
    }

    pub fn lists<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a [String]> {
        self.all(key).filter_map(|each| if let Attribute::Names(names) = each { Some(names.as_slice()) } else { None })
    }

    pub fn sqls<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Sql> {
        self.all(key).filter_map(|each| if let Attribute::Sql(sql) = each { Some(sql) } else { None })
    }

    pub fn names(&self, key: &str) -> &[String] {
        if let Some(Attribute::Names(names)) = self.get(key) { names } else { &[] }
    }

    pub fn sql(&self, key: &str) -> Option<&Sql> {
        if let Attribute::Sql(sql) = self.get(key)? { Some(sql) } else { None }
    }

    /// The variables in all the attributes that are SQL.
    pub fn variables(&self) -> Vec<&str> {
        self.0.iter().filter_map(|(key, _)| self.sql(key)).flat_map(Sql::variables).collect()
    }

    pub fn table(&self, key: &str) -> Option<&Table> {
        if let Attribute::Table(table) = self.get(key)? { Some(table) } else { None }
    }

    pub fn tables<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Table> {
        self.all(key).filter_map(|each| if let Attribute::Table(table) = each { Some(&**table) } else { None })
    }
}

impl From<bool> for Attribute {
    fn from(truth: bool) -> Self {
        Self::Value(Value::Boolean(truth))
    }
}

impl From<u64> for Attribute {
    fn from(count: u64) -> Self {
        Self::Value(count.into())
    }
}

impl From<String> for Attribute {
    fn from(text: String) -> Self {
        Self::Value(Value::Text(text))
    }
}

impl From<&str> for Attribute {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Sql> for Attribute {
    fn from(sql: Sql) -> Self {
        Self::Sql(sql)
    }
}

impl From<Table> for Attribute {
    fn from(table: Table) -> Self {
        Self::Table(Box::new(table))
    }
}

impl From<Vec<String>> for Attribute {
    fn from(names: Vec<String>) -> Self {
        Self::Names(names)
    }
}
