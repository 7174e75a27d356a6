//! Reads sessions back.

use chrono::{DateTime, Utc};
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::{Counts, Dispatch, Outcome, Repository, Result, Search, Session, Status, Step, Task, Times};

impl Repository {
    /// The newest first, without their steps.
    pub async fn sessions(&self, limit: u32) -> Result<Vec<Session>> {
        self.search(&Search { limit, ..Search::default() }).await
    }

    /// Those that it has started itself, without their steps.
    pub async fn children(&self, id: u64) -> Result<Vec<Session>> {
        self.summaries("select * from session where parent = $1 order by id", id).await
    }

    /// Without its steps.
    pub async fn summary(&self, id: u64) -> Result<Option<Session>> {
        Ok(self.summaries("select * from session where id = $1", id).await?.pop())
    }

    /// The newest that no other started.
    pub async fn last_session(&self) -> Result<Option<u64>> {
        Ok(self.ids("select id from session where parent is null order by id desc limit $1", 1).await?.pop())
    }

    /// The session, and all that it has started, directly or not.
    pub async fn family(&self, id: u64) -> Result<Vec<u64>> {
        let query = "with recursive family (id) as (select $1 union all select s.id from session s join family f on s.parent = f.id)
            select id from family";
        self.ids(query, id).await
    }

    pub async fn session(&self, id: u64) -> Result<Option<Session>> {
        self.end_of_session(id, u32::MAX).await
    }

    /// With only so many of its last steps, and so many of those that failed.
    pub async fn end_of_session(&self, id: u64, most: u32) -> Result<Option<Session>> {
        macro_rules! shown {
            ($table:literal, $step:literal) => {
                concat!(
                    "select * from ", $table, " where session = $1 and (", $step, " > (select max(number) from step where session = $1) - $2 or ",
                    $step, " in (select number from step where session = $1 and status = 'error' order by number limit $2)) order by ", $step, ", number"
                )
            };
        }
        let Some(session) = self.summary(id).await? else { return Ok(None) };
        let select =
            async |query| self.rows(sqlx::query::<sqlx::Any>(query).bind(id.cast_signed()).bind(i64::from(most))).await;
        let rows = select(shown!("step", "number")).await?;
        let numbers = rows.iter().map(|row| count(row, "number")).collect::<sqlx::Result<Vec<_>>>()?;
        let mut steps = rows.iter().map(step).collect::<sqlx::Result<Vec<_>>>()?;
        for row in select(shown!("task", "step")).await? {
            // A step of a running session may have started between the two queries.
            if let Ok(position) = numbers.binary_search(&count(&row, "step")?) {
                steps[position].tasks.push(task(&row)?);
            }
        }
        Ok(Some(Session { steps, ..session }))
    }

    async fn summaries(&self, query: &'static str, parameter: u64) -> Result<Vec<Session>> {
        let read = async || self.found(sqlx::query(query).bind(parameter.cast_signed())).await;
        let all = read().await?;
        if all.iter().all(|session| session.outcome.status != Status::Running) {
            return Ok(all);
        }
        self.bury_the_dead().await?;
        read().await
    }

    async fn ids(&self, query: &'static str, parameter: u64) -> Result<Vec<u64>> {
        Ok(self.select(query, parameter).await?.iter().map(|row| count(row, "id")).collect::<sqlx::Result<_>>()?)
    }

    async fn select(&self, query: &'static str, parameter: u64) -> Result<Vec<AnyRow>> {
        self.rows(sqlx::query(query).bind(parameter.cast_signed())).await
    }
}

pub(crate) fn time(micros: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_micros(micros).unwrap_or_default()
}

pub(crate) fn count(row: &AnyRow, column: &str) -> sqlx::Result<u64> {
    row.try_get(column).map(i64::cast_unsigned)
}

fn count_if_any(row: &AnyRow, column: &str) -> sqlx::Result<Option<u64>> {
    Ok(row.try_get::<Option<i64>, _>(column)?.map(i64::cast_unsigned))
}

pub(crate) fn session(row: &AnyRow) -> sqlx::Result<Session> {
    let Step { name, outcome, times, .. } = step(row)?;
    let (id, context, parent) = (count(row, "id")?, row.try_get("context")?, count_if_any(row, "parent")?);
    let (version, launch) = (row.try_get("version")?, row.try_get("launch")?);
    let wanted: Option<String> = row.try_get("wanted")?;
    let progress = match outcome.status {
        Status::Queued => wanted.as_ref().map(|agent| format!("Waiting for agent {agent}")),
        Status::Running => row.try_get("progress")?,
        _ => None,
    };
    let dispatch = Dispatch { agent: row.try_get("agent")?, started_by: row.try_get("started_by")?, wanted, progress };
    Ok(Session { id, name, version, context, parent, launch, outcome, times, dispatch, steps: Vec::new() })
}

fn step(row: &AnyRow) -> sqlx::Result<Step> {
    let counts = Counts {
        inserts: count(row, "inserts")?,
        updates: count(row, "updates")?,
        deletes: count(row, "deletes")?,
        errors: count(row, "errors")?,
    };
    let outcome = Outcome { status: status(row)?, counts, message: row.try_get("message")? };
    Ok(Step { name: row.try_get("name")?, outcome, times: times(row)?, tasks: Vec::new() })
}

fn task(row: &AnyRow) -> sqlx::Result<Task> {
    Ok(Task {
        name: row.try_get("name")?,
        status: status(row)?,
        sql: row.try_get("sql")?,
        rows: count_if_any(row, "rows")?,
        message: row.try_get("message")?,
        times: times(row)?,
    })
}

pub(crate) fn status(row: &AnyRow) -> sqlx::Result<Status> {
    let word: String = row.try_get("status")?;
    let unknown = || sqlx::Error::Decode(format!("`{word}` is not a status").into());
    Status::ALL.into_iter().find(|status| status.word() == word).ok_or_else(unknown)
}

fn times(row: &AnyRow) -> sqlx::Result<Times> {
    Ok(Times { started: time(row.try_get("started")?), ended: row.try_get::<Option<i64>, _>("ended")?.map(time) })
}
