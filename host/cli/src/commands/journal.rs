//! `eltra journal`

use std::process::ExitCode;

use eltra_engine::{Engine, JournalStatus};
use eltra_project::package::{JournalChange, JournalEvent};
use eltra_project::{Located, Span};
use eltra_repository::Repository;

use super::run::{as_session, conclude};
use super::{Outcome, session, with_engine};
use crate::arguments::{Assignments, Global, JournalCommand};
use crate::output::{self, Table};

pub(super) async fn run(global: &Global, command: JournalCommand) -> Outcome {
    let (event, tables, jkm, subscriber) = match command {
        JournalCommand::Start { tables, jkm } => (JournalEvent::Start, tables, jkm, None),
        JournalCommand::Stop { tables, jkm, subscriber } => (JournalEvent::Stop, tables, jkm, subscriber),
        JournalCommand::Status { tables } => return status(global, tables.as_deref()).await,
    };
    let tables = Located { span: Span::of_command_line(&tables), value: tables };
    let asked = JournalChange { tables, event, jkm, subscriber };
    let change = async |engine: &Engine<'_>, repository: &Repository| engine.journal(&asked, repository).await;
    conclude(global, as_session(global, &Assignments::default(), change).await?, session::summary)
}

async fn status(global: &Global, tables: Option<&str>) -> Outcome {
    let journals =
        with_engine(global, &Assignments::default(), async |engine, _| Ok(engine.journals(tables).await?)).await?;
    if global.json {
        output::print_json(&journals)?;
    } else if journals.is_empty() {
        output::print("no journal is started\n")?;
    } else {
        let head = ["table", "jkm", "subscriber", "lag", "loaded (UTC)", "log bytes", "gap"];
        output::print(Table::new(head).lines(journals.iter().flat_map(lines)))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// One for each subscriber, and at least one.
fn lines(journal: &JournalStatus) -> Vec<Vec<String>> {
    let line = |subscriber: &str, lag: u64, saved: Option<&String>, gap: Option<&String>| {
        let log = journal.log_bytes.map(|bytes| bytes.to_string());
        let [saved, log, gap] =
            [saved, log.as_ref(), journal.gap.as_ref().or(gap)].map(|text| text.cloned().unwrap_or_default());
        vec![journal.table.clone(), journal.jkm.clone(), subscriber.into(), lag.to_string(), saved, log, gap]
    };
    match &journal.subscribers[..] {
        [] => vec![line("", journal.changes, None, None)],
        all => all.iter().map(|own| line(&own.name, own.lag, own.saved.as_ref(), own.gap.as_ref())).collect(),
    }
}
