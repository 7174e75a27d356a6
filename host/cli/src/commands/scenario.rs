//! `eltra scenario` and `eltra startscen`

use std::process::ExitCode;

use eltra_engine::{Bundle, Call, Engine, find_scenario};
use eltra_project::{Diagnostic, Faults, Project};
use eltra_repository::{Repository, Scenario, Shelved};
use serde_json::json;

use super::run::{as_session, conclude, print_script};
use super::{Outcome, session, standard_plugins, unreadable_repository, with_repository};
use crate::arguments::{Assignments, Global, ScenarioCommand, StartScen};
use crate::output::{self, Table, visible};

/// Those of ODI's launcher that have nothing to act on here.
const IDLE_OPTIONS: [&str; 5] = ["KEYWORDS", "NAME", "INSTANCE", "V", "LOG_LEVEL"];

pub(super) async fn run(global: &Global, command: ScenarioCommand) -> Outcome {
    let (root, none) = (&Project::find(global.project.as_deref())?, &Assignments::default());
    match command {
        ScenarioCommand::Generate { names, all, version } => {
            let generate = async |engine: &Engine<'_>, repository: &Repository| {
                let names = if all { engine.runnable_names() } else { names.iter().map(String::as_str).collect() };
                engine.generate(&names, version.as_deref(), repository).await
            };
            report(global, &as_session(global, none, generate).await?)?;
        }
        ScenarioCommand::Import { files, version } => {
            let (plugins, mut faults, mut stored) = (standard_plugins()?, Faults::default(), Vec::new());
            let import = async |repository: &Repository| {
                for file in &files {
                    stored.extend(
                        faults.keep(Engine::import(root, &plugins, (file, version.as_deref()), repository).await),
                    );
                }
                Ok::<_, Faults>(())
            };
            with_repository(root, import).await?;
            report(global, &stored)?;
            faults.or(())?;
        }
        ScenarioCommand::List { name, version } => {
            let list = async |repository: &Repository| {
                Ok::<_, Faults>(repository.scenarios(name.as_deref()).await.map_err(unreadable_repository)?)
            };
            let mut all = with_repository(root, list).await?;
            all.retain(|own| version.as_deref().is_none_or(|version| own.version == Scenario::spell_version(version)));
            let row = |own: &Scenario| {
                vec![
                    own.name.clone(),
                    own.version.clone(),
                    output::to_the_second(own.created),
                    format!("{:.19}", own.digest),
                ]
            };
            if global.json {
                output::print_json(&all)
            } else {
                output::print(Table::new(["name", "version", "stored (UTC)", "digest"]).lines(all.iter().map(row)))
            }?;
        }
        ScenarioCommand::Export { name, version, output } => {
            let export = async |repository: &Repository| {
                let Scenario { name, version, .. } = find_scenario(&name, version.as_deref(), repository).await?;
                let path = output.unwrap_or_else(|| format!("{}-{version}.scen", name.replace('/', "_")).into());
                eltra_project::save(
                    &path,
                    Bundle::load(&name, Some(&version), repository).await?.export(&version).as_bytes(),
                )?;
                Ok::<_, Faults>((name, version, path))
            };
            let (name, version, path) = with_repository(root, export).await?;
            match global.json {
                true => output::print_json(&json!({ "name": name, "version": version, "file": path })),
                false => output::print(visible(&format!("Exported {name} {version} to {}", path.display())) + "\n"),
            }?;
        }
        ScenarioCommand::Run { detach: true, .. } => {
            return Err(Diagnostic::invalid("usage", "`--detach` needs an `--agent` to leave the session with").into());
        }
        ScenarioCommand::Run { name, version, how, .. } => {
            let (call, version) = (how.call(&name), version.as_deref());
            if !how.simulate {
                return start(global, call, version).await;
            }
            print_script(
                global,
                &as_session(global, none, async |engine, repository| {
                    engine.simulate_scenario(call, version, repository).await
                })
                .await?,
            )?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn startscen(
    global: Global,
    StartScen { name, version, context_code, options }: StartScen,
) -> Outcome {
    let (assignments, title) = launcher_options(&options)?;
    let call = Call { assignments: &assignments, title, ..Call::new(&name) };
    start(&Global { context: Some(context_code), ..global }, call, Some(&version)).await
}

/// The assignments, and the session's name.
pub(super) fn launcher_options(options: &[String]) -> Result<(Vec<String>, Option<&str>), Faults> {
    let (mut assignments, mut title) = (Vec::new(), None);
    for option in options {
        match option.split_once('=') {
            Some((key, value)) if let Some((_, variable)) = key.split_once('.') => {
                assignments.push(format!("{variable}={value}"))
            }
            Some((key, value)) if key.eq_ignore_ascii_case("SESSION_NAME") => title = Some(value),
            Some((key, _)) if IDLE_OPTIONS.contains(&key.to_uppercase().as_str()) => {}
            None if option.parse::<u8>().is_ok() => {}
            other => {
                let fault = Diagnostic::invalid(
                    "usage",
                    format!("startscen has no option `{}`", other.map_or("without `=`", |(key, _)| key)),
                );
                return Err(fault.with_fix("write a variable as -PROJECT.NAME=value").into());
            }
        }
    }
    Ok((assignments, title))
}

async fn start(global: &Global, call: Call<'_>, version: Option<&str>) -> Outcome {
    let run = async |engine: &Engine<'_>, repository: &Repository| engine.run_scenario(call, version, repository).await;
    conclude(global, as_session(global, &Assignments::default(), run).await?, session::summary)
}

fn report(global: &Global, all: &[(Scenario, Shelved)]) -> Result<(), Diagnostic> {
    if global.json {
        let object = |(own, shelved): &(Scenario, Shelved)| json!({ "name": own.name, "version": own.version, "digest": own.digest, "status": shelved });
        return output::print_json(&all.iter().map(object).collect::<Vec<_>>());
    }
    let line = |(own, shelved): &(Scenario, Shelved)| {
        format!(
            "{} {}: {}\n",
            visible(&own.name),
            own.version,
            if *shelved == Shelved::New { "new" } else { "unchanged" }
        )
    };
    output::print(all.iter().map(line).collect::<String>())
}
