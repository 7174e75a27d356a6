//! Which paths a tool may touch.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

#[derive(Clone)]
pub struct Access {
    /// Where relative paths start.
    pub(crate) root: PathBuf,
    folders: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
}

impl Access {
    /// Allows `root` and `folders`, less what is `hidden`.
    pub fn new(root: &Path, folders: &[String], hidden: &[String]) -> Result<Self> {
        let all = |paths: &[String]| paths.iter().flat_map(|path| real(&root.join(path))).collect::<Vec<_>>();
        Ok(Self { root: real(root)?, folders: [vec![real(root)?], all(folders)].concat(), hidden: all(hidden) })
    }

    /// Where the path leads, through any links.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let (shown, real) = (path.as_ref().display(), real(&self.root.join(&path)));
        let real = real.with_context(|| format!("cannot follow the path {shown}"))?;
        ensure!(!self.is_hidden(&real), "tools have no access to {shown}, which is the project's own");
        if !self.folders.iter().any(|folder| real.starts_with(folder)) {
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
