//! Turns signals into an orderly end.

use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// A terminal and a wrapper script may each pass on the same signal.
const ECHO: Duration = Duration::from_secs(1);

/// The first Ctrl-C or SIGTERM cancels the token. A second ends the process, and its servers then roll back.
pub(crate) fn cancellation() -> CancellationToken {
    let listen = |kind| signal(kind).expect("these signals can be caught");
    // Once this is caught, a write past the limit on a file's size is an error to report, not the end of the process.
    drop(listen(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt()), listen(SignalKind::terminate()));
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        let mut first = None;
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if first.get_or_insert_with(Instant::now).elapsed() > ECHO {
                eprintln!("error: ended by a second signal; the servers roll back what was not committed");
                std::process::exit(1);
            }
            cancel.cancel();
        }
    });
    token
}
