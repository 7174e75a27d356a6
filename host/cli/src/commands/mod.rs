//! One file for each command, and here what they share.

mod connector;
mod copy;
mod init;
mod position;
mod reverse;
mod run;
mod session;
mod sql;

use std::path::Path;
use std::process::ExitCode;

use eltra_engine::Engine;
use eltra_project::{Diagnostic, Environment, Faults, Project};
use eltra_repository::Repository;
use eltra_sandbox::{Limits, Plugin, Sandbox};

use crate::arguments::{Arguments, Assignments, Command, Global};
use crate::connectors::Connectors;
use crate::progress::Bar;
use crate::{output, signals};

const STANDARD_MODULES: &[u8] = include_bytes!("../../../../kms-wasm/standard.wasm");
const REPOSITORY_FOLDER: &str = ".eltra";

type Outcome = Result<ExitCode, Faults>;

pub(crate) async fn run(Arguments { global, command }: Arguments) -> Outcome {
    match command {
        Command::Init { directory } => init::init(directory.or(global.project).as_deref().unwrap_or(Path::new("."))),
        Command::Check { offline, assignments } => check(&global, &assignments, offline).await,
        Command::Run { name, assignments, full, simulate: false } => run::run(&global, &assignments, &name, full).await,
        Command::Run { name, assignments, full, simulate: true } => {
            run::simulate(&global, &assignments, &name, full).await
        }
        Command::Copy(arguments) => copy::copy(&global, *arguments).await,
        Command::Reverse { schema, pattern } => reverse::reverse(&global, &schema, pattern.as_deref()).await,
        Command::Audit { tables, assignments } => run::audit(&global, &assignments, &tables).await,
        Command::Position { command, assignments } => position::run(&global, &assignments, command).await,
        Command::Sql { schema, query, assignments } => sql::sql(&global, &assignments, &schema, &query).await,
        Command::Session(command) => session::run(&global, command).await,
        Command::Connector(command) => connector::run(&global, command).await,
    }
}

async fn check(global: &Global, assignments: &Assignments, offline: bool) -> Outcome {
    let checked = with_engine(global, assignments, async |engine, _| {
        engine.check(!offline).await.or(engine.project.mapping_names().count())
    });
    match (checked.await, global.json) {
        (result, true) => {
            let faults = result.err().unwrap_or_default();
            output::print_json(&faults.0)?;
            return Ok(output::exit_status(&faults));
        }
        (Ok(1), false) => output::print("no faults in 1 mapping\n")?,
        (count, false) => output::print(format!("no faults in {} mappings\n", count?))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Opens the project, and hands `work` its engine and the progress bar, which is gone afterwards.
async fn with_engine<T>(
    global: &Global,
    assignments: &Assignments,
    work: impl AsyncFnOnce(&Engine<'_>, &Bar) -> Result<T, Faults>,
) -> Result<T, Faults> {
    let project = Project::open(Project::find(global.project.as_deref())?)?;
    with_project(project, global.context.as_deref(), assignments, work).await
}

async fn with_project<T>(
    project: Project,
    context: Option<&str>,
    assignments: &Assignments,
    work: impl AsyncFnOnce(&Engine<'_>, &Bar) -> Result<T, Faults>,
) -> Result<T, Faults> {
    let (cancel, bar) = (signals::cancellation(), Bar::new());
    let (context, environment) = (project.settings.context(context)?, Environment::of(&project.root)?);
    let mut variables = project.settings.variables(context, &environment)?;
    assignments.variables.iter().try_for_each(|assignment| variables.assign(assignment))?;
    let engine = Engine {
        project: &project,
        context,
        environment,
        variables,
        plugins: &[standard_modules().await?],
        connectors: &Connectors::new(&project.root),
        on_progress: &|progress| bar.show(progress),
        cancel,
    };
    work(&engine, &bar).await
}

async fn standard_modules() -> Result<Plugin, Diagnostic> {
    let cache = dirs::cache_dir().map(|cache| cache.join("eltra/compiled"));
    let loaded = async { Sandbox::new(cache, Limits::default())?.load(STANDARD_MODULES).await };
    loaded.await.map_err(|error| Diagnostic::failed("plugin", format!("cannot load the standard modules: {error}")))
}

async fn open_repository(project: &Path) -> Result<Repository, Diagnostic> {
    Repository::open(&project.join(REPOSITORY_FOLDER)).await.map_err(unreadable_repository)
}

fn unreadable_repository(error: eltra_repository::Error) -> Diagnostic {
    Diagnostic::failed("repository", format!("cannot use the repository in {REPOSITORY_FOLDER}: {error}"))
}
