//! `cargo xtask`: the chores of developing Eltra. Start at [`Task`]; each has a module of its name.

mod bench;
mod chaos;
mod dist;
mod install;
#[cfg(test)]
mod layers;
mod lint;
mod plugins;
mod test;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rebuild the Wasm components that the binary embeds
    Plugins,
    /// Run every test, after installing the servers and the Wasm toolchain where they are missing
    Test,
    /// Lint the sources that are not Rust, and check the dependencies' licences and duplicates
    Lint,
    /// Feed each of our parsers damaged input for so long, from a new seed
    Fuzz {
        #[arg(default_value_t = 60)]
        seconds: u64,
    },
    /// Inject faults into loads, and check that no row is lost, doubled or changed
    Chaos(chaos::Options),
    /// Build an archive and a Python wheel, try each outside the checkout, and package the SDK
    Dist,
    /// Time the release binary beside its baselines, and check each result
    Bench(bench::Options),
    /// Write the benchmark's data
    #[command(hide = true)]
    Generate { scale: f64, folder: PathBuf },
    /// Run SQL, as a benchmark's baseline
    #[command(hide = true)]
    Query { url: String, sql: String },
}

pub fn run() -> Result<()> {
    match Task::parse() {
        Task::Plugins => plugins::rebuild(),
        Task::Test => test::run(),
        Task::Lint => lint::run(),
        Task::Fuzz { seconds } => {
            succeed(cargo("test --workspace --lib fuzz -- --nocapture").env("ELTRA_FUZZ_SECONDS", seconds.to_string()))
        }
        Task::Chaos(options) => match &options.eltra {
            Some(eltra) => chaos::run(&options, eltra),
            None => release_odbc().and_then(|_| chaos::run(&options, &release_binary()?)),
        },
        Task::Dist => dist::run(),
        Task::Bench(options) => bench::run(&options),
        Task::Generate { scale, folder } => bench::generate(scale, &folder),
        Task::Query { url, sql } => eltra_test_servers::query(&url, &sql).map(drop),
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

fn target_folder() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn release_binary() -> Result<PathBuf> {
    succeed(&mut cargo("build --locked --release --package eltra"))?;
    Ok(target_folder().join("release/eltra"))
}

fn release_odbc() -> Result<PathBuf> {
    install::odbc()?;
    succeed(&mut cargo("build --locked --release --package eltra-connector-odbc"))?;
    Ok(target_folder().join("release/eltra-connector-odbc"))
}

fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(root()).args(arguments.split(' '));
    // `cargo run` sets these for this program. Passed on, they would make build scripts that watch them run again.
    let own = |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    std::env::vars().map(|(name, _)| name).filter(own).for_each(|name| _ = command.env_remove(name));
    command
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(status.success(), "{:?} ended with {status}", command.get_program());
    Ok(())
}
