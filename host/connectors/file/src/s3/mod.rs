//! S3-compatible storage as a folder of files.
//!
//! A connection has a [`Mirror`] of the bucket, and answers each call there as for any folder. Before a call it fetches the
//! objects that the call will read, and afterwards it sends those that changed. A writer holds a [`Turn`].

mod mirror;
mod turn;

use std::path::{Path, PathBuf};

use eltra_connector::{
    Arrival, Connection, Connector, Lookup, Opened, Purpose, Result, RowSink, RowSource, Server, Source, Tally,
    async_trait,
};
use eltra_sql::{Column, Table, TableName};
use eltra_store::Store;

use self::mirror::Mirror;
use self::turn::Turn;
use crate::arrivals::place_in;
use crate::folder::{Folder, REJECT_EXTENSIONS, stem, unwritable};
use crate::options::Options;
use crate::session::Session;
use crate::write::Target;

pub struct Buckets;

#[async_trait]
impl Connector for Buckets {
    async fn open(&self, server: Server) -> Result<Opened> {
        let store = Store::s3(&server.url, server.password.as_deref())?;
        let (identity, label, mirror) = (store.identity.clone(), format!("{}/", store.shown), Mirror::new(store)?);
        let folder = Folder { root: mirror.root().into(), project: mirror.root().into(), label };
        let bucket = Bucket { local: Session::new(folder, server.read_only), mirror, target: None };
        Ok(Opened { identity, connection: Box::new(bucket), technology: crate::technology("a bucket") })
    }
}

struct Bucket {
    local: Session,
    mirror: Mirror,
    target: Option<(PathBuf, Turn)>,
}

impl Bucket {
    /// Has the mirror show all objects that the lookup could mean.
    async fn survey(&mut self, lookup: &Lookup) -> Result<(Folder, Options)> {
        let (folder, options) = (self.folder(lookup), Options::of(&lookup.model.clone().unwrap_or_default())?);
        let glob = Path::new(options.glob.as_deref().unwrap_or("*"));
        self.mirror.key(&folder.root.join(glob))?;
        let parents = glob.parent().unwrap_or(glob);
        let plain: PathBuf =
            parents.iter().take_while(|part| !part.to_string_lossy().contains(['*', '?', '['])).collect();
        self.mirror.show(&folder.root.join(&plain), plain != parents).await?;
        Ok((folder, options))
    }

    /// Fetches the files of a table, with their rejects. Gives those rejects' paths, and the lookup as it is to be made here.
    async fn fetch(&mut self, lookup: &Lookup) -> Result<(Lookup, Vec<PathBuf>)> {
        let ((folder, options), mut lookup) = (self.survey(lookup).await?, lookup.clone());
        for arrival in lookup.only.iter().flatten() {
            self.mirror.show(&folder.root.join(&arrival.location).with_file_name(""), false).await?;
        }
        let files: Vec<PathBuf> = folder.files(&lookup, &options)?.into_iter().map(|file| file.path).collect();
        let beside = |file: &PathBuf| REJECT_EXTENSIONS.map(|extension| file.with_added_extension(extension));
        let rejects: Vec<PathBuf> = files.iter().filter(|_| lookup.purpose == Purpose::Load).flat_map(beside).collect();
        self.mirror.fetch(&[&files[..], &rejects].concat()).await?;
        for arrival in lookup.only.iter_mut().flatten() {
            let path = folder.root.join(&arrival.location);
            if self.mirror.version(&path) == Some(&arrival.stamp) {
                arrival.stamp = self.mirror.stamp(&path).unwrap_or_default().into();
            }
        }
        Ok((lookup, rejects))
    }

    async fn open_target(&mut self, lookup: &Lookup) -> Result<()> {
        let (folder, _) = self.survey(lookup).await?;
        let path = Target::find(&folder, lookup)?.path;
        if !self.local.read_only && self.target.as_ref().is_none_or(|(held, _)| *held != path) {
            self.target = Some((path.clone(), self.mirror.take_turn(&path).await?));
            self.mirror.refresh(&path).await?;
        }
        self.mirror.fetch(&[path]).await
    }

    fn folder(&self, lookup: &Lookup) -> Folder {
        self.local.folder.within(lookup.schema.as_deref())
    }
}

#[async_trait]
impl Connection for Bucket {
    async fn list(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        self.mirror.show(&self.local.folder.within(schema).root, false).await?;
        self.local.list(schema).await
    }

    async fn catalog(&mut self, lookup: &Lookup) -> Result<Table> {
        if lookup.purpose == Purpose::Write {
            self.open_target(lookup).await?;
            return self.local.catalog(lookup).await;
        }
        let (lookup, _) = self.fetch(lookup).await?;
        self.local.catalog(&lookup).await
    }

    async fn read(&mut self, source: Source, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally> {
        let Source::Table(lookup) = source else { return self.local.read(source, columns, sink).await };
        let (lookup, rejects) = self.fetch(&lookup).await?;
        let tally = self.local.read(Source::Table(lookup.into()), columns, sink).await?;
        for path in rejects {
            self.mirror.send(&path, None).await?;
        }
        Ok(tally)
    }

    /// Their stamps are the objects' versions, which another connection can check.
    async fn arrivals(&mut self, table: &Lookup, archived: bool) -> Result<Vec<Arrival>> {
        let (folder, options) = self.survey(table).await?;
        let mut files = folder.files(&Lookup { only: None, ..table.clone() }, &options).unwrap_or_default();
        if let Some(archive) = options.archive.as_deref().filter(|_| archived) {
            self.mirror.show(&folder.root.join(archive), true).await?;
            files.extend(folder.within(Some(archive)).matching("**/*", None)?);
        }
        self.mirror.fetch(&files.into_iter().map(|file| file.path).collect::<Vec<_>>()).await?;
        let mut arrivals = self.local.arrivals(table, archived).await?;
        for arrival in &mut arrivals {
            arrival.stamp = self.mirror.version(&folder.root.join(&arrival.location)).cloned().unwrap_or_default();
        }
        Ok(arrivals)
    }

    async fn archive(&mut self, table: &Lookup) -> Result<()> {
        let (folder, Options { archive: Some(archive), .. }) = self.survey(table).await? else { return Ok(()) };
        let archive = folder.within(Some(&archive));
        self.mirror.show(&archive.root, true).await?;
        let archived = archive.matching("**/*", None)?;
        for arrival in table.only.iter().flatten().filter(|arrival| arrival.location == arrival.name) {
            let namesakes = archived.iter().filter(|file| file.name.starts_with(stem(&arrival.name)));
            self.mirror.fetch(&namesakes.map(|file| file.path.clone()).collect::<Vec<_>>()).await?;
            let place = place_in(&archive.root, arrival).map_err(|error| unwritable(&arrival.name, error))?;
            self.mirror.move_version(&folder.root.join(&arrival.location), &arrival.stamp, &place).await?;
        }
        Ok(())
    }

    async fn clear(&mut self, table: &TableName) -> Result<u64> {
        self.local.clear(table).await
    }

    async fn takes_csv(&mut self) -> Result<bool> {
        self.local.takes_csv().await
    }

    async fn write(&mut self, table: &TableName, columns: Vec<Column>, rows: &mut dyn RowSource) -> Result<u64> {
        self.local.write(table, columns, rows).await
    }

    async fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        self.local.commit().await?;
        let Some((path, turn)) = self.target.take() else { return Ok(()) };
        let sent = self.mirror.send(&path, Some(&turn)).await;
        turn.release().await;
        sent
    }

    async fn close(self: Box<Self>, _interrupted: bool) {
        if let Some((_, turn)) = self.target {
            turn.release().await;
        }
    }
}
