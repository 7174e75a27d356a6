//! A project's files, and places in them.

use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use crate::Diagnostic;

/// Parsing takes many times a file's size in memory, and no file that a person wrote comes near this.
const LARGEST_FILE: u64 = 4 << 20;

#[derive(Debug)]
pub struct SourceFile {
    /// Within the project.
    pub path: String,
    pub text: String,
    pub(crate) holds_secrets: bool,
}

impl SourceFile {
    pub fn new(path: impl Into<String>, text: &str) -> Self {
        Self { path: path.into(), text: text.trim_start_matches('\u{feff}').into(), holds_secrets: false }
    }

    pub(crate) fn read(root: &Path, path: &Path) -> Result<Self, Diagnostic> {
        let shown = path.strip_prefix(root).unwrap_or(path).display().to_string();
        let unreadable = |why: String| Diagnostic::invalid("unreadable", format!("cannot read {shown}: {why}"));
        if path.metadata().is_ok_and(|file| file.len() > LARGEST_FILE) {
            return Err(unreadable(format!("it is larger than {} MiB", LARGEST_FILE >> 20)));
        }
        let text = std::fs::read_to_string(path).map_err(|error| unreadable(error.to_string()))?;
        // TOML would keep Windows' line ends within a string, where a shell takes them for letters.
        let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        Ok(Self::new(shown, &if is_toml { text.replace("\r\n", "\n") } else { text }))
    }

    /// Keeps diagnostics from quoting the lines that might hold one.
    pub(crate) fn holding_secrets(self) -> Arc<Self> {
        Arc::new(Self { holds_secrets: true, ..self })
    }
}

#[derive(Clone, Debug)]
pub struct Span {
    pub(crate) file: Arc<SourceFile>,
    pub(crate) bytes: Range<usize>,
}

impl Span {
    pub fn whole(file: Arc<SourceFile>) -> Self {
        Self { bytes: 0..file.text.len(), file }
    }

    /// For what a user typed there.
    pub fn of_command_line(text: &str) -> Self {
        Self::whole(SourceFile::new("the command line", text).into())
    }

    pub fn path(&self) -> &str {
        &self.file.path
    }

    /// All of the file that it is in.
    pub fn file_text(&self) -> &str {
        &self.file.text
    }

    pub fn text(&self) -> &str {
        &self.file.text[self.bytes.clone()]
    }

    /// A part of this span, counted from its start.
    pub(crate) fn part(&self, bytes: Range<usize>) -> Self {
        let within =
            |offset: usize| self.file.text.floor_char_boundary((self.bytes.start + offset).min(self.bytes.end));
        Self { file: self.file.clone(), bytes: within(bytes.start)..within(bytes.end) }
    }

    pub fn to(&self, end: &Self) -> Self {
        Self { file: self.file.clone(), bytes: self.bytes.start..end.bytes.end.max(self.bytes.end) }
    }
}

/// A value, and where it was written.
#[derive(Clone, Debug)]
pub struct Located<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
