//! `eltra run`, `eltra tool` and `eltra audit`

use std::process::ExitCode;

use eltra_engine::{Call, Engine, Report, Statement};
use eltra_project::{Diagnostic, Faults};
use eltra_repository::{Repository, Session};

use super::{Outcome, session, with_engine, with_repository};
use crate::arguments::{Assignments, Global};
use crate::output;

pub(super) async fn run(global: &Global, call: Call<'_>) -> Outcome {
    let run = async |engine: &Engine<'_>, repository: &Repository| engine.run(call, repository).await;
    let report = as_session(global, &Assignments::default(), run).await?;
    conclude(global, report, session::summary)
}

pub(super) async fn tool(global: &Global, assignments: &Assignments, line: &str) -> Outcome {
    let report =
        as_session(global, assignments, async |engine, repository| engine.tool(line, repository).await).await?;
    conclude(global, report, session::summary)
}

/// Prints the report, as JSON or as `summary` has it.
pub(super) fn conclude(
    global: &Global,
    Report { session, errors, warnings }: Report,
    summary: fn(&Session) -> String,
) -> Outcome {
    let printed = if global.json { output::print_json(&session) } else { output::print(summary(&session)) };
    // Where the load is done, a status of failure would have it run again.
    warnings.iter().chain(printed.err().iter().filter(|_| errors.is_empty())).for_each(output::warn);
    Faults(errors).or(ExitCode::SUCCESS)
}

pub(super) async fn audit(global: &Global, assignments: &Assignments, tables: &str) -> Outcome {
    let Report { session, errors, .. } =
        as_session(global, assignments, async |engine, repository| engine.audit(tables, repository).await).await?;
    if global.json {
        output::print_json(&session)?;
    } else {
        let lines = session
            .steps
            .iter()
            .map(|step| format!("{}: {}", step.name, step.outcome.message.as_deref().unwrap_or("ok")));
        output::print(lines.map(|line| output::visible(&line) + "\n").collect::<String>())?;
    }
    Faults(errors).or(if session.outcome.counts.errors > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

pub(super) async fn as_session<T>(
    global: &Global,
    assignments: &Assignments,
    work: impl AsyncFnOnce(&Engine<'_>, &Repository) -> Result<T, Faults>,
) -> Result<T, Faults> {
    with_engine(global, assignments, async |engine, _| {
        with_repository(&engine.project.root, async |repository| work(engine, repository).await).await
    })
    .await
}

pub(super) async fn simulate(global: &Global, call: Call<'_>) -> Outcome {
    let script = with_engine(global, &Assignments::default(), async |engine, _| engine.simulate(call).await).await?;
    print_script(global, &script)?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn print_script(global: &Global, script: &[Statement]) -> Result<(), Diagnostic> {
    let statements =
        script.iter().map(|statement| format!("-- {}\n{};\n", output::visible(&statement.name), statement.sql));
    if global.json { output::print_json(&script) } else { output::print(statements.collect::<Vec<_>>().join("\n")) }
}
