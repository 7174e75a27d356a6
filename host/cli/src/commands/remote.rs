//! The commands that `--agent URL` hands to an agent. They need no project.

use std::collections::BTreeMap;
use std::process::ExitCode;

use eltra_client::agent::{self, Agent, Error, ListRequest, RestartRequest, StartRequest};
use eltra_engine::Report;
use eltra_project::{Diagnostic, Faults};
use eltra_repository::{Session, Status};

use super::run::conclude;
use super::scenario::launcher_options;
use super::{Outcome, session};
use crate::arguments::{Assumption, Command, Global, ScenarioCommand, SessionCommand, StartScen};
use crate::{output, signals};

const TOKEN: &str = "ELTRA_TOKEN";
const AUTHORITY: &str = "ELTRA_AGENT_CA";

pub(super) async fn run(global: &Global, url: &str, command: Command) -> Outcome {
    let start = |scenario, version, context| StartRequest { scenario, version, context, ..StartRequest::default() };
    let (request, waits) = match command {
        Command::Scenario(ScenarioCommand::Run { name, version, how, detach }) if !how.simulate => {
            let variables = variables(&how.assignments.variables)?;
            (StartRequest { variables, full: how.full, ..start(name, version, global.context.clone()) }, !detach)
        }
        Command::Startscen(StartScen { name, version, context_code, options }) => {
            let (assignments, title) = launcher_options(&options)?;
            let (variables, title) = (variables(&assignments)?, title.map(Into::into));
            (StartRequest { variables, name: title, ..start(name, Some(version), Some(context_code)) }, true)
        }
        Command::Session(command) => return on_session(global, &mut connect(url).await?, command).await,
        _ => return Err(not_remote()),
    };
    let mut agent = connect(url).await?;
    let queued = agent.start(request).await.map_err(fault)?;
    report(global, if waits { follow(&mut agent, queued.id).await? } else { queued })
}

async fn on_session(global: &Global, agent: &mut Agent, command: SessionCommand) -> Outcome {
    let print = |session: Session, text: fn(&Session) -> String| {
        if global.json { output::print_json(&session) } else { output::print(text(&session)) }
    };
    match command {
        SessionCommand::List { limit } => {
            let all = agent.list(ListRequest { limit: Some(limit), ..ListRequest::default() }).await.map_err(fault)?;
            let all = all.into_iter().map(stored).collect::<Result<Vec<_>, _>>()?;
            if global.json { output::print_json(&all) } else { output::print(session::list(&all)) }
        }
        SessionCommand::Show { session } => {
            let id = find(agent, &session).await?;
            print(stored(agent.log(id, false).await.map_err(fault)?)?, session::details)
        }
        SessionCommand::Stop { session } => {
            let id = find(agent, &session).await?;
            print(stored(agent.stop(id, true).await.map_err(fault)?)?, session::summary)
        }
        SessionCommand::Restart { session, assignments, assume } => {
            let (id, variables) = (find(agent, &session).await?, variables(&assignments.variables)?);
            let assume_committed = assume.map(|assumption| assumption == Assumption::Committed);
            let queued =
                agent.restart(RestartRequest { id, variables, assume_committed, wait: false }).await.map_err(fault)?;
            return report(global, follow(agent, queued.id).await?);
        }
        SessionCommand::Purge { .. } => return Err(not_remote()),
    }?;
    Ok(ExitCode::SUCCESS)
}

async fn connect(url: &str) -> Result<Agent, Diagnostic> {
    let unset = |_| {
        Diagnostic::invalid("unset-environment", format!("{TOKEN} must hold a token"))
            .with_fix("`eltra token create USER` makes one")
    };
    let unread = |error| Diagnostic::invalid("usage", format!("cannot read the file that {AUTHORITY} names: {error}"));
    let authority = std::env::var_os(AUTHORITY).map(std::fs::read).transpose().map_err(unread)?;
    Agent::connect(url, &std::env::var(TOKEN).map_err(unset)?, authority.as_deref()).await.map_err(fault)
}

/// Ctrl-C stops the session, as it does one that runs here.
async fn follow(agent: &mut Agent, id: u64) -> Result<agent::Session, Diagnostic> {
    let lost = |error| fault(error).with_note(format!("session {id} may still run"));
    if let Some(ended) = signals::cancellation().run_until_cancelled(agent.log(id, true)).await {
        let unended = |session: &agent::Session| {
            Diagnostic::failed(
                "connection",
                format!("the agent has stopped, and session {id} is still {}", session.status),
            )
        };
        return ended.map_err(lost).and_then(|session| {
            if ["queued", "running"].contains(&&*session.status) { Err(unended(&session)) } else { Ok(session) }
        });
    }
    // It may have ended just now.
    agent.stop(id, true).await.ok();
    agent.log(id, true).await.map_err(lost)
}

async fn find(agent: &mut Agent, name: &str) -> Result<u64, Diagnostic> {
    let id = match name {
        "last" => {
            let newest =
                agent.list(ListRequest { limit: Some(u32::MAX), ..ListRequest::default() }).await.map_err(fault)?;
            newest.iter().find(|session| session.parent.is_none()).map(|session| session.id)
        }
        number => number.parse().ok(),
    };
    id.ok_or_else(|| Diagnostic::invalid("unknown-session", format!("there is no session `{name}`")))
}

fn report(global: &Global, session: agent::Session) -> Outcome {
    let session = stored(session)?;
    let told = Vec::from_iter(session.outcome.message.iter().map(|message| Diagnostic::failed("session", message)));
    let (errors, warnings) =
        if session.outcome.status == Status::Error { (told, Vec::new()) } else { (Vec::new(), told) };
    conclude(global, Report { session, errors, warnings }, session::summary)
}

/// The message has the very fields of the JSON.
fn stored(session: agent::Session) -> Result<Session, Diagnostic> {
    let unknown = |error| Diagnostic::failed("agent", format!("the agent's answer is not understood: {error}"));
    serde_json::from_value(serde_json::json!(session)).map_err(unknown)
}

fn variables(assignments: &[String]) -> Result<BTreeMap<String, String>, Diagnostic> {
    let pairs = assignments
        .iter()
        .map(|assignment| assignment.split_once('=').map(|(name, value)| (name.into(), value.into())));
    pairs.collect::<Option<_>>().ok_or_else(|| Diagnostic::invalid("invalid-variable", "--var takes NAME=VALUE"))
}

fn fault(error: Error) -> Diagnostic {
    match error {
        Error::Refused { message, is_wrong_call: true, .. } => Diagnostic::invalid("agent", message),
        Error::Refused { message, .. } => Diagnostic::failed("agent", message),
        Error::Unreachable(_) => Diagnostic::failed("connection", error.to_string()),
    }
}

fn not_remote() -> Faults {
    let fault = Diagnostic::invalid("usage", "an agent does not take this command");
    fault
        .with_fix("`--agent` goes with `scenario run`, `startscen`, and `session list`, `show`, `stop` and `restart`")
        .into()
}
