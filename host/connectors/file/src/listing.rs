//! Remembers the last folder that was listed. One may have thousands of files, and each is looked up.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

/// A second change within the grain of a file system's clock would not show, so only a quiet folder is remembered.
const QUIET_SECONDS: i64 = 3;

/// Some mounts never show another machine's change in that way.
const REMEMBERED_FOR: Duration = Duration::from_millis(250);

/// A folder's device, inode and time of change, which no program can set back.
type Version = (u64, u64, i64, i64);

type Listing = (Version, Instant, Arc<[String]>);

static LAST: Mutex<Option<Listing>> = Mutex::new(None);

pub(crate) fn file_names(folder: &Path) -> io::Result<Arc<[String]>> {
    let (about, last) = (fs::metadata(folder)?, || LAST.lock().unwrap_or_else(PoisonError::into_inner));
    let version = (about.dev(), about.ino(), about.ctime(), about.ctime_nsec());
    if let Some((.., names)) =
        last().as_ref().filter(|(known, since, _)| *known == version && since.elapsed() < REMEMBERED_FOR)
    {
        return Ok(names.clone());
    }
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
    let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    let files = entries.iter().filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let names: Arc<[String]> = files.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    *last() = (now - about.ctime() > QUIET_SECONDS).then(|| (version, Instant::now(), names.clone()));
    Ok(names)
}
