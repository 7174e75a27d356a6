//! One engine with a project, and one round of a load with a fault.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use eltra_test_servers::{Log, MariaDb, Postgres, Process, Purpose, duckdb_library, query};
use fastrand::Rng;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::Value;
use tempfile::TempDir;

use super::load::{LOADS, Rows};
use super::relay::{Held, Relay};
use super::{Fault, Point};

const PATIENCE: Duration = Duration::from_secs(120);
/// What Eltra keeps on purpose.
const KEPT: [&str; 5] = ["eltra_position", "eltra_receipt", "e$_", "snp_check_tab", "sqlite_"];

pub(super) struct Arena {
    eltra: PathBuf,
    project: TempDir,
    /// Not through the relay.
    url: String,
    server: Option<(Process, Relay)>,
    /// Of each load: what its target holds, and how long a run takes.
    states: Vec<(Rows, Length)>,
}

#[derive(Clone, Copy, Default)]
struct Length {
    time: Duration,
    messages: usize,
    commits: usize,
}

pub(super) struct Outcome {
    pub(super) was_injected: bool,
    pub(super) was_undone: bool,
}

impl Arena {
    pub(super) fn new(engine: &str, eltra: &Path, random: &mut Rng) -> Result<Self> {
        let project = tempfile::tempdir()?;
        let (url, process) = match engine {
            "postgres" => Postgres::start(Purpose::Benchmarks, Log::Usual)
                .and_then(|own| Ok((own.create_database("dw")?, Some(own.process))))?,
            "mysql" => MariaDb::start(Purpose::Benchmarks, Log::Usual)
                .and_then(|own| Ok((own.create_database("dw")?, Some(own.process))))?,
            _ => (format!("{engine}:{}", project.path().join("dw").display()), None),
        };
        let (mut server, mut relayed) = (None, url.clone());
        if let Some(process) = process {
            let port = url::Url::parse(&url)?.port().context("it has no port")?;
            let relay = Relay::to(port)?;
            (relayed, server) =
                (url.replace(&format!(":{port}/"), &format!(":{}/", relay.port)), Some((process, relay)));
        }
        let mut arena =
            Self { eltra: eltra.into(), project, url, server, states: vec![Default::default(); LOADS.len()] };
        let servers = format!("[servers]\nfiles.url = 'file:data'\ndw.url = '{relayed}'\n");
        arena.write("eltra.toml", &(servers + "[contexts.dev]\nfiles = 'files'\ndw = 'dw'\n"))?;
        arena.write("models/files.sql", &LOADS.iter().map(|load| load.model()).collect::<String>())?;
        // The second run is as long as the later ones.
        for load in (0..LOADS.len()).flat_map(|load| [load; 2]) {
            arena.write(&format!("mappings/{}.sql", LOADS[load].name), &LOADS[load].mapping())?;
            arena.change(load, random)?;
            arena.server.as_ref().map(|(_, relay)| relay.counts());
            let start = Instant::now();
            let session = arena.start(load).and_then(finish)?;
            let (time, (messages, commits)) =
                (start.elapsed(), arena.server.as_ref().map_or((0, 0), |(_, relay)| relay.counts()));
            arena.states[load].1 = Length { time, messages, commits };
            arena.check_up_to_date(load, &session)?;
        }
        Ok(arena)
    }

    pub(super) fn has_server(&self) -> bool {
        self.server.is_some()
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.project.path().join(path);
        Ok(fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, text))?)
    }

    /// Gives the rows as they were.
    fn change(&mut self, load: usize, random: &mut Rng) -> Result<Rows> {
        let next = LOADS[load].next(&self.states[load].0, random);
        self.write(&format!("data/{}.csv", LOADS[load].name), &next.csv())?;
        Ok(std::mem::replace(&mut self.states[load].0, next))
    }

    /// Past its limit on files, a process is to get an error and not a signal.
    fn spawn(&self, arguments: &[&str]) -> Result<Child> {
        let mut command = Command::new("sh");
        command
            .args(["-c", "trap '' XFSZ; exec \"$0\" \"$@\" --json"])
            .arg(&self.eltra)
            .args(arguments)
            .current_dir(&self.project);
        command.envs(duckdb_library().map(|library| ("ELTRA_DUCKDB_LIBRARY", library)));
        Ok(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?)
    }

    fn start(&self, load: usize) -> Result<Child> {
        self.spawn(&["run", LOADS[load].name])
    }

    pub(super) fn round(&mut self, load: usize, fault: Fault, point: Point, random: &mut Rng) -> Result<Outcome> {
        let before = self.change(load, random)?.lines();
        let (mut run, reached) = self.start_until(load, point, random)?;
        let (was_injected, mut second) = (reached.is_some(), None);
        if let Some(held) = reached {
            match (fault, &mut self.server) {
                (Fault::Kill, _) => run.kill()?,
                (Fault::Cut, _) | (Fault::Restart, None) => {}
                (Fault::Restart, Some((process, _))) => process.restart()?,
                (Fault::FullDisk, Some((process, _))) => process.fill_disk()?,
                // It may have ended just now.
                (Fault::FullDisk, None) => {
                    _ = prlimit(
                        Some(Pid::from_child(&run)),
                        Resource::Fsize,
                        Rlimit { current: Some(0), maximum: Some(0) },
                    )
                }
                (Fault::SecondWriter, _) => second = Some(self.start(load)?),
            }
            if let Some(held) = held {
                std::thread::sleep(if second.is_some() { self.states[load].1.time } else { Duration::ZERO });
                held.send(matches!(fault, Fault::FullDisk | Fault::SecondWriter)).ok();
            }
        }
        if let (Fault::FullDisk, Some((process, _))) = (fault, &mut self.server) {
            // A server may wait for room without end.
            has_ended(&mut run, Duration::from_secs(2))?;
            process.restart()?;
        }
        let session = finish(run)?;
        self.server.as_ref().map(|(_, relay)| relay.counts());
        if let Some(second) = second {
            self.check_up_to_date(load, &finish(second)?)?;
            self.check_up_to_date(load, &session)?;
        }

        let (found, message) = (self.rows(load)?, session["message"].as_str().unwrap_or_default());
        let (is_before, is_after) = (found == before, found == self.states[load].0.lines());
        ensure!(is_before || is_after, "the target is neither as before nor as after: {session}");
        ensure!(is_after || session["exit"] != 0, "it reported a load that is not there: {session}");
        ensure!(is_before || !message.contains("as they were"), "it denied a load that is there: {session}");
        let logged = &self.spawn(&["session", "list", "--limit=1"]).and_then(finish)?["list"][0];
        ensure!(logged["status"] != "running", "a session that has ended is still running: {logged}");
        self.check_up_to_date(load, &self.start(load).and_then(finish)?)?;
        Ok(Outcome { was_injected, was_undone: is_before })
    }

    /// Gives nothing beside the run if that ended first, and else any message that is being held.
    fn start_until(&self, load: usize, point: Point, random: &mut Rng) -> Result<(Child, Option<Option<Held>>)> {
        let Length { time, messages, commits } = self.states[load].1;
        let passing = random.usize(..if point == Point::Random { messages } else { commits }.max(1));
        let trap = self.server.as_ref().map(|(_, relay)| relay.trap(point, passing));
        let (mut run, due, mut had_log) = (self.start(load)?, Instant::now() + time.mul_f64(random.f64()), false);
        while run.try_wait()?.is_none() {
            let has_log = ["dw-journal", "dw-wal", "dw.wal"].iter().any(|name| self.project.path().join(name).exists());
            had_log |= has_log;
            let reached = match (&trap, point) {
                (Some(trap), _) => trap.try_recv().ok().map(Some),
                (None, Point::BeforeCommit) => has_log.then_some(None),
                (None, Point::AfterCommit) => (had_log && !has_log).then_some(None),
                (None, Point::Random) => (Instant::now() >= due).then_some(None),
            };
            if reached.is_some() {
                return Ok((run, reached));
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok((run, None))
    }

    fn rows(&self, load: usize) -> Result<Vec<String>> {
        let rows = query(&self.url, &LOADS[load].query())?.into_iter();
        let mut lines: Vec<String> =
            rows.map(|row| row.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join("|")).collect();
        lines.sort();
        Ok(lines)
    }

    fn check_up_to_date(&self, load: usize, session: &Value) -> Result<()> {
        ensure!(session["exit"] == 0 && session["status"] == "done", "a run with no fault gave {session}");
        let (found, wanted) = (self.rows(load)?, self.states[load].0.lines());
        let first = found.iter().zip(&wanted).find(|(found, wanted)| found != wanted);
        ensure!(
            found == wanted,
            "the target has {} rows for {}, and first differs by {first:?}",
            found.len(),
            wanted.len()
        );
        let catalog = match self.url.starts_with("sqlite") {
            true => "select name from sqlite_master where type = 'table'",
            false => "select table_name from information_schema.tables where table_schema in ('public', 'dw', 'main')",
        };
        for name in query(&self.url, catalog)?.into_iter().flatten().flatten() {
            ensure!(
                LOADS.iter().any(|load| load.name == name) || KEPT.iter().any(|start| name.starts_with(start)),
                "the table {name} was left"
            );
        }
        Ok(())
    }
}

fn has_ended(run: &mut Child, within: Duration) -> Result<bool> {
    let start = Instant::now();
    while run.try_wait()?.is_none() && start.elapsed() < within {
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(run.try_wait()?.is_some())
}

/// The session that it printed, without its steps, and with its `exit` status and `stderr`.
fn finish(mut run: Child) -> Result<Value> {
    let pipes = (run.stdout.take().map(|out| std::thread::spawn(|| std::io::read_to_string(out))), run.stderr.take());
    if !has_ended(&mut run, PATIENCE)? {
        run.kill()?;
        bail!("the run hangs");
    }
    let printed = pipes.0.and_then(|reader| reader.join().ok()).transpose()?.unwrap_or_default();
    let mut session = match serde_json::from_str(&printed) {
        Ok(object @ Value::Object(_)) => object,
        other => serde_json::json!({ "list": other.ok() }),
    };
    (session["steps"], session["exit"]) = (Value::Null, run.wait()?.code().into());
    session["stderr"] = pipes.1.map(std::io::read_to_string).transpose()?.into();
    Ok(session)
}
