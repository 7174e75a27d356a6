//! The command line. These comments are its help.

mod agent;
mod examples;
mod extensions;
mod operations;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use eltra_engine::Call;

pub(crate) use self::agent::{AgentOptions, ScheduleCommand, TokenCommand, UserCommand};
pub(crate) use self::extensions::{ConnectorCommand, Listen, PluginCommand, Starter};
pub(crate) use self::operations::{Assumption, Format, Lineage, ScenarioCommand, SessionCommand, StartScen};

/// An E-LT engine: SQL and TOML in, loaded tables out.
///
/// Exit status: 0 done or warning, 1 failed, 2 wrong call or invalid project.
///
/// All cores are used, unless ELTRA_CORES gives a lower number.
#[derive(Parser)]
#[command(name = "eltra", version)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(crate) global: Global,
    #[command(subcommand)]
    pub(crate) command: Command,
}

impl Arguments {
    /// ODI's `-NAME=value` would pass for a run of short options, so after `startscen` it loses its dash.
    pub(crate) fn read(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let mut is_odi = false;
        let words = words.into_iter().map(|word| {
            is_odi |= word == "startscen";
            let odi = word
                .to_str()
                .and_then(|text| text.strip_prefix('-'))
                .filter(|rest| is_odi && !rest.starts_with('-') && rest.contains('='));
            odi.map(Into::into).unwrap_or(word.clone())
        });
        Self::from_arg_matches(&Self::grammar().try_get_matches_from(words)?)
    }

    pub(crate) fn grammar() -> clap::Command {
        examples::add(Self::command(), "eltra")
    }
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
    /// Have this agent do it, with the token in ELTRA_TOKEN: for `scenario run`, `startscen` and `session`
    #[arg(long, global = true, value_name = "URL")]
    pub(crate) agent: Option<String>,
}

#[derive(Args, Default)]
pub(crate) struct Assignments {
    /// Set a variable for this command alone
    #[arg(long = "var", global = true, value_name = "NAME=VALUE")]
    pub(crate) variables: Vec<String>,
}

#[derive(Args)]
pub(crate) struct Running {
    #[command(flatten)]
    pub(crate) assignments: Assignments,
    /// Read everything again, with `[full_options]` over `[options]`
    #[arg(long)]
    pub(crate) full: bool,
    /// Print the SQL, and write nothing
    #[arg(long)]
    pub(crate) simulate: bool,
}

impl Running {
    pub(crate) fn call<'c>(&'c self, name: &'c str) -> Call<'c> {
        Call { assignments: &self.assignments.variables, is_full: self.full, ..Call::new(name) }
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create a sample project that runs at once
    Init {
        /// Where [default: the working directory]
        directory: Option<PathBuf>,
    },
    /// Make a project of another tool's work
    #[command(subcommand)]
    Import(ImportCommand),
    /// Report every fault in the project, and change nothing
    Check {
        /// Open no server
        #[arg(long)]
        offline: bool,
        #[command(flatten)]
        assignments: Assignments,
    },
    /// Run a mapping, a procedure, a package or a plan as a session
    Run {
        /// Its file's name, without folder or extension
        name: String,
        #[command(flatten)]
        how: Running,
    },
    /// Run one tool as a session
    Tool {
        /// Its whole command line, such as 'OdiSleep -DELAY=10'
        line: String,
        #[command(flatten)]
        assignments: Assignments,
    },
    /// Show the rows of a SELECT, over files too
    Sql {
        /// The logical schema whose server runs it, and in which a bare table name is looked up
        schema: String,
        /// One SELECT
        query: String,
        #[command(flatten)]
        assignments: Assignments,
    },
    /// Copy a file or tables to a file, a folder or a database, with no project
    Copy(Box<Copy>),
    /// Write models of the tables or files of a logical schema, and keep your edits of those that are there
    Reverse {
        schema: String,
        /// Only the tables whose names match, such as 'dim_*'
        pattern: Option<String>,
        /// The module that makes the models [default: catalog]
        #[arg(long, value_name = "NAME")]
        rkm: Option<String>,
    },
    /// Check the rows of tables against their constraints, and exit with 1 if any breaks one
    Audit {
        /// A logical schema, or one of its tables: `dw` or `dw.emp`
        tables: String,
        #[command(flatten)]
        assignments: Assignments,
    },
    /// Show or change how far the mappings with `watermark` or `consume` have read
    Position {
        #[command(subcommand)]
        command: PositionCommand,
        #[command(flatten)]
        assignments: Assignments,
    },
    /// Show or change the values that variables keep between sessions
    #[command(subcommand)]
    Variable(VariableCommand),
    /// Show or change how far sequences have counted
    #[command(subcommand)]
    Sequence(SequenceCommand),
    /// Freeze objects, move them to another site, and run them there
    #[command(subcommand)]
    Scenario(ScenarioCommand),
    /// Run a scenario, by the syntax of ODI's launcher
    Startscen(StartScen),
    /// Show what comes from where
    Lineage(Lineage),
    /// Look at, restart, stop and purge sessions
    #[command(subcommand)]
    Session(SessionCommand),
    /// Run scenarios and schedules unattended, and serve the API and the web console
    Agent(AgentOptions),
    /// Show when the schedules are due
    #[command(subcommand)]
    Schedule(ScheduleCommand),
    /// Say who may use the agent
    #[command(subcommand)]
    User(UserCommand),
    /// Make and revoke the tokens that programs call the agent with
    #[command(subcommand)]
    Token(TokenCommand),
    /// Show who started, stopped and changed what, the newest first
    Activity {
        /// How many at most
        #[arg(long, default_value_t = 100)]
        limit: u32,
    },
    /// Play the project's tests, in scratch tables on the context's own engines
    Test(Tests),
    /// Capture the changes of tables, for mappings with a `journal`
    #[command(subcommand)]
    Journal(JournalCommand),
    /// Write, share and install knowledge modules and tools
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Make completions for a shell, the manual page, and what else describes Eltra
    #[command(subcommand)]
    Generate(GenerateCommand),
    /// Serve or test a connector
    #[command(subcommand)]
    Connector(ConnectorCommand),
}

#[derive(Args)]
pub(crate) struct Copy {
    /// A file, a glob in quotes, a folder, or a database's URL
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub(crate) from: String,
    /// A file, a folder that ends in `/`, or a database's URL
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub(crate) to: String,
    /// The table, or a pattern such as 'sales.*'. For a file, the name of its table [default: the file's stem]
    #[arg(long, value_name = "NAME")]
    pub(crate) table: Option<String>,
    /// Leave out this table, or those of a pattern
    #[arg(long, value_name = "NAME")]
    pub(crate) exclude: Vec<String>,
    /// Another name for the target table
    #[arg(long = "as", value_name = "NAME")]
    pub(crate) new_name: Option<String>,
    /// The target's schema [default: that of its login]
    #[arg(long, value_name = "NAME")]
    pub(crate) to_schema: Option<String>,
    /// What becomes of the rows that a target has [default: it is refused]
    #[arg(long)]
    pub(crate) mode: Option<CopyMode>,
    /// The columns to merge by [default: the primary key of the target, or else of the source]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', requires = "mode")]
    pub(crate) key: Vec<String>,
    /// Replace a target's rows even if the source has none
    #[arg(long)]
    pub(crate) allow_empty: bool,
    /// An option of a file's model, for the source: `delimiter=;`
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub(crate) from_option: Vec<(String, String)>,
    /// The same for the target: `format=parquet`
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub(crate) to_option: Vec<(String, String)>,
    /// Tables to copy at once
    #[arg(long, default_value_t = 4, value_name = "N")]
    pub(crate) jobs: usize,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum CopyMode {
    Append,
    Replace,
    Merge,
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("it has no `=`")
}

#[derive(Subcommand)]
pub(crate) enum PositionCommand {
    /// List the positions of one mapping, or of all
    Show { mapping: Option<String> },
    /// Say that the target holds the rows up to a value or a file, and those with it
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
pub(crate) enum VariableCommand {
    /// List the variables, each with the value that a session would start with
    List,
    /// List the stored values of one, the newest first
    History {
        name: String,
        /// How many at most
        #[arg(long, default_value_t = 100)]
        limit: u32,
    },
    /// Store a value
    Set {
        name: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Run its query as a session, and store the value if it has a history
    Refresh {
        name: String,
        #[command(flatten)]
        assignments: Assignments,
    },
    /// Forget the stored values, so that the default counts again
    Reset { name: String },
}

#[derive(Subcommand)]
pub(crate) enum SequenceCommand {
    /// List the sequences, each with its next number
    List,
    /// Choose the next number
    Set {
        name: String,
        #[arg(allow_hyphen_values = true)]
        next: i64,
    },
}

#[derive(Subcommand)]
pub(crate) enum JournalCommand {
    /// Start to capture the changes of tables, or mend a capture that is broken
    Start {
        /// A table or a pattern, as in `src.orders` or 'src.*'
        tables: String,
        /// The journalizing module: `triggers` (the default), `postgres-logical`, `mysql-binlog`, or a plugin's
        #[arg(long, value_name = "NAME")]
        jkm: Option<String>,
    },
    /// Remove all that `start` made
    Stop {
        /// A table or a pattern
        tables: String,
        /// The module, if the journal is not listed by `status`
        #[arg(long, value_name = "NAME")]
        jkm: Option<String>,
        /// Keep the journal, but no longer for this subscriber
        #[arg(long, value_name = "NAME", conflicts_with = "jkm")]
        subscriber: Option<String>,
    },
    /// Show how far each subscriber is behind
    Status {
        /// A table or a pattern; by default all
        tables: Option<String>,
    },
}

#[derive(Args)]
pub(crate) struct Tests {
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub(crate) junit: Option<PathBuf>,
    /// Only the tests whose names hold one of these
    pub(crate) names: Vec<String>,
}

#[derive(Subcommand)]
pub(crate) enum ImportCommand {
    /// From the XML exports of Oracle Data Integrator, with a report on each object
    Odi {
        /// Exports, and folders and zips of them. Give projects, models and topology together
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// The new project's folder
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
    },
}

#[derive(Subcommand)]
pub(crate) enum GenerateCommand {
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write a manual page for each command into a folder
    Manual { directory: PathBuf },
    /// Print the options of the standard modules and tools, as Markdown
    Reference,
    /// Write the JSON Schemas of the project's TOML files anew, for editors
    Schemas,
}
