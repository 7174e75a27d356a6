//! The threads that take sessions from the queue and run them, one at a time each.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use eltra_engine::{Engine, Progress};
use eltra_repository::{Outcome, Repository, Session, Status};
use futures_util::FutureExt;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use crate::openlineage::Run;
use crate::site::{Site, Watch};
use crate::trouble::Part;
use crate::{Agent, Refusal, Result, log};

const PROGRESS_EVERY: Duration = Duration::from_millis(700);

/// For sessions that have been stopped.
const LAST_WAIT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Bays {
    /// There may be something in the queue.
    pub(crate) work: Notify,
    /// The secrets that were given to queued sessions, which only this agent can therefore run.
    pub(crate) secrets: tokio::sync::Mutex<HashMap<u64, Vec<String>>>,
    /// Not counting the spare ones.
    pub(crate) busy: AtomicUsize,
    threads: Mutex<Vec<oneshot::Receiver<()>>>,
    cancel: CancellationToken,
}

impl Agent {
    /// A spare one takes only the steps that other agents hand over, whose sessions may fill every bay, and then closes.
    pub(crate) fn open_bay(self: &Arc<Self>, is_spare: bool) {
        let agent = self.clone();
        let thread = Site::spawn(&self.options, &self.installation, async move |site| {
            if is_spare {
                agent.troubles.note(Part::Bays, agent.take_one(&site, true).await);
                return;
            }
            while agent.closing.run_until_cancelled(agent.bays.work.notified()).await.is_some() {
                while agent.troubles.note(Part::Bays, agent.take_one(&site, false).await) == Some(true) {}
            }
        });
        let mut threads = self.bays.threads.lock().unwrap_or_else(PoisonError::into_inner);
        threads.retain_mut(|thread| thread.try_recv() == Err(oneshot::error::TryRecvError::Empty));
        threads.push(thread);
    }

    /// Lets the running sessions end, and stops those that outlast the grace.
    pub(crate) async fn close_bays(&self) {
        let threads = std::mem::take(&mut *self.bays.threads.lock().unwrap_or_else(PoisonError::into_inner));
        let mut all = futures_util::future::join_all(threads);
        if tokio::time::timeout(self.options.grace, &mut all).await.is_err() {
            log("stopping the sessions that are still running");
            self.bays.cancel.cancel();
            if tokio::time::timeout(LAST_WAIT, all).await.is_err() {
                log("leaving those that do not stop; their servers roll back");
            }
        }
    }

    /// False if there was none.
    async fn take_one(&self, site: &Site, is_spare: bool) -> Result<bool> {
        let repository = site.repository().await?;
        if self.closing.is_cancelled() {
            return Ok(false);
        }
        let Some(session) = repository.claim(&self.entry, is_spare).await? else { return Ok(false) };
        let (Session { id, name, .. }, claimed) = (&session, Instant::now());
        self.bays.work.notify_one();
        self.bays.busy.fetch_add((!is_spare).into(), SeqCst);
        log(format!("session {id} of `{name}` has started"));
        let run = AssertUnwindSafe(self.run(site, &session, &repository)).catch_unwind().await;
        let run = run.unwrap_or_else(|_| Err(Refusal::failed("agent", "Eltra itself failed: see the agent's log")));
        self.bays.busy.fetch_sub((!is_spare).into(), SeqCst);
        let outcome = run.as_ref().map_or_else(
            |refusal| Outcome { status: Status::Error, message: Some(refusal.to_string()), ..Outcome::default() },
            |ended| ended.outcome.clone(),
        );
        log(format!(
            "session {id} of `{name}` has ended, {}",
            [outcome.status.word()].into_iter().chain(outcome.message.as_deref()).collect::<Vec<_>>().join(": ")
        ));
        self.metrics.count(name, &outcome, claimed.elapsed());
        let settled = async {
            if let Err(refusal) = &run {
                repository.refuse(*id, &refusal.to_string()).await?;
            }
            if self.bays.cancel.is_cancelled() && outcome.status == Status::Error {
                repository
                    .record(
                        &format!("agent {}", self.entry.name),
                        &format!("stopped session {id} of {name}, to shut down"),
                    )
                    .await?;
            }
            repository.bury_own().await
        };
        let settled = settled.await;
        if settled.is_err() {
            site.close_repository().await;
        }
        self.ended.notify_waiters();
        Ok(settled.map(|()| true)?)
    }

    async fn run(&self, site: &Site, session: &Session, repository: &Repository) -> Result<Session> {
        let secrets = self.bays.secrets.lock().await.remove(&session.id).unwrap_or_default();
        let moved = RefCell::new(None);
        let note = |progress: Progress<'_>| *moved.borrow_mut() = described(progress);
        let cancel = self.bays.cancel.child_token();
        let watch = Watch { cancel: cancel.clone(), on_progress: Some(&note) };
        let run = async |engine: &Engine<'_>| {
            let announced = Run::start(engine, session, repository).await;
            let report = engine.run_claimed(session, &self.options.name, &secrets, repository).await;
            report
                .iter()
                .flat_map(|report| &report.warnings)
                .for_each(|warning| log(format!("session {}: {warning}", session.id)));
            let ended = report.map(|report| report.session).map_err(Refusal::from);
            if let Some(run) = announced {
                run.end(&ended).await;
            }
            ended
        };
        let tell = async {
            let mut told = None;
            loop {
                tokio::time::sleep(PROGRESS_EVERY).await;
                // The engine looks for this only once its checks are over.
                repository.must_stop(session.id).await.then(|| cancel.cancel());
                let latest = moved.borrow().clone();
                if latest != told && repository.note_progress(session.id, latest.as_deref()).await.is_ok() {
                    told = latest;
                }
            }
        };
        tokio::select! {
            ended = site.engine(Some(&session.context), watch, repository, run) => ended,
            never = tell => never,
        }
    }
}

fn described(progress: Progress<'_>) -> Option<String> {
    match progress {
        Progress::Started(task) => Some(task.into()),
        Progress::Moved(rows, None) => Some(format!("{rows} rows moved")),
        Progress::Moved(rows, Some(share)) => Some(format!("{rows} rows moved, {:.0}%", share * 100.0)),
    }
}
