//! The hidden file that takes a target's place once it is complete. Whoever has it locked is the target's one writer.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use eltra_connector::Error;

use crate::folder::unwritable;

/// The disk is kept busy while rows are encoded, so that the commit has little left to wait for.
const FLUSH_BYTES: usize = 8 << 20;

/// Dropping it takes it away. One that a killed process left is taken over by the next writer.
pub(super) struct Draft {
    file: File,
    path: PathBuf,
    target: PathBuf,
    is_published: bool,
}

impl Draft {
    /// `None` while another writer has it.
    pub(super) fn try_lock(target: &Path) -> io::Result<Option<Self>> {
        // A link stays a link.
        let target = fs::canonicalize(target).unwrap_or_else(|_| target.into());
        let path = target.with_file_name(format!(".{}.draft", target.file_name().unwrap_or_default().display()));
        fs::create_dir_all(path.with_file_name(""))?;
        let mode = if target.exists() { 0o600 } else { 0o666 };
        let file = match File::options().write(true).create_new(true).mode(mode).open(&path) {
            Err(taken) if taken.kind() == io::ErrorKind::AlreadyExists => {
                return remove_if_abandoned(&path).map(|()| None);
            }
            created => created?,
        };
        Ok(holds(&file, &path)?.then(|| Self { file, path, target, is_published: false }))
    }

    pub(super) fn output(&self, shown: &str) -> io::Result<Output> {
        Ok(Output {
            file: self.file.try_clone()?,
            folder: self.path.with_file_name(""),
            shown: shown.into(),
            unflushed: 0,
            flushing: None,
        })
    }

    pub(super) fn publish(mut self) -> io::Result<()> {
        if let Ok(old) = fs::metadata(&self.target) {
            // Only root may give a file away, and only a member to a group.
            fchown(&self.file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(&self.file, None, Some(old.gid())))
                .ok();
            self.file.set_permissions(old.permissions())?;
        }
        self.file.sync_all().and_then(|()| fs::rename(&self.path, &self.target))?;
        self.is_published = true;
        // Not every file system can, and the rename is done.
        File::open(self.path.with_file_name("")).and_then(|folder| folder.sync_all()).ok();
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_published {
            fs::remove_file(&self.path).ok();
        }
    }
}

/// Whether the file could be locked, and is still the one at this path.
fn holds(file: &File, path: &Path) -> io::Result<bool> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
        Ok(()) => Ok(fs::metadata(path).is_ok_and(|named| file.metadata().is_ok_and(|own| own.ino() == named.ino()))),
    }
}

fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    match File::open(path) {
        Ok(file) if holds(&file, path)? => fs::remove_file(path),
        Err(error) if path.symlink_metadata().is_ok() && !path.exists() || error.kind() != io::ErrorKind::NotFound => {
            Err(error)
        }
        _ => Ok(()),
    }
}

/// Writes a draft.
pub(crate) struct Output {
    file: File,
    /// Where scratch files go, since it has room for the target.
    pub(crate) folder: PathBuf,
    shown: String,
    unflushed: usize,
    flushing: Option<JoinHandle<io::Result<()>>>,
}

impl Output {
    pub(crate) fn failed(&self, error: impl std::fmt::Display) -> Error {
        unwritable(&self.shown, error)
    }

    /// The same, for when the output is lent to a library.
    pub(crate) fn failure(&self) -> impl Fn(&dyn std::fmt::Display) -> Error + use<> {
        let shown = self.shown.clone();
        move |error| unwritable(&shown, error)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.unflushed += count;
        if self.unflushed >= FLUSH_BYTES && self.flushing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.flush()?;
            let file = self.file.try_clone()?;
            (self.flushing, self.unflushed) = (Some(std::thread::spawn(move || file.sync_data())), 0);
        }
        Ok(count)
    }

    /// The system reports a failed write just once, so no such report may be dropped.
    fn flush(&mut self) -> io::Result<()> {
        self.flushing.take().map_or(Ok(()), |thread| thread.join().unwrap_or(Ok(())))
    }
}

impl Seek for Output {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}
