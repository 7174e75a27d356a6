//! The connector for Trino, whose tables are Iceberg's.
//!
//! Start at [`session`], which answers the calls. [`cluster`] speaks the protocol. Trino has neither locks nor private tables, so
//! [`claims`] makes both out of views and tables. Rows come in by way of [`staging`].

mod catalog;
mod claims;
mod cluster;
mod error;
mod read;
mod session;
mod settings;
mod staging;

use eltra_connector::{Connector, Opened, Result, Server, async_trait};

use crate::session::Session;
use crate::settings::Settings;

pub struct Trino;

#[async_trait]
impl Connector for Trino {
    async fn open(&self, server: Server) -> Result<Opened> {
        let settings = Settings::of(&server)?;
        let identity =
            format!("{:?} {} {} {}", settings.user, settings.address, settings.catalog, settings.default_schema());
        let session = Session::start(settings).await?;
        Ok(Opened { technology: session.technology.clone(), connection: Box::new(session), identity })
    }
}
