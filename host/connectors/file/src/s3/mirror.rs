//! A private folder that stands for a bucket. An object is an empty file there until it is fetched.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use eltra_connector::{Class, Error, Result};
use eltra_store::Store;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt, PutMode, UpdateVersion, WriteMultipart};
use tempfile::TempDir;

use super::turn::Turn;
use crate::folder::{stamp, unwritable};

const PREFIX: &str = "eltra-bucket-";
const PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;

pub(super) struct Mirror {
    store: Store,
    folder: TempDir,
    /// Tells other processes that the folder is in use.
    _lock: File,
    /// The folders that were listed, each with whether those within it were too.
    listed: HashSet<(PathBuf, bool)>,
    objects: HashMap<PathBuf, ObjectMeta>,
    /// The stamp that each file had once it was fetched.
    fetched: HashMap<PathBuf, String>,
}

impl Mirror {
    pub(super) fn new(store: Store) -> Result<Self> {
        let private = PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir().map_err(no_room)?;
        let lock = File::open(folder.path()).and_then(|lock| lock.lock().map(|()| lock)).map_err(no_room)?;
        remove_abandoned(folder.path());
        let (listed, objects, fetched) = Default::default();
        Ok(Self { store, folder, _lock: lock, listed, objects, fetched })
    }

    pub(super) fn root(&self) -> &Path {
        self.folder.path()
    }

    /// Refuses a path that leads out of the mirror.
    pub(super) fn key(&self, path: &Path) -> Result<Key> {
        let within: PathBuf = path.strip_prefix(self.root()).unwrap_or(path).components().collect();
        match within.is_absolute() {
            true => Err(Error::new(
                Class::Statement,
                format!("`{}` is not a path within {}", path.display(), self.store.shown),
            )),
            false => self.store.key(&within.to_string_lossy()),
        }
    }

    pub(super) fn version(&self, path: &Path) -> Option<&String> {
        self.objects.get(path)?.e_tag.as_ref()
    }

    pub(super) fn stamp(&self, path: &Path) -> Option<&str> {
        self.fetched.get(path).map(String::as_str)
    }

    pub(super) async fn show(&mut self, folder: &Path, is_deep: bool) -> Result<()> {
        let (prefix, objects) = (self.key(folder)?, &self.store.objects);
        if self.listed.contains(&(folder.into(), is_deep)) {
            return Ok(());
        }
        let listed = match is_deep {
            true => objects.list(Some(&prefix)).try_collect().await,
            false => objects.list_with_delimiter(Some(&prefix)).await.map(|listed| listed.objects),
        };
        let mut listed: Vec<ObjectMeta> = listed.map_err(|error| self.store.fault(error))?;
        fs::create_dir_all(folder).map_err(no_room)?;
        // Some programs keep an empty object for each folder. The longer keys go first, so that it is known for one.
        listed.sort_by(|one, other| other.location.cmp(&one.location));
        for object in listed {
            let parts = object.location.prefix_match(&self.store.root).into_iter().flatten();
            let path = parts.fold(self.root().to_owned(), |path, part| path.join(part.as_ref()));
            if !path.exists() {
                self.put_stand_in(path, object)?;
            }
        }
        self.listed.insert((folder.into(), is_deep));
        Ok(())
    }

    /// Shows an object as it is now.
    pub(super) async fn refresh(&mut self, path: &Path) -> Result<()> {
        self.fetched.remove(path);
        self.objects.remove(path).into_iter().try_for_each(|_| fs::remove_file(path)).map_err(no_room)?;
        match self.store.objects.head(&self.key(path)?).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            object => self.put_stand_in(path.into(), object.map_err(|error| self.store.fault(error))?),
        }
    }

    /// Those that are objects, each in the version that was listed.
    pub(super) async fn fetch(&mut self, paths: &[PathBuf]) -> Result<()> {
        let unfetched = paths.iter().filter(|path| !self.fetched.contains_key(*path));
        let wanted: Vec<_> =
            unfetched.filter_map(|path| Some((path.clone(), self.objects.get(path)?.clone()))).collect();
        let mut parts = Vec::new();
        for (path, object) in &wanted {
            let starts = (0..object.size).step_by(PART_BYTES as usize);
            parts.extend(starts.map(|start| self.fetch_part(path, object, start)));
        }
        stream::iter(parts).buffer_unordered(PARTS_AT_ONCE).try_collect::<()>().await?;
        for (path, object) in wanted {
            let dated =
                File::open(&path).and_then(|file| file.set_modified(object.last_modified.into()).and(file.metadata()));
            self.fetched.insert(path, stamp(&dated.map_err(no_room)?));
        }
        Ok(())
    }

    /// Makes the object as the file is, if that has changed or gone. It appears whole, and only while the turn is held.
    pub(super) async fn send(&mut self, path: &Path, turn: Option<&Turn>) -> Result<()> {
        let (key, now) = (self.key(path)?, fs::metadata(path).ok());
        match &now {
            _ if now.as_ref().map(stamp).as_deref() == self.stamp(path) => return Ok(()),
            Some(file) => {
                self.upload(&key, File::open(path).map_err(no_room)?, file.len(), (turn, self.version(path))).await?
            }
            None => self.store.objects.delete(&key).await.map_err(|error| self.store.fault(error))?,
        }
        self.objects.remove(path);
        self.fetched.remove(path);
        self.fetched.extend(now.map(|file| (path.into(), stamp(&file))));
        Ok(())
    }

    /// An object that has changed since is another file, and stays.
    pub(super) async fn move_version(&self, from: &Path, version: &str, to: &Path) -> Result<()> {
        let (from, to, objects) = (self.key(from)?, self.key(to)?, &self.store.objects);
        let is_same = async || objects.head(&from).await.map(|object| object.e_tag.as_deref() == Some(version));
        let moved = async {
            if is_same().await? && objects.copy(&from, &to).await.and(is_same().await)? {
                objects.delete(&from).await?;
            }
            Ok(())
        };
        match moved.await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            moved => moved.map_err(|error| self.store.fault(error)),
        }
    }

    pub(super) async fn take_turn(&self, path: &Path) -> Result<Turn> {
        let lock = path.with_file_name(format!(".{}.lock", path.file_name().unwrap_or_default().display()));
        Turn::take(self.store.clone(), self.key(&lock)?).await
    }

    fn put_stand_in(&mut self, path: PathBuf, object: ObjectMeta) -> Result<()> {
        fs::create_dir_all(path.with_file_name("")).and_then(|()| File::create(&path)).map_err(no_room)?;
        self.objects.insert(path, object);
        Ok(())
    }

    async fn fetch_part(&self, path: &Path, object: &ObjectMeta, start: u64) -> Result<()> {
        let range = Some((start..object.size.min(start + PART_BYTES)).into());
        let options = GetOptions { range, if_match: object.e_tag.clone(), ..GetOptions::default() };
        let part = async { self.store.objects.get_opts(&object.location, options).await?.bytes().await };
        let part = part.await.map_err(|error| match error {
            object_store::Error::Precondition { .. } | object_store::Error::NotFound { .. } => {
                Error::new(Class::Resource, format!("`{}` changed while it was read", object.location))
                    .with_fix("run it again")
            }
            other => self.store.fault(other),
        })?;
        File::options().write(true).open(path).and_then(|file| file.write_all_at(&part, start)).map_err(no_room)
    }

    async fn upload(
        &self,
        key: &Key,
        file: File,
        bytes: u64,
        (turn, version): (Option<&Turn>, Option<&String>),
    ) -> Result<()> {
        let (fault, part_bytes) = (|error| self.store.fault(error), PART_BYTES.max(bytes.div_ceil(MOST_PARTS)));
        let next_part = || {
            let mut part = Vec::with_capacity(part_bytes.min(bytes) as usize);
            (&file).take(part_bytes).read_to_end(&mut part).map(|_| part).map_err(no_room)
        };
        let confirm = async || if let Some(turn) = turn { turn.confirm().await } else { Ok(()) };
        if bytes <= part_bytes {
            confirm().await?;
            // A request that is held up past the turn must not replace the next writer's.
            let mode = match (turn, version) {
                (None, _) => PutMode::Overwrite,
                (Some(_), None) => PutMode::Create,
                (Some(_), version) => PutMode::Update(UpdateVersion { e_tag: version.cloned(), version: None }),
            };
            return self.store.objects.put_opts(key, next_part()?.into(), mode.into()).await.map(drop).map_err(fault);
        }
        let upload = self.store.objects.put_multipart(key).await.map_err(fault)?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, part_bytes as usize);
        let sent = async {
            for _ in 0..bytes.div_ceil(part_bytes) {
                upload.wait_for_capacity(PARTS_AT_ONCE).await.map_err(fault)?;
                upload.put(next_part()?.into());
            }
            upload.wait_for_capacity(0).await.map_err(fault)?;
            confirm().await
        };
        match sent.await {
            Ok(()) => upload.finish().await.map(drop).map_err(fault),
            Err(error) => {
                upload.abort().await.ok();
                Err(error)
            }
        }
    }
}

/// Removes the mirrors that killed processes have left beside this one. An empty one may be about to be locked.
fn remove_abandoned(own: &Path) {
    let owner = |path: &Path| path.symlink_metadata().ok().filter(fs::Metadata::is_dir).map(|folder| folder.uid());
    for entry in own.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && owner(&path) == owner(own)
            && path.read_dir().is_ok_and(|mut files| files.next().is_some())
            && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            fs::remove_dir_all(path).ok();
        }
    }
}

fn no_room(error: io::Error) -> Error {
    unwritable("a copy of the bucket's files in the temporary folder", error)
}
