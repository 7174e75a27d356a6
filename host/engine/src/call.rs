//! Runs or simulates an object of any kind.

use eltra_project::{Diagnostic, Faults, Located, Object, Setting, Variables};
use eltra_repository::{Opening, Repository};
use eltra_sql::Name;
use tokio::sync::oneshot;

use crate::job::Job;
use crate::launch::Launch;
use crate::load::load;
use crate::procedure::ProcedureRun;
use crate::runner::{Mode, Runner, Statement};
use crate::session::{Home, Step};
use crate::{Engine, Report, Result};

#[derive(Clone, Copy)]
pub struct Call<'c> {
    pub name: &'c str,
    /// Each `NAME=VALUE`, of a variable or a procedure's option.
    pub assignments: &'c [String],
    /// The same as a file has them.
    pub with: &'c [Setting],
    pub is_full: bool,
    /// The session's name, if not the object's.
    pub title: Option<&'c str>,
}

impl<'c> Call<'c> {
    pub fn new(name: &'c str) -> Self {
        Self { name, assignments: &[], with: &[], is_full: false, title: None }
    }
}

/// What a session has beside its call.
#[derive(Default)]
pub(crate) struct Start {
    pub(crate) launch: Launch,
    pub(crate) parent: Option<u64>,
    pub(crate) origin: Option<String>,
    /// The session to go on with.
    pub(crate) resumed: Option<u64>,
    /// Whether this process has taken that from the queue.
    pub(crate) is_claimed: bool,
    /// What the call's `with` refers to, if not the engine's own variables.
    pub(crate) callers: Option<Variables>,
    /// Hears the session's number, once it has one.
    pub(crate) on_open: Option<oneshot::Sender<u64>>,
}

impl Engine<'_> {
    /// An error means that no session was started.
    pub async fn run(&self, call: Call<'_>, repository: &Repository) -> Result<Report, Faults> {
        self.as_root(repository, async |engine| engine.run_from(call, Start::default(), repository).await).await
    }

    pub(crate) async fn run_from(
        &self,
        call: Call<'_>,
        mut start: Start,
        repository: &Repository,
    ) -> Result<Report, Faults> {
        let (object, mut variables) = self.called(call, &mut start)?;
        if let Object::Mapping(mapping) = &object {
            self.draw(mapping.select.file_text(), &mut variables, repository).await?;
        }
        let (context, is_full) = (self.context_with(&variables)?, start.launch.is_full);
        let (engine, launch) = (self.within(&context, variables), serde_json::json!(start.launch).to_string());
        let opening = Opening {
            name: call.title.unwrap_or(call.name),
            parent: start.parent,
            origin: start.origin.as_deref(),
            is_plan: matches!(object, Object::Plan(_)),
            version: start.launch.version.as_deref(),
            launch: Some(&launch),
            ..Opening::default()
        };
        let home =
            Home { repository, opening, resumed: start.resumed, is_claimed: start.is_claimed, on_open: start.on_open };
        match &object {
            Object::Mapping(_) => engine.run_steps(engine.checked_jobs(call.name, is_full).await?, home).await,
            Object::Procedure(procedure) => {
                engine.check_procedure(procedure).await?;
                engine.run_steps(vec![ProcedureRun::new(procedure, &engine.variables)], home).await
            }
            Object::Package(package) => {
                engine.check_package(package).await?;
                engine.as_session(home, async |log| engine.run_package(package, is_full, log).await.0.started()).await
            }
            Object::Plan(plan) => {
                let assembly = engine.assemble_online(plan).await?;
                engine.check_package(&assembly.outline()).await?;
                engine.as_session(home, async |log| engine.run_plan(&assembly, is_full, log).await.0.started()).await
            }
        }
    }

    /// The statements that a run would send, in order.
    pub async fn simulate(&self, call: Call<'_>) -> Result<Vec<Statement>, Faults> {
        let (object, variables) = self.called(call, &mut Start::default())?;
        if let Some(outline) = self.outline(&object)? {
            self.check_package(&outline).await?;
        }
        self.simulate_object(call.name, &object, variables, call.is_full).await
    }

    pub(crate) async fn simulate_object(
        &self,
        name: &str,
        object: &Object,
        mut variables: Variables,
        is_full: bool,
    ) -> Result<Vec<Statement>, Faults> {
        self.project.settings.sequences.iter().for_each(|sequence| variables.set(&sequence.variable(), 0.into()));
        let context = self.context_with(&variables)?;
        let (engine, mut script) = (self.within(&context, variables), Vec::new());
        match object {
            Object::Mapping(_) => {
                for mut job in engine.checked_jobs(name, is_full).await? {
                    let variables = job.variables.clone();
                    script.extend(engine.script(variables, async |runner| load(runner, &mut job).await).await?);
                }
            }
            Object::Procedure(procedure) => {
                let mut run = ProcedureRun::new(procedure, &engine.variables);
                script = engine.script(engine.variables.clone(), async |runner| run.run(runner).await).await?;
            }
            Object::Package(package) => script = Box::pin(engine.simulate_package(package, is_full)).await?,
            Object::Plan(plan) => {
                let assembly = engine.assemble_online(plan).await?;
                script.push(assembly.order());
                script.extend(Box::pin(engine.simulate_package(&assembly.outline(), is_full)).await?);
            }
        }
        Ok(script)
    }

    async fn script<T>(
        &self,
        variables: Variables,
        work: impl AsyncFnOnce(&mut Runner<'_, '_>) -> Result<T>,
    ) -> Result<Vec<Statement>> {
        let mut runner = Runner::new(self, variables, Mode::Simulate(Vec::new()));
        runner.supervise(work).await?;
        let Mode::Simulate(script) = runner.mode else { unreachable!("a run keeps its mode") };
        Ok(script)
    }

    /// Also notes in the launch what a restart will need.
    pub(crate) fn called(
        &self,
        call: Call<'_>,
        Start { launch, callers, .. }: &mut Start,
    ) -> Result<(Object, Variables), Faults> {
        let (object, usual) = self.object(call.name, &self.variables)?;
        let mut variables = usual.clone();
        (launch.object, launch.is_full) = (call.name.into(), launch.is_full || call.is_full);
        variables.set_full(launch.is_full);
        variables.restore(&launch.values)?;
        call.assignments.iter().try_for_each(|assignment| variables.assign(assignment))?;
        for Setting { name, value } in call.with {
            // A tool's line has its names in capitals.
            let spelt = Name::unquoted(&name.value).find(variables.names(), |own| own).one().unwrap_or(name).to_owned();
            let setting = Setting { name: Located { value: spelt, span: name.span.clone() }, value: value.clone() };
            variables.apply(&setting, callers.as_ref().unwrap_or(&self.variables))?;
        }
        let given: Vec<String> = variables
            .changed_since(&usual)
            .filter(|(variable, _)| variable.secret)
            .map(|(_, (name, _))| name)
            .collect();
        let is_given = |name: &String| {
            given.contains(name) || call.assignments.iter().any(|own| own.starts_with(&format!("{name}=")))
        };
        if let Some(lost) = launch.secrets.iter().find(|name| !is_given(name)) {
            let fault = Diagnostic::invalid(
                Variables::UNSET,
                format!("the session was given the secret `{lost}`, which is not kept"),
            );
            return Err(fault.with_fix(format!("pass `--var {lost}=…` again")).into());
        }
        launch.values = variables
            .changed_since(&Variables::default())
            .filter(|(variable, _)| !variable.secret)
            .map(|(_, value)| value)
            .collect();
        launch.secrets = given;
        Ok((object, variables))
    }

    /// With the variables that it starts with. `name` may be that of one job of a mapping.
    pub(crate) fn object(&self, name: &str, inherited: &Variables) -> Result<(Object, Variables), Faults> {
        let object = match name.split_once('/') {
            Some((file, _)) => Object::Mapping(self.project.mapping(file)?.into()),
            None => self.project.object(name)?,
        };
        let mut variables = inherited.clone();
        if let Object::Procedure(procedure) = &object {
            variables.add(&procedure.options, &self.context.name, &self.environment)?;
        }
        Ok((object, variables))
    }

    pub(crate) async fn checked_jobs(&self, name: &str, is_full: bool) -> Result<Vec<Job<'_>>, Faults> {
        let mut jobs = self.jobs(name, &self.variables, true).await?;
        jobs.iter_mut().for_each(|job| job.is_forced_full = is_full);
        jobs.iter().try_for_each(|job| job.check_schemas(self)).map(|()| jobs)
    }
}
