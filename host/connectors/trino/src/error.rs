//! Sorts Trino's errors into the contract's classes.

use eltra_connector::{Class, Error};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Failure {
    #[serde(default)]
    message: String,
    error_name: String,
    error_type: String,
}

impl From<Failure> for Error {
    fn from(Failure { message, error_name, error_type }: Failure) -> Self {
        if let Some((column, value)) = eltra_technologies::refusal(&message) {
            return Self::would_change(column, value);
        }
        let class = match (&*error_type, &*error_name) {
            // After these, nobody can tell whether the statement took effect.
            (_, "ICEBERG_COMMIT_ERROR") if !message.contains("conflict") => Class::Connection,
            (
                _,
                "SERVER_SHUTTING_DOWN"
                | "HIVE_METASTORE_ERROR"
                | "ICEBERG_CATALOG_ERROR"
                | "USER_CANCELED"
                | "ADMINISTRATIVELY_KILLED"
                | "ABANDONED_QUERY"
                | "EXCEEDED_TIME_LIMIT",
            ) => Class::Connection,
            (_, "INVALID_CAST_ARGUMENT" | "NUMERIC_VALUE_OUT_OF_RANGE" | "DIVISION_BY_ZERO") => Class::Value,
            (_, "CONSTRAINT_VIOLATION") => Class::Constraint,
            ("USER_ERROR", _) => Class::Statement,
            _ => Class::Resource,
        };
        // The place is one in the statement as it was sent, which is not as it was written.
        let placed = message.strip_prefix("line ").and_then(|rest| rest.split_once(": "));
        Self::new(class, placed.map_or(&*message, |(_, rest)| rest))
    }
}

pub(crate) fn lost(error: &dyn std::error::Error) -> Error {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    Error::new(Class::Connection, format!("cannot reach the coordinator: {cause}"))
}
