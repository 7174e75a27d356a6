//! Finds and counts sessions, for those who watch many.

use chrono::{DateTime, Utc};

use crate::read::{count, session, status};
use crate::{Repository, Result, Session, Status, storable};

/// A session must meet all of these.
#[derive(Clone, Default)]
pub struct Search {
    /// A part of its name, in any case.
    pub text: Option<String>,
    pub status: Option<Status>,
    pub context: Option<String>,
    pub started_by: Option<String>,
    /// Its number is lower than this.
    pub before: Option<u64>,
    pub limit: u32,
}

impl Repository {
    /// The newest first, without their steps.
    pub async fn search(&self, search: &Search) -> Result<Vec<Session>> {
        self.bury_the_dead().await?;
        let select = "select * from session where id < $1 and ($2 is null or lower(name) like lower($2) escape '^')
            and ($3 is null or status = $3) and ($4 is null or context = $4) and ($5 is null or started_by = $5)
            order by id desc limit $6";
        let like =
            |text: &str| format!("%{}%", storable(text).replace('^', "^^").replace('%', "^%").replace('_', "^_"));
        let select = sqlx::query(select)
            .bind(search.before.and_then(|id| i64::try_from(id).ok()).unwrap_or(i64::MAX))
            .bind(search.text.as_deref().map(like))
            .bind(search.status.map(Status::word))
            .bind(search.context.as_deref().map(storable))
            .bind(search.started_by.as_deref().map(storable));
        self.found(select.bind(i64::from(search.limit))).await
    }

    /// The same for those of just this name.
    pub async fn runs_of(&self, name: &str, limit: u32) -> Result<Vec<Session>> {
        let select = sqlx::query("select * from session where name = $1 order by id desc limit $2");
        self.found(select.bind(storable(name)).bind(i64::from(limit))).await
    }

    /// How many are queued and running, and how many of those that no other started since then have ended in each way.
    pub async fn tally(&self, since: DateTime<Utc>) -> Result<[(Status, u64); 5]> {
        let select = "select status, count(*) as total from session where status = 'queued' group by status
            union all select status, count(*) from session where status = 'running' group by status
            union all select status, count(*) from session
            where parent is null and started >= $1 and status not in ('queued', 'running') group by status";
        let mut all = Status::ALL.map(|status| (status, 0));
        for row in self.rows(sqlx::query(select).bind(since.timestamp_micros())).await? {
            let (found, total) = (status(&row)?, count(&row, "total")?);
            all.iter_mut().filter(|(status, _)| *status == found).for_each(|(_, own)| *own = total);
        }
        Ok(all)
    }

    pub(crate) async fn found(&self, select: crate::Statement<'_>) -> Result<Vec<Session>> {
        Ok(self.rows(select).await?.iter().map(session).collect::<sqlx::Result<_>>()?)
    }
}
