//! Runs every test that the machine can, and says which it cannot.

use anyhow::{Result, ensure};

use crate::install::{
    CHROMIUM, CURL, DUCKDB, MAILPIT, MARIADB, OPENLDAP, OPENSSH, OPENSSL, POSTGRES, REGISTRY, python_tools,
    wasm_compiler,
};
use crate::{cargo, plugins, succeed};

pub(crate) fn run() -> Result<()> {
    let mut skipped = Vec::new();
    for package in [POSTGRES, MARIADB, DUCKDB, MAILPIT, OPENSSH, OPENSSL, CURL, REGISTRY, CHROMIUM, OPENLDAP] {
        if let Err(why) = package.find_or_install() {
            skipped.push(format!("the cases that need {}, listed above as ignored: {why:#}", package.program));
        }
    }
    skipped.extend(
        python_tools().err().map(|why| format!("the cases that need Python, listed above as ignored: {why:#}")),
    );
    match wasm_compiler() {
        Ok(rustc) => plugins::PLUGINS.into_iter().try_for_each(|name| plugins::build(&rustc, name).map(drop))?,
        Err(why) => skipped.push(format!("building the plugins from source; the committed ones were tested: {why:#}")),
    }
    let tested = succeed(&mut cargo("test --locked --workspace --no-fail-fast"));
    skipped.iter().for_each(|what| eprintln!("SKIPPED {what}"));
    tested?;
    ensure!(skipped.is_empty() || std::env::var_os("CI").is_none(), "under CI, a skip is a failure");
    Ok(())
}
