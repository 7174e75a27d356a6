//! Which paths a tool may touch.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

#[derive(Clone)]
pub struct Access {
    /// Where relative paths start.
    pub(crate) root: PathBuf,
    folders: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// If there are any, they count in place of `folders`, and a path must be within each.
    fences: Vec<(String, Vec<PathBuf>)>,
}

/// The error that a path is outside the folders that were granted.
#[derive(Debug)]
pub struct Fenced {
    pub holder: String,
    pub path: String,
    /// The narrowest that would do.
    pub folder: String,
}

impl std::fmt::Display for Fenced {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "`{}` has no access to {}", self.holder, self.path)
    }
}

impl std::error::Error for Fenced {}

impl Access {
    /// Allows `root` and `folders`, less what is `hidden`.
    pub fn new(root: &Path, folders: &[String], hidden: &[String]) -> Result<Self> {
        let all = |paths: &[String]| paths.iter().flat_map(|path| real(&root.join(path))).collect::<Vec<_>>();
        Ok(Self {
            root: real(root)?,
            folders: [vec![real(root)?], all(folders)].concat(),
            hidden: all(hidden),
            fences: Vec::new(),
        })
    }

    /// Allows no more than the `folders` of this `holder`.
    pub fn fenced(mut self, holder: &str, folders: &[String]) -> Self {
        self.fences.push((holder.into(), folders.iter().flat_map(|folder| real(&self.root.join(folder))).collect()));
        self
    }

    /// Where the path leads, through any links.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let (shown, real) = (path.as_ref().display(), real(&self.root.join(&path)));
        let real = real.with_context(|| format!("cannot follow the path {shown}"))?;
        ensure!(!self.is_hidden(&real), "tools have no access to {shown}, which is the project's own");
        let is_within = |folders: &[PathBuf]| folders.iter().any(|folder| real.starts_with(folder));
        if let Some((holder, _)) = self.fences.iter().find(|(_, folders)| !is_within(folders)) {
            let folder =
                if real.is_dir() || real.extension().is_none() { &real } else { real.parent().unwrap_or(&real) };
            let folder = folder.strip_prefix(&self.root).unwrap_or(folder).display().to_string();
            bail!(Fenced {
                holder: holder.clone(),
                path: shown.to_string(),
                folder: if folder.is_empty() { ".".into() } else { folder }
            });
        }
        if self.fences.is_empty() && !is_within(&self.folders) {
            bail!("{shown} is outside the project and its file servers: add its folder to `files` under `[access]`");
        }
        Ok(real)
    }

    pub(crate) fn is_hidden(&self, real: &Path) -> bool {
        self.hidden.iter().any(|hidden| real.starts_with(hidden))
    }
}

/// As `canonicalize`, but its end need not exist.
fn real(path: &Path) -> Result<PathBuf> {
    let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok()).context("it starts nowhere")?;
    let rest = path.strip_prefix(existing)?;
    ensure!(rest.components().all(|part| matches!(part, Component::Normal(_))), "`..` follows a missing folder");
    Ok(existing.canonicalize()?.components().chain(rest.components()).collect())
}
