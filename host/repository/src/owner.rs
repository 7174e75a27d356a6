//! Tells a session that is running from one whose process died.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

use sqlx::Row;

use crate::store::Store;
use crate::{COMMIT_TASK, Repository, Result};

const DIED: &str = "its process ended before the session did";
const DIED_IN_COMMIT: &str = "its process ended during or after the commit, so the load is whole or absent: check the target, or restart the session";

/// A lock, on a file or in the server. It is freed however the process ends, and no reused process id can fool it.
pub(crate) struct Owner {
    name: String,
    file: Option<(PathBuf, File)>,
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.file.iter().for_each(|(path, _)| _ = fs::remove_file(path));
    }
}

impl Repository {
    /// The name of this process's.
    pub(crate) async fn owner(&self) -> Result<&str> {
        let take = async || -> Result<Owner> {
            let key = RandomState::new().hash_one(()) >> 1;
            let name = format!("{key:016x}");
            let Store::Sqlite(folder) = &self.store else {
                self.write(sqlx::query("select 1 from pg_advisory_lock($1)").bind(key.cast_signed())).await?;
                return Ok(Owner { name, file: None });
            };
            let (path, lock) = (folder.join(&name), File::create_new(folder.join(&name))?);
            lock.lock()?;
            Ok(Owner { name, file: Some((path, lock)) })
        };
        Ok(&self.owner.get_or_try_init(take).await?.name)
    }

    /// Marks as failed each session whose process has died.
    pub async fn bury_the_dead(&self) -> Result<()> {
        let running = sqlx::query("select distinct owner from session where status = 'running' and owner <> $1");
        for row in self.rows(running.bind(self.owner.get().map_or("", |own| &own.name))).await? {
            if self.is_gone(row.try_get(0)?).await? {
                self.bury_all_of(row.try_get(0)?).await?;
            }
        }
        Ok(())
    }

    /// The same for this repository's own, once none is running. One may have failed to log its end.
    pub async fn bury_own(&self) -> Result<()> {
        self.bury_all_of(self.owner().await?).await
    }

    async fn bury_all_of(&self, owner: &str) -> Result<()> {
        for row in
            self.rows(sqlx::query("select id from session where status = 'running' and owner = $1").bind(owner)).await?
        {
            self.bury(row.try_get(0)?, owner).await?;
        }
        Ok(())
    }

    pub(crate) async fn is_gone(&self, owner: &str) -> Result<bool> {
        let held = "select 1 from pg_locks where locktype = 'advisory' and objsubid = 1
            and lpad(to_hex((classid::bigint << 32) | objid::bigint), 16, '0') = $1";
        match &self.store {
            Store::Sqlite(folder) => Ok(is_unlocked(&folder.join(owner))?),
            Store::Postgres => Ok(self.rows(sqlx::query(held).bind(owner)).await?.is_empty()),
        }
    }

    async fn bury(&self, id: i64, owner: &str) -> Result<()> {
        self.durably(async |connection| {
            let commits = "select 1 from task t join step s on s.session = t.session and s.number = t.step
                where t.session = $1 and t.name = $2 and s.status = 'running'";
            let commits = sqlx::query(commits).bind(id).bind(COMMIT_TASK).fetch_all(&mut *connection).await?;
            let message = if commits.is_empty() { DIED } else { DIED_IN_COMMIT };
            // It may have ended, or been restarted, since it was listed.
            let end =
                "update session set status = 'error', message = $2 where id = $1 and status = 'running' and owner = $3";
            if sqlx::query(end).bind(id).bind(message).bind(owner).execute(&mut *connection).await?.rows_affected() > 0
            {
                for update in [
                    "update step set status = 'error', message = $2 where session = $1 and status = 'running'",
                    "update task set status = 'error', message = $2 where session = $1 and status = 'running'",
                ] {
                    sqlx::query(update).bind(id).bind(message).execute(&mut *connection).await?;
                }
            }
            Ok(())
        })
        .await
    }
}

/// Also removes a file that is.
fn is_unlocked(path: &Path) -> io::Result<bool> {
    let gone = match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => fs::remove_file(path),
        Ok(Err(TryLockError::WouldBlock)) => return Ok(false),
        Ok(Err(TryLockError::Error(error))) | Err(error) => Err(error),
    };
    match gone {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(true),
    }
}
