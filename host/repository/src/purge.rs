//! Deletes old sessions.

use chrono::{DateTime, TimeDelta, Utc};
use sqlx::Row;

use crate::{Repository, Result, Status};

/// Sessions to a transaction, so that runs need not wait for the whole purge.
const BATCH: usize = 1000;

/// A session goes if it meets all of these. Only those that no other started are weighed, and each takes its family along.
#[derive(Default)]
pub struct Purge {
    /// It is not among so many of the last to end that meet the others.
    pub keep: u64,
    pub started_before: Option<DateTime<Utc>>,
    pub started_since: Option<DateTime<Utc>>,
    /// A pattern of LIKE, in any case.
    pub name: Option<String>,
    pub context: Option<String>,
    pub status: Option<Status>,
    pub is_plan: Option<bool>,
}

/// The newest are kept whatever their age, so they are counted first.
const DOOMED: &str = "with alike as not materialized (
        select id, started, ended from session where parent is null and started >= $1
        and lower(name) like lower($2) and lower(context) = lower(coalesce($3, context))
        and status = coalesce($4, status) and kind = coalesce($5, kind)
    )
    select id from alike where started < $6 and id not in (select id from alike order by coalesce(ended, started) desc limit $7)";

const DELETE: &str = "with recursive family (root, id, status) as (
        select id, id, status from session where id in (ROOTS)
        union all select f.root, s.id, s.status from session s join family f on s.parent = f.id
    )
    delete from session
    where id in (select id from family where root not in (select root from family where status in ('running', 'queued')))";

impl Purge {
    /// Those that are not among the newest so many, and that are older than any `age`.
    pub fn beyond(keep: u64, age: Option<std::time::Duration>) -> Self {
        let before = |age| {
            TimeDelta::from_std(age)
                .ok()
                .and_then(|age| Utc::now().checked_sub_signed(age))
                .unwrap_or(DateTime::<Utc>::MIN_UTC)
        };
        Self { keep, started_before: age.map(before), ..Self::default() }
    }
}

impl Repository {
    /// Gives how many went, children too. A family that has a running member stays.
    pub async fn purge(&self, purge: &Purge) -> Result<u64> {
        self.bury_the_dead().await?;
        let [since, before] = [(purge.started_since, i64::MIN), (purge.started_before, i64::MAX)]
            .map(|(time, unbounded)| time.map_or(unbounded, |time| time.timestamp_micros()));
        let select =
            sqlx::query(DOOMED).bind(since).bind(purge.name.as_deref().unwrap_or("%")).bind(purge.context.as_deref());
        let select = select
            .bind(purge.status.map(Status::word))
            .bind(purge.is_plan.map(|is| if is { "plan" } else { "session" }));
        let rows = self.rows(select.bind(before).bind(i64::try_from(purge.keep).unwrap_or(i64::MAX))).await?;
        let roots = rows.iter().map(|row| row.try_get(0)).collect::<sqlx::Result<Vec<i64>>>()?;
        let mut gone = 0;
        for batch in roots.chunks(BATCH) {
            let listed: Vec<String> = batch.iter().map(i64::to_string).collect();
            let delete =
                sqlx::query(sqlx::AssertSqlSafe(DELETE.replace("ROOTS", &listed.join(", ")))).persistent(false);
            gone += self.durably(async |connection| delete.execute(connection).await).await?.rows_affected();
        }
        Ok(gone)
    }
}
