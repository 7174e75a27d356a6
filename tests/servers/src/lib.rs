//! Real database servers for tests and benchmarks: each on loopback, in a folder that goes when it is dropped.
//!
//! [`query`] reads them with each engine's own driver, so that no test takes Eltra's word for what Eltra wrote.

mod client;
mod duckdb;
mod mariadb;
mod odbc;
mod postgres;
mod process;
mod seaweed;
mod trino;

use std::path::PathBuf;

pub use client::query;
pub use duckdb::duckdb_library;
pub use mariadb::MariaDb;
pub use odbc::{ODBC, over_odbc};
pub use postgres::Postgres;
pub use process::{Process, find_program, free_port};
pub use seaweed::Seaweed;
pub use trino::Trino;

/// What a server is tuned for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Quick to start, with TLS, and not durable.
    Tests,
    /// Durable, with room for the data in memory.
    Benchmarks,
}

/// Whether a server's log has the rows that change.
#[derive(Clone, Copy, PartialEq)]
pub enum Log {
    Usual,
    Rows,
}

/// Where tools and data are kept that the checkout does not hold.
pub fn cache() -> PathBuf {
    dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("eltra")
}
