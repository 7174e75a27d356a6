//! Finds the connector for a server: built in, on a socket, or a program on the path.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use eltra_connector::{Connector, Endpoint, async_trait};
use eltra_connector_file::Files;
use eltra_connector_mysql::MySql;
use eltra_connector_postgres::Postgres;
use eltra_connector_sqlite::{SCRATCH_URL, Sqlite};
use eltra_project::{Address, Diagnostic};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

type Make = fn() -> Arc<dyn Connector>;

const BUILT_IN: [(&str, Make); 6] = [
    ("file", || Arc::new(Files)),
    ("mariadb", || Arc::new(MySql)),
    ("mysql", || Arc::new(MySql)),
    ("postgres", || Arc::new(Postgres)),
    ("postgresql", || Arc::new(Postgres)),
    ("sqlite", || Arc::new(Sqlite)),
];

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
    /// By scheme. Dropping one kills it.
    children: Mutex<HashMap<String, (Endpoint, Child, TempDir)>>,
}

impl Connectors {
    pub(crate) fn new(directory: &Path) -> Self {
        Self { directory: directory.into(), children: Mutex::default() }
    }

    async fn child(&self, scheme: &str, program: &Path) -> Result<Endpoint, Diagnostic> {
        let mut children = self.children.lock().await;
        if !children.contains_key(scheme) {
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
            Err(unknown) if address.socket.is_none() && program(&address.scheme).is_none() => Err(unknown
                .with_note(format!("it is not built in, and `eltra-connector-{}` is not on the path", address.scheme))),
            _ => Ok(()),
        }
    }

    async fn endpoint(&self, address: &Address) -> Result<Endpoint, Diagnostic> {
        if let Some(socket) = &address.socket {
            let endpoint = Endpoint::unix(&self.directory.join(socket)).await;
            return endpoint.map_err(|error| Diagnostic::failed("connection", error.to_string()));
        }
        match built_in(&address.scheme) {
            Ok(connector) => Ok(Endpoint::in_process(connector)),
            Err(unknown) => self.child(&address.scheme, &program(&address.scheme).ok_or(unknown)?).await,
        }
    }

    fn embedded_engine(&self) -> Address {
        Address { scheme: "sqlite".into(), url: SCRATCH_URL.into(), password: None, socket: None }
    }
}

fn program(scheme: &str) -> Option<PathBuf> {
    which::which(format!("eltra-connector-{scheme}")).ok()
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
