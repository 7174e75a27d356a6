//! Serves the contract for any [`Connector`]: one task per connection, which answers its calls in order.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use eltra_proto::connector::request::Call;
use eltra_proto::connector::response::Result as Answer;
use eltra_proto::connector::{self as wire, connector_server};
use eltra_sql::TableName;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::QUEUE;
use super::wire::{Joiner, Wire, cut};
use crate::{Batch, Class, Connection, Connector, Error, Lookup, Result, RowSink, RowSource, Server, Source, Tally};

#[derive(Clone)]
pub(super) struct Service {
    connector: Arc<dyn Connector>,
    running: Arc<Mutex<HashMap<u64, Running>>>,
}

struct Running {
    /// Dropping it cancels the connection.
    keep_going: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Service {
    pub(super) fn server(connector: Arc<dyn Connector>) -> connector_server::ConnectorServer<Self> {
        connector_server::ConnectorServer::new(Self { connector, running: Arc::default() })
    }

    fn running(&self) -> std::sync::MutexGuard<'_, HashMap<u64, Running>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl connector_server::Connector for Service {
    type ConnectStream = ReceiverStream<Result<wire::Response, Status>>;

    async fn connect(
        &self,
        request: Request<Streaming<wire::Request>>,
    ) -> Result<Response<Self::ConnectStream>, Status> {
        let (answers, responses) = mpsc::channel(QUEUE);
        let (keep_going, cancelled) = oneshot::channel();
        // Unguessable, so that one client of a shared connector cannot cancel another's work.
        let id = RandomState::new().hash_one(());
        let (service, calls) = (self.clone(), Calls(request.into_inner()));
        let mut running = self.running();
        let task = tokio::spawn(async move {
            converse(id, &*service.connector, calls, Answers(answers), cancelled).await;
            service.running().remove(&id);
        });
        running.insert(id, Running { keep_going, task });
        Ok(Response::new(ReceiverStream::new(responses)))
    }

    async fn cancel(&self, request: Request<wire::CancelRequest>) -> Result<Response<wire::Done>, Status> {
        let running = self.running().remove(&request.get_ref().connection);
        if let Some(Running { keep_going, task }) = running {
            drop(keep_going);
            task.await.map_err(|error| Status::internal(error.to_string()))?;
        }
        Ok(Response::new(wire::Done::default()))
    }
}

async fn converse(
    id: u64,
    connector: &dyn Connector,
    mut calls: Calls,
    mut answers: Answers,
    cancelled: oneshot::Receiver<()>,
) {
    let watched = answers.0.clone();
    let mut ended = std::pin::pin!(async {
        tokio::select! {
            _ = cancelled => {}
            () = watched.closed() => {}
        }
    });
    let opened = tokio::select! {
        opened = open(id, connector, &mut calls, &answers) => opened,
        () = &mut ended => None,
    };
    let Some(mut connection) = opened else { return };
    let interrupted = loop {
        let call = tokio::select! {
            call = calls.next() => call,
            () = &mut ended => break false,
        };
        let answer = match call {
            Err(_) => break false,
            Ok(Some(Call::Rows(_) | Call::EndOfRows(_) | Call::Abort(_))) => continue,
            Ok(Some(Call::Commit(_))) => connection.commit().await.map(|()| done(0)),
            Ok(call) => tokio::select! {
                answer = answer(&mut *connection, call, &mut calls, &mut answers) => answer,
                () = &mut ended => break true,
            },
        };
        tokio::select! {
            biased;
            _ = answers.finish(answer) => {}
            () = &mut ended => break false,
        }
    };
    connection.close(interrupted).await;
}

async fn open(id: u64, connector: &dyn Connector, calls: &mut Calls, answers: &Answers) -> Option<Box<dyn Connection>> {
    let opened = match calls.next().await.ok()? {
        Some(Call::Open(wire::Open { url, password, directory, read_only, schema })) => {
            connector.open(Server { url, password, directory: directory.into(), read_only, schema }).await
        }
        _ => Err(Error::new(Class::Other, "the first call must be `open`")),
    };
    let (connection, answer) = match opened {
        Ok(opened) => {
            let facts = opened.technology.facts.into_iter().collect();
            let answer = Answer::Opened(wire::Opened { connection: id, facts, identity: opened.identity });
            (Some(opened.connection), Ok(answer))
        }
        Err(error) => (None, Err(error)),
    };
    answers.finish(answer).await.ok().and(connection)
}

async fn answer(
    connection: &mut dyn Connection,
    call: Option<Call>,
    calls: &mut Calls,
    answers: &mut Answers,
) -> Result<Answer> {
    Ok(match call {
        Some(Call::List(list)) => Answer::Names(wire::Names { names: connection.list(list.schema.as_deref()).await? }),
        Some(Call::Catalog(lookup)) => Answer::Table(connection.catalog(&Lookup::decode(lookup)).await?.encode()),
        Some(Call::Describe(query)) => {
            Answer::Columns(wire::Columns { columns: connection.describe(&query).await?.encode() })
        }
        Some(Call::Execute(statement)) => done(connection.execute(&statement).await?),
        Some(Call::Read(wire::Read { source: Some(source), columns, divisible })) => {
            let source = match (source, divisible) {
                (wire::read::Source::Query(query), None) => Source::Query(query),
                (wire::read::Source::Query(query), Some(table)) => Source::Divisible(query, TableName::decode(table)),
                (wire::read::Source::Table(lookup), _) => Source::Table(Box::new(Lookup::decode(lookup))),
            };
            let Tally { rows, filtered, rejected } = connection.read(source, Vec::decode(columns), answers).await?;
            Answer::Done(wire::Done { rows, filtered, rejected })
        }
        Some(Call::Write(wire::Write { table: Some(table), columns })) => {
            done(connection.write(&TableName::decode(table), Vec::decode(columns), calls).await?)
        }
        Some(Call::Begin(_)) => connection.begin().await.map(|()| done(0))?,
        Some(Call::Lock(table)) => connection.lock(&TableName::decode(table)).await.map(|()| done(0))?,
        Some(Call::Savepoint(_)) => connection.savepoint().await.map(|()| done(0))?,
        Some(Call::Undo(_)) => connection.undo().await.map(|()| done(0))?,
        Some(Call::Clear(table)) => done(connection.clear(&TableName::decode(table)).await?),
        Some(Call::Arrivals(wire::Await { table: Some(table), archived })) => {
            Answer::Arrivals(wire::Arrivals { files: connection.arrivals(&Lookup::decode(table), archived).await? })
        }
        Some(Call::ExecuteAll(statements)) => done(connection.execute_all(&statements.names).await?),
        Some(Call::TakesCsv(_)) => done(connection.takes_csv().await?.into()),
        Some(Call::Archive(table)) => connection.archive(&Lookup::decode(table)).await.map(|()| done(0))?,
        Some(Call::ShareSnapshot(_)) => Answer::Names(wire::Names { names: vec![connection.share_snapshot().await?] }),
        Some(Call::JoinSnapshot(token)) => connection.join_snapshot(&token).await.map(|()| done(0))?,
        Some(Call::ReadLog(log)) => Answer::Names(wire::Names { names: vec![connection.read_log(&log).await?] }),
        Some(Call::ReleaseLog(log)) => connection.release_log(&log).await.map(|()| done(0))?,
        Some(Call::MeasureLog(log)) => done(connection.measure_log(&log).await?),
        _ => return Err(Error::unsupported("answer this call")),
    })
}

fn done(rows: u64) -> Answer {
    Answer::Done(wire::Done { rows, ..wire::Done::default() })
}

fn host_gone() -> Error {
    Error::new(Class::Connection, "the host went away")
}

struct Calls(Streaming<wire::Request>);

impl Calls {
    /// `None` is a call from a later version of the contract.
    async fn next(&mut self) -> Result<Option<Call>> {
        self.0.message().await.ok().flatten().map(|request| request.call).ok_or_else(host_gone)
    }
}

#[async_trait]
impl RowSource for Calls {
    async fn next(&mut self) -> Result<Option<Batch>> {
        let mut joiner = Joiner::default();
        loop {
            match Calls::next(self).await? {
                Some(Call::Rows(rows)) => match joiner.push(rows)? {
                    Some(batch) => return Ok(Some(batch)),
                    None => continue,
                },
                Some(Call::EndOfRows(_)) => return joiner.end().map(|()| None),
                _ => return Err(Error::new(Class::Other, "the write was abandoned")),
            }
        }
    }
}

struct Answers(mpsc::Sender<Result<wire::Response, Status>>);

impl Answers {
    async fn finish(&self, answer: Result<Answer>) -> Result<()> {
        let result = Some(answer.unwrap_or_else(|error| Answer::Error(*error.0)));
        self.0.send(Ok(wire::Response { result })).await.map_err(|_| host_gone())
    }
}

#[async_trait]
impl RowSink for Answers {
    async fn send(&mut self, batch: Batch) -> Result<()> {
        for rows in cut(batch) {
            self.finish(Ok(Answer::Rows(rows))).await?;
        }
        Ok(())
    }
}
