//! Runs every test that the machine can, and says which it cannot.

use anyhow::{Result, ensure};
use eltra_test_servers::find_program;

use crate::install::{
    CHROMIUM, CURL, DUCKDB, MAILPIT, MARIADB, OPENLDAP, OPENSSH, OPENSSL, POSTGRES, REGISTRY, SEAWEED, TAPLO, TRINO,
    odbc, python_tools, wasm_target,
};
use crate::{cargo, chaos, plugins, succeed, target_folder};

pub(crate) fn run() -> Result<()> {
    let mut skipped = Vec::new();
    for package in [
        POSTGRES, MARIADB, DUCKDB, MAILPIT, OPENSSH, OPENSSL, CURL, REGISTRY, CHROMIUM, OPENLDAP, TRINO, SEAWEED, TAPLO,
    ] {
        if let Err(why) = package.find_or_install() {
            skipped.push(format!("the cases that need {}, listed above as ignored: {why:#}", package.program));
        }
    }
    skipped.extend(
        python_tools().err().map(|why| format!("the cases that need Python, listed above as ignored: {why:#}")),
    );
    match wasm_target() {
        Ok(()) => plugins::PLUGINS.into_iter().try_for_each(|name| plugins::build(name).map(drop))?,
        Err(why) => skipped.push(format!("building the plugins from source; the committed ones were tested: {why:#}")),
    }
    let mut test = cargo("test --locked --workspace --no-fail-fast");
    if let Err(why) = odbc() {
        skipped.push(format!("the ODBC connector, whose cases are listed above as ignored: {why:#}"));
        test.args(["--exclude", "eltra-connector-odbc"]);
    }
    let servers = [("postgres", POSTGRES), ("mysql", MARIADB), ("duckdb", DUCKDB)];
    let found = servers.into_iter().filter(|(_, package)| find_program(package.program).is_some());
    let short = chaos::Options::short(found.map(|(engine, _)| engine).chain(["sqlite"]).map(Into::into).collect());
    let tested = succeed(&mut test).and_then(|()| chaos::run(&short, &target_folder().join("debug/eltra")));
    skipped.iter().for_each(|what| eprintln!("SKIPPED {what}"));
    tested?;
    ensure!(skipped.is_empty() || std::env::var_os("CI").is_none(), "under CI, a skip is a failure");
    Ok(())
}
