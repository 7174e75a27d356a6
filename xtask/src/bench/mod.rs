//! Times the release binary beside its baselines. Times drift, so the figures that count are ratios within one run.

mod changes;
mod chart;
mod console;
mod contender;
mod corners;
mod data;
mod engines;
mod formats;
mod journals;
mod loads;
mod peers;
mod projects;
mod shapes;
mod stage;
mod steps;
mod trino;

use std::any::Any;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use eltra_test_servers::query;

use self::contender::{Contender, Measure};
pub(crate) use self::data::generate;
use self::journals::Engine;
use self::shapes::{EVENTS, PROSE, WIDE};
use self::stage::Bench;

type Prepare = fn(&Bench) -> Result<Job>;

const USUAL_SCALE: f64 = 0.3;

const JOBS: &[(&str, Prepare)] = &[
    ("CSV to PostgreSQL", |bench| bench.csv_to_postgres("lineitem")),
    ("CSV to a new table", Bench::csv_to_new_table),
    ("14 rows to PostgreSQL", |bench| bench.csv_to_postgres("few")),
    ("CSV to SQLite", Bench::csv_to_sqlite),
    ("CSV to DuckDB", Bench::csv_to_duckdb),
    ("PostgreSQL to PostgreSQL", Bench::postgres_to_postgres),
    ("MariaDB to PostgreSQL", Bench::mariadb_to_postgres),
    ("Merge", Bench::merge),
    ("Merge on Trino", Bench::merge_on_trino),
    ("SCD type 2", Bench::scd2),
    ("Merge on a key with NULLs", Bench::merge_on_nullable_key),
    ("Merge under flow control", Bench::merge_under_flow_control),
    ("Journal: triggers on PostgreSQL", |bench| bench.follow_journal(Engine::Postgres, "triggers")),
    ("Journal: postgres-logical", |bench| bench.follow_journal(Engine::Postgres, "postgres-logical")),
    ("Journal: triggers on MariaDB", |bench| bench.follow_journal(Engine::MariaDb, "triggers")),
    ("Journal: mysql-binlog", |bench| bench.follow_journal(Engine::MariaDb, "mysql-binlog")),
    ("Journal: 10,000 commits on PostgreSQL", |bench| bench.write_under_triggers(Engine::Postgres, 10_000, 1)),
    ("Journal: one large update on PostgreSQL", |bench| bench.write_under_triggers(Engine::Postgres, 1, 200_000)),
    ("Journal: 10,000 commits on MariaDB", |bench| bench.write_under_triggers(Engine::MariaDb, 10_000, 1)),
    ("Journal: one large update on MariaDB", |bench| bench.write_under_triggers(Engine::MariaDb, 1, 200_000)),
    ("Unload CSV", |bench| bench.unload(&formats::CSV)),
    ("Unload gzip CSV", |bench| bench.unload(&formats::GZIP)),
    ("Unload fixed width", |bench| bench.unload(&formats::FIXED)),
    ("Unload XML", |bench| bench.unload(&formats::XML)),
    ("Unload JSON Lines", |bench| bench.unload(&formats::JSON)),
    ("Unload Parquet", |bench| bench.unload(&formats::PARQUET)),
    ("Unload xlsx", |bench| bench.unload(&formats::XLSX)),
    ("Load gzip CSV", |bench| bench.load(&formats::GZIP)),
    ("Load fixed width", |bench| bench.load(&formats::FIXED)),
    ("Load XML", |bench| bench.load(&formats::XML)),
    ("Load JSON Lines", |bench| bench.load(&formats::JSON)),
    ("Load Parquet", |bench| bench.load(&formats::PARQUET)),
    ("Load xlsx", |bench| bench.load(&formats::XLSX)),
    ("OdiSqlUnload", Bench::unload_by_tool),
    ("100,000 driven inserts", Bench::driven_inserts),
    ("10,000 steps", Bench::long_loop),
    ("Check 1,000 mappings", Bench::check_many),
    ("A plan of 200 small mappings", Bench::run_many),
    ("List 100,000 sessions", Bench::list_sessions),
    ("The console, with 100,000 sessions", Bench::console_pages),
    ("Sweep: 500 columns from CSV", |bench| bench.shape_from_csv(&WIDE, "")),
    ("Sweep: 500 columns, sniffed", |bench| bench.shape_sniffed(&WIDE)),
    ("Sweep: 500 columns between servers", |bench| bench.shape_between_servers(&WIDE)),
    ("Sweep: 500 columns to CSV", |bench| bench.shape_to_csv(&WIDE)),
    ("Sweep: long text from CSV", |bench| bench.shape_from_csv(&PROSE, "")),
    ("Sweep: long text, sniffed", |bench| bench.shape_sniffed(&PROSE)),
    ("Sweep: long text between servers", |bench| bench.shape_between_servers(&PROSE)),
    ("Sweep: long text to CSV", |bench| bench.shape_to_csv(&PROSE)),
    ("Sweep: events from CSV", |bench| bench.shape_from_csv(&EVENTS, "")),
    ("Sweep: events, sniffed", |bench| bench.shape_sniffed(&EVENTS)),
    ("Sweep: events between servers", |bench| bench.shape_between_servers(&EVENTS)),
    ("Sweep: events to CSV", |bench| bench.shape_to_csv(&EVENTS)),
    ("Sweep: events into two indexes", |bench| {
        bench.shape_from_csv(&EVENTS, "alter table events add primary key (id); create index on events (visitor)")
    }),
    ("Sweep: merge on a composite key", Bench::merge_on_composite_key),
    ("Sweep: expressions", Bench::with_expressions),
    ("Sweep: a join across servers", Bench::join_across_servers),
    ("Sweep: 1,000 small tables", |bench| bench.many_small("src")),
    ("Sweep: 1,000 small files", |bench| bench.many_small("shapes")),
    ("Sweep: a connector on a socket", Bench::through_a_socket),
    ("Sweep: append on SQLite", |bench| bench.on_sqlite("append")),
    ("Sweep: merge on SQLite", |bench| bench.on_sqlite("merge")),
    ("Sweep: scd2 on SQLite", |bench| bench.on_sqlite("scd2")),
    ("Sweep: append on MariaDB", |bench| bench.on_mariadb("append")),
    ("Sweep: merge on MariaDB", |bench| bench.on_mariadb("merge")),
    ("Sweep: scd2 on MariaDB", |bench| bench.on_mariadb("scd2")),
    // These come last: their relay swells this process, and a child's peak of memory starts at its parent's.
    ("Sweep: 20 ms away, 14 rows", |bench| bench.far_away("few")),
    ("Sweep: 20 ms away", |bench| bench.far_away("lineitem")),
];

/// A job that is quicker than this is timed more often, since noise is more of it.
const BRIEF: Duration = Duration::from_millis(500);
const BRIEF_ROUNDS: usize = 21;
/// And one that is slower than this, only once.
const LONG: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only the jobs whose names hold one of these
    jobs: Vec<String>,
    /// Also time ingestr, dlt, sling, dbt and DuckDB, which are installed from their packages, with their telemetry off
    #[arg(long)]
    peers: bool,
    /// TPC-H scale factor; 0.3 gives 1.8 million line items
    #[arg(long, default_value_t = USUAL_SCALE)]
    scale: f64,
    /// Times to run each contender; the median is reported
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// Draw the wall times as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

/// The same work for several programs. Eltra is the first.
#[derive(Default)]
struct Job {
    /// The URL of the database that it changes.
    database: String,
    /// Puts that back as it was, before each run.
    reset: Vec<String>,
    /// The URL of another database, and what is done there before each run.
    source_reset: Option<(String, String)>,
    contenders: Vec<Contender>,
    /// Where the job writes files: their folder, which is emptied before each run, and what loads them to be checked.
    output: Option<PathBuf>,
    collect: Option<Contender>,
    /// A query of the database, and the rows that it must give after each run.
    check: (String, Vec<Vec<Option<String>>>),
    /// One that only this job needs.
    _server: Option<Box<dyn Any>>,
    _agent: Option<console::Background>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    crate::release_binary()?;
    let bench = Bench::start(options)?;
    println!("| Job | Program | Wall, s | CPU, s | Peak, MB | Against Eltra |\n|---|---|--:|--:|--:|--:|");
    let mut charted = Vec::new();
    for (name, job) in JOBS {
        if options.jobs.is_empty() || options.jobs.iter().any(|wanted| name.contains(wanted)) {
            let job = job(&bench)?;
            let medians = job.time(options.rounds)?;
            let bars =
                job.contenders.iter().zip(&medians).map(|(contender, run)| (contender.name, run.wall.as_secs_f64()));
            charted.push((*name, bars.collect()));
            for (contender, Measure { wall, cpu, peak_bytes }) in job.contenders.iter().zip(&medians) {
                let (ratio, wall, cpu) =
                    (wall.div_duration_f64(medians[0].wall), wall.as_secs_f64(), cpu.as_secs_f64());
                println!(
                    "| {name} | {} | {wall:.3} | {cpu:.2} | {} | {ratio:.2} |",
                    contender.name,
                    peak_bytes / 1_000_000
                );
            }
        }
    }
    Ok(options.chart.iter().try_for_each(|file| fs::write(file, chart::svg(&charted)))?)
}

impl Job {
    /// Each contender's median run. They take turns, so that a slow minute of the machine's hits them all.
    fn time(&self, rounds: usize) -> Result<Vec<Measure>> {
        let mut runs: Vec<Vec<Measure>> = vec![Vec::new(); self.contenders.len()];
        for round in 0..BRIEF_ROUNDS.max(rounds) {
            let is_due = |runs: &[Measure]| {
                runs.first().is_none_or(|first| first.wall < BRIEF || (round < rounds && first.wall < LONG))
            };
            for (contender, runs) in self.contenders.iter().zip(&mut runs).filter(|(_, runs)| is_due(runs)) {
                let mut reset = self.reset.iter().map(String::as_str).chain(contender.needs);
                reset.try_for_each(|statements| query(&self.database, statements).map(drop))?;
                self.source_reset.iter().try_for_each(|(source, statements)| query(source, statements).map(drop))?;
                if let Some(folder) = &self.output {
                    fs::remove_dir_all(folder).ok();
                    fs::create_dir(folder)?;
                }
                rustix::fs::sync();
                runs.push(contender.measure()?);
                self.collect.iter().try_for_each(|collect| collect.measure().map(drop))?;
                let (got, wanted) = (query(&self.database, &self.check.0)?, &self.check.1);
                ensure!(got == *wanted, "{} loaded {got:?}, not {wanted:?}", contender.name);
            }
        }
        runs.iter_mut().for_each(|runs| runs.sort_by_key(|run| run.wall));
        Ok(runs.iter().map(|runs| runs[runs.len() / 2]).collect())
    }
}
