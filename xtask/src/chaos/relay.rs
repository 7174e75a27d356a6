//! Stands between Eltra and its server, and can hold a message at a chosen point while a fault is injected.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::Point;

/// Takes whether the connection is to go on.
pub(super) type Held = Sender<bool>;

/// How often each [`Point`] was passed.
pub(super) type Counts = [usize; 3];

#[derive(Clone, Copy)]
pub(super) enum Protocol {
    /// PostgreSQL's or MySQL's.
    Transactions,
    /// There each statement that writes is a commit, which is asked after until it has finished.
    Trino,
}

#[derive(Default)]
struct State {
    /// Since the last trap was set.
    counts: Counts,
    /// The point, and how many such to let pass.
    trap: Option<(Point, usize, Sender<Held>)>,
}

#[derive(Clone)]
pub(super) struct Relay {
    pub(super) port: u16,
    protocol: Protocol,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub(super) fn to(server: u16, protocol: Protocol) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let relay = Self { port: listener.local_addr()?.port(), protocol, state: Arc::default() };
        let own = relay.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|client| _ = own.connect(client, server)));
        Ok(relay)
    }

    /// Since it was last asked. It takes away any trap.
    pub(super) fn counts(&self) -> Counts {
        std::mem::take(&mut *self.state.lock().unwrap()).counts
    }

    pub(super) fn trap(&self, point: Point, passing: usize) -> Receiver<Held> {
        let (sender, receiver) = channel();
        *self.state.lock().unwrap() = State { trap: Some((point, passing, sender)), ..State::default() };
        receiver
    }

    fn connect(&self, client: TcpStream, server: u16) -> Result<()> {
        let (server, awaits_commit) = (TcpStream::connect(("127.0.0.1", server))?, Arc::new(AtomicBool::new(false)));
        for (mut from, mut to, is_request) in
            [(client.try_clone()?, server.try_clone()?, true), (server, client, false)]
        {
            let (relay, awaits_commit, mut buffer) = (self.clone(), awaits_commit.clone(), vec![0; 1 << 16]);
            to.set_nodelay(true)?;
            std::thread::spawn(move || {
                while let Ok(length @ 1..) = from.read(&mut buffer) {
                    let point = relay.protocol.point(&buffer[..length], is_request, &awaits_commit);
                    if !point.is_none_or(|point| relay.passes(point)) || to.write_all(&buffer[..length]).is_err() {
                        break;
                    }
                }
                [from, to].iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
            });
        }
        Ok(())
    }

    fn passes(&self, point: Point) -> bool {
        let mut state = self.state.lock().unwrap();
        state.counts[point as usize] += 1;
        let is_due = |(wanted, passing, _): &mut (Point, usize, Sender<Held>)| {
            *wanted == point && passing.checked_sub(1).map(|fewer| *passing = fewer).is_none()
        };
        let Some((.., trapper)) = state.trap.take_if(is_due) else { return true };
        drop(state);
        let (held, verdict) = channel();
        trapper.send(held).ok();
        verdict.recv().unwrap_or(true)
    }
}

impl Protocol {
    fn point(self, message: &[u8], is_request: bool, awaits_commit: &AtomicBool) -> Option<Point> {
        let has = |text: &str| message.windows(text.len()).any(|part| part.eq_ignore_ascii_case(text.as_bytes()));
        let says_commit =
            || message.split(|byte| !byte.is_ascii_alphabetic()).any(|word| word.eq_ignore_ascii_case(b"commit"));
        let is_commit = match (self, is_request) {
            (Self::Transactions, true) => {
                let is_commit = message.len() < 64 && says_commit();
                awaits_commit.fetch_or(is_commit, Ordering::SeqCst);
                is_commit
            }
            (Self::Transactions, false) => awaits_commit.swap(false, Ordering::SeqCst),
            (Self::Trino, true) => has("merge into") || has("insert into"),
            (Self::Trino, false) => has("\"updateCount\""),
        };
        match is_request {
            true => Some(if is_commit { Point::BeforeCommit } else { Point::Random }),
            false => is_commit.then_some(Point::AfterCommit),
        }
    }
}
