//! Finds, writes, copies, joins and deletes files. These calls block.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8};
use glob::{MatchOptions, Pattern};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use crate::Access;

/// Of a file that a tool reads whole.
const LARGEST_TEXT: u64 = 4 << 20;

/// Some files of one folder.
pub struct Batch {
    pub access: Access,
    pub folder: String,
    pub names: Vec<String>,
    /// Whether what is made of them may replace a file.
    pub overwrites: bool,
}

/// A file that appears whole or not at all.
pub(crate) struct Draft {
    pub(crate) file: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    pub(crate) fn new(path: PathBuf) -> Result<Self> {
        Self::made_of(&[], path)
    }

    /// A new one is no more open than any of its sources.
    pub(crate) fn made_of(sources: &[PathBuf], path: PathBuf) -> Result<Self> {
        let modes = sources.iter().filter_map(|source| Some(source.metadata().ok()?.permissions().mode() | 0o600));
        let mode = modes.fold(0o666, |all, own| all & own);
        let folder = path.parent().context("a file needs a name")?;
        fs::create_dir_all(folder)?;
        let permissions = path.metadata().map_or(Permissions::from_mode(mode), |old| old.permissions());
        Ok(Self { file: tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?, path })
    }

    pub(crate) fn commit(self) -> Result<()> {
        self.file.as_file().sync_all()?;
        Ok(self.file.persist(self.path).map(drop).map_err(io::Error::from)?)
    }
}

/// `*` and `?` stay within a name, `**` crosses folders, and nothing else is special.
pub(crate) fn matcher(mask: &str, case_sensitive: bool, takes_hidden: bool) -> Result<impl Fn(&str) -> bool + use<>> {
    let pattern = Pattern::new(&mask.replace('[', "[[]")).with_context(|| format!("`{mask}` is not a valid mask"))?;
    let options =
        MatchOptions { case_sensitive, require_literal_separator: true, require_literal_leading_dot: !takes_hidden };
    Ok(move |name: &str| pattern.matches_with(name, options))
}

impl Access {
    /// Paths within the folder, in order. Links are passed over. A name with no wildcard means that file, if it is there.
    pub fn find(&self, folder: &str, mask: &str, case_sensitive: bool, takes_hidden: bool) -> Result<Vec<String>> {
        let (start, matches) = (self.resolve(folder)?, matcher(mask, case_sensitive, takes_hidden)?);
        if !mask.contains(['*', '?']) {
            self.resolve(Path::new(folder).join(mask))?;
            return Ok(Vec::from_iter(
                start.join(mask).symlink_metadata().is_ok_and(|found| found.is_file()).then(|| mask.into()),
            ));
        }
        let (depth, mut names) = (if mask.contains("**") { usize::MAX } else { mask.split('/').count() }, Vec::new());
        let walk = WalkDir::new(&start).max_depth(depth).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !self.is_hidden(entry.path())).take_while(|_| start.exists()) {
            let entry = entry?;
            let name = entry.path().strip_prefix(&start)?.to_string_lossy();
            names.extend((entry.file_type().is_file() && matches(&name)).then(|| name.into()));
        }
        Ok(names)
    }

    pub fn read(&self, path: &str) -> Result<String> {
        let file = File::open(self.resolve(path)?).with_context(|| format!("cannot read {path}"))?;
        ensure!(file.metadata()?.len() <= LARGEST_TEXT, "{path} is larger than {} MiB", LARGEST_TEXT >> 20);
        Ok(io::read_to_string(file)?.trim_start_matches('\u{feff}').into())
    }

    pub fn write(&self, path: &str, text: &str, encoding: Option<&str>, appends: bool) -> Result<()> {
        let named = |label: &str| Encoding::for_label(label.replace('_', "-").as_bytes());
        let encoding = encoding.map_or(Some(UTF_8), named).filter(|encoding| encoding.output_encoding() == *encoding);
        let (bytes, encoding, is_lossy) = encoding.context("that encoding cannot be written")?.encode(text);
        ensure!(!is_lossy, "the text has a character that {} lacks", encoding.name());
        let write = || -> Result<()> {
            if appends {
                return Ok(self.open_for_output(path, true)?.write_all(&bytes)?);
            }
            let mut draft = Draft::new(self.resolve(path)?)?;
            draft.file.write_all(&bytes)?;
            draft.commit()
        };
        write().with_context(|| format!("cannot write {path}"))
    }

    pub fn make_folder(&self, path: &str) -> Result<()> {
        fs::create_dir_all(self.resolve(path)?).with_context(|| format!("cannot make the folder {path}"))
    }

    pub(crate) fn open_for_output(&self, path: &str, appends: bool) -> Result<File> {
        let real = self.resolve(path)?;
        real.parent().map(fs::create_dir_all).transpose()?;
        let file =
            File::options().create(true).append(true).open(real).with_context(|| format!("cannot write {path}"))?;
        Ok((!appends).then(|| file.set_len(0)).transpose().map(|_| file)?)
    }

    pub(crate) fn vacant(&self, path: impl AsRef<Path>, overwrites: bool) -> Result<PathBuf> {
        let (shown, real) = (path.as_ref().display(), self.resolve(&path)?);
        ensure!(!real.is_dir(), "{shown} is a folder");
        ensure!(overwrites || !real.exists(), "{shown} is there already: to replace it, add -OVERWRITE=YES");
        Ok(real)
    }
}

impl Batch {
    pub(crate) fn paths(&self) -> Result<Vec<PathBuf>> {
        self.names.iter().map(|name| self.access.resolve(Path::new(&self.folder).join(name))).collect()
    }

    /// Each to its own path. If one of those is taken, none is copied.
    pub fn copy(&self, to: &[String], moves: bool) -> Result<()> {
        let targets: Vec<PathBuf> =
            to.iter().map(|to| self.access.vacant(to, self.overwrites)).collect::<Result<_>>()?;
        let sources = self.paths()?;
        let all: std::collections::HashSet<&PathBuf> = sources.iter().collect();
        ensure!(
            !targets.iter().any(|target| all.contains(target)),
            "a file would replace itself, or another of the same batch"
        );
        for ((source, target), name) in sources.iter().zip(targets).zip(&self.names) {
            let carry = || -> Result<()> {
                ensure!(!source.is_dir(), "it is a folder");
                let draft = Draft::new(target)?;
                if moves && fs::rename(source, &draft.path).is_ok() {
                    return Ok(());
                }
                fs::copy(source, draft.file.path())?;
                draft.commit()?;
                Ok(moves.then(|| fs::remove_file(source)).transpose().map(drop)?)
            };
            carry().with_context(|| format!("cannot {} {name}", if moves { "move" } else { "copy" }))?;
        }
        Ok(())
    }

    /// One after another, each less its `header` lines. One whose last line has no end gets that, so that no two lines merge.
    pub fn join(&self, to: &str, header: u64, keeps_first_header: bool) -> Result<()> {
        let sources = self.paths()?;
        let mut draft = Draft::made_of(&sources, self.access.vacant(to, self.overwrites)?)?;
        ensure!(!sources.contains(&draft.path), "{to} is also one of the files to join: choose another name or folder");
        let (mut out, mut last) = (BufWriter::new(&mut draft.file), None);
        for source in sources {
            let mut input = BufReader::with_capacity(1 << 16, File::open(source)?);
            if last.is_some() && input.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
                input.read_exact(&mut [0; 3])?;
            }
            for _ in 0..if last.is_none() && keeps_first_header { 0 } else { header } {
                input.skip_until(b'\n')?;
            }
            if last.is_some_and(|byte| byte != b'\n') && !input.fill_buf()?.is_empty() {
                out.write_all(b"\n")?;
            }
            while let chunk @ [.., end] = input.fill_buf()? {
                last = Some(*end);
                let length = out.write_all(chunk).map(|()| chunk.len())?;
                input.consume(length);
            }
        }
        out.into_inner().map_err(io::IntoInnerError::into_error)?;
        draft.commit()
    }

    /// `prunes` also removes the folder, and those in it, where nothing is left.
    pub fn delete(&self, prunes: bool) -> Result<()> {
        let folder = self.access.resolve(&self.folder)?;
        ensure!(!prunes || !self.access.root.starts_with(&folder), "the project's own folder cannot be deleted");
        for (path, name) in self.paths()?.iter().zip(&self.names) {
            fs::remove_file(path).with_context(|| format!("cannot delete {name}"))?;
        }
        let folders = WalkDir::new(folder).contents_first(true).into_iter().take_while(|_| prunes).flatten();
        folders.for_each(|entry| _ = fs::remove_dir(entry.path()));
        Ok(())
    }
}
