//! The connectors that load an ADBC driver when it is first needed: [`DuckDb`], and [`AnyDriver`] for sources alone.
//!
//! Start at [`session`] for the first, and at [`any`] for the second. [`driver`] and [`read`] serve both.

mod any;
mod catalog;
mod database;
mod driver;
mod error;
mod read;
mod session;
mod write;

use eltra_connector::{Connector, Opened, Result, Server, async_trait};
use eltra_technologies::duckdb as facts;

pub use crate::any::AnyDriver;
use crate::database::Database;
use crate::session::Session;

pub struct DuckDb;

#[async_trait]
impl Connector for DuckDb {
    async fn open(&self, server: Server) -> Result<Opened> {
        let database = Database::open(&server).await?;
        let identity = database.identity();
        let session = Session::start(database, server.read_only).await?;
        Ok(Opened { technology: session.technology.clone(), connection: Box::new(session), identity })
    }
}
