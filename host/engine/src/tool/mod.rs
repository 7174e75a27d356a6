//! Runs a tool: its line is cut into parameters, the values go in, and the host serves its calls.

mod arguments;
mod data;
mod host;
mod sessions;
mod template;
mod unload;

use eltra_plugin::Attributes;
use eltra_plugin::tool::{Outcome, Tool};
use eltra_plugins::Found;
use eltra_project::{Diagnostic, Faults, Located, Span, ToolLine, Variables, redact};
use eltra_repository::Repository;
use eltra_sandbox::Plugin;
use eltra_sql::{Fragment, Sql, TextPart};

use self::host::Host;
pub(crate) use self::template::{Scope, has_late_tags};
use crate::modules::Grantee;
use crate::runner::Runner;
use crate::session::Step;
use crate::{Engine, Report, Result};

impl<'a> Engine<'a> {
    /// Checks the names of the line's parameters too.
    async fn find_tool(&self, line: &ToolLine, span: &Span) -> Result<Found<'a, Tool>> {
        let found = self.plugins.tool(&line.tool).await.map_err(|fault| fault.or_at(span))?;
        arguments::check(line, found.item, &self.variables).map(|()| found).map_err(|fault| fault.at(span))
    }

    /// A line with tags is known only when it runs.
    pub(crate) async fn check_tool(&self, text: &Located<String>) -> Result<()> {
        if !template::has_tags(text) {
            let found = async { self.find_tool(&ToolLine::parse(text)?, &text.span).await }.await;
            // A place would quote the line, and someone may have written a password in it.
            let place =
                |fault: Diagnostic| match text.to_uppercase().contains("-PASS") || fault.message.contains("secret") {
                    true => fault.unplaced().with_note(format!("in {}", text.span.path())),
                    false => fault,
                };
            found.map_err(place)?;
        }
        Ok(())
    }
}

/// Runs it with `serve` as its host. Where it only passes a fault of that on, the fault is kept whole.
async fn call(
    (plugin, name): (&Plugin, &str),
    arguments: Attributes,
    mut serve: impl AsyncFnMut(&str, &Attributes) -> Result<Attributes>,
) -> Result<Attributes> {
    let mut last: Option<Diagnostic> = None;
    let answer = async |capability: String, arguments: Attributes| -> Outcome {
        Box::pin(serve(&capability, &arguments)).await.map_err(|fault| last.insert(fault).message.clone())
    };
    let outcome = plugin.run(name, arguments, answer).await;
    let outcome = outcome.map_err(|error| Diagnostic::failed("plugin", format!("{name} failed: {error}")))?;
    outcome.map_err(|message| match last {
        Some(fault) if fault.message == message || fault.code == eltra_project::Grant::MISSING => fault,
        _ => Diagnostic::failed("tool", format!("{name}: {message}")),
    })
}

impl Runner<'_, '_> {
    /// With a `task`, it is logged under that name. `is_pending` says that this runner has work that is not committed.
    pub(crate) async fn run_tool(
        &mut self,
        text: &Located<String>,
        scope: Scope<'_>,
        task: Option<&str>,
        is_pending: bool,
    ) -> Result<u64> {
        let text = self.expand(text, scope).await?;
        self.run_line(&text, task, is_pending, None).await
    }

    /// A module's task, which runs under its plugin's grants and can name no secret.
    pub(crate) async fn run_tool_for(&mut self, author: &Grantee, task: &str, line: &Sql) -> Result<u64> {
        let (usual, span) = (self.variables.clone(), Span::of_command_line(task));
        let mut pieces = vec![String::new()];
        for fragment in line.fragments() {
            let value = |name: &String| self.value(name).map(|value| value.to_string()).unwrap_or_default();
            let data = match fragment {
                Fragment::Code(code) => {
                    pieces.last_mut().into_iter().for_each(|last| *last += code);
                    continue;
                }
                Fragment::Name(name) => name.clone(),
                Fragment::Value(value) => value.to_string(),
                Fragment::Variable(name) => value(name),
                Fragment::Text(parts) => {
                    let part = |part: &TextPart| match part {
                        TextPart::Literal(text) => text.clone(),
                        TextPart::Variable(name) => value(name),
                    };
                    parts.iter().map(part).collect()
                }
            };
            match pieces.as_mut_slice() {
                [.., before, between] if between.is_empty() => *before += &data,
                _ => pieces.extend([data, String::new()]),
            }
        }
        let ran = async {
            let text = Located { value: self.with_printed(&pieces)?, span };
            usual
                .named_in(&text)
                .try_for_each(|name| usual.refuse_secret(name, "a module cannot hand it to a tool", &text.span))?;
            self.run_line(&text, Some(task), !self.has_committed, Some(author)).await
        };
        let ran = ran.await;
        self.variables = usual;
        ran.map_err(|fault| fault.unplaced().with_origin(eltra_project::Origin::Failed))
    }

    async fn run_line(
        &mut self,
        text: &Located<String>,
        task: Option<&str>,
        is_pending: bool,
        caller: Option<&Grantee>,
    ) -> Result<u64> {
        let line = ToolLine::parse(text)?;
        let Found { item: tool, plugin, entry } = self.engine.find_tool(&line, &text.span).await?;
        let (arguments, shown) = arguments::fill(&line, tool, &self.variables, &text.span)?;
        if let Some(task) = task
            && !self.start(task, shown).await?
        {
            return Ok(0);
        }
        if !self.engine.acts_on_world {
            return self.end(None, Some("left out of the test")).await.map(|()| 0);
        }
        let own = entry.map(|entry| Grantee::new(self.engine, Some(entry), &[]));
        let (host, secrets) =
            (Host::new(self, text, is_pending, caller.into_iter().chain(&own).collect()), self.variables.secrets());
        let answer = call((plugin, &tool.name), arguments, async |capability, arguments| {
            host.serve(capability, arguments).await.map_err(|fault| fault.redacted(&secrets))
        });
        let answer = answer.await.map_err(|fault| fault.or_at(&text.span).redacted(&secrets))?;
        let rows = answer.count("rows");
        let remark = answer.text("remark").map(|text| redact(text, &secrets));
        if task.is_some() {
            self.end(rows, remark.as_deref()).await?;
        }
        Ok(rows.unwrap_or(0))
    }
}

/// A tool as a step of its own.
pub(crate) struct ToolStep<'s> {
    pub(crate) line: &'s Located<String>,
    pub(crate) variables: &'s Variables,
}

impl Step for ToolStep<'_> {
    fn name(&self) -> &str {
        self.line.split_whitespace().next().unwrap_or_default()
    }

    fn variables(&self) -> &Variables {
        self.variables
    }

    async fn run(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>> {
        runner.draw_once(self.line).await?;
        runner.run_tool(self.line, Scope::default(), Some(self.name()), false).await.map(|_| None)
    }
}

impl Engine<'_> {
    /// As a session.
    pub async fn tool(&self, line: &str, repository: &Repository) -> Result<Report, Faults> {
        let line = Located { value: line.into(), span: Span::of_command_line(line) };
        self.check_tool(&line).await?;
        let step = ToolStep { line: &line, variables: &self.variables };
        let name = step.name().to_owned();
        self.as_root(repository, async |engine| engine.run_session(&name, vec![step], repository).await).await
    }
}
