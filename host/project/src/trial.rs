//! A test's file: rows that are given, an object to run, and rows that are expected.

use eltra_sql::{Name, Value};

use crate::section::{self, Literal, Section};
use crate::{Datastore, Diagnostic, Faults, Located, Setting, Span, Variables};

pub struct Trial {
    pub name: String,
    pub run: Located<String>,
    pub with: Vec<Setting>,
    pub is_full: bool,
    /// Whether tools are run. They act on the real world.
    pub uses_tools: bool,
    /// A part of the message that the run must fail with.
    pub fails: Option<Located<String>>,
    pub given: Vec<Rows>,
    pub expected: Vec<Rows>,
    pub file: Span,
}

pub struct Rows {
    pub datastore: Datastore,
    /// All that some row names. A row that leaves one out has NULL there.
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

impl Trial {
    pub(crate) fn parse(name: &str, file: &Span) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        let mut top = Section::of_file("a test", file, &mut faults)?;
        top.text("description");
        let (run, with, fails) = (top.required_text("run"), top.settings("with"), top.text("fails"));
        let [is_full, uses_tools] = ["full", "tools"].map(|key| top.switch(key).unwrap_or(false));
        let fails = fails.filter(|part| !part.is_empty());
        if fails.is_none() {
            top.require("expect");
        }
        let [given, expected] = ["given", "expect"].map(|key| {
            let tables = top.named(key);
            tables.into_iter().flat_map(|(name, value)| datastores(name, value, top.faults)).collect()
        });
        top.finish();
        let run = faults.or(run)?.expect("what is missing is a fault");
        Ok(Self { name: name.into(), run, with, is_full, uses_tools, fails, given, expected, file: file.clone() })
    }
}

/// To TOML, `"dw.emp"` is one key, and `dw.emp` a table in a table.
fn datastores(name: Located<String>, value: Located<Literal>, faults: &mut Faults) -> Vec<Rows> {
    let all = match value.value {
        Literal::Table(tables) => Vec::from_iter(tables.into_iter().map(|(table, rows)| {
            let datastore =
                Datastore { schema: Name::unquoted(&name.value), name: Name::unquoted(table.value), span: table.span };
            (Ok(datastore), rows)
        })),
        _ => vec![(Datastore::parse(&name, &Variables::default()), value)],
    };
    all.into_iter().filter_map(|(datastore, rows)| Rows::parse(faults.keep(datastore)?, rows, faults)).collect()
}

impl Rows {
    fn parse(datastore: Datastore, list: Located<Literal>, faults: &mut Faults) -> Option<Self> {
        let Literal::List(tables) = list.value else {
            faults.push(list.mistyped(&datastore.to_string(), "a list of rows, such as [{ id = 1, name = \"Ann\" }]"));
            return None;
        };
        let (mut columns, mut rows) = (Vec::<String>::new(), Vec::new());
        for table in tables {
            let mut row = Vec::new();
            for (name, written) in section::entries("a row", table, faults) {
                let known = columns.iter().position(|column| *column == name.value);
                let position = known.unwrap_or(columns.len());
                columns.extend(known.is_none().then(|| name.value.clone()));
                row.resize(row.len().max(position + 1), Value::Null);
                row[position] = faults.keep(cell(&name, &written)).unwrap_or(Value::Null);
            }
            rows.push(row);
        }
        rows.iter_mut().for_each(|row| row.resize(columns.len(), Value::Null));
        Some(Self { datastore, columns, rows })
    }
}

/// TOML has no NULL, so `{}` stands for it.
fn cell(column: &str, written: &Located<Literal>) -> Result<Value, Diagnostic> {
    match &written.value {
        Literal::Value(value) => Ok(value.clone()),
        Literal::Table(entries) if entries.is_empty() => Ok(Value::Null),
        _ => Err(written.mistyped(column, "one value, or {} for NULL")),
    }
}
