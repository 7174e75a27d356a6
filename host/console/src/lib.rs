//! The web console: pages that the server renders, with one style sheet and one small script, all in the binary.
//!
//! Start at [`pages`]. Each page is a handler that fills a template, and the templates escape all that they print. What
//! changes a session goes through the agent's own operations, which check the role.

mod admin;
mod data;
mod diagram;
mod frame;
mod objects;
mod scenarios;
mod sessions;
mod show;
mod sign_in;
mod site;

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodRouter, get, post};
use eltra_agent::{Agent, Refusal};

type Shared = Arc<Agent>;

/// All but the assets and the sign-in need a browser that has signed in.
pub fn pages(agent: &Shared) -> Router<Shared> {
    let missing = async |frame: frame::Frame| frame.refused(Refusal::invalid("not-found", "there is no such page"));
    Router::new()
        .route("/", get(sessions::list))
        .route("/sessions/{id}", get(sessions::one))
        .route("/sessions/{id}/stop", post(sessions::stop))
        .route("/sessions/{id}/restart", post(sessions::restart))
        .route("/sessions/{id}/rejects", get(data::rejects))
        .route("/scenarios", get(scenarios::list))
        .route("/start", get(scenarios::form).post(scenarios::start))
        .route("/trend", get(scenarios::trend))
        .route("/schedules", get(scenarios::schedules))
        .route("/objects", get(objects::list))
        .route("/object", get(objects::one))
        .route("/simulation", get(objects::simulation))
        .route("/lineage", get(data::lineage))
        .route("/data", get(data::preview))
        .route("/topology", get(site::topology).post(site::test))
        .route("/plugins", get(site::plugins))
        .route("/users", get(admin::users))
        .route("/tokens/{id}/revoke", post(admin::revoke))
        .route("/context", post(frame::choose_context))
        .route("/sign-out", post(sign_in::sign_out))
        .fallback(missing)
        .layer(from_fn_with_state(agent.clone(), sign_in::require))
        .route("/sign-in", get(sign_in::form).post(sign_in::sign_in))
        .route("/assets/console.css", asset("text/css", include_str!("../assets/console.css")))
        .route("/assets/console.js", asset("text/javascript", include_str!("../assets/console.js")))
        .route("/assets/mark.svg", asset("image/svg+xml", include_str!("../assets/mark.svg")))
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<Shared> {
    get(([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=300")], text))
}
