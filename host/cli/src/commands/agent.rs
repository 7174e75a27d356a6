//! `eltra agent` and `eltra schedule`

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use eltra_agent::{Agent, Installation, Options, Tls, Upcoming, upcoming};
use eltra_connector::async_trait;
use eltra_plugins::Library;
use eltra_project::{Diagnostic, Project};
use eltra_repository::Repository;

use super::{Outcome, open_project, open_repository, standard_plugins, with_repository};
use crate::arguments::{AgentOptions, Global};
use crate::connectors::Connectors;
use crate::{output, signals};

struct Binary;

#[async_trait(?Send)]
impl Installation for Binary {
    fn plugins(&self) -> Result<Library, Diagnostic> {
        standard_plugins()
    }

    fn connectors(&self, root: &Path) -> Box<dyn eltra_engine::Connectors> {
        Box::new(Connectors::new(root))
    }

    async fn repository(&self, root: &Path) -> Result<Repository, Diagnostic> {
        open_repository(root).await
    }
}

pub(super) async fn serve(global: Global, given: AgentOptions) -> Outcome {
    let (listen, tls) =
        (given.listen, given.certificate.zip(given.key).map(|(certificate, key)| Tls { certificate, key }));
    if tls.is_none() && !listen.ip().is_loopback() && !given.behind_proxy {
        let fault = Diagnostic::invalid(
            "usage",
            format!("on {listen}, passwords and tokens would cross the network as plain text"),
        );
        return Err(fault.with_fix("pass --certificate and --key, or --behind-proxy if that has TLS").into());
    }
    let usual_name = || format!("{}:{}", hostname::get().unwrap_or_default().display(), listen.port());
    let options = Options {
        root: Project::find(global.project.as_deref())?,
        context: global.context,
        name: given.name.unwrap_or_else(usual_name),
        listen,
        tls,
        concurrency: given.concurrency.get().into(),
        most_queued: given.max_queued,
        grace: given.grace,
    };
    let agent = Agent::new(options, Arc::new(Binary));
    let pages = eltra_console::pages(&agent);
    agent.serve(pages, signals::cancellation()).await.map_err(|refusal| refusal.0)?;
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn schedules(global: &Global) -> Outcome {
    let project = open_project(global)?;
    let all = with_repository(&project.root, async |repository| upcoming(&project, repository).await).await;
    let row = |Upcoming { name, run, resolved, cron, timezone, next, last }: &Upcoming| {
        let last =
            last.as_ref().map(|session| format!("{}: {}", session.id, session.outcome.status)).unwrap_or_default();
        let next = next.map_or("never".into(), output::to_the_second);
        vec![name.clone(), format!("{run} ({resolved})"), cron.clone(), (*timezone).into(), next, last]
    };
    let heading = ["name", "runs", "cron", "timezone", "next (UTC)", "last session"];
    output::print_list(global.json, &all.map_err(|refusal| refusal.0)?, &heading, row)?;
    Ok(ExitCode::SUCCESS)
}
