//! What one thread needs to make engines, and a thread that does so for others.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use eltra_engine::{Connectors, Engine, Progress, restore_variables};
use eltra_plugins::Library;
use eltra_project::{Diagnostic, Environment, Project};
use eltra_repository::Repository;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, LocalBoxFuture};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{Options, Refusal, Result};

/// Packages within each other take as much as on a main thread.
const STACK_BYTES: usize = 16 << 20;

const PATIENCE: Duration = Duration::from_secs(20);

/// What only the binary knows.
#[async_trait(?Send)]
pub trait Installation: Send + Sync {
    fn plugins(&self) -> Result<Library, Diagnostic>;

    fn connectors(&self, root: &Path) -> Box<dyn Connectors>;

    async fn repository(&self, root: &Path) -> Result<Repository, Diagnostic>;
}

pub(crate) struct Site {
    root: PathBuf,
    context: Option<String>,
    installation: Arc<dyn Installation>,
    plugins: OnceCell<Result<Library, Diagnostic>>,
    connectors: Box<dyn Connectors>,
    repository: Mutex<Option<Rc<Repository>>>,
}

#[derive(Default)]
pub(crate) struct Watch<'w> {
    pub(crate) cancel: CancellationToken,
    pub(crate) on_progress: Option<&'w dyn Fn(Progress<'_>)>,
}

impl Site {
    /// Does the work on a thread of its own. The receiver hears when that has ended, in whatever way.
    pub(crate) fn spawn(
        options: &Options,
        installation: &Arc<dyn Installation>,
        work: impl AsyncFnOnce(Rc<Self>) + Send + 'static,
    ) -> oneshot::Receiver<()> {
        let (root, context, installation) = (options.root.clone(), options.context.clone(), installation.clone());
        let (runtime, (alive, ended)) = (Handle::current(), oneshot::channel());
        let run = move || {
            let (connectors, plugins, repository) = (installation.connectors(&root), OnceCell::new(), Mutex::default());
            let site = Rc::new(Self { root, context, installation, plugins, connectors, repository });
            runtime.block_on(LocalSet::new().run_until(work(site)));
            drop::<oneshot::Sender<()>>(alive);
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run).expect("the system gives a process its threads");
        ended
    }

    /// Opened anew if its server has gone away meanwhile.
    pub(crate) async fn repository(&self) -> Result<Rc<Repository>> {
        let mut kept = self.repository.lock().await;
        if let Some(open) = kept.take()
            && timeout(PATIENCE, open.is_connected()).await == Ok(true)
        {
            return Ok(kept.insert(open).clone());
        }
        let opened = timeout(PATIENCE, self.installation.repository(&self.root)).await;
        Ok(kept
            .insert(opened.map_err(|_| Refusal::failed("repository", "the repository does not answer"))??.into())
            .clone())
    }

    /// Its sessions that are still running then count as dead.
    pub(crate) async fn close_repository(&self) {
        self.repository.lock().await.take();
    }

    /// The project is read again each time, so a change needs no restart.
    pub(crate) async fn engine<T>(
        &self,
        context: Option<&str>,
        Watch { cancel, on_progress }: Watch<'_>,
        repository: &Repository,
        work: impl AsyncFnOnce(&Engine<'_>) -> Result<T>,
    ) -> Result<T> {
        let (project, environment) = (Project::open(self.root.clone())?, Environment::of(&self.root)?);
        let context = project.settings.context(context.or(self.context.as_deref()))?;
        let mut variables = project.settings.variables(context, &environment)?;
        restore_variables(&project.settings, context, &mut variables, repository).await?;
        let standard = self.plugins.get_or_init(|| self.installation.plugins()).as_ref().map_err(Clone::clone)?;
        let engine = Engine {
            project: &project,
            context: &context.resolved(&variables),
            environment,
            variables,
            plugins: &standard.of_project(&project),
            acts_on_world: true,
            within: Default::default(),
            connectors: &*self.connectors,
            on_progress: on_progress.unwrap_or(&|_| {}),
            cancel,
        };
        Box::pin(work(&engine)).await
    }
}

pub type Answer<T> = BoxFuture<'static, Result<T>>;
type Errand = Box<dyn FnOnce(Rc<Site>) -> LocalBoxFuture<'static, ()> + Send>;

/// It works on all its errands at once, and finishes each even if the caller has left.
pub(crate) struct Desk(mpsc::UnboundedSender<Errand>);

impl Desk {
    pub(crate) fn open(options: &Options, installation: &Arc<dyn Installation>) -> Self {
        let (sender, mut errands) = mpsc::unbounded_channel::<Errand>();
        drop(Site::spawn(options, installation, async move |site| {
            while let Some(errand) = errands.recv().await {
                spawn_local(errand(site.clone()));
            }
        }));
        Self(sender)
    }

    pub(crate) fn call<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Site) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        let (reply, answer) = oneshot::channel();
        self.0.send(Box::new(move |site| async move { drop(reply.send(work(&site).await)) }.boxed_local())).ok();
        answer
            .map(|answer| answer.unwrap_or_else(|_| Err(Refusal::failed("agent", "the agent failed at this request"))))
            .boxed()
    }
}
