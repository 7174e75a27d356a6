//! Journals: a few changes to a large table, and what triggers cost those who write it.

use std::any::Any;

use anyhow::{Context, Result};
use eltra_test_servers::{Log, MariaDb, Postgres, Purpose, find_program, query};

use super::Job;
use super::contender::Contender;
use super::stage::Bench;
use crate::install::MARIADB;

const TOTALS: &str = "select count(*), sum(id), sum(balance) from account";

#[derive(Clone, Copy)]
pub(super) enum Engine {
    Postgres,
    MariaDb,
}

impl Engine {
    /// A server of its own, and the URL of a database there.
    fn start(self, log: Log) -> Result<(Box<dyn Any>, String)> {
        match self {
            Self::Postgres => {
                let server = Postgres::start(Purpose::Benchmarks, log)?;
                server.create_database("source").map(|url| (Box::new(server) as _, url))
            }
            Self::MariaDb => {
                MARIADB.find_or_install()?;
                let server = MariaDb::start(Purpose::Benchmarks, log)?;
                server.create_database("source").map(|url| (Box::new(server) as _, url))
            }
        }
    }

    /// Adds the rows with every `step`th key from `first` to `last`.
    fn insert(self, table: &str, [first, last, step]: [u64; 3]) -> String {
        let numbers = match self {
            Self::Postgres => format!("generate_series({first}, {last}, {step}) seq"),
            Self::MariaDb => format!("seq_{first}_to_{last}_step_{step}"),
        };
        format!(
            "insert into {table} select seq, md5(concat(seq)), seq % 100000 / 4.0, date '2026-01-30' from {numbers}"
        )
    }

    fn create(self, table: &str, rows: u64) -> String {
        let columns = "id bigint primary key, owner varchar(32), balance decimal(12,2), opened date";
        let analyze = if let Self::Postgres = self { "analyze" } else { "analyze table" };
        format!("create table {table} ({columns}); {}; {analyze} {table}", self.insert(table, [1, rows, 1]))
    }
}

impl Bench {
    /// Before each run, the target is put 10,000 changes behind, and the source makes them again: 8,000 updates, 1,000 inserts
    /// and 1,000 deletes, spread over the table.
    pub(super) fn follow_journal(&self, engine: Engine, jkm: &str) -> Result<Job> {
        let (server, source) = engine.start(if jkm == "triggers" { Log::Usual } else { Log::Rows })?;
        let (rows, urls) = (self.scaled(5e6), (source.as_str(), self.target.as_str()));
        query(&source, &engine.create("account", rows))?;
        let key = "ikm = 'merge'\noptions.key = ['id']";
        let [follow, compare] = [("follow", "journal = 'src.account'"), ("compare", "options.delete_missing = true")]
            .map(|(name, how)| {
                self.mapping(name, urls, "dw.account", &format!("{key}\n{how}"), "select * from src.account")
            });
        let contenders = vec![follow?, compare?.named("a full merge")];
        query(&self.target, "drop table if exists account")?;
        self.in_project("", &["journal", "start", "src.account", "--jkm", jkm]).measure()?;
        contenders[0].measure()?;
        query(&self.target, "vacuum (freeze, analyze) account")?;

        let (updated, inserted, deleted) = ([1, rows, rows / 8000], [2, rows, rows / 1000], [rows + 1, rows + 1000, 1]);
        let among = |[first, last, step]: [u64; 3]| {
            let keys: Vec<String> = (first..=last).step_by(step as usize).map(|key| key.to_string()).collect();
            format!("where id in ({})", keys.join(", "))
        };
        let delete = |keys| format!("delete from account {}", among(keys));
        let stale = format!("update account set balance = balance + 1 {}", among(updated));
        let behind = [stale, delete(inserted), Engine::Postgres.insert("account", deleted)];
        let again = [
            format!("update account set opened = opened + interval '1' day {}", among(updated)),
            delete(inserted),
            engine.insert("account", inserted),
            engine.insert("account", deleted),
            delete(deleted),
        ];
        Ok(Job {
            database: self.target.clone(),
            reset: behind.into_iter().chain(["checkpoint".into()]).collect(),
            source_reset: Some((source.clone(), again.join("; "))),
            contenders,
            check: (TOTALS.into(), query(&source, TOTALS)?),
            _server: Some(server),
            ..Job::default()
        })
    }

    /// Each of the `commits` updates so many `rows`.
    pub(super) fn write_under_triggers(&self, engine: Engine, commits: u64, rows: u64) -> Result<Job> {
        let (server, source) = engine.start(Log::Usual)?;
        let writer = |name, table: &str| -> Result<Contender> {
            query(&source, &engine.create(table, commits * rows))?;
            let update = |turn| {
                format!("update {table} set balance = 1 where id > {} and id <= {};\n", turn * rows, (turn + 1) * rows)
            };
            self.write(table, &(0..commits).map(update).collect::<String>())?;
            let Engine::MariaDb = engine else {
                return Ok(self.psql(name, &source, &[&format!("\\i {}", self.scratch(table))]));
            };
            let port = source.rsplit([':', '/']).nth(1).unwrap_or_default();
            let login = format!("--no-defaults -uroot -h127.0.0.1 -P{port} source -e");
            let client = find_program("mariadb").context("MariaDB's client is not installed")?;
            Ok(Contender::new(
                name,
                &client,
                login.split(' ').chain([format!("source {}", self.scratch(table)).as_str()]),
            ))
        };
        let contenders = vec![writer("with triggers", "journaled")?, writer("without", "plain")?];
        self.run("none", (&source, &self.target))?;
        self.in_project("", &["journal", "start", "src.journaled"]).measure()?;
        let written = "select (select count(*) from journaled where balance = 1) + (select count(*) from plain where balance = 1)";
        Ok(Job {
            database: source,
            reset: vec![
                "update journaled set balance = 0; update plain set balance = 0; truncate table j$_journaled".into(),
            ],
            contenders,
            check: (written.into(), vec![vec![Some((commits * rows).to_string())]]),
            _server: Some(server),
            ..Job::default()
        })
    }
}
