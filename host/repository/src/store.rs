//! All that differs between SQLite and PostgreSQL, but for [owners](crate::owner).

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyConnection, Connection, Executor, SqlStr};
use url::Url;

use crate::{Error, Result};

/// A released migration is never edited: its checksum is in every repository.
pub(crate) const SQLITE_MIGRATIONS: [(&str, &str); 4] = [
    ("sessions", include_str!("../migrations/sqlite/1_sessions.sql")),
    ("state", include_str!("../migrations/sqlite/2_state.sql")),
    ("restart", include_str!("../migrations/sqlite/3_restart.sql")),
    ("agent", include_str!("../migrations/sqlite/4_agent.sql")),
];
pub(crate) const POSTGRES_MIGRATIONS: [(&str, &str); 2] = [
    ("all", include_str!("../migrations/postgres/1_all.sql")),
    ("agent", include_str!("../migrations/postgres/2_agent.sql")),
];

/// Writes are short, so a longer wait means that something else has the file.
const SQLITE_SETTINGS: &str = "pragma busy_timeout = 60000; pragma journal_mode = wal; pragma synchronous = normal";
/// The probes find a machine that has vanished within a minute, and so free its sessions.
const POSTGRES_SETTINGS: &str = "set search_path = eltra; set synchronous_commit = off; set lock_timeout = '60s'; \
    set client_min_messages = error; set tcp_keepalives_idle = 30; set tcp_keepalives_interval = 10; set tcp_keepalives_count = 3";
/// A login that may not create schemas can be given one.
const POSTGRES_SCHEMA: &str = "do $$ begin if to_regnamespace('eltra') is null then \
    perform pg_advisory_xact_lock(1701606514, 0); create schema if not exists eltra; end if; \
    exception when unique_violation then null; end $$";
const POSTGRES_TURN: &str = "begin; set local synchronous_commit = on; select pg_advisory_xact_lock(1701606514, 0)";

pub(crate) enum Store {
    /// With the folder of its owners' files.
    Sqlite(PathBuf),
    Postgres,
}

impl Store {
    pub(crate) async fn sqlite(file: &Path) -> Result<(Self, AnyConnection)> {
        let file = std::path::absolute(file)?;
        let owners = file.with_file_name("running");
        std::fs::create_dir_all(&owners)?;
        // sqlx takes no lock to migrate SQLite, and two first runs may start at once.
        let turn = File::open(file.with_file_name(""))?;
        turn.lock()?;
        // It holds hashes of passwords, and messages that quote rows. SQLite gives its log the same mode.
        if !file.exists() {
            File::options().append(true).create(true).mode(0o600).open(&file)?;
        }
        let path = Url::from_file_path(&file).map_err(|()| url::ParseError::RelativeUrlWithoutBase)?;
        let connection =
            open(&format!("sqlite://{}?mode=rwc", path.path()), &[SQLITE_SETTINGS], &SQLITE_MIGRATIONS).await?;
        Ok((Self::Sqlite(owners), connection))
    }

    pub(crate) async fn postgres(url: &str, password: Option<&str>) -> Result<(Self, AnyConnection)> {
        let mut url = Url::parse(url)?;
        password.into_iter().for_each(|password| _ = url.query_pairs_mut().append_pair("password", password));
        Ok((Self::Postgres, open(url.as_str(), &[POSTGRES_SETTINGS, POSTGRES_SCHEMA], &POSTGRES_MIGRATIONS).await?))
    }

    pub(crate) async fn durably<T>(
        &self,
        connection: &mut AnyConnection,
        work: impl AsyncFnOnce(&mut AnyConnection) -> sqlx::Result<T>,
    ) -> Result<T> {
        let is_sqlite = matches!(self, Self::Sqlite(_));
        if is_sqlite {
            connection.execute("pragma synchronous = full").await?;
        }
        let mut transaction = connection.begin_with(if is_sqlite { "begin immediate" } else { POSTGRES_TURN }).await?;
        let result = work(&mut transaction).await?;
        transaction.commit().await?;
        if is_sqlite {
            connection.execute("pragma synchronous = normal").await?;
        }
        Ok(result)
    }
}

pub(crate) async fn open(
    url: &str,
    settings: &[&'static str],
    migrations: &[(&'static str, &'static str)],
) -> Result<AnyConnection> {
    sqlx::any::install_default_drivers();
    let mut connection = AnyConnection::connect(url).await?;
    for statements in settings {
        connection.execute(*statements).await?;
    }
    let migrations = migrations.iter().copied().zip(1..).map(|((name, sql), version)| {
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    Migrator::with_migrations(migrations.collect()).run(&mut connection).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => Error::Newer,
        MigrateError::Execute(error) => error.into(),
        other => Error::Migration(other),
    })?;
    Ok(connection)
}
