//! What is timed.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use eltra_test_servers::{Postgres, Purpose, find_program, query};
use tempfile::TempDir;

use super::contender::{Contender, install_ingestr};
use super::data::{self, LINEITEM};
use super::{Job, Options};
use crate::install::{POSTGRES, SQLITE};
use crate::root;

type Prepare = fn(&Bench) -> Result<Job>;

pub(super) const JOBS: [(&str, Prepare); 3] = [
    ("CSV to PostgreSQL", |bench| bench.csv_to_postgres("lineitem")),
    ("14 rows to PostgreSQL", |bench| bench.csv_to_postgres("few")),
    ("CSV to SQLite", Bench::csv_to_sqlite),
];

/// It touches a column of each type.
const TOTALS: &str = "select count(*), sum(l_orderkey), sum(cast(round(l_extendedprice * 100) as bigint)), \
    max(l_shipdate), sum(length(l_comment)) from";

pub(super) struct Bench {
    _postgres: Postgres,
    /// The URLs of a database that holds the data as PostgreSQL itself read it, and of one to load.
    source: String,
    target: String,
    data: PathBuf,
    project: TempDir,
    psql: PathBuf,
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

    fn csv_to_postgres(&self, file: &str) -> Result<Job> {
        let (csv, binary) = (self.csv(file), self.scratch("rows.bin"));
        self.psql("unloading", &self.source, &[&format!("\\copy {file} to '{binary}' binary")]).measure()?;
        let mut contenders = vec![
            self.eltra(&self.target, "lineitem", "", &format!("select * from files.{file}"))?,
            self.psql(
                "binary COPY of a ready file",
                &self.target,
                &[&format!("\\copy lineitem from '{binary}' binary")],
            ),
            self.psql("`\\copy` of the CSV", &self.target, &[&format!("\\copy lineitem from '{csv}' csv header")]),
        ];
        let types = LINEITEM.replace(", ", ",").replace(' ', ":").replace("integer", "int");
        contenders.extend(self.ingestr(
            &format!("csv://{csv}"),
            "lineitem",
            "lineitem",
            &["--no-inference", "--columns", &types],
        ));
        self.line_item_job(&self.target, "checkpoint", file, contenders)
    }

    fn csv_to_sqlite(&self) -> Result<Job> {
        let (file, import) =
            (self.scratch("target.db"), format!(".import --csv --skip 1 '{}' lineitem", self.csv("lineitem")));
        let url = format!("sqlite:{file}");
        let contenders = vec![
            self.eltra(&url, "lineitem", "", "select * from files.lineitem")?,
            Contender::new("`.import`", &SQLITE.find_or_install()?, [file, import]),
        ];
        self.line_item_job(&url, "vacuum", "lineitem", contenders)
    }

    /// Loads an empty table with the rows of `like`. `settle` leaves the database with no work put off.
    fn line_item_job(&self, database: &str, settle: &str, like: &str, contenders: Vec<Contender>) -> Result<Job> {
        Ok(Job {
            database: database.into(),
            reset: format!("drop table if exists lineitem; create table lineitem ({LINEITEM}); {settle}"),
            contenders,
            check: (format!("{TOTALS} lineitem"), query(&self.source, &format!("{TOTALS} {like}"))?),
        })
    }

    /// Writes the project for one mapping, with default settings.
    fn eltra(&self, target: &str, table: &str, header: &str, select: &str) -> Result<Contender> {
        let (project, data) = (self.project.path(), format!("file:{}", self.data.display()));
        let servers = [("files", data.as_str()), ("src", &self.source), ("dw", target)];
        let settings =
            servers.map(|(name, url)| format!("servers.{name}.url = '{url}'\ncontexts.bench.{name} = '{name}'\n"));
        fs::write(project.join("eltra.toml"), settings.concat())?;
        fs::create_dir_all(project.join("mappings"))?;
        fs::write(project.join("mappings/load.sql"), format!("/*\ntarget = 'dw.{table}'\n{header}\n*/\n{select}"))?;
        let built = std::env::var_os("CARGO_TARGET_DIR").map_or(root().join("target"), PathBuf::from);
        Ok(Contender::new("Eltra", &built.join("release/eltra"), ["run", "load", "--project", &self.scratch("")]))
    }

    fn psql(&self, name: &'static str, url: &str, commands: &[&str]) -> Contender {
        let commands = commands.iter().flat_map(|command| ["-c", command]);
        Contender::new(name, &self.psql, ["-Xq", "-vON_ERROR_STOP=1", url].into_iter().chain(commands))
    }

    fn ingestr(&self, source: &str, from: &str, to: &str, more: &[&str]) -> Option<Contender> {
        let (target, to) = (format!("{}?sslmode=disable", self.target), format!("public.{to}"));
        let quiet = ["ingest", "--yes", "--progress", "log", "--no-load-timestamp"];
        let places = ["--source-uri", source, "--source-table", from, "--dest-uri", &target, "--dest-table", &to];
        Some(Contender::new("ingestr", self.ingestr.as_ref()?, [&quiet[..], &places, more].concat()))
    }

    fn csv(&self, name: &str) -> String {
        format!("{}/{name}.csv", self.data.display())
    }

    fn scratch(&self, name: &str) -> String {
        self.project.path().join(name).display().to_string()
    }
}
