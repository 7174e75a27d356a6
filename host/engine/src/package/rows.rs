//! A step that runs once for each row of its source.

use eltra_project::package::Step;
use eltra_project::{Diagnostic, SourceQuery, Variables};
use eltra_sql::Value;

use super::{Walk, within};
use crate::account::Account;
use crate::restart::{Begun, Done, RowKeys, doubt};
use crate::runner::Runner;
use crate::spool::Spool;
use crate::{Engine, Result, session};

impl Walk<'_, '_> {
    /// Stops at the first row that fails.
    pub(super) async fn each_row(
        &mut self,
        step: &Step,
        source: &SourceQuery,
        variables: &mut Variables,
        all: &mut Account,
    ) -> Result<()> {
        let (step_key, at_start, mut keys) = (self.log.key.clone(), variables.clone(), RowKeys::default());
        let (begun_key, mut finished) = (format!("{step_key}\nbegun"), None);
        // What was done for that row may have changed it, or taken it out of the source. So it comes first.
        let mut owed = self.half_done(&begun_key)?;
        if let Some((begun, values)) = &owed
            && let Some(row) = begun.row()
        {
            variables.restore(values)?;
            let label = format!("{}, unfinished row", step.name.value);
            *all += self
                .take_row(step, (&begun.key, &label), &row, variables)
                .await
                .noted(|| "for the row that was left half done; `--assume committed` passes over it".into());
            finished = owed.take().map(|(begun, _)| begun.key);
        }
        let Some(spool) = self.read(step, source, variables, all).await else { return Ok(()) };
        // Two columns of one name are refused here.
        let columns = spool.variables(variables).map(|_| spool.columns.clone())?;
        for (row, number) in spool.into_rows()?.zip(1_u64..) {
            let (label, place) =
                (format!("{}, row {number}", step.name.value), || format!("at row {number} of the source"));
            let row = row.map_err(|fault| fault.with_note(place()))?;
            let (own, is_twin) = keys.next(row.iter());
            let (key, row) = (format!("{step_key}\n{own}"), columns.iter().cloned().zip(row).collect::<Vec<_>>());
            owed.take_if(|(begun, _)| begun.key == key);
            // The finished row has left the variables as they were after all before it.
            let recalled = if finished.is_some() {
                self.recall(&key, &mut variables.clone())
            } else {
                self.recall(&key, variables)
            };
            *all += match recalled {
                Some(account) => account,
                None if finished.as_ref() == Some(&key) => continue,
                None => {
                    let values = variables
                        .changed_since(&at_start)
                        .filter(|(own, _)| !own.secret)
                        .map(|(_, value)| value)
                        .collect();
                    let begun = Begun::new((key.clone(), is_twin), &row, variables);
                    Done { row: Some(begun), values, ..Done::default() }.save(self.log, &begun_key).await?;
                    self.take_row(step, (&key, &label), &row, variables).await
                }
            }
            .noted(place);
            if all.has_failed() {
                return Ok(());
            }
        }
        let lost =
            || doubt("all the work for a row").with_note("a part of it was, and the source no longer gives that row");
        owed.filter(|_| self.engine.within.assumes_committed.is_none()).map_or(Ok(()), |_| Err(lost()))
    }

    /// The row at which an earlier attempt ended, with the variables, unless reading the source again will do for it.
    fn half_done(&self, begun_key: &str) -> Result<Option<(Begun, Stored)>> {
        let Some(Done { row: Some(begun), values, .. }) = Done::recall(self.log, begun_key)? else { return Ok(None) };
        let has_begun_work =
            self.log.earlier_keys().any(|key| key.strip_prefix(&begun.key).is_some_and(|rest| rest.starts_with('\n')));
        let is_over = !self.log.recall(&begun.key).is_empty() || self.engine.within.assumes_committed == Some(true);
        Ok(((has_begun_work || begun.is_twin) && !is_over).then_some((begun, values)))
    }

    /// `None` after a failure.
    async fn read(
        &mut self,
        step: &Step,
        source: &SourceQuery,
        variables: &Variables,
        all: &mut Account,
    ) -> Option<Spool> {
        let context = self.engine.context_with(variables).map_err(|fault| *all += Account::failure(fault));
        let (context, cancel) = (context.ok().filter(|_| !all.has_failed())?, self.engine.cancel.child_token());
        let engine = Engine { cancel: cancel.clone(), ..self.engine.within(&context, variables.clone()) };
        let mut read = ReadSource { source, variables, spool: None };
        *all +=
            within(step.timeout, (&self.engine.cancel, &cancel), engine.run_logged(&step.name, &mut read, self.log))
                .await;
        read.spool
    }

    async fn take_row(
        &mut self,
        step: &Step,
        (key, label): (&str, &str),
        row: &[(String, Value)],
        variables: &mut Variables,
    ) -> Account {
        let before = variables.clone();
        self.log.key = key.into();
        let account = self.persist(step, label, variables, row).await;
        self.conclude(&Step { fail_parent: true, ..step.clone() }, (true, key), account, (&before, variables)).await
    }
}

type Stored = Vec<(String, Option<String>)>;

struct ReadSource<'s> {
    source: &'s SourceQuery,
    variables: &'s Variables,
    spool: Option<Spool>,
}

impl session::Step for ReadSource<'_> {
    fn name(&self) -> &str {
        "Source"
    }

    fn variables(&self) -> &Variables {
        self.variables
    }

    async fn run(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>> {
        self.spool = Some(runner.read_source(self.name(), self.source).await?);
        Ok(None)
    }
}
