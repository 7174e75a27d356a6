//! Finds the knowledge modules that a mapping names, and asks them for plans.

mod authored;
mod grantee;
pub(crate) mod options;

use std::rc::Rc;

use eltra_plugin::{Action, Attribute, Attributes, Failure, Kind, Mapping, Module, Task};
use eltra_plugins::Found;
use eltra_project::{Diagnostic, Located, Origin, Schema, Setting, Span, Variables};
use eltra_sandbox::Plugin;
use eltra_sql::{Name, Sql};

pub(crate) use self::grantee::Grantee;
use crate::job::{ANY_SYNTAX, first};
use crate::runner::Runner;
use crate::servers::{Access, Link};
use crate::{Engine, Result};

const WITHHELD: &str = "the mapping has not given it to the module";

pub(crate) struct KnowledgeModule<'a> {
    plugin: &'a Plugin,
    pub(crate) module: &'a Module,
    pub(crate) grantee: Rc<Grantee>,
    /// Where the mapping chose it.
    pub(crate) span: Span,
    pub(crate) options: Attributes,
}

impl<'a> KnowledgeModule<'a> {
    /// `schemas` are those of the mapping that chose it.
    pub(crate) async fn find(
        engine: &Engine<'a>,
        kind: Kind,
        name: &Located<String>,
        schemas: &[&Schema],
    ) -> Result<Self> {
        let Found { item: module, plugin, entry } =
            engine.plugins.module(kind, name).await.map_err(|fault| fault.or_at(&name.span))?;
        let grantee = Rc::new(Grantee::new(engine, entry, schemas));
        Ok(Self { plugin, module, grantee, span: name.span.clone(), options: Attributes::default() })
    }

    /// With its options at their defaults.
    pub(crate) async fn plain(
        engine: &Engine<'a>,
        kind: Kind,
        name: &str,
        span: &Span,
        schemas: &[&Schema],
    ) -> Result<Self> {
        let mut module = Self::find(engine, kind, &Located { value: name.into(), span: span.clone() }, schemas).await?;
        options::resolve(&mut [&mut module], &[], &Variables::default(), ANY_SYNTAX).map_err(first)?;
        Ok(module)
    }

    /// An option that is on, and that removes rows.
    pub(crate) fn removal(&self) -> Option<&str> {
        self.module.removes.iter().map(String::as_str).find(|option| self.options.is_on(option))
    }

    /// Its tasks are for `link`, unless they say otherwise. `settings` are the mapping's, for a failure to point at. The
    /// request's options come before its own.
    pub(crate) async fn plan(
        &self,
        runner: &mut Runner<'_, '_>,
        link: &Link,
        mapping: Mapping,
        settings: &[Setting],
    ) -> Result<Vec<Task>> {
        let variables = if self.module.sees_variables { visible(&runner.variables) } else { Attributes::default() };
        let options = Attributes([mapping.options.0.as_slice(), &self.options.0].concat());
        let mapping = Mapping { options, variables, ..mapping };
        let given = self.grantee.is_installed().then(|| given_variables(&mapping));
        let (module, plugin) = (&self.module.name, &self.grantee);
        let answer = self.plugin.plan(module, mapping).await.map_err(|error| {
            Diagnostic::failed("plugin", format!("module `{module}` of {plugin} failed: {error}")).at(&self.span)
        })?;
        let mut planned = answer.map_err(|failure| {
            // No row has been seen yet, so an option that is blamed is wrong in itself.
            let origin = if failure.option.is_some() { Origin::Invalid } else { Origin::Failed };
            refusal(failure, settings).or_at(&self.span).with_origin(origin)
        })?;
        let flood = || {
            Diagnostic::failed("plugin", format!("module `{module}` went past the limit on the size of a plan"))
                .at(&self.span)
        };
        if planned.iter_mut().map(authored::size).fold(0, usize::saturating_add) > authored::MOST_BYTES {
            return Err(flood());
        }
        let mut tasks = Vec::new();
        for task in planned {
            if tasks.len() > eltra_sandbox::MOST_TASKS {
                return Err(flood());
            }
            let place = format!("in task `{}` of module `{module}`", task.name);
            let vetted = self.vet(runner, link, task, given.as_deref()).await;
            tasks.extend(vetted.map_err(|fault| fault.at(&self.span).with_note(place).with_origin(Origin::Failed))?);
        }
        Ok(tasks)
    }

    /// Gives a task for each of its statements. `given` are the only secrets that it may name, if there is a limit.
    async fn vet(
        &self,
        runner: &mut Runner<'_, '_>,
        staging: &Link,
        mut task: Task,
        given: Option<&[String]>,
    ) -> Result<Vec<Task>> {
        let mut link = staging.clone();
        if let Some(on) = &task.on {
            let schema = runner.engine.context.schema(&Name::unquoted(on))?;
            self.grantee.may_use(schema)?;
            link = runner.servers.of(schema, Access::Read).await?;
            if !link.runs_sql() || matches!(task.action, Action::Transfer(_) | Action::Check(_) | Action::Clear) {
                return Err(Diagnostic::failed("plugin", format!("this task cannot run on `{on}`")));
            }
            task.on = task.on.filter(|_| link != *staging);
        }
        let tasks = authored::resolve(runner, &link, task, &self.span)?;
        for task in &tasks {
            let Some(given) = given else { break };
            let is_tool = matches!(task.action, Action::Tool(_));
            // As the contract has it, so that no place for SQL is overlooked.
            for name in task.clone().into_attributes().1.variables() {
                if is_tool || task.on.is_some() || !given.iter().any(|own| own == name) {
                    runner.variables.refuse_secret(name, WITHHELD, &self.span)?;
                }
            }
        }
        Ok(tasks)
    }
}

fn visible(variables: &Variables) -> Attributes {
    let each = variables.names().filter_map(|name| {
        let variable = variables.get(name).filter(|variable| !variable.secret)?;
        let attribute = match (variable.kind, variable.value.clone()?) {
            (eltra_project::Kind::Identifier, name) => Sql::name(name.to_string()).into(),
            (eltra_project::Kind::Sql, code) => Sql::code(code.to_string()).into(),
            (_, value) => Attribute::Value(value),
        };
        Some((name.into(), attribute))
    });
    Attributes(each.collect())
}

/// Those that the mapping's own SQL names, which the module must be able to send on.
fn given_variables(mapping: &Mapping) -> Vec<String> {
    let conditions = [&mapping.flow.query, &mapping.check.staying, &mapping.check.surviving];
    conditions
        .into_iter()
        .flatten()
        .flat_map(Sql::variables)
        .chain(mapping.options.variables())
        .map(Into::into)
        .collect()
}

/// A module's word on a mapping, at the line of the option that it blames.
pub(crate) fn refusal(failure: Failure, settings: &[Setting]) -> Diagnostic {
    let refusal = failure.fix.iter().fold(Diagnostic::failed("refused", failure.message), Diagnostic::with_fix);
    match settings.iter().rfind(|setting| Some(&setting.name.value) == failure.option.as_ref()) {
        Some(setting) => refusal.at(&setting.name.span.to(&setting.value.span)),
        None => refusal,
    }
}
