//! `eltra connector`

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::ExitCode;

use eltra_connector::conformance::{self, Outcome::*};
use eltra_engine::Connectors as _;
use eltra_project::{Diagnostic, Environment, Server};
use rustix::fs::Mode;
use serde_json::json;
use tokio::net::{UnixListener, UnixStream};

use super::Outcome;
use crate::arguments::{ConnectorCommand, Global};
use crate::connectors::{self, Connectors};
use crate::{output, signals};

pub(super) async fn run(global: &Global, command: ConnectorCommand) -> Outcome {
    match command {
        ConnectorCommand::Serve { scheme, socket, exit_with_stdin } => serve(&scheme, &socket, exit_with_stdin).await,
        ConnectorCommand::Test { url, socket } => test(global, &Server::of_url(&url, socket.as_deref())).await,
    }
}

async fn serve(scheme: &str, socket: &Path, exit_with_stdin: bool) -> Outcome {
    let failed = |why: String| Diagnostic::failed("connection", format!("cannot serve on {}: {why}", socket.display()));
    let (connector, cancel) = (connectors::built_in(scheme)?, signals::cancellation());
    let listener = listen(socket).await.map_err(|error| failed(error.to_string()))?;
    let orphaned = async { tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await };
    tokio::select! {
        served = eltra_connector::serve(connector, listener) => served.map_err(|error| failed(error.to_string()))?,
        _ = orphaned, if exit_with_stdin => {}
        () = cancel.cancelled() => {}
    }
    std::fs::remove_file(socket).map_err(|error| failed(error.to_string()))?;
    Ok(ExitCode::SUCCESS)
}

async fn listen(socket: &Path) -> io::Result<UnixListener> {
    let is_socket = socket.metadata().is_ok_and(|file| file.file_type().is_socket());
    if is_socket && UnixStream::connect(socket).await.is_err() {
        // A connector that was killed left it.
        std::fs::remove_file(socket)?;
    }
    // Private from its first moment, since whoever opens it acts as this user.
    let usual = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    let listener = UnixListener::bind(socket);
    rustix::process::umask(usual);
    listener
}

async fn test(global: &Global, server: &Server) -> Outcome {
    let directory = global.project.clone().unwrap_or_else(|| ".".into());
    let directory = std::path::absolute(&directory).unwrap_or(directory);
    let (address, connectors) = (server.address(&Environment::of(&directory)?)?, Connectors::new(&directory));
    let endpoint = connectors.endpoint(&address).await?;
    let server = eltra_connector::Server { url: address.url, password: address.password, directory, read_only: false };
    let mut cases = Vec::new();
    let ran = conformance::run(&endpoint, &server, |case, outcome| {
        cases.push(match outcome {
            Passed => (case.to_owned(), "ok", String::new()),
            Skipped(missing) => (case.to_owned(), "skipped", format!("it has no {missing}")),
            Failed(error) => (case.to_owned(), "failed", error.to_string()),
        });
    });
    ran.await
        .map_err(|error| Diagnostic::failed("connection", error.to_string()).redacted(server.password.as_slice()))?;
    let all_passed = cases.iter().all(|(_, outcome, _)| *outcome != "failed");
    if global.json {
        let objects = cases.iter().map(|(case, outcome, why)| json!({ "case": case, "outcome": outcome, "why": why }));
        output::print_json(&objects.collect::<Vec<_>>())?;
    } else {
        let rows = cases.into_iter().map(|(case, outcome, why)| vec![outcome.into(), case, why]);
        output::print(output::Table::new(["outcome", "case", "why"]).lines(rows))?;
    }
    Ok(if all_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
