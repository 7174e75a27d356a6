//! Runs a shell command.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::Access;

/// Of the output that has no file, a message shows the end.
const SHOWN_BYTES: u64 = 1000;

pub struct Script<'a> {
    /// Code and values by turns, from code.
    pub pieces: Vec<String>,
    pub folder: Option<&'a str>,
    pub output: Option<&'a str>,
    pub errors: Option<&'a str>,
    pub appends: bool,
    pub waits: bool,
}

/// Ends the command and all that it has started, unless that has ended by itself.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.into_iter().for_each(|leader| _ = kill_process_group(leader, Signal::KILL));
    }
}

impl Script<'_> {
    /// Gives the end of what it printed. To drop the future ends its process group.
    pub async fn run(&self, access: &Access) -> Result<String> {
        let mut unfiled = tempfile::tempfile()?;
        let open = |path: Option<&str>| {
            path.map_or_else(|| Ok(unfiled.try_clone()?), |path| access.open_for_output(path, self.appends))
        };
        let mut shell = crate::shell::command(&self.pieces)?;
        shell.current_dir(access.resolve(self.folder.unwrap_or("."))?).process_group(0);
        shell.stdin(Stdio::null()).stdout(open(self.output)?).stderr(open(self.errors)?);
        let mut child = shell.spawn().context("cannot start the command")?;
        if !self.waits {
            return Ok(String::new());
        }
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
        let status = child.wait().await?;
        group.0 = None;
        match (status.success(), tail(&mut unfiled)?) {
            (true, printed) => Ok(printed),
            (false, printed) if printed.is_empty() => bail!("the command ended with {status}"),
            (false, printed) => bail!("the command ended with {status}, after printing: {printed}"),
        }
    }
}

fn tail(file: &mut File) -> Result<String> {
    let (start, mut bytes) = (file.metadata()?.len().saturating_sub(SHOWN_BYTES), Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(SHOWN_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().into())
}
