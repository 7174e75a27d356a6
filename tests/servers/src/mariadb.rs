//! MariaDB, or in its place the MySQL server that `ELTRA_TEST_MYSQLD` names.

use anyhow::Result;
use rustix::process::Signal;

use crate::process::{Process, free_port};
use crate::{Log, Purpose, query};

/// The zone and the mode are awkward on purpose.
const FOR_TESTS: &str = "innodb-flush-log-at-trx-commit=0 loose-innodb-log-file-size=16M default-time-zone=+05:45 sql-mode= \
    ssl-cert=server.crt ssl-key=server.key";
const FOR_BENCHMARKS: &str = "innodb-buffer-pool-size=1G innodb-log-file-size=512M";

pub struct MariaDb {
    pub process: Process,
    pub port: u16,
    /// In PEM: the authority that signed the server's certificate, which is for `localhost` alone.
    pub authority: String,
}

impl MariaDb {
    pub const PROGRAM: &str = "mariadbd";

    pub fn start(purpose: Purpose, log: Log) -> Result<Self> {
        let (mut process, port) = (Process::new()?, free_port()?);
        // As it starts, a server deletes the temporary tables in its `tmpdir`, whoever they belong to.
        let [data, temporary] = ["data", ""].map(|name| process.path(name).display().to_string());
        let home = ["--no-defaults".into(), format!("--datadir={data}"), format!("--tmpdir={temporary}")];
        let mysql = std::env::var("ELTRA_TEST_MYSQLD").ok();
        let (installer, how): (&str, &[&str]) = match &mysql {
            Some(program) => (program, &["--initialize-insecure"]),
            None => ("mariadb-install-db", &["--auth-root-authentication-method=normal", "--skip-test-db"]),
        };
        let mut install = process.command(installer)?;
        process.prepare(install.args(&home).args(how))?;
        let authority = process.write_certificate("data")?;
        let settings = if purpose == Purpose::Tests { FOR_TESTS } else { FOR_BENCHMARKS };
        let mut serve = process.command(mysql.as_deref().unwrap_or(Self::PROGRAM))?;
        serve.args(&home).args(["--bind-address=127.0.0.1", &format!("--port={port}"), "--socket=socket"]);
        serve
            .args(["--character-set-server=utf8mb4", "--loose-mysqlx=off"])
            .args(settings.split_whitespace().map(|setting| format!("--{setting}")));
        serve.args(["--log-bin=log", "--binlog-format=row"].iter().filter(|_| log == Log::Rows));
        process.serve(serve, Signal::KILL, url(port, "mysql"))?;
        Ok(Self { process, port, authority })
    }

    /// Gives the new database's URL.
    pub fn create_database(&self, name: &str) -> Result<String> {
        query(&url(self.port, "mysql"), &format!("create database {name}"))?;
        Ok(url(self.port, name))
    }
}

fn url(port: u16, database: &str) -> String {
    format!("mysql://root@127.0.0.1:{port}/{database}")
}
