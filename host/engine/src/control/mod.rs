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
        self.ckm.plan(runner, link, mapping, settings).await
    }
}

pub(crate) struct Schedule<'s> {
    /// Each with the scene of the module that planned it.
    pending: Vec<(Task, Scene<'s>)>,
    control: Control<'s>,
    scene: Scene<'s>,
    has_sent_statement: bool,
}

impl<'s> Schedule<'s> {
    pub(crate) fn new(pending: Vec<Task>, control: Control<'s>, scene: Scene<'s>) -> Self {
        let pending = pending.into_iter().map(|task| (task, scene)).collect();
        Self { pending, control, scene, has_sent_statement: false }
    }

    /// Whether the task that ran last was SQL, and not a transfer.
    pub(crate) fn has_sent_statement(&self) -> bool {
        self.has_sent_statement
    }

    /// Returns how many tasks the phase had.
    pub(crate) async fn run(&mut self, runner: &mut Runner<'_, '_>, phase: Phase) -> Result<usize> {
        let mut count = 0;
        while let Some(position) = self.pending.iter().position(|(task, _)| task.phase == phase) {
            let (task, scene) = self.pending.remove(position);
            self.has_sent_statement = !matches!(task.action, Action::Transfer(_) | Action::Check(_) | Action::Clear);
            count += 1;
            let Action::Check(check) = task.action else {
                runner.run(&task, scene).await?;
                continue;
            };
            let mut tasks = self.control.plan(runner, self.scene.link, check, self.scene.settings).await?;
            tasks.sort_by_key(|task| task.phase);
            let (now, later): (Vec<Task>, Vec<Task>) = tasks.into_iter().partition(|task| task.phase <= phase);
            let scene = Scene { author: Some(&self.control.ckm.grantee), ..self.scene };
            runner.run_all(&now, scene).await?;
            self.pending.extend(later.into_iter().map(|task| (task, scene)));
        }
        Ok(count)
    }

    /// Takes out the first task that `is_it`, to be run in place of a commit. What would follow it then follows the commit.
    pub(crate) fn take_decisive(&mut self, is_it: impl Fn(&Task) -> bool) -> Option<(Task, Scene<'s>)> {
        let position = self.pending.iter().position(|(task, _)| is_it(task))?;
        let later = self.pending[position + 1..].iter_mut().filter(|(task, _)| task.phase == Phase::Apply);
        later.for_each(|(task, _)| task.phase = Phase::AfterCommit);
        self.has_sent_statement = true;
        Some(self.pending.remove(position))
    }

    /// Runs all that comes after the commit.
    pub(crate) async fn finish(&mut self, runner: &mut Runner<'_, '_>) -> Result<()> {
        runner.commit_elsewhere().await?;
        self.run(runner, Phase::AfterCommit).await?;
        self.run(runner, Phase::CleanUp).await?;
        // Those of other servers went with their connections.
        for (link, task, author) in std::mem::take(&mut runner.clean_up) {
            if link == *self.scene.link
                || task.on.is_some()
                || matches!(task.action, Action::Tool(_)) && task.guard.is_none()
            {
                runner.run(&task, Scene { author: Some(&author), ..self.scene }).await?;
            }
        }
        Ok(())
    }
}
