//! Injects faults into loads, and holds each outcome to the promises: a target is wholly as before or wholly as after, the status
//! says which, the next run or a restart brings it up to date, and no work table stays.
//!
//! [`arena`] plays one round. [`site`] has the project and its server, [`relay`] the way between them, and [`load`] what is right.

mod arena;
mod load;
mod relay;
mod run;
mod site;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use self::arena::Arena;
use self::site::Site;

/// A kill on Trino costs the next writer 40 s, so that comes last and must be named.
const ENGINES: [&str; 7] = ["postgres", "mysql", "sqlite", "duckdb", "odbc-postgres", "odbc-mysql", "trino"];
const FAULTS: [Fault; 5] = [Fault::Kill, Fault::Cut, Fault::Restart, Fault::FullDisk, Fault::SecondWriter];
const POINTS: [Point; 3] = [Point::BeforeCommit, Point::AfterCommit, Point::Random];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// On each engine
    #[arg(long, default_value_t = 200)]
    faults: usize,
    /// [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
    /// The binary, with the ODBC connector beside it [default: a new release build]
    #[arg(long, value_name = "FILE")]
    pub(crate) eltra: Option<PathBuf>,
    #[arg(value_parser = ENGINES, default_values = &ENGINES[..ENGINES.len() - 1])]
    engines: Vec<String>,
}

impl Options {
    /// Each fault once at each point.
    pub(crate) fn short(engines: Vec<String>) -> Self {
        Self { faults: FAULTS.len() * POINTS.len(), seed: Some(1), eltra: None, engines }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Cut,
    Restart,
    FullDisk,
    SecondWriter,
}

/// On a server, a commit is held on its way there, or its answer on its way back. Of a file, the log appears or goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Point {
    BeforeCommit,
    AfterCommit,
    Random,
}

pub(crate) fn run(options: &Options, eltra: &Path) -> Result<()> {
    let (seed, eltra) = (options.seed.unwrap_or_else(|| fastrand::u64(..)), &eltra.canonicalize()?);
    println!("chaos: seed {seed}");
    let play = |engine: &str| {
        let played = Site::new(engine, eltra).and_then(|site| on_engine(site, options.faults, Rng::with_seed(seed)));
        played.map(|tally| println!("{engine}: {tally}")).inspect_err(|error| eprintln!("{engine}: {error:#}")).is_ok()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = options.engines.iter().map(|engine| scope.spawn(|| play(engine))).collect();
        ensure!(threads.into_iter().all(|thread| thread.join().unwrap_or(false)), "a promise was broken");
        Ok(())
    })
}

/// Each pass has every fault at every point, on the next load. A fault counts only if the run was still there to meet it.
fn on_engine(site: Site, wanted: usize, mut random: Rng) -> Result<String> {
    let (loads, is_relayed) = (site.loads(), site.relay.is_some());
    let faults = FAULTS.into_iter().filter(|fault| site.can_have(*fault));
    let mut pairs: Vec<(Fault, Point)> = faults.flat_map(|fault| POINTS.map(|point| (fault, point))).collect();
    random.shuffle(&mut pairs);
    let mut arena = Arena::new(site, random)?;
    let (mut by_fault, mut by_point, mut undone) = (BTreeMap::new(), BTreeMap::new(), 0);
    for (round, &(fault, point)) in pairs.iter().cycle().enumerate().take(wanted * 10) {
        let load = loads[(round % pairs.len() + round / pairs.len()) % loads.len()];
        let played = arena.round(load, fault, point);
        let Some(was_undone) = played.with_context(|| format!("{fault:?} at {point:?} of `{load}`"))? else { continue };
        *by_fault.entry(fault).or_insert(0) += 1;
        *by_point.entry(point).or_insert(0) += 1;
        undone += usize::from(was_undone);
        if by_fault.values().sum::<usize>() == wanted {
            // A file's log may come and go unseen.
            ensure!(
                !is_relayed || wanted < pairs.len() || by_point.len() == POINTS.len(),
                "only {by_point:?} were met"
            );
            return Ok(format!("{wanted} faults, of which {undone} undid their load: {by_fault:?} {by_point:?}"));
        }
    }
    anyhow::bail!("most runs ended before their fault: {by_fault:?}")
}
