//! Stores what happened: each run as a session, with its steps and their tasks. It also keeps variables and sequences.
//!
//! Start at [`Repository::open`]. A run writes through a [`SessionLog`] as it goes, so others can watch it. Its process
//! holds a lock for as long as it lives, and whoever finds a running session without one marks it as failed.
//!
//! This crate does not know how things run. Callers take secrets out of text before it gets here.

mod log;
mod owner;
mod read;
mod record;
mod state;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use log::{COMMIT_TASK, SessionLog};
pub use record::{Counts, Outcome, Session, Status, Step, Task, Times};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, SqlStr, SqliteConnection};
pub use state::Stored;
use tokio::sync::Mutex;

/// A released migration is never edited: its checksum is in every repository.
const MIGRATIONS: [(&str, &str); 2] =
    [("sessions", include_str!("../migrations/1_sessions.sql")), ("state", include_str!("../migrations/2_state.sql"))];

/// Writes are short, so a longer wait means that something else has the file.
const PATIENCE: Duration = Duration::from_secs(60);

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error("it was written by a newer version of Eltra")]
    Newer,
    #[error(transparent)]
    Migration(MigrateError),
}

pub struct Repository {
    connection: Mutex<SqliteConnection>,
    owners: PathBuf,
}

impl Repository {
    /// Creates the folder if need be, and brings its format up to date.
    pub async fn open(folder: &Path) -> Result<Self> {
        let owners = folder.join("running");
        std::fs::create_dir_all(&owners)?;
        // sqlx takes no lock to migrate SQLite, and two first runs may start at once.
        let turn = File::open(folder)?;
        turn.lock()?;
        let mut connection = SqliteConnectOptions::new()
            .filename(folder.join("repository.db"))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Normal)
            .busy_timeout(PATIENCE)
            .connect()
            .await?;
        migrator(&MIGRATIONS).run(&mut connection).await.map_err(|error| match error {
            MigrateError::VersionMissing(_) => Error::Newer,
            other => Error::Migration(other),
        })?;
        Ok(Self { connection: Mutex::new(connection), owners })
    }

    pub async fn close(self) -> Result<()> {
        Ok(self.connection.into_inner().close().await?)
    }
}

fn migrator(all: &[(&'static str, &'static str)]) -> Migrator {
    let migrations = all.iter().copied().zip(1..).map(|((name, sql), version)| {
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    Migrator::with_migrations(migrations.collect())
}

#[cfg(test)]
mod tests;
