//! A project whose target is on one engine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use eltra_test_servers::{Log, MariaDb, ODBC, Postgres, Process, Purpose, Trino, duckdb_library, over_odbc, query};
use tempfile::TempDir;

use super::Fault;
use super::load::Load;
use super::relay::{Protocol, Relay};
use super::run::Run;

pub(super) struct Site {
    eltra: PathBuf,
    project: TempDir,
    /// Not through the relay.
    pub(super) url: String,
    pub(super) relay: Option<Relay>,
    /// One that can be crashed.
    pub(super) server: Option<Process>,
    cluster: Option<Trino>,
}

impl Site {
    pub(super) fn new(engine: &str, eltra: &Path) -> Result<Self> {
        let project = tempfile::tempdir()?;
        let (url, server, cluster) = match engine.trim_start_matches(ODBC) {
            "postgres" => Postgres::start(Purpose::Benchmarks, Log::Usual)
                .and_then(|own| Ok((own.create_database("dw")?, Some(own.process), None)))?,
            "mysql" => MariaDb::start(Purpose::Benchmarks, Log::Usual)
                .and_then(|own| Ok((own.create_database("dw")?, Some(own.process), None)))?,
            "trino" => {
                Trino::start(Purpose::Tests, None).and_then(|own| Ok((own.create_database("dw")?, None, Some(own))))?
            }
            _ => (format!("{engine}:{}", project.path().join("dw").display()), None, None),
        };
        let mut relayed = url::Url::parse(&url)?;
        let protocol = if cluster.is_some() { Protocol::Trino } else { Protocol::Transactions };
        let relay = relayed.port().map(|port| Relay::to(port, protocol)).transpose()?;
        relay.iter().try_for_each(|relay| relayed.set_port(Some(relay.port))).ok().context("it takes no port")?;
        let relayed = if engine.starts_with(ODBC) { over_odbc(relayed.as_str())? } else { relayed.into() };

        let site = Self { eltra: eltra.into(), project, url, relay, server, cluster };
        let servers = format!("[servers]\nfiles.url = 'file:data'\ndw.url = '{relayed}'\n");
        site.write("eltra.toml", &(servers + "[contexts.dev]\nfiles = 'files'\ndw = 'dw'\n"))?;
        site.write("models/files.sql", &Load::ALL.map(Load::model).concat())?;
        site.loads().iter().try_for_each(|load| site.write(&format!("mappings/{load}.sql"), &load.mapping()))?;
        Ok(site)
    }

    /// Trino refuses an append by watermark, and cannot tell a restart what became of a plain one.
    pub(super) fn loads(&self) -> Vec<Load> {
        let is_possible = |load: &Load| self.cluster.is_none() || !matches!(load, Load::Appended | Load::Watermarked);
        Load::ALL.into_iter().filter(is_possible).collect()
    }

    pub(super) fn can_have(&self, fault: Fault) -> bool {
        match fault {
            Fault::Kill | Fault::SecondWriter => true,
            Fault::Cut => self.relay.is_some(),
            Fault::Restart => self.server.is_some(),
            Fault::FullDisk => self.cluster.is_none(),
        }
    }

    pub(super) fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.project.path().join(path);
        Ok(fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, text))?)
    }

    /// Past its limit on files, the process is to get an error and not a signal.
    pub(super) fn start(&self, arguments: &str) -> Result<Run> {
        let mut command = Command::new("sh");
        command.args(["-c", "trap '' XFSZ; PATH=\"${0%/*}:$PATH\" exec \"$0\" \"$@\" --json"]).arg(&self.eltra);
        command.envs(duckdb_library().map(|library| ("ELTRA_DUCKDB_LIBRARY", library)));
        Run::start(command.args(arguments.split(' ')).current_dir(&self.project))
    }

    /// Whether a database in a file is being written.
    pub(super) fn has_log(&self) -> bool {
        ["dw-journal", "dw-wal", "dw.wal"].iter().any(|name| self.project.path().join(name).exists())
    }

    pub(super) fn tables(&self) -> Result<Vec<String>> {
        let catalog = match self.url.starts_with("sqlite") {
            true => "select name from sqlite_master where type = 'table'",
            false => "select table_name from information_schema.tables where table_schema in ('public', 'dw', 'main')",
        };
        Ok(query(&self.url, catalog)?.into_iter().flatten().flatten().collect())
    }
}
