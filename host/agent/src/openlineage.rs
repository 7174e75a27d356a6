//! Tells an OpenLineage server of each session's start and end. That it cannot be told fails no session.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::Utc;
use eltra_engine::Engine;
use eltra_repository::{Repository, Session, Status};
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use url::Url;

use crate::{Result, access, log};

const TIMEOUT: Duration = Duration::from_secs(3);
const PRODUCER: &str = concat!("pkg:cargo/eltra@", env!("CARGO_PKG_VERSION"));
const EVENT_SCHEMA: &str = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent";
const ERROR_SCHEMA: &str =
    "https://openlineage.io/spec/facets/1-0-1/ErrorMessageRunFacet.json#/$defs/ErrorMessageRunFacet";

/// One attempt at a session.
pub(crate) struct Run {
    /// The URL and the token.
    server: (String, Option<String>),
    /// What both events hold.
    event: Value,
    start: JoinHandle<()>,
}

impl Run {
    pub(crate) async fn start(engine: &Engine<'_>, session: &Session, repository: &Repository) -> Option<Self> {
        let settings = engine.project.settings.agent.openlineage.as_ref()?;
        let server = settings.address(&engine.environment).inspect_err(|fault| log(fault)).ok()?;
        let edges = engine.edges_of(session, repository).await.unwrap_or_default();
        let datasets = |tables: BTreeSet<&String>| -> Value {
            tables.into_iter().filter_map(|table| dataset(engine, table)).collect()
        };
        let event = json!({
            "producer": PRODUCER,
            "schemaURL": EVENT_SCHEMA,
            "run": { "runId": uuid::Builder::from_random_bytes(access::random()).into_uuid().to_string() },
            "job": { "namespace": settings.namespace, "name": session.name },
            "inputs": datasets(edges.iter().map(|edge| &edge.from).collect()),
            "outputs": datasets(edges.iter().map(|edge| &edge.to).collect()),
        });
        Some(Self { start: tokio::spawn(send(server.clone(), stamped(event.clone(), "START"))), server, event })
    }

    pub(crate) async fn end(mut self, ended: &Result<Session>) {
        let failure = match ended {
            Ok(Session { outcome, .. }) => outcome.message.clone().filter(|_| outcome.status == Status::Error),
            Err(refusal) => Some(refusal.to_string()),
        };
        if let Some(message) = &failure {
            let facet = json!({ "_producer": PRODUCER, "_schemaURL": ERROR_SCHEMA, "message": message, "programmingLanguage": "SQL" });
            self.event["run"]["facets"] = json!({ "errorMessage": facet });
        }
        let event = stamped(self.event, if failure.is_some() { "FAIL" } else { "COMPLETE" });
        self.start.await.ok();
        send(self.server, event).await;
    }
}

fn stamped(mut event: Value, kind: &str) -> Value {
    (event["eventType"], event["eventTime"]) = (kind.into(), json!(Utc::now()));
    event
}

/// By OpenLineage's conventions: a server's scheme, host and port, and then database, schema and table; or a file's path.
fn dataset(engine: &Engine<'_>, table: &str) -> Option<Value> {
    let (logical, table) = table.split_once('.')?;
    let schema = engine.context.schemas.iter().find(|schema| schema.name.eq_ignore_ascii_case(logical))?;
    let address = schema.server.address(&engine.environment).ok()?;
    let url = Url::parse(&address.place()).ok()?;
    let (database, physical) = (url.path().trim_matches('/'), schema.physical.as_deref());
    let (scheme, port, parts) = match url.scheme() {
        "duckdb" | "file" | "sqlite" => {
            let path = engine.project.root.join(address.place().split_once(':')?.1.trim_start_matches("//"));
            let path = physical.into_iter().chain([table]).fold(path, |path, part| path.join(part));
            return Some(json!({ "namespace": url.scheme(), "name": path }));
        }
        "postgres" | "postgresql" => ("postgres", Some(5432), vec![database, physical.unwrap_or("public"), table]),
        "mysql" | "mariadb" => ("mysql", Some(3306), vec![physical.unwrap_or(database), table]),
        "trino" => (
            "trino",
            Some(8080),
            database.split('/').take(1).chain(physical.or(database.split('/').nth(1))).chain([table]).collect(),
        ),
        other => (other, None, physical.into_iter().chain([table]).collect()),
    };
    let port = url.port().or(port).map(|port| format!(":{port}")).unwrap_or_default();
    Some(json!({ "namespace": format!("{scheme}://{}{port}", url.host_str()?), "name": parts.join(".") }))
}

async fn send((url, token): (String, Option<String>), event: Value) {
    let post = async {
        let request =
            reqwest::Client::builder().timeout(TIMEOUT).build()?.post(url).header(CONTENT_TYPE, "application/json");
        token
            .iter()
            .fold(request, |request, token| request.bearer_auth(token))
            .body(event.to_string())
            .send()
            .await?
            .error_for_status()
    };
    if let Err(error) = post.await {
        log(format!("cannot send an OpenLineage event: {}", error.without_url()));
    }
}
