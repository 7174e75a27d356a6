//! Lets a session that failed go on where it was.
//!
//! A restart walks its object again from the top, in the same session. Each piece of work has a key, and leaves a checkpoint
//! under it that says what was [`Done`]. Where the walk meets one, it takes the result over and does nothing.
//!
//! A commit's checkpoint is written just before it, with a [receipt](receipt). So whenever the process dies, the log either
//! shows that no commit was sent, or says how to ask the server.

mod receipt;
mod rows;

use std::time::Duration;

use eltra_project::{Diagnostic, Faults, Origin, Schema};
use eltra_repository::{Checkpoint, Counts, Opening, Repository, Session, SessionLog, Status};
use serde::{Deserialize, Serialize};

pub(crate) use self::receipt::RECEIPTS;
use self::receipt::Receipt;
pub(crate) use self::rows::{Begun, RowKeys};
use crate::call::Start;
use crate::launch::{Launch, Request};
use crate::runner::Runner;
use crate::servers::Link;
use crate::session::log_failure;
use crate::{Call, Engine, Report, Result, Within};

/// A server takes a moment to see that a killed process has left.
const GRACE: (u32, Duration) = (20, Duration::from_millis(50));

const REFUSED: &str = "not-restartable";

/// What a checkpoint holds. Repositories keep it as JSON, so a field is never renamed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Done {
    pub(crate) counts: Counts,
    pub(crate) warning: Option<String>,
    /// The link that a step of a package left by.
    pub(crate) branch: Branch,
    /// The variables that it changed.
    pub(crate) values: Vec<(String, Option<String>)>,
    /// The tasks of a procedure that are committed whole, and those that have work on another server too.
    pub(crate) tasks: Vec<String>,
    pub(crate) partly: Vec<String>,
    /// The source's row that a step has begun.
    pub(crate) row: Option<Begun>,
    /// Whether to do it again is harmless, should nobody know that it was done.
    pub(crate) is_repeatable: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Branch {
    #[default]
    Ok,
    Else,
    Ko,
}

fn parsed<T: for<'de> Deserialize<'de>>(json: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| Diagnostic::failed("repository", format!("the session's log is damaged: {error}")))
}

impl Done {
    pub(crate) fn of(checkpoint: &Checkpoint) -> Result<Self> {
        parsed(&checkpoint.state)
    }

    /// The latest of an earlier attempt.
    pub(crate) fn recall(log: &SessionLog<'_>, key: &str) -> Result<Option<Self>> {
        log.recall(key).last().map(Self::of).transpose()
    }

    pub(crate) async fn save(&self, log: &SessionLog<'_>, key: &str) -> Result<()> {
        log.checkpoint(key, &serde_json::json!(self).to_string(), None).await.map(drop).map_err(log_failure)
    }
}

impl Launch {
    pub(crate) fn of(session: &Session) -> Result<Option<Self>> {
        session.launch.as_deref().map(parsed).transpose()
    }

    /// That of a session which has failed.
    pub(crate) async fn to_restart(session: &Session, repository: &Repository) -> Result<Self> {
        let (id, mut status) = (session.id, session.outcome.status);
        for _ in 0..GRACE.0 {
            if status != Status::Running {
                break;
            }
            tokio::time::sleep(GRACE.1).await;
            status = repository.summary(id).await.map_err(log_failure)?.map_or(status, |now| now.outcome.status);
        }
        let refusal = |why: &str| Diagnostic::invalid(REFUSED, format!("session {id} {why}"));
        match status {
            Status::Queued | Status::Running => Err(refusal(&format!("is still {status}"))),
            Status::Done | Status::Warning => Err(refusal("has not failed, so there is nothing to restart")),
            Status::Error => Self::of(session)?.ok_or_else(|| unlaunched(id)),
        }
    }
}

/// Of a step's own work, by the key of the step.
fn key_of(log: &SessionLog<'_>, work: &str) -> String {
    format!("{}\n{work}", log.key)
}

/// Whether this is the name that a step or a task has only by its position.
pub(crate) fn is_numbered(name: &str) -> bool {
    name.split_once(' ').is_some_and(|(kind, number)| ["Step", "Task"].contains(&kind) && number.parse::<u32>().is_ok())
}

/// A restart would take another for it, and do this one again.
pub(crate) fn moved(name: &str) -> Diagnostic {
    Diagnostic::invalid(REFUSED, format!("`{name}` has run, and is now in another place or no longer the same"))
        .with_fix(format!("put it back as it was; to move it, give it `name = \"{name}\"` and name the others too"))
}

pub(crate) fn unlaunched(id: u64) -> Diagnostic {
    Diagnostic::invalid(REFUSED, format!("session {id} cannot be restarted: run its command again"))
}

pub(crate) fn doubt(what: &str) -> Diagnostic {
    Diagnostic::failed("in-doubt", format!("nothing can tell whether {what} was committed"))
        .with_origin(Origin::InDoubt)
        .with_fix("look at the target, and then restart with `--assume committed` or `--assume undone`")
}

impl Runner<'_, '_> {
    /// What earlier attempts have committed of `work`.
    pub(crate) async fn recall(&mut self, work: &str) -> Result<Vec<Done>> {
        let mut all = Vec::new();
        for checkpoint in self.log().map(|log| log.recall(&key_of(log, work))).unwrap_or_default() {
            let (done, mut is_committed) = (Done::of(&checkpoint)?, true);
            if let (Some(receipt), Some(log)) = (&checkpoint.receipt, self.log()) {
                let known = parsed::<Receipt>(receipt)?.is_honoured(self.engine).await?;
                let assumed = self.engine.within.assumes_committed.or(done.is_repeatable.then_some(false));
                is_committed = known.or(assumed).ok_or_else(|| doubt(&format!("the work of `{work}`")))?;
                log.settle(checkpoint.number, is_committed).await.map_err(log_failure)?;
            }
            all.extend(is_committed.then_some(done));
        }
        Ok(all)
    }

    /// For work that has no commit to wait for.
    pub(crate) async fn note_done(&self, work: &str, done: &Done) -> Result<()> {
        let Some(log) = self.log() else { return Ok(()) };
        done.save(log, &key_of(log, work)).await
    }

    /// Commits on the server of `schema`, so that a restart will know whether it did.
    pub(crate) async fn commit_for_good(
        &mut self,
        link: &Link,
        schema: &Schema,
        (work, done): (&str, Done),
        is_logged: bool,
    ) -> Result<()> {
        if !link.has_transactions() {
            // It is too late to fail.
            return self.note_done(work, &done).await.or(Ok(()));
        }
        let commit = async |runner: &mut Self| {
            if is_logged { runner.commit_one(link).await } else { runner.commit_unlogged(link).await }
        };
        self.with_receipt(link, schema, (work, done), commit).await
    }

    /// Notes first that the commit is under way, and then how it ended.
    pub(crate) async fn with_receipt(
        &mut self,
        link: &Link,
        schema: &Schema,
        (work, done): (&str, Done),
        commit: impl AsyncFnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut number = None;
        if let Some(log) = self.log() {
            let may_write = !log.key.is_empty() && link.has_transactions();
            let receipt = serde_json::json!(Receipt::issue(self, link, schema, may_write).await?).to_string();
            let noted = log.checkpoint(&key_of(log, work), &serde_json::json!(done).to_string(), Some(&receipt)).await;
            number = Some(noted.map_err(log_failure)?);
        }
        let committed = commit(self).await;
        let is_known = !committed.as_ref().is_err_and(|fault| fault.origin == Origin::InDoubt);
        if let (Some(log), Some(number), true) = (self.log(), number, is_known) {
            // If this fails, the receipt still tells.
            log.settle(number, committed.is_ok()).await.ok();
        }
        committed
    }
}

impl Engine<'_> {
    /// The session that is restarted or stopped for this one: itself, or the nearest above it that was started by itself.
    pub async fn governing_session(mut session: Session, repository: &Repository) -> Result<Session> {
        while let Some(parent) = session.parent.filter(|_| session.launch.is_none())
            && let Some(parent) = repository.summary(parent).await.map_err(log_failure)?
        {
            session = parent;
        }
        Ok(session)
    }

    /// `assignments` replace values that it started with.
    pub async fn restart(
        &self,
        session: &Session,
        assignments: &[String],
        assumes_committed: Option<bool>,
        repository: &Repository,
    ) -> Result<Report, Faults> {
        let launch = Launch::to_restart(session, repository).await?;
        let engine = Engine { within: Within { assumes_committed, ..Within::default() }, ..self.clone() };
        let (name, start) = (launch.object.clone(), Start { launch, resumed: Some(session.id), ..Start::default() });
        let call = Call { assignments, ..Call::new(&name) };
        engine
            .as_root(repository, async |engine| engine.run_at_site(call, start, &session.context, repository).await)
            .await
    }

    pub(crate) async fn resume<'r>(
        &self,
        id: u64,
        opening: Opening<'_>,
        is_claimed: bool,
        repository: &'r Repository,
    ) -> Result<SessionLog<'r>> {
        // A child may have ended well just before its parent died. To walk it again then does nothing.
        let ended: &[Status] = match opening.parent {
            _ if is_claimed => &[Status::Running],
            Some(_) => &[Status::Error, Status::Done, Status::Warning],
            None => &[Status::Error],
        };
        let log = repository.resume_session(id, opening.launch, ended).await.map_err(log_failure)?;
        log.ok_or_else(|| Diagnostic::failed(REFUSED, format!("session {id} has been restarted by another")))
    }

    /// Starts again those under it that were left to run by themselves, and failed. Gives why any cannot start.
    pub(crate) async fn resume_detached(&self, id: u64, repository: &Repository) -> Result<Vec<Diagnostic>> {
        let (mut parents, mut warnings) = (vec![id], Vec::new());
        while let Some(parent) = parents.pop() {
            for child in repository.children(parent).await.map_err(log_failure)? {
                match (child.outcome.status, Launch::of(&child)?) {
                    (Status::Error, Some(launch)) if launch.is_detached => {
                        let faults = self.launch(Request::resuming(&child, launch)).await.err().unwrap_or_default();
                        let unstarted =
                            |fault: Diagnostic| fault.with_note(format!("so session {} is not restarted", child.id));
                        warnings.extend(faults.0.into_iter().filter(|fault| fault.code != REFUSED).map(unstarted));
                    }
                    // The walk will not come to these again.
                    (Status::Done | Status::Warning, _) => parents.push(child.id),
                    _ => {}
                }
            }
        }
        Ok(warnings)
    }
}
