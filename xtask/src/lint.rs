//! Lints the sources that are not Rust, and the licences of the dependencies.

use std::process::Command;

use anyhow::Result;
use eltra_test_servers::cache;

use crate::install::{DENY, SHELLCHECK, python_tools, web_tools};
use crate::{root, succeed};

const PYTHON: [&str; 4] = [
    "examples/python-connector/eltra-connector-lines",
    "host/plugins/starters/python-ikm/module.py",
    "xtask/peers/run_dlt.py",
    "tests/agent",
];

pub(crate) fn run() -> Result<()> {
    succeed(Command::new(SHELLCHECK.find_or_install()?).current_dir(root()).args([
        ".ci/run",
        "tests/agent/agent.sh",
        "tests/odi/shop.sh",
    ]))?;
    let deny = ["--locked", "--log-level=error", "check", "licenses", "bans"];
    succeed(Command::new(DENY.find_or_install()?).current_dir(root()).args(deny))?;
    let (web, assets) = (web_tools()?, root().join("host/console/assets"));
    let types = "--allowJs --checkJs --noEmit --strict --target es2024 --lib es2024,dom console.js";
    succeed(Command::new(web.join("tsc")).current_dir(&assets).args(types.split(' ')))?;
    let lint = "lint --error-on-warnings --skip=style/noDescendingSpecificity console.js console.css";
    succeed(Command::new(web.join("biome")).current_dir(&assets).args(lint.split(' ')))?;
    let (tools, bindings) = (python_tools()?, tempfile::tempdir()?);
    let tool = |name: &str, arguments: &str| {
        let mut command = Command::new(tools.join(name));
        command.current_dir(root()).args(arguments.split(' ')).env("MYPYPATH", bindings.path());
        command
    };
    succeed(tool("ruff", "check --quiet --no-cache --line-length 120").args(PYTHON))?;
    succeed(tool("ruff", "format --quiet --check --no-cache --line-length 120").args(PYTHON))?;
    succeed(tool("componentize-py", "--wit-path sdk/plugin/wit --world planner bindings").arg(bindings.path()))?;
    let mut mypy =
        tool("mypy", "--strict --ignore-missing-imports --follow-imports silent --no-error-summary --cache-dir");
    succeed(mypy.arg(cache().join("mypy")).args(PYTHON))
}
