//! The connector for a folder of files.
//!
//! Start at [`session`], which answers the calls. [`folder`] finds a table's files, and [`table`] its columns. [`read`]
//! and [`write`] hold what all formats share, and each [`format`] has a folder of its own for the rest. [`s3`] serves a
//! bucket by way of a folder.

mod arrivals;
mod codes;
mod delimited;
mod fixed;
mod folder;
mod format;
mod header;
mod json;
mod listing;
mod options;
mod parquet;
mod path;
mod read;
mod s3;
mod session;
mod spelling;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod write;
mod xlsx;
mod xml;

use eltra_connector::{Connector, Opened, Result, Server, async_trait};
use eltra_sql::{Technology, fact};

use crate::folder::Folder;
pub use crate::s3::Buckets;
use crate::session::Session;

pub struct Files;

#[async_trait]
impl Connector for Files {
    async fn open(&self, server: Server) -> Result<Opened> {
        let folder = Folder { root: server.path(), project: server.directory, label: String::new() };
        Ok(Opened {
            identity: folder.root.display().to_string(),
            connection: Box::new(Session::new(folder, server.read_only)),
            technology: technology("a folder of files"),
        })
    }
}

fn technology(name: &str) -> Technology {
    let facts = [(fact::NAME, name), (fact::ATOMICITY, "transaction"), (fact::TRANSACTIONAL_DDL, "")];
    Technology { facts: facts.into_iter().collect() }
}
