//! Keeps the records that could not be read in `FILE.bad`, and the reasons in `FILE.error`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

use eltra_connector::Result;
use memchr::memmem;

use super::records::Reject;
use crate::codes::RecordCodes;
use crate::folder::{DataFile, REJECT_EXTENSIONS, unwritable};
use crate::table::FileTable;

/// They wait in two scratch files until the read is complete.
pub(super) struct Rejects {
    ends: [String; 2],
    /// Whether other tables may have rejects of the same file.
    is_shared: bool,
    scratch: [BufWriter<File>; 2],
    /// The files that have any, each with the length of its records and of its reasons.
    parts: Vec<(DataFile, [u64; 2])>,
}

impl Rejects {
    pub(super) fn new(table: &FileTable) -> Result<Self> {
        let options = &table.options;
        let end =
            options.record_separator.clone().unwrap_or(if options.record_length.is_some() { "" } else { "\n" }.into());
        let is_shared = options.path.is_some() || options.sheet.is_some() || RecordCodes::of(&table.columns)?.is_some();
        let scratch = || tempfile::tempfile().map(BufWriter::new).map_err(|error| unwritable("a scratch file", error));
        Ok(Self { ends: [end, "\n".into()], is_shared, scratch: [scratch()?, scratch()?], parts: Vec::new() })
    }

    pub(super) fn add(&mut self, file: &DataFile, rejects: Vec<Reject>) -> Result<()> {
        for Reject { line, raw, error } in rejects {
            if self.parts.last().is_none_or(|(last, _)| last.path != file.path) {
                self.parts.push((DataFile { handle: None, ..file.clone() }, [0; 2]));
            }
            let fix = error.fix.as_ref().map_or(String::new(), |fix| format!("; {fix}"));
            let reason = format!("{}{fix}", error.at(format!("{}:{line}", file.name)));
            for (kind, text) in [raw, reason.into()].into_iter().enumerate() {
                let text = [&text, self.ends[kind].as_bytes()].concat();
                self.scratch[kind].write_all(&text).map_err(|error| unwritable("a scratch file", error))?;
                self.parts.last_mut().into_iter().for_each(|(_, lengths)| lengths[kind] += text.len() as u64);
            }
        }
        Ok(())
    }

    pub(super) fn publish(mut self, files: &[DataFile]) -> Result<()> {
        for file in files.iter().filter(|file| self.are_outdated(file)) {
            REJECT_EXTENSIONS
                .iter()
                .for_each(|extension| _ = fs::remove_file(file.path.with_added_extension(extension)));
        }
        self.scratch.iter_mut().try_for_each(Seek::rewind).map_err(|error| unwritable("a scratch file", error))?;
        for (file, lengths) in std::mem::take(&mut self.parts) {
            self.put(&file, lengths)
                .map_err(|error| unwritable(&format!("the rejects beside {}", file.shown), error))?;
        }
        Ok(())
    }

    /// Under `consume`, those that are there are of an earlier file with this name, which is not read again.
    fn are_outdated(&self, file: &DataFile) -> bool {
        let modified = |path| fs::metadata(path).and_then(|file| file.modified()).ok();
        let is_consumed = file.stamp.is_some();
        !is_consumed
            && (!self.is_shared
                || modified(file.path.with_added_extension(REJECT_EXTENSIONS[0])) < modified(file.path.clone()))
    }

    fn put(&mut self, file: &DataFile, lengths: [u64; 2]) -> io::Result<()> {
        let paths = REJECT_EXTENSIONS.map(|extension| file.path.with_added_extension(extension));
        let mut is_there = paths.iter().all(|path| path.exists());
        for kind in (0..2).filter(|_| paths.iter().all(|path| path.exists())) {
            // An earlier load of the same records has left them already.
            let (end, scratch) = (self.ends[kind].as_bytes(), self.scratch[kind].get_mut());
            let mut new = end.to_vec();
            scratch.take(lengths[kind]).read_to_end(&mut new)?;
            scratch.seek_relative(-(lengths[kind] as i64))?;
            is_there &= memmem::find(&[end, &fs::read(&paths[kind])?].concat(), &new).is_some();
        }
        // As private as the data.
        let mode = fs::metadata(&file.path)?.permissions().mode() & 0o666 | 0o600;
        for (kind, path) in paths.iter().enumerate() {
            let (mut new, mut out) = (
                self.scratch[kind].get_mut().take(lengths[kind]),
                File::options().append(true).create(true).mode(mode).open(path)?,
            );
            if is_there { io::copy(&mut new, &mut io::sink()) } else { io::copy(&mut new, &mut out) }?;
            out.sync_data()?;
        }
        Ok(())
    }
}
