//! What is kept of a run. As JSON, these are what the commands print.

use std::fmt;
use std::ops::AddAssign;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Session {
    pub id: u64,
    pub name: String,
    /// That of the scenario that it runs.
    pub version: Option<String>,
    pub context: String,
    /// The session whose step started it.
    pub parent: Option<u64>,
    /// See [`Opening::launch`](crate::Opening::launch).
    #[serde(skip)]
    pub launch: Option<String>,
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(flatten)]
    pub times: Times,
    #[serde(flatten)]
    pub dispatch: Dispatch,
    pub steps: Vec<Step>,
}

/// What is known of a session that came by the queue.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dispatch {
    pub agent: Option<String>,
    /// A user, or `schedule NAME`.
    pub started_by: Option<String>,
    /// The only agent that may run it.
    #[serde(skip)]
    pub wanted: Option<String>,
    /// What it is doing, or waiting for.
    pub progress: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(flatten)]
    pub times: Times,
    pub tasks: Vec<Task>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub name: String,
    pub status: Status,
    pub sql: String,
    /// Changed, moved or counted.
    pub rows: Option<u64>,
    pub message: Option<String>,
    #[serde(flatten)]
    pub times: Times,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    #[serde(flatten)]
    pub counts: Counts,
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Times {
    pub started: DateTime<Utc>,
    pub ended: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub inserts: u64,
    pub updates: u64,
    pub deletes: u64,
    pub errors: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Queued,
    #[default]
    Running,
    Done,
    Warning,
    Error,
}

impl Status {
    pub const ALL: [Self; 5] = [Self::Queued, Self::Running, Self::Done, Self::Warning, Self::Error];

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Done => "done",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.word())
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.inserts += more.inserts;
        self.updates += more.updates;
        self.deletes += more.deletes;
        self.errors += more.errors;
    }
}
