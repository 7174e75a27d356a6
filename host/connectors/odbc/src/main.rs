//! `eltra-connector-odbc`: the connector for any database with an ODBC driver. It is a program of its own, so that `eltra` needs
//! no ODBC library.
//!
//! Start at [`session`]. All that differs between engines is in a [`profile`], and those that are built in are under `engines/`.

mod catalog;
mod driver;
mod error;
mod profile;
mod raw;
mod read;
mod session;
mod write;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use eltra_connector::{Connector, Opened, Result, Server, async_trait};

/// Eltra's connector for `odbc:` URLs. Eltra starts it by itself, if it is on the path.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The Unix socket to listen on. Only this user can open it
    #[arg(long)]
    socket: PathBuf,
    /// End when standard input closes
    #[arg(long)]
    exit_with_stdin: bool,
}

struct Odbc;

#[async_trait]
impl Connector for Odbc {
    async fn open(&self, server: Server) -> Result<Opened> {
        let (session, identity) = session::Session::start(server).await?;
        Ok(Opened { technology: session.engine.technology.clone(), connection: Box::new(session), identity })
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let Arguments { socket, exit_with_stdin } = Arguments::parse();
    if exit_with_stdin {
        std::thread::spawn(|| {
            io::copy(&mut io::stdin(), &mut io::sink()).ok();
            std::process::exit(0);
        });
    }
    let served = async { eltra_connector::serve(Arc::new(Odbc), eltra_connector::listen(&socket).await?).await };
    served.await.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
