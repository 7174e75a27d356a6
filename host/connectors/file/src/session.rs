//! One connection's calls. A transaction is the new content of one file, which a rename commits.

use std::sync::Arc;

use eltra_connector::{
    Arrival, Connection, Error, Lookup, Purpose, Result, RowSink, RowSource, Source, Tally, async_trait,
};
use eltra_sql::{Column, Table, TableName};
use tokio::task::spawn_blocking;

use crate::folder::Folder;
use crate::table::FileTable;
use crate::write::Target;
use crate::{arrivals, read};

pub(crate) struct Session {
    pub(crate) folder: Folder,
    pub(crate) read_only: bool,
    /// So that a read gets the files that the catalog described, and none is surveyed twice.
    tables: Vec<(Lookup, Arc<FileTable>)>,
    target: Option<Target>,
}

impl Session {
    pub(crate) fn new(folder: Folder, read_only: bool) -> Self {
        Self { folder, read_only, tables: Vec::new(), target: None }
    }

    async fn table(&mut self, lookup: &Lookup) -> Result<Arc<FileTable>> {
        let purpose = if lookup.purpose == Purpose::Load { Purpose::Look } else { lookup.purpose };
        let lookup = Lookup { sniff: Vec::new(), purpose, ..lookup.clone() };
        if let Some((_, table)) = self.tables.iter().find(|(known, _)| *known == lookup) {
            return Ok(table.clone());
        }
        let table = self.in_folder(&lookup, FileTable::open).await?;
        self.tables.push((lookup, table.clone()));
        Ok(table)
    }

    async fn in_folder<T: Send + 'static>(
        &self,
        lookup: &Lookup,
        work: impl FnOnce(&Folder, &Lookup) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (folder, lookup) = (self.folder.within(lookup.schema.as_deref()), lookup.clone());
        spawn_blocking(move || work(&folder, &lookup)).await?
    }

    fn target(&mut self) -> Result<&mut Target> {
        self.target.as_mut().ok_or_else(|| Error::unsupported("write a file that was not looked up for that"))
    }
}

#[async_trait]
impl Connection for Session {
    async fn list(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        self.folder.within(schema).table_names()
    }

    async fn catalog(&mut self, lookup: &Lookup) -> Result<Table> {
        if lookup.purpose == Purpose::Write {
            let target = self.target.insert(Target::find(&self.folder.within(lookup.schema.as_deref()), lookup)?);
            if !self.read_only {
                target.lock().await?;
            }
            return target.describe().await;
        }
        let (table, lookup) = (self.table(lookup).await?, lookup.clone());
        spawn_blocking(move || {
            if lookup.purpose == Purpose::Reverse {
                return Ok(read::pin(&table)?.describe());
            }
            let mut described = table.describe();
            for sniffed in read::sniff(&table, &lookup.sniff)? {
                let position = table.position(&sniffed.name)?;
                described.columns[position] = sniffed;
            }
            Ok(described)
        })
        .await?
    }

    async fn read(&mut self, source: Source, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally> {
        let Source::Table(lookup) = source else { return Err(Error::unsupported("run SQL")) };
        read::load(self.table(&lookup).await?, columns, lookup.purpose == Purpose::Load, sink).await
    }

    async fn arrivals(&mut self, table: &Lookup, archived: bool) -> Result<Vec<Arrival>> {
        self.in_folder(table, move |folder, lookup| arrivals::list(folder, lookup, archived)).await
    }

    async fn archive(&mut self, table: &Lookup) -> Result<()> {
        self.in_folder(table, arrivals::archive).await
    }

    async fn clear(&mut self, _table: &TableName) -> Result<u64> {
        self.target()?.clear().await
    }

    async fn takes_csv(&mut self) -> Result<bool> {
        Ok(self.target()?.takes_csv())
    }

    async fn write(&mut self, _table: &TableName, columns: Vec<Column>, rows: &mut dyn RowSource) -> Result<u64> {
        self.target()?.write(columns, rows).await
    }

    async fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        self.tables.clear();
        let Some(target) = self.target.take() else { return Ok(()) };
        spawn_blocking(|| target.commit()).await?
    }
}
