//! Starts sessions that are their own: scenarios and plans that a tool asks for, and restarts.
//!
//! They run in this process, beside the session that asked. It hands a [`Request`] to the root of the run, so a child can
//! outlast the step, and even the session, that started it.

use eltra_plugins::Library;
use eltra_project::{Diagnostic, Faults, Project, Setting};
use eltra_repository::{Purge, Repository, Session};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::call::Start;
use crate::scenario::Bundle;
use crate::session::log_failure;
use crate::{Call, Engine, Report, Result, Within, restore_variables};

/// Sessions that have started each other.
const DEEPEST: usize = 20;

/// What it takes to start a session again. Repositories keep it as JSON, so a field is never renamed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Launch {
    pub(crate) object: String,
    /// That of its scenario. Without one, it is the project's own object.
    pub(crate) version: Option<String>,
    /// The name of that scenario, if the object is only a part of it.
    pub(crate) scenario: Option<String>,
    pub(crate) is_full: bool,
    /// The variables as it started.
    pub(crate) values: Vec<(String, Option<String>)>,
    /// The names of the secrets that it was given.
    pub(crate) secrets: Vec<String>,
    /// Whether its parent did not wait for it.
    pub(crate) is_detached: bool,
    pub(crate) keywords: Vec<String>,
    /// While a restart is queued: what its operator says of each commit that no server can tell of.
    pub(crate) assumes_committed: Option<bool>,
}

pub(crate) struct Request {
    pub(crate) start: Start,
    pub(crate) context: String,
    pub(crate) title: Option<String>,
    pub(crate) with: Vec<Setting>,
}

/// A child that has its session.
pub(crate) struct Launched {
    pub(crate) id: u64,
    end: oneshot::Receiver<Result<Report, Faults>>,
}

#[derive(Clone)]
pub(crate) struct Launcher {
    orders: mpsc::UnboundedSender<Order>,
    depth: usize,
}

struct Order {
    request: Request,
    depth: usize,
    /// That of the step which waits for it.
    cancel: Option<CancellationToken>,
    end: oneshot::Sender<Result<Report, Faults>>,
}

impl Request {
    pub(crate) fn resuming(child: &Session, launch: Launch) -> Self {
        let start = Start { launch, parent: child.parent, resumed: Some(child.id), ..Start::default() };
        Self { start, context: child.context.clone(), title: None, with: Vec::new() }
    }
}

impl Launched {
    pub(crate) async fn end(self) -> Result<Report, Faults> {
        self.end.await.unwrap_or_else(|_| Err(crate::runner::cancellation().into()))
    }
}

impl Engine<'_> {
    /// Does the work, and runs what that launches until all has ended. Then it purges what is past the retention.
    pub(crate) async fn as_root(
        &self,
        repository: &Repository,
        work: impl AsyncFnOnce(&Engine<'_>) -> Result<Report, Faults>,
    ) -> Result<Report, Faults> {
        let (orders, mut queue) = mpsc::unbounded_channel();
        // A child would have the site's real servers.
        let launcher = self.project.rehearsal.is_none().then_some(Launcher { orders, depth: 0 });
        let engine = &Engine { within: Within { launcher, ..self.within.clone() }, ..self.clone() };
        let (mut main, mut children) = (Box::pin(work(engine)), FuturesUnordered::new());
        let (mut ended, mut unheard) = (None, Vec::new());
        let mut report = loop {
            tokio::select! {
                biased;
                Some(order) = queue.recv() => children.push(Box::pin(engine.carry_out(order, repository))),
                Some(failure) = children.next() => unheard.extend(failure),
                report = &mut main, if ended.is_none() => ended = Some(report),
            }
            if let Some(report) = ended.take_if(|_| children.is_empty() && queue.is_empty()) {
                break report?;
            }
        };
        report.warnings.extend(unheard.into_iter().filter(|_| report.errors.is_empty()));
        let retention = self.project.settings.retention;
        if retention.count.is_some() || retention.age.is_some() {
            let purge = Purge::beyond(retention.count.unwrap_or(1), retention.age);
            report.warnings.extend(repository.purge(&purge).await.err().map(log_failure));
        }
        Ok(report)
    }

    /// Returns once it has a session.
    pub(crate) async fn launch(&self, mut request: Request) -> Result<Launched, Faults> {
        let Launcher { orders, depth } = self
            .within
            .launcher
            .as_ref()
            .ok_or_else(|| Diagnostic::failed("tool", "no session can be started from here"))?;
        if *depth == DEEPEST {
            return Err(Diagnostic::failed("cycle", format!("sessions start each other over {DEEPEST} deep")).into());
        }
        let ((on_open, opened), (on_end, end)) = (oneshot::channel(), oneshot::channel());
        let cancel = (!request.start.launch.is_detached).then(|| self.cancel.clone());
        request.start.on_open = Some(on_open);
        orders.send(Order { request, depth: depth + 1, cancel, end: on_end }).ok();
        match opened.await {
            Ok(id) => Ok(Launched { id, end }),
            Err(_) => Err(Launched { id: 0, end }.end().await.err().unwrap_or_default()),
        }
    }

    /// Gives a failure that nobody was waiting to hear of.
    async fn carry_out(
        &self,
        Order { request, depth, cancel, end }: Order,
        repository: &Repository,
    ) -> Option<Diagnostic> {
        let Request { start, context, title, with } = request;
        let launcher = self.within.launcher.clone().map(|launcher| Launcher { depth, ..launcher });
        // A procedure that waits for its child would keep the turn from it.
        let crossing = if cancel.is_some() { Default::default() } else { self.within.crossing.clone() };
        let (within, cancel) = (
            Within { launcher, crossing, ..self.within.clone() },
            cancel.as_ref().unwrap_or(&self.cancel).child_token(),
        );
        let (engine, name) = (Engine { within, cancel, ..self.clone() }, start.launch.object.clone());
        let call = Call { with: &with, title: title.as_deref(), ..Call::new(&name) };
        let Report { session, errors, .. } =
            end.send(engine.run_at_site(call, start, &context, repository).await).err()?.ok()?;
        errors.into_iter().next().map(|fault| fault.with_note(format!("in session {}, `{}`", session.id, session.name)))
    }

    /// Runs the launch's scenario, or else the site's own object, with none of this engine's variables.
    pub(crate) async fn run_at_site(
        &self,
        call: Call<'_>,
        start: Start,
        context: &str,
        repository: &Repository,
    ) -> Result<Report, Faults> {
        let launch = Launch { object: call.name.into(), ..start.launch.clone() };
        let run =
            async |engine: &Engine<'_>, name: &str| engine.run_from(Call { name, ..call }, start, repository).await;
        self.at_site(&launch, context, repository, run).await
    }

    /// Hands `work` an engine for the launch's files, and its object's name as those spell it.
    pub(crate) async fn at_site<T>(
        &self,
        launch: &Launch,
        context: &str,
        repository: &Repository,
        work: impl AsyncFnOnce(&Engine<'_>, &str) -> Result<T, Faults>,
    ) -> Result<T, Faults> {
        let (project, plugins, scenario) = match &launch.version {
            Some(version) => {
                let bundle =
                    Bundle::load(launch.scenario.as_ref().unwrap_or(&launch.object), Some(version), repository).await?;
                (
                    Project::thawed(&self.project.root, &bundle.files)?,
                    Some(bundle.plugins),
                    Some((bundle.name, version.clone())),
                )
            }
            None => (Project::open(self.project.root.clone())?, None, None),
        };
        let name =
            scenario.as_ref().filter(|_| launch.scenario.is_none()).map_or(&launch.object, |(name, _)| name).clone();
        let site = self.plugins.of_project(&project);
        let plugins = plugins.map(|plugins| site.with_only(plugins)).unwrap_or(site);
        let engine = Engine { within: Within { scenario, ..self.within.clone() }, ..self.clone() };
        engine.in_project((&project, &plugins), context, repository, async |engine| work(engine, &name).await).await
    }

    pub(crate) async fn in_project<T>(
        &self,
        (project, plugins): (&Project, &Library),
        context: &str,
        repository: &Repository,
        work: impl AsyncFnOnce(&Engine<'_>) -> Result<T, Faults>,
    ) -> Result<T, Faults> {
        let context = project.settings.context(Some(context))?;
        let mut variables = project.settings.variables(context, &self.environment)?;
        restore_variables(&project.settings, context, &mut variables, repository).await?;
        let context = context.resolved(&variables);
        Box::pin(work(&Engine { project, plugins, ..self.within(&context, variables) })).await
    }
}
