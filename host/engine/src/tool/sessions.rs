//! What a tool may do with sessions and scenarios.

use std::time::Duration;

use eltra_plugin::{Attributes, attributes};
use eltra_project::{Diagnostic, Kind, Literal, Located, Object, Project, Setting};
use eltra_repository::{Purge, Repository, Session, SessionLog, Shelved, Status};
use glob::Pattern;

use super::host::{Host, refused};
use crate::call::Start;
use crate::for_each::ANY_CASE;
use crate::job::first;
use crate::launch::{Launch, Request};
use crate::session::log_failure;
use crate::{Bundle, Engine, Result, find_scenario};

const POLL: Duration = Duration::from_millis(50);

fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::invalid("tool", message)
}

fn counted(rows: usize, remark: String) -> Attributes {
    attributes!["rows" => Some(rows as u64), "remark" => Some(remark)]
}

impl Host<'_> {
    pub(super) async fn on_sessions(&self, capability: &str, arguments: &Attributes) -> Result<Attributes> {
        let log = self.log.ok_or_else(|| Diagnostic::failed("tool", "no session is running"))?;
        let (repository, text) = (log.repository, |key| arguments.text(key).unwrap_or_default());
        match capability {
            "sessions.describe" => self.describe_session(log, arguments.text("since")).await,
            "sessions.start" => self.start(log, arguments).await,
            "sessions.wait" => wait(log, arguments).await,
            "sessions.generate" => self.generate(repository, arguments).await,
            "sessions.purge" => {
                Ok(attributes!["rows" => Some(repository.purge(&purge(arguments)?).await.map_err(log_failure)?)])
            }
            "sessions.export" => {
                let scenario = find_scenario(text("name"), arguments.text("version"), repository).await?;
                let usual = format!("SCEN_{}_{}.scen", scenario.name, scenario.version);
                let path = std::path::Path::new(text("folder")).join(arguments.text("file").unwrap_or(&usual));
                let real = self.access()?.resolve(&path).map_err(refused)?;
                if real.exists() && !arguments.is_on("overwrite") {
                    return Err(Diagnostic::failed("tool", format!("{} is there already", path.display())));
                }
                let bundle = Bundle::load(&scenario.name, Some(&scenario.version), repository).await?;
                eltra_project::save(&real, bundle.export(&scenario.version).as_bytes())
                    .map(|()| counted(1, path.display().to_string()))
            }
            "sessions.import" => {
                let (engine, file) = (self.engine, self.access()?.resolve(text("path")).map_err(refused)?);
                let (scenario, shelved) =
                    Engine::import(&engine.project.root, engine.plugins, (&file, None), repository)
                        .await
                        .map_err(first)?;
                Ok(counted(usize::from(shelved == Shelved::New), format!("{} {}", scenario.name, scenario.version)))
            }
            _ => Err(invalid(format!("there is no capability `{capability}`"))),
        }
    }

    async fn start(&self, log: &SessionLog<'_>, arguments: &Attributes) -> Result<Attributes> {
        self.refuse_if_pending()?;
        let (engine, name) = (self.engine, arguments.text("name").unwrap_or_default());
        let own_plan =
            engine.project.object_names().find(|own| own.eq_ignore_ascii_case(name) && !engine.project.is_frozen);
        let own_plan =
            own_plan.filter(|own| arguments.is_on("plan") && matches!(engine.project.object(own), Ok(Object::Plan(_))));
        let (object, version) = match own_plan {
            Some(plan) => (plan.into(), None),
            None => find_scenario(name, arguments.text("version"), log.repository)
                .await
                .map(|found| (found.name, Some(found.version)))?,
        };
        let located = |text: &str| Located { value: text.to_owned(), span: self.span.clone() };
        let pairs: Vec<&[String]> = arguments.lists("variable").filter(|pair| pair.len() == 2).collect();
        let setting = |pair: &&[String]| Setting {
            name: located(&pair[0]),
            value: Located { value: Literal::Value(pair[1].as_str().into()), span: self.span.clone() },
        };
        let (is_detached, keywords) = (!arguments.is_on("wait"), arguments.names("keywords").into());

        let key = format!("{}\nstart {} of {object}", log.key, self.starts.replace(self.starts.get() + 1));
        let earlier = match log.earlier_child(&key) {
            Some(id) => log.repository.summary(id).await.map_err(log_failure)?,
            None => None,
        };
        let mut request = match &earlier {
            Some(child) if is_detached => return Ok(counted(1, format!("as session {}", child.id))),
            Some(child) => Request::resuming(child, Launch::of(child)?.unwrap_or_default()),
            None => Request {
                start: Start {
                    launch: Launch { object, version, is_detached, keywords, ..Launch::default() },
                    parent: Some(log.session.id),
                    origin: Some(key),
                    ..Start::default()
                },
                context: arguments.text("context").unwrap_or(&engine.context.name).into(),
                title: arguments.text("title").map(Into::into),
                with: Vec::new(),
            },
        };
        (request.with, request.start.callers) = (pairs.iter().map(setting).collect(), Some(self.variables.clone()));
        let child = engine.launch(request).await.map_err(first)?;
        let id = child.id;
        if !is_detached && let Some(fault) = child.end().await.map_err(first)?.errors.into_iter().next() {
            return Err(fault.with_note(format!("in session {id}, `{name}`")));
        }
        Ok(counted(1, format!("as session {id}")))
    }

    /// From the files of the site's own project.
    async fn generate(&self, repository: &Repository, arguments: &Attributes) -> Result<Attributes> {
        let project = Project::open(self.engine.project.root.clone()).map_err(first)?;
        let existing = repository.scenarios(None).await.map_err(log_failure)?;
        let is_wanted = |name: &&str| {
            let path = project.source_of(name).map(|file| file.path).unwrap_or_default();
            let (kind, within) = path.split_once('/').unwrap_or_default();
            arguments.names("kinds").iter().any(|own| own == kind)
                && arguments.text("folder").is_none_or(|folder| std::path::Path::new(within).starts_with(folder))
                && (!arguments.is_on("only-existing") || existing.iter().any(|old| old.name.eq_ignore_ascii_case(name)))
        };
        let generate = async |engine: &Engine<'_>| {
            engine
                .generate(&engine.runnable_names().into_iter().filter(is_wanted).collect::<Vec<_>>(), None, repository)
                .await
        };
        let plugins = self.engine.plugins.of_project(&project);
        let all = self
            .engine
            .in_project((&project, &plugins), &self.engine.context.name, repository, generate)
            .await
            .map_err(first)?;
        let new = all.iter().filter(|(_, shelved)| *shelved == Shelved::New).count();
        Ok(counted(new, format!("{new} new, {} unchanged", all.len() - new)))
    }
}

/// For the children that were left to run by themselves. Gives how many there are, and a `failure` for each that has one.
async fn wait(log: &SessionLog<'_>, arguments: &Attributes) -> Result<Attributes> {
    let mask =
        Pattern::new(&Pattern::escape(arguments.text("name").unwrap_or("%")).replace('%', "*").replace('_', "?"))
            .map_err(|_| invalid("the filter is not valid"))?;
    let is_wanted = |child: &Session| {
        let has_keywords =
            |launch: &Launch| arguments.names("keywords").iter().all(|word| launch.keywords.contains(word));
        mask.matches_with(&child.name, ANY_CASE)
            && Launch::of(child)
                .is_ok_and(|launch| launch.is_some_and(|launch| launch.is_detached && has_keywords(&launch)))
    };
    loop {
        let mut children =
            log.repository.children(arguments.count("parent").unwrap_or(log.session.id)).await.map_err(log_failure)?;
        children.retain(is_wanted);
        if children.iter().all(|child| child.outcome.status.has_ended()) {
            let failed = children.iter().filter(|child| child.outcome.status == Status::Error);
            let failures = failed.map(|child| {
                format!(
                    "session {}, `{}`: {}",
                    child.id,
                    child.name,
                    child.outcome.message.as_deref().unwrap_or_default()
                )
            });
            return Ok(
                attributes!["rows" => Some(children.len() as u64), "failures" => Some(failures.collect::<Vec<_>>())],
            );
        }
        // Reading many takes longer, and must leave them the repository most of the time.
        tokio::time::sleep(POLL + Duration::from_micros(200) * children.len() as u32).await;
    }
}

fn purge(arguments: &Attributes) -> Result<Purge> {
    let time = |key: &str| {
        let parse = |text: &str| {
            let value = Kind::Timestamp
                .parse(&text.replace('/', "-"))
                .map_err(|expected| invalid(format!("a time must be {expected}")))?;
            Ok(chrono::NaiveDateTime::parse_from_str(&value.to_string(), "%Y-%m-%d %H:%M:%S%.f")
                .unwrap_or_default()
                .and_utc())
        };
        arguments.text(key).map(parse).transpose()
    };
    let status = |word: &str| match word {
        "done" => Ok(Status::Done),
        "warning" => Ok(Status::Warning),
        "error" => Ok(Status::Error),
        _ => Err(invalid("that is not the status of a session that has ended")),
    };
    Ok(Purge {
        keep: arguments.count("keep").unwrap_or(0),
        started_since: time("since")?,
        started_before: time("before")?,
        name: arguments.text("name").map(Into::into),
        context: arguments.text("context").map(Into::into),
        status: arguments.text("status").map(status).transpose()?,
        is_plan: arguments.get("plans").map(|_| arguments.is_on("plans")),
    })
}
