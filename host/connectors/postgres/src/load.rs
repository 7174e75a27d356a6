//! Writes rows by COPY: on one connection, or into a [twin](crate::twin) on several.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use eltra_connector::{Batch, Error, Result, RowSource};
use eltra_sql::{Column, Sql, TableName, sql};
use futures_util::SinkExt;
use futures_util::future::try_join_all;
use tokio::sync::Mutex;

use crate::encode::{BINARY_HEADER, BINARY_TRAILER, Encoder};
use crate::error::OrError;
use crate::session::Session;

/// Fewer are loaded before more connections would be open.
const MANY_BYTES: usize = 4 << 20;

const SHORT_WAIT: Duration = Duration::from_millis(100);
pub(crate) const MAY_IDLE: &str = "set local idle_in_transaction_session_timeout = 0";

/// The rows of a write, for whichever stream is ready first.
struct Supply<'r> {
    source: &'r mut dyn RowSource,
    ahead: VecDeque<Batch>,
    has_ended: bool,
    given: u64,
}

impl Supply<'_> {
    /// Reads ahead to tell whether they are many.
    async fn is_large(&mut self) -> Result<bool> {
        let mut bytes = 0;
        while bytes < MANY_BYTES && !self.has_ended {
            bytes += self.fetch().await?;
        }
        Ok(!self.has_ended)
    }

    async fn fetch(&mut self) -> Result<usize> {
        let batch = self.source.next().await?;
        let bytes = batch.as_ref().map_or(0, Batch::bytes);
        self.has_ended = batch.is_none();
        self.ahead.extend(batch);
        Ok(bytes)
    }

    /// With the number of its first row.
    async fn next(&mut self) -> Result<Option<(Batch, u64)>> {
        if self.ahead.is_empty() && !self.has_ended {
            self.fetch().await?;
        }
        let (batch, first) = (self.ahead.pop_front(), self.given);
        self.given += batch.as_ref().map_or(0, Batch::count);
        Ok(batch.map(|batch| (batch, first)))
    }
}

impl Session {
    pub(crate) async fn load(
        &mut self,
        table: &TableName,
        columns: &[Column],
        source: &mut dyn RowSource,
    ) -> Result<u64> {
        let select = sql!("select {columns} from {table}", columns, table).render(&self.technology)?;
        let encoder = Encoder::new(self.prepare(&select).await?.columns())?;
        let mut supply = Supply { source, ahead: VecDeque::new(), has_ended: false, given: 0 };
        let twin = if self.idling(supply.is_large()).await? { self.twin_of(table).await? } else { None };

        let (format, table_to_fill) = (
            Sql::code(if encoder.is_binary() { "binary" } else { "text" }),
            twin.as_ref().map_or(table, |twin| &twin.name),
        );
        let copy =
            sql!("copy {table_to_fill} ({columns}) from stdin (format {format})", table_to_fill, columns, format);
        let (copy, supply) = (copy.render(&self.technology)?, Mutex::new(supply));
        let writers = twin.as_ref().map_or(std::slice::from_ref(&*self), |twin| &twin.writers).iter();
        let streams: Vec<_> = writers.map(|writer| writer.copy_in(&copy, encoder.clone(), &supply)).collect();
        match (try_join_all(streams).await, twin) {
            (Ok(counts), Some(twin)) => self.publish(twin, table).await.map(|()| counts.iter().sum()),
            (Err(error), Some(twin)) => Err(twin.unmasked(error, table)),
            (counts, None) => Ok(counts?.iter().sum()),
        }
    }

    /// A source may take longer over its first rows than the server lets a transaction be idle.
    async fn idling<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        let mut wait = pin!(wait);
        if let Ok(done) = tokio::time::timeout(SHORT_WAIT, &mut wait).await {
            return done;
        }
        self.control(MAY_IDLE).await?;
        wait.await
    }

    async fn copy_in(&self, copy: &str, mut encoder: Encoder, supply: &Mutex<Supply<'_>>) -> Result<u64> {
        let (header, trailer) = if encoder.is_binary() { (BINARY_HEADER, BINARY_TRAILER) } else { (&[][..], &[][..]) };
        // Dropped before `finish`, the COPY fails.
        let mut sink = pin!(self.client.copy_in(copy).await.or_error()?);
        sink.feed(Bytes::from_static(header)).await.or_error()?;
        // Where each batch starts in this stream, and among all the rows.
        let (mut starts, mut sent) = (Vec::new(), 0);
        loop {
            let Some((batch, first)) = supply.lock().await.next().await? else { break };
            starts.push((sent, first));
            sent += batch.count();
            sink.feed(encoder.encode(&batch, first)?).await.or_error()?;
        }
        sink.feed(Bytes::from_static(trailer)).await.or_error()?;
        sink.finish().await.or_error().map_err(|mut error: Error| {
            let among_all = |row| starts.iter().rfind(|(own, _)| *own <= row).map(|(own, first)| first + row - own);
            error.row = error.row.and_then(among_all);
            error
        })
    }
}
