//! `eltra session`

use std::process::ExitCode;

use eltra_project::{Diagnostic, Project};
use eltra_repository::{Counts, Repository, Session, Task, Times};

use super::{Outcome, unreadable_repository, with_repository};
use crate::arguments::{Global, SessionCommand};
use crate::output::{self, Table, visible};

pub(super) async fn run(global: &Global, command: SessionCommand) -> Outcome {
    let print = async |repository: &Repository| match command {
        SessionCommand::List { limit } => {
            let sessions = repository.sessions(limit).await.map_err(unreadable_repository)?;
            if global.json { output::print_json(&sessions) } else { output::print(list(&sessions)) }
        }
        SessionCommand::Show { session } => {
            let session = find(repository, &session).await?;
            if global.json { output::print_json(&session) } else { output::print(details(&session)) }
        }
    };
    with_repository(&Project::find(global.project.as_deref())?, print).await?;
    Ok(ExitCode::SUCCESS)
}

async fn find(repository: &Repository, name: &str) -> Result<Session, Diagnostic> {
    let id = match name {
        "last" => repository.last_session().await.map_err(unreadable_repository)?,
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
    let heading = [
        "id",
        "name",
        "context",
        "status",
        "started (UTC)",
        "took",
        "inserts",
        "updates",
        "deletes",
        "errors",
        "parent",
    ];
    Table::new(heading).lines(sessions.iter().map(|Session { id, name, context, parent, outcome, times, .. }| {
        let Counts { inserts, updates, deletes, errors } = outcome.counts;
        let started = output::to_the_second(times.started);
        let facts =
            [id.to_string(), name.clone(), context.clone(), outcome.status.to_string(), started, duration(times)];
        let counts = [inserts, updates, deletes, errors].map(|count| count.to_string());
        facts.into_iter().chain(counts).chain([parent.map(|id| id.to_string()).unwrap_or_default()]).collect()
    }))
}

fn details(session: &Session) -> String {
    let message = session.outcome.message.iter().map(|message| visible(message) + "\n");
    let steps = session.steps.iter().map(|step| {
        let remark = |message: &Option<String>, above: &Option<String>| {
            message
                .iter()
                .filter(|_| message != above)
                .map(|message| format!(", {}", visible(message)))
                .collect::<String>()
        };
        let (outcome, is_alone) = (&step.outcome, session.steps.len() == 1 && step.name == session.name);
        let heading = (!is_alone).then(|| {
            let remark = remark(&outcome.message, &session.outcome.message);
            format!("\n== {}: {}, {}{remark}\n", visible(&step.name), outcome.status, duration(&step.times))
        });
        let tasks = step.tasks.iter().map(|Task { name, status, sql, rows, message, times }| {
            let rows = rows.map(|rows| format!(", rows: {rows}")).unwrap_or_default();
            let sql: String = sql.lines().map(|line| format!("    {}\n", visible(line))).collect();
            format!(
                "\n{}: {status}, {}{rows}{}\n{sql}",
                visible(name),
                duration(times),
                remark(message, &outcome.message)
            )
        });
        heading.into_iter().chain(tasks).collect()
    });
    [summary(session)].into_iter().chain(message).chain(steps).collect()
}

pub(super) fn duration(times: &Times) -> String {
    times.ended.map_or("not ended".into(), |ended| format!("{:.3} s", (ended - times.started).as_seconds_f64()))
}
