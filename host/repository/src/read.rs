//! Reads sessions back.

use chrono::DateTime;
use sqlx::Row;
use sqlx::sqlite::SqliteRow;

use crate::{Counts, Outcome, Repository, Result, Session, Status, Step, Task, Times};

impl Repository {
    /// The newest first, without their steps.
    pub async fn sessions(&self, limit: u32) -> Result<Vec<Session>> {
        self.bury_the_dead().await?;
        let rows = self.rows("select * from session order by id desc limit $1", limit.into()).await?;
        Ok(rows.iter().map(session).collect::<sqlx::Result<_>>()?)
    }

    /// The newest that no other started.
    pub async fn last_session(&self) -> Result<Option<u64>> {
        let rows = self.rows("select id from session where parent is null order by id desc limit $1", 1).await?;
        Ok(rows.first().map(|row| row.try_get("id")).transpose()?)
    }

    /// The session, and all that it has started, directly or not.
    pub async fn family(&self, id: u64) -> Result<Vec<u64>> {
        let query = "with recursive family (id) as (select $1 union all select s.id from session s join family f on s.parent = f.id)
            select id from family";
        Ok(self
            .rows(query, id.cast_signed())
            .await?
            .iter()
            .map(|row| row.try_get("id"))
            .collect::<sqlx::Result<_>>()?)
    }

    pub async fn session(&self, id: u64) -> Result<Option<Session>> {
        self.bury_the_dead().await?;
        let id = id.cast_signed();
        let Some(row) = self.rows("select * from session where id = $1", id).await?.pop() else { return Ok(None) };
        let steps = self.rows("select * from step where session = $1 order by number", id).await?;
        let mut steps = steps.iter().map(step).collect::<sqlx::Result<Vec<_>>>()?;
        for row in self.rows("select * from task where session = $1 order by step, number", id).await? {
            // A step of a running session may have started between the two queries.
            if let Some(step) = steps.get_mut(row.try_get::<u64, _>("step")? as usize - 1) {
                step.tasks.push(task(&row)?);
            }
        }
        Ok(Some(Session { steps, ..session(&row)? }))
    }

    async fn rows(&self, query: &'static str, parameter: i64) -> Result<Vec<SqliteRow>> {
        Ok(sqlx::query(query).bind(parameter).fetch_all(&mut *self.connection.lock().await).await?)
    }
}

fn session(row: &SqliteRow) -> sqlx::Result<Session> {
    let Step { name, outcome, times, .. } = step(row)?;
    let (id, context, parent) = (row.try_get("id")?, row.try_get("context")?, row.try_get("parent")?);
    Ok(Session { id, name, context, parent, outcome, times, steps: Vec::new() })
}

fn step(row: &SqliteRow) -> sqlx::Result<Step> {
    let counts = Counts {
        inserts: row.try_get("inserts")?,
        updates: row.try_get("updates")?,
        deletes: row.try_get("deletes")?,
        errors: row.try_get("errors")?,
    };
    let outcome = Outcome { status: status(row)?, counts, message: row.try_get("message")? };
    Ok(Step { name: row.try_get("name")?, outcome, times: times(row)?, tasks: Vec::new() })
}

fn task(row: &SqliteRow) -> sqlx::Result<Task> {
    Ok(Task {
        name: row.try_get("name")?,
        status: status(row)?,
        sql: row.try_get("sql")?,
        rows: row.try_get("rows")?,
        message: row.try_get("message")?,
        times: times(row)?,
    })
}

fn status(row: &SqliteRow) -> sqlx::Result<Status> {
    let word: &str = row.try_get("status")?;
    let unknown = || sqlx::Error::Decode(format!("`{word}` is not a status").into());
    Status::ALL.into_iter().find(|status| status.word() == word).ok_or_else(unknown)
}

fn times(row: &SqliteRow) -> sqlx::Result<Times> {
    let time = |micros| DateTime::from_timestamp_micros(micros).unwrap_or_default();
    Ok(Times { started: time(row.try_get("started")?), ended: row.try_get::<Option<i64>, _>("ended")?.map(time) })
}
