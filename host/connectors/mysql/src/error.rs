//! Sorts the server's errors into the contract's classes.

use eltra_connector::{Class, Error, Result};

/// ER_DATA_OUT_OF_RANGE, which the templates of `exact` provoke.
const OVERFLOW: u16 = 1690;
const CANNOT_BE_PREPARED: u16 = 1295;
const BROKEN_LOG: u16 = 1236;

pub(crate) trait OrError<T> {
    fn or_error(self) -> Result<T>;
}

impl<T> OrError<T> for mysql_async::Result<T> {
    fn or_error(self) -> Result<T> {
        self.map_err(|error| match error {
            mysql_async::Error::Server(refusal) => from_server(refusal.code, &refusal.message),
            mysql_async::Error::Driver(other) if !matches!(other, mysql_async::DriverError::ConnectionClosed) => {
                Error::new(Class::Statement, other)
            }
            lost => Error::new(Class::Connection, format!("the connection to the server was lost: {}", cause(&lost))),
        })
    }
}

/// The library's own message repeats each kind of error that wraps the cause.
pub(crate) fn cause(error: &mysql_async::Error) -> String {
    match error {
        mysql_async::Error::Server(refusal) => refusal.message.clone(),
        _ => {
            let innermost = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
            innermost.unwrap_or(error).to_string()
        }
    }
}

pub(crate) fn from_server(code: u16, message: &str) -> Error {
    let class = match code {
        OVERFLOW if message.contains("exp(1000") => {
            return Error::new(Class::Value, "a column's type would change a value");
        }
        1048 | 1062 | 1263 | 1364 | 1451 | 1452 | 1586 | 3819 | 4025 => Class::Constraint,
        1264 | 1265 | 1292 | 1366 | 1367 | 1406 | 1411 | 1416 | 3140 | OVERFLOW => Class::Value,
        1021 | 1037 | 1038 | 1041 | 1114 | 1153 => Class::Resource,
        // After 1213, a deadlock, the whole transaction is gone too.
        1053 | 1213 | 1317 | 1927 => Class::Connection,
        CANNOT_BE_PREPARED => Class::Unsupported,
        BROKEN_LOG => Class::NotFound,
        _ => Class::Statement,
    };
    Error::new(class, message)
}
