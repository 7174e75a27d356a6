//! Does to files, processes, mail servers and SFTP servers what a tool has asked for.
//!
//! Start at [`Access`]: every local path passes it, and it allows only the folders that the project names. A file is written
//! beside its place and renamed, so nobody reads half of one. Errors are sentences for the project's author.
//!
//! This crate knows nothing of projects, plugins or SQL.

mod access;
mod archive;
mod files;
mod mail;
mod process;
mod remote;
mod sftp;
mod shell;

pub use access::{Access, Fenced};
pub use anyhow::{Error, Result};
pub use files::Batch;
pub use mail::Mail;
pub use process::Script;
pub use remote::Remote;
pub use sftp::Exchange;
