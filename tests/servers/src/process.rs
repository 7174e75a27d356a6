//! A server's process and its folder.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

/// No database runs as root.
const NOBODY: u32 = 65534;
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Where Debian or Homebrew keeps servers, where `cargo xtask test` installed it, or on the path.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let installed = crate::cache().join("servers/*/bin");
    let patterns = ["/usr/lib/postgresql/*/bin", "/usr/sbin", "/opt/homebrew/opt/*sql*/bin", installed.to_str()?];
    let folders = patterns.into_iter().flat_map(glob::glob).flatten().flatten();
    // On Debian, what the path has of PostgreSQL is a slow wrapper.
    folders.map(|folder| folder.join(name)).filter(|path| path.is_file()).last().or_else(|| which::which(name).ok())
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

pub(crate) struct Process {
    home: TempDir,
    /// With the signal that stops it at once.
    running: Option<(Child, Signal)>,
}

impl Process {
    pub(crate) fn new() -> Result<Self> {
        let home = tempfile::Builder::new().prefix("eltra-server-").tempdir()?;
        give_away(home.path())?;
        Ok(Self { home, running: None })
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

    pub(crate) fn command(&self, program: &str) -> Result<Command> {
        let mut command = Command::new(find_program(program).with_context(|| format!("{program} is not installed"))?);
        let log = File::options().create(true).append(true).open(self.path("log"))?;
        command.current_dir(self.home.path()).stdout(log.try_clone()?).stderr(log);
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
    pub(crate) fn serve(&mut self, command: &mut Command, stop: Signal, url: &str) -> Result<()> {
        let ((child, _), start) = (self.running.insert((command.spawn()?, stop)), Instant::now());
        while let Err(error) = crate::query(url, "select 1") {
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
        if let Some((child, stop)) = &mut self.running
            && let Ok(None) = child.try_wait()
        {
            kill_process(Pid::from_child(child), *stop).ok();
            child.wait().ok();
        }
    }
}

fn give_away(path: &Path) -> Result<()> {
    Ok(if geteuid().is_root() { chown(path, Some(NOBODY), Some(NOBODY)) } else { Ok(()) }?)
}
