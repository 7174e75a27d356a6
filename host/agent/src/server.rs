//! One port for all three ways in, and the agent's life from its start to a clean stop.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::{HeaderValue, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum_server::Handle;
use axum_server::tls_rustls::RustlsConfig;
use eltra_project::Faults;
use tokio_util::sync::CancellationToken;

use crate::site::Site;
use crate::{Agent, Options, Refusal, Result, api, grpc, log};

pub(crate) const REQUEST_BYTES: usize = 256 << 10;
/// For the answers that are under way at the end.
const LAST_ANSWERS: Duration = Duration::from_secs(2);
/// A connection that asks for nothing is closed.
const FIRST_REQUEST: Duration = Duration::from_secs(30);

const POLICY: &str = "default-src 'self'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'";

/// Both in PEM.
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Agent {
    /// Runs until `stop` is cancelled. `pages` are the console's.
    pub async fn serve(self: Arc<Self>, pages: Router<Arc<Self>>, stop: CancellationToken) -> Result<()> {
        let Options { listen, name, concurrency, .. } = &self.options;
        let failed = |why: std::io::Error| Refusal::failed("connection", format!("cannot listen on {listen}: {why}"));
        self.settings()?.context(self.options.context.as_deref()).map(drop).or_else(|fault| {
            // Each call may still name its own.
            if self.options.context.is_some() { Err(fault) } else { Ok(()) }
        })?;
        Faults(self.settings()?.schedule_faults).or(())?;
        let (tls, listener) = (self.tls().await?, TcpListener::bind(listen).map_err(failed)?);
        listener.set_nonblocking(true).map_err(failed)?;
        if self.ask(async |repository| Ok(repository.accounts(None).await?.is_empty())).await?
            && self.settings()?.agent.ldap.is_none()
        {
            log("nobody can sign in yet: `eltra user add NAME --role admin --password` makes a user");
        }

        let routes = api::routes(&self).merge(grpc::routes(&self)).merge(pages).with_state(self.clone());
        let routes = routes.layer(middleware::from_fn(guard)).layer(DefaultBodyLimit::max(REQUEST_BYTES));
        let (service, handle) = (routes.into_make_service_with_connect_info::<SocketAddr>(), Handle::new());
        let server = axum_server::from_tcp(listener)
            .map_err(failed)?
            .first_request_timeout(FIRST_REQUEST)
            .handle(handle.clone());
        let serve = async {
            let served = match tls {
                Some(tls) => server.acceptor(axum_server::tls_rustls::RustlsAcceptor::new(tls)).serve(service).await,
                None => server.acceptor(axum_server::accept::NoDelayAcceptor).serve(service).await,
            };
            stop.cancel();
            served.map_err(failed)
        };
        let work = async {
            (0..*concurrency).for_each(|_| self.open_bay(false));
            let agent = self.clone();
            let mut clock =
                Site::spawn(&self.options, &self.installation, async move |site| agent.keep_time(&site).await);
            log(format!("agent `{name}` listens on {}, and runs {concurrency} sessions at once", self.entry.address));
            let has_failed = stop.run_until_cancelled(&mut clock).await.is_some();
            log("stopping; what is queued stays there");
            self.closing.cancel();
            self.close_bays().await;
            self.closed.cancel();
            handle.graceful_shutdown(Some(LAST_ANSWERS));
            if has_failed { Err(Refusal::failed("agent", "the agent's clock has failed")) } else { Ok(()) }
        };
        let (served, worked) = tokio::join!(serve, work);
        served.and(worked)
    }

    async fn tls(&self) -> Result<Option<RustlsConfig>> {
        let Some(Tls { certificate, key }) = &self.options.tls else { return Ok(None) };
        let unfit = |why| Refusal::invalid("usage", format!("cannot use the certificate or its key: {why}"));
        RustlsConfig::from_pem_file(certificate, key).await.map(Some).map_err(unfit)
    }
}

/// Refuses a change that another site's page asks for, and tells browsers to trust nothing from elsewhere.
async fn guard(request: Request, next: Next) -> Result<Response> {
    if !request.method().is_safe() && is_from_another_site(&request) {
        return Err(Refusal::failed("forbidden", "a page of another site cannot change anything here"));
    }
    let mut response = next.run(request).await;
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    Ok(response)
}

/// A program that is no browser sends neither header.
fn is_from_another_site(request: &Request) -> bool {
    let text = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = request.uri().authority().map(|host| host.as_str()).or(text("host"));
    let is_own_host = |origin: &str| origin.split_once("://").is_some_and(|(_, from)| Some(from) == host);
    text("sec-fetch-site")
        .map_or(text("origin").is_some_and(|origin| !is_own_host(origin)), |site| site != "same-origin")
}
