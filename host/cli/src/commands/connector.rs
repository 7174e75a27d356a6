//! `eltra connector`

use std::io;
use std::path::Path;
use std::process::ExitCode;

use eltra_connector::Credentials;
use eltra_connector::conformance::{self, Outcome::*};
use eltra_engine::Connectors as _;
use eltra_project::{Address, Diagnostic, Environment, Server};
use serde_json::json;
use tokio::net::TcpListener;

use super::Outcome;
use crate::arguments::{ConnectorCommand, Global, Listen};
use crate::connectors::{self, Connectors};
use crate::{output, signals};

const TOKEN: &str = "ELTRA_CONNECTOR_TOKEN";
const SHORTEST_TOKEN: usize = 16;

pub(super) async fn run(global: &Global, command: ConnectorCommand) -> Outcome {
    match command {
        ConnectorCommand::Serve { what, socket, listen, exit_with_stdin } => {
            let (cancel, mut served) = (signals::cancellation(), Ok(()));
            let orphaned = async { tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await };
            let serve = async {
                match (&socket, listen) {
                    (_, Some(listen)) => serve_remote(global, &what, listen).await,
                    (socket, None) => serve(&what, socket.as_deref().unwrap_or(Path::new(""))).await,
                }
            };
            tokio::select! {
                failed = serve => served = failed,
                _ = orphaned, if exit_with_stdin => {}
                () = cancel.cancelled() => {}
            }
            served?;
            socket.into_iter().for_each(|socket| _ = std::fs::remove_file(socket));
            Ok(ExitCode::SUCCESS)
        }
        ConnectorCommand::Test { url, socket } => test(global, &Server::of_url(&url, socket.as_deref())).await,
    }
}

async fn serve(scheme: &str, socket: &Path) -> Result<(), Diagnostic> {
    let connector = connectors::built_in(scheme)?;
    let served = async { eltra_connector::serve(connector, eltra_connector::listen(socket).await?).await };
    served.await.map_err(|error| Diagnostic::failed("connection", error.to_string()))
}

async fn serve_remote(
    global: &Global,
    url: &str,
    Listen { listen, certificate, key }: Listen,
) -> Result<(), Diagnostic> {
    let failed = |why: String| Diagnostic::failed("connection", format!("cannot serve on {listen}: {why}"));
    let token = std::env::var(TOKEN).ok().filter(|token| token.len() >= SHORTEST_TOKEN).ok_or_else(|| {
        Diagnostic::invalid(
            "unset-environment",
            format!("{TOKEN} must hold a token of at least {SHORTEST_TOKEN} characters"),
        )
        .with_fix("make one with `openssl rand -hex 32`")
    })?;
    let [certificate, key] = [certificate, key]
        .map(|path| std::fs::read(&path).map_err(|error| failed(format!("{}: {error}", path.display()))));
    let (address, server) = opened(global, &Server::of_url(url, None))?;
    let (connector, credentials) =
        (connectors::built_in(&address.scheme)?, Credentials { certificate: certificate?, key: key?, token });
    let listener = TcpListener::bind(listen).await.map_err(|error| failed(error.to_string()))?;
    eltra_connector::serve_remote(connector, server, listener, credentials)
        .await
        .map_err(|error| failed(error.to_string()))
}

/// Its relative paths start at the project's folder, or else the working directory.
fn opened(global: &Global, server: &Server) -> Result<(Address, eltra_connector::Server), Diagnostic> {
    let directory = global.project.clone().unwrap_or_else(|| ".".into());
    let directory = std::path::absolute(&directory).unwrap_or(directory);
    let address = server.address(&Environment::of(&directory)?)?;
    let (url, password) = (address.url.clone(), address.password.clone());
    Ok((address, eltra_connector::Server { url, password, directory, ..Default::default() }))
}

async fn test(global: &Global, server: &Server) -> Outcome {
    let (address, server) = opened(global, server)?;
    let connectors = Connectors::new(&server.directory);
    let endpoint = connectors.endpoint(&address).await?;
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
