//! The agent and its console, on a repository with very many sessions.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use eltra_test_servers::free_port;

use super::Job;
use super::contender::Contender;
use super::stage::Bench;
use crate::install::CURL;

const PAGES: [(&str, &str); 5] = [
    ("the list", "/"),
    ("a filter that finds nothing", "/?name=nothing&status=error"),
    ("one session", "/sessions/500"),
    ("a trend", "/trend?name=m0"),
    ("the scenarios", "/scenarios"),
];

/// Dropping it ends the process.
pub(super) struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

impl Bench {
    /// Each page is fetched by curl, beside a file that needs no repository.
    pub(super) fn console_pages(&self) -> Result<Job> {
        let (job, curl, address) =
            (self.list_sessions()?, CURL.find_or_install()?, format!("127.0.0.1:{}", free_port()?));
        let (eltra, project, jar) = (Self::binary(), self.scratch("logged"), self.scratch("cookies"));
        let setup = "echo bench-password | $0 user add bench --role viewer --password && $0 scenario generate --all";
        crate::succeed(Command::new("sh").args(["-c", setup]).arg(&eltra).current_dir(&project).stdout(Stdio::null()))?;
        let mut agent =
            Background(Command::new(eltra).args(["agent", "--listen", &address]).current_dir(project).spawn()?);
        while TcpStream::connect(&address).is_err() {
            ensure!(agent.0.try_wait()?.is_none(), "the agent has ended");
            std::thread::sleep(Duration::from_millis(10));
        }
        let fetch = |name, path: &str, more: &[&str]| {
            Contender::new(
                name,
                &curl,
                [&["--fail", "--noproxy", "*", &format!("http://{address}{path}")], more].concat(),
            )
        };
        fetch("signing in", "/sign-in", &["--cookie-jar", &jar, "--data", "name=bench&password=bench-password"])
            .measure()?;
        // With no cookie, a page would lead to the sign-in, and that now fails.
        let signed = ["--cookie", &jar, "--location", "--max-redirs", "0"];
        let pages = [("the style sheet", "/assets/console.css")].into_iter().chain(PAGES);
        Ok(Job {
            contenders: pages.map(|(name, path)| fetch(name, path, &signed)).collect(),
            _agent: Some(agent),
            ..job
        })
    }
}
