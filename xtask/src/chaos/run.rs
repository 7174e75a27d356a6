//! One process of Eltra.

use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(180);

pub(super) struct Run {
    child: Child,
    printed: Option<JoinHandle<std::io::Result<String>>>,
}

impl Run {
    pub(super) fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let printed = child.stdout.take().map(|out| std::thread::spawn(|| std::io::read_to_string(out)));
        Ok(Self { child, printed })
    }

    pub(super) fn kill(&mut self) -> Result<()> {
        Ok(self.child.kill()?)
    }

    pub(super) fn fill_disk(&self) {
        // It may have ended just now.
        _ = prlimit(Some(Pid::from_child(&self.child)), Resource::Fsize, Rlimit { current: Some(0), maximum: Some(0) });
    }

    pub(super) fn ends_within(&mut self, time: Duration) -> Result<bool> {
        let start = Instant::now();
        while self.child.try_wait()?.is_none() && start.elapsed() < time {
            std::thread::sleep(time.min(Duration::from_millis(2)));
        }
        Ok(self.child.try_wait()?.is_some())
    }

    /// The session that it printed, or the first of a list: without its steps, and with its `exit` status and `stderr`.
    pub(super) fn finish(mut self) -> Result<Value> {
        if !self.ends_within(PATIENCE)? {
            self.kill()?;
            bail!("the run hangs");
        }
        let printed = self.printed.and_then(|reader| reader.join().ok()).transpose()?.unwrap_or_default();
        let mut session = match serde_json::from_str(&printed) {
            Ok(session @ Value::Object(_)) => session,
            Ok(Value::Array(sessions)) => sessions.into_iter().next().unwrap_or(json!({})),
            _ => json!({}),
        };
        (session["steps"], session["exit"]) = (Value::Null, self.child.wait()?.code().into());
        session["stderr"] = self.child.stderr.map(std::io::read_to_string).transpose()?.into();
        Ok(session)
    }
}
