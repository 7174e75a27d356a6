//! The JSON API, which `openapi.json` describes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Extension, Json, Router};
use eltra_project::Project;
use eltra_proto::agent::{ListRequest, RestartRequest, SessionRequest, StartRequest};
use eltra_repository::{Scenario, Session};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::access::Caller;
use crate::server::REQUEST_BYTES;
use crate::{Agent, Refusal, Result, Upcoming, upcoming};

const HEALTH_TIMEOUT: Duration = Duration::from_secs(5);

type Shared = State<Arc<Agent>>;
type Who = Extension<Caller>;

pub(crate) fn routes(agent: &Arc<Agent>) -> Router<Arc<Agent>> {
    let description = ([(header::CONTENT_TYPE, "application/json")], include_str!("../openapi.json"));
    Router::new()
        .route("/api/sessions", get(list).post(start))
        .route("/api/sessions/{id}", get(show))
        .route("/api/sessions/{id}/status", get(status))
        .route("/api/sessions/{id}/log", get(show_log))
        .route("/api/sessions/{id}/stop", post(stop))
        .route("/api/sessions/{id}/restart", post(restart))
        .route("/api/scenarios", get(scenarios))
        .route("/api/schedules", get(schedules))
        .route("/api/openapi.json", get(description))
        .route("/api/{*other}", any(async || Refusal::invalid("not-found", "/api/openapi.json lists what there is")))
        .route("/metrics", get(metrics))
        .method_not_allowed_fallback(async || Refusal::invalid("wrong-method", "this route takes another method"))
        .route_layer(middleware::from_fn_with_state(agent.clone(), authenticate))
        .route("/health", get(health))
}

async fn authenticate(State(agent): Shared, mut request: Request, next: Next) -> Result<Response> {
    let header = request.headers().get(header::AUTHORIZATION).cloned();
    let caller = agent.bearer(header.as_ref().map(|value| value.as_bytes())).await?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

async fn start(
    State(agent): Shared,
    Extension(caller): Who,
    query: Result<Query<SessionRequest>, QueryRejection>,
    Body(request): Body<StartRequest>,
) -> Result<Json<Session>> {
    agent.start(&caller, StartRequest { wait: request.wait || query.map_err(misuse)?.wait, ..request }).await.map(Json)
}

async fn restart(
    State(agent): Shared,
    Extension(caller): Who,
    One(one): One,
    Body(request): Body<RestartRequest>,
) -> Result<Json<Session>> {
    agent.restart(&caller, RestartRequest { id: one.id, wait: one.wait || request.wait, ..request }).await.map(Json)
}

async fn stop(State(agent): Shared, Extension(caller): Who, One(request): One) -> Result<Json<Session>> {
    agent.stop(&caller, request).await.map(Json)
}

async fn show(State(agent): Shared, Extension(caller): Who, One(request): One) -> Result<Json<Session>> {
    agent.session(&caller, request, true).await.map(Json)
}

async fn status(State(agent): Shared, Extension(caller): Who, One(request): One) -> Result<Json<Session>> {
    agent.session(&caller, request, false).await.map(Json)
}

async fn show_log(State(agent): Shared, Extension(caller): Who, One(request): One) -> Result<Response> {
    Ok(Json(agent.session(&caller, request, true).await?.steps).into_response())
}

async fn list(
    State(agent): Shared,
    Extension(caller): Who,
    query: Result<Query<ListRequest>, QueryRejection>,
) -> Result<Json<Vec<Session>>> {
    agent.sessions(&caller, query.map_err(misuse)?.0).await.map(Json)
}

async fn scenarios(State(agent): Shared) -> Result<Json<Vec<Scenario>>> {
    agent.ask(async |repository| Ok(repository.scenarios(None).await?)).await.map(Json)
}

async fn schedules(State(agent): Shared) -> Result<Json<Vec<Upcoming>>> {
    let root = agent.options.root.clone();
    agent.ask(async |repository| upcoming(&Project::open(root)?, repository).await).await.map(Json)
}

async fn metrics(State(agent): Shared) -> Result<Response> {
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], agent.exposition().await?)
        .into_response())
}

/// For a supervisor, which has no token. So it tells nothing more.
async fn health(State(agent): Shared) -> (StatusCode, &'static str) {
    match tokio::time::timeout(HEALTH_TIMEOUT, agent.ask(async |_| Ok(()))).await {
        Ok(Ok(())) if !agent.closing.is_cancelled() && agent.troubles.are_none() => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "unavailable\n"),
    }
}

fn misuse(why: impl std::fmt::Display) -> Refusal {
    Refusal::invalid("usage", why.to_string())
}

/// The session of the path, and `?wait=true`.
struct One(SessionRequest);

impl<S: Send + Sync> FromRequestParts<S> for One {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let unknown = |_: PathRejection| Refusal::invalid("unknown-session", "a session is known by its number");
        let Path(id) = Path::from_request_parts(parts, state).await.map_err(unknown)?;
        let Query(request) = Query::<SessionRequest>::try_from_uri(&parts.uri).map_err(misuse)?;
        Ok(Self(SessionRequest { id, ..request }))
    }
}

/// A message of the contract, in which a version or a variable's value may also be a number or a boolean, and null is as nothing.
struct Body<T>(T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let unread = |why: BytesRejection| match why.status() {
            StatusCode::PAYLOAD_TOO_LARGE => {
                Refusal::invalid("too-large", format!("a request may have {REQUEST_BYTES} bytes"))
            }
            _ => misuse(why),
        };
        let bytes = Bytes::from_request(request, state).await.map_err(unread)?;
        let mut members: Members = parsed(if bytes.is_empty() { b"{}" } else { &bytes })?;
        members.retain(|_, value| value.get() != "null");
        if let Some(variables) = members.get_mut("variables") {
            let mut values: Members = parsed(variables.get().as_bytes())?;
            values.iter_mut().try_for_each(|(name, value)| as_text(name, value))?;
            *variables = serde_json::value::to_raw_value(&values).map_err(misuse)?;
        }
        members.get_mut("version").into_iter().try_for_each(|version| as_text("version", version))?;
        parsed(&serde_json::to_vec(&members).map_err(misuse)?).map(Self)
    }
}

/// Raw, so that a number keeps all its digits.
type Members = BTreeMap<String, Box<RawValue>>;

fn parsed<'j, T: Deserialize<'j>>(json: &'j [u8]) -> Result<T> {
    let why = |error: serde_json::Error| error.to_string().split(" at line ").next().unwrap_or_default().to_owned();
    serde_json::from_slice(json)
        .map_err(|error| misuse(format!("the body is not the JSON that is expected: {}", why(error))))
}

fn as_text(name: &str, value: &mut Box<RawValue>) -> Result<()> {
    match value.get().as_bytes() {
        [b'"', ..] => {}
        [b'[' | b'{' | b'n', ..] => return Err(misuse(format!("`{name}` must be text, a number or a boolean"))),
        _ => *value = serde_json::value::to_raw_value(value.get()).map_err(misuse)?,
    }
    Ok(())
}
