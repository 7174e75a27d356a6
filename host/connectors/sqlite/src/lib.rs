//! The connector for SQLite, which is also Eltra's embedded engine.
//!
//! Start at [`Sqlite`]. SQLite itself stores any value in any column, or bends it to the column's affinity. This
//! connector holds a column to its declared type instead, as other engines do.

mod catalog;
mod checks;
mod database;
mod decimal;
mod error;
mod functions;
mod insert;
mod maths;
mod session;
mod value;
mod worker;

use eltra_connector::{Class, Connector, Error, Opened, Result, Server, async_trait};
use eltra_sql::fact;
use eltra_technologies::sqlite as facts;

use crate::error::OrError;
use crate::session::Session;
use crate::worker::Worker;

/// A database that lasts as long as its connection. Despite SQLite's name for it, it spills to disk.
pub const SCRATCH_URL: &str = "sqlite::memory:";

pub struct Sqlite;

#[async_trait]
impl Connector for Sqlite {
    async fn open(&self, server: Server) -> Result<Opened> {
        let (path, read_only) = (server.path(), server.read_only);
        let file = match server.url.as_str() {
            SCRATCH_URL if !read_only => {
                let error = Error::new(Class::Connection, "a database in memory would keep nothing");
                return Err(error.with_fix("name a file, as in `sqlite:warehouse.db`"));
            }
            SCRATCH_URL => None,
            _ => (!read_only || path.exists()).then(|| path.clone()),
        };
        let worker = Worker::start(move || database::Database::open(file.as_deref(), read_only)).await?;
        worker.run(database::Database::configure).await?;
        let identity = path.canonicalize().unwrap_or(path).display().to_string();
        let mut technology = facts::technology();
        if server.url == SCRATCH_URL {
            worker.run(|database| decimal::add_functions(&database.connection).or_error()).await?;
            technology.facts.set(fact::DECIMAL_FUNCTION, decimal::FUNCTION);
        }
        Ok(Opened { connection: Box::new(Session { worker }), technology, identity })
    }
}
