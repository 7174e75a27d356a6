//! A mapping: its header, and its SELECT.

use crate::{Object, Select, Table, Value, push, within};

#[derive(Clone, Debug)]
pub struct Mapping {
    header: toml::Table,
    select: Select,
}

impl Mapping {
    pub fn new(target: Table, select: Select) -> Self {
        Self { header: toml::Table::new(), select }.key("target", target.to_string())
    }

    pub fn ikm(self, name: &str) -> Self {
        self.key("ikm", name)
    }

    pub fn lkm(self, name: &str) -> Self {
        self.key("lkm", name)
    }

    pub fn ckm(self, name: &str) -> Self {
        self.key("ckm", name)
    }

    pub fn watermark(self, source: &Table, column: &str) -> Self {
        self.key("watermark", format!("{source}.{}", crate::select::spelt(column)))
    }

    pub fn journal(self, table: &Table) -> Self {
        self.key("journal", table.to_string())
    }

    pub fn consume(self, files: &Table) -> Self {
        self.key("consume", files.to_string())
    }

    pub fn tag(mut self, tag: &str) -> Self {
        push(&mut self.header, "tags", tag);
        self
    }

    /// One that a knowledge module declares.
    pub fn option(mut self, name: &str, value: impl Into<Value>) -> Self {
        within(&mut self.header, "options").insert(name.into(), value.into());
        self
    }

    /// The same, for a full load alone.
    pub fn full_option(mut self, name: &str, value: impl Into<Value>) -> Self {
        within(&mut self.header, "full_options").insert(name.into(), value.into());
        self
    }

    fn key(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.header.insert(key.into(), value.into());
        self
    }
}

impl Object for Mapping {
    const PATH: &str = "mappings/{}.sql";

    fn text(&self) -> String {
        let (tables, keys): (Vec<_>, Vec<_>) = self.header.iter().partition(|(_, value)| value.is_table());
        let section =
            |(name, table): (&String, &Value)| format!("\n[{name}]\n{}", lines(table.as_table().into_iter().flatten()));
        format!("/*\n{}{}*/\n{}\n", lines(keys), tables.into_iter().map(section).collect::<String>(), self.select)
    }
}

fn lines<'a>(keys: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    let key = |key: &String| {
        if eltra_sql::Name::is_plain(key) && key.is_ascii() { key.clone() } else { on_one_line(&key.as_str().into()) }
    };
    keys.into_iter().map(|(name, value)| format!("{} = {}\n", key(name), on_one_line(value))).collect()
}

/// A line `*/` within a text would end the header.
fn on_one_line(value: &Value) -> String {
    let escaped = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.is_control() => format!("\\u{:04X}", u32::from(letter)),
        _ => letter.into(),
    };
    match value {
        Value::String(text) => format!("\"{}\"", text.chars().map(escaped).collect::<String>()),
        Value::Array(items) => format!("[{}]", items.iter().map(on_one_line).collect::<Vec<_>>().join(", ")),
        other => other.to_string(),
    }
}
