//! One file for each command, and here what they share.

mod agent;
mod connector;
mod copy;
mod generate;
mod import;
mod init;
mod journal;
mod lineage;
mod plugin;
mod position;
mod remote;
mod reverse;
mod run;
mod scenario;
mod sequence;
mod session;
mod sql;
mod test;
mod user;
mod variable;

use std::path::Path;
use std::process::ExitCode;

use eltra_engine::{Engine, restore_variables};
use eltra_plugins::{Library, Standard};
use eltra_project::{Context, Diagnostic, Environment, Faults, Project, Variables};
use eltra_repository::Repository;

use crate::arguments::{Arguments, Assignments, Command, Global, ImportCommand, ScheduleCommand};
use crate::connectors::Connectors;
use crate::progress::Bar;
use crate::{output, signals};

const STANDARD: Standard = Standard {
    modules: include_bytes!("../../../../kms-wasm/standard.wasm"),
    tools: include_bytes!("../../../../kms-wasm/tools.wasm"),
    template: include_bytes!("../../../../kms-wasm/template.wasm"),
};
const REPOSITORY_FOLDER: &str = ".eltra";

type Outcome = Result<ExitCode, Faults>;

pub(crate) async fn run(Arguments { global, command }: Arguments) -> Outcome {
    if let Some(url) = &global.agent {
        return remote::run(&global, url, command).await;
    }
    match command {
        Command::Agent(options) => agent::serve(global, options).await,
        Command::Schedule(ScheduleCommand::List) => agent::schedules(&global).await,
        Command::User(command) => user::user(&global, command).await,
        Command::Token(command) => user::token(&global, command).await,
        Command::Activity { limit } => user::activity(&global, limit).await,
        Command::Init { directory } => init::init(directory.or(global.project).as_deref().unwrap_or(Path::new("."))),
        Command::Import(ImportCommand::Odi { paths, output }) => import::odi(&global, &paths, &output).await,
        Command::Generate(command) => generate::run(&global, command).await,
        Command::Check { offline, assignments } => check(&global, &assignments, offline).await,
        Command::Run { name, how } if how.simulate => run::simulate(&global, how.call(&name)).await,
        Command::Run { name, how } => run::run(&global, how.call(&name)).await,
        Command::Tool { line, assignments } => run::tool(&global, &assignments, &line).await,
        Command::Variable(command) => variable::run(&global, command).await,
        Command::Sequence(command) => sequence::run(&global, command).await,
        Command::Copy(arguments) => copy::copy(&global, *arguments).await,
        Command::Reverse { schema, pattern, rkm } => {
            reverse::reverse(&global, &schema, pattern.as_deref(), rkm.as_deref()).await
        }
        Command::Test(tests) => {
            with_engine(&global, &Assignments::default(), async |engine, bar| {
                test::test(&global, engine, bar, &tests).await
            })
            .await
        }
        Command::Journal(command) => journal::run(&global, command).await,
        Command::Plugin(command) => plugin::run(&global, command).await,
        Command::Audit { tables, assignments } => run::audit(&global, &assignments, &tables).await,
        Command::Position { command, assignments } => position::run(&global, &assignments, command).await,
        Command::Sql { schema, query, assignments } => sql::sql(&global, &assignments, &schema, &query).await,
        Command::Scenario(command) => scenario::run(&global, command).await,
        Command::Startscen(arguments) => scenario::startscen(global, arguments).await,
        Command::Lineage(wanted) => lineage::show(&global, wanted).await,
        Command::Session(command) => session::run(&global, command).await,
        Command::Connector(command) => connector::run(&global, command).await,
    }
}

async fn check(global: &Global, assignments: &Assignments, offline: bool) -> Outcome {
    let checked = with_engine(global, assignments, async |engine, _| {
        let mut faults = engine.check(!offline).await;
        if !offline && !engine.project.settings.schedules.is_empty() {
            let check =
                async |repository: &Repository| Ok::<_, Faults>(eltra_agent::check_schedules(engine, repository).await);
            faults.0.extend(with_repository(&engine.project.root, check).await.unwrap_or_else(|faults| faults).0);
        }
        faults.or(engine.project.object_names().count())
    });
    match (checked.await, global.json) {
        (result, true) => {
            let faults = result.err().unwrap_or_default();
            output::print_json(&faults.0)?;
            return Ok(output::exit_status(&faults));
        }
        (Ok(1), false) => output::print("no faults in 1 object\n")?,
        (count, false) => output::print(format!("no faults in {} objects\n", count?))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Opens the project, and hands `work` its engine and the progress bar, which is gone afterwards.
async fn with_engine<T>(
    global: &Global,
    assignments: &Assignments,
    work: impl AsyncFnOnce(&Engine<'_>, &Bar) -> Result<T, Faults>,
) -> Result<T, Faults> {
    with_project(open_project(global)?, global.context.as_deref(), assignments, work).await
}

fn open_project(global: &Global) -> Result<Project, Faults> {
    Project::open(Project::find(global.project.as_deref())?)
}

async fn with_project<T>(
    project: Project,
    context: Option<&str>,
    assignments: &Assignments,
    work: impl AsyncFnOnce(&Engine<'_>, &Bar) -> Result<T, Faults>,
) -> Result<T, Faults> {
    let (cancel, bar) = (signals::cancellation(), Bar::new());
    let (context, environment) = (project.settings.context(context)?, Environment::of(&project.root)?);
    let mut variables = starting_variables(&project, context, &environment).await?;
    assignments.variables.iter().try_for_each(|assignment| variables.assign(assignment))?;
    let engine = Engine {
        project: &project,
        context: &context.resolved(&variables),
        environment,
        variables,
        plugins: &standard_plugins()?.of_project(&project),
        acts_on_world: true,
        within: Default::default(),
        connectors: &Connectors::new(&project.root),
        on_progress: &|progress| bar.show(progress),
        cancel,
    };
    work(&engine, &bar).await
}

/// The defaults, and over them what the repository has stored. No repository is made for this.
async fn starting_variables(
    project: &Project,
    context: &Context,
    environment: &Environment,
) -> Result<Variables, Diagnostic> {
    let mut variables = project.settings.variables(context, environment)?;
    let has_history = project.settings.declarations.iter().any(|variable| variable.history.is_some());
    if has_history && (project.settings.repository.is_some() || project.root.join(REPOSITORY_FOLDER).exists()) {
        let restore = async |repository: &Repository| {
            restore_variables(&project.settings, context, &mut variables, repository).await
        };
        with_repository(&project.root, restore).await?;
    }
    Ok(variables)
}

fn standard_plugins() -> Result<Library, Diagnostic> {
    Library::new(STANDARD, dirs::cache_dir().map(|cache| cache.join("eltra/compiled")))
}

async fn with_repository<T, E: From<Diagnostic>>(
    project: &Path,
    work: impl AsyncFnOnce(&Repository) -> Result<T, E>,
) -> Result<T, E> {
    let repository = open_repository(project).await?;
    let result = work(&repository).await;
    // What it holds is written already.
    repository.close().await.ok();
    result
}

async fn open_repository(root: &Path) -> Result<Repository, Diagnostic> {
    let settings = Project::settings_at(root).map_err(|mut faults| faults.0.swap_remove(0))?;
    let Some(server) = settings.repository else {
        return Repository::open(&root.join(REPOSITORY_FOLDER))
            .await
            .map_err(|error| unreadable_repository(error).with_note(format!("it is in {REPOSITORY_FOLDER}")));
    };
    let address = server.address(&Environment::of(root)?)?;
    let opened = match address.scheme.as_str() {
        "postgres" | "postgresql" => Repository::connect(&address.url, address.password.as_deref()).await,
        "sqlite" => {
            Repository::open_file(
                &eltra_connector::Server { url: address.url, directory: root.into(), ..Default::default() }.path(),
            )
            .await
        }
        _ => {
            return Err(
                Diagnostic::invalid("invalid-url", "a repository is on PostgreSQL or SQLite").at(&server.url.span)
            );
        }
    };
    opened.map_err(|error| unreadable_repository(error).redacted(address.password.as_slice()))
}

fn unreadable_repository(error: eltra_repository::Error) -> Diagnostic {
    Diagnostic::failed("repository", format!("cannot use the repository: {error}"))
}
