//! A step that runs on another agent: as a child session, which that agent takes from the queue.

use std::time::{Duration, Instant};

use eltra_project::{Diagnostic, Faults, Located, Object, Variables};
use eltra_repository::{Opening, Placing, Repository, Session, SessionLog, Status};

use crate::account::Account;
use crate::for_each::file_of;
use crate::launch::Launch;
use crate::runner::cancellation;
use crate::session::log_failure;
use crate::{Engine, Result};

const POLL: Duration = Duration::from_millis(100);

const PATIENCE: Duration = Duration::from_secs(20);

pub(super) struct Errand<'e> {
    pub(super) engine: &'e Engine<'e>,
    pub(super) agent: &'e Located<String>,
    pub(super) object: &'e str,
    pub(super) variables: Variables,
    pub(super) is_full: bool,
}

impl Engine<'_> {
    /// A test runs every step itself, on its scratch copies.
    pub(super) fn is_apart_from(&self, agent: &str) -> bool {
        self.within.agent.as_deref() != Some(agent) && self.project.rehearsal.is_none()
    }
}

impl Errand<'_> {
    /// A restart or a retry goes on with the same child, so nothing that it committed is done again.
    pub(super) async fn run(
        &self,
        log: &mut SessionLog<'_>,
        last_attempt: &mut Vec<String>,
    ) -> Result<Account, Faults> {
        let (repository, key, launch) = (log.repository, format!("{}\nchild", log.key), self.launch()?);
        let text = serde_json::json!(launch).to_string();
        self.check_agent(repository).await?;
        let id = match last_attempt.first().and_then(|id| id.parse().ok()).or(log.earlier_child(&key)) {
            Some(id) => {
                let earlier = repository.summary(id).await.map_err(log_failure)?.and_then(|child| child.launch);
                let mut launch = earlier.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or(launch.clone());
                launch.values.extend(self.launch()?.values);
                launch.assumes_committed = self.engine.within.assumes_committed;
                repository.requeue(id, &serde_json::json!(launch).to_string(), None).await.map(|_| id)
            }
            None => {
                let opening = Opening {
                    name: self.object,
                    context: &self.engine.context.name,
                    parent: Some(log.session.id),
                    origin: Some(&key),
                    is_plan: matches!(self.engine.project.object(self.object), Ok(Object::Plan(_))),
                    version: launch.version.as_deref(),
                    launch: Some(&text),
                };
                let started_by = log.session.dispatch.started_by.as_deref();
                repository.enqueue(opening, Placing { agent: Some(self.agent), started_by, ..Placing::default() }).await
            }
        };
        let id = id.map_err(log_failure)?;
        *last_attempt = vec![id.to_string()];
        log.start_task(&format!("Run on agent {}", self.agent.value), &format!("-- as session {id}"))
            .await
            .map_err(log_failure)?;
        let Session { outcome, .. } = self.wait(id, repository).await?;
        let told = |message: String| {
            Diagnostic::failed("agent", message).with_note(format!("in session {id}, on `{}`", self.agent.value))
        };
        let faults = Vec::from_iter(outcome.message.map(told));
        Ok(match outcome.status {
            Status::Error if self.engine.cancel.is_cancelled() => {
                Account { counts: outcome.counts, ..Account::failure(cancellation()) }
            }
            Status::Error => Account { counts: outcome.counts, errors: faults, warnings: Vec::new() },
            _ => Account { counts: outcome.counts, errors: Vec::new(), warnings: faults },
        })
    }

    fn launch(&self) -> Result<Launch, Faults> {
        let Engine { project, context, environment, within, .. } = self.engine;
        let usual = self.engine.object(self.object, &project.settings.variables(context, environment)?)?.1;
        let uses = self.engine.uses(file_of(self.object))?;
        if let Some((_, (name, _))) =
            self.variables.changed_since(&usual).find(|(own, (name, _))| own.secret && uses.mentions(name))
        {
            let fault = Diagnostic::invalid(
                "misplaced-secret",
                format!("the secret `{name}` cannot be handed to another agent"),
            );
            return Err(fault.at(&self.agent.span).with_fix("have it come from a default of \"${NAME}\" there").into());
        }
        let none = Variables::default();
        let values =
            self.variables.changed_since(&none).filter(|(own, _)| !own.secret).map(|(_, value)| value).collect();
        let (scenario, version) = within.scenario.clone().unzip();
        Ok(Launch { object: self.object.into(), version, scenario, is_full: self.is_full, values, ..Launch::default() })
    }

    async fn check_agent(&self, repository: &Repository) -> Result<()> {
        let names: Vec<String> =
            repository.agents().await.map_err(log_failure)?.into_iter().map(|agent| agent.name).collect();
        let absent =
            || Diagnostic::failed("agent", format!("no agent `{}` is running on this repository", self.agent.value));
        if names.contains(self.agent) { Ok(()) } else { Err(absent().at(&self.agent.span)) }
    }

    async fn wait(&self, id: u64, repository: &Repository) -> Result<Session> {
        let mut asked = None;
        loop {
            let gone = || Diagnostic::failed("agent", format!("session {id} has been purged"));
            let child = repository.summary(id).await.map_err(log_failure)?.ok_or_else(gone)?;
            let agent = match child.outcome.status {
                Status::Queued => self.check_agent(repository).await,
                Status::Running => Ok(()),
                _ => return Ok(child),
            };
            if asked.is_none() && (agent.is_err() || self.engine.cancel.is_cancelled()) {
                repository.ask_to_stop(id).await.map_err(log_failure)?;
                asked = Some(Instant::now());
            }
            if asked.is_some_and(|when| when.elapsed() > PATIENCE) {
                return Err(cancellation().with_note(format!("session {id} has been asked to stop, and has not yet")));
            }
            agent?;
            tokio::time::sleep(POLL).await;
        }
    }
}
