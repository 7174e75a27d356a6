//! The commands that a case can call beside `eltra`. Each is this program under another name.

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub(crate) const NAMES: [&str; 8] = ["odi-export", "dw", "src", "files", "load", "mapping", "await", "plugin"];

pub(crate) fn run_if_called_as_one() -> Option<Result<ExitCode>> {
    let arguments: Vec<String> = std::env::args().collect();
    let (name, arguments) = (Path::new(&arguments[0]).file_name()?.to_str()?, &arguments[1..]);
    let done = match name {
        "dw" | "src" => sql(&name.to_uppercase(), &arguments[0]),
        "files" => files(&arguments[0]),
        "load" => load(arguments),
        "mapping" => mapping(arguments),
        "plugin" => install(&arguments[0], &arguments[1..]),
        "odi-export" => odi_export(&arguments[0]),
        "await" => await_task(&arguments[0]),
        _ => return None,
    };
    Some(done.map(|()| ExitCode::SUCCESS))
}

fn sql(variable: &str, sql: &str) -> Result<()> {
    let sql = if sql == "-" { std::io::read_to_string(std::io::stdin())? } else { sql.into() };
    let url = std::env::var(variable)?;
    let url = if url.starts_with("odbc:") { std::env::var(format!("{variable}_DIRECT"))? } else { url };
    for row in eltra_test_servers::query(&url, &sql)? {
        println!(
            "{}",
            row.into_iter().map(|value| value.map_or("NULL".into(), without_zeros)).collect::<Vec<_>>().join("|")
        );
    }
    Ok(())
}

/// So that engines agree on how a decimal prints.
fn without_zeros(value: String) -> String {
    let is_decimal = value.contains('.') && value.parse::<f64>().is_ok();
    if is_decimal { value.trim_end_matches('0').trim_end_matches('.').into() } else { value }
}

/// Prints the names and then the rows as `dw` does, or else the error on one line.
fn files(select: &str) -> Result<()> {
    let output = Command::new("eltra").args(["sql", "files", select, "--json"]).output()?;
    let rows: Vec<serde_json::Map<String, Value>> = serde_json::from_slice(&output.stdout).unwrap_or_default();
    rows.iter().take(1).for_each(|row| println!("{}", row.keys().cloned().collect::<Vec<_>>().join("|")));
    let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string().replace("null", "NULL"), String::from);
    rows.iter().for_each(|row| println!("{}", row.values().map(shown).collect::<Vec<_>>().join("|")));
    let errors = String::from_utf8_lossy(&output.stderr);
    let lines = errors.lines().filter_map(|line| Some(line.split_once("]: ").or(line.split_once("= fix: "))?.1));
    lines
        .map(String::from)
        .reduce(|one, next| format!("{one}; {next}"))
        .into_iter()
        .for_each(|error| println!("{error}"));
    Ok(())
}

fn load(arguments: &[String]) -> Result<()> {
    let output = Command::new("eltra").arg("run").args(arguments).arg("--json").output()?;
    let session: Value =
        serde_json::from_slice(&output.stdout).with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
    let status = session["status"].as_str().unwrap_or_default();
    ensure!(
        output.status.success() == (status != "error"),
        "the session is `{status}`, but eltra ended with {}",
        output.status
    );
    let counters = ["inserts", "updates", "deletes", "errors"].into_iter().filter(|counter| session[counter] != 0);
    let counts: String = counters.map(|counter| format!(" {counter}={}", session[counter])).collect();
    let message = session["message"].as_str().map(|message| format!(": {message}")).unwrap_or_default();
    println!("{status}{counts}{message}");
    Ok(())
}

/// Takes the target's name, the header's other lines, and the SELECT.
fn mapping(arguments: &[String]) -> Result<()> {
    let [name, header @ .., select] = arguments else { anyhow::bail!("mapping NAME [HEADER LINE…] SELECT") };
    let text = format!("/*\ntarget = \"dw.{name}\"\n{}\n*/\n{select}\n", header.join("\n"));
    Ok(std::fs::write(format!("mappings/{name}.sql"), text)?)
}

fn odi_export(file: &str) -> Result<()> {
    let export = eltra_test_inputs::odi_export(&std::fs::read_to_string(file)?);
    Ok(std::io::Write::write_all(&mut std::io::stdout(), &export)?)
}

/// Builds the plugin in a folder, and installs it.
fn install(folder: &str, arguments: &[String]) -> Result<()> {
    let file = format!("{folder}.wasm");
    let succeeds = |command: &mut Command| command.stdout(Stdio::null()).status().is_ok_and(|status| status.success());
    if succeeds(Command::new("eltra").args(["plugin", "build", folder, "-o", &file])) {
        succeeds(Command::new("eltra").args(["plugin", "install", &file]).args(arguments));
    }
    Ok(())
}

fn await_task(name: &str) -> Result<()> {
    let start = Instant::now();
    loop {
        let output =
            Command::new("eltra").args(["session", "show", "last", "--json"]).stderr(Stdio::null()).output()?;
        let session: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let last = session["steps"][0]["tasks"].as_array().and_then(|tasks| tasks.last());
        if last.is_some_and(|task| task["name"] == name && task["status"] == "running") {
            return Ok(());
        }
        ensure!(start.elapsed() < Duration::from_secs(60), "no task `{name}` is running: {session}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
