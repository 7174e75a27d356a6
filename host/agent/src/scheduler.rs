//! The agent's clock: it queues what is due, and wakes the bays for what others have queued.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use eltra_engine::{Call, Engine, Prepared, find_scenario};
use eltra_project::schedule::{Overlap, Times};
use eltra_project::{Faults, Project, Schedule, Settings};
use eltra_repository::{Fired, Opening, Placing, Repository, Session};
use serde::Serialize;

use crate::site::{Site, Watch};
use crate::trouble::Part;
use crate::{Agent, Refusal, Result, log};

const TICK: Duration = Duration::from_millis(200);
/// A time that is noticed later than this was missed.
const LATE: TimeDelta = TimeDelta::seconds(60);

/// An agent that cannot run a schedule itself leaves it to the others for so long.
const HEAD_START: TimeDelta = TimeDelta::seconds(2);

#[derive(Default)]
struct Clock {
    /// The enabled ones, as they could last be read.
    schedules: Vec<Schedule>,
    /// By schedule, with the time up to which it has been dealt with.
    known: HashMap<String, (Times, DateTime<Utc>)>,
}

impl Clock {
    /// While any has a fault, none is taken to be gone.
    fn read(&mut self, Settings { schedules, schedule_faults, .. }: Settings) -> Result<()> {
        self.schedules.retain(|old| !schedule_faults.is_empty() && schedules.iter().all(|new| new.name != old.name));
        self.schedules.extend(schedules.into_iter().filter(|schedule| schedule.is_enabled));
        Ok(Faults(schedule_faults).or(())?)
    }
}

impl Agent {
    pub(crate) async fn keep_time(self: &Arc<Self>, site: &Site) {
        let mut clock = Clock::default();
        while !self.closing.is_cancelled() {
            self.troubles.note(Part::Settings, self.settings().and_then(|settings| clock.read(settings)));
            self.troubles.note(Part::Clock, self.tick(site, &mut clock).await);
            tokio::time::sleep(TICK).await;
        }
    }

    async fn tick(self: &Arc<Self>, site: &Site, clock: &mut Clock) -> Result<()> {
        let repository = site.repository().await?;
        repository.announce(&self.entry).await?;
        repository.bury_the_dead().await?;
        repository.refuse_orphans().await?;
        self.forget_secrets(&repository).await?;
        self.fire_all(site, &repository, clock).await?;
        if repository.has_work(&self.entry, false).await? {
            self.bays.work.notify_one();
            if self.bays.busy.load(SeqCst) == self.options.concurrency && repository.has_work(&self.entry, true).await?
            {
                self.open_bay(true);
            }
        }
        Ok(())
    }

    /// Of the sessions that were stopped in the queue. One at each tick keeps up with that.
    async fn forget_secrets(&self, repository: &Repository) -> Result<()> {
        let mut secrets = self.bays.secrets.lock().await;
        if let Some(&id) = secrets.keys().min()
            && repository.summary(id).await?.is_none_or(|session| session.outcome.status.has_ended())
        {
            secrets.remove(&id);
        }
        Ok(())
    }

    async fn fire_all(
        &self,
        site: &Site,
        repository: &Repository,
        Clock { schedules, known }: &mut Clock,
    ) -> Result<()> {
        let is_gone = |name: &String, (times, _): &mut (Times, _)| {
            !schedules.iter().any(|own| own.name == *name && own.times == *times)
        };
        for (name, _) in known.extract_if(is_gone).collect::<Vec<_>>() {
            // So that it has missed nothing when it returns.
            repository.last_due(&name, "", Utc::now()).await?;
        }
        for schedule @ Schedule { name, times, .. } in schedules.iter() {
            let (_, last) = match known.entry(name.clone()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    entry.insert((times.clone(), repository.last_due(name, &times.to_string(), Utc::now()).await?))
                }
            };
            let Some(due) = times.due(*last, Utc::now()) else { continue };
            let prepare = async |engine: &Engine<'_>| prepare(engine, schedule, repository).await;
            let prepared = site.engine(schedule.context.as_deref(), Watch::default(), repository, prepare).await;
            let is_own = prepared.is_ok() && schedule.agent.as_ref().is_none_or(|agent| *agent == self.entry.name);
            if is_own || times.due(*last, Utc::now() - HEAD_START).is_some() {
                fire(schedule, due, prepared, repository).await?;
                *last = due;
            }
        }
        Ok(())
    }
}

async fn prepare(engine: &Engine<'_>, schedule: &Schedule, repository: &Repository) -> Result<Prepared> {
    let call = Call { with: &schedule.with, ..Call::new(&schedule.run) };
    Ok(engine.prepare(call, version_of(schedule, repository).await?, repository).await?)
}

/// Why any of them could not start now.
pub async fn check_schedules(engine: &Engine<'_>, repository: &Repository) -> Faults {
    let mut faults = Faults::default();
    for schedule in engine.project.settings.schedules.iter().filter(|schedule| schedule.is_enabled) {
        let prepared = prepare(engine, schedule, repository).await;
        faults.keep(prepared.map_err(|Refusal(fault)| fault.with_note(format!("in schedule `{}`", schedule.name))));
    }
    faults
}

async fn fire(
    schedule: &Schedule,
    due: DateTime<Utc>,
    prepared: Result<Prepared>,
    repository: &Repository,
) -> Result<()> {
    // A run that cannot start is a session that failed, where its owners will look.
    let (who, refusal) = (format!("schedule {}", schedule.name), prepared.as_ref().err().map(ToString::to_string));
    let unprepared =
        Opening { name: &schedule.run, context: schedule.context.as_deref().unwrap_or_default(), ..Opening::default() };
    let placing = Placing {
        agent: schedule.agent.as_deref(),
        started_by: Some(&who),
        waits: schedule.overlap == Overlap::Queue,
        refusal: refusal.as_deref(),
        ..Placing::default()
    };
    let is_wanted = schedule.runs_missed || Utc::now() - due <= LATE;
    let run = is_wanted.then(|| (prepared.as_ref().map_or(unprepared, Prepared::opening), placing));
    let what = match (repository.fire((&schedule.name, due), run, schedule.overlap != Overlap::Skip).await?, &refusal) {
        (Fired::Taken, _) => return Ok(()),
        (Fired::Queued(id), Some(why)) => format!("could not start session {id}: {why}"),
        (Fired::Queued(id), None) => format!("started session {id} of {}", schedule.run),
        (Fired::Overlapped, _) => "was skipped, since its last session has not ended".into(),
        (Fired::Passed, _) => "was missed, since no agent was running".into(),
    };
    let what = format!("{what}; it was due at {}", due.format("%FT%TZ"));
    log(format!("{who} {what}"));
    Ok(repository.record(&who, &what).await?)
}

/// `None` where there is no such scenario, so that the project's own object runs.
async fn version_of(schedule: &Schedule, repository: &Repository) -> Result<Option<String>> {
    if schedule.version.is_none() && repository.scenarios(Some(&schedule.run)).await?.is_empty() {
        return Ok(None);
    }
    Ok(Some(find_scenario(&schedule.run, schedule.version.as_deref(), repository).await?.version))
}

/// A schedule, as a list shows it.
#[derive(Serialize)]
pub struct Upcoming {
    pub name: String,
    pub run: String,
    /// Which version would run now, or why none would.
    pub resolved: String,
    pub cron: String,
    pub timezone: &'static str,
    /// `None` if it is not enabled.
    pub next: Option<DateTime<Utc>>,
    pub last: Option<Session>,
}

pub async fn upcoming(project: &Project, repository: &Repository) -> Result<Vec<Upcoming>> {
    let (agents, mut all) =
        (repository.agents().await?, Faults(project.settings.schedule_faults.clone()).or(Vec::new())?);
    for schedule @ Schedule { name, run, times, .. } in &project.settings.schedules {
        let resolved = match version_of(schedule, repository).await {
            Ok(Some(version)) => format!("scenario {version}"),
            Ok(None) if project.source_of(run).is_ok() => "the project's files".into(),
            Ok(None) => "not found".into(),
            Err(refusal) => refusal.0.message.clone(),
        };
        let is_running = |agent: &String| agents.iter().any(|own| own.name == *agent);
        let place = |agent| format!(", on {agent}{}", if is_running(agent) { "" } else { ", which is not running" });
        let (resolved, last) = (
            resolved + &schedule.agent.as_ref().map(place).unwrap_or_default(),
            repository.last_of_schedule(name).await?,
        );
        let (next, cron) = (times.next_after(Utc::now()).filter(|_| schedule.is_enabled), times.pattern.clone());
        all.push(Upcoming {
            name: name.clone(),
            run: run.clone(),
            resolved,
            cron,
            timezone: times.zone.name(),
            next,
            last,
        });
    }
    Ok(all)
}
