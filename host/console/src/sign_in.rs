//! Signing in and out, and the guard on every other page.

use std::net::SocketAddr;

use askama::Template;
use axum::Form;
use axum::extract::{ConnectInfo, Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use eltra_agent::access::SIGNED_IN_FOR;
use serde::Deserialize;

use crate::Shared;
use crate::frame::{back_to, cookie, rendered};
use crate::show::Text;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Attempt {
    name: String,
    password: String,
    next: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    name: &'a str,
    next: &'a str,
    trouble: Option<String>,
}

/// Browsers share cookies among the ports of a host, and each agent there may be of another project.
fn cookie_name(agent: &Shared) -> String {
    format!("eltra_{}", agent.options.listen.port())
}

pub(crate) async fn require(State(agent): State<Shared>, mut request: Request, next: Next) -> Response {
    let token = cookie(request.headers(), &cookie_name(&agent)).map(String::from);
    match agent.caller(token.as_deref(), true).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(refusal) if refusal.status() == StatusCode::UNAUTHORIZED => {
            let wanted = request.uri().path_and_query().filter(|_| request.method().is_safe());
            Redirect::to(&format!("/sign-in?next={}", wanted.map_or("/", |path| path.as_str()).in_url()))
                .into_response()
        }
        // Its text is for those who have signed in.
        Err(refusal) => (refusal.status(), "The agent cannot use its repository.").into_response(),
    }
}

pub(crate) async fn form(Query(attempt): Query<Attempt>) -> Response {
    rendered(SignIn { name: "", next: &attempt.next, trouble: None })
}

pub(crate) async fn sign_in(
    State(agent): State<Shared>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Form(Attempt { name, password, next }): Form<Attempt>,
) -> Response {
    match agent.sign_in(&name, &password, from.ip()).await {
        Ok(token) => {
            // A proxy in front may have the TLS.
            let is_secure = agent.options.tls.is_some()
                || headers.get(header::ORIGIN).is_some_and(|own| own.as_bytes().starts_with(b"https:"));
            let (secure, seconds) = (if is_secure { "; Secure" } else { "" }, SIGNED_IN_FOR.num_seconds());
            let cookie =
                format!("{}={token}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", cookie_name(&agent));
            ([(header::SET_COOKIE, cookie)], back_to(&next)).into_response()
        }
        Err(refusal) => {
            let is_theirs = ["unauthenticated", "too-many", "directory"].contains(&refusal.0.code);
            let trouble = Some(if is_theirs { refusal.to_string() } else { "the agent cannot check that now".into() });
            (refusal.status(), rendered(SignIn { name: &name, next: &next, trouble })).into_response()
        }
    }
}

pub(crate) async fn sign_out(
    State(agent): State<Shared>,
    headers: HeaderMap,
) -> eltra_agent::Result<impl IntoResponse> {
    let name = cookie_name(&agent);
    agent.sign_out(cookie(&headers, &name).unwrap_or_default()).await?;
    Ok(([(header::SET_COOKIE, format!("{name}=; Path=/; Max-Age=0"))], Redirect::to("/sign-in")))
}
