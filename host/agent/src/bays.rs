//! The threads that take sessions from the queue and run them, one at a time each.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use eltra_engine::{Engine, Progress};
use eltra_repository::{Repository, Session};
use futures_util::FutureExt;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use crate::openlineage::Run;
use crate::site::{Site, Watch};
use crate::{Agent, Refusal, Result, log};

const PROGRESS_EVERY: Duration = Duration::from_millis(700);

#[derive(Default)]
pub(crate) struct Bays {
    /// There may be something in the queue.
    pub(crate) work: Notify,
    /// The secrets that were given to queued sessions, which only this agent can therefore run.
    pub(crate) secrets: tokio::sync::Mutex<HashMap<u64, Vec<String>>>,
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
                return drop(agent.take_one(&site, true).await);
            }
            while agent.closing.run_until_cancelled(agent.bays.work.notified()).await.is_some() {
                // The clock reports a repository that is away.
                while agent.take_one(&site, false).await.unwrap_or(false) {}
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
            all.await;
        }
    }

    /// False if there was none.
    async fn take_one(&self, site: &Site, only_children: bool) -> Result<bool> {
        let repository = site.repository().await?;
        if self.closing.is_cancelled() {
            return Ok(false);
        }
        let Some(session) = repository.claim(&self.options.name, only_children).await? else { return Ok(false) };
        self.bays.work.notify_one();
        self.bays.busy.fetch_add(1, SeqCst);
        log(format!("session {} of `{}` has started", session.id, session.name));
        let run = AssertUnwindSafe(self.run(site, &session, &repository)).catch_unwind().await;
        let ended = match run
            .unwrap_or_else(|_| Err(Refusal::failed("agent", "Eltra itself failed: see the agent's log")))
        {
            Ok(ended) => Ok(Some(ended)),
            Err(refusal) => {
                async {
                    repository.refuse(session.id, &refusal.to_string()).await.and(repository.summary(session.id).await)
                }
                .await
            }
        };
        self.bays.busy.fetch_sub(1, SeqCst);
        self.ended.notify_waiters();
        if let Some(ended) = ended? {
            let message = ended.outcome.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
            log(format!("session {} of `{}` has ended, {}{message}", ended.id, ended.name, ended.outcome.status));
            self.metrics.count(&ended);
        }
        Ok(true)
    }

    async fn run(&self, site: &Site, session: &Session, repository: &Repository) -> Result<Session> {
        let secrets = self.bays.secrets.lock().await.remove(&session.id).unwrap_or_default();
        let moved = RefCell::new(None);
        let note = |progress: Progress<'_>| *moved.borrow_mut() = described(progress);
        let watch = Watch { cancel: self.bays.cancel.child_token(), on_progress: Some(&note) };
        let run = async |engine: &Engine<'_>| {
            let announced = Run::start(engine, session, repository).await;
            let report = engine.run_claimed(session, &self.options.name, &secrets, repository).await;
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
