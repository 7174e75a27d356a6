//! The jobs that fill an empty table with `lineitem`.

use anyhow::{Context, Result};
use eltra_test_servers::{Log, MariaDb, Purpose, find_program, query};

use super::Job;
use super::contender::Contender;
use super::data::LINEITEM;
use super::stage::Bench;
use crate::install::{DUCKDB, MARIADB, SQLITE};

/// It touches a column of each type.
const TOTALS: &str = "select count(*), sum(l_orderkey), sum(cast(round(l_extendedprice * 100) as bigint)), \
    max(l_shipdate), sum(length(l_comment)) from";

/// It would take the table of an earlier run to be there still.
const FORGET_DLT: &str = "drop table if exists _dlt_version, _dlt_loads, _dlt_pipeline_state";

impl Bench {
    pub(super) fn csv_to_postgres(&self, file: &str) -> Result<Job> {
        let (csv, binary) = (self.csv(file), self.scratch("rows.bin"));
        self.psql("unloading", &self.source, &[&format!("\\copy {file} to '{binary}' binary")]).measure()?;
        let mut contenders = vec![
            self.eltra((&self.source, &self.target), "lineitem", "", &format!("select * from files.{file}"))?,
            self.psql(
                "binary COPY of a ready file",
                &self.target,
                &[&format!("\\copy lineitem from '{binary}' binary")],
            ),
            self.psql("`\\copy` of the CSV", &self.target, &[&format!("\\copy lineitem from '{csv}' csv header")]),
        ];
        contenders.extend(self.csv_loaders(&csv, "truncate"));
        contenders.extend(self.duckdb(&self.target, &format!("copy pg.lineitem from '{csv}' (header)")));
        if file == "few" {
            let seed = ("seeds/lineitem.csv".into(), std::fs::read_to_string(&csv)?);
            contenders.extend(self.dbt(&[seed], &["seed"])?);
        }
        self.line_item_job(&self.target, "checkpoint", file, contenders)
    }

    /// Each is told the types, unless it is said to sniff them.
    pub(super) fn csv_to_new_table(&self) -> Result<Job> {
        let csv = self.csv("lineitem");
        self.write(
            "models/files.sql",
            &format!("create table typed ({LINEITEM}) with (file = 'lineitem.csv', header = 1)"),
        )?;
        let mut contenders = vec![
            self.eltra(self.urls(), "lineitem", "", "select * from files.typed")?,
            self.in_project("", &["copy", &csv, &self.target]).named("`eltra copy`, sniffing"),
        ];
        contenders.extend(self.csv_loaders(&csv, "full-refresh"));
        let load = format!("create table pg.lineitem ({LINEITEM}); copy pg.lineitem from '{csv}' (header)");
        contenders.extend(self.duckdb(&self.target, &load));
        let job = self.line_item_job(&self.target, "", "lineitem", contenders)?;
        Ok(Job { reset: vec!["drop table if exists lineitem".into(), "checkpoint".into()], ..job })
    }

    fn csv_loaders(&self, csv: &str, mode_of_sling: &str) -> impl Iterator<Item = Contender> {
        let types = LINEITEM.replace(", ", ",").replace(' ', ":").replace("integer", "int");
        let loaders = [
            self.ingestr(&format!("csv://{csv}"), "lineitem", "lineitem", &["--no-inference", "--columns", &types]),
            self.dlt(csv, &self.target).map(|dlt| dlt.needing(FORGET_DLT)),
            self.sling_into_target(&["--src-stream", &format!("file://{csv}")], mode_of_sling),
        ];
        loaders.into_iter().flatten()
    }

    pub(super) fn csv_to_duckdb(&self) -> Result<Job> {
        let (file, import) =
            (self.scratch("target.duckdb"), format!("copy lineitem from '{}' (header)", self.csv("lineitem")));
        let url = format!("duckdb:{file}");
        let contenders = vec![
            self.eltra((&self.source, &url), "lineitem", "", "select * from files.lineitem")?,
            Contender::new("its own COPY", &DUCKDB.find_or_install()?, [file, import]),
        ];
        self.line_item_job(&url, "checkpoint", "lineitem", contenders)
    }

    pub(super) fn csv_to_sqlite(&self) -> Result<Job> {
        let (file, import) =
            (self.scratch("target.db"), format!(".import --csv --skip 1 '{}' lineitem", self.csv("lineitem")));
        let url = format!("sqlite:{file}");
        let contenders = vec![
            self.eltra((&self.source, &url), "lineitem", "", "select * from files.lineitem")?,
            Contender::new("`.import`", &SQLITE.find_or_install()?, [file, import]),
        ];
        self.line_item_job(&url, "vacuum", "lineitem", contenders)
    }

    pub(super) fn postgres_to_postgres(&self) -> Result<Job> {
        let unload =
            |format| format!("{} -Xq {} -c 'copy lineitem to stdout {format}'", self.psql.display(), self.source);
        let mut contenders = vec![
            self.eltra((&self.source, &self.target), "lineitem", "", "select * from src.lineitem")?,
            self.pipe("binary COPY through a pipe", &unload("binary"), "lineitem", "binary"),
        ];
        let (source, target) = (format!("{}?sslmode=disable", self.source), &self.target);
        contenders.extend(self.ingestr(&source, "public.lineitem", "lineitem", &[]));
        contenders.extend(self.dlt(&self.source, target).map(|dlt| dlt.needing(FORGET_DLT)));
        contenders
            .extend(self.sling_into_target(&["--src-conn", &source, "--src-stream", "public.lineitem"], "truncate"));
        let insert =
            format!("attach '{target}' as target (type postgres); insert into target.lineitem from pg.lineitem");
        contenders.extend(self.duckdb(&self.source, &insert));
        self.line_item_job(&self.target, "checkpoint", "lineitem", contenders)
    }

    pub(super) fn mariadb_to_postgres(&self) -> Result<Job> {
        MARIADB.find_or_install()?;
        let server = MariaDb::start(Purpose::Benchmarks, Log::Usual)?;
        let source = server.create_database("source")?;
        let columns = LINEITEM.replace("text", "varchar(44)");
        query(&source, &format!("create table lineitem ({columns}, primary key (l_orderkey, l_linenumber))"))?;
        self.eltra((&self.source, &source), "lineitem", "", "select * from files.lineitem")?.measure()?;

        let client = find_program("mariadb").context("MariaDB's client is not installed")?;
        let unload = format!(
            "{} --no-defaults -uroot -h127.0.0.1 -P{} --quick -BN source -e 'select * from lineitem'",
            client.display(),
            server.port
        );
        let mut contenders = vec![
            self.eltra((&source, &self.target), "lineitem", "", "select * from src.lineitem")?,
            self.pipe("text through a pipe", &unload, "lineitem", ""),
        ];
        contenders.extend(self.ingestr(&source, "source.lineitem", "lineitem", &[]));
        Ok(Job {
            _server: Some(Box::new(server)),
            ..self.line_item_job(&self.target, "checkpoint", "lineitem", contenders)?
        })
    }

    /// Loads an empty table with the rows of `like`. `settle` leaves the database with no work put off.
    pub(super) fn line_item_job(
        &self,
        database: &str,
        settle: &str,
        like: &str,
        contenders: Vec<Contender>,
    ) -> Result<Job> {
        Ok(Job {
            database: database.into(),
            reset: vec![format!("drop table if exists lineitem; create table lineitem ({LINEITEM})"), settle.into()],
            contenders,
            check: (format!("{TOTALS} lineitem"), query(&self.source, &format!("{TOTALS} {like}"))?),
            ..Job::default()
        })
    }
}
