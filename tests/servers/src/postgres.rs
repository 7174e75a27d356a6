//! PostgreSQL.

use anyhow::Result;
use rustix::process::Signal;

use crate::process::{Process, free_port};
use crate::{Log, Purpose, query};

/// Only the user `guarded` needs a password.
const ACCESS: &str = "host all guarded 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n";
/// The zone and the date style are awkward on purpose.
const FOR_TESTS: &str = "fsync=off ssl=on timezone=Asia/Kathmandu datestyle=german";
const FOR_BENCHMARKS: &str = "shared_buffers=1GB max_wal_size=8GB checkpoint_timeout=1h autovacuum=off";

pub struct Postgres {
    pub process: Process,
    port: u16,
    /// In PEM: the authority that signed the server's certificate, which is for `localhost` alone.
    pub authority: String,
}

impl Postgres {
    pub const PROGRAM: &str = "initdb";

    pub fn start(purpose: Purpose, log: Log) -> Result<Self> {
        let (mut process, port) = (Process::new()?, free_port()?);
        process.prepare(process.command(Self::PROGRAM)?.args(["-N", "-Upostgres", "-EUTF8", "--locale=C", "data"]))?;
        process.write("data/pg_hba.conf", ACCESS)?;
        let authority = process.write_certificate("data")?;
        let settings = if purpose == Purpose::Tests { FOR_TESTS } else { FOR_BENCHMARKS };
        let mut serve = process.command("postgres")?;
        serve.args(["-Ddata", "-h127.0.0.1", &format!("-p{port}"), "-k", ""]);
        serve.args(settings.split(' ').map(|setting| format!("--{setting}")));
        serve.args((log == Log::Rows).then_some("--wal_level=logical"));
        process.serve(serve, Signal::QUIT, url(port, "postgres"))?;
        Ok(Self { process, port, authority })
    }

    /// Gives the new database's URL.
    pub fn create_database(&self, name: &str) -> Result<String> {
        query(&url(self.port, "postgres"), &format!("create database {name}"))?;
        Ok(url(self.port, name))
    }
}

fn url(port: u16, database: &str) -> String {
    format!("postgres://postgres@127.0.0.1:{port}/{database}")
}
