//! Runs a plan's tasks phase by phase, and calls the check module where one of them asks for it.

mod rules;

use eltra_plugin::{Action, Check, Mapping, Phase, Task};
use eltra_project::{Model, Schema, Setting};

pub(crate) use self::rules::{name_conditions, parent_of};
use crate::modules::KnowledgeModule;
use crate::runner::{Runner, Scene};
use crate::select::Loader;
use crate::servers::Link;
use crate::{Result, kept};

/// What it takes to check rows for one table.
pub(crate) struct Control<'c> {
    pub(crate) ckm: &'c KnowledgeModule<'c>,
    pub(crate) loader: &'c Loader<'c>,
    pub(crate) mapping: Mapping,
    pub(crate) schema: &'c Schema,
    pub(crate) model: Option<&'c Model>,
}

impl Control<'_> {
    pub(crate) fn now() -> String {
        eltra_project::timestamp(chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 6).naive_utc()).to_string()
    }

    /// It is planned only when its turn comes, so it finds the tables that an earlier check has made.
    async fn plan(
        &self,
        runner: &mut Runner<'_, '_>,
        link: &Link,
        check: Check,
        settings: &[Setting],
    ) -> Result<Vec<Task>> {
        let mut mapping = Mapping { check, ..self.mapping.clone() };
        self.add_references(runner, link, &mut mapping.rules).await?;
        for name in &self.ckm.module.keeps {
            mapping.kept.push(
                kept::find(runner, link, self.schema, name.replace(kept::TARGET, &mapping.target.name.name)).await?,
            );
        }
        self.ckm.plan(mapping, settings).await
    }
}

pub(crate) struct Schedule<'s> {
    pending: Vec<Task>,
    control: Control<'s>,
    scene: Scene<'s>,
    has_sent_statement: bool,
}

impl<'s> Schedule<'s> {
    pub(crate) fn new(pending: Vec<Task>, control: Control<'s>, scene: Scene<'s>) -> Self {
        Self { pending, control, scene, has_sent_statement: false }
    }

    /// Whether the task that ran last was SQL, and not a transfer.
    pub(crate) fn has_sent_statement(&self) -> bool {
        self.has_sent_statement
    }

    /// Returns how many tasks the phase had.
    pub(crate) async fn run(&mut self, runner: &mut Runner<'_, '_>, phase: Phase) -> Result<usize> {
        let mut count = 0;
        while let Some(position) = self.pending.iter().position(|task| task.phase == phase) {
            let task = self.pending.remove(position);
            self.has_sent_statement = !matches!(task.action, Action::Transfer(_) | Action::Check(_) | Action::Clear);
            count += 1;
            let Action::Check(check) = task.action else {
                runner.run(&task, self.scene).await?;
                continue;
            };
            let mut tasks = self.control.plan(runner, self.scene.link, check, self.scene.settings).await?;
            tasks.sort_by_key(|task| task.phase);
            let (now, later): (Vec<Task>, Vec<Task>) = tasks.into_iter().partition(|task| task.phase <= phase);
            runner.run_all(&now, self.scene).await?;
            self.pending.extend(later);
        }
        Ok(count)
    }

    /// Runs all that comes after the commit.
    pub(crate) async fn finish(&mut self, runner: &mut Runner<'_, '_>) -> Result<()> {
        self.run(runner, Phase::AfterCommit).await?;
        self.run(runner, Phase::CleanUp).await?;
        // Those of other servers went with their connections.
        let own = std::mem::take(&mut runner.clean_up).into_iter().filter(|(link, _)| link == self.scene.link);
        runner.run_all(&own.map(|(_, task)| task).collect::<Vec<_>>(), self.scene).await
    }
}
