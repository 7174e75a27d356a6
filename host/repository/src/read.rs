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
        let Some(session) = self.summary(id).await? else { return Ok(None) };
        let rows = self.select("select * from step where session = $1 order by number", id).await?;
        let numbers = rows.iter().map(|row| count(row, "number")).collect::<sqlx::Result<Vec<_>>>()?;
        let mut steps = rows.iter().map(step).collect::<sqlx::Result<Vec<_>>>()?;
        for row in self.select("select * from task where session = $1 order by step, number", id).await? {
            // A step of a running session may have started between the two queries.
            if let Ok(position) = numbers.binary_search(&count(&row, "step")?) {
                steps[position].tasks.push(task(&row)?);
            }
        }
        Ok(Some(Session { steps, ..session }))
    }

    async fn summaries(&self, query: &'static str, parameter: u64) -> Result<Vec<Session>> {
        self.bury_the_dead().await?;
        Ok(self.select(query, parameter).await?.iter().map(session).collect::<sqlx::Result<_>>()?)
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
    let progress = row.try_get::<Option<String>, _>("progress")?.filter(|_| outcome.status == Status::Running);
    let dispatch = Dispatch { agent: row.try_get("agent")?, started_by: row.try_get("started_by")?, progress };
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
