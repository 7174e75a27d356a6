//! Turns signals into an orderly end.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The first Ctrl-C or SIGTERM cancels the token. A second ends the process, and its servers then roll back.
pub(crate) fn cancellation() -> CancellationToken {
    let listen = |kind| signal(kind).expect("these signals can be caught");
    // Once this is caught, a write past the limit on a file's size is an error to report, not the end of the process.
    drop(listen(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt()), listen(SignalKind::terminate()));
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if cancel.is_cancelled() {
                std::process::exit(1);
            }
            cancel.cancel();
        }
    });
    token
}
