//! `eltra init`

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use eltra_project::{Diagnostic, NOT_FOR_GIT};

use super::Outcome;
use crate::output;

macro_rules! sample {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../../examples/scott/", $path)))),*] };
}

const SAMPLE: [(&str, &str); 3] = sample!("eltra.toml", "data/emp.csv", "mappings/clerks.sql");

pub(super) fn init(directory: &Path) -> Outcome {
    if let Some(taken) = SAMPLE.iter().map(|(path, _)| directory.join(path)).find(|path| path.exists()) {
        let fault = Diagnostic::invalid("exists", format!("{} is already there", taken.display()));
        return Err(fault.with_fix("name an empty folder: `eltra init DIR`").into());
    }
    let written = SAMPLE.iter().try_for_each(|(path, text)| create(&directory.join(path), text));
    written
        .and_then(|()| ignore_in_git(directory))
        .map_err(|error| Diagnostic::failed("output", format!("cannot write in {}: {error}", directory.display())))?;
    super::generate::write_schemas(directory)?;
    let place = if directory == Path::new(".") { "this folder".into() } else { directory.to_string_lossy() };
    output::print(format!("Created a sample project in {place}. There, try `eltra run clerks`.\n"))?;
    Ok(ExitCode::SUCCESS)
}

/// A folder that is in git already gets only the lines that it lacks.
fn ignore_in_git(directory: &Path) -> io::Result<()> {
    let mut file = File::options().read(true).append(true).create(true).open(directory.join(".gitignore"))?;
    let old = io::read_to_string(&file)?;
    let start = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
    let wanted = NOT_FOR_GIT.lines().chain(["*.db"]);
    let lacking: String =
        wanted.filter(|line| !old.lines().any(|own| own == *line)).flat_map(|line| [line, "\n"]).collect();
    write!(file, "{start}{lacking}")
}

pub(super) fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes())
}
