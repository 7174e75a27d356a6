//! The connector for DuckDB, whose library is loaded when it is first needed, as an ADBC driver.
//!
//! Start at [`DuckDb`]. [`driver`] is all that touches ADBC, and the rest is DuckDB's SQL.

mod catalog;
mod database;
mod driver;
mod error;
mod facts;
mod read;
mod session;
mod write;

use eltra_connector::{Connector, Opened, Result, Server, async_trait};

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
