//! The commands for plugins and connectors.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

#[derive(Subcommand)]
pub(crate) enum PluginCommand {
    /// Start a plugin in a new folder, whose name it takes
    New {
        directory: PathBuf,
        /// [default: template, or rust for a tool]
        #[arg(long)]
        language: Option<Starter>,
        #[arg(long, default_value = "ikm", value_parser = ["ikm", "lkm", "ckm", "jkm", "rkm", "tool"])]
        kind: String,
        /// Start from the Rust source of a standard module, such as `merge`
        #[arg(long, value_name = "MODULE", conflicts_with_all = ["language", "kind"])]
        from: Option<String>,
    },
    /// Make one .wasm file of a folder that has a plugin.toml
    Build {
        #[arg(default_value = ".")]
        directory: PathBuf,
        /// [default: NAME.wasm in that folder]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Sign it with this private SSH key
        #[arg(long, value_name = "KEY")]
        sign: Option<PathBuf>,
    },
    /// Build a plugin, and play the tests in its folder
    Test {
        #[arg(default_value = ".")]
        directory: PathBuf,
        /// The database for `src` and `dw`, in which it makes a scratch schema [default: SQLite]
        #[arg(long, value_name = "URL")]
        on: Option<String>,
        /// As for `install`
        #[arg(long, value_name = "GRANT", value_delimiter = ',')]
        allow: Vec<String>,
        /// Also write the results as JUnit XML
        #[arg(long, value_name = "FILE")]
        junit: Option<PathBuf>,
    },
    /// Add a plugin to the project, and pin it in eltra.lock
    Install {
        /// A file, https://…, oci://HOST/NAME:TAG, or an installed plugin's name [default: all that eltra.lock pins]
        source: Option<String>,
        /// Grant it `process`, `mail`, `sftp`, `sessions`, `files:DIR` or `sql:SCHEMA`
        #[arg(long, value_name = "GRANT", value_delimiter = ',', num_args = 1.., requires = "source")]
        allow: Vec<String>,
        /// Refuse a file with any other SHA-256 digest
        #[arg(long, requires = "source")]
        digest: Option<String>,
    },
    /// List the installed plugins, with their grants
    List,
    /// Show a plugin's modules, options, tools and documentation, and what it asks for
    Info {
        /// As for `install`; or the name of a standard module
        source: String,
    },
    /// Take a plugin and its grants out of the project
    Remove { name: String },
    /// Publish a plugin's file in an OCI registry
    Push {
        file: PathBuf,
        /// oci://HOST/NAME:TAG; with no tag, the plugin's version
        address: String,
        /// Replace another file that has this version there. Projects that pin it can then no longer fetch it
        #[arg(long)]
        force: bool,
        /// Sign it with this private SSH key
        #[arg(long, value_name = "KEY")]
        sign: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Starter {
    Template,
    Rust,
    Python,
}

#[derive(Subcommand)]
pub(crate) enum ConnectorCommand {
    /// Serve a built-in connector on a Unix socket that only this user can open, or one server to other machines
    Serve {
        /// With --socket a URL scheme, such as `postgres`. With --listen a whole URL; `${NAME}` reads the environment
        what: String,
        #[arg(long, value_name = "PATH", required_unless_present = "listen", conflicts_with = "listen")]
        socket: Option<PathBuf>,
        #[command(flatten)]
        listen: Option<Listen>,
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

#[derive(Args)]
#[group(id = "remote", requires_all = ["listen", "certificate", "key"])]
pub(crate) struct Listen {
    /// Serve over TLS, to callers that have the token in ELTRA_CONNECTOR_TOKEN
    #[arg(long, value_name = "ADDRESS:PORT", required = false)]
    pub(crate) listen: SocketAddr,
    /// The server's certificate, in PEM
    #[arg(long, value_name = "FILE", required = false)]
    pub(crate) certificate: PathBuf,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", required = false)]
    pub(crate) key: PathBuf,
}
