//! Scenarios: names and versions for content that is stored by its digest, and never changed.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use crate::{Repository, Result};

#[derive(Clone, Debug, Serialize)]
pub struct Scenario {
    pub name: String,
    pub version: String,
    pub digest: String,
    pub created: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shelved {
    New,
    /// That version has this content already.
    Unchanged,
    /// That version has other content, and keeps it.
    Taken,
}

impl Scenario {
    /// So that `1` finds `001`.
    pub fn spell_version(version: &str) -> String {
        version.parse::<u64>().map_or(version.into(), |number| format!("{number:03}"))
    }

    /// Each run of digits counts as a number, so that 1000 follows 999, and 1.10 follows 1.9.
    fn rank(&self) -> (String, Vec<(u64, String)>) {
        let letters: Vec<char> = self.version.chars().collect();
        let runs = letters.chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()).map(String::from_iter);
        (self.name.to_lowercase(), runs.map(|run| (run.parse().unwrap_or(0), run)).collect())
    }
}

impl Repository {
    /// By name, and from the lowest version up. A name matches in any case.
    pub async fn scenarios(&self, name: Option<&str>) -> Result<Vec<Scenario>> {
        Ok(versions(&mut *self.connection.lock().await, name).await?)
    }

    pub async fn blob(&self, digest: &str) -> Result<Vec<u8>> {
        let rows = self.rows(sqlx::query("select bytes from blob where digest = $1").bind(digest)).await?;
        Ok(rows.first().ok_or(sqlx::Error::RowNotFound)?.try_get(0)?)
    }

    /// `blobs` are its content, and then what that refers to, each with its digest. With no `version`, it gets the next
    /// number, unless the highest version is the same.
    pub async fn shelve(
        &self,
        name: &str,
        version: Option<&str>,
        blobs: &[(String, Vec<u8>)],
    ) -> Result<(Scenario, Shelved)> {
        let digest = &blobs[0].0;
        self.durably(async |connection| {
            let (all, version) = (versions(connection, Some(name)).await?, version.map(Scenario::spell_version));
            match version.as_ref().map_or(all.last(), |version| all.iter().find(|old| old.version == *version)) {
                Some(old) if old.digest == *digest => return Ok((old.clone(), Shelved::Unchanged)),
                Some(old) if version.is_some() => return Ok((old.clone(), Shelved::Taken)),
                _ => {}
            }
            let highest = all.last().and_then(|old| old.rank().1.first().map(|(number, _)| *number)).unwrap_or(0);
            let version = version.unwrap_or_else(|| format!("{:03}", highest.saturating_add(1)));
            for (digest, bytes) in blobs {
                let insert = sqlx::query("insert into blob (digest, bytes) values ($1, $2) on conflict do nothing");
                insert.bind(digest).bind(bytes).execute(&mut *connection).await?;
            }
            let created = crate::log::now();
            let insert = sqlx::query("insert into scenario (name, version, digest, created) values ($1, $2, $3, $4)");
            insert.bind(name).bind(&version).bind(digest).bind(created.timestamp_micros()).execute(connection).await?;
            Ok((Scenario { name: name.into(), version, digest: digest.clone(), created }, Shelved::New))
        })
        .await
    }
}

async fn versions(connection: &mut AnyConnection, name: Option<&str>) -> sqlx::Result<Vec<Scenario>> {
    let select = match name {
        Some(name) => sqlx::query("select * from scenario where lower(name) = lower($1)").bind(name),
        None => sqlx::query("select * from scenario"),
    };
    let scenario = |row: &AnyRow| {
        let created = crate::read::time(row.try_get("created")?);
        Ok(Scenario {
            name: row.try_get("name")?,
            version: row.try_get("version")?,
            digest: row.try_get("digest")?,
            created,
        })
    };
    let mut all: Vec<Scenario> =
        select.fetch_all(connection).await?.iter().map(scenario).collect::<sqlx::Result<_>>()?;
    all.sort_by_cached_key(Scenario::rank);
    Ok(all)
}
