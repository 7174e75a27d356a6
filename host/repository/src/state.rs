//! What outlives a session: the values of variables, and how far sequences have counted. Each context has its own.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::AnyConnection;

use crate::read::time;
use crate::{Repository, Result};

#[derive(Serialize)]
pub struct Stored {
    /// `None` is NULL.
    pub value: Option<String>,
    pub saved: DateTime<Utc>,
}

impl Repository {
    /// The newest first.
    pub async fn values(&self, context: &str, variable: &str, limit: u32) -> Result<Vec<Stored>> {
        let select = "select value, saved from variable where context = $1 and name = $2 order by id desc limit $3";
        let select = sqlx::query_as(select).bind(context).bind(variable).bind(i64::from(limit));
        let rows: Vec<(Option<String>, i64)> = select.fetch_all(&mut *self.connection.lock().await).await?;
        Ok(rows.into_iter().map(|(value, saved)| Stored { value, saved: time(saved) }).collect())
    }

    pub async fn store_value(&self, context: &str, variable: &str, value: Option<&str>, keeps_all: bool) -> Result<()> {
        self.durably(async |connection| {
            if !keeps_all {
                forget(connection, context, variable).await?;
            }
            let insert = sqlx::query("insert into variable (context, name, value, saved) values ($1, $2, $3, $4)");
            let insert = insert.bind(context).bind(variable).bind(value).bind(Utc::now().timestamp_micros());
            insert.execute(connection).await.map(drop)
        })
        .await
    }

    pub async fn forget_values(&self, context: &str, variable: &str) -> Result<()> {
        self.durably(async |connection| forget(connection, context, variable).await).await
    }

    /// `None` until a number has been drawn.
    pub async fn next_number(&self, context: &str, sequence: &str) -> Result<Option<i64>> {
        Ok(next_number(&mut *self.connection.lock().await, context, sequence).await?)
    }

    /// Sets the next number to what `change` makes of it, unless that is `None`. Gives the one that it replaced.
    pub async fn change_sequence(
        &self,
        context: &str,
        sequence: &str,
        start: i64,
        change: impl FnOnce(i64) -> Option<i64>,
    ) -> Result<Option<i64>> {
        self.durably(async |connection| {
            let old = next_number(connection, context, sequence).await?.unwrap_or(start);
            let Some(new) = change(old) else { return Ok(None) };
            let upsert = "insert into sequence values ($1, $2, $3) on conflict (context, name) do update set next = $3";
            sqlx::query(upsert).bind(context).bind(sequence).bind(new).execute(connection).await.map(|_| Some(old))
        })
        .await
    }
}

async fn forget(connection: &mut AnyConnection, context: &str, variable: &str) -> sqlx::Result<()> {
    let delete = sqlx::query("delete from variable where context = $1 and name = $2");
    delete.bind(context).bind(variable).execute(connection).await.map(drop)
}

async fn next_number(connection: &mut AnyConnection, context: &str, sequence: &str) -> sqlx::Result<Option<i64>> {
    let select = sqlx::query_scalar("select next from sequence where context = $1 and name = $2");
    select.bind(context).bind(sequence).fetch_optional(connection).await
}
