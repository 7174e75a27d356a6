//! One program's way to do a job.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use eltra_test_servers::{cache, duckdb_library};
use wait4::Wait4;

use crate::succeed;

/// Each with its packages.
pub(super) const PEERS: [(&str, &[&str]); 5] = [
    // The last releases whose packages hold the programs themselves.
    ("ingestr", &["ingestr==1.1.22"]),
    ("sling", &["sling-linux-amd64==1.4.11"]),
    // The extensions are DuckDB's own files in a third party's wheels. DuckDB checks their signatures.
    ("duckdb", &["duckdb==1.5.5", "duckdb-extension-postgres-scanner==1.5.5", "duckdb-extension-excel==1.5.5"]),
    ("dlt", &["dlt[postgres,parquet]==1.31.0", "sqlalchemy==2.1.10", "connectorx==0.4.6", "pyarrow==27.0.0"]),
    // Later ones download a part of themselves.
    ("dbt", &["dbt-postgres==1.11.0", "dbt-core==1.11.17"]),
];

const ENVIRONMENT: [(&str, &str); 11] = [
    ("DBT_SEND_ANONYMOUS_USAGE_STATS", "false"),
    ("DBT_VERSION_CHECK", "false"),
    ("DO_NOT_TRACK", "1"),
    ("DISABLE_TELEMETRY", "true"),
    ("INGESTR_DISABLE_TELEMETRY", "true"),
    ("RUNTIME__DLTHUB_TELEMETRY", "false"),
    ("SLING_DISABLE_TELEMETRY", "true"),
    // These make each as quick as it gets.
    ("SLING_DIRECT_INSERT", "true"),
    ("SLING_LOADED_AT_COLUMN", "false"),
    ("DATA_WRITER__DISABLE_COMPRESSION", "true"),
    ("DATA_WRITER__FILE_MAX_ITEMS", "250000"),
];

pub(super) struct Contender {
    pub(super) name: &'static str,
    program: PathBuf,
    arguments: Vec<OsString>,
    /// SQL that adds what it needs to the job's tables, before each run.
    pub(super) needs: Option<&'static str>,
}

/// Of the whole process, and not of the server.
#[derive(Clone, Copy)]
pub(super) struct Measure {
    pub(super) wall: Duration,
    pub(super) cpu: Duration,
    pub(super) peak_bytes: u64,
}

impl Contender {
    pub(super) fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub(super) fn needing(self, sql: &'static str) -> Self {
        Self { needs: Some(sql), ..self }
    }

    pub(super) fn new(
        name: &'static str,
        program: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Self {
        Self {
            name,
            program: program.into(),
            needs: None,
            arguments: arguments.into_iter().map(|word| word.as_ref().into()).collect(),
        }
    }

    pub(super) fn measure(&self) -> Result<Measure> {
        let (mut command, mut log) = (Command::new(&self.program), tempfile::tempfile()?);
        command
            .args(&self.arguments)
            .envs(ENVIRONMENT)
            .envs(duckdb_library().map(|library| ("ELTRA_DUCKDB_LIBRARY", library)))
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?);
        let start = Instant::now();
        let ended = command.spawn()?.wait4()?;
        let (wall, used) = (start.elapsed(), ended.rusage);
        if !ended.status.success() {
            let mut printed = String::new();
            log.rewind().and_then(|()| log.read_to_string(&mut printed))?;
            bail!("{} ended with {}:\n{printed}", self.name, ended.status);
        }
        Ok(Measure { wall, cpu: used.utime + used.stime, peak_bytes: used.maxrss })
    }
}

/// Gives the folder of programs of a Python environment that has these packages.
pub(super) fn install(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let environment = cache().join("peers").join(name);
    let (programs, installed) = (environment.join("bin"), environment.join("installed"));
    if std::fs::read_to_string(&installed).ok() != Some(packages.join(" ")) {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
        succeed(Command::new(programs.join("pip")).args(["install", "--quiet"]).args(packages))?;
        std::fs::write(installed, packages.join(" "))?;
    }
    Ok(programs)
}
