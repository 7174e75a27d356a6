//! `eltra plugin`

mod info;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use eltra_engine::Engine;
use eltra_plugins::{Installed, Language, Library, Request, Start};
use eltra_project::{Diagnostic, Faults, Grant, Project, SETTINGS_FILE};
use serde_json::json;

pub(super) use self::info::reference;
use super::{Outcome, open_project, standard_plugins, with_project};
use crate::arguments::{Assignments, Global, PluginCommand, Starter, Tests};
use crate::output::{self, Table};

/// Only scratch copies of these places are ever made.
const TEST_SETTINGS: &str = "servers.folder.url = 'file:data'
[contexts.test]
files = 'folder'
src = { server = 'database', schema = 'eltra_src' }
dw = { server = 'database', schema = 'eltra_dw' }";

pub(super) async fn run(global: &Global, command: PluginCommand) -> Outcome {
    let standard = standard_plugins()?;
    match command {
        PluginCommand::New { directory, language, kind, from } => {
            let language = match language {
                Some(Starter::Python) => Language::Python,
                Some(Starter::Rust) => Language::Rust,
                None if kind == "tool" => Language::Rust,
                Some(Starter::Template) | None => Language::Template,
            };
            let start = from.as_deref().map_or(Start::Blank(language, &kind), Start::CopyOf);
            eltra_plugins::scaffold(&directory, start, &standard).await?;
            say(
                global,
                format!("Created {0}. Build it with `eltra plugin build {0}`.", directory.display()),
                json!({ "directory": directory }),
            )?;
        }
        PluginCommand::Build { directory, output, sign } => {
            let (name, bytes) = eltra_plugins::build(&directory, &standard)?;
            let (bytes, path) = (signed(bytes, sign)?, output.unwrap_or(directory.join(format!("{name}.wasm"))));
            eltra_project::save(&path, &bytes)?;
            say(
                global,
                format!("Built {}", path.display()),
                json!({ "name": name, "file": path, "digest": eltra_plugins::digest(&bytes) }),
            )?;
        }
        PluginCommand::Test { directory, on, allow, junit } => {
            return test(global, &directory, (on, grants(&allow)?), &Tests { junit, names: Vec::new() }, &standard)
                .await;
        }
        PluginCommand::Install { source, allow, digest } => {
            let project = open_project(global)?;
            let library = standard.of_project(&project);
            let Some(source) = &source else {
                library.restore().await?;
                return list(global, &project, &library);
            };
            let request = Request { source, allowed: &grants(&allow)?, digest: digest.as_deref() };
            report(global, &library.install(&project.settings, request).await?)?;
        }
        PluginCommand::List => {
            let project = open_project(global)?;
            return list(global, &project, &standard.of_project(&project));
        }
        PluginCommand::Info { source } => info::show(global, &standard, &source).await?,
        PluginCommand::Remove { name } => {
            let project = open_project(global)?;
            standard.of_project(&project).remove(&project.settings, &name)?;
            say(global, format!("Removed {name}"), json!({ "name": name }))?;
        }
        PluginCommand::Push { file, address, sign, force } => {
            let bytes = signed(eltra_plugins::read(&file)?, sign)?;
            let description = standard.describe(&bytes).await?;
            let (address, digest) =
                (eltra_plugins::push(&bytes, &description, &address, force).await?, description.entry.digest);
            say(
                global,
                format!("Pushed {address}, a file with the digest {digest}"),
                json!({ "address": address, "digest": digest }),
            )?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn say(global: &Global, line: String, object: serde_json::Value) -> Result<(), Diagnostic> {
    if global.json { output::print_json(&object) } else { output::print(output::visible(&line) + "\n") }
}

fn signed(bytes: Vec<u8>, key: Option<PathBuf>) -> Result<Vec<u8>, Diagnostic> {
    key.map_or(Ok(bytes.clone()), |key| eltra_plugins::sign(&bytes, &key))
}

fn grants(written: &[String]) -> Result<Vec<Grant>, Diagnostic> {
    written.iter().map(|grant| grant.parse()).collect()
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn report(global: &Global, installed: &Installed) -> Result<(), Diagnostic> {
    let (Installed { entry, grants, replaced }, lacks) = (installed, installed.lacks());
    if !lacks.is_empty() {
        let flags: Vec<String> = lacks.iter().map(|grant| grant.flag()).collect();
        let open = lacks
            .iter()
            .any(|grant| grant.is_open())
            .then_some("in place of DIR or SCHEMA, name the one that it may use");
        let warning =
            Diagnostic::failed(Grant::MISSING, format!("it asks for {}, and will be refused that", listed(lacks)));
        let warning = open.into_iter().fold(warning, Diagnostic::with_note);
        output::warn(&warning.with_fix(format!(
            "if you trust it: eltra plugin install {} {}",
            entry.name,
            flags.join(" ")
        )));
    }
    let replaced = replaced.as_ref().map(|old| format!(" in place of {old}")).unwrap_or_default();
    let granted = if grants.is_empty() { String::new() } else { format!("; allowed: {}", listed(grants)) };
    let line = format!(
        "Installed {} {}{replaced}: {}{granted}",
        entry.name,
        entry.version,
        listed(entry.modules.iter().chain(&entry.tools))
    );
    say(global, line, info::object(entry, grants))
}

fn list(global: &Global, project: &Project, library: &Library) -> Outcome {
    let all = library.entries()?.map(|entry| (entry, project.settings.grants_of(&entry.name)));
    if global.json {
        output::print_json(&all.map(|(entry, grants)| info::object(entry, grants)).collect::<Vec<_>>())?;
    } else {
        let rows = all.map(|(entry, grants)| {
            vec![
                entry.name.clone(),
                entry.version.clone(),
                listed(entry.modules.iter().chain(&entry.tools)),
                listed(grants),
            ]
        });
        output::print(Table::new(["name", "version", "holds", "allowed"]).lines(rows))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The plugin's folder is the project. Unless it has settings of its own, it gets these.
async fn test(
    global: &Global,
    folder: &Path,
    (on, grants): (Option<String>, Vec<Grant>),
    tests: &Tests,
    standard: &Library,
) -> Outcome {
    let (name, bytes) = eltra_plugins::build(folder, standard)?;
    let entry = standard.describe(&bytes).await?.entry;
    standard.refuse_shadows(&entry, &[]).await?;
    let root = std::path::absolute(folder).unwrap_or(folder.into());
    let settings =
        format!("servers.database.url = {}\n{TEST_SETTINGS}", json!(on.as_deref().unwrap_or("sqlite:unused.db")));
    let has_own = root.join(SETTINGS_FILE).exists() && on.is_none();
    let mut project = Project::over_disk(root, (!has_own).then(|| (SETTINGS_FILE.into(), settings)))?;
    project.settings.grants.entry(name).or_default().extend(grants);
    with_project(
        project,
        global.context.as_deref(),
        &Assignments::default(),
        async |engine, bar| -> Result<_, Faults> {
            let plugins = &standard.with_only(vec![(entry, bytes)]);
            super::test::test(global, &Engine { plugins, ..engine.clone() }, bar, tests).await
        },
    )
    .await
}
