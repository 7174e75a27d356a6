//! Finds the files that a table's name or glob means.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use eltra_connector::{Class, Error, Lookup, Result};
use eltra_sql::{Match, Name};
use glob::{MatchOptions, Pattern};

use crate::options::{Options, invalid};
use crate::text::Packing;

/// Rejects are written beside their file, and are never data themselves.
pub(crate) const REJECT_EXTENSIONS: [&str; 2] = ["bad", "error"];

pub(crate) const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

#[derive(Clone)]
pub(crate) struct Folder {
    pub(crate) root: PathBuf,
    pub(crate) project: PathBuf,
    /// What a message puts before a path within the project.
    pub(crate) label: String,
}

#[derive(Clone)]
pub(crate) struct DataFile {
    pub(crate) path: PathBuf,
    /// Within its folder: the value of `_file`.
    pub(crate) name: String,
    /// Within the project, for messages.
    pub(crate) shown: String,
    pub(crate) bytes: u64,
    /// The [`stamp`] that it must keep while it is read.
    pub(crate) stamp: Option<String>,
    /// One whose position tells how far a read has come.
    pub(crate) handle: Option<Arc<File>>,
}

impl DataFile {
    pub(crate) fn place(&self, line: u64) -> String {
        format!("{}:{line}", self.shown)
    }

    pub(crate) fn open(&self) -> Result<File> {
        let opened = match &self.handle {
            Some(handle) => io::Seek::rewind(&mut &**handle).and_then(|()| handle.try_clone()),
            None => File::open(&self.path),
        };
        opened.map_err(|error| self.unreadable(error))
    }

    pub(crate) fn unreadable(&self, error: io::Error) -> Error {
        // It was there a moment ago, so it is no missing table.
        let class = match error.kind() {
            io::ErrorKind::FileTooLarge | io::ErrorKind::OutOfMemory => Class::Resource,
            _ if error.raw_os_error().is_none() => Class::Value,
            _ => Class::Connection,
        };
        Error::new(class, format!("cannot read it: {error}")).at(&self.shown)
    }

    pub(crate) fn is_unchanged(&self) -> bool {
        self.stamp.as_ref().is_none_or(|own| fs::metadata(&self.path).is_ok_and(|now| stamp(&now) == *own))
    }
}

/// It changes with the file's content.
pub(crate) fn stamp(file: &Metadata) -> String {
    format!("{} {} {}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

impl Folder {
    /// A schema is a folder within the server's.
    pub(crate) fn within(&self, schema: Option<&str>) -> Self {
        Self { root: schema.map_or(self.root.clone(), |schema| self.root.join(schema)), ..self.clone() }
    }

    /// A file goes by its stem, unless another has the same.
    pub(crate) fn table_names(&self) -> Result<Vec<String>> {
        let mut names = self.file_names()?.to_vec();
        names.retain(|name| is_data(Path::new(name)));
        names.sort_by_cached_key(|name| (stem(name).to_lowercase(), name.clone()));
        let alike = names.chunk_by(|one, next| stem(one).to_lowercase() == stem(next).to_lowercase());
        Ok(alike.flat_map(|names| if let [only] = names { vec![stem(only).into()] } else { names.to_vec() }).collect())
    }

    /// The files of a table, of which there may be none only if the lookup says so.
    pub(crate) fn files(&self, lookup: &Lookup, options: &Options) -> Result<Vec<DataFile>> {
        match (&lookup.only, &options.glob) {
            (Some(only), _) => {
                let files = only.iter().map(|arrival| {
                    let file = self.file(self.root.join(&arrival.location))?;
                    Ok(DataFile { name: arrival.name.clone(), stamp: Some(arrival.stamp.clone()), ..file })
                });
                files.collect()
            }
            (None, Some(glob)) => {
                let none =
                    || Error::new(Class::NotFound, format!("no file matches `{glob}` in {}", self.shown(&self.root)));
                Some(self.matching(glob, options.archive.as_deref())?)
                    .filter(|files| !files.is_empty())
                    .ok_or_else(none)
            }
            (None, None) => Ok(vec![self.find(&lookup.name)?]),
        }
    }

    /// The one file with this name, or else with this stem.
    pub(crate) fn find(&self, wanted: &Name) -> Result<DataFile> {
        let is_near = |name: &&String| wanted.matches(name) || wanted.matches(stem(name));
        let mut names: Vec<String> = self.file_names()?.iter().filter(is_near).cloned().collect();
        names.sort();
        let by_stem = || wanted.find(names.iter().filter(|name| is_data(Path::new(name))), |name| stem(name));
        match wanted.find(&names, |name| name).one().map_or_else(by_stem, Match::One) {
            Match::One(name) => self.file(self.root.join(name)),
            Match::None => {
                Err(Error::new(Class::NotFound, format!("there is no file `{wanted}` in {}", self.shown(&self.root))))
            }
            Match::Ambiguous(one, other) => {
                let error = invalid(format!("`{wanted}` could mean `{one}` or `{other}`"));
                Err(error.with_fix(format!("write the whole name in double quotes: \"{one}\"")))
            }
        }
    }

    /// In order of name.
    pub(crate) fn matching(&self, glob: &str, archive: Option<&str>) -> Result<Vec<DataFile>> {
        let pattern = Path::new(&Pattern::escape(&self.root.to_string_lossy())).join(glob);
        let paths = glob::glob_with(&pattern.to_string_lossy(), MATCHING)
            .map_err(|error| invalid(format!("`{glob}` is not a glob: {}", error.msg)))?;
        let archive = archive.map(|archive| self.root.join(archive)).filter(|archive| !self.root.starts_with(archive));
        let mut files = Vec::new();
        for path in paths {
            let path = path.map_err(|error| unreadable(&self.shown(error.path()), error.error()))?;
            if !path.is_dir() && is_data(&path) && archive.as_ref().is_none_or(|archive| !path.starts_with(archive)) {
                match self.file(path.clone()) {
                    // Another run has just put it away.
                    Err(_) if archive.is_some() && path.symlink_metadata().is_err() => {}
                    file => files.push(file?),
                }
            }
        }
        Ok(files)
    }

    fn file_names(&self) -> Result<Arc<[String]>> {
        crate::listing::file_names(&self.root).map_err(|error| unreadable(&self.shown(&self.root), &error))
    }

    pub(crate) fn file(&self, path: PathBuf) -> Result<DataFile> {
        let shown = self.shown(&path);
        let metadata = fs::metadata(&path).map_err(|error| unreadable(&shown, &error))?;
        if !metadata.is_file() {
            // Its start is read once for the layout and again for the rows, and a pipe would lose it.
            return Err(Error::new(Class::Unsupported, format!("{shown} is not a regular file")));
        }
        let name = path.strip_prefix(&self.root).unwrap_or(&path).display().to_string();
        Ok(DataFile { name, shown, bytes: metadata.len(), path, stamp: None, handle: None })
    }

    pub(crate) fn shown(&self, path: &Path) -> String {
        let within = path.strip_prefix(&self.project).unwrap_or(path);
        let shown = format!("{}{}", self.label, within.display());
        if shown.is_empty() { ".".into() } else { shown }
    }
}

pub(crate) fn stem(name: &str) -> &str {
    let unpacked = Packing::of(name).1;
    unpacked.rsplit_once('.').map_or(unpacked, |(stem, _)| stem)
}

/// Excel marks a workbook that is open with a file whose name starts with `~$`.
fn is_data(path: &Path) -> bool {
    let is_hidden = |name: &[u8]| name.starts_with(b".") || name.starts_with(b"~$");
    !path.extension().is_some_and(|extension| REJECT_EXTENSIONS.iter().any(|reject| extension == *reject))
        && !path.file_name().is_some_and(|name| is_hidden(name.as_encoded_bytes()))
}

fn unreadable(shown: &str, error: &io::Error) -> Error {
    let class = if error.kind() == io::ErrorKind::NotFound { Class::NotFound } else { Class::Connection };
    Error::new(class, format!("cannot read {shown}: {error}"))
}

pub(crate) fn unwritable(shown: &str, error: impl std::fmt::Display) -> Error {
    Error::new(Class::Resource, format!("cannot write {shown}: {error}"))
}
