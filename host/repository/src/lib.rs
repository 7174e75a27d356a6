//! Stores what happened: each run as a session, with its steps, their tasks, and the checkpoints that a restart goes by. It
//! also keeps scenarios, variables and sequences, and for agents their queue, schedules and users.
//!
//! Start at [`Repository::open`]. A run writes through a [`SessionLog`] as it goes, so others can watch it. Its process
//! holds a lock for as long as it lives, and whoever finds a running session without one marks it as failed.
//!
//! The same SQL serves SQLite and PostgreSQL; [`store`] has all that differs. This crate does not know how things run.
//! Callers take secrets out of text before it gets here.

mod accounts;
mod activity;
mod agents;
mod checkpoint;
mod log;
mod owner;
mod purge;
mod queue;
mod read;
mod record;
mod scenario;
mod search;
mod state;
mod store;

use std::path::Path;

pub use accounts::{Account, Grantee, NewToken, Role, Token};
pub use activity::Activity;
pub use agents::Agent;
pub use checkpoint::Checkpoint;
pub use log::{COMMIT_TASK, Opening, SessionLog};
pub use purge::Purge;
pub use queue::{Fired, Placing};
pub use record::{Counts, Dispatch, Outcome, Session, Status, Step, Task, Times};
pub use scenario::{Scenario, Shelved};
pub use search::Search;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::migrate::MigrateError;
use sqlx::{Any, AnyConnection, Connection};
pub use state::Stored;
use tokio::sync::{Mutex, OnceCell};

use crate::owner::Owner;
use crate::store::Store;

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Statement<'a> = sqlx::query::Query<'a, Any, AnyArguments>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error("it was written by a newer version of Eltra")]
    Newer,
    #[error("it is damaged: {0}")]
    Migration(MigrateError),
    #[error("its URL is not valid: {0}")]
    Url(#[from] url::ParseError),
}

pub struct Repository {
    connection: Mutex<AnyConnection>,
    store: Store,
    /// From its first session on.
    owner: OnceCell<Owner>,
}

impl Repository {
    /// Creates a SQLite database in the folder if need be, and brings its format up to date.
    pub async fn open(folder: &Path) -> Result<Self> {
        Self::open_file(&folder.join("repository.db")).await
    }

    pub async fn open_file(file: &Path) -> Result<Self> {
        Ok(Self::of(Store::sqlite(file).await?))
    }

    /// The same in the schema `eltra` of a PostgreSQL database.
    pub async fn connect(url: &str, password: Option<&str>) -> Result<Self> {
        Ok(Self::of(Store::postgres(url, password).await?))
    }

    /// One that has lost its server has lost its sessions too, and must be opened anew.
    pub async fn is_connected(&self) -> bool {
        self.connection.lock().await.ping().await.is_ok()
    }

    pub async fn close(self) -> Result<()> {
        Ok(self.connection.into_inner().close().await?)
    }

    fn of((store, connection): (Store, AnyConnection)) -> Self {
        Self { connection: Mutex::new(connection), store, owner: OnceCell::new() }
    }

    /// Read to the end, which is when SQLite commits.
    async fn rows(&self, statement: Statement<'_>) -> Result<Vec<AnyRow>> {
        Ok(statement.fetch_all(&mut *self.connection.lock().await).await?)
    }

    /// Gives how many rows it changed.
    async fn write(&self, statement: Statement<'_>) -> Result<u64> {
        Ok(statement.execute(&mut *self.connection.lock().await).await?.rows_affected())
    }

    /// One at a time among all processes. A power cut may take the end of a log, but not this.
    async fn durably<T>(&self, work: impl AsyncFnOnce(&mut AnyConnection) -> sqlx::Result<T>) -> Result<T> {
        self.store.durably(&mut *self.connection.lock().await, work).await
    }
}

/// PostgreSQL's text cannot hold a NUL.
fn storable(text: &str) -> String {
    text.replace('\0', "\\0")
}

#[cfg(test)]
mod tests;
