//! Tells a session that is running from one whose process died.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

/// A locked file. The system unlocks it however the process ends, and no reused process id can fool it.
pub(crate) struct Owner {
    pub(crate) name: String,
    path: PathBuf,
    _lock: File,
}

impl Owner {
    pub(crate) fn new(folder: &Path) -> io::Result<Self> {
        let name = format!("{:016x}", RandomState::new().hash_one(()));
        let path = folder.join(&name);
        let lock = File::create_new(&path)?;
        lock.lock()?;
        Ok(Self { name, path, _lock: lock })
    }

    /// Also removes the file of one that is gone.
    pub(crate) fn is_gone(folder: &Path, name: &str) -> io::Result<bool> {
        let path = folder.join(name);
        let gone = match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => fs::remove_file(path),
            Ok(Err(TryLockError::WouldBlock)) => return Ok(false),
            Ok(Err(TryLockError::Error(error))) | Err(error) => Err(error),
        };
        match gone {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(true),
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
