//! Injects faults into loads, and holds each outcome to the promises: a target is wholly as before or wholly as after, the status
//! says which, the next run brings it up to date, and no work table stays.

mod arena;
mod load;
mod relay;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use self::arena::Arena;
use self::load::LOADS;

const ENGINES: [&str; 4] = ["postgres", "mysql", "sqlite", "duckdb"];
const FAULTS: [Fault; 5] = [Fault::Kill, Fault::Cut, Fault::Restart, Fault::FullDisk, Fault::SecondWriter];
const POINTS: [Point; 3] = [Point::BeforeCommit, Point::AfterCommit, Point::Random];
pub(crate) const SHORT: Options = Options { faults: 60, seed: Some(1), engines: Vec::new() };

#[derive(clap::Args)]
pub(crate) struct Options {
    /// In all
    #[arg(long, default_value_t = 1000)]
    faults: usize,
    /// [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
    /// [default: all]
    #[arg(value_parser = ENGINES)]
    engines: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    /// This and the next need a server.
    Cut,
    Restart,
    FullDisk,
    SecondWriter,
}

/// On a server, a commit is held on its way there, or its answer on its way back. Of a file, the log appears or goes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Point {
    BeforeCommit,
    AfterCommit,
    Random,
}

pub(crate) fn run(options: &Options, eltra: &Path) -> Result<()> {
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..));
    let engines: Vec<&str> = ENGINES
        .into_iter()
        .filter(|own| options.engines.is_empty() || options.engines.iter().any(|engine| engine == own))
        .collect();
    let each = options.faults.div_ceil(engines.len());
    println!("chaos: seed {seed}");
    std::thread::scope(|scope| {
        let play = |engine| {
            scope.spawn(move || {
                on_engine(engine, each, Rng::with_seed(seed), eltra).with_context(|| format!("on {engine}"))
            })
        };
        let threads: Vec<_> = engines.iter().copied().map(play).collect();
        let outcomes: Vec<Result<()>> =
            threads.into_iter().map(|thread| thread.join().expect("a panic has been shown")).collect();
        outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).for_each(|error| eprintln!("{error:#}"));
        ensure!(outcomes.iter().all(Result::is_ok), "a promise was broken");
        Ok(())
    })
}

/// Goes through every combination before it repeats one. A fault counts only if the run was still there to meet it.
fn on_engine(engine: &str, wanted: usize, mut random: Rng, eltra: &Path) -> Result<()> {
    let mut arena = Arena::new(engine, eltra, &mut random)?;
    let faults = FAULTS.into_iter().filter(|fault| arena.has_server() || !matches!(fault, Fault::Cut | Fault::Restart));
    let mut plans: Vec<_> = faults
        .flat_map(|fault| {
            POINTS.into_iter().flat_map(move |point| (0..LOADS.len()).map(move |load| (load, fault, point)))
        })
        .collect();
    random.shuffle(&mut plans);
    let (mut injected, mut undone) = (BTreeMap::<Fault, usize>::new(), 0);
    for &(load, fault, point) in plans.iter().cycle().take(wanted * 10) {
        let outcome = arena
            .round(load, fault, point, &mut random)
            .with_context(|| format!("{fault:?} at {point:?} of `{}`", LOADS[load].name))?;
        *injected.entry(fault).or_default() += usize::from(outcome.was_injected);
        undone += usize::from(outcome.was_undone);
        if injected.values().sum::<usize>() == wanted {
            println!("{engine}: {wanted} faults, of which {undone} undid their load: {injected:?}");
            return Ok(());
        }
    }
    anyhow::bail!("most runs ended before their fault: {injected:?}")
}
