//! Runs sessions unattended: from a queue in the repository, which its API and its schedules fill.
//!
//! Start at [`Agent::serve`]. [`operations`] has what a user can ask for, with the role that each takes; the JSON API, gRPC and
//! the console are three thin ways to those. Agents share nothing but the repository, so any number can run side by side.
//!
//! An engine stays on its thread. So each running session has a [bay](bays), and requests go to a [desk](site::Desk).

pub mod access;
mod api;
mod bays;
mod grpc;
mod metrics;
mod openlineage;
mod operations;
mod refusal;
mod scheduler;
mod server;
mod site;
mod trouble;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use eltra_engine::Engine;
use eltra_project::{Project, Settings};
use eltra_repository::Repository;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

pub use crate::refusal::Refusal;
pub use crate::scheduler::{Upcoming, check_schedules, upcoming};
pub use crate::server::Tls;
pub use crate::site::{Answer, Installation};
use crate::site::{Desk, Watch};

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// For a look at the project or its servers.
const LOOK_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Options {
    /// The project's folder.
    pub root: PathBuf,
    /// For a call that names none.
    pub context: Option<String>,
    pub name: String,
    pub listen: SocketAddr,
    pub tls: Option<Tls>,
    /// Sessions at once.
    pub concurrency: usize,
    pub most_queued: u64,
    /// How long running sessions get to end, once it is told to stop.
    pub grace: Duration,
}

pub struct Agent {
    pub options: Options,
    installation: Arc<dyn Installation>,
    /// As the repository lists it.
    entry: eltra_repository::Agent,
    /// For what is quick, and for what may wait on a project's server.
    office: Desk,
    studio: Desk,
    bays: bays::Bays,
    throttle: access::Throttle,
    metrics: metrics::Metrics,
    troubles: trouble::Troubles,
    /// A session of this agent has ended.
    ended: Notify,
    /// No more is taken from the queue.
    closing: CancellationToken,
    /// No more is waited for.
    closed: CancellationToken,
}

impl Agent {
    pub fn new(options: Options, installation: Arc<dyn Installation>) -> Arc<Self> {
        let [office, studio] = [(); 2].map(|()| Desk::open(&options, &installation));
        let (bays, throttle, metrics, troubles, ended, closing, closed) = Default::default();
        let address = format!("{}://{}", if options.tls.is_some() { "https" } else { "http" }, options.listen);
        let entry = eltra_repository::Agent {
            name: options.name.clone(),
            address,
            concurrency: options.concurrency as u64,
            started: Utc::now(),
        };
        Arc::new(Self {
            options,
            installation,
            entry,
            office,
            studio,
            bays,
            throttle,
            metrics,
            troubles,
            ended,
            closing,
            closed,
        })
    }

    /// As `eltra.toml` now has them.
    pub fn settings(&self) -> Result<Settings> {
        Ok(Project::settings_at(&self.options.root)?)
    }

    pub fn ask<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Repository) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        self.office.call(async move |site| work(&*site.repository().await?).await)
    }

    /// Hands `work` an engine, which is stopped if it takes too long.
    pub fn look<T: Send + 'static>(
        &self,
        context: Option<String>,
        work: impl AsyncFnOnce(&Engine<'_>, &Repository) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        self.studio.call(async move |site| {
            let (repository, watch) = (site.repository().await?, Watch::default());
            let cancel = watch.cancel.clone();
            let timer = tokio::spawn(async move {
                tokio::time::sleep(LOOK_TIMEOUT).await;
                cancel.cancel();
            });
            let result = site
                .engine(context.as_deref(), watch, &repository, async |engine| work(engine, &repository).await)
                .await;
            timer.abort();
            result
        })
    }
}

/// One line on standard error. Names and messages may hold anything.
fn log(message: impl std::fmt::Display) {
    let line: String =
        message.to_string().chars().map(|letter| if letter.is_control() { ' ' } else { letter }).collect();
    std::io::Write::write_all(&mut std::io::stderr(), format!("{} {line}\n", Utc::now().format("%FT%TZ")).as_bytes())
        .ok();
}
