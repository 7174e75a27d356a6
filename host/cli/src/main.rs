//! The `eltra` command. It reads arguments, names the built-in connectors and plugins, and prints; the engine does the
//! rest. Start at [`commands::run`].

mod arguments;
mod commands;
mod connectors;
mod output;
mod progress;
mod signals;

use std::process::ExitCode;

use eltra_connector::{CORES_VARIABLE, cores_allowed};
use eltra_project::Diagnostic;

use crate::arguments::Arguments;

fn main() -> ExitCode {
    let arguments = Arguments::read(std::env::args_os()).unwrap_or_else(|error| error.exit());
    let Some(cores) = cores_allowed() else {
        let message = format!("{CORES_VARIABLE} must be a whole number, 1 or more");
        return output::report(&Diagnostic::invalid("usage", message).into());
    };
    choose_cryptography();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(cores).enable_all().build();
    let runtime = runtime.expect("the system gives a new process its threads");
    let result = runtime.block_on(commands::run(arguments));
    // A reader's thread may still be at work on a file that nobody wants any more.
    runtime.shutdown_background();
    result.unwrap_or_else(|faults| output::report(&faults))
}

/// The libraries that speak TLS leave that to the program.
#[expect(deprecated, reason = "ring is the one provider in the binary")]
fn choose_cryptography() {
    rustls::crypto::ring::default_provider().install_default().ok();
}
