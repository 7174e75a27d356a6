//! Hands out empty databases, and starts each server when it is first needed.

use std::any::Any;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Result, anyhow, bail};
use eltra_test_servers::{Log, MariaDb, ODBC, Postgres, Purpose, Seaweed, Trino, find_program, over_odbc};

#[derive(Default)]
pub(crate) struct Servers {
    postgres: OnceLock<Result<Postgres>>,
    mariadb: OnceLock<Result<MariaDb>>,
    seaweed: OnceLock<Result<Seaweed>>,
    trino: OnceLock<Result<Trino>>,
    made: AtomicU32,
}

/// What one case has of the servers.
#[derive(Default)]
pub(crate) struct Share {
    /// Those that it may break.
    own: Vec<Box<dyn Any>>,
    pub(crate) variables: Vec<(String, String)>,
}

impl Share {
    fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.push((name.into(), value.to_string()));
    }
}

impl Servers {
    pub(crate) fn has(engine: &str) -> bool {
        match engine {
            "postgres" | "postgres-logical" => find_program(Postgres::PROGRAM).is_some(),
            "mysql" | "mysql-binlog" => find_program(MariaDb::PROGRAM).is_some(),
            "sqlite" => true,
            "s3" => find_program(Seaweed::PROGRAM).is_some(),
            "trino" | "trino-alone" => find_program(Trino::PROGRAM).is_some() && Self::has("s3"),
            _ if let Some(engine) = engine.strip_prefix(ODBC) => {
                Self::has(engine) && crate::case::odbc_connector().exists()
            }
            program => find_program(program).is_some(),
        }
    }

    /// Sets `variable` to the URL of a new database, and `variable_DIRECT` to that for the engine's own driver.
    pub(crate) fn provide(&self, variable: &str, engine: &str, folder: &Path, share: &mut Share) -> Result<()> {
        let own = engine.strip_prefix(ODBC);
        let url = self.create_database(own.unwrap_or(engine), folder, share)?;
        share.set(variable, if own.is_some() { over_odbc(&url)? } else { url.clone() });
        share.set(&format!("{variable}_DIRECT"), url);
        Ok(())
    }

    /// Gives the URL of an empty folder in a bucket.
    fn create_prefix(&self, name: &str, share: &mut Share) -> Result<String> {
        let server = self.seaweed()?;
        server.environment().into_iter().for_each(|(variable, value)| share.set(variable, value));
        share.set("S3_FILES", format!("{}/{name}", server.files));
        Ok(format!("s3://{}/{name}", Seaweed::BUCKET))
    }

    fn seaweed(&self) -> Result<&Seaweed> {
        started(&self.seaweed, |_, _| Seaweed::start())
    }

    /// What a case may need beside it goes into `folder`.
    fn create_database(&self, engine: &str, folder: &Path, share: &mut Share) -> Result<String> {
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
                server.create_database(&name).inspect(|_| share.own.push(Box::new(server)))
            }
            "mysql-binlog" => {
                let server = MariaDb::start(Purpose::Tests, Log::Rows)?;
                server.create_database(&name).inspect(|_| share.own.push(Box::new(server)))
            }
            "s3" => self.create_prefix(&name, share),
            "trino" => {
                started(&self.trino, |purpose, _| Trino::start(purpose, Some(self.seaweed()?)))?.create_database(&name)
            }
            "trino-alone" => {
                let server = Trino::start(Purpose::Tests, None)?;
                share.set("TRINO_WORKER", server.worker().unwrap_or_default());
                server.create_database(&name).inspect(|_| share.own.push(Box::new(server)))
            }
            _ => bail!("there is no engine `{engine}`"),
        }
    }
}

fn started<T>(server: &OnceLock<Result<T>>, start: impl FnOnce(Purpose, Log) -> Result<T>) -> Result<&T> {
    server.get_or_init(|| start(Purpose::Tests, Log::Usual)).as_ref().map_err(|error| anyhow!("{error:#}"))
}
