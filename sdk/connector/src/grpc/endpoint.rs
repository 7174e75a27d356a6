//! The transports: within this process, over a Unix socket, or [over TLS](super::remote).

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use eltra_proto::connector as wire;
use eltra_proto::connector::connector_client::ConnectorClient;
use eltra_proto::connector::connector_server::ConnectorServer;
use hyper_util::rt::TokioIo;
use rustix::fs::Mode;
use tokio::net::{UnixListener, UnixStream};
use tokio_stream::wrappers::{ReceiverStream, UnixListenerStream};
use tonic::Streaming;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{self, Channel};

use super::remote::Bearer;
use super::server::Service;
use crate::{Class, Connector, Error, Result};

/// HTTP/2's defaults suit small messages, and would cost most of the socket's speed.
const WINDOW_BYTES: u32 = 8 << 20;
const FRAME_BYTES: u32 = 1 << 20;

/// Where a connector answers.
#[derive(Clone)]
pub struct Endpoint(pub(super) Transport);

#[derive(Clone)]
pub(super) enum Transport {
    InProcess(ConnectorClient<ConnectorServer<Service>>),
    Socket(ConnectorClient<Channel>),
    /// With its host and port.
    Remote(ConnectorClient<InterceptedService<Channel, Bearer>>, String),
}

impl Endpoint {
    pub fn in_process(connector: Arc<dyn Connector>) -> Self {
        Self(Transport::InProcess(ConnectorClient::new(Service::server(connector))))
    }

    pub async fn unix(socket: &Path) -> Result<Self> {
        let path = PathBuf::from(socket);
        let dial = tower::service_fn(move |_| {
            let path = path.clone();
            async move { UnixStream::connect(path).await.map(TokioIo::new) }
        });
        let channel = tuned(Channel::from_static("http://connector"))
            .connect_with_connector(dial)
            .await
            .map_err(|_| Error::new(Class::Connection, format!("no connector listens on {}", socket.display())))?;
        Ok(Self(Transport::Socket(ConnectorClient::new(channel))))
    }

    /// The same path or `localhost` means another place on another machine.
    pub(super) fn identify(&self, identity: String) -> String {
        if let Transport::Remote(_, host) = &self.0 { format!("{host} {identity}") } else { identity }
    }

    pub(super) async fn connect(&self, requests: ReceiverStream<wire::Request>) -> Result<Streaming<wire::Response>> {
        let response = match self.0.clone() {
            Transport::InProcess(mut client) => client.connect(requests).await,
            Transport::Socket(mut client) => client.connect(requests).await,
            Transport::Remote(mut client, _) => client.connect(requests).await,
        };
        Ok(response?.into_inner())
    }

    pub(super) async fn cancel(&self, connection: u64) -> Result<()> {
        let request = wire::CancelRequest { connection };
        match self.0.clone() {
            Transport::InProcess(mut client) => client.cancel(request).await?,
            Transport::Socket(mut client) => client.cancel(request).await?,
            Transport::Remote(mut client, _) => client.cancel(request).await?,
        };
        Ok(())
    }
}

pub(super) fn tuned(channel: transport::Endpoint) -> transport::Endpoint {
    // With room beside a stalled stream, so that `Cancel` always gets through.
    channel
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES * 8)
        .max_frame_size(FRAME_BYTES)
}

pub(super) fn tuned_server() -> transport::Server {
    let server = transport::Server::builder().initial_stream_window_size(WINDOW_BYTES);
    server.initial_connection_window_size(WINDOW_BYTES * 8).max_frame_size(FRAME_BYTES)
}

/// Opens a socket that only this user can connect to.
pub async fn listen(socket: &Path) -> Result<UnixListener> {
    let failed = |error| Error::new(Class::Connection, format!("cannot serve on {}: {error}", socket.display()));
    let is_socket = socket.metadata().is_ok_and(|file| file.file_type().is_socket());
    if is_socket && UnixStream::connect(socket).await.is_err() {
        // A connector that was killed left it.
        std::fs::remove_file(socket).map_err(failed)?;
    }
    // Private from its first moment, since whoever opens it acts as this user.
    let usual = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    let listener = UnixListener::bind(socket);
    rustix::process::umask(usual);
    listener.map_err(failed)
}

/// Answers for `connector` on a socket, until the future is dropped. Whoever can open the socket acts with this
/// process's rights.
pub async fn serve(connector: Arc<dyn Connector>, socket: UnixListener) -> Result<()> {
    tuned_server()
        .serve_with_incoming(Service::server(connector), UnixListenerStream::new(socket))
        .await
        .map_err(|error| Error::new(Class::Connection, error))
}
