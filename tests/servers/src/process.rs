//! A server's process and its folder.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

/// No database runs as root.
const NOBODY: u32 = 65534;
/// Below those that systems pick from.
const FIRST_PORT: u32 = 20_000;
const PORTS: u32 = 12_000;
const START_TIMEOUT: Duration = Duration::from_secs(300);

/// Where Debian or Homebrew keeps servers, where `cargo xtask test` installed it, or on the path.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let installed = crate::cache().join("servers/*/bin");
    let patterns = ["/usr/lib/postgresql/*/bin", "/usr/sbin", "/opt/homebrew/opt/*sql*/bin", installed.to_str()?];
    let folders = patterns.into_iter().flat_map(glob::glob).flatten().flatten();
    // On Debian, what the path has of PostgreSQL is a slow wrapper.
    folders.map(|folder| folder.join(name)).filter(|path| path.is_file()).last().or_else(|| which::which(name).ok())
}

pub(crate) fn installed(program: &str) -> Result<PathBuf> {
    find_program(program).with_context(|| format!("{program} is not installed"))
}

/// No port is given twice, nor by the system to anyone else, since a server may take a while to open it.
pub fn free_port() -> Result<u16> {
    static GIVEN: AtomicU32 = AtomicU32::new(0);
    let start = std::process::id() % PORTS * 997;
    let mut ports = (0..PORTS).map(|_| (FIRST_PORT + (start + GIVEN.fetch_add(1, Ordering::Relaxed)) % PORTS) as u16);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).context("no port is free")
}

pub struct Process {
    home: TempDir,
    /// With the signal that stops it at once.
    running: Option<(Child, Signal)>,
    /// How a database was started, and its URL.
    again: Option<(Command, Signal, String)>,
}

impl Process {
    pub(crate) fn new() -> Result<Self> {
        let home = tempfile::Builder::new().prefix("eltra-server-").tempdir()?;
        give_away(home.path())?;
        Ok(Self { home, running: None, again: None })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Writes a file that only the server can read.
    pub(crate) fn write(&self, name: &str, text: &str) -> Result<()> {
        fs::write(self.path(name), text)?;
        fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o600))?;
        give_away(&self.path(name))
    }

    /// Writes `server.crt` and `server.key` into a folder, and gives the authority that signed them.
    pub(crate) fn write_certificate(&self, folder: &str) -> Result<String> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let (authority, key) = (CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?, KeyPair::generate()?);
        let certificate = CertificateParams::new(["localhost".into()])?.signed_by(&key, &authority)?;
        self.write(&format!("{folder}/server.crt"), &certificate.pem())?;
        self.write(&format!("{folder}/server.key"), &key.serialize_pem())?;
        Ok(authority.pem())
    }

    /// For a server that runs as the tests do, and so shares their files.
    pub(crate) fn own_command(&self, program: &Path) -> Result<Command> {
        let (mut command, log) =
            (Command::new(program), File::options().create(true).append(true).open(self.path("log"))?);
        command.current_dir(self.home.path()).stdout(log.try_clone()?).stderr(log);
        Ok(command)
    }

    pub(crate) fn id(&self) -> Option<u32> {
        self.running.as_ref().map(|(child, _)| child.id())
    }

    pub(crate) fn command(&self, program: &str) -> Result<Command> {
        let mut command = self.own_command(&installed(program)?)?;
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        Ok(command)
    }

    pub(crate) fn prepare(&self, command: &mut Command) -> Result<()> {
        ensure!(command.status()?.success(), "{command:?} failed:\n{}", self.log());
        Ok(())
    }

    /// Returns once the server answers at `url`.
    pub(crate) fn serve(&mut self, mut command: Command, stop: Signal, url: String) -> Result<()> {
        self.serve_until(&mut command, stop, || crate::query(&url, "select 1").map(drop))?;
        self.again = Some((command, stop, url));
        Ok(())
    }

    /// Ends a database at once, and waits for its recovery.
    pub fn restart(&mut self) -> Result<()> {
        self.stop();
        let (command, stop, url) = self.again.take().context("it is no database")?;
        self.serve(command, stop, url)
    }

    /// Has every write to a file fail, as on a full disk, until it is restarted.
    pub fn fill_disk(&self) -> Result<()> {
        let own = self.id().context("it is not running")?;
        let children = fs::read_to_string(format!("/proc/{own}/task/{own}/children"))?;
        for id in [own.to_string().as_str()].into_iter().chain(children.split_whitespace()) {
            // A child may have ended meanwhile.
            self.command("prlimit")?.args(["--fsize=0:", "--pid", id]).status()?;
        }
        Ok(())
    }

    fn stop(&mut self) {
        if let Some((mut child, stop)) = self.running.take()
            && let Ok(None) = child.try_wait()
        {
            kill_process(Pid::from_child(&child), stop).ok();
            child.wait().ok();
        }
    }

    pub(crate) fn serve_until(
        &mut self,
        command: &mut Command,
        stop: Signal,
        is_ready: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let ((child, _), start) = (self.running.insert((command.spawn()?, stop)), Instant::now());
        while let Err(error) = is_ready() {
            if child.try_wait()?.is_some() || start.elapsed() > START_TIMEOUT {
                bail!("{command:?} did not start: {error}\n{}", self.log());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

fn give_away(path: &Path) -> Result<()> {
    Ok(if geteuid().is_root() { chown(path, Some(NOBODY), Some(NOBODY)) } else { Ok(()) }?)
}
