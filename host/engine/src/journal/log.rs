//! Has the connector move keys from the server's log into the journals. One read serves all tables and subscribers, and the
//! server need keep no log for a slow one.

use std::collections::HashSet;

use eltra_connector::{Client, Journal, Log};

use super::registry::{Entry, Registry};
use crate::Result;
use crate::runner::{Progress, Runner};
use crate::servers::MISSING_TABLE;

impl Registry<'_> {
    /// In a transaction that has written nothing, which it commits. Where the log is no longer whole, it says why, unless it
    /// `may_restart`: then each journal gets a gap.
    pub(super) async fn collect(
        &mut self,
        runner: &mut Runner<'_, '_>,
        jkm: &str,
        may_restart: bool,
    ) -> Result<Option<String>> {
        (runner.engine.on_progress)(Progress::Started("Read the log"));
        let mut log = self.log(jkm);
        // A journal that was dropped must not hold the others up.
        let home = self.journal_name("").schema;
        let present: HashSet<String> =
            self.link.call(async |client| client.list(home).await).await?.into_iter().collect();
        log.journals.retain(|journal| present.contains(&journal.journal_table));
        let (position, loss) = match self.read_log(&log).await {
            Err(lost) if lost.code == MISSING_TABLE && !may_restart => return Ok(Some(lost.message.clone())),
            Err(lost) if lost.code == MISSING_TABLE => {
                log.position = None;
                (self.read_log(&log).await?, lost.message.clone())
            }
            read => (read?, "its log was not being read".into()),
        };
        let is_first = |entry: &Entry| !self.logs.contains_key(jkm) && entry.subscribers.is_empty();
        for entry in self.entries_of(jkm).filter(|entry| log.position.is_none() && !is_first(entry)) {
            self.note(runner, entry, &loss).await?;
        }
        self.save_log(runner, jkm, position).await?;
        self.commit(runner).await?;
        self.link.call(async |client| client.release_log(self.log(jkm)).await).await.map(|()| None)
    }

    pub(super) async fn bytes_of_log(&self, jkm: &str) -> Result<u64> {
        self.link.call(async |client| client.measure_log(self.log(jkm)).await).await
    }

    pub(super) async fn close_log(&self) -> Result<()> {
        self.link.call(async |client| client.release_log(Log { name: self.log_name(), ..Log::default() }).await).await
    }

    async fn read_log(&self, log: &Log) -> Result<String> {
        self.link.call(Client::savepoint).await?;
        let read = self.link.call(async |client| client.read_log(log.clone()).await).await;
        if read.is_err() {
            self.link.call(Client::undo).await.ok();
        }
        read
    }

    fn entries_of(&self, jkm: &str) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.jkm == jkm)
    }

    fn log(&self, jkm: &str) -> Log {
        let journal = |entry: &Entry| {
            let (Entry { schema, table, key, .. }, own) = (entry.clone(), self.journal_name(&entry.table));
            Journal { schema, table, key, journal_schema: own.schema.unwrap_or_default(), journal_table: own.name }
        };
        let journals = self.entries_of(jkm).map(journal).collect();
        Log { name: self.log_name(), position: self.logs.get(jkm).cloned(), journals }
    }
}
