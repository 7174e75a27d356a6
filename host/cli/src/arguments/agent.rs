//! The commands for the agent and its users.

use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use eltra_repository::Role;

#[derive(Args)]
pub(crate) struct AgentOptions {
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:20910", value_parser = address)]
    pub(crate) listen: SocketAddr,
    /// What a step's or a schedule's `agent` calls it [default: HOST:PORT]
    #[arg(long)]
    pub(crate) name: Option<String>,
    /// Sessions to run at once
    #[arg(long, value_name = "N", default_value = "4")]
    pub(crate) concurrency: NonZero<u8>,
    /// Refuse to start more while so many are queued
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    pub(crate) max_queued: u64,
    /// How long running sessions get to end after SIGTERM, before they are stopped
    #[arg(long, value_name = "TIME", default_value = "8s", value_parser = humantime::parse_duration)]
    pub(crate) grace: Duration,
    /// Serve over TLS, with this certificate in PEM
    #[arg(long, value_name = "FILE", requires = "key")]
    pub(crate) certificate: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "certificate")]
    pub(crate) key: Option<PathBuf>,
    /// Listen beyond this machine with no TLS, since a proxy in front has it
    #[arg(long, conflicts_with = "certificate")]
    pub(crate) behind_proxy: bool,
}

fn address(text: &str) -> std::io::Result<SocketAddr> {
    std::net::ToSocketAddrs::to_socket_addrs(text)?.min().ok_or(std::io::ErrorKind::NotFound.into())
}

fn role() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(Role::ALL.map(Role::word)).try_map(|word| Role::from_word(&word).ok_or("it is no role"))
}

#[derive(Subcommand)]
pub(crate) enum ScheduleCommand {
    /// List them, each with its next time and its last session
    List,
}

#[derive(Subcommand)]
pub(crate) enum UserCommand {
    /// Add a user. One with no password can have tokens, but cannot sign in to the console
    Add {
        name: String,
        #[arg(long, value_parser = role())]
        role: Role,
        /// Ask for a password, or read it from standard input
        #[arg(long)]
        password: bool,
    },
    /// List the users
    List,
    /// Ask for a new password, or read it from standard input. The user's browsers are signed out
    Password { name: String },
    /// Change a user's role, with effect at once
    Role {
        name: String,
        #[arg(value_parser = role())]
        role: Role,
    },
    /// Remove a user, with all their tokens
    Remove { name: String },
}

#[derive(Subcommand)]
pub(crate) enum TokenCommand {
    /// Print a new token. It cannot be shown again
    Create {
        user: String,
        /// What it is for
        #[arg(long, default_value = "")]
        label: String,
        /// Such as `90d` [default: never]
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        expires: Option<Duration>,
    },
    /// List the tokens, and the browsers that are signed in
    List,
    /// End one, by its number in the list
    Revoke { id: u64 },
}
