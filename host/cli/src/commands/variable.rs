//! `eltra variable`

use std::process::ExitCode;

use eltra_engine::{Engine, store_variable};
use eltra_project::{Diagnostic, Environment, Faults, Project, Variables};
use eltra_repository::{Repository, Stored};
use eltra_sql::Value;
use serde::Serialize;

use super::run::as_session;
use super::{Outcome, starting_variables, unreadable_repository, with_repository};
use crate::arguments::{Global, VariableCommand};
use crate::output::{self, Table};

#[derive(Serialize)]
struct Shown<'a> {
    name: &'a str,
    r#type: &'static str,
    /// `None` where it has none, or is NULL.
    value: Option<String>,
}

/// A command that changes a variable ends by showing it.
pub(super) async fn run(global: &Global, command: VariableCommand) -> Outcome {
    let project = Project::open(Project::find(global.project.as_deref())?)?;
    let (settings, environment) = (&project.settings, Environment::of(&project.root)?);
    let context = settings.context(global.context.as_deref())?;
    match &command {
        VariableCommand::List => show(global, &starting_variables(&project, context, &environment).await?, None),
        VariableCommand::History { name, limit } => {
            settings.declaration(name)?;
            let read = async |repository: &Repository| {
                repository.values(&context.name, name, *limit).await.map_err(unreadable_repository)
            };
            history(global, with_repository(&project.root, read).await?)
        }
        VariableCommand::Refresh { name, assignments } => {
            let refresh = async |engine: &Engine<'_>, repository: &Repository| engine.refresh(name, repository).await;
            let (report, variables) = as_session(global, assignments, refresh).await?;
            Faults(report.errors).or(())?;
            show(global, &variables, Some(name))
        }
        VariableCommand::Set { name, value } => {
            if settings.declaration(name)?.history.is_none() {
                let fault =
                    Diagnostic::invalid("invalid-variable", format!("`{name}` keeps no value between sessions"));
                return Err(fault.with_fix("give it `history = \"latest\"`, or pass --var to the run").into());
            }
            let mut variables = settings.variables(context, &environment)?;
            variables.assign(&format!("{name}={value}"))?;
            let store =
                async |repository: &Repository| store_variable(settings, context, (name, &variables), repository).await;
            with_repository(&project.root, store).await?;
            show(global, &variables, Some(name))
        }
        VariableCommand::Reset { name } => {
            settings.declaration(name)?;
            let forget = async |repository: &Repository| {
                repository.forget_values(&context.name, name).await.map_err(unreadable_repository)
            };
            with_repository(&project.root, forget).await?;
            show(global, &settings.variables(context, &environment)?, Some(name))
        }
    }
}

fn show(global: &Global, variables: &Variables, only: Option<&str>) -> Outcome {
    let shown = variables.names().filter(|name| only.is_none_or(|only| only == *name)).filter_map(|name| {
        let variable = variables.declared(name).ok()?;
        let value = variable.value.as_ref().filter(|value| **value != Value::Null);
        let value = value.map(|value| if variable.secret { "***".into() } else { value.to_string() });
        Some(Shown { name, r#type: variable.kind.word(), value })
    });
    if global.json {
        output::print_json(&shown.collect::<Vec<_>>())?;
    } else {
        let row = |shown: Shown<'_>| vec![shown.name.into(), shown.r#type.into(), shown.value.unwrap_or_default()];
        output::print(Table::new(["name", "type", "value"]).lines(shown.map(row)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn history(global: &Global, values: Vec<Stored>) -> Outcome {
    if global.json {
        output::print_json(&values)?;
    } else {
        let row = |Stored { value, saved }| vec![output::to_the_second(saved), value.unwrap_or_default()];
        output::print(Table::new(["saved (UTC)", "value"]).lines(values.into_iter().map(row)))?;
    }
    Ok(ExitCode::SUCCESS)
}
