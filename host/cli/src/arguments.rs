//! The command line. These comments are its help.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

/// An E-LT engine: SQL and TOML in, loaded tables out.
///
/// Exit status: 0 done or warning, 1 failed, 2 wrong call or invalid project.
#[derive(Parser)]
#[command(name = "eltra", version)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(crate) global: Global,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Args)]
pub(crate) struct Global {
    /// The project's folder [default: the nearest with an eltra.toml]
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) project: Option<PathBuf>,
    /// The context that says where each logical schema is
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) context: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Args, Default)]
pub(crate) struct Assignments {
    /// Set a variable for this command alone
    #[arg(long = "var", global = true, value_name = "NAME=VALUE")]
    pub(crate) variables: Vec<String>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create a sample project that runs at once
    Init {
        /// Where [default: the working directory]
        directory: Option<PathBuf>,
    },
    /// Report every fault in the project, and change nothing
    Check {
        /// Open no server
        #[arg(long)]
        offline: bool,
        #[command(flatten)]
        assignments: Assignments,
    },
    /// Run a mapping as a session
    Run {
        /// The mapping's file name, without folder or extension
        name: String,
        #[command(flatten)]
        assignments: Assignments,
        /// Read everything again, with `[full_options]` over `[options]`
        #[arg(long)]
        full: bool,
        /// Print the SQL, and write nothing
        #[arg(long)]
        simulate: bool,
    },
    /// Show the rows of a SELECT, over files too
    Sql {
        /// The logical schema whose server runs it, and in which a bare table name is looked up
        schema: String,
        query: String,
        #[command(flatten)]
        assignments: Assignments,
    },
    /// Check the rows of tables against their constraints, and exit with 1 if any breaks one
    Audit {
        /// A logical schema, or one of its tables: `dw` or `dw.emp`
        tables: String,
        #[command(flatten)]
        assignments: Assignments,
    },
    /// Show or change how far the mappings with a watermark have read
    Position {
        #[command(subcommand)]
        command: PositionCommand,
        #[command(flatten)]
        assignments: Assignments,
    },
    /// Look at past and running sessions
    #[command(subcommand)]
    Session(SessionCommand),
    /// Serve or test a connector
    #[command(subcommand)]
    Connector(ConnectorCommand),
}

#[derive(Subcommand)]
pub(crate) enum PositionCommand {
    /// List the positions of one mapping, or of all
    Show { mapping: Option<String> },
    /// Say that the target holds the rows up to a value, and those with it
    Set {
        mapping: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Forget a position
    Reset { mapping: String },
    /// Move the position of a mapping that was renamed
    Rename { old: String, new: String },
}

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
}

#[derive(Subcommand)]
pub(crate) enum ConnectorCommand {
    /// Serve a built-in connector on a Unix socket that only this user can open
    Serve {
        /// The URL scheme that it serves, such as `postgres`
        scheme: String,
        #[arg(long, value_name = "PATH")]
        socket: PathBuf,
        /// Stop when standard input closes, as it does when the parent process ends
        #[arg(long)]
        exit_with_stdin: bool,
    },
    /// Run the conformance suite, which makes and drops the table `eltra_conformance`
    Test {
        /// A server, as in eltra.toml; `${NAME}` reads the environment
        url: String,
        /// The socket of a connector that is already running
        #[arg(long, value_name = "PATH")]
        socket: Option<String>,
    },
}
