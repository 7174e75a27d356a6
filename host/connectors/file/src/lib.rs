//! The connector for a folder of files.
//!
//! Start at [`Files`]. A read goes through four stages: [`folder`] finds the files, [`delimited`] cuts each into chunks
//! of text fields, [`scan`] spreads the chunks over the cores and keeps their order, and [`load`] makes values of the
//! fields, by the [`spelling`] of each column. [`profile`] takes the place of the last stage to sniff types.

mod column;
mod delimited;
mod fields;
mod folder;
mod load;
mod options;
mod profile;
mod scan;
mod spelling;
mod table;

use std::sync::Arc;

use eltra_connector::{
    Connection, Connector, Error, Lookup, Opened, Result, RowSink, Server, Source, Tally, async_trait,
};
use eltra_sql::{Column, Table, Technology, fact};
use tokio::task::spawn_blocking;

use crate::folder::Folder;
use crate::table::FileTable;

pub struct Files;

#[async_trait]
impl Connector for Files {
    async fn open(&self, server: Server) -> Result<Opened> {
        let technology = Technology { facts: [(fact::NAME, "a folder of files")].into_iter().collect() };
        let folder = Folder { root: server.path(), project: server.directory };
        Ok(Opened { identity: folder.root.display().to_string(), connection: Box::new(folder), technology })
    }
}

#[async_trait]
impl Connection for Folder {
    async fn list(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        self.within(schema).table_names()
    }

    async fn catalog(&mut self, lookup: &Lookup) -> Result<Table> {
        let table = self.table(lookup.clone()).await?;
        let mut described = table.describe();
        for sniffed in profile::sniff(table, &lookup.sniff).await? {
            described
                .columns
                .iter_mut()
                .filter(|column| column.name == sniffed.name)
                .for_each(|column| *column = sniffed.clone());
        }
        Ok(described)
    }

    async fn read(&mut self, source: Source, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally> {
        let Source::Table(lookup) = source else { return Err(Error::unsupported("run SQL")) };
        load::load(self.table(*lookup).await?, columns, sink).await
    }
}

impl Folder {
    async fn table(&self, lookup: Lookup) -> Result<Arc<FileTable>> {
        let folder = self.within(lookup.schema.as_deref());
        spawn_blocking(move || FileTable::open(&folder, lookup).map(Arc::new)).await?
    }
}
