//! Writes TOML.

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, Value};

pub(crate) trait Keys {
    fn set(&mut self, key: &str, value: impl Into<Value>);

    fn maybe(&mut self, key: &str, value: Option<impl Into<Value>>) {
        value.into_iter().for_each(|value| self.set(key, value));
    }

    /// Leaves out an empty one.
    fn list(&mut self, key: &str, texts: impl IntoIterator<Item = impl Into<Value>>) {
        self.maybe(key, Some(toml_edit::Array::from_iter(texts)).filter(|list| !list.is_empty()));
    }

    /// Leaves out an empty one.
    fn section(&mut self, key: &str, table: Table);

    fn sections(&mut self, key: &str, tables: Vec<Table>);
}

impl Keys for Table {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.insert(key, Item::Value(value.into()));
    }

    fn section(&mut self, key: &str, table: Table) {
        if !table.is_empty() {
            self.insert(key, table.into());
        }
    }

    fn sections(&mut self, key: &str, tables: Vec<Table>) {
        self.insert(key, ArrayOfTables::from_iter(tables).into());
    }
}

pub(crate) fn one(key: &str, value: impl Into<Value>) -> Table {
    Table::from_iter([(key, value.into())])
}

pub(crate) fn document(table: Table) -> String {
    DocumentMut::from(table).to_string()
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
