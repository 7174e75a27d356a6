//! Limits how fast passwords can be guessed.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::{Refusal, Result};

const WINDOW: Duration = Duration::from_secs(60);
/// Failures within it. One address cannot lock a user out by itself.
const BY_NAME_AND_ADDRESS: usize = 5;
const BY_ADDRESS: usize = 20;
const BY_NAME: usize = 30;
const IN_ALL: usize = 1000;

struct Attempt {
    when: Instant,
    name: String,
    from: IpAddr,
}

#[derive(Default)]
pub(crate) struct Throttle(Mutex<VecDeque<Attempt>>);

impl Throttle {
    /// It counts as a failure until it is forgiven, so many at once gain nothing.
    pub(super) fn admit(&self, name: &str, from: IpAddr) -> Result<()> {
        let mut attempts = self.attempts();
        attempts.retain(|attempt| attempt.when.elapsed() < WINDOW);
        let count = |is_it: &dyn Fn(&Attempt) -> bool| attempts.iter().filter(|attempt| is_it(attempt)).count();
        if count(&|own| own.name == name && own.from == from) >= BY_NAME_AND_ADDRESS
            || count(&|own| own.from == from) >= BY_ADDRESS
            || count(&|own| own.name == name) >= BY_NAME
            || attempts.len() >= IN_ALL
        {
            return Err(Refusal::failed("too-many", "too many sign-ins have failed; wait a minute"));
        }
        attempts.push_back(Attempt { when: Instant::now(), name: name.into(), from });
        Ok(())
    }

    pub(super) fn forgive(&self, name: &str, from: IpAddr) {
        self.attempts().retain(|attempt| attempt.name != name || attempt.from != from);
    }

    fn attempts(&self) -> MutexGuard<'_, VecDeque<Attempt>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
