//! Sessions that wait for an agent, and the schedules that add them.
//!
//! Each change is durable, and they take turns among all processes. So no session is lost, and none is taken twice.

use chrono::{DateTime, Utc};
use sqlx::{AnyConnection, Row};

use crate::log::now;
use crate::read::{session, time};
use crate::{Agent, Opening, Repository, Result, Session, storable};

/// Of the queued sessions `s`, those that the agent `$1`, started at `$3`, may take now. `$2` is 1 to leave out all but children.
macro_rules! takeable {
    () => {
        "from session s where status = 'queued' and (wanted is null or wanted = $1) and ($2 = 0 or parent is not null)
         and (holder is null or holder = $3)
         and (waits = 0 or not exists (select 1 from session r where r.status = 'running' and r.schedule = s.schedule))"
    };
}

#[derive(Clone, Copy, Default)]
pub struct Placing<'p> {
    /// The only one that may take it.
    pub agent: Option<&'p str>,
    /// The one that holds its secrets. It fails if that ends first.
    pub holder: Option<&'p Agent>,
    pub started_by: Option<&'p str>,
    pub schedule: Option<&'p str>,
    /// Whether it stays queued while another of its schedule runs.
    pub waits: bool,
    /// Why it cannot start. It is then kept as one that failed.
    pub refusal: Option<&'p str>,
}

#[derive(Debug, PartialEq)]
pub enum Fired {
    Queued(u64),
    /// The last of its schedule has not ended.
    Overlapped,
    Passed,
    /// Another agent has dealt with that time.
    Taken,
}

impl Repository {
    pub async fn enqueue(&self, opening: Opening<'_>, placing: Placing<'_>) -> Result<u64> {
        self.durably(async |connection| insert(connection, opening, placing).await).await
    }

    /// Queues a session that failed, to go on where it was. False unless it stands as failed.
    pub async fn requeue(&self, id: u64, launch: &str, holder: Option<&Agent>) -> Result<bool> {
        let update = "update session set status = 'queued', launch = $2, holder = $3, agent = null, stop = 0,
            ended = null, message = null where id = $1 and status = 'error'";
        let update = sqlx::query(update).bind(id.cast_signed()).bind(launch).bind(holder.map(Agent::birth));
        Ok(self.durably(async |connection| update.execute(connection).await).await?.rows_affected() > 0)
    }

    pub async fn has_work(&self, agent: &Agent, only_children: bool) -> Result<bool> {
        let select = sqlx::query(concat!("select 1 ", takeable!(), " limit 1"));
        Ok(!self.rows(select.bind(&agent.name).bind(i64::from(only_children)).bind(agent.birth())).await?.is_empty())
    }

    /// Makes the oldest that this agent may take a running session of this repository's.
    pub async fn claim(&self, agent: &Agent, only_children: bool) -> Result<Option<Session>> {
        if !self.has_work(agent, only_children).await? {
            return Ok(None);
        }
        let update = concat!(
            "update session set status = 'running', agent = $1, owner = $5, progress = null,
             started = case when exists (select 1 from step where step.session = session.id) then started else $4 end
             where status = 'queued' and id = (select id ",
            takeable!(),
            " order by id limit 1) returning *"
        );
        let update = sqlx::query(update).bind(&agent.name).bind(i64::from(only_children)).bind(agent.birth());
        let update = update.bind(now().timestamp_micros()).bind(self.owner().await?);
        self.durably(async |connection| update.fetch_all(connection).await?.first().map(session).transpose()).await
    }

    /// Ends one that was claimed and could not start.
    pub async fn refuse(&self, id: u64, message: &str) -> Result<()> {
        let update = "update session set status = 'error', message = $2, ended = $3
            where id = $1 and status = 'running' and owner = $4";
        let update = sqlx::query(update).bind(id.cast_signed()).bind(storable(message)).bind(now().timestamp_micros());
        self.write(update.bind(self.owner().await?)).await.map(drop)
    }

    /// Ends the queued sessions whose secrets went with their agent.
    pub async fn refuse_orphans(&self) -> Result<()> {
        if self
            .rows(sqlx::query("select 1 from session where status = 'queued' and holder is not null limit 1"))
            .await?
            .is_empty()
        {
            return Ok(());
        }
        self.agents().await?;
        let update =
            "update session set status = 'error', ended = $1, message = 'the agent that held its secrets has ended'
            where status = 'queued' and holder is not null and holder not in (select started from agent)";
        self.write(sqlx::query(update).bind(now().timestamp_micros())).await.map(drop)
    }

    pub async fn last_of_schedule(&self, schedule: &str) -> Result<Option<Session>> {
        Ok(self
            .found(sqlx::query("select * from session where schedule = $1 order by id desc limit 1").bind(schedule))
            .await?
            .pop())
    }

    pub async fn note_progress(&self, id: u64, progress: Option<&str>) -> Result<()> {
        let update = sqlx::query("update session set progress = $2 where id = $1").bind(id.cast_signed());
        self.write(update.bind(progress.map(storable))).await.map(drop)
    }

    /// Up to when a schedule has been dealt with. One that is new, or has other `times` than before, starts `now`.
    pub async fn last_due(&self, schedule: &str, times: &str, now: DateTime<Utc>) -> Result<DateTime<Utc>> {
        let upsert = "insert into schedule values ($1, $2, $3) on conflict (name) do update
            set times = $3, last_due = case schedule.times when $3 then schedule.last_due else $2 end returning last_due";
        let upsert = sqlx::query(upsert).bind(schedule).bind(now.timestamp_micros()).bind(times);
        Ok(time(self.durably(async |connection| upsert.fetch_all(connection).await?[0].try_get(0)).await?))
    }

    /// Deals with one time of a schedule, once among all agents. With no `run`, that time is passed over.
    pub async fn fire(
        &self,
        (schedule, due): (&str, DateTime<Utc>),
        run: Option<(Opening<'_>, Placing<'_>)>,
        may_overlap: bool,
    ) -> Result<Fired> {
        self.bury_the_dead().await?;
        self.durably(async |connection| {
            let advance = sqlx::query("update schedule set last_due = $2 where name = $1 and last_due < $2");
            if advance.bind(schedule).bind(due.timestamp_micros()).execute(&mut *connection).await?.rows_affected() == 0
            {
                return Ok(Fired::Taken);
            }
            let Some((opening, placing)) = run else { return Ok(Fired::Passed) };
            let unended = "select 1 from session where status = 'running' and schedule = $1
                union all select 1 from session where status = 'queued' and schedule = $1 limit 1";
            if !may_overlap && !sqlx::query(unended).bind(schedule).fetch_all(&mut *connection).await?.is_empty() {
                return Ok(Fired::Overlapped);
            }
            insert(connection, opening, Placing { schedule: Some(schedule), ..placing }).await.map(Fired::Queued)
        })
        .await
    }
}

async fn insert(connection: &mut AnyConnection, opening: Opening<'_>, placing: Placing<'_>) -> sqlx::Result<u64> {
    let insert = "insert into session
        (name, context, owner, status, started, ended, message, parent, kind, version, launch, origin, wanted, started_by, schedule, waits, holder)
        values ($1, $2, '', $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16) returning id";
    let (started, refusal) = (now().timestamp_micros(), placing.refusal);
    let insert = sqlx::query(insert).bind(storable(opening.name)).bind(opening.context);
    let insert = insert.bind(refusal.map_or("queued", |_| "error")).bind(started).bind(refusal.map(|_| started));
    let insert = insert.bind(refusal.map(storable)).bind(opening.parent.map(u64::cast_signed)).bind(opening.kind());
    let insert = insert.bind(opening.version).bind(opening.launch).bind(opening.origin.map(storable));
    let insert =
        insert.bind(placing.agent).bind(placing.started_by).bind(placing.schedule).bind(i64::from(placing.waits));
    Ok(insert.bind(placing.holder.map(Agent::birth)).fetch_all(connection).await?[0]
        .try_get::<i64, _>(0)?
        .cast_unsigned())
}
