//! What a user can do with sessions. Each checks the role that it takes, so no way in can forget to.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use eltra_engine::{Call, Engine, Prepared, find_scenario};
use eltra_proto::agent::{ListRequest, RestartRequest, SessionRequest, StartRequest};
use eltra_repository::{Agent as Entry, Placing, Repository, Role, Search, Session, Status};

use crate::access::Caller;
use crate::site::Watch;
use crate::{Agent, Refusal, Result};

/// For a session on another agent, whose end this one does not hear of.
const POLL: Duration = Duration::from_millis(250);
const LISTED: (u32, u32) = (100, 1000);

impl Agent {
    pub async fn start(self: &Arc<Self>, caller: &Caller, request: StartRequest) -> Result<Session> {
        caller.require(Role::Operator)?;
        let (agent, caller, wait) = (self.clone(), caller.clone(), request.wait);
        let id = self.office.call(async move |site| {
            let (repository, assignments) = (site.repository().await?, assignments(&request.variables)?);
            let prepare = async |engine: &Engine<'_>| {
                let version = find_scenario(&request.scenario, request.version.as_deref(), &repository).await?.version;
                let title = request.name.as_deref();
                let call =
                    Call { assignments: &assignments, is_full: request.full, title, ..Call::new(&request.scenario) };
                Ok(engine.prepare(call, Some(version), &repository).await?)
            };
            let prepared = site.engine(request.context.as_deref(), Watch::default(), &repository, prepare).await?;
            let enqueue = async |holder: Option<&Entry>| {
                let placing = Placing {
                    agent: request.agent.as_deref(),
                    holder,
                    started_by: Some(&caller.name),
                    ..Placing::default()
                };
                Ok(repository.enqueue(prepared.opening(), placing).await?)
            };
            let id = agent.admit(&caller, (&prepared, request.agent.as_deref()), &repository, enqueue).await?;
            let version = prepared.opening().version.unwrap_or_default();
            repository
                .record(&caller.name, &format!("started session {id} of {} {version}", request.scenario))
                .await
                .ok();
            Ok(id)
        });
        self.watch(id.await?, wait, wait).await
    }

    pub async fn restart(self: &Arc<Self>, caller: &Caller, request: RestartRequest) -> Result<Session> {
        caller.require(Role::Operator)?;
        let (agent, caller, wait) = (self.clone(), caller.clone(), request.wait);
        let id = self.office.call(async move |site| {
            let (repository, assignments) = (site.repository().await?, assignments(&request.variables)?);
            let session = Engine::governing_session(summary(&repository, request.id).await?, &repository).await?;
            let prepare = async |engine: &Engine<'_>| {
                Ok(engine.prepare_restart(&session, &assignments, request.assume_committed, &repository).await?)
            };
            let (id, prepared) =
                (session.id, site.engine(Some(&session.context), Watch::default(), &repository, prepare).await?);
            let requeue = async |holder: Option<&Entry>| match repository.requeue(id, &prepared.launch, holder).await? {
                true => Ok(id),
                false => {
                    Err(Refusal::invalid("not-restartable", format!("session {id} has been restarted by another")))
                }
            };
            agent.admit(&caller, (&prepared, session.dispatch.wanted.as_deref()), &repository, requeue).await?;
            repository.record(&caller.name, &format!("restarted session {id} of {}", session.name)).await.ok();
            Ok(id)
        });
        self.watch(id.await?, wait, wait).await
    }

    pub async fn stop(&self, caller: &Caller, SessionRequest { id, wait }: SessionRequest) -> Result<Session> {
        caller.require(Role::Operator)?;
        let who = caller.name.clone();
        let id = self.ask(async move |repository| {
            let session = summary(repository, id).await?;
            if session.outcome.status.has_ended() {
                return Err(Refusal::invalid("not-running", format!("session {id} is not running")));
            }
            let Session { id, name, .. } = Engine::governing_session(session, repository).await?;
            repository.ask_to_stop(id).await?;
            repository.record(&who, &format!("stopped session {id} of {name}")).await.ok();
            Ok(id)
        });
        self.watch(id.await?, wait, false).await
    }

    /// Any role may see it.
    pub async fn session(
        &self,
        _: &Caller,
        SessionRequest { id, wait }: SessionRequest,
        with_steps: bool,
    ) -> Result<Session> {
        self.watch(id, wait, with_steps).await
    }

    pub async fn sessions(&self, _: &Caller, request: ListRequest) -> Result<Vec<Session>> {
        let ListRequest { name: text, status, context, started_by, before, limit } = request;
        let unknown =
            || Refusal::invalid("usage", format!("a status is one of: {}", Status::ALL.map(Status::word).join(", ")));
        let status = status
            .map(|word| Status::ALL.into_iter().find(|own| own.word() == word).ok_or_else(unknown))
            .transpose()?;
        let search =
            Search { text, status, context, started_by, before, limit: limit.unwrap_or(LISTED.0).min(LISTED.1) };
        self.ask(async move |repository| Ok(repository.search(&search).await?)).await
    }

    /// Has `queue` put it there, and tells it which agent holds its secrets.
    async fn admit(
        &self,
        caller: &Caller,
        (prepared, wanted): (&Prepared, Option<&str>),
        repository: &Repository,
        queue: impl AsyncFnOnce(Option<&Entry>) -> Result<u64>,
    ) -> Result<u64> {
        if prepared.has_code && caller.role < Role::Admin {
            return Err(Refusal::failed(
                "forbidden",
                "a variable of the type `sql` is code, so only an admin may set it",
            ));
        }
        let (own, most) = (self.options.name.as_str(), self.options.most_queued);
        if let Some(other) = wanted.filter(|name| *name != own) {
            if !prepared.secrets.is_empty() {
                return Err(Refusal::invalid(
                    "misplaced-secret",
                    format!("a secret is never stored, so give it to `{other}` itself"),
                ));
            }
            if !repository.agents().await?.iter().any(|agent| agent.name == other) {
                return Err(Refusal::invalid("agent", format!("no agent `{other}` is running on this repository")));
            }
        }
        // Held until the secrets are there, since a bay may take the session at once.
        let mut secrets = self.bays.secrets.lock().await;
        if repository.tally(Utc::now()).await?.iter().any(|(status, count)| *status == Status::Queued && *count >= most)
        {
            return Err(Refusal::failed("too-many", format!("the queue is full, with {most} sessions")));
        }
        let id = queue((!prepared.secrets.is_empty()).then_some(&self.entry)).await?;
        secrets.extend((!prepared.secrets.is_empty()).then(|| (id, prepared.secrets.clone())));
        self.bays.work.notify_one();
        Ok(id)
    }

    async fn watch(&self, id: u64, wait: bool, with_steps: bool) -> Result<Session> {
        loop {
            let (ended, is_last) = (self.ended.notified(), !wait || self.closed.is_cancelled());
            let look = self.ask(async move |repository| {
                let session = summary(repository, id).await?;
                let is_final = is_last || session.outcome.status.has_ended();
                let whole = if is_final && with_steps { repository.session(id).await? } else { None };
                Ok(is_final.then(|| whole.unwrap_or(session)))
            });
            match look.await {
                Ok(Some(session)) => return Ok(session),
                // A caller who is told only of a failure might start it again.
                Err(Refusal(fault)) if fault.code == "repository" && is_last => {
                    return Err(fault.with_note(format!("session {id} may be queued or running")).into());
                }
                Err(refusal) if refusal.0.code != "repository" => return Err(refusal),
                Ok(None) | Err(_) => {}
            }
            tokio::time::timeout(POLL, ended).await.ok();
        }
    }
}

async fn summary(repository: &Repository, id: u64) -> Result<Session> {
    repository
        .summary(id)
        .await?
        .ok_or_else(|| Refusal::invalid("unknown-session", format!("there is no session {id}")))
}

fn assignments(variables: &BTreeMap<String, String>) -> Result<Vec<String>> {
    let assignment = |(name, value): (&String, &String)| match name.contains('=') {
        true => Err(Refusal::invalid("unknown-variable", "the name of a variable has no `=`")),
        false => Ok(format!("{name}={value}")),
    };
    variables.iter().map(assignment).collect()
}
