//! Carries out the tasks that a module has planned.

use eltra_connector::{Cell as Datum, Client, Rows};
use eltra_plugin::{Action, Counter, Task};
use eltra_project::{Diagnostic, Grant, Origin};
use eltra_sql::{Column, Name, Sql, Value, fact};

use super::{FATAL, Runner, Scene, value_of};
use crate::Result;
use crate::feed::Feed;
use crate::modules::refusal;
use crate::servers::{Access, Link};

/// In an assertion's message, this stands for the row that broke it.
const ROW: &str = "{row}";

impl Runner<'_, '_> {
    pub(crate) async fn run_all(&mut self, tasks: impl IntoIterator<Item = &Task>, scene: Scene<'_>) -> Result<()> {
        for task in tasks {
            self.run(task, scene).await?;
        }
        Ok(())
    }

    pub(crate) async fn run(&mut self, task: &Task, scene: Scene<'_>) -> Result<()> {
        let link = match &task.on {
            Some(schema) => self.link_elsewhere(schema, task, scene).await?,
            None => scene.link.clone(),
        };
        let result = self.attempt(task, Scene { link: &link, ..scene }).await;
        let place = |author| format!("in task `{}` of {author}", task.name);
        result.map_err(|fault| {
            scene
                .author
                .filter(|author| author.is_installed())
                .map(place)
                .into_iter()
                .fold(fault, Diagnostic::with_note)
        })
    }

    /// What is done there is committed just after the load, or else not at all.
    async fn link_elsewhere(&mut self, schema: &str, task: &Task, scene: Scene<'_>) -> Result<Link> {
        // The task could wait for ever on this run's own reader.
        if task.phase >= eltra_plugin::Phase::Apply && scene.feed.is_none() && !self.is_simulation() {
            self.servers.close_all_but(Some(scene.link)).await;
        }
        let access =
            if self.has_committed && self.access() == Access::Write { Access::Autocommit } else { self.access() };
        self.elsewhere.of(self.engine.context.schema(&Name::unquoted(schema))?, access).await
    }

    /// After the load's own commit.
    pub(crate) async fn commit_elsewhere(&mut self) -> Result<()> {
        self.has_committed = true;
        for link in self.elsewhere.writers() {
            self.commit_one(&link).await?;
        }
        self.elsewhere.close_all_but(None).await;
        Ok(())
    }

    async fn attempt(&mut self, task: &Task, scene: Scene<'_>) -> Result<()> {
        let link = scene.link;
        // Where a definition commits, a savepoint would not outlast it, and a failure spoils no transaction.
        let is_saved = task.ignores_errors
            && !self.is_simulation()
            && !self.has_committed
            && link.has_transactions()
            && link.technology().facts.has(fact::TRANSACTIONAL_DDL);
        if is_saved {
            link.call(Client::savepoint).await?;
            self.has_moved_savepoint |= task.on.is_none();
        }
        match self.perform(task, scene).await {
            Err(fault)
                if task.ignores_errors
                    && fault.origin == Origin::Failed
                    && !FATAL.contains(&fault.code)
                    && fault.code != Grant::MISSING =>
            {
                if is_saved {
                    link.call(Client::undo).await?;
                }
                self.excuse(&fault.redacted(&self.variables.secrets())).await
            }
            result => result,
        }
    }

    async fn perform(&mut self, task: &Task, scene: Scene<'_>) -> Result<()> {
        // Beside a file, a query can still weigh the results of other tasks.
        let asks = task.guard.is_some() || matches!(task.action, Action::Query(_) | Action::Assert(..));
        let (target, link) = (
            scene.link,
            &if asks && !scene.link.runs_sql() { self.servers.embedded().await? } else { scene.link.clone() },
        );
        if let Some(guard) = &task.guard
            && !self.is_simulation()
            && self.first_row(link, guard).await?.is_none()
        {
            return Ok(());
        }
        if let (Action::Tool(line), Some(author)) = (&task.action, scene.author) {
            let rows = Box::pin(self.run_tool_for(author, &task.name, line)).await?;
            self.note(task, rows.into());
            return Ok(());
        }
        if !self.start(&task.name, self.show(task, scene)?).await? {
            return Ok(());
        }
        let (result, remark) = match &task.action {
            Action::Execute(statement) => (self.execute(target, statement).await?.into(), None),
            Action::Query(query) => {
                (self.first_row(link, query).await?.map_or(Value::Null, |(_, rows)| value_of(rows.cell(0, 0))), None)
            }
            Action::Assert(query, failure) => {
                let Some((columns, rows)) = self.first_row(link, query).await? else {
                    return self.end(None, None).await;
                };
                let mut failure = failure.clone();
                // A stranger's query could spell a secret in a way that no search finds.
                let is_secret = |name: &&str| self.variables.get(name).is_some_and(|variable| variable.secret);
                let may_tell =
                    scene.author.is_some_and(|author| author.is_installed()) && query.variables().iter().any(is_secret);
                failure.message =
                    failure.message.replacen(ROW, &if may_tell { "***".into() } else { show_row(&columns, &rows) }, 1);
                return Err(refusal(failure, scene.settings));
            }
            Action::Transfer(into) => {
                let tally = self.transfer(feed(task, scene)?, target, into).await?;
                (tally.rows.into(), (tally.filtered > 0).then(|| format!("rows filtered: {}", tally.filtered)))
            }
            Action::Clear => (
                target.call(async |client| client.clear(scene.target.cloned().unwrap_or_default()).await).await?.into(),
                None,
            ),
            Action::Check(_) | Action::Model(_) | Action::ModelText(_) | Action::Tool(_) => {
                return Err(misplaced(task));
            }
        };
        let rows = self.note(task, result);
        self.end(rows, remark.as_deref()).await
    }

    /// Gives the result as a count, if it is one.
    fn note(&mut self, task: &Task, result: Value) -> Option<u64> {
        let rows = result.to_string().parse().ok();
        if let Some(counter) = task.counter.map(|counter| self.counter(counter)) {
            *counter = counter.saturating_add(rows.unwrap_or(0));
        }
        self.findings.extend(rows.filter(|rows| task.reports && *rows > 0).map(|rows| (task.name.clone(), rows)));
        self.results.extend(task.bind.clone().map(|name| (name, result)));
        rows
    }

    fn show(&self, task: &Task, scene: Scene<'_>) -> Result<String> {
        let technology = scene.link.technology();
        let text = match &task.action {
            Action::Execute(sql) | Action::Query(sql) | Action::Assert(sql, _) => {
                self.render_masked(technology, sql)?
            }
            Action::Transfer(into) => {
                let feed = feed(task, scene)?;
                let rows = self.render_masked(feed.link.technology(), &feed.query())?;
                let insert = self.render_masked(technology, &into.insert(&into.columns, &Sql::code(rows)))?;
                format!("-- in bulk, from {}\n{insert}", feed.label.escape_debug())
            }
            Action::Clear => "-- all its rows go".into(),
            Action::Check(_) | Action::Model(_) | Action::ModelText(_) | Action::Tool(_) => {
                return Err(misplaced(task));
            }
        };
        let Some(guard) = task.guard.as_ref().filter(|_| self.is_simulation()) else { return Ok(text) };
        Ok(format!("-- if this gives a row: {}\n{text}", self.render_masked(technology, guard)?.replace('\n', "\n-- ")))
    }

    fn counter(&mut self, counter: Counter) -> &mut u64 {
        match counter {
            Counter::Inserts => &mut self.counts.inserts,
            Counter::Updates => &mut self.counts.updates,
            Counter::Deletes => &mut self.counts.deletes,
            Counter::Errors => &mut self.counts.errors,
        }
    }
}

fn feed<'s>(task: &Task, scene: Scene<'s>) -> Result<&'s Feed> {
    let message = || format!("task `{}` asks for a transfer, but the rows are already on this server", task.name);
    scene.feed.ok_or_else(|| Diagnostic::failed("plugin", message()))
}

fn misplaced(task: &Task) -> Diagnostic {
    Diagnostic::failed("plugin", format!("task `{}` asks for what only another kind of module can", task.name))
}

fn show_row(columns: &[Column], rows: &Rows) -> String {
    let pairs = columns.iter().enumerate().map(|(position, column)| match rows.cell(0, position) {
        Datum::Text(text) => format!("{} = {}", column.name, eltra_connector::Error::excerpt(text)),
        cell => format!("{} = {cell}", column.name),
    });
    pairs.collect::<Vec<_>>().join(", ")
}
