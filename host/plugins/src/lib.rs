//! A plugin's way from its source to a run: [`scaffold`], [`build`], [`push`], [`Library::install`], and the [`Library`]
//! that finds a module or a tool by its name.
//!
//! A plugin is one component. Its label and its signature are custom sections of it, so they go wherever the file goes.
//! A project pins each file by its digest in `eltra.lock`, and grants it rights in `eltra.toml`.
//!
//! This crate decides which code may be loaded. The sandbox limits that code, and the engine checks its grants.

mod build;
mod fetch;
mod install;
mod library;
mod lock;
mod package;
mod registry;
mod scaffold;
mod signature;

use std::path::Path;

pub use build::build;
use eltra_project::Diagnostic;
pub use install::{Description, Installed, Request};
pub use library::{Found, Library, Standard};
pub use lock::{Entry, FOLDER, LOCK_FILE};
pub use package::digest;
pub use registry::push;
pub use scaffold::{Language, Start, scaffold};
pub use signature::sign;

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// A module in Python takes about 20 MiB.
const LARGEST_PLUGIN: u64 = 128 << 20;

fn failed(message: impl Into<String>) -> Diagnostic {
    Diagnostic::failed("plugin", message)
}

fn too_large(what: impl std::fmt::Display) -> Diagnostic {
    failed(format!("{what} is larger than the {} MiB that a plugin may have", LARGEST_PLUGIN >> 20))
}

/// A plugin's file.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |why: String| Diagnostic::invalid("unreadable", format!("cannot read {}: {why}", path.display()));
    match path.metadata().map_err(|error| unreadable(error.to_string()))? {
        file if !file.is_file() => {
            Err(unreadable("it is not a file".into()).with_fix("`eltra plugin build` makes one of a folder"))
        }
        file if file.len() > LARGEST_PLUGIN => Err(too_large(path.display())),
        _ => std::fs::read(path).map_err(|error| unreadable(error.to_string())),
    }
}
