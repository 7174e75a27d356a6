//! `eltra session`

use std::process::ExitCode;

use eltra_project::{Diagnostic, Project};
use eltra_repository::{Counts, Repository, Session, Task, Times};

use super::{Outcome, open_repository, unreadable_repository};
use crate::arguments::{Global, SessionCommand};
use crate::output::{self, Table, visible};

pub(super) async fn run(global: &Global, command: SessionCommand) -> Outcome {
    let repository = open_repository(&Project::find(global.project.as_deref())?).await?;
    let printed = match command {
        SessionCommand::List { limit } => {
            let sessions = repository.sessions(limit).await.map_err(unreadable_repository)?;
            if global.json { output::print_json(&sessions) } else { output::print(list(&sessions)) }
        }
        SessionCommand::Show { session } => {
            let session = find(&repository, &session).await?;
            if global.json { output::print_json(&session) } else { output::print(details(&session)) }
        }
    };
    repository.close().await.map_err(unreadable_repository)?;
    printed?;
    Ok(ExitCode::SUCCESS)
}

async fn find(repository: &Repository, name: &str) -> Result<Session, Diagnostic> {
    let id = match name {
        "last" => repository.sessions(1).await.map_err(unreadable_repository)?.first().map(|session| session.id),
        number => number.parse().ok(),
    };
    let unknown = || {
        Diagnostic::invalid("unknown-session", format!("there is no session `{name}`"))
            .with_fix("`eltra session list` shows them")
    };
    repository.session(id.ok_or_else(unknown)?).await.map_err(unreadable_repository)?.ok_or_else(unknown)
}

pub(super) fn summary(session: &Session) -> String {
    let Session { id, name, context, outcome, times, .. } = session;
    format!("{name}: {} (session {id} in {context}, {})\n", tally(outcome), duration(times))
}

pub(super) fn tally(outcome: &eltra_repository::Outcome) -> String {
    let Counts { inserts, updates, deletes, errors } = outcome.counts;
    format!("{}; {inserts} inserted, {updates} updated, {deletes} deleted, {errors} rejected", outcome.status)
}

fn list(sessions: &[Session]) -> String {
    let heading =
        ["id", "name", "context", "status", "started (UTC)", "took", "inserts", "updates", "deletes", "errors"];
    Table::new(heading).lines(sessions.iter().map(|Session { id, name, context, outcome, times, .. }| {
        let Counts { inserts, updates, deletes, errors } = outcome.counts;
        let started = times.started.naive_utc().to_string().split('.').next().unwrap_or_default().into();
        let facts =
            [id.to_string(), name.clone(), context.clone(), outcome.status.to_string(), started, duration(times)];
        facts.into_iter().chain([inserts, updates, deletes, errors].map(|count| count.to_string())).collect()
    }))
}

fn details(session: &Session) -> String {
    let message = session.outcome.message.iter().map(|message| visible(message) + "\n");
    let tasks =
        session.steps.iter().flat_map(|step| &step.tasks).map(|Task { name, status, sql, rows, message, times }| {
            let rows = rows.map(|rows| format!(", rows: {rows}")).unwrap_or_default();
            let remark = message
                .iter()
                .filter(|_| *message != session.outcome.message)
                .map(|message| format!(", {}", visible(message)));
            let sql: String = sql.lines().map(|line| format!("    {}\n", visible(line))).collect();
            format!("\n{}: {status}, {}{rows}{}\n{sql}", visible(name), duration(times), remark.collect::<String>())
        });
    [summary(session)].into_iter().chain(message).chain(tasks).collect()
}

pub(super) fn duration(times: &Times) -> String {
    times.ended.map_or("not ended".into(), |ended| format!("{:.3} s", (ended - times.started).as_seconds_f64()))
}
