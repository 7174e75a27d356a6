//! Streams rows from one connector into another.

use eltra_connector::{Class, Error, Purpose, Source, Tally};
use eltra_project::Diagnostic;
use eltra_sql::fact::{self, column::NATIVE_FORM};
use eltra_sql::{Column, Table, sql};

use super::{Progress, Runner};
use crate::Result;
use crate::feed::{Feed, Sought};
use crate::servers::{Access, Link};

/// Which end failed.
enum Broken {
    Reader(Error),
    Writer(Error),
}

impl Runner<'_, '_> {
    pub(super) async fn transfer(&mut self, feed: &Feed, link: &Link, into: &Table) -> Result<Tally> {
        let (mut source, wanted) = (feed.source(self)?, self.wanted(feed, link, into).await?);
        if let (Source::Table(lookup), Access::Write) = (&mut source, self.access()) {
            lookup.purpose = Purpose::Load;
        }
        let (tally, written) = match self.pump(&feed.link, (source, wanted), link, into).await {
            Ok(counts) => counts,
            Err(Broken::Reader(error)) => return Err(feed.link.fault(self.placed(error, feed).await)),
            Err(Broken::Writer(error)) => return Err(link.fault(self.placed(error, feed).await)),
        };
        if written > tally.rows {
            let message = format!("{} rows were read from {}, but {written} were written", tally.rows, feed.label);
            return Err(Diagnostic::failed("connector", message));
        }
        self.counts.errors += tally.rejected;
        self.unread.extend((tally.rejected > 0).then(|| (feed.label.clone(), tally.rejected)));
        // The target's own triggers may have turned some away.
        Ok(Tally { rows: written, filtered: tally.filtered + tally.rows - written, ..tally })
    }

    /// The feed's columns. Where both ends have one format, each says how the writer would take it undecoded.
    async fn wanted(&self, feed: &Feed, link: &Link, into: &Table) -> Result<Vec<Column>> {
        let mut wanted = feed.columns.clone();
        if link.shares(&feed.link, fact::NATIVE_FORMAT) {
            let written =
                self.describe(link, &sql!("select {columns} from {into}", columns = into.columns, into)).await?;
            for (column, written) in wanted.iter_mut().zip(written) {
                written.facts.get(NATIVE_FORM).into_iter().for_each(|form| column.facts.set(NATIVE_FORM, form));
            }
        } else if wanted.len() > 1 && !link.runs_sql() && link.client().await.takes_csv().await.unwrap_or(false) {
            wanted.iter_mut().for_each(|column| column.facts.set(NATIVE_FORM, fact::column::CSV_FORM));
        }
        Ok(wanted)
    }

    async fn pump(
        &self,
        from: &Link,
        (source, wanted): (Source, Vec<Column>),
        to: &Link,
        into: &Table,
    ) -> Result<(Tally, u64), Broken> {
        let (mut reader, mut writer) = (from.client().await, to.client().await);
        let mut reading = reader.read(source, wanted).await.map_err(Broken::Reader)?;
        let mut writing = writer.write(into.name.clone(), into.columns.clone()).await.map_err(Broken::Writer)?;
        let mut moved = 0;
        loop {
            match reading.next().await {
                Ok(Some(batch)) => {
                    moved += batch.count();
                    (self.engine.on_progress)(Progress::Moved(moved, batch.progress));
                    writing.send(batch).await.map_err(Broken::Writer)?;
                }
                Ok(None) if moved == reading.tally().rows => break,
                ended => {
                    writing.abort().await;
                    let miscounted = || Error::new(Class::Other, "the connector sent other rows than it counted");
                    return Err(Broken::Reader(ended.err().unwrap_or_else(miscounted)));
                }
            }
        }
        Ok((reading.tally(), writing.finish().await.map_err(Broken::Writer)?))
    }

    /// Adds where in the source the error's row is, if it has a row and does not say.
    pub(crate) async fn placed(&mut self, mut error: Error, feed: &Feed) -> Error {
        if let (None, Some(row)) = (&error.place, error.row)
            && let Ok(link) = self.servers.reconnect(&feed.link).await
        {
            error.place = Feed { link, ..feed.clone() }.locate(self, Sought::Ordinal(row)).await;
        }
        error
    }
}
