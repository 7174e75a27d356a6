//! The gRPC API, which `agent.proto` describes.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use eltra_proto::agent::agent_server::{self, AgentServer, SERVICE_NAME};
use eltra_proto::agent::{ListRequest, RestartRequest, Session, SessionRequest, Sessions, StartRequest};
use tonic::{Request, Response, Status};

use crate::Agent;
use crate::access::Caller;
use crate::server::REQUEST_BYTES;

type Answer<T = Session> = Result<Response<T>, Status>;

pub(crate) fn routes(agent: &Arc<Agent>) -> Router<Arc<Agent>> {
    let service = AgentServer::new(Service(agent.clone())).max_decoding_message_size(REQUEST_BYTES);
    Router::new().route_service(&format!("/{SERVICE_NAME}/{{call}}"), service)
}

struct Service(Arc<Agent>);

impl Service {
    async fn admit<T>(&self, request: Request<T>) -> Result<(Caller, T), Status> {
        let (metadata, _, message) = request.into_parts();
        Ok((self.0.bearer(metadata.get("authorization").map(|value| value.as_bytes())).await?, message))
    }
}

/// The message has the very fields of the JSON.
fn message(session: eltra_repository::Session) -> Result<Session, Status> {
    serde_json::from_value(serde_json::json!(session)).map_err(|error| Status::internal(error.to_string()))
}

#[async_trait]
impl agent_server::Agent for Service {
    async fn start(&self, request: Request<StartRequest>) -> Answer {
        let (caller, request) = self.admit(request).await?;
        message(self.0.start(&caller, request).await?).map(Response::new)
    }

    async fn status(&self, request: Request<SessionRequest>) -> Answer {
        let (caller, request) = self.admit(request).await?;
        message(self.0.session(&caller, request, false).await?).map(Response::new)
    }

    async fn log(&self, request: Request<SessionRequest>) -> Answer {
        let (caller, request) = self.admit(request).await?;
        message(self.0.session(&caller, request, true).await?).map(Response::new)
    }

    async fn list(&self, request: Request<ListRequest>) -> Answer<Sessions> {
        let (caller, request) = self.admit(request).await?;
        let sessions = self.0.sessions(&caller, request).await?.into_iter().map(message).collect::<Result<_, _>>()?;
        Ok(Response::new(Sessions { sessions }))
    }

    async fn stop(&self, request: Request<SessionRequest>) -> Answer {
        let (caller, request) = self.admit(request).await?;
        message(self.0.stop(&caller, request).await?).map(Response::new)
    }

    async fn restart(&self, request: Request<RestartRequest>) -> Answer {
        let (caller, request) = self.admit(request).await?;
        message(self.0.restart(&caller, request).await?).map(Response::new)
    }
}
