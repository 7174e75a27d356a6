//! Runs a tool: its line is cut into parameters, the values go in, and the host serves its calls.

mod arguments;
mod data;
mod host;
mod template;
mod unload;

use eltra_plugin::Attributes;
use eltra_plugin::tool::{Outcome, Tool};
use eltra_project::{Diagnostic, Faults, Located, Span, ToolLine, Variables, redact};
use eltra_repository::Repository;
use eltra_sandbox::{Sandbox, Toolbox};
use tokio::sync::OnceCell;

use self::host::Host;
pub(crate) use self::template::{Scope, has_late_tags};
use crate::runner::Runner;
use crate::session::Step;
use crate::{Engine, Report, Result};

/// The standard tools and the template interpreter. Each is loaded when it is first needed.
pub struct Tools {
    sandbox: Sandbox,
    standard: Lazy,
    template: Lazy,
}

type Lazy = (&'static [u8], OnceCell<Toolbox>);

impl Tools {
    pub fn new(sandbox: Sandbox, standard: &'static [u8], template: &'static [u8]) -> Self {
        Self { sandbox, standard: (standard, OnceCell::new()), template: (template, OnceCell::new()) }
    }

    async fn load<'t>(&self, (wasm, loaded): &'t Lazy) -> Result<&'t Toolbox> {
        loaded.get_or_try_init(|| self.sandbox.load_tools(wasm)).await.map_err(|error| crashed("the tools", &error))
    }

    /// Checks the names of the line's parameters too. ODI's older names start with `Snps`.
    async fn find(&self, line: &ToolLine, span: &Span) -> Result<(&Toolbox, &Tool)> {
        let (toolbox, name) = (self.load(&self.standard).await?, line.tool.replacen("Snps", "Odi", 1));
        let tool = toolbox.tools.iter().find(|tool| tool.name.eq_ignore_ascii_case(&name)).ok_or_else(|| {
            Diagnostic::invalid("unknown-tool", format!("there is no tool `{name}`"))
                .at(span)
                .suggesting(&name, toolbox.tools.iter().map(|tool| &tool.name))
        })?;
        arguments::check(line, tool).map(|()| (toolbox, tool)).map_err(|fault| fault.at(span))
    }

    /// A line with tags is known only when it runs.
    pub(crate) async fn check(&self, text: &Located<String>) -> Result<()> {
        if !template::has_tags(text) {
            let found = async { self.find(&ToolLine::parse(text)?, &text.span).await }.await;
            // A place would quote the line, and someone may have written a password in it.
            let place = |fault: Diagnostic| match text.to_uppercase().contains("-PASS") {
                true => fault.unplaced().with_note(format!("in {}", text.span.path())),
                false => fault,
            };
            found.map_err(place)?;
        }
        Ok(())
    }
}

fn crashed(what: &str, error: &eltra_sandbox::Error) -> Diagnostic {
    Diagnostic::failed("plugin", format!("{what} failed: {error}"))
}

/// Runs it with `serve` as its host. Where it only passes a fault of that on, the fault is kept whole.
async fn call(
    (toolbox, name): (&Toolbox, &str),
    arguments: Attributes,
    mut serve: impl AsyncFnMut(&str, &Attributes) -> Result<Attributes>,
) -> Result<Attributes> {
    let mut last: Option<Diagnostic> = None;
    let answer = async |capability: String, arguments: Attributes| -> Outcome {
        Box::pin(serve(&capability, &arguments)).await.map_err(|fault| last.insert(fault).message.clone())
    };
    let outcome = toolbox.run(name, arguments, answer).await.map_err(|error| crashed(name, &error))?;
    outcome.map_err(|message| match last {
        Some(fault) if fault.message == message => fault,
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
        let line = ToolLine::parse(&text)?;
        let (toolbox, tool) = self.engine.tools.find(&line, &text.span).await?;
        let (arguments, shown) = arguments::fill(&line, tool, &self.variables, &text.span)?;
        if let Some(task) = task
            && !self.start(task, shown).await?
        {
            return Ok(0);
        }
        let (host, secrets) = (Host::new(self, &text, is_pending), self.variables.secrets());
        let answer = call((toolbox, &tool.name), arguments, async |capability, arguments| {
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
        if let Some(repository) = runner.repository() {
            runner.engine.draw(self.line, &mut runner.variables, repository).await?;
        }
        runner.run_tool(self.line, Scope::default(), Some(self.name()), false).await.map(|_| None)
    }
}

impl Engine<'_> {
    /// As a session.
    pub async fn tool(&self, line: &str, repository: &Repository) -> Result<Report, Faults> {
        let line = Located { value: line.into(), span: Span::of_command_line(line) };
        self.tools.check(&line).await?;
        let step = ToolStep { line: &line, variables: &self.variables };
        let name = step.name().to_owned();
        self.run_session(&name, vec![step], repository).await
    }
}
