//! Plays the cases under `tests/cases` against the real binary and real servers. `tests/README.md` has their format.

mod case;
mod generated;
mod helpers;
mod servers;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};

use crate::case::Case;
use crate::servers::Servers;

const MODULES: [&str; 4] = ["append/", "merge/", "scd2/", "control/"];

fn main() -> anyhow::Result<ExitCode> {
    if let Some(status) = helpers::run_if_called_as_one() {
        return status;
    }
    let (folder, servers) = (repository().join("tests/cases"), Arc::new(Servers::default()));
    let mut texts = generated::cases();
    for path in glob::glob(&format!("{}/**/*.case", glob::Pattern::escape(&folder.to_string_lossy())))? {
        let path = path?;
        texts.push((
            path.strip_prefix(&folder)?.with_extension("").display().to_string(),
            std::fs::read_to_string(&path)?,
        ));
    }
    let mut trials = Vec::new();
    for (name, text) in texts {
        let case = Arc::new(Case::parse(&text)?);
        for (source, target) in case.engines.iter().cloned().chain(guests(&name, &case)) {
            let engines = if source == target { target.clone() } else { format!("{source}-to-{target}") };
            let has_all = [&source, &target].into_iter().chain(&case.needs).all(|server| Servers::has(server));
            let is_skipped = std::env::var_os("CI").is_none() && !has_all;
            let missing =
                case.lacks.iter().find(|(engine, _)| *engine == target).map(|(_, missing)| format!(": {missing}"));
            let (is_skipped, why) = (is_skipped || missing.is_some(), missing.unwrap_or_default());
            let (case, servers) = (case.clone(), servers.clone());
            let play = move || case.play(&servers, &source, &target).map_err(|error| format!("{error:#}").into());
            trials.push(Trial::test(format!("{name}/{engines}{why}"), play).with_ignored_flag(is_skipped));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

/// A knowledge module's case that is not for one engine alone is played on these engines too.
fn guests(name: &str, case: &Case) -> Vec<(String, String)> {
    let is_on = |engine: &str| case.engines.iter().any(|(source, target)| source == engine && target == engine);
    let is_general = MODULES.iter().any(|folder| name.starts_with(folder)) && is_on("sqlite") && is_on("postgres");
    let guests = ["duckdb", "trino", "odbc-postgres"].into_iter().chain(is_on("mysql").then_some("odbc-mysql"));
    guests.filter(|guest| is_general && !is_on(guest)).map(|guest| (guest.into(), guest.into())).collect()
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}
