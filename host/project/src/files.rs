//! Where a project's files are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::{Diagnostic, SourceFile};

pub(crate) enum Files {
    OnDisk,
    InMemory(BTreeMap<PathBuf, String>),
}

impl Files {
    pub(crate) fn read(&self, root: &Path, path: &Path) -> Result<SourceFile, Diagnostic> {
        let Self::InMemory(texts) = self else { return SourceFile::read(root, path) };
        let shown = path.strip_prefix(root).unwrap_or(path).display().to_string();
        let text = texts.get(path).ok_or_else(|| Diagnostic::invalid("unreadable", format!("there is no {shown}")))?;
        Ok(SourceFile::new(shown, text))
    }

    /// In order of name.
    pub(crate) fn under(&self, folder: &Path, extension: &str) -> Result<Vec<PathBuf>, Diagnostic> {
        let Self::InMemory(texts) = self else { return on_disk(folder, extension) };
        Ok(texts
            .range(folder.to_owned()..)
            .map(|(path, _)| path.clone())
            .take_while(|path| path.starts_with(folder))
            .collect())
    }
}

/// Hidden files are an editor's or a system's, not the project's.
fn on_disk(folder: &Path, extension: &str) -> Result<Vec<PathBuf>, Diagnostic> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let paths: Result<Vec<PathBuf>, _> = entries.map(|entry| entry.map(walkdir::DirEntry::into_path)).collect();
    let paths = paths.map_err(|error| Diagnostic::invalid("unreadable", error.to_string()))?;
    let is_wanted = |path: &PathBuf| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    Ok(paths.into_iter().filter(is_wanted).collect())
}
