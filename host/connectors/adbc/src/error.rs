//! Sorts DuckDB's errors into the contract's classes. Only their first words tell them apart.

use eltra_connector::{Class, Error, Result};

use crate::facts::REFUSAL;

pub(crate) trait OrError<T> {
    fn or_error(self) -> Result<T>;
}

impl<T> OrError<T> for adbc_core::error::Result<T> {
    fn or_error(self) -> Result<T> {
        self.map_err(|error| classify(&error.message))
    }
}

impl<T> OrError<T> for Result<T, arrow_schema::ArrowError> {
    fn or_error(self) -> Result<T> {
        self.map_err(|error| classify(&error.to_string()))
    }
}

fn classify(text: &str) -> Error {
    // What follows repeats the statement, which may hold a secret.
    let text = text.split("\n\nLINE ").next().unwrap_or(text);
    let (kind, message) = text.split_once(" Error: ").unwrap_or(("", text));
    if let Some((column, value)) = message.strip_prefix(REFUSAL).and_then(|rest| rest.split_once(": ")) {
        let message = format!("cannot store {}: the column's type would change it", Error::excerpt(value));
        return Error::new(Class::Value, message).in_column(column);
    }
    let class = match kind.rsplit(": ").next().unwrap_or(kind) {
        "Constraint" => Class::Constraint,
        _ if message.contains("constraint violation") => Class::Constraint,
        "Conversion" | "Out of Range" => Class::Value,
        "IO" | "Out of Memory" => Class::Resource,
        "FATAL" | "INTERRUPT" => Class::Connection,
        _ => Class::Statement,
    };
    Error::new(class, message.replace('\n', " "))
}
