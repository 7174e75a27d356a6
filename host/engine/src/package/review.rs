//! Looks through a package without running it.

use eltra_project::package::{Action, Step};
use eltra_project::{Diagnostic, Faults, Object, Package, Setting, Variables};

use crate::runner::Statement;
use crate::state::Refresh;
use crate::{Engine, Result};

/// Packages within each other.
const DEEPEST: usize = 20;

/// The packages that a check has met.
#[derive(Default)]
struct Trail {
    /// The outermost first.
    open: Vec<String>,
    done: Vec<String>,
}

impl Engine<'_> {
    /// All that needs no server, of it and of what it runs, so that a slip in the last step stops the first.
    pub(crate) async fn check_package(&self, package: &Package) -> Result<(), Faults> {
        let (mut variables, mut faults) = (self.variables.clone(), Faults::default());
        variables.fill_with_samples();
        self.review(package, (&variables, true), &mut Trail::default(), &mut faults).await;
        faults.0.retain(|fault| fault.code != Variables::UNSET);
        faults.or(())
    }

    /// The steps of a package, or those that a plan has as far as no server is asked.
    pub(crate) fn outline(&self, object: &Object) -> Result<Option<Package>, Faults> {
        Ok(match object {
            Object::Package(package) => Some(package.clone()),
            Object::Plan(plan) => Some(self.assemble(plan)?.outline()),
            Object::Mapping(_) | Object::Procedure(_) => None,
        })
    }

    /// `are_all` is false where a row may bring more variables.
    async fn review(
        &self,
        package: &Package,
        (variables, are_all): (&Variables, bool),
        trail: &mut Trail,
        faults: &mut Faults,
    ) {
        trail.open.push(package.name.clone());
        for step in &package.steps {
            faults.keep(self.review_names(step, variables));
            if let Action::Tool(line) = &step.action {
                faults.keep(self.check_tool(line).await);
            }
            let Action::Run { object: name, with, source, .. } = &step.action else { continue };
            let found = self.object(name, variables).map_err(|faults| faults.or_at(&name.span));
            let Some((object, mut own)) = faults.keep(found) else { continue };
            faults.keep(check_settings(with, &own));
            own.fill_with_samples();
            let are_all = are_all && source.is_none();
            match &object {
                Object::Mapping(_) if are_all => _ = faults.keep(self.jobs(name, &own, false).await),
                Object::Procedure(procedure) => _ = faults.keep(self.check_procedure(procedure).await),
                Object::Mapping(_) => {}
                _ if trail.open.contains(name)
                    || trail.open.iter().filter(|name| !name.is_empty()).count() == DEEPEST =>
                {
                    let how =
                        if trail.open.contains(name) { "in a circle".into() } else { format!("over {DEEPEST} deep") };
                    let names: Vec<&str> =
                        trail.open.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
                    let message = format!("packages run each other {how}: {}, {}", names.join(", "), name.value);
                    faults.push(Diagnostic::invalid("cycle", message).at(&name.span));
                }
                _ if trail.done.contains(name) => {}
                _ => {
                    if let Some(child) = faults.keep(self.outline(&object)).flatten() {
                        Box::pin(self.review(&child, (&own, are_all), trail, faults)).await;
                    }
                }
            }
        }
        trail.done.extend(trail.open.pop());
    }

    fn review_names(&self, step: &Step, variables: &Variables) -> Result<(), Faults> {
        match &step.action {
            Action::Run { source: Some(source), .. } => _ = self.context.schema_at(&source.on)?,
            Action::If { on: Some(schema), .. } | Action::Reverse(schema) => _ = self.context.schema_at(schema)?,
            Action::Refresh(name) => {
                let mut variables = variables.clone();
                let refresh = Refresh::new(&self.project.settings, name, &mut variables);
                self.context.schema_at(&refresh.map_err(|fault| fault.at(&name.span))?.query.on)?;
            }
            Action::Journal(asked) => _ = self.within(self.context, variables.clone()).journaled_by(&asked.tables)?,
            Action::Set(settings) => check_settings(settings, variables)?,
            Action::Increment(amounts) => {
                for (name, _) in amounts {
                    variables.declared(name).map_err(|unknown| unknown.at(&name.span))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Each step once, in the order written, since only a run knows which way it goes.
    pub(crate) async fn simulate_package(&self, package: &Package, is_full: bool) -> Result<Vec<Statement>, Faults> {
        let (mut variables, mut script) = (self.variables.clone(), Vec::new());
        for step in &package.steps {
            let remark = |text: String| Statement {
                name: step.name.value.clone(),
                sql: format!("-- {}", text.replace(['\r', '\n'], "\n-- ")),
            };
            let (name, with) = match &step.action {
                Action::Run { object, with, source: None, .. } => (object, with),
                Action::Set(settings) => {
                    let from = variables.clone();
                    settings.iter().for_each(|setting| _ = variables.apply(setting, &from));
                    script.push(remark(described(&step.action)));
                    continue;
                }
                other => {
                    script.push(remark(described(other)));
                    continue;
                }
            };
            let simulated = async {
                let (object, mut own) = self.object(name, &variables)?;
                with.iter().try_for_each(|setting| own.apply(setting, &variables))?;
                self.simulate_object(name, &object, own, is_full).await
            };
            match simulated.await {
                Ok(statements) => script.extend(
                    statements
                        .into_iter()
                        .map(|Statement { name, sql }| Statement { name: format!("{}: {name}", step.name.value), sql }),
                ),
                // An earlier step may make the table or set the variable.
                Err(faults) => script.extend(faults.0.iter().map(|fault| remark(format!("not shown: {fault}")))),
            }
        }
        Ok(script)
    }
}

fn described(action: &Action) -> String {
    match action {
        Action::Run { object, .. } => format!("runs {} for each row of its source", object.value),
        Action::Tool(line) => line.trim().into(),
        Action::Refresh(name) => format!("refreshes {}", name.value),
        Action::Set(_) | Action::Increment(_) => "sets variables".into(),
        Action::If { condition, .. } => format!("asks whether {}", condition.value),
        Action::Audit(tables) => format!("audits {}", tables.value),
        Action::Journal(asked) => format!("{}s the journal of {}", asked.event.word(), asked.tables.value),
        Action::Reverse(schema) => format!("writes the models of {}", schema.value),
    }
}

/// A value with a reference in it is known only at run time.
fn check_settings(settings: &[Setting], variables: &Variables) -> Result<(), Faults> {
    let mut faults = Faults::default();
    for setting in settings {
        let is_known = !setting.value.span.text().contains('#');
        let applied = variables.clone().apply(setting, variables);
        faults.keep(
            applied.or_else(|fault| if is_known || fault.code != "invalid-variable" { Err(fault) } else { Ok(()) }),
        );
    }
    faults.or(())
}
