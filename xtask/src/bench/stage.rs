//! The servers, the data and the programs that the jobs share.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use eltra_test_servers::{Postgres, Purpose, find_program, query};
use tempfile::TempDir;

use super::Options;
use super::contender::{Contender, install_ingestr};
use super::data::{self, LINEITEM};
use crate::install::POSTGRES;
use crate::root;

pub(super) struct Bench {
    _postgres: Postgres,
    /// The URLs of a database that holds the data as PostgreSQL itself read it, and of one to load.
    pub(super) source: String,
    pub(super) target: String,
    data: PathBuf,
    project: TempDir,
    pub(super) psql: PathBuf,
    ingestr: Option<PathBuf>,
}

impl Bench {
    pub(super) fn start(options: &Options) -> Result<Self> {
        POSTGRES.find_or_install()?;
        let postgres = Postgres::start(Purpose::Benchmarks)?;
        let bench = Self {
            source: postgres.create_database("source")?,
            target: postgres.create_database("target")?,
            _postgres: postgres,
            data: data::folder(options.scale)?,
            project: tempfile::tempdir()?,
            psql: find_program("psql").context("psql is not installed")?,
            ingestr: options.peers.then(install_ingestr).transpose()?,
        };
        for table in ["lineitem", "few"] {
            query(&bench.source, &format!("create table {table} ({LINEITEM})"))?;
            let load = format!("\\copy {table} from '{}' csv header", bench.csv(table));
            bench.psql("loading", &bench.source, &[&load, &format!("vacuum (freeze, analyze) {table}")]).measure()?;
        }
        Ok(bench)
    }

    /// Writes the project for one mapping, with default settings.
    pub(super) fn eltra(
        &self,
        (source, target): (&str, &str),
        table: &str,
        header: &str,
        select: &str,
    ) -> Result<Contender> {
        let (project, data) = (self.project.path(), format!("file:{}", self.data.display()));
        let servers = [("files", data.as_str()), ("src", source), ("dw", target)];
        let settings =
            servers.map(|(name, url)| format!("servers.{name}.url = '{url}'\ncontexts.bench.{name} = '{name}'\n"));
        fs::write(project.join("eltra.toml"), settings.concat())?;
        fs::create_dir_all(project.join("mappings"))?;
        fs::write(project.join("mappings/load.sql"), format!("/*\ntarget = 'dw.{table}'\n{header}\n*/\n{select}"))?;
        let built = std::env::var_os("CARGO_TARGET_DIR").map_or(root().join("target"), PathBuf::from);
        Ok(Contender::new("Eltra", &built.join("release/eltra"), ["run", "load", "--project", &self.scratch("")]))
    }

    pub(super) fn psql(&self, name: &'static str, url: &str, commands: &[&str]) -> Contender {
        let commands = commands.iter().flat_map(|command| ["-c", command]);
        Contender::new(name, &self.psql, ["-Xq", "-vON_ERROR_STOP=1", url].into_iter().chain(commands))
    }

    pub(super) fn pipe(&self, name: &'static str, from: &str, format: &str) -> Contender {
        let load =
            format!("{from} | {} -Xq {} -c 'copy lineitem from stdin {format}'", self.psql.display(), self.target);
        Contender::new(name, Path::new("bash"), ["-o", "pipefail", "-c", &load])
    }

    pub(super) fn ingestr(&self, source: &str, from: &str, to: &str, more: &[&str]) -> Option<Contender> {
        let (target, to) = (format!("{}?sslmode=disable", self.target), format!("public.{to}"));
        let quiet = ["ingest", "--yes", "--progress", "log", "--no-load-timestamp"];
        let places = ["--source-uri", source, "--source-table", from, "--dest-uri", &target, "--dest-table", &to];
        Some(Contender::new("ingestr", self.ingestr.as_ref()?, [&quiet[..], &places, more].concat()))
    }

    pub(super) fn csv(&self, name: &str) -> String {
        format!("{}/{name}.csv", self.data.display())
    }

    pub(super) fn scratch(&self, name: &str) -> String {
        self.project.path().join(name).display().to_string()
    }
}
