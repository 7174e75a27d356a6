//! DuckDB, by its own shell.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::client::Row;
use crate::find_program;

/// Between fields, after a row, and for NULL.
const SIGNS: [&str; 3] = ["\u{241f}", "\u{241e}", "\u{2400}"];

/// The one beside the shell.
pub fn duckdb_library() -> Option<PathBuf> {
    let name = format!("../lib/libduckdb{}", std::env::consts::DLL_SUFFIX);
    Some(find_program("duckdb")?.with_file_name(name)).filter(|library| library.exists())
}

pub(crate) fn query(path: &str, sql: &str) -> Result<Vec<Row>> {
    let ([separator, end, null], mut script) = (SIGNS, tempfile::tempfile()?);
    write!(script, "set timezone = 'UTC';\n{sql}\n;")?;
    loop {
        script.rewind()?;
        let mut shell = Command::new(find_program("duckdb").context("duckdb is not installed")?);
        shell.args([
            "-init",
            "/dev/null",
            "-batch",
            "-bail",
            "-list",
            "-noheader",
            "-separator",
            separator,
            "-newline",
            end,
            "-nullvalue",
            null,
            path,
        ]);
        let output = shell.stdin(script.try_clone()?).output()?;
        let errors = String::from_utf8_lossy(&output.stderr);
        if errors.contains("Could not set lock on file") {
            std::thread::sleep(Duration::from_millis(20));
            continue;
        }
        ensure!(output.status.success(), "{errors}");
        let row = |row: &str| row.split(separator).map(|value| (value != null).then(|| value.into())).collect();
        return Ok(String::from_utf8(output.stdout)?.split_terminator(end).map(row).collect());
    }
}
