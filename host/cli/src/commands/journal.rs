//! `eltra journal`

use std::process::ExitCode;

use eltra_engine::{Engine, JournalStatus, SubscriberStatus};
use eltra_project::package::{JournalChange, JournalEvent};
use eltra_project::{Located, Span};
use eltra_repository::{Repository, Session};

use super::run::{as_session, conclude};
use super::{Outcome, with_engine};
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
    conclude(global, as_session(global, &Assignments::default(), change).await?, summary)
}

fn summary(session: &Session) -> String {
    session.steps.iter().map(|step| format!("{}: {}\n", output::visible(&step.name), step.outcome.status)).collect()
}

async fn status(global: &Global, tables: Option<&str>) -> Outcome {
    let journals =
        with_engine(global, &Assignments::default(), async |engine, _| Ok(engine.journals(tables).await?)).await?;
    if global.json {
        output::print_json(&journals)?;
    } else if journals.is_empty() {
        output::print("no journal is started\n")?;
    } else {
        let head = ["table", "jkm", "subscriber", "lag", "loaded (UTC)", "log bytes", "target", "gap"];
        output::print(Table::new(head).lines(journals.iter().flat_map(lines)))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// One for each subscriber, and at least one.
fn lines(journal: &JournalStatus) -> Vec<Vec<String>> {
    let JournalStatus { table, jkm, changes, log_bytes, gap, blind, subscribers } = journal;
    let line = |own: Option<&SubscriberStatus>| {
        let lag = if *blind { "unknown".into() } else { own.map_or(*changes, |own| own.lag).to_string() };
        let (name, target) = own.map(|own| (own.name.clone(), own.target.clone())).unwrap_or_default();
        let (saved, own_gap) = own.map(|own| (own.saved.clone(), own.gap.clone())).unwrap_or_default();
        let [saved, log, gap] =
            [saved, log_bytes.map(|bytes| bytes.to_string()), gap.clone().or(own_gap)].map(Option::unwrap_or_default);
        vec![table.clone(), jkm.clone(), name, lag, saved, log, target, gap]
    };
    if subscribers.is_empty() { vec![line(None)] } else { subscribers.iter().map(Some).map(line).collect() }
}
