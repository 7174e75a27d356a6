//! The tasks that load one mapping, and the steps that most modules share.

use eltra_sql::{Column, Constraint, Rule, Sql, Table, Technology, ToSql, fact, sql};

use crate::{Failure, Flow, Mapping, Phase, Result, Task};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub tasks: Vec<Task>,
}

impl Plan {
    /// A plan that starts by creating the target, if it is missing.
    pub fn for_target(mapping: &Mapping) -> Self {
        let (Mapping { technology, target, .. }, mut plan) = (mapping, Self::default());
        if !mapping.target_exists {
            let create =
                sql!("create table {target} ({definition})", target, definition = definition(technology, target));
            // Where it can, a first load that fails leaves no table behind.
            let phase = if technology.facts.has(fact::TRANSACTIONAL_DDL) { Phase::Apply } else { Phase::Prepare };
            plan.add(phase, Task::execute("Create target", create));
        }
        plan
    }

    pub fn add(&mut self, phase: Phase, task: Task) {
        self.tasks.push(Task { phase, ..task });
    }

    pub fn prepare(&mut self, task: Task) {
        self.add(Phase::Prepare, task);
    }

    pub fn apply(&mut self, task: Task) {
        self.add(Phase::Apply, task);
    }

    /// Creates a private table before the load, and drops it afterwards.
    pub fn create_work_table(&mut self, technology: &Technology, table: &Table) -> Result<()> {
        self.prepare(Task::execute("Create work table", Self::creation_of(technology, table)?));
        self.add(Phase::CleanUp, Task::execute("Drop work table", sql!("drop table {table}", table)));
        Ok(())
    }

    #[doc(hidden)]
    pub fn creation_of(technology: &Technology, work_table: &Table) -> Result<Sql> {
        let arguments: [(&str, &dyn ToSql); 2] =
            [("table", work_table), ("definition", &definition(technology, work_table))];
        let create = technology.facts.sql(fact::CREATE_TEMPORARY, &arguments);
        create.ok_or_else(|| Failure::new(format!("{} has no private tables", technology.name())))
    }

    /// Copies the flow into a new work table, and gives the flow of that.
    pub fn stage(&mut self, mapping: &Mapping, work_table: &Table) -> Result<Flow> {
        self.create_work_table(&mapping.technology, work_table)?;
        self.prepare(mapping.flow.insert_into("Fill work table", work_table));
        Ok(Flow::of(work_table))
    }
}

/// What stands between the brackets of a CREATE TABLE.
fn definition(technology: &Technology, table: &Table) -> Sql {
    let column = |column: &Column| {
        let mut definition = sql!("{column} {ty}", column, ty = technology.type_of(column));
        definition.extend(column.default.iter().flat_map(|default| sql!(" default ({default})", default)));
        definition.extend((!column.nullable).then(|| sql!(" not null")).into_iter().flatten());
        definition
    };
    Sql::join(
        ", ",
        table.columns.iter().map(column).chain(table.constraints.iter().map(|rule| constraint(technology, rule))),
    )
}

fn constraint(technology: &Technology, constraint: &Constraint) -> Sql {
    let list = |names: &[String]| sql!(" ({names})", names = Sql::join(", ", names.iter().map(Sql::name)));
    let rule = match &constraint.rule {
        Rule::PrimaryKey(columns) => sql!("primary key{columns}", columns = list(columns)),
        Rule::Unique(columns) => sql!("unique{columns}", columns = list(columns)),
        Rule::Check(condition) => sql!("check ({condition})", condition),
        Rule::References(reference) => sql!(
            "foreign key{columns} references {parent}{parent_columns}",
            columns = list(&reference.columns),
            parent = match technology.facts.has(fact::UNQUALIFIED_REFERENCES) {
                true => Sql::name(&reference.other_table.name),
                false => reference.other_table.to_sql(),
            },
            parent_columns =
                if reference.other_columns.is_empty() { Sql::default() } else { list(&reference.other_columns) },
        ),
    };
    constraint.name.as_ref().map_or(rule.clone(), |name| sql!("constraint {name} {rule}", name = Sql::name(name), rule))
}
