//! Packs and unpacks zip files. These calls block.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Datelike, Timelike, Utc};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::files::Draft;
use crate::{Access, Batch};

/// An archive may unpack to the larger of these: bytes, and times its own size.
const ALWAYS_UNPACKED: u64 = 256 << 20;
const HIGHEST_RATIO: u64 = 250;

impl Batch {
    pub fn zip(&self, to: &str) -> Result<()> {
        let target = self.access.vacant(to, self.overwrites)?;
        let sources = self.paths()?;
        let mut draft = Draft::made_of(&sources, target.clone())?;
        let mut archive = ZipWriter::new(BufWriter::new(draft.file.as_file_mut()));
        for (path, name) in sources.iter().zip(&self.names).filter(|(path, _)| **path != target) {
            let mut file = File::open(path).with_context(|| format!("cannot read {name}"))?;
            let (size, time) = (file.metadata()?.len(), DateTime::<Utc>::from(file.metadata()?.modified()?));
            let [month, day, hour, minute, second] =
                [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(|part| part as u8);
            let time = zip::DateTime::from_date_and_time(time.year() as u16, month, day, hour, minute, second);
            archive.start_file(
                name,
                SimpleFileOptions::default().last_modified_time(time.unwrap_or_default()).large_file(size >= 1 << 31),
            )?;
            io::copy(&mut file, &mut archive)?;
        }
        archive.finish()?.into_inner().map_err(io::IntoInnerError::into_error)?;
        draft.commit()
    }
}

impl Access {
    /// Gives how many files. If any entry is refused, none is unpacked.
    pub fn unzip(&self, path: &str, folder: &str, overwrites: bool) -> Result<u64> {
        let file = File::open(self.resolve(path)?).with_context(|| format!("cannot read {path}"))?;
        let (mut room, home) = (ALWAYS_UNPACKED.max(file.metadata()?.len() * HIGHEST_RATIO), self.resolve(folder)?);
        let mut archive = ZipArchive::new(BufReader::new(file)).with_context(|| format!("{path} is no zip file"))?;
        let mut entries = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let outside = || format!("entry {} of {path} is a link, or would land outside {folder}", index + 1);
            let name =
                Path::new(folder).join(entry.enclosed_name().filter(|_| !entry.is_symlink()).with_context(outside)?);
            let target = if entry.is_dir() { self.resolve(name) } else { self.vacant(name, overwrites) }?;
            ensure!(target.starts_with(&home), outside());
            room = room
                .checked_sub(entry.size())
                .with_context(|| format!("{path} unpacks to over {HIGHEST_RATIO} times its size"))?;
            entries.push((target, entry.size(), entry.is_dir()));
        }
        let mut count = 0;
        for (index, (target, size, is_folder)) in entries.into_iter().enumerate() {
            if is_folder {
                fs::create_dir_all(target)?;
                continue;
            }
            let mut draft = Draft::new(target)?;
            let written = io::copy(&mut archive.by_index(index)?.take(size + 1), &mut draft.file)?;
            ensure!(written == size, "entry {} of {path} has another size than it says", index + 1);
            count += draft.commit().map(|()| 1)?;
        }
        Ok(count)
    }
}
