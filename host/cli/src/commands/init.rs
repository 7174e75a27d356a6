//! `eltra init`

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use eltra_project::Diagnostic;

use super::Outcome;
use crate::output;

macro_rules! sample {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../../examples/scott/", $path)))),*] };
}

const SAMPLE: [(&str, &str); 3] = sample!("eltra.toml", "data/emp.csv", "mappings/clerks.sql");
const IGNORED: &str = ".eltra/\n.env\n*.db\n";

pub(super) fn init(directory: &Path) -> Outcome {
    if let Some(taken) = SAMPLE.iter().map(|(path, _)| directory.join(path)).find(|path| path.exists()) {
        let fault = Diagnostic::invalid("exists", format!("{} is already there", taken.display()));
        return Err(fault.with_fix("name an empty folder: `eltra init DIR`").into());
    }
    let ignore = (!directory.join(".gitignore").exists()).then_some((".gitignore", IGNORED));
    for (path, text) in SAMPLE.into_iter().chain(ignore) {
        let path = directory.join(path);
        create(&path, text)
            .map_err(|error| Diagnostic::failed("output", format!("cannot write {}: {error}", path.display())))?;
    }
    super::generate::write_schemas(directory)?;
    output::print(format!("Created a sample project in {}. There, try `eltra run clerks`.\n", directory.display()))?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes())
}
