//! Sorts the server's errors into the contract's classes.

use std::error::Error as _;

use eltra_connector::{Class, Error, Result};
use tokio_postgres::error::DbError;

pub(crate) trait OrError<T> {
    fn or_error(self) -> Result<T>;
}

impl<T> OrError<T> for Result<T, tokio_postgres::Error> {
    fn or_error(self) -> Result<T> {
        self.map_err(|error| match error.as_db_error() {
            Some(refusal) => from_server(refusal),
            None => Error::new(Class::Connection, format!("the connection to the server was lost: {}", causes(&error))),
        })
    }
}

/// The library's own message says only what kind of error it is.
pub(crate) fn causes(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => cause.to_string(),
        (None, None) => error.to_string(),
    }
}

fn from_server(refusal: &DbError) -> Error {
    let class = match refusal.code().code().as_bytes() {
        [b'0', b'8', ..] | [b'5', b'7', b'P', ..] => Class::Connection,
        [b'2', b'2', ..] => Class::Value,
        [b'2', b'3', ..] => Class::Constraint,
        [b'5', b'3' | b'4', ..] => Class::Resource,
        _ => Class::Statement,
    };
    if let Some((column, value)) = eltra_technologies::refusal(refusal.message()) {
        return Error::would_change(column, value.strip_suffix('"').unwrap_or(value));
    }
    let mut error = match (class, refusal.detail()) {
        (Class::Connection, _) => Error::new(class, format!("the server ended the connection: {}", refusal.message())),
        (_, Some(detail)) => Error::new(class, format!("{}. {detail}", refusal.message())),
        (_, None) => Error::new(class, refusal.message()),
    };
    error.fix = refusal.hint().map(Into::into);
    error.column = refusal.column().map(Into::into);
    if let Some(context) = refusal.where_().and_then(|context| context.lines().find(|line| line.starts_with("COPY "))) {
        // `COPY emp, line 7, column sal: "…"`, where the words may be in the server's language.
        let place = context.split(": ").next().unwrap_or_default();
        let mut parts = place.split(", ").filter_map(|part| part.split_once(' ')).map(|(_, rest)| rest).skip(1);
        error.row = parts.next().and_then(|line| line.parse::<u64>().ok()?.checked_sub(1));
        error.column = parts.next().or(refusal.column()).map(Into::into);
    }
    error
}
