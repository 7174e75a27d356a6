//! A project's files on disk or in memory.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::{Diagnostic, SourceFile};

/// What must stay out of version control: the repository, and the secrets.
pub const NOT_FOR_GIT: &str = ".eltra/\n.env\n";

/// Wholly or not at all. A file that is replaced keeps its permissions, and a link stays one.
pub fn save(path: &Path, bytes: &[u8]) -> Result<(), Diagnostic> {
    let write = || {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        let permissions = path.metadata().map_or(PermissionsExt::from_mode(0o666), |old| old.permissions());
        let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| Diagnostic::failed("output", format!("cannot write {}: {error}", path.display())))
}

#[derive(Clone, Default)]
pub(crate) struct Files {
    pub(crate) in_memory: BTreeMap<PathBuf, String>,
    /// Whether those on disk count too.
    pub(crate) on_disk: bool,
}

impl Files {
    pub(crate) fn with(mut self, root: &Path, texts: impl IntoIterator<Item = (String, String)>) -> Self {
        self.in_memory.extend(texts.into_iter().map(|(path, text)| (root.join(path), text)));
        self
    }

    pub(crate) fn read(&self, root: &Path, path: &Path) -> Result<SourceFile, Diagnostic> {
        let shown = path.strip_prefix(root).unwrap_or(path).display().to_string();
        match self.in_memory.get(path) {
            Some(text) => Ok(SourceFile::new(shown, text)),
            None if self.on_disk => SourceFile::read(root, path),
            None => Err(Diagnostic::invalid("unreadable", format!("there is no {shown}"))),
        }
    }

    /// In order of name, those on disk first.
    pub(crate) fn under(&self, folder: &Path, extension: &str) -> Result<Vec<PathBuf>, Diagnostic> {
        let mut paths = if self.on_disk { on_disk(folder, extension)? } else { Vec::new() };
        let from_here = self.in_memory.range(folder.to_owned()..).map(|(path, _)| path.clone());
        paths.extend(from_here.take_while(|path| path.starts_with(folder)));
        Ok(paths)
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
