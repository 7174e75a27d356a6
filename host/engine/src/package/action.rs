//! What each kind of step does.

use eltra_project::package::Action;
use eltra_project::{Diagnostic, Faults, Literal, Located, Object, Setting, Variables};
use eltra_repository::{Opening, SessionLog};
use eltra_sql::Value;
use tokio_util::sync::CancellationToken;

use super::Walk;
use super::remote::Errand;
use crate::account::Account;
use crate::procedure::ProcedureRun;
use crate::restart::Branch;
use crate::runner::Runner;
use crate::servers::BROKEN_CONSTRAINT;
use crate::session::{Home, Step, log_failure, logged};
use crate::state::{Refresh, store_variable};
use crate::tool::ToolStep;
use crate::{Engine, Report, Result, Within};

pub(super) struct Attempt<'t> {
    /// Its name in the log.
    pub(super) label: &'t str,
    pub(super) cancel: CancellationToken,
    pub(super) variables: &'t mut Variables,
    /// Of the step's source, each value with its column's name.
    pub(super) row: &'t [(String, Value)],
    /// The jobs of a mapping that the last attempt failed at. The others have committed, and must not run again. For a
    /// step on another agent, the number of its session.
    pub(super) left_over: &'t mut Vec<String>,
}

impl Walk<'_, '_> {
    pub(super) async fn act(&mut self, action: &Action, attempt: Attempt<'_>) -> Account {
        let label = attempt.label;
        match self.start(action, attempt).await {
            Ok(account) => account,
            Err(faults) => logged(label, self.log, async |_| Account::failure(faults)).await,
        }
    }

    /// An error is one that the log does not have yet.
    async fn start(&mut self, action: &Action, attempt: Attempt<'_>) -> Result<Account, Faults> {
        let (context, previous) = (self.engine.context_with(attempt.variables)?, self.previous.clone());
        let variables = with_row(attempt.variables.clone(), attempt.row)?;
        let engine = Engine {
            cancel: attempt.cancel.clone(),
            within: Within { previous, ..self.engine.within.clone() },
            ..self.engine.within(&context, variables)
        };
        let (label, variables) = (attempt.label, &mut *attempt.variables);
        Ok(match action {
            Action::Run { object, with, agent: Some(agent), .. } if engine.is_apart_from(agent) => {
                let variables = self.applied(&engine, with, engine.object(object, &engine.variables)?.1).await?;
                let errand = Errand { engine: &engine, agent, object, variables, is_full: self.is_full };
                logged(label, self.log, async |log| {
                    errand.run(log, attempt.left_over).await.unwrap_or_else(Account::failure)
                })
                .await
            }
            Action::Run { object, with, .. } => self.run(&engine, object, with, attempt).await?,
            Action::Tool(line) => engine.run_logged(label, &mut ToolStep { line, variables }, self.log).await,
            Action::Refresh(name) => {
                let mut refresh = Refresh::new(&engine.project.settings, name, variables)?;
                engine.run_logged(label, &mut refresh, self.log).await
            }
            Action::Set(settings) => {
                let changed = self.applied(&engine, settings, variables.clone()).await?;
                self.keep(label, settings.iter().map(|setting| &setting.name), changed, variables).await?
            }
            Action::Increment(amounts) => {
                let mut changed = variables.clone();
                amounts.iter().try_for_each(|(name, by)| changed.increment(name, *by))?;
                self.keep(label, amounts.iter().map(|(name, _)| name), changed, variables).await?
            }
            Action::If { condition, on, .. } => {
                let mut test = Test { condition, on: on.as_ref(), variables, branch: &mut self.branch };
                engine.run_logged(label, &mut test, self.log).await
            }
            Action::Audit(tables) => {
                let audits = engine.audits(tables).await?;
                let (mut account, _) = engine.run_each(audits, |table| format!("{label}/{table}"), self.log).await;
                account.errors.extend(account.warnings.extract_if(.., |fault| fault.code == BROKEN_CONSTRAINT));
                account
            }
            Action::Journal(_) if !engine.acts_on_world => logged(label, self.log, async |_| Account::default()).await,
            Action::Journal(asked) => {
                engine
                    .run_each(engine.journal_changes(asked).await?, |table| format!("{label}/{table}"), self.log)
                    .await
                    .0
            }
            Action::Reverse(schema) => {
                if engine.acts_on_world {
                    engine.reverse(schema, None, None).await?.1.or(())?;
                }
                logged(label, self.log, async |_| Account::default()).await
            }
        })
    }

    async fn run(
        &mut self,
        engine: &Engine<'_>,
        name: &str,
        with: &[Setting],
        Attempt { label, variables: callers, row, left_over, .. }: Attempt<'_>,
    ) -> Result<Account, Faults> {
        let (object, variables) = engine.object(name, &engine.variables)?;
        let mut variables = self.applied(engine, with, with_row(variables, row)?).await?;
        if let Object::Mapping(mapping) = &object {
            engine.draw_once(mapping.select.file_text(), &mut variables, self.log, "").await?;
        }
        let context = engine.context_with(&variables)?;
        let engine = engine.within(&context, variables);
        Ok(match &object {
            Object::Mapping(_) => {
                let mut jobs = engine.checked_jobs(name, self.is_full).await?;
                jobs.retain(|job| left_over.is_empty() || left_over.contains(&job.name));
                let label = |job: &str| [label, job.strip_prefix(name).unwrap_or_default()].concat();
                let (account, failed) = engine.run_each(jobs, label, self.log).await;
                *left_over = failed;
                account
            }
            Object::Procedure(procedure) => {
                engine.run_logged(label, &mut ProcedureRun::new(procedure, &engine.variables), self.log).await
            }
            Object::Package(_) | Object::Plan(_) => {
                let is_full = self.is_full;
                logged(label, self.log, async |log| child(&engine, (name, &object), is_full, log, callers).await).await
            }
        })
    }

    /// `onto`, with values that may refer to the engine's variables and sequences.
    async fn applied(&self, engine: &Engine<'_>, settings: &[Setting], mut onto: Variables) -> Result<Variables> {
        for setting in settings {
            let mut from = engine.variables.clone();
            if let Literal::Value(value) = &setting.value.value {
                engine.draw_once(&value.to_string(), &mut from, self.log, &setting.name).await?;
            }
            onto.apply(setting, &from)?;
        }
        Ok(onto)
    }

    /// Stores the changed values that have a history, and only then takes them over.
    async fn keep(
        &mut self,
        label: &str,
        names: impl Iterator<Item = &Located<String>>,
        changed: Variables,
        variables: &mut Variables,
    ) -> Result<Account> {
        for name in names {
            store_variable(&self.engine.project.settings, self.engine.context, (name, &changed), self.log.repository)
                .await?;
        }
        *variables = changed;
        Ok(logged(label, self.log, async |_| Account::default()).await)
    }
}

fn with_row(mut variables: Variables, row: &[(String, Value)]) -> Result<Variables> {
    for (column, value) in row {
        variables.of_column(column).iter().try_for_each(|name| variables.take_from_row(name, value.clone()))?;
    }
    Ok(variables)
}

/// Runs a package or a plan as a session of its own. What that stores in a history becomes the caller's value too.
async fn child(
    engine: &Engine<'_>,
    (name, object): (&str, &Object),
    is_full: bool,
    parent: &mut SessionLog<'_>,
    callers: &mut Variables,
) -> Account {
    let key = format!("{}\nchild", parent.key);
    let opening = Opening {
        name,
        parent: Some(parent.session.id),
        origin: Some(&key),
        is_plan: matches!(object, Object::Plan(_)),
        ..Opening::default()
    };
    let resumed = parent.earlier_child(&key);
    let home = Home { repository: parent.repository, opening, resumed, is_claimed: false, on_open: None };
    let walk = async |log: &mut SessionLog<'_>| {
        let run = async {
            let task = if opening.is_plan { "Run plan" } else { "Run package" };
            parent.start_task(task, &format!("-- as session {}", log.session.id)).await.map_err(log_failure)?;
            Ok::<_, Faults>(match object {
                Object::Plan(plan) => {
                    Box::pin(engine.run_plan(&engine.assemble_online(plan).await?, is_full, log)).await
                }
                Object::Package(package) => Box::pin(engine.run_package(package, is_full, log)).await,
                Object::Mapping(_) | Object::Procedure(_) => unreachable!("these are steps of their caller"),
            })
        };
        let (account, variables) = match run.await {
            Ok(ended) => ended,
            Err(faults) => return Account::failure(faults),
        };
        for stored in engine.project.settings.declarations.iter().filter(|variable| variable.history.is_some()) {
            let [before, after] = [&engine.variables, &variables].map(|all| all.get(&stored.name)?.value.clone());
            after
                .filter(|after| Some(after) != before.as_ref())
                .into_iter()
                .for_each(|value| callers.set(&stored.name, value));
        }
        account
    };
    match engine.as_session(home, walk).await {
        Ok(Report { session, errors, warnings }) => Account { counts: session.outcome.counts, errors, warnings },
        Err(faults) => Account::failure(faults),
    }
}

struct Test<'t> {
    condition: &'t Located<String>,
    on: Option<&'t Located<String>>,
    variables: &'t Variables,
    branch: &'t mut Branch,
}

impl Step for Test<'_> {
    fn name(&self) -> &str {
        "Condition"
    }

    fn variables(&self) -> &Variables {
        self.variables
    }

    async fn run(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>> {
        if !runner.holds(self.condition, self.on).await? {
            *self.branch = Branch::Else;
        }
        Ok(None)
    }
}
