//! Writes a session as it runs.

use std::cell::Cell;
use std::rc::Rc;

use chrono::Utc;
use sqlx::Row;
use sqlx::query::Query;

use crate::checkpoint::Past;
use crate::{Counts, Outcome, Repository, Result, Session, Statement, Status, Step, Task, Times, storable};

/// A session that dies during a task of this name may have changed its target or not.
pub const COMMIT_TASK: &str = "Commit";

/// So that a loop runs in flat memory.
const REMEMBERED_STEPS: usize = 1000;

/// The steps of one log follow each other, and so do the tasks of one step. Steps that run at once each have a
/// [lane](SessionLog::lane).
///
/// It keeps its own copy of the latest that it writes, so a run can be reported even if the repository has failed.
pub struct SessionLog<'a> {
    pub repository: &'a Repository,
    pub session: Session,
    /// Where in its object the run is, in words that a restart will find again.
    pub key: String,
    /// Shared by the lanes.
    pub(crate) past: Rc<Past>,
    last_step: Rc<Cell<i64>>,
    own_step: i64,
}

#[derive(Clone, Copy, Default)]
pub struct Opening<'o> {
    pub name: &'o str,
    pub context: &'o str,
    pub parent: Option<u64>,
    /// The key of the work in its parent that starts it.
    pub origin: Option<&'o str>,
    pub is_plan: bool,
    /// That of its scenario.
    pub version: Option<&'o str>,
    /// What it takes to start it again, unless that is its parent's job.
    pub launch: Option<&'o str>,
}

impl Opening<'_> {
    pub(crate) fn kind(&self) -> &'static str {
        if self.is_plan { "plan" } else { "session" }
    }
}

impl Repository {
    pub async fn start_session(&self, opening: Opening<'_>) -> Result<SessionLog<'_>> {
        let (Opening { name, context, parent, origin, version, launch, .. }, times) = (opening, Times::from_now());
        let insert =
            "insert into session (name, context, owner, status, started, parent, kind, version, launch, origin)
            values ($1, $2, $3, 'running', $4, $5, $6, $7, $8, $9) returning id";
        let insert =
            sqlx::query(insert).bind(storable(name)).bind(context).bind(self.owner().await?).bind(times.start());
        let insert = insert.bind(parent.map(u64::cast_signed)).bind(opening.kind());
        let id = self.rows(insert.bind(version).bind(launch).bind(origin.map(storable))).await?[0]
            .try_get::<i64, _>("id")?
            .cast_unsigned();
        let (name, context, version, launch) =
            (name.into(), context.into(), version.map(Into::into), launch.map(Into::into));
        let session = Session { id, name, version, context, parent, launch, times, ..Session::default() };
        Ok(SessionLog::new(self, session, Past::default(), 0))
    }

    /// Takes over a session that has ended, or that this repository has [claimed](Self::claim). `None` if another has it or it
    /// is gone, so of two who try, one gets it.
    pub async fn resume_session(
        &self,
        id: u64,
        launch: Option<&str>,
        wanted: &[Status],
    ) -> Result<Option<SessionLog<'_>>> {
        let Some(session) = self.summary(id).await?.filter(|session| wanted.contains(&session.outcome.status)) else {
            return Ok(None);
        };
        let claim = "update session set status = 'running', owner = $2, ended = null, message = null,
            stop = case status when 'running' then stop else 0 end, agent = case status when 'running' then agent end,
            launch = coalesce($4, launch) where id = $1 and status = $3 and (status <> 'running' or owner = $2)";
        let claim = sqlx::query(claim)
            .bind(id.cast_signed())
            .bind(self.owner().await?)
            .bind(session.outcome.status.word())
            .bind(launch);
        if self.durably(async |connection| claim.execute(connection).await).await?.rows_affected() == 0 {
            return Ok(None);
        }
        let last = sqlx::query("select coalesce(max(number), 0) from step where session = $1").bind(id.cast_signed());
        let session = Session { outcome: Outcome::default(), times: Times { ended: None, ..session.times }, ..session };
        Ok(Some(SessionLog::new(self, session, self.past(id).await?, self.rows(last).await?[0].try_get(0)?)))
    }

    /// Its process looks for that. One that is queued ends at once.
    pub async fn ask_to_stop(&self, id: u64) -> Result<()> {
        let unqueue = "update session set status = 'error', ended = $2, message = 'it was stopped while it was queued'
            where id = $1 and status = 'queued'";
        let unqueue = sqlx::query(unqueue).bind(id.cast_signed()).bind(now().timestamp_micros());
        self.durably(async |connection| unqueue.execute(connection).await).await?;
        self.write(sqlx::query("update session set stop = 1 where id = $1").bind(id.cast_signed())).await.map(drop)
    }

    /// It must also if the connection is lost, since others then take it for dead, and may restart it.
    pub async fn must_stop(&self, id: u64) -> bool {
        match self.rows(sqlx::query("select 1 from session where id = $1 and stop = 1").bind(id.cast_signed())).await {
            Ok(asked) => !asked.is_empty(),
            Err(_) => !self.is_connected().await,
        }
    }
}

impl<'a> SessionLog<'a> {
    fn new(repository: &'a Repository, session: Session, past: Past, last_step: i64) -> Self {
        Self {
            repository,
            session,
            key: String::new(),
            past: past.into(),
            last_step: Rc::new(last_step.into()),
            own_step: 0,
        }
    }

    /// Another log of the same session. [`SessionLog::merge`] takes its steps back.
    pub fn lane(&self) -> Self {
        let Session { name, version, context, dispatch, .. } = &self.session;
        let (name, version, context, dispatch) = (name.clone(), version.clone(), context.clone(), dispatch.clone());
        let session = Session {
            name,
            version,
            context,
            dispatch,
            launch: None,
            outcome: Outcome::default(),
            steps: Vec::new(),
            ..self.session
        };
        Self { session, key: self.key.clone(), past: self.past.clone(), last_step: self.last_step.clone(), ..*self }
    }

    pub fn merge(&mut self, lane: Self) {
        lane.session.steps.into_iter().for_each(|step| self.remember(step));
    }

    fn remember(&mut self, step: Step) {
        if self.session.steps.len() == REMEMBERED_STEPS {
            self.session.steps.remove(0);
        }
        self.session.steps.push(step);
    }

    pub async fn start_step(&mut self, name: &str) -> Result<()> {
        let times = Times::from_now();
        self.last_step.update(|last| last + 1);
        self.own_step = self.last_step.get();
        self.remember(Step { name: name.into(), outcome: Outcome::default(), times, tasks: Vec::new() });
        let insert = "insert into step (session, number, name, status, started) values ($1, $2, $3, 'running', $4)";
        self.write(self.of_step(insert).bind(storable(name)).bind(times.start())).await
    }

    pub async fn start_task(&mut self, name: &str, sql: &str) -> Result<()> {
        let times = Times::from_now();
        let task =
            Task { name: name.into(), status: Status::Running, sql: sql.into(), rows: None, message: None, times };
        self.step().tasks.push(task);
        let insert = "insert into task (session, step, number, name, sql, status, started)
            values ($1, $2, $3, $4, $5, 'running', $6)";
        self.write(self.of_task(insert).bind(storable(name)).bind(storable(sql)).bind(times.start())).await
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
        self.write(self.of_task(update).bind(status.word()).bind(ended).bind(rows).bind(message.map(storable))).await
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

    pub(crate) fn of_session(&self, sql: &'static str) -> Statement<'static> {
        sqlx::query(sql).bind(self.session.id.cast_signed())
    }

    fn of_step(&self, sql: &'static str) -> Statement<'static> {
        self.of_session(sql).bind(self.own_step)
    }

    fn of_task(&self, sql: &'static str) -> Statement<'static> {
        self.of_step(sql).bind(self.session.steps.last().map_or(0, |step| step.tasks.len()) as i64)
    }

    async fn write(&self, statement: Statement<'_>) -> Result<()> {
        self.repository.write(statement).await.map(drop)
    }
}

fn with_outcome<'a>(statement: Statement<'a>, outcome: &Outcome, ended: i64) -> Statement<'a> {
    let Counts { inserts, updates, deletes, errors } = outcome.counts;
    let statement = statement.bind(outcome.status.word()).bind(ended);
    let counts = [inserts, updates, deletes, errors].map(u64::cast_signed);
    counts.into_iter().fold(statement, Query::bind).bind(outcome.message.as_deref().map(storable))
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
pub(crate) fn now() -> chrono::DateTime<Utc> {
    chrono::SubsecRound::trunc_subsecs(Utc::now(), 6)
}
