//! The [facts](eltra_sql::fact) of each database that a connector of Eltra's own can reach. They stand apart from the
//! connectors, since one database may be reached in several ways.
//!
//! Each module has a function `technology`. [`statement`] is the guard for drivers that would run anything.

pub mod duckdb;
pub mod mysql;
mod plain;
pub mod postgres;
pub mod sqlite;
pub mod statement;
pub mod trino;

/// How the message starts with which an engine [refuses](eltra_sql::fact::EXACT) a value.
const REFUSAL: &str = "eltra refuses ";

/// The column and the value that an engine's message says were refused.
pub fn refusal(message: &str) -> Option<(&str, &str)> {
    message.split_once(REFUSAL)?.1.split_once(": ")
}
