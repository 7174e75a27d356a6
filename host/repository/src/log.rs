//! Writes a session as it runs.

use chrono::Utc;
use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Connection, Sqlite};

use crate::owner::Owner;
use crate::{Counts, Outcome, Repository, Result, Session, Status, Step, Task, Times};

/// A session that dies during a task of this name may have changed its target or not.
pub const COMMIT_TASK: &str = "Commit";

const DIED: &str = "its process ended before the session did";
const DIED_IN_COMMIT: &str =
    "its process ended during or after the commit, so the load is whole or absent: check the target";

/// So that a loop runs in flat memory.
const REMEMBERED_STEPS: usize = 1000;

/// The steps of one session follow each other, and so do the tasks of one step.
///
/// It keeps its own copy of the latest that it writes, so a run can be reported even if the repository has failed.
pub struct SessionLog<'a> {
    pub repository: &'a Repository,
    pub session: Session,
    steps: i64,
    _owner: Owner,
}

type Statement<'a> = Query<'a, Sqlite, SqliteArguments>;

impl Repository {
    pub async fn start_session(&self, name: &str, context: &str, parent: Option<u64>) -> Result<SessionLog<'_>> {
        let (owner, times) = (Owner::new(&self.owners)?, Times::from_now());
        let insert = "insert into session (name, context, owner, status, started, parent)
            values ($1, $2, $3, 'running', $4, $5) returning id";
        let insert = sqlx::query_scalar(insert).bind(name).bind(context).bind(&owner.name).bind(times.start());
        let insert = insert.bind(parent.map(u64::cast_signed));
        // Read to its end, which is when SQLite commits it.
        let ids: Vec<u64> = insert.fetch_all(&mut *self.connection.lock().await).await?;
        let (name, context) = (name.into(), context.into());
        let session =
            Session { id: ids[0], name, context, parent, outcome: Outcome::default(), times, steps: Vec::new() };
        Ok(SessionLog { repository: self, session, steps: 0, _owner: owner })
    }

    /// Marks as failed each session whose process has died.
    pub(crate) async fn bury_the_dead(&self) -> Result<()> {
        let mut connection = self.connection.lock().await;
        let running = sqlx::query_as("select id, owner from session where status = 'running'");
        for (id, owner) in running.fetch_all(&mut *connection).await? as Vec<(i64, String)> {
            if !Owner::is_gone(&self.owners, &owner)? {
                continue;
            }
            let mut transaction = connection.begin_with("begin immediate").await?;
            let commits = sqlx::query("select 1 from task where session = $1 and name = $2 and step = (select max(number) from step where session = $1)").bind(id).bind(COMMIT_TASK);
            let message = commits.fetch_optional(&mut *transaction).await?.map_or(DIED, |_| DIED_IN_COMMIT);
            // It may have ended well since it was listed.
            for update in [
                "update session set status = 'error', message = $2 where id = $1 and status = 'running'",
                "update step set status = 'error', message = $2 where session = $1 and status = 'running'",
                "update task set status = 'error', message = $2 where session = $1 and status = 'running'",
            ] {
                sqlx::query(update).bind(id).bind(message).execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
        }
        Ok(())
    }
}

impl SessionLog<'_> {
    pub async fn start_step(&mut self, name: &str) -> Result<()> {
        let times = Times::from_now();
        if self.session.steps.len() == REMEMBERED_STEPS {
            self.session.steps.remove(0);
        }
        self.steps += 1;
        self.session.steps.push(Step { name: name.into(), outcome: Outcome::default(), times, tasks: Vec::new() });
        let insert = "insert into step (session, number, name, status, started) values ($1, $2, $3, 'running', $4)";
        self.write(self.of_step(insert).bind(name).bind(times.start())).await
    }

    pub async fn start_task(&mut self, name: &str, sql: &str) -> Result<()> {
        let times = Times::from_now();
        let task =
            Task { name: name.into(), status: Status::Running, sql: sql.into(), rows: None, message: None, times };
        self.step().tasks.push(task);
        let insert = "insert into task (session, step, number, name, sql, status, started)
            values ($1, $2, $3, $4, $5, 'running', $6)";
        self.write(self.of_task(insert).bind(name).bind(sql).bind(times.start())).await
    }

    /// Does nothing unless a task is running.
    pub async fn end_task(&mut self, status: Status, rows: Option<u64>, message: Option<&str>) -> Result<()> {
        let Some(task) = self.step().tasks.last_mut().filter(|task| task.status == Status::Running) else {
            return Ok(());
        };
        (task.status, task.rows, task.message) = (status, rows, message.map(Into::into));
        let ended = task.times.end();
        let update = "update task set status = $4, ended = $5, rows = $6, message = $7
            where session = $1 and step = $2 and number = $3";
        let rows = rows.map(u64::cast_signed);
        self.write(self.of_task(update).bind(status.word()).bind(ended).bind(rows).bind(message)).await
    }

    /// A task that is still running ends as its step does.
    pub async fn end_step(&mut self, outcome: Outcome) -> Result<()> {
        self.step().outcome = outcome.clone();
        let ended = self.step().times.end();
        self.end_task(outcome.status, None, outcome.message.as_deref()).await?;
        let update = "update step set status = $3, ended = $4, inserts = $5, updates = $6, deletes = $7, errors = $8,
            message = $9 where session = $1 and number = $2";
        self.write(with_outcome(self.of_step(update), &outcome, ended)).await
    }

    pub async fn end(&mut self, outcome: Outcome) -> Result<()> {
        self.session.outcome = outcome.clone();
        let ended = self.session.times.end();
        let update =
            "update session set status = $2, ended = $3, inserts = $4, updates = $5, deletes = $6, errors = $7,
            message = $8 where id = $1";
        self.write(with_outcome(self.of_session(update), &outcome, ended)).await
    }

    fn step(&mut self) -> &mut Step {
        self.session.steps.last_mut().expect("a step has started")
    }

    fn of_session(&self, sql: &'static str) -> Statement<'static> {
        sqlx::query(sql).bind(self.session.id.cast_signed())
    }

    fn of_step(&self, sql: &'static str) -> Statement<'static> {
        self.of_session(sql).bind(self.steps)
    }

    fn of_task(&self, sql: &'static str) -> Statement<'static> {
        self.of_step(sql).bind(self.session.steps.last().map_or(0, |step| step.tasks.len()) as i64)
    }

    async fn write(&self, statement: Statement<'_>) -> Result<()> {
        statement.execute(&mut *self.repository.connection.lock().await).await?;
        Ok(())
    }
}

fn with_outcome<'a>(statement: Statement<'a>, outcome: &Outcome, ended: i64) -> Statement<'a> {
    let Counts { inserts, updates, deletes, errors } = outcome.counts;
    let statement = statement.bind(outcome.status.word()).bind(ended);
    let counts = [inserts, updates, deletes, errors].map(u64::cast_signed);
    counts.into_iter().fold(statement, Query::bind).bind(outcome.message.clone())
}

impl Times {
    fn from_now() -> Self {
        Self { started: now(), ended: None }
    }

    fn start(self) -> i64 {
        self.started.timestamp_micros()
    }

    fn end(&mut self) -> i64 {
        self.ended.insert(now()).timestamp_micros()
    }
}

/// As precise as it is stored.
fn now() -> chrono::DateTime<Utc> {
    chrono::SubsecRound::trunc_subsecs(Utc::now(), 6)
}
