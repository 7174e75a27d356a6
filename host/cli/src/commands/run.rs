//! `eltra run`

use std::process::ExitCode;

use eltra_engine::Report;
use eltra_repository::Status;

use super::{Outcome, open_repository, session, with_engine};
use crate::arguments::{Assignments, Global};
use crate::output;

pub(super) async fn run(global: &Global, assignments: &Assignments, name: &str) -> Outcome {
    let Report { session, fault } = with_engine(global, assignments, async |engine, _| {
        let repository = open_repository(&engine.project.root).await?;
        let report = engine.run(name, &repository).await;
        // What it holds is written already.
        repository.close().await.ok();
        report
    })
    .await?;
    let printed = if global.json { output::print_json(&session) } else { output::print(session::summary(&session)) };
    if let (Status::Error, Some(fault)) = (session.outcome.status, &fault) {
        return Err(fault.clone().into());
    }
    // The load is done, and a status of failure would have it run again.
    fault.iter().chain(&printed.err()).for_each(output::warn);
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn simulate(global: &Global, assignments: &Assignments, name: &str) -> Outcome {
    let script = with_engine(global, assignments, async |engine, _| engine.simulate(name).await).await?;
    if global.json {
        output::print_json(&script)?;
    } else {
        let statements =
            script.iter().map(|statement| format!("-- {}\n{};\n", output::visible(&statement.name), statement.sql));
        output::print(statements.collect::<Vec<_>>().join("\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}
