//! Sorts SQLite's errors into the contract's classes.

use eltra_connector::{Class, Error, Result};
use rusqlite::{ErrorCode, ffi};

/// Starts the message of a function that refuses a value, to which SQLite can give no code of its own.
pub(crate) const REFUSED: &str = "column `";

pub(crate) trait OrError<T> {
    fn or_error(self) -> Result<T>;
}

impl<T> OrError<T> for rusqlite::Result<T> {
    fn or_error(self) -> Result<T> {
        self.map_err(|error| {
            let (code, message) = match error {
                // The library would repeat the whole statement.
                rusqlite::Error::SqlInputError { error, msg, .. } => (Some(error), msg),
                other => (other.sqlite_error().copied(), other.to_string()),
            };
            match code.map(|code| (code.code, code.extended_code)) {
                _ if message.starts_with(REFUSED) => Error::new(Class::Value, message),
                Some((_, ffi::SQLITE_IOERR_WRITE)) => {
                    Error::new(Class::Resource, "cannot write the database: the disk is full, or failing")
                }
                Some((ErrorCode::DiskFull | ErrorCode::OutOfMemory | ErrorCode::TooBig, _)) => {
                    Error::new(Class::Resource, message)
                }
                Some((ErrorCode::ConstraintViolation, _)) => Error::new(Class::Constraint, message),
                Some((ErrorCode::TypeMismatch, _)) => Error::new(Class::Value, message),
                Some((ErrorCode::CannotOpen | ErrorCode::NotADatabase, _)) => Error::new(Class::Connection, message),
                Some((ErrorCode::AuthorizationForStatementDenied, _)) => Error::new(
                    Class::Statement,
                    "a task cannot control the transaction, reach another file, or change how the database is stored",
                ),
                _ => Error::new(Class::Statement, message),
            }
        })
    }
}
