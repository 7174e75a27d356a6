//! `eltra position`

use std::process::ExitCode;

use eltra_engine::{Position, PositionChange};
use eltra_project::Diagnostic;

use super::{Outcome, with_engine};
use crate::arguments::{Assignments, Global, PositionCommand};
use crate::output::{self, Table};

/// Each command ends by showing the mapping's positions as they now are.
pub(super) async fn run(global: &Global, assignments: &Assignments, command: PositionCommand) -> Outcome {
    let (mapping, change) = match &command {
        PositionCommand::Show { mapping } => (mapping.as_deref(), None),
        PositionCommand::Set { mapping, value } => (Some(mapping.as_str()), Some(PositionChange::Set(value))),
        PositionCommand::Reset { mapping } => (Some(mapping.as_str()), Some(PositionChange::Reset)),
        PositionCommand::Rename { old, new } => (Some(new.as_str()), Some(PositionChange::RenameFrom(old))),
    };
    let positions = with_engine(global, assignments, async |engine, _| {
        if let Some((mapping, change)) = mapping.zip(change)
            && let (0, PositionCommand::Rename { old, .. }) =
                (engine.change_positions(mapping, change).await?, &command)
        {
            let fault = Diagnostic::failed(
                "position",
                format!("`{old}` has no position for the source and the target of `{mapping}`"),
            );
            return Err(fault.with_fix("`eltra position show` lists them").into());
        }
        engine.positions(mapping).await
    })
    .await?;
    if global.json {
        output::print_json(&positions)?;
    } else if positions.is_empty() {
        output::print("no position is stored\n")?;
    } else {
        let row = |Position { mapping, mark, source, target, saved, .. }| {
            vec![mapping, mark.unwrap_or_default(), source, target, saved]
        };
        output::print(
            Table::new(["mapping", "mark", "source", "target", "saved (UTC)"]).lines(positions.into_iter().map(row)),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
