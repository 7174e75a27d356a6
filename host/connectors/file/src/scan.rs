//! Works on a table's chunks on all cores, and hands the results over in the files' order.

use std::num::NonZero;
use std::sync::{Arc, Mutex};

use eltra_connector::{Class, Error, Result};
use tokio::sync::{mpsc, oneshot};

use crate::delimited::{CHUNK_BYTES, Chunk, Splitter};
use crate::table::FileTable;

/// No server takes rows faster than this many threads make them, and each holds memory.
const MOST_THREADS: usize = 8;

/// The chunks of all of a table's files.
pub(crate) struct Chunks {
    table: Arc<FileTable>,
    opened: usize,
    splitter: Option<Splitter>,
}

impl Chunks {
    pub(crate) fn new(table: Arc<FileTable>) -> Self {
        Self { table, opened: 0, splitter: None }
    }

    pub(crate) fn next(&mut self) -> Result<Option<Chunk>> {
        loop {
            if let Some(chunk) = self.splitter.as_mut().map(Splitter::next).transpose()?.flatten() {
                return Ok(Some(chunk));
            }
            let Some(file) = self.table.files.get(self.opened) else { return Ok(None) };
            self.splitter = Some(Splitter::open(&self.table, file)?);
            self.opened += 1;
        }
    }
}

/// Dropping it stops the threads.
pub(crate) struct Scan<T>(mpsc::Receiver<oneshot::Receiver<Result<Option<T>>>>);

impl<T: Send + 'static> Scan<T> {
    pub(crate) fn start(table: Arc<FileTable>, work: impl Fn(&Chunk) -> Result<T> + Send + Sync + 'static) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let threads = cores.min(MOST_THREADS).min(table.bytes() as usize / CHUNK_BYTES + 1);
        let (tickets, results) = mpsc::channel(threads * 2);
        let shared = Arc::new((Mutex::new(Chunks::new(table)), work));
        for _ in 0..threads {
            let (shared, tickets) = (shared.clone(), tickets.clone());
            tokio::task::spawn_blocking(move || {
                let (chunks, work) = &*shared;
                // A place in the queue is taken together with the chunk, which keeps the order.
                while let Ok(mut chunks) = chunks.lock() {
                    let (report, ticket) = oneshot::channel();
                    let Ok(()) = tickets.blocking_send(ticket) else { return };
                    let chunk = chunks.next();
                    drop(chunks);
                    let result = chunk.and_then(|chunk| chunk.as_ref().map(work).transpose());
                    let more = matches!(result, Ok(Some(_)));
                    if report.send(result).is_err() || !more {
                        return;
                    }
                }
            });
        }
        Self(results)
    }

    /// `None` only at the end of the last file, so that a thread that died never looks like one.
    pub(crate) async fn next(&mut self) -> Result<Option<T>> {
        let died = || Error::new(Class::Other, "a thread that read the file ended early");
        self.0.recv().await.ok_or_else(died)?.await.map_err(|_| died())?
    }
}
