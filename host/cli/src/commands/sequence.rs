//! `eltra sequence`

use std::process::ExitCode;

use eltra_project::{Diagnostic, Keeper, Project, Sequence};
use eltra_repository::Repository;
use serde::Serialize;

use super::{Outcome, unreadable_repository, with_repository};
use crate::arguments::{Global, SequenceCommand};
use crate::output::{self, Table};

#[derive(Serialize)]
struct Shown<'a> {
    name: &'a str,
    /// `None` where a database counts.
    next: Option<i64>,
}

pub(super) async fn run(global: &Global, command: SequenceCommand) -> Outcome {
    let project = Project::open(Project::find(global.project.as_deref())?)?;
    let (sequences, context) =
        (&project.settings.sequences, &project.settings.context(global.context.as_deref())?.name);
    let start =
        |sequence: &Sequence| if let Keeper::Repository { start, .. } = sequence.keeper { Some(start) } else { None };
    let counted = || sequences.iter().filter(|sequence| start(sequence).is_some()).map(|sequence| &sequence.name);
    if let SequenceCommand::Set { name, .. } = &command
        && !counted().any(|own| own == name)
    {
        let unknown = Diagnostic::invalid("unknown-sequence", format!("the repository counts no sequence `{name}`"));
        return Err(unknown.suggesting(name, counted()).into());
    }
    let work = async |repository: &Repository| {
        if let SequenceCommand::Set { name, next } = &command {
            repository.change_sequence(context, name, *next, |_| Some(*next)).await?;
        }
        let mut shown = Vec::new();
        for sequence in sequences {
            let stored = repository.next_number(context, &sequence.name).await?;
            shown.push(Shown { name: &sequence.name, next: start(sequence).map(|start| stored.unwrap_or(start)) });
        }
        Ok(shown)
    };
    let shown =
        with_repository(&project.root, async |repository| work(repository).await.map_err(unreadable_repository))
            .await?;
    if global.json {
        output::print_json(&shown)?;
    } else {
        let row = |Shown { name, next }| vec![name.to_owned(), next.map_or("native".into(), |next| next.to_string())];
        output::print(Table::new(["name", "next"]).lines(shown.into_iter().map(row)))?;
    }
    Ok(ExitCode::SUCCESS)
}
