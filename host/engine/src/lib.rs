//! Runs mappings, procedures, packages and plans. For a mapping, it gathers what a knowledge module needs to know, and carries
//! out the tasks that the module plans.
//!
//! Start at [`Engine::run`], and read `load/mod.rs` for the way of one mapping. [`Engine::simulate`] and [`Engine::check`]
//! take the same way and run no task, so the SQL that a user reviews is the SQL that runs.
//!
//! The engine holds no strategy and knows no technology by name. Modules decide how rows land, and connectors say how
//! their SQL is spelt.

mod account;
mod audit;
mod call;
mod check;
mod control;
mod copy;
mod feed;
mod for_each;
mod incremental;
mod independence;
mod inspect;
mod job;
mod journal;
mod kept;
mod launch;
mod lineage;
mod load;
mod modules;
mod package;
mod parts;
mod plan;
mod procedure;
mod query;
mod queue;
mod restart;
mod reverse;
mod runner;
mod scenario;
mod select;
mod servers;
mod session;
mod spool;
mod state;
mod tool;
mod trial;
mod uses;

pub use call::Call;
pub use copy::{Copying, End, Existing};
use eltra_plugins::Library;
use eltra_project::{Context, Diagnostic, Environment, Project, Variables};
pub use incremental::{Position, PositionChange};
pub use inspect::{Grid, Parameter, PlanOutline};
pub use journal::{JournalStatus, SubscriberStatus};
pub use lineage::{Edge, Lineage};
pub use query::RowHandler;
pub use queue::Prepared;
pub use runner::{Progress, Statement};
pub use scenario::{Bundle, find_scenario};
pub use servers::Connectors;
pub use session::Report;
pub use state::{restore_variables, store_variable};
use tokio_util::sync::CancellationToken;
pub use trial::Verdict;

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// A project in one context, with the means to run it.
#[derive(Clone)]
pub struct Engine<'a> {
    pub project: &'a Project,
    /// [Resolved](Context::resolved) with `variables`.
    pub context: &'a Context,
    pub environment: Environment,
    pub variables: Variables,
    pub plugins: &'a Library,
    /// Whether tools are run. A test leaves them out, since no scratch copy stands between them and the world.
    pub acts_on_world: bool,
    pub within: Within,
    pub connectors: &'a dyn Connectors,
    pub on_progress: &'a dyn Fn(Progress<'_>),
    /// Stops the running statement and rolls back, unless the commit has begun.
    pub cancel: CancellationToken,
}

/// Where in a larger run an engine is. One that is made from outside starts with the default.
#[derive(Clone, Default)]
pub struct Within {
    /// The step of a package that came before the running one.
    previous: Option<std::rc::Rc<eltra_repository::Step>>,
    launcher: Option<launch::Launcher>,
    /// Under a restart, what the operator says of each commit that no server can tell of.
    assumes_committed: Option<bool>,
    /// Held by a procedure that writes on several servers. Two such could each wait for what the other has locked, and no server would know.
    crossing: std::rc::Rc<tokio::sync::Mutex<()>>,
    /// The journals that the plans around it read together, the innermost last.
    journals: Vec<std::rc::Rc<journal::Set>>,
    /// The agent that this process is.
    agent: Option<String>,
    /// The name and the version of the scenario whose files are the project's.
    scenario: Option<(String, String)>,
}

impl Engine<'_> {
    /// The context as it is under other values.
    fn context_with(&self, variables: &Variables) -> Result<Context> {
        Ok(self.project.settings.context(Some(&self.context.name))?.resolved(variables))
    }

    fn within<'b>(&'b self, context: &'b Context, variables: Variables) -> Engine<'b> {
        Engine { context, variables, ..self.clone() }
    }
}
