//! Results go to standard output, and faults to standard error.

mod table;

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use eltra_project::{Diagnostic, Faults, Origin};
use serde::Serialize;
pub(crate) use table::Table;

/// The code of the fault that a reader causes by leaving early, as `head` does. Nothing is wrong then.
const UNREAD: &str = "unread";

pub(crate) fn print(text: impl Display) -> Result<(), Diagnostic> {
    let mut out = std::io::stdout().lock();
    out.write_all(text.to_string().as_bytes()).and_then(|()| out.flush()).map_err(|error| {
        let code = if error.kind() == ErrorKind::BrokenPipe { UNREAD } else { "output" };
        Diagnostic::failed(code, format!("cannot write the result: {error}"))
    })
}

pub(crate) fn print_json(value: &impl Serialize) -> Result<(), Diagnostic> {
    print(serde_json::to_string_pretty(value).expect("a report has only text for keys") + "\n")
}

pub(crate) fn warn(warning: &Diagnostic) {
    writeln!(std::io::stderr(), "{}", warning.render_warning(console::colors_enabled_stderr())).ok();
}

/// Prints the faults, and gives the exit status that they call for.
pub(crate) fn report(faults: &Faults) -> ExitCode {
    for fault in faults.0.iter().filter(|fault| fault.code != UNREAD) {
        writeln!(std::io::stderr(), "{}", fault.render(console::colors_enabled_stderr())).ok();
    }
    exit_status(faults)
}

pub(crate) fn exit_status(faults: &Faults) -> ExitCode {
    let status = |fault: &Diagnostic| match fault.origin {
        _ if fault.code == UNREAD => 0,
        Origin::Failed | Origin::InDoubt => 1,
        Origin::Invalid => 2,
    };
    faults.0.iter().map(status).max().unwrap_or(0).into()
}

/// Text from a row or a server, with nothing that a terminal would act on.
pub(crate) fn visible(text: &str) -> String {
    text.chars()
        .map(|letter| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() })
        .collect()
}

pub(crate) fn to_the_second(time: chrono::DateTime<chrono::Utc>) -> String {
    chrono::SubsecRound::trunc_subsecs(time, 0).naive_utc().to_string()
}

/// As JSON, or as a table with a row for each.
pub(crate) fn print_list<T: Serialize>(
    json: bool,
    all: &[T],
    heading: &[&str],
    row: impl Fn(&T) -> Vec<String>,
) -> Result<(), Diagnostic> {
    if json { print_json(&all) } else { print(Table::new(heading.iter().copied()).lines(all.iter().map(row))) }
}
