//! The agent's clock: it queues what is due, and wakes the bays for what others have queued.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use eltra_engine::{Call, Engine, Prepared, find_scenario};
use eltra_project::schedule::{Overlap, Times};
use eltra_project::{Project, Schedule};
use eltra_repository::{Fired, Opening, Placing, Repository, Search, Session};
use serde::Serialize;

use crate::site::{Site, Watch};
use crate::{Agent, Result, log};

const TICK: Duration = Duration::from_millis(200);
/// A time that is noticed later than this was missed.
const LATE: TimeDelta = TimeDelta::seconds(60);

#[derive(Default)]
struct Clock {
    /// The last that could be read.
    schedules: Option<Vec<Schedule>>,
    /// By schedule, with the time up to which it has been dealt with.
    known: HashMap<String, (Times, DateTime<Utc>)>,
    /// Of the settings, and of the repository. Each is logged when it changes.
    troubles: [Option<String>; 2],
    has_ticked: bool,
}

impl Agent {
    pub(crate) async fn keep_time(self: &Arc<Self>, site: &Site) {
        let mut clock = Clock::default();
        while !self.closing.is_cancelled() {
            let read = self.settings().map(|settings| clock.schedules = Some(settings.schedules));
            let ticked = self.tick(site, &mut clock).await;
            for (told, trouble) in
                clock.troubles.iter_mut().zip([read, ticked].map(|result| result.err().map(|why| why.to_string())))
            {
                if *told != trouble {
                    log(trouble.as_deref().unwrap_or("that is mended"));
                    *told = trouble;
                }
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn tick(self: &Arc<Self>, site: &Site, clock: &mut Clock) -> Result<()> {
        let (repository, now, name) = (site.repository().await?, Utc::now(), &self.options.name);
        let (address, concurrency) = (self.url(), self.options.concurrency as u64);
        repository
            .announce(&eltra_repository::Agent { name: name.clone(), address, concurrency, started: self.started })
            .await?;
        repository.bury_the_dead().await?;
        let enabled: Vec<&Schedule> = clock.schedules.iter().flatten().filter(|schedule| schedule.is_enabled).collect();
        clock.known.retain(|name, (times, _)| enabled.iter().any(|own| own.name == *name && own.times == *times));
        for schedule in enabled {
            if !clock.known.contains_key(&schedule.name) {
                // One that was added or changed under this agent's eyes has missed nothing.
                let last = repository.last_due(&schedule.name, now).await?;
                clock
                    .known
                    .insert(schedule.name.clone(), (schedule.times.clone(), if clock.has_ticked { now } else { last }));
            }
            if let Some((times, last)) = clock.known.get_mut(&schedule.name)
                && let Some(due) = times.due(*last, now)
            {
                self.fire(site, &repository, schedule, due).await?;
                *last = due;
            }
        }
        clock.has_ticked = true;
        if self.bays.busy.load(SeqCst) < self.options.concurrency {
            repository.has_work(name, false).await?.then(|| self.bays.work.notify_one());
        } else if repository.has_work(name, true).await? {
            self.open_bay(true);
        }
        Ok(())
    }

    async fn fire(&self, site: &Site, repository: &Repository, schedule: &Schedule, due: DateTime<Utc>) -> Result<()> {
        let (who, context) = (starter(schedule), schedule.context.as_deref());
        let prepare = async |engine: &Engine<'_>| -> Result<Prepared> {
            let call = Call { with: &schedule.with, ..Call::new(&schedule.run) };
            Ok(engine.prepare(call, version_of(schedule, repository).await?, repository).await?)
        };
        let prepared = site.engine(context, Watch::default(), repository, prepare).await;
        // A run that cannot start is a session that failed, where its owners will look.
        let refusal = prepared.as_ref().err().map(ToString::to_string);
        let unprepared = Opening { name: &schedule.run, context: context.unwrap_or_default(), ..Opening::default() };
        let placing = Placing {
            agent: schedule.agent.as_deref(),
            started_by: Some(&who),
            waits: schedule.overlap == Overlap::Queue,
            refusal: refusal.as_deref(),
            ..Placing::default()
        };
        let is_wanted = schedule.runs_missed || Utc::now() - due <= LATE;
        let run = is_wanted.then(|| (prepared.as_ref().map_or(unprepared, Prepared::opening), placing));
        let what = match repository.fire((&schedule.name, due), run, schedule.overlap != Overlap::Skip).await? {
            Fired::Taken => return Ok(()),
            Fired::Queued(id) => format!("started session {id} of {}", schedule.run),
            Fired::Overlapped => "was skipped, since its last session has not ended".into(),
            Fired::Passed => "was missed, since no agent was running".into(),
        };
        let what = format!("{what}; it was due at {}", due.format("%FT%TZ"));
        log(format!("{who} {what}"));
        Ok(repository.record(&who, &what).await?)
    }
}

fn starter(schedule: &Schedule) -> String {
    format!("schedule {}", schedule.name)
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
    let mut all = Vec::new();
    for schedule @ Schedule { name, run, times, .. } in &project.settings.schedules {
        let resolved = match version_of(schedule, repository).await {
            Ok(Some(version)) => format!("scenario {version}"),
            Ok(None) if project.source_of(run).is_ok() => "the project's files".into(),
            Ok(None) | Err(_) => "not found".into(),
        };
        let last = repository
            .search(&Search { started_by: Some(starter(schedule)), limit: 1, ..Search::default() })
            .await?
            .pop();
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
