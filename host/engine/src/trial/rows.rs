//! A test's rows: as a file to load, and against those that a table holds.

use eltra_connector::Rows;
use eltra_project::Diagnostic;
use eltra_project::trial::Rows as Written;
use eltra_sql::Value;

use crate::runner::value_of;
use crate::{Result, RowHandler};

/// That a failure lists, of each kind.
const LISTED: usize = 10;

/// A record on each line.
pub(super) fn as_json(given: &Written) -> String {
    let field = |(column, value): (&String, &Value)| {
        let value = if let Value::Text(text) = value { serde_json::json!(text).to_string() } else { literal(value) };
        format!("{}:{value}", serde_json::json!(column))
    };
    let record =
        |row: &Vec<Value>| format!("{{{}}}\n", given.columns.iter().zip(row).map(field).collect::<Vec<_>>().join(","));
    given.rows.iter().map(record).collect()
}

fn literal(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Text(text) => format!("{text:?}"),
        other => other.to_string(),
    }
}

#[derive(Default)]
pub(super) struct Found {
    width: usize,
    rows: Vec<Vec<Value>>,
}

impl RowHandler for Found {
    fn columns(&mut self, names: Vec<String>) {
        self.width = names.len();
    }

    fn rows(&mut self, rows: &Rows) -> Result<()> {
        self.rows.extend(
            (0..rows.len()).map(|row| (0..self.width).map(|column| value_of(rows.cell(row, column))).collect()),
        );
        Ok(())
    }
}

impl Found {
    /// In any order, but each row as often as it is written.
    pub(super) fn compare(mut self, expected: &Written) -> Result<()> {
        let mut missing = Vec::new();
        for wanted in &expected.rows {
            match self.rows.iter().position(|row| wanted.iter().zip(row).all(|(wanted, found)| is_same(wanted, found)))
            {
                Some(position) => _ = self.rows.remove(position),
                None => missing.push(wanted.clone()),
            }
        }
        if missing.is_empty() && self.rows.is_empty() {
            return Ok(());
        }
        let message = format!(
            "the rows of `{}` differ: {} missing, {} unexpected",
            expected.datastore,
            missing.len(),
            self.rows.len()
        );
        let show = |row: &Vec<Value>| {
            expected
                .columns
                .iter()
                .zip(row)
                .map(|(name, value)| format!("{name} = {}", literal(value)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let notes = [("missing", &missing), ("unexpected", &self.rows)].into_iter().flat_map(|(word, rows)| {
            rows.iter()
                .take(LISTED)
                .filter(|_| !expected.columns.is_empty())
                .map(move |row| format!("{word}: {}", show(row)))
        });
        Err(notes.fold(Diagnostic::failed("rows-differ", message).at(&expected.datastore.span), Diagnostic::with_note))
    }
}

/// So that one test fits engines that have no booleans or dates, or that pad a decimal.
fn is_same(wanted: &Value, found: &Value) -> bool {
    let trimmed = |text: String| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
    };
    let moment = |value: &Value| {
        eltra_project::Kind::Timestamp.parse(value.to_string().trim_end_matches('Z').trim_end_matches("+00:00")).ok()
    };
    match (wanted, found) {
        (Value::Null, _) | (_, Value::Null) => wanted == found,
        (Value::Boolean(truth), Value::Number(number)) => number.as_str() == u8::from(*truth).to_string(),
        (_, Value::Number(_)) => trimmed(wanted.to_string()) == trimmed(found.to_string()),
        _ => wanted.to_string() == found.to_string() || moment(wanted).is_some_and(|own| Some(own) == moment(found)),
    }
}
