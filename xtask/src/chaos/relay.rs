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

#[derive(Default)]
struct State {
    /// Since the last trap was set.
    messages: usize,
    commits: usize,
    /// The point, and how many such to let pass.
    trap: Option<(Point, usize, Sender<Held>)>,
}

#[derive(Clone)]
pub(super) struct Relay {
    pub(super) port: u16,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub(super) fn to(server: u16) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let relay = Self { port: listener.local_addr()?.port(), state: Arc::default() };
        let own = relay.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|client| _ = own.connect(client, server)));
        Ok(relay)
    }

    /// The messages and the commits since it was last asked. It takes away any trap.
    pub(super) fn counts(&self) -> (usize, usize) {
        let state = std::mem::take(&mut *self.state.lock().unwrap());
        (state.messages, state.commits)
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
                    let commits = is_request && is_commit(&buffer[..length]);
                    let point = match is_request {
                        true => Some(if commits { Point::BeforeCommit } else { Point::Random }),
                        false => awaits_commit.swap(false, Ordering::SeqCst).then_some(Point::AfterCommit),
                    };
                    awaits_commit.fetch_or(commits, Ordering::SeqCst);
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
        state.messages += usize::from(point == Point::Random);
        state.commits += usize::from(point == Point::BeforeCommit);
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

/// In both protocols, it is the word alone after a short head.
fn is_commit(message: &[u8]) -> bool {
    message.len() < 16 && message.windows(6).any(|word| word.eq_ignore_ascii_case(b"commit"))
}
