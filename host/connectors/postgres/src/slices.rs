//! Reads a large table on several connections that share one snapshot.
//!
//! They take ranges of pages in turn, and the rows are handed on in the order of the pages, as one scan would give them.

use std::sync::Arc;

use eltra_connector::{Batch, Class, Connection, Error, Result, RowSink, async_trait};
use eltra_sql::{TableName, sql};
use futures_util::future::join_all;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_postgres::types::Type as Native;

use crate::connect::connect;
use crate::error::OrError;
use crate::session::Session;
use crate::unload::Unload;

const MOST_READERS: usize = 4;
/// 2 MiB of the table, and the batches that a reader may be ahead, which hold more than that.
const SLICE_PAGES: i64 = 256;
const BATCHES_AHEAD: usize = 10;
/// A smaller table is read before the connections would be open.
const FEWEST_SLICES: i64 = 4;

const PAGES: &str = "select pg_relation_size($1::regclass) / current_setting('block_size')::bigint";

pub(crate) struct Slices {
    readers: Vec<Session>,
    count: i64,
}

impl Session {
    /// `None` if the table is small, or the server has no connections to spare.
    pub(crate) async fn slices(&mut self, table: &TableName) -> Result<Option<Slices>> {
        let name = sql!("{table}", table).render(&self.technology)?;
        let pages: i64 = self.client.query_typed_one(PAGES, &[(&name, Native::TEXT)]).await.or_error()?.get(0);
        let (count, cores) = (pages / SLICE_PAGES, eltra_connector::cores());
        if count < FEWEST_SLICES || cores == 1 || !self.server.read_only {
            return Ok(None);
        }
        let token = self.share_snapshot().await?;
        let reader = async |_| {
            let mut reader = connect(&self.server, &self.spares).await?;
            reader.begin().await?;
            reader.join_snapshot(&token).await?;
            // Behind a statement that waits for this connection's lock, a reader would wait for ever.
            reader.control(&format!("lock table {name} in access share mode nowait; set jit = off; set enable_seqscan = off; set max_parallel_workers_per_gather = 0")).await?;
            Ok::<_, Error>(reader)
        };
        let readers: Vec<Session> =
            join_all((0..cores.min(MOST_READERS)).map(reader)).await.into_iter().flatten().collect();
        Ok((readers.len() > 1).then_some(Slices { readers, count }))
    }
}

impl Slices {
    pub(crate) async fn read(self, unload: Unload, sink: &mut dyn RowSink) -> Result<u64> {
        let (Self { readers, count }, unload) = (self, Arc::new(unload));
        let (step, mut tasks, mut queues) = (readers.len(), JoinSet::new(), Vec::new());
        for (reader, first) in readers.into_iter().zip(0..) {
            let ((sender, queue), unload) = (mpsc::channel(BATCHES_AHEAD), unload.clone());
            queues.push(queue);
            tasks.spawn(async move {
                let mut sender = Queue(sender);
                for slice in (first..count).step_by(step) {
                    let end = if slice + 1 < count {
                        format!(" and ctid < '({},0)'", (slice + 1) * SLICE_PAGES)
                    } else {
                        String::new()
                    };
                    let read = unload
                        .run(&reader.client, &format!("where ctid >= '({},0)'{end}", slice * SLICE_PAGES), &mut sender)
                        .await;
                    if sender.0.send(read.map(|_| None)).await.is_err() {
                        return;
                    }
                }
            });
        }
        let mut rows = 0;
        for slice in 0..count as usize {
            let before = rows;
            let in_table = |mut error: Error| {
                error.row = error.row.map(|row| before + row);
                error
            };
            while let Some(mut batch) = queues[slice % step].recv().await.ok_or_else(ended)?.map_err(in_table)? {
                rows += batch.count();
                batch.progress = Some(slice as f32 / count as f32);
                sink.send(batch).await?;
            }
        }
        Ok(rows)
    }
}

/// `None` ends a slice.
struct Queue(mpsc::Sender<Result<Option<Batch>>>);

#[async_trait]
impl RowSink for Queue {
    async fn send(&mut self, batch: Batch) -> Result<()> {
        self.0.send(Ok(Some(batch))).await.map_err(|_| ended())
    }
}

fn ended() -> Error {
    Error::new(Class::Other, "a reader of the table ended early")
}
