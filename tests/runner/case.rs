//! One case: a project's files, and a shell transcript that must come out the same.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use eltra_test_servers::{cache, duckdb_library, find_program, free_port};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::helpers;
use crate::servers::{Servers, Share};

const TIMEOUT: Duration = Duration::from_secs(600);
/// Follows each command's output, with its exit status.
const END: char = '\x1e';

const SETTINGS: &str = r#"default_context = "dev"
contexts.dev = { files = "landing", src = "source", dw = "warehouse" }
servers.landing.url = "file:data"
servers.source.url = "${SRC}"
servers.warehouse.url = "${DW}"
"#;

pub(crate) struct Case {
    /// Those of `src` and of `dw`, for each time that it is played.
    pub(crate) engines: Vec<(String, String)>,
    /// The servers that it starts itself.
    pub(crate) needs: Vec<String>,
    /// The engines on which it cannot be played, each with the capability that it lacks.
    pub(crate) lacks: Vec<(String, String)>,
    files: Vec<(String, String)>,
    /// Each command, and what it must print.
    steps: Vec<(String, String)>,
}

impl Case {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (project, transcript) = text.split_once("\n$ ").context("a case needs a command")?;
        let mut parts = project.split("\n=== ");
        let head = parts.next().unwrap_or_default();
        let [engines, needs] = ["on: ", "needs: "].map(|key| head.lines().find_map(|line| line.strip_prefix(key)));
        let lacks = head.lines().filter_map(|line| line.strip_prefix("not on ")?.split_once(": "));
        let lacks = lacks.map(|(engine, missing)| (engine.into(), missing.into())).collect();
        let needs = needs.into_iter().flat_map(str::split_whitespace).map(Into::into).collect();
        let engines = engines.context("a case needs a line `on: ENGINE…`")?.split(' ');
        let pair = |engine: &str| {
            engine.split_once('>').map_or((engine.into(), engine.into()), |(from, to)| (from.into(), to.into()))
        };
        let file = |part: &str| {
            part.split_once('\n').map(|(path, text)| (path.into(), text.trim_end_matches('\n').to_owned() + "\n"))
        };
        let step = |step: &str| {
            let step = step.replace("\n> ", "\0");
            let (command, output) = step.split_once('\n').unwrap_or((&step, ""));
            (command.replace('\0', "\n"), output.trim_end().into())
        };
        let steps = transcript.split("\n$ ").map(step).collect();
        Ok(Self { engines: engines.map(pair).collect(), needs, lacks, files: parts.filter_map(file).collect(), steps })
    }

    pub(crate) fn play(&self, servers: &Servers, source: &str, target: &str) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let (folder, project) = (scratch.path(), scratch.path().join("project"));
        self.write_project(&project)?;
        let script: String =
            self.steps.iter().map(|(command, _)| format!("{{ {command}\n}}\necho \"{END}$?\"\n")).collect();
        let output = File::create(folder.join("output"))?;
        let mut shell = Command::new("bash");
        fs::write(folder.join("script"), script)?;
        shell.args(["-o", "pipefail"]).arg(folder.join("script")).current_dir(&project).process_group(0);
        shell.stdin(Stdio::null()).stderr(output.try_clone()?).stdout(output);
        shell
            .env(
                "PATH",
                format!(
                    "{}:{}:{}",
                    link_programs(folder)?,
                    cache().join("servers/python/bin").display(),
                    std::env::var("PATH")?
                ),
            )
            .env("CARGO_TARGET_DIR", cache().join("plugin-target"))
            .env("TZ", "America/St_Johns")
            .env("RUST_BACKTRACE", "0");
        let mut share = Share::default();
        servers.provide("SRC", source, folder, &mut share)?;
        servers.provide("DW", target, folder, &mut share)?;
        shell.envs(share.variables.iter().cloned());
        shell.envs(duckdb_library().map(|library| ("ELTRA_DUCKDB_LIBRARY", library)));
        shell.env("JKM", if source.ends_with("-logical") || source.ends_with("-binlog") { source } else { "triggers" });
        shell.env("REPOSITORY", crate::repository()).env("FREE_PORT", free_port()?.to_string());
        shell.env("OTHER_PORT", free_port()?.to_string());

        for name in &self.needs {
            shell.env(
                name.to_uppercase().replace('-', "_"),
                find_program(name).with_context(|| format!("{name} is not installed"))?,
            );
        }
        let (mut shell, start) = (shell.spawn()?, Instant::now());
        while shell.try_wait()?.is_none() && start.elapsed() < TIMEOUT {
            std::thread::sleep(Duration::from_millis(10));
        }
        // Whatever the case left running is in the shell's group.
        kill_process_group(Pid::from_child(&shell), Signal::KILL).ok();
        self.compare(&String::from_utf8_lossy(&fs::read(folder.join("output"))?))
    }

    fn write_project(&self, project: &Path) -> Result<()> {
        fs::create_dir_all(project.join("data"))?;
        fs::create_dir_all(project.join("mappings"))?;
        fs::write(project.join("eltra.toml"), SETTINGS)?;
        for (path, text) in &self.files {
            let text = if path == "eltra.toml" { &[SETTINGS, text].concat() } else { text };
            fs::create_dir_all(project.join(path).with_file_name(""))?;
            fs::write(project.join(path), text)?;
        }
        Ok(())
    }

    fn compare(&self, mut rest: &str) -> Result<()> {
        let mut differences = String::new();
        for (command, expected) in &self.steps {
            let Some((output, (status, after))) =
                rest.split_once(END).and_then(|(output, after)| Some((output, after.split_once('\n')?)))
            else {
                bail!("{differences}$ {command}\ndid not finish, after printing:\n{rest}");
            };
            let got = if status == "0" { output.trim_end().into() } else { format!("{output}[exit {status}]") };
            if !matches(expected, &got) {
                differences += &format!("$ {command}\n--- expected\n{expected}\n--- got\n{got}\n\n");
            }
            rest = after;
        }
        if differences.is_empty() { Ok(()) } else { bail!("{differences}") }
    }
}

/// It is built with the workspace's tests.
pub(crate) fn odbc_connector() -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_eltra")).with_file_name("eltra-connector-odbc")
}

/// Gives the folder that holds `eltra` and the helpers.
fn link_programs(folder: &Path) -> Result<String> {
    let programs = folder.join("bin");
    fs::create_dir(&programs)?;
    symlink(env!("CARGO_BIN_EXE_eltra"), programs.join("eltra"))?;
    symlink(odbc_connector(), programs.join("eltra-connector-odbc"))?;
    helpers::NAMES.iter().try_for_each(|name| symlink(std::env::current_exe()?, programs.join(name)))?;
    Ok(programs.display().to_string())
}

/// In `expected`, `…` stands for any text.
fn matches(expected: &str, got: &str) -> bool {
    let Some((start, pattern)) = expected.split_once('…') else { return expected == got };
    got.strip_prefix(start).is_some_and(|rest| {
        (0..=rest.len()).filter_map(|skipped| rest.get(skipped..)).any(|rest| matches(pattern, rest))
    })
}
