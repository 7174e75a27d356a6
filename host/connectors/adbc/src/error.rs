//! Sorts DuckDB's errors into the contract's classes. Only their first words tell them apart.

use eltra_connector::{Class, Error, Result};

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
    if let Some((column, value)) = eltra_technologies::refusal(message) {
        return Error::would_change(column, value);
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
