//! A thread that owns one database, since SQLite's calls block.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use eltra_connector::{Class, Error, Result};
use tokio::sync::oneshot;

use crate::database::Database;
use crate::error::OrError;

const LONGEST_NAP_MILLIS: u64 = 50;
/// About five seconds.
const NAPS_TO_SPILL: u64 = 125;
/// Instructions of SQLite's machine between two looks at the stop flag: about a millisecond.
const STEPS: i32 = 100_000;

thread_local! {
    /// SQLite's busy handler takes no state, so it finds its connection's flag here.
    static STOP: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
    static NAPS_LEFT: Cell<u64> = const { Cell::new(u64::MAX) };
}

/// A writer whose cache is full waits for the file's readers, and one of those may be waiting for it. Once it gives up,
/// SQLite lets the cache grow instead.
pub(crate) fn limit_waiting(limited: bool) {
    NAPS_LEFT.set(if limited { NAPS_TO_SPILL } else { u64::MAX });
}

type Job = Box<dyn FnOnce(&mut Database) + Send>;

pub(crate) struct Worker {
    jobs: mpsc::Sender<Job>,
    stop: Arc<AtomicBool>,
    ended: oneshot::Receiver<()>,
}

impl Worker {
    pub(crate) async fn start(open: impl FnOnce() -> Result<Database> + Send + 'static) -> Result<Self> {
        let ((jobs, queue), (report, opened), (end, ended)) =
            (mpsc::channel::<Job>(), oneshot::channel(), oneshot::channel());
        let stop = Arc::<AtomicBool>::default();
        let flag = stop.clone();
        std::thread::spawn(move || {
            STOP.with(|stop| drop(stop.set(flag)));
            match open().and_then(obey_stop) {
                Ok(mut database) => {
                    report.send(Ok(())).ok();
                    queue.into_iter().for_each(|job| job(&mut database));
                }
                Err(error) => drop(report.send(Err(error))),
            }
            end.send(()).ok();
        });
        opened.await.map_err(|_| died())??;
        Ok(Self { jobs, stop, ended })
    }

    /// Queues the job at once. Jobs run in order.
    pub(crate) fn run<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Database) -> Result<T> + Send + 'static,
    {
        let (report, result) = oneshot::channel();
        let job =
            move |database: &mut Database| drop(report.send(database.check_transaction().and_then(|()| job(database))));
        self.jobs.send(Box::new(job)).ok();
        async { result.await.map_err(|_| died())? }
    }

    /// Ends the running job, and closes the database, which rolls back.
    pub(crate) async fn stop(self) {
        self.stop.store(true, Ordering::Relaxed);
        drop(self.jobs);
        self.ended.await.ok();
    }
}

fn obey_stop(mut database: Database) -> Result<Database> {
    database.connection.progress_handler(STEPS, Some(stopped)).or_error()?;
    // Writers take turns, however long a turn is.
    let wait = |attempts: i32| {
        let Some(naps) = NAPS_LEFT.get().checked_sub(1) else { return false };
        NAPS_LEFT.set(naps);
        std::thread::sleep(Duration::from_millis(LONGEST_NAP_MILLIS.min(1 + attempts.unsigned_abs() as u64)));
        !stopped()
    };
    database.connection.busy_handler(Some(wait)).or_error()?;
    Ok(database)
}

fn stopped() -> bool {
    STOP.with(|stop| stop.get().is_some_and(|stop| stop.load(Ordering::Relaxed)))
}

fn died() -> Error {
    Error::new(Class::Other, "SQLite's thread ended early")
}
