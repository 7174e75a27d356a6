//! The host's end of one connection.

use eltra_proto::connector as wire;
use eltra_proto::connector::request::Call;
use eltra_proto::connector::response::Result as Answer;
use eltra_sql::{Column, Table, TableName, Technology};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

use super::wire::{Joiner, Wire, cut};
use super::{Endpoint, QUEUE};
use crate::{Arrival, Batch, Class, Error, Log, Lookup, Result, Server, Source, Tally};

/// An open connection. Dropping it rolls back; [`Client::close`] also waits for that.
///
/// After a call or a read was dropped halfway, nothing but closing works.
pub struct Client {
    endpoint: Endpoint,
    calls: mpsc::Sender<wire::Request>,
    answers: Streaming<wire::Response>,
    awaiting_answer: bool,
    id: u64,
    technology: Technology,
    identity: String,
}

/// Makes a call, and takes the one kind of answer that it has.
macro_rules! call {
    ($client:expr, $call:expr => $answer:path) => {{
        $client.start($call).await?;
        match $client.answer().await? {
            $answer(answer) => answer,
            _ => return Err(unexpected()),
        }
    }};
}

impl Client {
    pub async fn open(endpoint: &Endpoint, server: Server) -> Result<Self> {
        let (calls, requests) = mpsc::channel(QUEUE);
        let Server { url, password, directory, read_only, schema } = server;
        let open = wire::Open { url, password, directory: directory.to_string_lossy().into(), read_only, schema };
        // Queued first, since a server may not start its response before it has a request.
        calls.send(wire::Request { call: Some(Call::Open(open)) }).await.map_err(|_| gone())?;
        let mut client = Self {
            answers: endpoint.connect(ReceiverStream::new(requests)).await?,
            endpoint: endpoint.clone(),
            calls,
            awaiting_answer: true,
            id: 0,
            technology: Technology::default(),
            identity: String::new(),
        };
        let Answer::Opened(opened) = client.answer().await? else { return Err(unexpected()) };
        let technology = Technology { facts: opened.facts.into_iter().collect() };
        Ok(Self { id: opened.connection, technology, identity: endpoint.identify(opened.identity), ..client })
    }

    pub fn technology(&self) -> &Technology {
        &self.technology
    }

    /// Equal for clients that reach the same place and should be one.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    pub async fn list(&mut self, schema: Option<String>) -> Result<Vec<String>> {
        Ok(call!(self, Call::List(wire::List { schema }) => Answer::Names).names)
    }

    pub async fn catalog(&mut self, lookup: Lookup) -> Result<Table> {
        Ok(Table::decode(call!(self, Call::Catalog(lookup.encode()) => Answer::Table)))
    }

    pub async fn describe(&mut self, query: String) -> Result<Vec<Column>> {
        Ok(Vec::decode(call!(self, Call::Describe(query) => Answer::Columns).columns))
    }

    /// Returns how many rows changed.
    pub async fn execute(&mut self, statement: String) -> Result<u64> {
        self.perform(Call::Execute(statement)).await
    }

    /// In order, and one by one where the connector lacks the call. An error's `row` is the statement that failed.
    pub async fn execute_all(&mut self, statements: Vec<String>) -> Result<u64> {
        if statements.len() > 1 {
            match self.perform(Call::ExecuteAll(wire::Names { names: statements.clone() })).await {
                Err(error) if error.class() == Class::Unsupported && error.row.is_none() => {}
                done => return done,
            }
        }
        let mut rows = 0;
        for (statement, position) in statements.into_iter().zip(0..) {
            rows += self.execute(statement).await.map_err(|error| error.in_row(position))?;
        }
        Ok(rows)
    }

    pub async fn begin(&mut self) -> Result<()> {
        self.perform(Call::Begin(wire::Empty {})).await.map(drop)
    }

    pub async fn lock(&mut self, table: TableName) -> Result<()> {
        self.perform(Call::Lock(table.encode())).await.map(drop)
    }

    pub async fn savepoint(&mut self) -> Result<()> {
        self.perform(Call::Savepoint(wire::Empty {})).await.map(drop)
    }

    pub async fn undo(&mut self) -> Result<()> {
        self.perform(Call::Undo(wire::Empty {})).await.map(drop)
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.perform(Call::Commit(wire::Empty {})).await.map(drop)
    }

    /// Returns how many rows go.
    pub async fn clear(&mut self, table: TableName) -> Result<u64> {
        self.perform(Call::Clear(table.encode())).await
    }

    pub async fn takes_csv(&mut self) -> Result<bool> {
        Ok(self.perform(Call::TakesCsv(wire::Empty {})).await? > 0)
    }

    pub async fn arrivals(&mut self, table: Lookup, archived: bool) -> Result<Vec<Arrival>> {
        Ok(call!(self, Call::Arrivals(wire::Await { table: Some(table.encode()), archived }) => Answer::Arrivals).files)
    }

    pub async fn archive(&mut self, table: Lookup) -> Result<()> {
        self.perform(Call::Archive(table.encode())).await.map(drop)
    }

    pub async fn share_snapshot(&mut self) -> Result<String> {
        call!(self, Call::ShareSnapshot(wire::Empty {}) => Answer::Names).names.pop().ok_or_else(unexpected)
    }

    pub async fn join_snapshot(&mut self, token: String) -> Result<()> {
        self.perform(Call::JoinSnapshot(token)).await.map(drop)
    }

    pub async fn read_log(&mut self, log: Log) -> Result<String> {
        call!(self, Call::ReadLog(log) => Answer::Names).names.pop().ok_or_else(unexpected)
    }

    pub async fn release_log(&mut self, log: Log) -> Result<()> {
        self.perform(Call::ReleaseLog(log)).await.map(drop)
    }

    pub async fn measure_log(&mut self, log: Log) -> Result<u64> {
        self.perform(Call::MeasureLog(log)).await
    }

    pub async fn read(&mut self, source: Source, columns: Vec<Column>) -> Result<Reading<'_>> {
        let (source, divisible) = match source {
            Source::Query(query) => (wire::read::Source::Query(query), None),
            Source::Divisible(query, table) => (wire::read::Source::Query(query), Some(table.encode())),
            Source::Table(lookup) => (wire::read::Source::Table(lookup.encode()), None),
        };
        self.start(Call::Read(wire::Read { source: Some(source), columns: columns.encode(), divisible })).await?;
        Ok(Reading { client: self, tally: None })
    }

    pub async fn write(&mut self, table: TableName, columns: Vec<Column>) -> Result<Writing<'_>> {
        self.start(Call::Write(wire::Write { table: Some(table.encode()), columns: columns.encode() })).await?;
        Ok(Writing { client: self })
    }

    /// Stops any running statement, rolls back what is not committed, and waits for both.
    pub async fn close(&mut self) {
        // A connector that cannot be reached has lost its stream too, which does the same.
        self.endpoint.cancel(self.id).await.ok();
    }

    async fn perform(&mut self, call: Call) -> Result<u64> {
        Ok(call!(self, call => Answer::Done).rows)
    }

    async fn start(&mut self, call: Call) -> Result<()> {
        if std::mem::replace(&mut self.awaiting_answer, true) {
            return Err(Error::new(Class::Connection, "an earlier call on this connection was abandoned"));
        }
        self.send(call).await
    }

    async fn send(&self, call: Call) -> Result<()> {
        self.calls.send(wire::Request { call: Some(call) }).await.map_err(|_| gone())
    }

    async fn answer(&mut self) -> Result<Answer> {
        let response = self.answers.message().await?.ok_or_else(gone)?;
        self.awaiting_answer = matches!(response.result, Some(Answer::Rows(_)));
        match response.result.ok_or_else(unexpected)? {
            Answer::Error(error) => Err(Error(Box::new(error))),
            answer => Ok(answer),
        }
    }
}

fn gone() -> Error {
    Error::new(Class::Connection, "the connector went away")
}

fn unexpected() -> Error {
    Error::new(Class::Other, "the connector gave an answer that does not fit the call")
}

impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        Self::new(Class::Connection, format!("the connector went away: {}", status.message()))
    }
}

/// A read in progress.
pub struct Reading<'a> {
    client: &'a mut Client,
    tally: Option<Tally>,
}

impl Reading<'_> {
    /// `None` only when the connector said that the rows are complete.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        let mut joiner = Joiner::default();
        while self.tally.is_none() {
            match self.client.answer().await? {
                Answer::Rows(rows) => match joiner.push(rows)? {
                    Some(batch) => return Ok(Some(batch)),
                    None => continue,
                },
                Answer::Done(wire::Done { rows, filtered, rejected }) => {
                    self.tally = Some(Tally { rows, filtered, rejected })
                }
                _ => return Err(unexpected()),
            }
        }
        joiner.end().map(|()| None)
    }

    /// What the connector counted, once the rows have ended.
    pub fn tally(&self) -> Tally {
        self.tally.unwrap_or_default()
    }
}

/// A write in progress.
pub struct Writing<'a> {
    client: &'a mut Client,
}

impl Writing<'_> {
    /// Waits while the connector is behind, and fails as soon as it does.
    pub async fn send(&mut self, batch: Batch) -> Result<()> {
        let calls = self.client.calls.clone();
        for rows in cut(batch) {
            tokio::select! {
                biased;
                early = self.client.answer() => return Err(early.err().unwrap_or_else(unexpected)),
                sent = calls.send(wire::Request { call: Some(Call::Rows(rows)) }) => sent.map_err(|_| gone())?,
            }
        }
        Ok(())
    }

    /// Returns how many rows were written.
    pub async fn finish(self) -> Result<u64> {
        self.end(Call::EndOfRows(wire::Empty {})).await
    }

    /// Gives the write up. Its rows go with the next rollback.
    pub async fn abort(self) {
        self.end(Call::Abort(wire::Empty {})).await.ok();
    }

    async fn end(self, call: Call) -> Result<u64> {
        self.client.send(call).await?;
        match self.client.answer().await? {
            Answer::Done(done) => Ok(done.rows),
            _ => Err(unexpected()),
        }
    }
}
