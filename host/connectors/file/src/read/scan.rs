//! Works on a table's records on all cores, and hands the results over in the files' order.

use std::io::Seek;
use std::sync::{Arc, Mutex};

use eltra_connector::{Class, Error, Result};
use tokio::sync::{mpsc, oneshot};

use super::{Next, Parse, Reader, Records};
use crate::folder::DataFile;
use crate::table::FileTable;
use crate::text::CHUNK_BYTES;

/// No server takes rows faster than this many threads make them, and each holds memory.
const MOST_THREADS: usize = 8;

pub(crate) struct Chunk {
    pub(crate) file: Arc<DataFile>,
    /// How much of the table has been read with it, from 0 to 1.
    pub(crate) progress: f32,
    parse: Parse,
    may_reject: bool,
}

impl Chunk {
    /// They have rejects only if the model allows that.
    pub(crate) fn records(self) -> Result<Records> {
        let mut records = (self.parse)().map_err(|error| within(&self.file, error))?;
        match records.rejects.iter_mut().filter(|_| !self.may_reject).min_by_key(|reject| reject.line) {
            Some(first) => Err(first.error.clone().at(self.file.place(first.line))),
            None => Ok(records),
        }
    }
}

fn within(file: &DataFile, error: Error) -> Error {
    if error.place.is_some() { error } else { error.at(&file.shown) }
}

/// The chunks of all of a table's files.
pub(crate) fn chunks(table: Arc<FileTable>, wanted: Vec<usize>) -> Next<Chunk> {
    let (mut opened, mut passed, total) = (0, 0, table.bytes().max(1));
    let mut reading: Option<(Arc<DataFile>, Reader)> = None;
    Box::new(move || {
        loop {
            if let Some((file, reader)) = &mut reading {
                let parse = reader();
                if !matches!(parse, Ok(Some(_))) && !file.is_unchanged() {
                    let error = Error::new(Class::Value, "the file changed while it was read").at(&file.shown);
                    return Err(
                        error.with_fix("give its model a `settle`, such as '30s', to skip one that is being written")
                    );
                }
                if let Some(parse) = parse.map_err(|error| within(file, error))? {
                    let position = file.handle.as_deref().and_then(|mut handle| handle.stream_position().ok());
                    let progress = ((passed + position.unwrap_or(0)) as f32 / total as f32).min(1.0);
                    return Ok(Some(Chunk { file: file.clone(), progress, parse, may_reject: table.options.rejects }));
                }
                passed += file.bytes;
                reading = None;
            }
            let Some(file) = table.files.get(opened) else { return Ok(None) };
            let file = DataFile { handle: Some(file.open()?.into()), ..file.clone() };
            let reader = table.format.open(&table, &file, &wanted).map_err(|error| within(&file, error))?;
            (reading, opened) = (Some((file.into(), reader)), opened + 1);
        }
    })
}

pub(crate) fn count(table: Arc<FileTable>) -> Result<u64> {
    let (mut scan, mut rows) = (Scan::of(&table, Vec::new(), |chunk| Ok(chunk.records()?.len())), 0);
    while let Some(more) = scan.wait()? {
        rows += more as u64;
    }
    Ok(rows)
}

/// Or anything else that could be one.
pub(crate) fn has_rows(table: Arc<FileTable>) -> bool {
    let mut next = chunks(table, Vec::new());
    let mut each = std::iter::from_fn(|| next().transpose()).map(|chunk| chunk?.records());
    each.any(|records| !records.is_ok_and(|records| records.len() + records.rejects.len() == 0))
}

pub(crate) fn threads() -> usize {
    eltra_connector::cores().min(MOST_THREADS)
}

/// Dropping it stops the threads.
pub(crate) struct Scan<T>(mpsc::Receiver<oneshot::Receiver<Result<Option<T>>>>);

impl<T: Send + 'static> Scan<T> {
    pub(crate) fn of(
        table: &Arc<FileTable>,
        wanted: Vec<usize>,
        work: impl Fn(Chunk) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        Self::start(threads().min(table.bytes() as usize / CHUNK_BYTES * 4 + 1), chunks(table.clone(), wanted), work)
    }

    pub(crate) fn start<I: 'static>(
        threads: usize,
        next: Next<I>,
        work: impl Fn(I) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        let (tickets, results) = mpsc::channel(threads * 2);
        let shared = Arc::new((Mutex::new(Some(next)), work));
        for _ in 0..threads {
            let (shared, tickets) = (shared.clone(), tickets.clone());
            std::thread::spawn(move || {
                let (source, work) = &*shared;
                // A place in the queue is taken together with the item, which keeps the order.
                while let Ok(mut source) = source.lock()
                    && let Some(next) = &mut *source
                {
                    let (report, ticket) = oneshot::channel();
                    let Ok(()) = tickets.blocking_send(ticket) else { return };
                    let item = next();
                    source.take_if(|_| !matches!(item, Ok(Some(_))));
                    drop(source);
                    if report.send(item.and_then(|item| item.map(work).transpose())).is_err() {
                        return;
                    }
                }
            });
        }
        Self(results)
    }

    /// `None` only at the end, so that a thread that died never looks like one.
    pub(crate) async fn next(&mut self) -> Result<Option<T>> {
        self.0.recv().await.ok_or_else(died)?.await.map_err(|_| died())?
    }

    /// The same, outside the async runtime.
    pub(crate) fn wait(&mut self) -> Result<Option<T>> {
        self.0.blocking_recv().ok_or_else(died)?.blocking_recv().map_err(|_| died())?
    }
}

/// Gives a thread to a parser that cannot stop and go on, and takes what it hands out one at a time.
pub(crate) fn piped<T: Send + 'static>(
    parse: impl FnOnce(&mut dyn FnMut(T) -> Result<()>) -> Result<()> + Send + 'static,
) -> Next<T> {
    let (sender, items) = std::sync::mpsc::sync_channel(2);
    std::thread::spawn(move || {
        let ended = parse(&mut |item| sender.send(Ok(Some(item))).map_err(|_| died()));
        sender.send(ended.map(|()| None)).ok();
    });
    Box::new(move || items.recv().map_err(|_| died())?)
}

fn died() -> Error {
    Error::new(Class::Other, "a thread that worked on the file ended early")
}
