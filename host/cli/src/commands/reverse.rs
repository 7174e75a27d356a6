//! `eltra reverse`

use std::process::ExitCode;

use eltra_project::Revision;

use super::{Outcome, with_engine};
use crate::arguments::{Assignments, Global};
use crate::output::{self, visible};

pub(super) async fn reverse(global: &Global, schema: &str, pattern: Option<&str>, rkm: Option<&str>) -> Outcome {
    let (revisions, faults) =
        with_engine(global, &Assignments::default(), async |engine, _| engine.reverse(schema, pattern, rkm).await)
            .await?;
    if global.json {
        output::print_json(&revisions)?;
    } else if revisions.is_empty() && faults.0.is_empty() {
        output::print(format!("`{schema}` has no tables\n"))?;
    } else {
        let lines = revisions.iter().flat_map(|Revision { table, file, status, changes }| {
            [format!("{table}: {status}, in {file}")]
                .into_iter()
                .chain(changes.iter().map(|change| format!("  {change}")))
        });
        output::print(lines.map(|line| visible(&line) + "\n").collect::<String>())?;
    }
    faults.or(ExitCode::SUCCESS)
}
