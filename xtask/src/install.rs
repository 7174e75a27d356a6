//! Finds the programs that tests need, or installs them by whatever means the machine has.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use eltra_test_servers::{cache, find_program};

use crate::succeed;

pub(crate) const WASM_TARGET: &str = "wasm32-unknown-unknown";
const WEB_TOOLS: [&str; 2] = ["typescript@7.1.2", "@biomejs/biome@2.6.13"];

/// A program, and the packages that hold it.
pub(crate) struct Package {
    pub(crate) program: &'static str,
    debian: &'static str,
    conda: &'static str,
}

pub(crate) const POSTGRES: Package = Package { program: "initdb", debian: "postgresql", conda: "postgresql" };
pub(crate) const MARIADB: Package = Package { program: "mariadbd", debian: "mariadb-server", conda: "mariadb" };
pub(crate) const MAILPIT: Package = Package { program: "mailpit", debian: "mailpit", conda: "mailpit" };
pub(crate) const OPENSSH: Package = Package { program: "sshd", debian: "openssh-server", conda: "openssh" };
pub(crate) const OPENSSL: Package = Package { program: "openssl", debian: "openssl", conda: "openssl" };
pub(crate) const CURL: Package = Package { program: "curl", debian: "curl", conda: "curl" };
pub(crate) const REGISTRY: Package =
    Package { program: "docker-registry", debian: "docker-registry", conda: "distribution" };
pub(crate) const SHELLCHECK: Package = Package { program: "shellcheck", debian: "shellcheck", conda: "shellcheck" };
pub(crate) const CHROMIUM: Package = Package { program: "chromium", debian: "chromium", conda: "chromium" };
pub(crate) const OPENLDAP: Package = Package { program: "slapd", debian: "slapd", conda: "openldap" };
/// Its library comes with it.
pub(crate) const DUCKDB: Package = Package { program: "duckdb", debian: "duckdb", conda: "duckdb-cli" };
pub(crate) const TRINO: Package = Package { program: "trino-server", debian: "", conda: "trino-server" };
pub(crate) const SEAWEED: Package = Package { program: "weed", debian: "", conda: "seaweedfs" };
pub(crate) const TAPLO: Package = Package { program: "taplo", debian: "", conda: "taplo" };
pub(crate) const DENY: Package = Package { program: "cargo-deny", debian: "", conda: "cargo-deny" };
const NPM: Package = Package { program: "npm", debian: "npm", conda: "nodejs" };
pub(crate) const SQLITE: Package = Package { program: "sqlite3", debian: "sqlite3", conda: "sqlite" };

impl Package {
    pub(crate) fn find_or_install(&self) -> Result<PathBuf> {
        if find_program(self.program).is_none()
            && let Err(apt) = apt(self.debian)
            && let Err(conda) = conda(&cache().join("servers").join(self.conda), &[self.conda])
        {
            bail!("cannot install {}: {apt:#}; {conda:#}", self.conda);
        }
        find_program(self.program)
            .with_context(|| format!("{} was installed, but has no `{}`", self.debian, self.program))
    }
}

/// The driver manager, which the ODBC connector links, and the drivers that it is tested with.
pub(crate) fn odbc() -> Result<()> {
    let is_installed =
        |package: &&str| Command::new("dpkg").args(["--status", package]).output().is_ok_and(|it| it.status.success());
    ["unixodbc-dev", "odbc-postgresql", "odbc-mariadb"]
        .into_iter()
        .filter(|package| !is_installed(package))
        .try_for_each(apt)
}

/// The folder of programs of a virtual environment that has `requirements.txt`.
pub(crate) fn python_tools() -> Result<PathBuf> {
    let (home, wanted) = (cache().join("servers/python"), crate::root().join("xtask/requirements.txt"));
    let installed = home.join("requirements.txt");
    if std::fs::read(&installed).ok() != Some(std::fs::read(&wanted)?) {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(&home))?;
        succeed(
            Command::new(home.join("bin/pip"))
                .args(["install", "--quiet", "--disable-pip-version-check", "--requirement"])
                .arg(&wanted),
        )?;
        std::fs::copy(wanted, installed)?;
    }
    Ok(home.join("bin"))
}

/// The folder of the programs that check the console's script and style sheet.
pub(crate) fn web_tools() -> Result<PathBuf> {
    let home = cache().join("servers/web");
    let mut install = Command::new(NPM.find_or_install()?);
    succeed(install.args(["install", "--silent", "--no-audit", "--no-fund", "--prefix"]).arg(&home).args(WEB_TOOLS))?;
    Ok(home.join("node_modules/.bin"))
}

/// The standard library for Wasm.
pub(crate) fn wasm_target() -> Result<()> {
    let printed = Command::new("rustc").args(["--print", "target-libdir", "--target", WASM_TARGET]).output()?;
    if Path::new(String::from_utf8_lossy(&printed.stdout).trim()).is_dir() {
        return Ok(());
    }
    succeed(Command::new("rustup").args(["target", "add", WASM_TARGET]))
}

/// Only as root, or in CI: on a person's machine, a test run does not reach for `sudo`.
fn apt(package: &str) -> Result<()> {
    ensure!(!package.is_empty(), "Debian has no such package");
    let elevate: &[&str] = match (rustix::process::geteuid().is_root(), std::env::var_os("CI")) {
        (true, _) => &[],
        (false, Some(_)) => &["sudo", "--non-interactive"],
        (false, None) => bail!("apt-get needs root"),
    };
    let apt_get = |arguments: &[&str]| {
        succeed(
            Command::new("env")
                .args(elevate)
                .args(["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"])
                .args(arguments),
        )
    };
    apt_get(&["update"])?;
    apt_get(&["install", "--yes", "--no-install-recommends", package])
}

fn conda(prefix: &Path, packages: &[&str]) -> Result<()> {
    let manager = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok());
    let mut create = Command::new(manager.context("there is no micromamba, mamba or conda on the path")?);
    succeed(
        create
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge", "--prefix"])
            .arg(prefix)
            .args(packages),
    )
}
