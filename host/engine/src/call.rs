//! Runs or simulates an object of any kind.

use eltra_project::{Faults, Object, Setting, Variables};
use eltra_repository::{Repository, SessionLog};

use crate::job::Job;
use crate::load::load;
use crate::procedure::ProcedureRun;
use crate::runner::{Mode, Runner, Statement};
use crate::session::Step;
use crate::{Engine, Report, Result};

#[derive(Clone, Copy)]
pub struct Call<'c> {
    pub name: &'c str,
    /// Each `NAME=VALUE`, of a variable or a procedure's option.
    pub assignments: &'c [String],
    /// The same as a file has them.
    pub with: &'c [Setting],
    pub is_full: bool,
}

impl<'c> Call<'c> {
    pub fn new(name: &'c str) -> Self {
        Self { name, assignments: &[], with: &[], is_full: false }
    }
}

impl Engine<'_> {
    /// An error means that no session was started.
    pub async fn run(&self, call: Call<'_>, repository: &Repository) -> Result<Report, Faults> {
        let (object, mut variables) = self.called(call)?;
        if let Object::Mapping(mapping) = &object {
            self.draw(mapping.select.file_text(), &mut variables, repository).await?;
        }
        let context = self.context_with(&variables)?;
        let engine = self.within(&context, variables);
        match &object {
            Object::Mapping(_) => {
                engine.run_session(call.name, engine.checked_jobs(call.name, call.is_full).await?, repository).await
            }
            Object::Procedure(procedure) => {
                engine.check_procedure(procedure).await?;
                engine.run_session(call.name, vec![ProcedureRun::new(procedure, &engine.variables)], repository).await
            }
            Object::Package(package) => {
                engine.check_package(package).await?;
                let walk =
                    async |log: &mut SessionLog<'_>| engine.run_package(package, call.is_full, log).await.0.started();
                engine.as_session(call.name, (repository, None), walk).await
            }
        }
    }

    /// The statements that a run would send, in order.
    pub async fn simulate(&self, call: Call<'_>) -> Result<Vec<Statement>, Faults> {
        let (object, variables) = self.called(call)?;
        if let Object::Package(package) = &object {
            self.check_package(package).await?;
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

    fn called(&self, call: Call<'_>) -> Result<(Object, Variables), Faults> {
        let (object, mut variables) = self.object(call.name, &self.variables)?;
        variables.set_full(call.is_full);
        call.assignments.iter().try_for_each(|assignment| variables.assign(assignment))?;
        call.with.iter().try_for_each(|setting| variables.apply(setting, &self.variables))?;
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
