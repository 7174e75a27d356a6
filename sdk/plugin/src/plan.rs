//! The tasks that load one mapping, and the steps that most modules share.

use eltra_sql::{Column, Sql, Table, Technology, ToSql, fact, sql};

use crate::{Flow, Mapping, Phase, Result, Task, definition};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub tasks: Vec<Task>,
}

impl Plan {
    /// A plan that starts by creating the target, or those of its columns that are missing.
    pub fn for_target(mapping: &Mapping) -> Self {
        let (Mapping { technology, target, .. }, mut plan) = (mapping, Self::default());
        // Where it can, a load that fails leaves no table and no column behind.
        let phase = if technology.facts.has(fact::TRANSACTIONAL_DDL) { Phase::Apply } else { Phase::Prepare };
        if !mapping.target_exists {
            plan.add(phase, Task::execute("Create target", definition::create_table(technology, target)));
            if let Some(create) =
                definition::create_index(technology, target, &target.columns_with(fact::column::INDEXED), "key")
            {
                plan.add(phase, Task::execute("Index target", create));
            }
        }
        for column in target.columns_with(fact::column::MISSING) {
            plan.add(phase, Task::execute("Add column", definition::add_column(technology, target, column)));
        }
        plan
    }

    pub fn add(&mut self, phase: Phase, task: Task) {
        self.tasks.push(Task { phase, ..task });
    }

    pub fn prepare(&mut self, task: Task) {
        self.add(Phase::Prepare, task);
    }

    pub fn check(&mut self, task: Task) {
        self.add(Phase::Check, task);
    }

    pub fn apply(&mut self, task: Task) {
        self.add(Phase::Apply, task);
    }

    /// Creates a private table before the load, and drops it afterwards.
    pub fn create_work_table(&mut self, technology: &Technology, table: &Table) -> Result<()> {
        self.prepare(Task::execute("Create work table", definition::create_work_table(technology, table)?));
        self.drop_afterwards(table);
        Ok(())
    }

    /// Copies the flow into a new work table, and gives the flow of that.
    pub fn stage(&mut self, mapping: &Mapping, work_table: &Table) -> Result<Flow> {
        self.create_work_table(&mapping.technology, work_table)?;
        self.prepare(mapping.flow.insert_into("Fill work table", work_table));
        self.ready_for_joins(Phase::Prepare, &mapping.technology, work_table);
        let staged = mapping.flow.columns.iter().filter_map(|column| work_table.column(&column.name).cloned());
        Ok(Flow::of(work_table, &staged.collect::<Vec<_>>()))
    }

    /// The same, into a work table that is ready to be joined by `key`.
    pub fn stage_by(&mut self, mapping: &Mapping, key: &[Column]) -> Result<Flow> {
        let mut work_table = mapping.work_table("i", &mapping.flow.columns);
        let is_key = |column: &&mut Column| key.iter().any(|own| own.name == column.name);
        work_table.columns.iter_mut().filter(is_key).for_each(|column| column.facts.set(fact::column::INDEXED, ""));
        self.stage(mapping, &work_table)
    }

    /// Keeps the rows of a query in a new work table, in the phase `apply`. Its values must have their types already.
    pub fn set_aside(&mut self, name: &str, technology: &Technology, table: &Table, query: &Sql) -> Result<()> {
        let arguments: [(&str, &dyn ToSql); 3] = [("table", table), ("columns", &table.columns), ("query", query)];
        if let Some(create) = technology.facts.sql(fact::CREATE_TEMPORARY_AS, &arguments) {
            self.apply(Task::execute(name, create));
            self.drop_afterwards(table);
        } else {
            self.create_work_table(technology, table)?;
            self.apply(Task::execute(name, table.insert(&table.columns, query)));
        }
        self.ready_for_joins(Phase::Apply, technology, table);
        Ok(())
    }

    /// Without statistics or an index on its [indexed](fact::column::INDEXED) columns, an engine may join a large work
    /// table by a nested loop.
    pub fn ready_for_joins(&mut self, phase: Phase, technology: &Technology, table: &Table) {
        let columns = table.columns_with(fact::column::INDEXED);
        let index = definition::create_index(technology, table, &columns, "key");
        if let Some(create) = index.filter(|_| !technology.facts.has(fact::PREPARE_HASH_JOINS)) {
            self.add(phase, Task::execute("Index work table", create));
        }
        self.analyze(phase, technology, table, &columns);
    }

    pub fn analyze(&mut self, phase: Phase, technology: &Technology, table: &Table, columns: &[&Column]) {
        let analyze = technology.facts.sql(fact::ANALYZE, &[("table", table), ("columns", &columns)]);
        if let Some(analyze) = analyze.filter(|_| !columns.is_empty()) {
            self.add(phase, Task::execute("Gather statistics", analyze));
        }
    }

    fn drop_afterwards(&mut self, table: &Table) {
        self.add(Phase::CleanUp, Task::execute("Drop work table", sql!("drop table {table}", table)));
    }
}
