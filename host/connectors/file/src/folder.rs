//! Finds the files that a table's name or glob means.

use std::path::{Path, PathBuf};
use std::{fs, io};

use eltra_connector::{Class, Error, Lookup, Result};
use eltra_sql::Match;
use glob::{MatchOptions, Pattern};

/// Rejects are written beside their file, and are never data themselves.
const REJECT_EXTENSIONS: [&str; 2] = ["bad", "error"];

pub(crate) struct Folder {
    pub(crate) root: PathBuf,
    pub(crate) project: PathBuf,
}

#[derive(Clone)]
pub(crate) struct DataFile {
    pub(crate) path: PathBuf,
    /// Within its folder: the value of `_file`.
    pub(crate) name: String,
    /// Within the project, for messages.
    pub(crate) shown: String,
    pub(crate) bytes: u64,
}

impl DataFile {
    pub(crate) fn place(&self, line: u64) -> String {
        format!("{}:{line}", self.shown)
    }

    pub(crate) fn unreadable(&self, error: io::Error) -> Error {
        unreadable(&self.shown, &error)
    }
}

impl Folder {
    /// A schema is a folder within the server's.
    pub(crate) fn within(&self, schema: Option<&str>) -> Self {
        Self { root: schema.map_or(self.root.clone(), |schema| self.root.join(schema)), project: self.project.clone() }
    }

    pub(crate) fn table_names(&self) -> Result<Vec<String>> {
        Ok(self.file_names()?.iter().map(|name| stem(name).into()).collect())
    }

    /// The one file with this name, or else with this stem.
    pub(crate) fn find(&self, lookup: &Lookup) -> Result<DataFile> {
        let (wanted, names) = (&lookup.name, self.file_names()?);
        let by_stem = || wanted.find(names.iter().filter(|name| is_data(Path::new(name))), |name| stem(name));
        match wanted.find(&names, |name| name).one().map_or_else(by_stem, Match::One) {
            Match::One(name) => self.file(self.root.join(name)),
            Match::None => {
                Err(Error::new(Class::NotFound, format!("there is no file `{wanted}` in {}", self.shown(&self.root))))
            }
            Match::Ambiguous(one, other) => {
                let error = Error::new(Class::Statement, format!("`{wanted}` could mean `{one}` or `{other}`"));
                Err(error.with_fix(format!("write the whole name in double quotes: \"{one}\"")))
            }
        }
    }

    /// In order of name.
    pub(crate) fn matching(&self, glob: &str) -> Result<Vec<DataFile>> {
        let pattern = Path::new(&Pattern::escape(&self.root.to_string_lossy())).join(glob);
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let paths = glob::glob_with(&pattern.to_string_lossy(), options)
            .map_err(|error| Error::new(Class::Statement, format!("`{glob}` is not a glob: {}", error.msg)))?;
        let mut files = Vec::new();
        for path in paths {
            let path = path.map_err(|error| unreadable(&self.shown(error.path()), error.error()))?;
            if !path.is_dir() && is_data(&path) {
                files.push(self.file(path)?);
            }
        }
        if files.is_empty() {
            return Err(Error::new(Class::NotFound, format!("no file matches `{glob}` in {}", self.shown(&self.root))));
        }
        Ok(files)
    }

    fn file_names(&self) -> Result<Vec<String>> {
        let entries = fs::read_dir(&self.root).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.map_err(|error| unreadable(&self.shown(&self.root), &error))?;
        let files = entries.iter().filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut names: Vec<String> = files.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        Ok(names)
    }

    fn file(&self, path: PathBuf) -> Result<DataFile> {
        let shown = self.shown(&path);
        let metadata = fs::metadata(&path).map_err(|error| unreadable(&shown, &error))?;
        if !metadata.is_file() {
            // Its start is read once for the layout and again for the rows, and a pipe would lose it.
            return Err(Error::new(Class::Unsupported, format!("{shown} is not a regular file")));
        }
        let name = path.strip_prefix(&self.root).unwrap_or(&path).display().to_string();
        Ok(DataFile { name, shown, bytes: metadata.len(), path })
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.project).unwrap_or(path).display().to_string()
    }
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

fn is_data(path: &Path) -> bool {
    !path.extension().is_some_and(|extension| REJECT_EXTENSIONS.iter().any(|reject| extension == *reject))
}

fn unreadable(shown: &str, error: &io::Error) -> Error {
    let class = if error.kind() == io::ErrorKind::NotFound { Class::NotFound } else { Class::Connection };
    Error::new(class, format!("cannot read {shown}: {error}"))
}
