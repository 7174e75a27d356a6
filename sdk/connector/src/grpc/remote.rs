//! The transport to another machine: TLS, and a token with each call.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use eltra_proto::connector::connector_client::ConnectorClient;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};
use tonic::{Request, Status};

use super::endpoint::{Transport, tuned, tuned_server};
use super::server::Service;
use crate::{Class, Connector, Endpoint, Error, Opened, Result, Server};

const HEADER: &str = "authorization";
/// A peer that has vanished sends no end, and its transaction would hold its locks for ever. So each side pings.
const PATIENCE: Duration = Duration::from_secs(20);

/// What a connector proves itself with, in PEM, and what it wants of its callers.
pub struct Credentials {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
    pub token: String,
}

#[derive(Clone)]
pub(super) struct Bearer(AsciiMetadataValue);

impl Bearer {
    fn of(token: &str) -> Result<Self> {
        let unfit = |_| Error::new(Class::Connection, "a token must be of ASCII letters, digits and signs");
        let mut value: AsciiMetadataValue = format!("Bearer {token}").parse().map_err(unfit)?;
        value.set_sensitive(true);
        Ok(Self(value))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(HEADER, self.0.clone());
        Ok(request)
    }
}

impl Endpoint {
    /// `host` has its port. Its certificate must be signed by `authority`, in PEM, or else by one that the system trusts.
    pub async fn remote(host: &str, authority: Option<Vec<u8>>, token: &str) -> Result<Self> {
        let tls = match authority {
            Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        let connect = async {
            let channel = tuned(tonic::transport::Endpoint::from_shared(format!("https://{host}"))?)
                .tls_config(tls.timeout(PATIENCE))?
                .connect_timeout(PATIENCE);
            channel.http2_keep_alive_interval(PATIENCE).keep_alive_timeout(PATIENCE).connect().await
        };
        let channel =
            connect.await.map_err(|error| failure(&format!("cannot reach the connector at {host}"), &error))?;
        Ok(Self(Transport::Remote(ConnectorClient::with_interceptor(channel, Bearer::of(token)?), host.into())))
    }
}

/// The library's own message says only that it is of the transport.
fn failure(what: &str, error: &tonic::transport::Error) -> Error {
    let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    Error::new(Class::Connection, format!("{what}: {}", cause.map_or(error.to_string(), ToString::to_string)))
}

/// Answers for one `server` of `connector`, whatever URL a caller names, until the future is dropped.
pub async fn serve_remote(
    connector: Arc<dyn Connector>,
    server: Server,
    listener: TcpListener,
    Credentials { certificate, key, token }: Credentials,
) -> Result<()> {
    let Bearer(wanted) = Bearer::of(&token)?;
    let admit = move |request: Request<()>| match request.metadata().get(HEADER) {
        Some(given) if given.as_bytes().ct_eq(wanted.as_bytes()).into() => Ok(request),
        _ => Err(Status::unauthenticated("the connector refuses the token")),
    };
    let service = InterceptedService::new(Service::server(Arc::new(Pinned { connector, server })), admit);
    let tls = ServerTlsConfig::new().identity(Identity::from_pem(certificate, key)).timeout(PATIENCE);
    let server =
        tuned_server().tls_config(tls).map_err(|error| failure("the certificate or its key is unfit", &error))?;
    let server = server.http2_keepalive_interval(Some(PATIENCE)).http2_keepalive_timeout(Some(PATIENCE));
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    server.serve_with_incoming(service, incoming).await.map_err(|error| failure("cannot serve", &error))
}

struct Pinned {
    connector: Arc<dyn Connector>,
    server: Server,
}

#[async_trait]
impl Connector for Pinned {
    async fn open(&self, Server { read_only, schema, .. }: Server) -> Result<Opened> {
        let opened = self.connector.open(Server { read_only, schema, ..self.server.clone() }).await;
        // A library may repeat the password, which the caller does not know and so cannot hide.
        opened.map_err(|error| match self.server.password.as_ref().filter(|password| !password.is_empty()) {
            Some(password) => Error::new(error.class(), error.to_string().replace(password, "***")),
            None => error,
        })
    }
}
