//! What a procedure has done, and how much of it would outlast a failure.

use eltra_project::Schema;
use eltra_project::procedure::Count;
use eltra_repository::Counts;

use crate::Result;
use crate::restart::Done;
use crate::runner::Runner;
use crate::servers::Link;

#[derive(Default)]
pub(super) struct Ledger {
    /// Each server that has been sent a statement since its last commit.
    pub(super) pending: Vec<Pending>,
    /// The key of the running task.
    pub(super) task: String,
    /// The tasks that had nothing to commit. They count as done with the next commit.
    pub(super) passed: Vec<String>,
    /// In words.
    pub(super) lasting: Vec<String>,
    procedure: String,
}

#[derive(Clone)]
pub(super) struct Pending {
    pub(super) link: Link,
    /// One that is there.
    schema: Schema,
    counts: Counts,
    tasks: Vec<String>,
}

impl Ledger {
    pub(super) fn new(procedure: &str) -> Self {
        Self { procedure: procedure.into(), ..Self::default() }
    }

    pub(super) fn add(&mut self, link: &Link, schema: &Schema, counts: Counts) {
        if !self.pending.iter().any(|own| own.link == *link) {
            self.pending.push(Pending {
                link: link.clone(),
                schema: schema.clone(),
                counts: Counts::default(),
                tasks: Vec::new(),
            });
        }
        for own in self.pending.iter_mut().filter(|own| own.link == *link) {
            own.counts += counts;
            own.tasks.extend((own.tasks.last() != Some(&self.task)).then(|| self.task.clone()));
        }
    }

    pub(super) fn is_pending(&self, task: &String) -> bool {
        self.pending.iter().any(|own| own.tasks.contains(task))
    }

    /// Commits what is pending there. Between tasks it is logged as one, and else the running task is not over with it.
    pub(super) async fn commit(
        &mut self,
        runner: &mut Runner<'_, '_>,
        link: &Link,
        is_between_tasks: bool,
    ) -> Result<()> {
        let Some(Pending { schema, counts, tasks, .. }) = self.pending.extract_if(.., |own| own.link == *link).last()
        else {
            return if is_between_tasks { runner.commit_one(link).await } else { Ok(()) };
        };
        let (partly, mut tasks): (Vec<_>, Vec<_>) =
            tasks.into_iter().partition(|task| self.is_pending(task) || (!is_between_tasks && *task == self.task));
        tasks.append(&mut self.passed);
        runner
            .commit_for_good(
                link,
                &schema,
                (&self.procedure, Done { counts, tasks, partly, ..Done::default() }),
                is_between_tasks,
            )
            .await?;
        runner.committed += counts;
        Ok(())
    }

    /// A part of the running task has lasted, so a restart cannot just run it again.
    pub(super) async fn note_begun(&self, runner: &Runner<'_, '_>) -> Result<()> {
        runner.note_done(&self.procedure, &Done { partly: vec![self.task.clone()], ..Done::default() }).await
    }

    pub(super) fn note(&mut self, lasting: String) {
        if !self.lasting.contains(&lasting) {
            self.lasting.push(lasting);
        }
    }
}

pub(super) fn counted(count: Option<Count>, rows: u64) -> Counts {
    let mut counts = Counts::default();
    match count {
        Some(Count::Inserts) => counts.inserts = rows,
        Some(Count::Updates) => counts.updates = rows,
        Some(Count::Deletes) => counts.deletes = rows,
        Some(Count::Errors) => counts.errors = rows,
        None => {}
    }
    counts
}
