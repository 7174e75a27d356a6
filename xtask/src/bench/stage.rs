//! The servers, the data and the programs that the jobs share.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use eltra_test_servers::{Log, Postgres, Purpose, find_program, query};
use tempfile::TempDir;

use super::contender::{Contender, PEERS, install};
use super::data::{self, LINEITEM};
use super::{Options, USUAL_SCALE};
use crate::install::POSTGRES;

pub(super) struct Bench {
    _postgres: Postgres,
    /// The URLs of a database that holds the data as PostgreSQL itself read it, and of one to load.
    pub(super) source: String,
    pub(super) target: String,
    data: PathBuf,
    scale: f64,
    project: TempDir,
    pub(super) psql: PathBuf,
    /// The folder of programs of each that takes part.
    peers: HashMap<&'static str, PathBuf>,
}

impl Bench {
    pub(super) fn start(options: &Options) -> Result<Self> {
        POSTGRES.find_or_install()?;
        let postgres = Postgres::start(Purpose::Benchmarks, Log::Usual)?;
        let peers = PEERS.into_iter().filter(|_| options.peers);
        let bench = Self {
            source: postgres.create_database("source")?,
            target: postgres.create_database("target")?,
            _postgres: postgres,
            data: data::folder(options.scale)?,
            scale: options.scale,
            project: tempfile::tempdir()?,
            psql: find_program("psql").context("psql is not installed")?,
            peers: peers.map(|(name, packages)| Ok((name, install(name, packages)?))).collect::<Result<_>>()?,
        };
        for table in ["lineitem", "few"] {
            query(&bench.source, &format!("create table {table} ({LINEITEM})"))?;
            let load = format!("\\copy {table} from '{}' csv header", bench.csv(table));
            bench.psql("loading", &bench.source, &[&load, &format!("vacuum (freeze, analyze) {table}")]).measure()?;
        }
        Ok(bench)
    }

    /// A mapping into a table of the target.
    pub(super) fn eltra(&self, urls: (&str, &str), table: &str, header: &str, select: &str) -> Result<Contender> {
        self.mapping("load", urls, &format!("dw.{table}"), header, select)
    }

    /// Writes the project for it, with default settings.
    pub(super) fn mapping(
        &self,
        name: &str,
        urls: (&str, &str),
        target: &str,
        header: &str,
        select: &str,
    ) -> Result<Contender> {
        self.write(&format!("mappings/{name}.sql"), &format!("/*\ntarget = '{target}'\n{header}\n*/\n{select}"))?;
        self.run(name, urls)
    }

    pub(super) fn run(&self, name: &str, (source, dw): (&str, &str)) -> Result<Contender> {
        let data = format!("file:{}", self.data.display());
        let servers =
            [("files", data.as_str()), ("out", "file:out"), ("shapes", "file:shapes"), ("src", source), ("dw", dw)];
        let settings =
            servers.map(|(name, url)| format!("servers.{name}.url = '{url}'\ncontexts.bench.{name} = '{name}'\n"));
        fs::write(self.scratch("eltra.toml"), settings.concat())?;
        Ok(self.in_project("", &["run", name]))
    }

    pub(super) fn in_project(&self, project: &str, arguments: &[&str]) -> Contender {
        Contender::new("Eltra", &Self::binary(), [arguments, &["--project", &self.scratch(project)]].concat())
    }

    pub(super) fn binary() -> PathBuf {
        crate::target_folder().join("release/eltra")
    }

    pub(super) fn urls(&self) -> (&str, &str) {
        (&self.source, &self.target)
    }

    /// So many `rows` at the usual scale.
    pub(super) fn scaled(&self, rows: f64) -> u64 {
        (rows * self.scale / USUAL_SCALE) as u64
    }

    pub(super) fn peer(&self, name: &str, program: &str) -> Option<PathBuf> {
        Some(self.peers.get(name)?.join(program))
    }

    pub(super) fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.project.path().join(name);
        path.parent().into_iter().try_for_each(fs::create_dir_all)?;
        Ok(fs::write(path, text)?)
    }

    pub(super) fn psql(&self, name: &'static str, url: &str, commands: &[&str]) -> Contender {
        let commands = commands.iter().flat_map(|command| ["-c", command]);
        Contender::new(name, &self.psql, ["-Xq", "-vON_ERROR_STOP=1", url].into_iter().chain(commands))
    }

    pub(super) fn pipe(&self, name: &'static str, from: &str, table: &str, format: &str) -> Contender {
        let load =
            format!("{from} | {} -Xq {} -c 'copy {table} from stdin {format}'", self.psql.display(), self.target);
        Contender::new(name, Path::new("bash"), ["-o", "pipefail", "-c", &load])
    }

    pub(super) fn csv(&self, name: &str) -> String {
        format!("{}/{name}.csv", self.data.display())
    }

    pub(super) fn scratch(&self, name: &str) -> String {
        self.project.path().join(name).display().to_string()
    }
}
