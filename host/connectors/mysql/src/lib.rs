//! The connector for MySQL and MariaDB. Rows go in by LOAD DATA, and come out by the binary protocol.
//!
//! Start at [`MySql`]. Every session runs in UTC and in a strict mode, so that no result depends on the server's
//! settings. LOAD DATA bends values even then, and only warns; [`load`] takes each warning for a failure.

mod binlog;
mod catalog;
mod connect;
mod error;
mod keys;
mod load;
mod reopen;
mod session;
mod types;

use eltra_connector::{Connector, Opened, Result, Server, async_trait};
use eltra_technologies::mysql as facts;

pub struct MySql;

#[async_trait]
impl Connector for MySql {
    async fn open(&self, server: Server) -> Result<Opened> {
        let (session, identity) = connect::connect(&server).await?;
        Ok(Opened { technology: session.technology.clone(), connection: Box::new(session), identity })
    }
}
