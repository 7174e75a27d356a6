//! The connector for PostgreSQL. Rows go in and out by COPY, in its binary form wherever the types allow.
//!
//! Start at [`Postgres`]. Every session runs in UTC with ISO dates and standard strings, so that no result depends on
//! the settings of the server or the host.

mod catalog;
mod connect;
mod decode;
mod encode;
mod error;
mod load;
mod numeric;
mod pgoutput;
mod session;
mod slices;
mod slot;
mod spares;
mod tls;
mod twin;
mod types;
mod unload;

use eltra_connector::{Connector, Opened, Result, Server, async_trait};
use eltra_technologies::postgres as facts;

#[derive(Default)]
pub struct Postgres {
    spares: spares::Spares,
}

#[async_trait]
impl Connector for Postgres {
    async fn open(&self, server: Server) -> Result<Opened> {
        let session = match self.spares.take(&server).await {
            Some(spare) => spare,
            None => connect::connect(&server, &self.spares).await?,
        };
        Ok(Opened {
            technology: session.technology.clone(),
            identity: session.identity.clone(),
            connection: Box::new(session),
        })
    }
}
