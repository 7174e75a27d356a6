//! Hands out empty databases, and starts each server when it is first needed.

use std::any::Any;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Result, anyhow, bail};
use eltra_test_servers::{Log, MariaDb, Postgres, Purpose, find_program};

#[derive(Default)]
pub(crate) struct Servers {
    postgres: OnceLock<Result<Postgres>>,
    mariadb: OnceLock<Result<MariaDb>>,
    made: AtomicU32,
}

impl Servers {
    pub(crate) fn has(engine: &str) -> bool {
        match engine {
            "postgres" | "postgres-logical" => find_program(Postgres::PROGRAM).is_some(),
            "mysql" | "mysql-binlog" => find_program(MariaDb::PROGRAM).is_some(),
            "sqlite" => true,
            program => find_program(program).is_some(),
        }
    }

    /// Gives its URL. What a case may need beside it goes into `folder`. A server with a log is the case's `own`, to break.
    pub(crate) fn create_database(&self, engine: &str, folder: &Path, own: &mut Vec<Box<dyn Any>>) -> Result<String> {
        let name = format!("db{}", self.made.fetch_add(1, Ordering::Relaxed));
        match engine {
            "sqlite" => Ok(format!("sqlite:{}.db", folder.join(name).display())),
            "duckdb" => Ok(format!("duckdb:{}.duckdb", folder.join(name).display())),
            "postgres" => {
                let server = started(&self.postgres, Postgres::start)?;
                std::fs::write(folder.join("authority.pem"), &server.authority)?;
                server.create_database(&name)
            }
            "mysql" => {
                let server = started(&self.mariadb, MariaDb::start)?;
                std::fs::write(folder.join("authority.pem"), &server.authority)?;
                server.create_database(&name)
            }
            "postgres-logical" => {
                let server = Postgres::start(Purpose::Tests, Log::Rows)?;
                server.create_database(&name).inspect(|_| own.push(Box::new(server)))
            }
            "mysql-binlog" => {
                let server = MariaDb::start(Purpose::Tests, Log::Rows)?;
                server.create_database(&name).inspect(|_| own.push(Box::new(server)))
            }
            _ => bail!("there is no engine `{engine}`"),
        }
    }
}

fn started<T>(server: &OnceLock<Result<T>>, start: fn(Purpose, Log) -> Result<T>) -> Result<&T> {
    server.get_or_init(|| start(Purpose::Tests, Log::Usual)).as_ref().map_err(|error| anyhow!("{error:#}"))
}
