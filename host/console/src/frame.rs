//! What surrounds every page: who is looking, in which context, and where they are.

use askama::Template;
use axum::Form;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use eltra_agent::access::Caller;
use eltra_agent::{Refusal, Result};
use eltra_engine::Engine;
use eltra_repository::{Repository, Role};
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::Shared;
use crate::show::Text;

const CONTEXT_COOKIE: &str = "eltra_context";

/// Each with its path, its name, and the other paths that belong to it.
type Place = (&'static str, &'static str, &'static [&'static str]);

pub(crate) const MENU: [(&str, &[Place]); 2] = [
    (
        "Operate",
        &[
            ("/", "Sessions", &["/sessions/", "/trend"]),
            ("/scenarios", "Scenarios", &["/start"]),
            ("/schedules", "Schedules", &[]),
        ],
    ),
    (
        "Design",
        &[
            ("/objects", "Objects", &["/object", "/simulation"]),
            ("/lineage", "Lineage", &[]),
            ("/data", "Data", &[]),
            ("/topology", "Topology", &[]),
            ("/plugins", "Plugins", &[]),
        ],
    ),
];

#[derive(Clone)]
pub(crate) struct Frame {
    pub(crate) agent: Shared,
    pub(crate) caller: Caller,
    /// With its query.
    pub(crate) path: String,
    pub(crate) contexts: Vec<String>,
    pub(crate) context: Option<String>,
}

impl FromRequestParts<Shared> for Frame {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, agent: &Shared) -> Result<Self, StatusCode> {
        let (caller, settings) = (parts.extensions.remove().ok_or(StatusCode::UNAUTHORIZED)?, agent.settings().ok());
        let contexts: Vec<String> =
            settings.iter().flat_map(|all| all.contexts()).map(|own| own.name.clone()).collect();
        let chosen =
            cookie(&parts.headers, CONTEXT_COOKIE).map(|name| percent_decode_str(name).decode_utf8_lossy().into());
        let usual = settings.and_then(|all| Some(all.context(agent.options.context.as_deref()).ok()?.name.clone()));
        let context = chosen.filter(|name| contexts.contains(name)).or(usual).or(contexts.first().cloned());
        let path = parts.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
        Ok(Self { agent: agent.clone(), caller, path, contexts, context })
    }
}

#[derive(Template)]
#[template(path = "refused.html")]
struct Refused<'f> {
    frame: &'f Frame,
    refusal: Refusal,
}

impl Frame {
    pub(crate) fn is_at(&self, (own, _, others): &Place) -> bool {
        self.path.split('?').next() == Some(own) || others.iter().any(|other| self.path.starts_with(other))
    }

    pub(crate) fn may_operate(&self) -> bool {
        self.caller.role >= Role::Operator
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.caller.role == Role::Admin
    }

    pub(crate) fn is_in(&self, context: &str) -> bool {
        self.context.as_deref() == Some(context)
    }

    /// With an engine in the chosen context.
    pub(crate) fn look<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Engine<'_>, &Repository) -> Result<T> + Send + 'static,
    ) -> eltra_agent::Answer<T> {
        self.agent.look(self.context.clone(), work)
    }

    pub(crate) fn refused(&self, refusal: Refusal) -> Response {
        (refusal.status(), rendered(Refused { frame: self, refusal })).into_response()
    }

    /// What `make` gives, or else the page that says why not.
    pub(crate) async fn answer(&self, make: impl Future<Output = Result<Response>>) -> Response {
        make.await.unwrap_or_else(|refusal| self.refused(refusal))
    }
}

pub(crate) fn rendered(page: impl Template) -> Response {
    page.render().map(Html).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
}

pub(crate) fn cookie<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    let pairs =
        headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
    pairs.filter_map(|pair| pair.trim().split_once('=')).find(|(own, _)| *own == name).map(|(_, value)| value)
}

/// To a page of this site, whatever was asked for.
pub(crate) fn back_to(path: &str) -> Redirect {
    let is_own = path.starts_with('/')
        && !path.starts_with("//")
        && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    Redirect::to(if is_own { path } else { "/" })
}

#[derive(Deserialize)]
pub(crate) struct Choice {
    context: String,
    next: String,
}

pub(crate) async fn choose_context(Form(Choice { context, next }): Form<Choice>) -> impl IntoResponse {
    (
        [(header::SET_COOKIE, format!("{CONTEXT_COOKIE}={}; Path=/; HttpOnly; SameSite=Lax", context.in_url()))],
        back_to(&next),
    )
}
