//! Files that arrive in a folder to be loaded once: which are complete, and putting them away afterwards.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use eltra_connector::{Arrival, Class, Lookup, Result};
use glob::Pattern;
use sha2::{Digest, Sha256};

use crate::folder::{DataFile, Folder, MATCHING, stamp, stem, unwritable};
use crate::options::Options;
use crate::read::{Scan, threads};

/// With no `settle`, a newer file is watched until it is this old.
const QUIET: Duration = Duration::from_secs(2);

/// In order of name, and of two with one name the earlier first.
pub(crate) fn list(folder: &Folder, lookup: &Lookup, archived: bool) -> Result<Vec<Arrival>> {
    let options = Options::of(&lookup.model.clone().unwrap_or_default())?;
    let found = match &options.glob {
        Some(glob) if folder.root.is_dir() => folder.matching(glob, options.archive.as_deref())?,
        _ => match folder.files(lookup, &options) {
            Err(none) if none.class() == Class::NotFound && folder.root.is_dir() => Vec::new(),
            found => found?,
        },
    };
    let mut files: Vec<(u32, DataFile)> = found.into_iter().map(|file| (u32::MAX, file)).collect();
    if let Some(archive) = options.archive.as_ref().filter(|archive| archived && folder.root.join(archive).is_dir()) {
        let is_own = |name: &str| match &options.glob {
            Some(glob) => {
                Pattern::new(glob.trim_start_matches("./")).is_ok_and(|glob| glob.matches_with(name, MATCHING))
            }
            None => lookup.name.matches(name) || lookup.name.matches(stem(name)),
        };
        let all = folder.within(Some(archive)).matching("**/*", None)?.into_iter().map(|file| {
            let (name, version) = without_version(&file.name);
            (version, DataFile { name, ..file })
        });
        files.extend(all.filter(|(_, file)| is_own(&file.name)));
    }
    files.sort_by(|one, other| (&one.1.name, one.0).cmp(&(&other.1.name, other.0)));

    let (mut files, root, mut arrivals) = (files.into_iter(), folder.root.clone(), Vec::new());
    let mut scan = Scan::start(threads(), Box::new(move || Ok(files.next())), move |(_, file): (u32, DataFile)| {
        match arrival(&file, &root, &options) {
            Err(gone) if gone.kind() == io::ErrorKind::NotFound => Ok(None),
            arrival => arrival.map_err(|error| file.unreadable(error)),
        }
    });
    while let Some(arrival) = scan.wait()? {
        arrivals.extend(arrival);
    }
    Ok(arrivals)
}

/// `None` while the file may still be growing.
fn arrival(file: &DataFile, root: &Path, options: &Options) -> io::Result<Option<Arrival>> {
    let before = fs::metadata(&file.path)?;
    // The clock of a file server may be ahead.
    let age = before.modified()?.elapsed().unwrap_or_else(|ahead| ahead.duration());
    match options.settle {
        Some(settle) if age < settle => return Ok(None),
        Some(_) => {}
        None if before.len() == 0 => return Ok(None),
        None => std::thread::sleep(QUIET.saturating_sub(age)),
    }
    let (digest, location) =
        (digest(&file.path)?, file.path.strip_prefix(root).unwrap_or(&file.path).display().to_string());
    let arrival = Arrival { name: file.name.clone(), digest, location, stamp: stamp(&before) };
    Ok((stamp(&fs::metadata(&file.path)?) == arrival.stamp).then_some(arrival))
}

fn digest(path: &Path) -> io::Result<String> {
    let mut hash = digest_io::IoWrapper(Sha256::new());
    io::copy(&mut io::BufReader::with_capacity(1 << 16, File::open(path)?), &mut hash)?;
    Ok(hex::encode(hash.0.finalize()))
}

/// A file that has changed since it was listed is another file, and stays.
pub(crate) fn archive(folder: &Folder, lookup: &Lookup) -> Result<()> {
    let Some(archive) = Options::of(&lookup.model.clone().unwrap_or_default())?.archive else { return Ok(()) };
    let archive = folder.root.join(archive);
    for arrival in lookup.only.iter().flatten().filter(|arrival| arrival.location == arrival.name) {
        let path = folder.root.join(&arrival.location);
        let moved = place_in(&archive, arrival).and_then(|place| {
            let is_same = fs::metadata(&path).is_ok_and(|now| stamp(&now) == arrival.stamp);
            if is_same { move_file(&path, &place) } else { Ok(()) }
        });
        if let Some(error) = moved.err().filter(|_| path.exists()) {
            return Err(unwritable(&format!("{} to {}", folder.shown(&path), folder.shown(&archive)), error));
        }
    }
    Ok(())
}

/// Under its name, unless another content has that: then as `sales~2.csv`, and so on.
pub(crate) fn place_in(archive: &Path, arrival: &Arrival) -> io::Result<PathBuf> {
    let first = archive.join(&arrival.name);
    let name = first.file_name().unwrap_or_default().to_string_lossy().into_owned();
    fs::create_dir_all(first.with_file_name(""))?;
    let (stem, extension) = name.split_at(stem(&name).len());
    // A name that looks like a version gets one, so that it is not taken for another file's.
    let mut place = if without_version(&name).0 == name {
        first.clone()
    } else {
        first.with_file_name(format!("{stem}~1{extension}"))
    };
    for version in 2.. {
        if !place.exists() || digest(&place)? == arrival.digest {
            break;
        }
        place = first.with_file_name(format!("{stem}~{version}{extension}"));
    }
    Ok(place)
}

fn without_version(name: &str) -> (String, u32) {
    let (stem, extension) = name.split_at(stem(name).len());
    let versioned =
        stem.rsplit_once('~').and_then(|(stem, version)| Some(([stem, extension].concat(), version.parse().ok()?)));
    versioned.unwrap_or((name.into(), 1))
}

fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    // Elsewhere a link might lead nowhere, so the archive gets its content.
    match if from.is_symlink() { Err(io::ErrorKind::CrossesDevices.into()) } else { fs::rename(from, to) } {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            let copy = tempfile::NamedTempFile::new_in(to.with_file_name(""))?;
            fs::copy(from, copy.path()).and_then(|_| copy.as_file().sync_all())?;
            copy.persist(to)?;
            fs::remove_file(from)
        }
        renamed => renamed,
    }
}
