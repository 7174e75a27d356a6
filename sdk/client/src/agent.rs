//! Calls an agent, by gRPC.
//!
//! ```no_run
//! # async fn run() -> Result<(), eltra_client::agent::Error> {
//! use eltra_client::agent::{Agent, StartRequest};
//!
//! let mut agent = Agent::connect("https://etl.example.com:20910", "TOKEN", None).await?;
//! let session = agent.start(StartRequest { scenario: "nightly".into(), wait: true, ..Default::default() }).await?;
//! println!("{}: {} rows", session.status, session.inserts);
//! # Ok(())
//! # }
//! ```

use std::error::Error as _;
use std::time::Duration;

use eltra_proto::agent::agent_client::AgentClient;
use eltra_proto::agent::{CODE, SessionRequest};
pub use eltra_proto::agent::{ListRequest, RestartRequest, Session, StartRequest, Step, Task};
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Status};

/// To connect, and to answer a ping while a session is waited for.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach the agent: {0}")]
    Unreachable(String),
    /// `code` is Eltra's, such as `unknown-scenario` or `forbidden`.
    #[error("{message}")]
    Refused { code: String, message: String, is_wrong_call: bool },
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let Some(code) = status.metadata().get(CODE).and_then(|code| code.to_str().ok()) else {
            return Self::Unreachable(status.message().into());
        };
        let is_wrong_call = matches!(status.code(), Code::InvalidArgument | Code::NotFound | Code::FailedPrecondition);
        Self::Refused { code: code.into(), message: status.message().into(), is_wrong_call }
    }
}

#[derive(Clone)]
pub struct Agent {
    client: AgentClient<Channel>,
    bearer: AsciiMetadataValue,
}

impl Agent {
    /// Under `https`, its certificate must be signed by `authority`, in PEM, or else by one that the system trusts.
    pub async fn connect(url: &str, token: &str, authority: Option<&[u8]>) -> Result<Self, Error> {
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err(Error::Unreachable("its URL must start with `https://` or `http://`".into()));
        }
        let unfit = |_| Error::Unreachable("a token has only letters, digits and `_`".into());
        let mut bearer: AsciiMetadataValue = format!("Bearer {}", token.trim()).parse().map_err(unfit)?;
        bearer.set_sensitive(true);
        let connect = async {
            let mut endpoint = Endpoint::from_shared(url.to_owned())?.connect_timeout(PATIENCE);
            if url.starts_with("https") {
                let tls = ClientTlsConfig::new().timeout(PATIENCE);
                endpoint = endpoint.tls_config(match authority {
                    Some(pem) => tls.ca_certificate(Certificate::from_pem(pem)),
                    None => tls.with_native_roots(),
                })?;
            }
            endpoint.http2_keep_alive_interval(PATIENCE).keep_alive_timeout(PATIENCE).connect().await
        };
        let channel = connect.await.map_err(|error| {
            let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
            Error::Unreachable(format!("{url}: {}", cause.unwrap_or(&error)))
        })?;
        Ok(Self { client: AgentClient::new(channel).max_decoding_message_size(usize::MAX), bearer })
    }

    pub async fn start(&mut self, request: StartRequest) -> Result<Session, Error> {
        Ok(self.client.start(self.signed(request)).await?.into_inner())
    }

    /// Without its steps. If it is to `wait`, once it has ended.
    pub async fn status(&mut self, id: u64, wait: bool) -> Result<Session, Error> {
        Ok(self.client.status(self.signed(SessionRequest { id, wait })).await?.into_inner())
    }

    /// With its steps and tasks.
    pub async fn log(&mut self, id: u64, wait: bool) -> Result<Session, Error> {
        Ok(self.client.log(self.signed(SessionRequest { id, wait })).await?.into_inner())
    }

    pub async fn list(&mut self, request: ListRequest) -> Result<Vec<Session>, Error> {
        Ok(self.client.list(self.signed(request)).await?.into_inner().sessions)
    }

    pub async fn stop(&mut self, id: u64, wait: bool) -> Result<Session, Error> {
        Ok(self.client.stop(self.signed(SessionRequest { id, wait })).await?.into_inner())
    }

    pub async fn restart(&mut self, request: RestartRequest) -> Result<Session, Error> {
        Ok(self.client.restart(self.signed(request)).await?.into_inner())
    }

    fn signed<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.bearer.clone());
        request
    }
}
