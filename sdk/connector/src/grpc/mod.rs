//! The contract on the wire: a client, a server, and the transports between them.

mod client;
mod endpoint;
mod remote;
mod server;
mod wire;

pub use client::{Client, Reading, Writing};
pub use endpoint::{Endpoint, listen, serve};
pub use remote::{Credentials, serve_remote};

/// Messages that wait between a sender and its stream. With bounded batches, this bounds memory.
const QUEUE: usize = 2;
