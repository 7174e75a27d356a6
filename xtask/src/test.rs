//! Runs every test that the machine can, and says which it cannot.

use anyhow::{Result, ensure};

use crate::install::{MARIADB, POSTGRES, wasm_compiler};
use crate::{cargo, plugins, succeed};

pub(crate) fn run() -> Result<()> {
    let mut skipped = Vec::new();
    for (engine, package) in [("PostgreSQL", POSTGRES), ("MariaDB", MARIADB)] {
        if let Err(why) = package.find_or_install() {
            skipped.push(format!("the cases on {engine}, listed above as ignored: {why:#}"));
        }
    }
    match wasm_compiler() {
        Ok(rustc) => drop(plugins::build(&rustc)?),
        Err(why) => skipped.push(format!("building the plugins from source; the committed ones were tested: {why:#}")),
    }
    let tested = succeed(&mut cargo("test --locked --workspace --no-fail-fast"));
    skipped.iter().for_each(|what| eprintln!("SKIPPED {what}"));
    tested?;
    ensure!(skipped.is_empty() || std::env::var_os("CI").is_none(), "under CI, a skip is a failure");
    Ok(())
}
