//! Finds the connector for a server: built in, on a socket, on another machine, or a program on the path.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use eltra_connector::{Connector, Endpoint, async_trait};
use eltra_connector_adbc::{AnyDriver, DuckDb};
use eltra_connector_file::{Buckets, Files};
use eltra_connector_mysql::MySql;
use eltra_connector_postgres::Postgres;
use eltra_connector_sqlite::{SCRATCH_URL, Sqlite};
use eltra_connector_trino::Trino;
use eltra_project::{Address, Diagnostic};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;
use url::Url;

type Make = fn() -> Arc<dyn Connector>;

const BUILT_IN: [(&str, Make); 10] = [
    ("adbc", || Arc::new(AnyDriver)),
    ("duckdb", || Arc::new(DuckDb)),
    ("file", || Arc::new(Files)),
    ("mariadb", || Arc::new(MySql)),
    ("mysql", || Arc::new(MySql)),
    ("postgres", || Arc::new(Postgres::default())),
    ("postgresql", || Arc::new(Postgres::default())),
    ("s3", || Arc::new(Buckets)),
    ("sqlite", || Arc::new(Sqlite)),
    ("trino", || Arc::new(Trino)),
];

const REMOTE: &str = "grpc";
const START_TIMEOUT: Duration = Duration::from_secs(30);
const START_POLL: Duration = Duration::from_millis(2);

pub(crate) fn built_in(scheme: &str) -> Result<Arc<dyn Connector>, Diagnostic> {
    BUILT_IN.iter().find(|(name, _)| *name == scheme).map(|(_, make)| make()).ok_or_else(|| {
        Diagnostic::invalid("unknown-scheme", format!("there is no connector for `{scheme}:`"))
            .suggesting(scheme, BUILT_IN.map(|(name, _)| name))
    })
}

pub(crate) struct Connectors {
    /// Where the path of a socket starts.
    directory: PathBuf,
    /// By scheme. They may keep connections between steps.
    built_in: Mutex<HashMap<String, Endpoint>>,
    /// By scheme. Dropping one kills it.
    children: Mutex<HashMap<String, (Endpoint, Child, TempDir)>>,
}

impl Connectors {
    pub(crate) fn new(directory: &Path) -> Self {
        Self { directory: directory.into(), built_in: Mutex::default(), children: Mutex::default() }
    }

    async fn child(&self, scheme: &str, program: &Path) -> Result<Endpoint, Diagnostic> {
        let mut children = self.children.lock().await;
        // One that has died is started again, for a retry or the next step.
        if children.get_mut(scheme).is_none_or(|(_, child, _)| !matches!(child.try_wait(), Ok(None))) {
            let started = tokio::time::timeout(START_TIMEOUT, start(program)).await;
            let child = started.unwrap_or_else(|_| Err(std::io::Error::other("it did not open its socket in time")));
            let failed =
                |error| Diagnostic::failed("connection", format!("cannot start {}: {error}", program.display()));
            children.insert(scheme.into(), child.map_err(failed)?);
        }
        Ok(children[scheme].0.clone())
    }
}

#[async_trait(?Send)]
impl eltra_engine::Connectors for Connectors {
    fn check(&self, address: &Address) -> Result<(), Diagnostic> {
        match built_in(&address.scheme) {
            _ if address.scheme == REMOTE => Remote::of(address).map(drop),
            Err(unknown) if address.socket.is_none() => program(&address.scheme, unknown).map(drop),
            _ => Ok(()),
        }
    }

    async fn endpoint(&self, address: &Address) -> Result<Endpoint, Diagnostic> {
        if let Some(socket) = &address.socket {
            let endpoint = Endpoint::unix(&self.directory.join(socket)).await;
            return endpoint.map_err(|error| Diagnostic::failed("connection", error.to_string()));
        }
        match built_in(&address.scheme) {
            _ if address.scheme == REMOTE => Remote::of(address)?.connect(&self.directory).await,
            Ok(connector) => Ok(self
                .built_in
                .lock()
                .await
                .entry(address.scheme.clone())
                .or_insert_with(|| Endpoint::in_process(connector))
                .clone()),
            Err(unknown) => self.child(&address.scheme, &program(&address.scheme, unknown)?).await,
        }
    }

    fn embedded_engine(&self) -> Address {
        Address { scheme: "sqlite".into(), url: SCRATCH_URL.into(), password: None, socket: None, home: None }
    }
}

/// `grpc://HOST:PORT?ca=FILE`, with the token as its password.
struct Remote<'a> {
    host: String,
    authority: Option<String>,
    token: &'a str,
}

impl<'a> Remote<'a> {
    fn of(address: &'a Address) -> Result<Self, Diagnostic> {
        let url = Url::parse(&address.url).ok();
        let url = url.filter(|url| matches!(url.path(), "" | "/") && url.query_pairs().all(|(key, _)| key == "ca"));
        let host = url.as_ref().and_then(|url| Some(format!("{}:{}", url.host_str()?, url.port().unwrap_or(443))));
        let authority = url.and_then(|url| Some(url.query_pairs().last()?.1.into()));
        match (host, &address.password) {
            (Some(host), Some(token)) => Ok(Self { host, authority, token }),
            _ => Err(Diagnostic::invalid("invalid-url", "a remote connector needs a host, a port and a token")
                .with_fix("write `url = \"grpc://HOST:PORT\"`, with `?ca=FILE` for a private authority, and `password = \"${TOKEN}\"`")),
        }
    }

    async fn connect(self, directory: &Path) -> Result<Endpoint, Diagnostic> {
        let failed = |why: String| Diagnostic::failed("connection", why);
        let read = |file: &str| {
            std::fs::read(directory.join(file)).map_err(|error| failed(format!("cannot read {file}: {error}")))
        };
        let endpoint = Endpoint::remote(&self.host, self.authority.as_deref().map(read).transpose()?, self.token).await;
        endpoint.map_err(|error| failed(error.to_string()))
    }
}

/// `unknown` is the fault if there is none.
fn program(scheme: &str, unknown: Diagnostic) -> Result<PathBuf, Diagnostic> {
    let name = format!("eltra-connector-{scheme}");
    which::which(&name).map_err(|_| {
        let unknown = unknown.with_note(format!("it is not built in, and `{name}` is not on the path"));
        match scheme {
            "odbc" => {
                unknown.with_fix("install unixODBC, and put it there: from the archive's `bin`, or in a clone by `cargo install --locked --path host/connectors/odbc`")
            }
            _ => unknown,
        }
    })
}

async fn start(program: &Path) -> std::io::Result<(Endpoint, Child, TempDir)> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("eltra-").permissions(private).tempdir()?;
    let socket = folder.path().join("socket");
    let mut command = Command::new(program);
    command.arg("--socket").arg(&socket).arg("--exit-with-stdin").stdin(Stdio::piped()).stdout(std::io::stderr());
    // In a group of its own, it outlives Ctrl-C for long enough to roll back.
    let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
    loop {
        if let Ok(endpoint) = Endpoint::unix(&socket).await {
            return Ok((endpoint, child, folder));
        }
        if let Some(status) = child.try_wait()? {
            return Err(std::io::Error::other(format!("it ended with {status}")));
        }
        tokio::time::sleep(START_POLL).await;
    }
}
