//! An open database: its settings, its transaction, and the guard on what a task's SQL may do.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use eltra_connector::{Batch, BatchBuilder, Class, Error, Result};
use eltra_sql::Column;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, OpenFlags};

use crate::error::OrError;
use crate::{functions, maths, value, worker};

/// The cache is in KiB, and one each for the database and its work tables.
const SETTINGS: &str = "pragma foreign_keys = on; pragma cache_size = -16384; pragma temp.cache_size = -16384; \
    pragma analysis_limit = 1000";
/// These would let SQL write elsewhere, or give up atomic commits.
const FORBIDDEN_PRAGMAS: [&str; 5] =
    ["journal_mode", "synchronous", "writable_schema", "temp_store_directory", "data_store_directory"];

pub(crate) struct Database {
    pub(crate) connection: Connection,
    read_only: bool,
    in_transaction: bool,
    /// Set while the connector runs a statement of its own.
    trusted: Arc<AtomicBool>,
}

impl Database {
    /// With no `file`, opens an empty database that is never kept.
    pub(crate) fn open(file: Option<&Path>, read_only: bool) -> Result<Self> {
        // Even a reader may have to roll back the journal of a writer that was killed.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(file.unwrap_or(Path::new("")), flags).or_error()?;
        let trusted = Arc::<AtomicBool>::default();
        guard(&mut connection, trusted.clone()).or_error()?;
        functions::add(&connection).and_then(|()| maths::add_functions(&connection)).or_error()?;
        Ok(Self { connection, read_only, in_transaction: false, trusted })
    }

    pub(crate) fn configure(&mut self) -> Result<()> {
        self.control(SETTINGS)
    }

    /// Takes the write lock at once: SQLite has one writer, and cannot wait for the lock once it has read.
    pub(crate) fn begin(&mut self) -> Result<()> {
        self.control(if self.read_only { "begin" } else { "begin immediate" })?;
        self.in_transaction = true;
        worker::limit_waiting(!self.read_only);
        Ok(())
    }

    pub(crate) fn commit(&mut self) -> Result<()> {
        worker::limit_waiting(false);
        self.control("commit")?;
        self.in_transaction = false;
        Ok(())
    }

    pub(crate) fn control(&mut self, statement: &str) -> Result<()> {
        self.trusted.store(true, Ordering::Relaxed);
        let result = self.connection.execute_batch(statement);
        self.trusted.store(false, Ordering::Relaxed);
        result.or_error()
    }

    /// Some errors make SQLite roll back by itself. The next statement would then commit on its own.
    pub(crate) fn check_transaction(&self) -> Result<()> {
        if self.in_transaction && self.connection.is_autocommit() {
            return Err(Error::new(Class::Statement, "an earlier error rolled the transaction back"));
        }
        Ok(())
    }

    /// SQLite would take a parameter, such as a mistyped `:name`, for NULL.
    fn prepare_whole(&self, sql: &str) -> Result<rusqlite::Statement<'_>> {
        let statement = self.connection.prepare(sql).or_error()?;
        if statement.parameter_count() == 0 {
            return Ok(statement);
        }
        let name = statement.parameter_name(1).unwrap_or("?");
        Err(Error::new(Class::Statement, format!("`{name}` is no variable, and so has no value")))
    }

    pub(crate) fn execute(&self, statement: &str) -> Result<u64> {
        let before = self.connection.total_changes();
        let mut statement = self.prepare_whole(statement)?;
        let (mut rows, mut returned) = (statement.raw_query(), 0);
        while rows.next().or_error()?.is_some() {
            returned += 1;
        }
        // `changes` leaves out what triggers did, but keeps its last value through statements that change no row.
        Ok(if self.connection.total_changes() == before { 0 } else { self.connection.changes().max(returned) })
    }

    /// Stops early if `send` returns false.
    pub(crate) fn read(&self, query: &str, columns: &[Column], mut send: impl FnMut(Batch) -> bool) -> Result<u64> {
        let mut statement = self.prepare_whole(query)?;
        let (mut rows, mut batch, mut count) = (statement.raw_query(), BatchBuilder::new(columns), 0);
        while let Some(row) = rows.next().or_error()? {
            for (position, builder) in batch.columns().iter_mut().enumerate() {
                builder.push(value::cell(row.get_ref(position).or_error()?)).map_err(|error| error.in_row(count))?;
            }
            count += 1;
            if batch.is_full() && !send(batch.finish()?) {
                break;
            }
        }
        if !batch.is_empty() {
            send(batch.finish()?);
        }
        Ok(count)
    }
}

fn guard(connection: &mut Connection, trusted: Arc<AtomicBool>) -> rusqlite::Result<()> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    // Otherwise a misspelt name in double quotes is taken for a string.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.authorizer(Some(move |context: AuthContext<'_>| {
        let forbidden = match context.action {
            AuthAction::Attach { .. } | AuthAction::Transaction { .. } | AuthAction::Savepoint { .. } => true,
            AuthAction::Pragma { pragma_name, pragma_value } => {
                pragma_value.is_some() && FORBIDDEN_PRAGMAS.iter().any(|name| name.eq_ignore_ascii_case(pragma_name))
            }
            // An ATTACH of an expression has no file name to report.
            AuthAction::Unknown { code, .. } => code == rusqlite::ffi::SQLITE_ATTACH,
            _ => false,
        };
        if forbidden && !trusted.load(Ordering::Relaxed) { Authorization::Deny } else { Authorization::Allow }
    }))
}
