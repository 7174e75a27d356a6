//! The commands for sessions, scenarios and lineage.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};

use super::{Assignments, Running};

#[derive(Subcommand)]
pub(crate) enum SessionCommand {
    /// List sessions, the newest first
    List {
        /// How many at most
        #[arg(long, default_value_t = 100)]
        limit: u32,
    },
    /// Show a session with its tasks and their SQL
    Show {
        /// A session's number, or `last`
        session: String,
    },
    /// Go on with a session that failed, and repeat nothing that it committed
    Restart {
        /// A session's number, or `last`
        session: String,
        #[command(flatten)]
        assignments: Assignments,
        /// What became of a commit that no server can tell of
        #[arg(long)]
        assume: Option<Assumption>,
    },
    /// Have a running session roll back its step and end
    Stop {
        /// A session's number, or `last`
        session: String,
    },
    /// Delete sessions that have ended, with their children. Under both options, only those that are past both
    #[group(required = true, multiple = true)]
    Purge {
        /// Keep so many of the newest
        #[arg(long, value_name = "N")]
        keep: Option<u64>,
        /// Such as `30d` or `12h`
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Assumption {
    Committed,
    Undone,
}

#[derive(Subcommand)]
pub(crate) enum ScenarioCommand {
    /// Freeze an object with all that it uses. If nothing has changed, this does nothing
    Generate {
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        names: Vec<String>,
        /// Every object that can be run
        #[arg(long)]
        all: bool,
        /// [default: the next number]
        #[arg(long)]
        version: Option<String>,
    },
    /// List the scenarios, or the versions of one
    List {
        name: Option<String>,
        #[arg(long)]
        version: Option<String>,
    },
    /// Write one to a file
    Export {
        name: String,
        /// [default: the highest]
        #[arg(long, allow_negative_numbers = true)]
        version: Option<String>,
        /// [default: NAME-VERSION.scen]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Add the scenarios of exported files to the repository
    Import {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// [default: the one that it was exported with]
        #[arg(long)]
        version: Option<String>,
    },
    /// Run one as a session
    Run {
        name: String,
        /// [default: the highest]
        #[arg(long, allow_negative_numbers = true)]
        version: Option<String>,
        #[command(flatten)]
        how: Running,
        /// With --agent: queue it, and do not wait for its end
        #[arg(long)]
        detach: bool,
    },
}

#[derive(Args)]
pub(crate) struct StartScen {
    pub(crate) name: String,
    /// -1 is the highest
    #[arg(allow_negative_numbers = true)]
    pub(crate) version: String,
    #[arg(value_name = "CONTEXT")]
    pub(crate) context_code: String,
    /// -PROJECT.VARIABLE=value, -SESSION_NAME=name, or a log level
    pub(crate) options: Vec<String>,
}

#[derive(Args)]
pub(crate) struct Lineage {
    /// `dw.fact` or `dw.fact.qty` [default: every table]
    pub(crate) subject: Option<String>,
    /// Only what it comes from
    #[arg(long, requires = "subject")]
    pub(crate) upstream: bool,
    /// Only what comes from it
    #[arg(long, requires = "subject")]
    pub(crate) downstream: bool,
    #[arg(long, default_value = "text")]
    pub(crate) format: Format,
    /// The same as `--format mermaid`
    #[arg(long, conflicts_with = "format")]
    pub(crate) mermaid: bool,
    /// Open no server
    #[arg(long)]
    pub(crate) offline: bool,
    #[command(flatten)]
    pub(crate) assignments: Assignments,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    Mermaid,
}
