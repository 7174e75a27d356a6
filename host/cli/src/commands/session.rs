//! `eltra session`

use std::process::ExitCode;
use std::time::{Duration, Instant};

use eltra_engine::Engine;
use eltra_project::{Diagnostic, Project};
use eltra_repository::{Counts, Purge, Repository, Session, Task, Times};

use super::run::conclude;
use super::{Outcome, open_project, unreadable_repository, with_project, with_repository};
use crate::arguments::{Assignments, Assumption, Global, SessionCommand};
use crate::output::{self, Table, visible};
use crate::progress::Bar;

/// How long `stop` waits to see the session end.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) async fn run(global: &Global, command: SessionCommand) -> Outcome {
    let act = async |repository: &Repository| -> Outcome {
        match command {
            SessionCommand::List { limit } => {
                let sessions = repository.sessions(limit).await.map_err(unreadable_repository)?;
                if global.json { output::print_json(&sessions) } else { output::print(list(&sessions)) }
            }
            SessionCommand::Show { session } => {
                let id = find(repository, &session).await?.id;
                let session = repository.session(id).await.map_err(unreadable_repository)?;
                session.iter().try_for_each(|session| {
                    if global.json { output::print_json(session) } else { output::print(details(session)) }
                })
            }
            SessionCommand::Restart { session, assignments, assume } => {
                let session = Engine::governing_session(find(repository, &session).await?, repository).await?;
                let assumes_committed = assume.map(|assumption| assumption == Assumption::Committed);
                let restart = async |engine: &Engine<'_>, _: &Bar| {
                    engine.restart(&session, &assignments.variables, assumes_committed, repository).await
                };
                let report =
                    with_project(open_project(global)?, Some(&session.context), &Assignments::default(), restart)
                        .await?;
                return conclude(global, report, summary);
            }
            SessionCommand::Stop { session } => {
                let session = stop(repository, find(repository, &session).await?).await?;
                if global.json { output::print_json(&session) } else { output::print(summary(&session)) }
            }
            SessionCommand::Purge { keep, older_than } => {
                let purged = repository
                    .purge(&Purge::beyond(keep.unwrap_or(0), older_than))
                    .await
                    .map_err(unreadable_repository)?;
                if global.json {
                    output::print_json(&serde_json::json!({ "purged": purged }))
                } else {
                    output::print(format!("Sessions purged: {purged}\n"))
                }
            }
        }?;
        Ok(ExitCode::SUCCESS)
    };
    with_repository(&Project::find(global.project.as_deref())?, act).await
}

/// Gives it as it ended.
async fn stop(repository: &Repository, session: Session) -> Result<Session, Diagnostic> {
    if session.outcome.status.has_ended() {
        return Err(Diagnostic::failed("not-running", format!("session {} is not running", session.id)));
    }
    let (id, asked) = (Engine::governing_session(session, repository).await?.id, Instant::now());
    repository.ask_to_stop(id).await.map_err(unreadable_repository)?;
    while asked.elapsed() < PATIENCE {
        tokio::time::sleep(Duration::from_millis(50)).await;
        let session = find(repository, &id.to_string()).await?;
        if session.outcome.status.has_ended() {
            return Ok(session);
        }
    }
    Err(Diagnostic::failed("still-running", format!("session {id} has been asked to stop, and has not yet")))
}

/// Without its steps.
async fn find(repository: &Repository, name: &str) -> Result<Session, Diagnostic> {
    let id = match name {
        "last" => repository.last_session().await.map_err(unreadable_repository)?,
        number => number.parse().ok(),
    };
    let unknown = || {
        Diagnostic::invalid("unknown-session", format!("there is no session `{name}`"))
            .with_fix("`eltra session list` shows them")
    };
    repository.summary(id.ok_or_else(unknown)?).await.map_err(unreadable_repository)?.ok_or_else(unknown)
}

pub(super) fn summary(session: &Session) -> String {
    let (Session { id, context, outcome, times, .. }, name) = (session, title(session));
    let by = session.dispatch.started_by.iter().map(|who| format!(", by {}", visible(who)));
    let dispatch: String =
        by.chain(session.dispatch.agent.iter().map(|agent| format!(", on {}", visible(agent)))).collect();
    format!("{name}: {} (session {id} in {context}{dispatch}, {})\n", tally(outcome), duration(times))
}

/// With the version of its scenario.
fn title(session: &Session) -> String {
    visible(&[&session.name].into_iter().chain(&session.version).cloned().collect::<Vec<_>>().join(" "))
}

pub(super) fn tally(outcome: &eltra_repository::Outcome) -> String {
    let Counts { inserts, updates, deletes, errors } = outcome.counts;
    format!("{}; {inserts} inserted, {updates} updated, {deletes} deleted, {errors} rejected", outcome.status)
}

pub(super) fn list(sessions: &[Session]) -> String {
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
    Table::new(heading).lines(sessions.iter().map(|session| {
        let Session { id, context, parent, outcome, times, .. } = session;
        let Counts { inserts, updates, deletes, errors } = outcome.counts;
        let started = output::to_the_second(times.started);
        let facts =
            [id.to_string(), title(session), context.clone(), outcome.status.to_string(), started, duration(times)];
        let counts = [inserts, updates, deletes, errors].map(|count| count.to_string());
        facts.into_iter().chain(counts).chain([parent.map(|id| id.to_string()).unwrap_or_default()]).collect()
    }))
}

pub(super) fn details(session: &Session) -> String {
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
