//! One round: a load, a fault, and what must hold afterwards.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use eltra_test_servers::query;
use fastrand::Rng;
use serde_json::Value;

use super::load::{Load, Row, Rows};
use super::relay::{Counts, Held, Relay};
use super::run::Run;
use super::site::Site;
use super::{Fault, Point};

/// What Eltra keeps on purpose.
const KEPT: [&str; 6] = ["eltra_position", "eltra_receipt", "e$_", "e__", "snp_check_tab", "sqlite_"];

pub(super) struct Arena {
    site: Site,
    random: Rng,
    /// What each target is to hold.
    rows: BTreeMap<Load, Rows>,
    /// How long a run takes, and how often it passes each point.
    lengths: BTreeMap<Load, (Duration, Counts)>,
}

impl Arena {
    pub(super) fn new(site: Site, random: Rng) -> Result<Self> {
        let mut arena = Self { site, random, rows: BTreeMap::new(), lengths: BTreeMap::new() };
        // The second run is as long as the later ones.
        for load in arena.site.loads().into_iter().flat_map(|load| [load; 2]) {
            arena.change(load)?;
            let (start, _) = (Instant::now(), arena.counts());
            let session = arena.start(load)?.finish()?;
            arena.lengths.insert(load, (start.elapsed(), arena.counts()));
            arena.check_up_to_date(load, &session)?;
        }
        Ok(arena)
    }

    /// Gives whether the fault undid the load, or nothing if the run ended before it.
    pub(super) fn round(&mut self, load: Load, fault: Fault, point: Point) -> Result<Option<bool>> {
        // Two writers would rightly append twice.
        let load = if (load, fault) == (Load::Appended, Fault::SecondWriter) { Load::Watermarked } else { load };
        let (before, earlier) = (self.change(load)?.sorted(), self.last_session()?);
        let (mut run, reached) = self.start_until(load, point)?;
        let was_injected = reached.is_some();
        let second = reached.map(|held| self.inject(fault, load, &mut run, held)).transpose()?.flatten();
        let session = run.finish()?;
        self.counts();
        if let Some(second) = second {
            self.check_up_to_date(load, &second.finish()?)?;
            self.check_up_to_date(load, &session)?;
        }

        let (found, message) = (self.rows_of(load)?, session["message"].as_str().unwrap_or_default());
        let (is_before, is_after) = (found == before, found == self.rows[&load].sorted());
        ensure!(is_before || is_after, "the target is neither as before nor as after: {session}");
        ensure!(is_after || session["exit"] != 0, "it reported a load that is not there: {session}");
        ensure!(is_before || !message.contains("as they were"), "it denied a load that is there: {session}");
        let logged = Some(self.last_session()?).filter(|logged| logged["id"] != earlier["id"]);
        if let Some(logged) = &logged {
            let has_loaded = logged["status"] == "done" || logged["status"] == "warning";
            ensure!(logged["status"] == "error" || has_loaded && is_after, "the log is wrong: {logged}");
            // With a full disk, the log itself may not be written.
            let agrees =
                session["status"].is_null() || logged["status"] == session["status"] || fault == Fault::FullDisk;
            ensure!(agrees, "the log has {logged}, but it printed {session}");
        }
        match logged.filter(|_| load == Load::Appended) {
            Some(logged) if logged["status"] == "error" => self.check_up_to_date(load, &self.restart(is_after)?)?,
            Some(_) => {}
            None => self.check_up_to_date(load, &self.start(load)?.finish()?)?,
        }
        Ok(was_injected.then_some(is_before))
    }

    /// Gives the rows as they were.
    fn change(&mut self, load: Load) -> Result<Rows> {
        if load == Load::Created && self.rows.remove(&load).is_some() {
            query(&self.site.url, &format!("drop table {load}"))?;
        }
        let before = self.rows.remove(&load).unwrap_or_default();
        let next = self.rows.entry(load).or_insert(load.next(&before, &mut self.random));
        self.site.write(&format!("data/{load}.csv"), &load.csv(next)).map(|()| before)
    }

    fn start(&self, load: Load) -> Result<Run> {
        self.site.start(&format!("run {load}"))
    }

    /// Gives nothing beside the run if that ended first, and else any message that is being held.
    fn start_until(&mut self, load: Load, point: Point) -> Result<(Run, Option<Option<Held>>)> {
        let (time, counts) = self.lengths[&load];
        let passing = self.random.usize(..counts[point as usize].max(1));
        let trap = self.site.relay.as_ref().map(|relay| relay.trap(point, passing));
        let (mut run, due, mut had_log) = (self.start(load)?, Instant::now() + time.mul_f64(self.random.f64()), false);
        while !run.ends_within(Duration::from_micros(200))? {
            let has_log = self.site.has_log();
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
        }
        Ok((run, None))
    }

    /// Gives the second writer, if that is the fault.
    fn inject(&mut self, fault: Fault, load: Load, run: &mut Run, held: Option<Held>) -> Result<Option<Run>> {
        let second = (fault == Fault::SecondWriter).then(|| self.start(load)).transpose()?;
        match (fault, &mut self.site.server) {
            (Fault::Kill, _) => run.kill()?,
            (Fault::Restart, Some(server)) => server.restart()?,
            (Fault::FullDisk, Some(server)) => server.fill_disk()?,
            (Fault::FullDisk, None) => run.fill_disk(),
            (Fault::SecondWriter, _) if held.is_some() => std::thread::sleep(self.lengths[&load].0),
            _ => {}
        }
        held.iter().for_each(|held| _ = held.send(matches!(fault, Fault::FullDisk | Fault::SecondWriter)));
        if let (Fault::FullDisk, Some(server)) = (fault, &mut self.site.server) {
            // A server may wait for room without end.
            run.ends_within(Duration::from_secs(2))?;
            server.restart()?;
        }
        Ok(second)
    }

    /// Where the server cannot tell, the user is to look at the target.
    fn restart(&self, is_loaded: bool) -> Result<Value> {
        let session = self.site.start("session restart last")?.finish()?;
        if !session["stderr"].as_str().unwrap_or_default().contains("error[in-doubt]") {
            return Ok(session);
        }
        let truth = if is_loaded { "committed" } else { "undone" };
        self.site.start(&format!("session restart last --assume {truth}"))?.finish()
    }

    fn last_session(&self) -> Result<Value> {
        let session = self.site.start("session list --limit=1")?.finish()?;
        ensure!(session["exit"] == 0, "the log cannot be read: {session}");
        Ok(session)
    }

    fn counts(&self) -> Counts {
        self.site.relay.as_ref().map(Relay::counts).unwrap_or_default()
    }

    fn rows_of(&self, load: Load) -> Result<Vec<Row>> {
        let exists = self.site.tables()?.contains(&load.to_string());
        let mut rows = if exists { query(&self.site.url, &load.query())? } else { Vec::new() };
        // A target may have more decimal places than its source.
        rows.iter_mut()
            .filter_map(|row| row[2].as_mut())
            .for_each(|amount| *amount = amount.trim_end_matches('0').into());
        rows.sort();
        Ok(rows)
    }

    fn check_up_to_date(&self, load: Load, session: &Value) -> Result<()> {
        ensure!(session["exit"] == 0 && session["status"] == load.status(), "a run with no fault gave {session}");
        let (found, wanted) = (self.rows_of(load)?, self.rows[&load].sorted());
        let (first, counts) =
            (found.iter().zip(&wanted).find(|(found, wanted)| found != wanted), [found.len(), wanted.len()]);
        ensure!(
            found == wanted,
            "the target's rows and the right ones count {counts:?}, and first differ by {first:?}"
        );
        if let Some(flaws) = load.flaws() {
            ensure!(query(&self.site.url, flaws)?.is_empty(), "this gives rows: {flaws}");
        }
        let is_due = |name: &String| {
            Load::ALL.iter().any(|load| load.to_string() == *name) || KEPT.iter().any(|start| name.starts_with(start))
        };
        let left: Vec<String> = self.site.tables()?.into_iter().filter(|name| !is_due(name)).collect();
        ensure!(left.is_empty(), "these tables were left: {left:?}");
        Ok(())
    }
}
