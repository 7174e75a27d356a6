//! The record of who did what. A purge of sessions leaves it.

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::log::now;
use crate::read::time;
use crate::{Repository, Result, storable};

const KEPT: i64 = 1_000_000;

#[derive(Serialize)]
pub struct Activity {
    pub moment: DateTime<Utc>,
    pub who: String,
    pub what: String,
}

impl Repository {
    pub async fn record(&self, who: &str, what: &str) -> Result<()> {
        let insert = sqlx::query("insert into activity (moment, who, what) values ($1, $2, $3)");
        self.write(insert.bind(now().timestamp_micros()).bind(storable(who)).bind(storable(what))).await?;
        self.write(sqlx::query("delete from activity where id <= (select max(id) from activity) - $1").bind(KEPT))
            .await
            .map(drop)
    }

    /// The newest first.
    pub async fn activity(&self, limit: u32) -> Result<Vec<Activity>> {
        let select =
            sqlx::query_as("select moment, who, what from activity order by id desc limit $1").bind(i64::from(limit));
        let rows: Vec<(i64, String, String)> = select.fetch_all(&mut *self.connection.lock().await).await?;
        Ok(rows.into_iter().map(|(moment, who, what)| Activity { moment: time(moment), who, what }).collect())
    }
}
