//! Sorts a driver's errors into the contract's classes, by their SQLSTATE.

use eltra_connector::{Class, Error, Result};

pub(crate) trait OrError<T> {
    fn or_error(self) -> Result<T>;
}

impl<T> OrError<T> for Result<T, odbc_api::Error> {
    fn or_error(self) -> Result<T> {
        self.map_err(|error| match error {
            odbc_api::Error::Diagnostics { record, .. } => {
                classify(record.state.as_str(), &String::from_utf16_lossy(&record.message))
            }
            other => Error::new(Class::Other, other),
        })
    }
}

fn classify(state: &str, text: &str) -> Error {
    // Each layer puts its name in front, in brackets.
    let mut message = text.trim_end_matches('\0');
    while let Some((_, rest)) = message.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        message = rest;
    }
    let message = message.split(";\nError while").next().unwrap_or(message).trim_start_matches("ERROR: ");
    if let Some((column, value)) = eltra_technologies::refusal(message) {
        return Error::would_change(column, value.strip_suffix('"').unwrap_or(value));
    }
    let class = match state.as_bytes() {
        [b'0', b'8', ..] | [b'5', b'7', b'P', ..] | [b'2', b'8', ..] => Class::Connection,
        // The whole transaction is gone, as if the connection were.
        [b'4', b'0', ..] => Class::Connection,
        [b'2', b'2', ..] => Class::Value,
        [b'2', b'3', ..] => Class::Constraint,
        [b'5', b'3' | b'4', ..] => Class::Resource,
        _ => Class::Statement,
    };
    Error::new(class, message.trim().replace('\n', " "))
}
