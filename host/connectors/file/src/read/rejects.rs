//! Keeps the records that could not be read in `FILE.bad`, and the reasons in `FILE.error`.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use eltra_connector::Result;
use tempfile::{NamedTempFile, TempPath};

use super::records::Reject;
use crate::folder::{DataFile, REJECT_EXTENSIONS, unwritable};
use crate::table::FileTable;

/// Nothing shows until the read is complete.
pub(super) struct Rejects {
    line_end: String,
    open: Option<(DataFile, [BufWriter<NamedTempFile>; 2])>,
    written: Vec<(TempPath, PathBuf)>,
}

impl Rejects {
    pub(super) fn new(table: &FileTable) -> Self {
        let usual = if table.options.record_length.is_some() { "" } else { "\n" };
        Self {
            line_end: table.options.record_separator.clone().unwrap_or(usual.into()),
            open: None,
            written: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, file: &DataFile, rejects: Vec<Reject>) -> Result<()> {
        rejects.iter().try_for_each(|reject| self.write(file, reject)).map_err(|error| failed(file, &error))
    }

    fn write(&mut self, file: &DataFile, Reject { line, raw, error }: &Reject) -> io::Result<()> {
        if self.open.as_ref().is_none_or(|(open, _)| open.path != file.path) {
            self.close()?;
            // As private as the data.
            let permissions = fs::metadata(&file.path)?.permissions();
            let writable = std::os::unix::fs::PermissionsExt::mode(&permissions) | 0o600;
            let mut beside = tempfile::Builder::new();
            beside.permissions(std::os::unix::fs::PermissionsExt::from_mode(writable));
            let create = || beside.tempfile_in(file.path.with_file_name("")).map(BufWriter::new);
            self.open = Some((file.clone(), [create()?, create()?]));
        }
        let Some((_, [records, reasons])) = &mut self.open else { return Ok(()) };
        records.write_all(raw).and_then(|()| records.write_all(self.line_end.as_bytes()))?;
        let fix = error.fix.as_ref().map_or(String::new(), |fix| format!("; {fix}"));
        writeln!(reasons, "{}{fix}", error.clone().at(format!("{}:{line}", file.name)))
    }

    fn close(&mut self) -> io::Result<()> {
        let Some((file, writers)) = self.open.take() else { return Ok(()) };
        for (writer, extension) in writers.into_iter().zip(REJECT_EXTENSIONS) {
            let complete = writer.into_inner()?;
            complete.as_file().sync_data()?;
            self.written.push((complete.into_temp_path(), file.path.with_added_extension(extension)));
        }
        Ok(())
    }

    /// Those of an earlier read of the same file go. Under `consume` that was another file, whose rejects stay.
    pub(super) fn publish(mut self, files: &[DataFile]) -> Result<()> {
        for file in files.iter().filter(|file| file.stamp.is_none()) {
            REJECT_EXTENSIONS
                .iter()
                .for_each(|extension| _ = fs::remove_file(file.path.with_added_extension(extension)));
        }
        let published = self.close().and_then(|()| self.written.into_iter().try_for_each(|(new, path)| put(new, path)));
        published.map_err(|error| failed(&files[0], &error))
    }
}

fn put(new: TempPath, path: PathBuf) -> io::Result<()> {
    match fs::read(&path) {
        Err(_) => Ok(new.persist(path)?),
        Ok(earlier) => {
            // A load that failed has left them already.
            let more = fs::read(&new)?;
            if earlier.ends_with(&more) {
                Ok(())
            } else {
                fs::File::options().append(true).open(path)?.write_all(&more)
            }
        }
    }
}

fn failed(file: &DataFile, error: &io::Error) -> eltra_connector::Error {
    unwritable(&format!("the rejects beside {}", file.shown), error)
}
