//! One task of a procedure: its statements once, or once for each row of its source.

use eltra_compiler::Statement;
use eltra_project::procedure::Task;
use eltra_project::{Context, Diagnostic, Keeper, Kind, Origin, Schema, Sequence};
use eltra_repository::Counts;
use eltra_sql::{Fragment, Sql, Value, fact};

use super::ledger::{Ledger, counted};
use crate::Result;
use crate::restart::{Done, RowKeys};
use crate::runner::{Progress, Runner, unrenderable};
use crate::servers::{Access, Link};
use crate::spool::Spool;
use crate::tool::{Scope, has_late_tags};

/// Of what is sent at once.
const BATCH_ROWS: u64 = 1000;
const BATCH_BYTES: usize = 512 << 10;

pub(super) struct TaskRun<'t, 'r, 'a> {
    runner: &'t mut Runner<'r, 'a>,
    task: &'t Task,
    ledger: &'t mut Ledger,
    /// Where its statements go, once they are prepared.
    schema: Option<Schema>,
    /// The counts of what it has done that no rollback undoes, if there is any.
    pub(super) lasted: Option<Counts>,
}

/// The source's rows, each with the numbers that it draws after its columns.
struct Driver {
    /// With the position of each in a row.
    variables: Vec<(String, usize)>,
    rows: Box<dyn Iterator<Item = Result<Vec<Value>>>>,
    count: u64,
    /// How many of a row's values are the source's.
    width: usize,
}

impl<'t, 'r, 'a> TaskRun<'t, 'r, 'a> {
    pub(super) fn new(runner: &'t mut Runner<'r, 'a>, task: &'t Task, ledger: &'t mut Ledger) -> Self {
        Self { runner, task, ledger, schema: None, lasted: None }
    }

    /// Leaves the runner's variables altered.
    pub(super) async fn run(&mut self) -> Result<()> {
        if !self.task.is_tool {
            if let Some(repository) = self.runner.repository() {
                self.runner.engine.draw(&self.task.command, &mut self.runner.variables, repository).await?;
            }
            return self.run_all().await;
        }
        // A tool commits nothing of the procedure's, and what it starts is known by the task.
        let outer = self.runner.replace_key(|outer| format!("{outer}\n{}", self.ledger.task));
        let result = async {
            self.runner.draw_once(&self.task.command).await?;
            self.run_all().await
        }
        .await;
        self.runner.replace_key(|_| outer);
        result
    }

    async fn run_all(&mut self) -> Result<()> {
        let task = self.task;
        let Some(source) = &task.source else {
            return if task.is_tool { self.use_tool(Some(&task.name)).await.map(drop) } else { self.run_once().await };
        };
        let spool = self.runner.read_source(&format!("{}: source", task.name), source).await?;
        if !self.runner.start(&task.name, format!("-- for each row of the source\n{}", task.command.trim())).await? {
            return Ok(());
        }
        let driver = self.driver(spool).await?;
        // A declared variable may be a name or a part of the server's URL, and so change the statement itself.
        let sets_declared = driver.variables.iter().any(|(name, _)| self.runner.variables.is_declared(name));
        let changed = match sets_declared || task.is_tool || has_late_tags(&task.command) {
            true => self.prepare_each(driver).await?,
            false => self.bind_each(driver).await?,
        };
        self.runner.end(Some(changed), None).await
    }

    fn scope(&self) -> Scope<'t> {
        Scope { on: self.task.on.as_ref(), source: self.task.source_on.as_ref(), is_sql: !self.task.is_tool }
    }

    async fn use_tool(&mut self, logged_as: Option<&str>) -> Result<u64> {
        let (scope, is_pending) = (self.scope(), !self.ledger.pending.is_empty());
        let rows = self.runner.run_tool(&self.task.command, scope, logged_as, is_pending).await?;
        self.count_lasting(rows);
        self.ledger.note(format!("what the tool of task `{}` did stays", self.task.name));
        Ok(rows)
    }

    async fn run_once(&mut self) -> Result<()> {
        let (link, statements) = self.prepare(self.runner.engine.context).await?;
        for statement in &statements {
            if self.runner.start(&self.task.name, self.runner.render_masked(link.technology(), &statement.sql)?).await?
            {
                let rows = self.send(&link, statement, self.runner.render(link.technology(), &statement.sql)?).await?;
                self.runner.end(Some(rows), None).await?;
            }
        }
        Ok(())
    }

    async fn prepare_each(&mut self, driver: Driver) -> Result<u64> {
        let (mut changed, mut keys) = (0, RowKeys::default());
        for (row, number) in driver.rows.zip(1..) {
            let run = async {
                let row = row?;
                match self.task.is_tool.then(|| keys.next(row.iter().take(driver.width)).0) {
                    Some(key) => self.run_once_for(&key, &driver.variables, row).await,
                    None => self.run_for(&driver.variables, row).await,
                }
            };
            changed += run.await.map_err(|fault| in_rows(fault, number, number))?;
            self.report(number, driver.count);
        }
        Ok(changed)
    }

    /// No rollback undoes a tool, so a restart passes over each row that it has had.
    async fn run_once_for(&mut self, key: &str, variables: &[(String, usize)], row: Vec<Value>) -> Result<u64> {
        if !self.runner.recall(key).await?.is_empty() {
            return Ok(0);
        }
        let outer = self.runner.replace_key(|outer| format!("{outer}\n{key}"));
        let result = self.run_for(variables, row).await;
        self.runner.replace_key(|_| outer);
        let rows = result?;
        self.runner.note_done(key, &Done::default()).await.map(|()| rows)
    }

    async fn run_for(&mut self, variables: &[(String, usize)], row: Vec<Value>) -> Result<u64> {
        for (name, position) in variables {
            let taken = self.runner.variables.take_from_row(name, row[*position].clone());
            taken.map_err(|fault| fault.with_origin(Origin::Failed))?;
        }
        if self.task.is_tool {
            return self.use_tool(None).await;
        }
        let ((link, statements), mut changed) =
            (self.prepare(&self.runner.engine.context_with(&self.runner.variables)?).await?, 0);
        for statement in &statements {
            changed += self.send(&link, statement, self.runner.render(link.technology(), &statement.sql)?).await?;
        }
        Ok(changed)
    }

    async fn bind_each(&mut self, driver: Driver) -> Result<u64> {
        driver
            .variables
            .iter()
            .for_each(|(name, _)| self.runner.variables.declare(name, Kind::Text, Some(Value::Null)));
        let (link, statements) = self.prepare(self.runner.engine.context).await?;
        let insert = if let [only] = statements.as_slice() { only.insert.as_ref() } else { None };
        // What commits by itself must not run past a failure.
        let is_alone = !self.task.transaction || statements.iter().any(|statement| statement.may_define);
        let (mut changed, mut batch, mut bytes, mut first) = (0, Vec::new(), 0, 1);
        for (row, number) in driver.rows.zip(1..) {
            let row = row.map_err(|fault| in_rows(fault, number, number))?;
            let render = |sql: &Sql, runner: &Runner<'_, '_>| {
                let column = |name: &str| driver.variables.iter().find(|(own, _)| own == name);
                let value =
                    |name: &str| column(name).map_or_else(|| runner.value(name), |(_, at)| Some(row[*at].clone()));
                sql.render_with(link.technology(), &value).map_err(|error| in_rows(unrenderable(error), number, number))
            };
            for statement in &statements {
                let text = render(insert.map_or(&statement.sql, |(_, values)| values), self.runner)?;
                if is_alone && insert.is_none() {
                    changed +=
                        self.send(&link, statement, text).await.map_err(|fault| in_rows(fault, number, number))?;
                } else {
                    bytes += text.len();
                    batch.push(text);
                }
            }
            if number < driver.count && number - first + 1 < BATCH_ROWS && bytes < BATCH_BYTES {
                continue;
            }
            changed += match (insert, std::mem::take(&mut batch)) {
                (Some((head, _)), rows) => {
                    let text = format!("{} {}", render(head, self.runner)?, rows.join(", "));
                    self.send(&link, &statements[0], text).await.map_err(|fault| in_rows(fault, first, number))?
                }
                (None, texts) => {
                    self.send_all(&link, texts, |position| first + position / statements.len() as u64).await?
                }
            };
            (first, bytes) = (number + 1, 0);
            self.report(number, driver.count);
        }
        Ok(changed)
    }

    async fn driver(&mut self, spool: Spool) -> Result<Driver> {
        let (engine, count, width) = (self.runner.engine, spool.count, spool.columns.len());
        let (mut variables, mut numbers) = (spool.variables(&self.runner.variables)?, Vec::new());
        for sequence in &engine.project.settings.sequences {
            let name = Sequence::row_variable(&sequence.variable());
            if let (Keeper::Repository { .. }, Some(repository)) = (&sequence.keeper, self.runner.repository())
                && self.runner.variables.is_bound(&sequence.variable(), &self.task.command)
            {
                variables.push((name, width + numbers.len()));
                numbers.push(engine.draw_numbers(sequence, count, repository).await?);
            }
        }
        let numbered = move |row: Result<Vec<Value>>| {
            Ok(row?.into_iter().chain(numbers.iter_mut().filter_map(Iterator::next)).collect())
        };
        Ok(Driver { variables, rows: Box::new(spool.into_rows()?.map(numbered)), count, width })
    }

    async fn prepare(&mut self, context: &Context) -> Result<(Link, Vec<Statement>)> {
        let (scope, on) = (self.scope(), self.task.on.as_ref().expect("a task with SQL has a server"));
        let (text, runner) = (self.runner.expand(&self.task.command, scope).await?, &mut *self.runner);
        let access = if self.task.transaction || runner.is_simulation() { runner.access() } else { Access::Autocommit };
        let link = runner.servers.of(context.schema_at(on)?, access).await?;
        self.schema = Some(context.schema_at(on)?.clone());
        if !link.runs_sql() {
            let fault = Diagnostic::invalid("no-sql", format!("the server of `{}` runs no SQL", on.value));
            return Err(fault.at(&on.span).with_fix("write to files with a mapping"));
        }
        // The server itself draws from its own sequences, for each row that a statement touches.
        let native =
            runner.engine.native_numbers(context, &link, |name| runner.variables.is_bound(name, &self.task.command))?;
        native.iter().for_each(|(name, _)| runner.variables.declare(name, Kind::Number, Some(Value::Null)));
        let expand = |sql: &mut Sql| {
            let own = |fragment: Fragment| match native
                .iter()
                .find(|(variable, _)| matches!(&fragment, Fragment::Variable(own) if own == variable))
            {
                Some((_, expression)) => expression.clone(),
                None => Sql::from_iter([fragment]),
            };
            *sql = std::mem::take(sql).into_iter().flat_map(own).collect();
        };
        let mut statements = runner.statements(&text, self.task.dialect, context, &link)?;
        for statement in &mut statements {
            statement.insert.iter_mut().map(|(_, values)| values).chain([&mut statement.sql]).for_each(expand);
        }
        Ok((link, statements))
    }

    async fn send(&mut self, link: &Link, statement: &Statement, text: String) -> Result<u64> {
        let commits = statement.may_define && !link.technology().facts.has(fact::TRANSACTIONAL_DDL);
        // Noted first, since a cancellation may come before the answer.
        if commits || !self.task.transaction {
            // What the server would commit by itself gets a receipt this way.
            if self.ledger.pending.iter().any(|own| own.link == *link) {
                self.ledger.commit(self.runner, link, false).await?;
                link.call(eltra_connector::Client::begin).await?;
                self.runner.go_on()?;
            }
            self.ledger.note(format!("server `{}` commits by itself in task `{}`", link.server(), self.task.name));
        }
        let rows = link.call(async |client| client.execute(text).await).await?;
        if commits || !self.task.transaction || !link.has_transactions() {
            if self.lasted.is_none() && (!commits || self.task.source.is_some()) {
                self.ledger.note_begun(self.runner).await?;
            }
            self.count_lasting(rows)
        } else {
            self.count_pending(link, rows)
        }
        Ok(rows)
    }

    fn count_lasting(&mut self, rows: u64) {
        self.runner.committed += counted(self.task.count, rows);
        *self.lasted.get_or_insert_default() += counted(self.task.count, rows);
    }

    fn count_pending(&mut self, link: &Link, rows: u64) {
        self.schema.iter().for_each(|schema| self.ledger.add(link, schema, counted(self.task.count, rows)));
    }

    /// `row_of` tells the source's row by a statement's position.
    async fn send_all(&mut self, link: &Link, texts: Vec<String>, row_of: impl Fn(u64) -> u64) -> Result<u64> {
        if texts.is_empty() {
            return Ok(0);
        }
        let sent = link.client().await.execute_all(texts).await;
        let rows = sent.map_err(|error| match error.row.map(row_of) {
            Some(row) => in_rows(link.fault(error), row, row),
            None => link.fault(error),
        })?;
        self.count_pending(link, rows);
        Ok(rows)
    }

    fn report(&self, rows: u64, of: u64) {
        (self.runner.engine.on_progress)(Progress::Moved(rows, Some(rows as f32 / of as f32)));
    }
}

fn in_rows(fault: Diagnostic, first: u64, last: u64) -> Diagnostic {
    match first == last {
        true => fault.with_note(format!("at row {first} of the source")),
        false => fault.with_note(format!("at one of rows {first} to {last} of the source")),
    }
}
