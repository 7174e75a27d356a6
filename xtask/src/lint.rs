//! Lints the sources that are not Rust.

use std::process::Command;

use anyhow::Result;
use eltra_test_servers::cache;

use crate::install::{SHELLCHECK, python_tools};
use crate::{root, succeed};

const PYTHON: [&str; 3] = [
    "examples/python-connector/eltra-connector-lines",
    "host/plugins/starters/python-ikm/module.py",
    "xtask/peers/run_dlt.py",
];

pub(crate) fn run() -> Result<()> {
    succeed(Command::new(SHELLCHECK.find_or_install()?).arg(root().join(".ci/run")))?;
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
