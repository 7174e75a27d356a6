//! All of a load's changes as one MERGE, for an engine where nothing larger than a statement is atomic.
//!
//! Its source is a union of branches, each with a number, and each clause serves one branch.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::{Atomicity, Row};

use crate::removal::Removal;

/// The row `s` of the MERGE. Its columns have other names than the target's, which a `scope` names with no alias.
pub(crate) struct Source(&'static str);

pub(crate) const SOURCE: Source = Source("eltra_s_");
/// Those by which it finds the target's rows.
const KEY: Source = Source("eltra_k_");
const BRANCH: &str = "eltra_branch";

impl Source {
    fn column(&self, column: &Column) -> Column {
        Column { name: [self.0, &column.name].concat(), ..column.clone() }
    }

    /// Each column with its value here.
    pub(crate) fn values<'c>(&self, columns: impl IntoIterator<Item = &'c Column>) -> Vec<(Column, Sql)> {
        columns.into_iter().map(|column| (column.clone(), self.value(column))).collect()
    }
}

impl Row for Source {
    fn value(&self, column: &Column) -> Sql {
        self.column(column).of("s")
    }
}

pub(crate) struct OneStatement<'a> {
    mapping: &'a Mapping,
    key: Vec<Column>,
    /// Each with its values, and all that follows its FROM.
    branches: Vec<(Vec<(Column, Sql)>, Sql)>,
    /// Of the join, beside the key.
    conditions: Vec<Sql>,
    clauses: Vec<Sql>,
    updates: bool,
    deletes: bool,
}

impl<'a> OneStatement<'a> {
    pub(crate) fn is_needed(mapping: &Mapping) -> bool {
        mapping.target_exists && mapping.technology.atomicity() == Atomicity::Statement
    }

    pub(crate) fn new(mapping: &'a Mapping, key: &[Column]) -> Self {
        let (branches, conditions, clauses) = Default::default();
        Self { mapping, key: key.into(), branches, conditions, clauses, updates: false, deletes: false }
    }

    /// Only the rows `t` that meet the condition can be found.
    pub(crate) fn among(&mut self, condition: Sql) {
        self.conditions.push(condition);
    }

    /// Adds rows `s` that are looked for in the target. Gives the condition that a row is one of them.
    pub(crate) fn look_for(&mut self, columns: &[Column], from: Sql) -> Sql {
        let key = self.key.iter().map(|column| (KEY.column(column), column.of("s")));
        let values = columns.iter().map(|column| (SOURCE.column(column), column.of("s")));
        self.branch(key.chain(values).collect(), from)
    }

    pub(crate) fn update(&mut self, condition: Sql, values: &[(Column, Sql)]) {
        let assignments = self.mapping.assignments(values);
        self.clauses.push(sql!("when matched and {condition} then update set {assignments}", condition, assignments));
        self.updates = true;
    }

    /// Of the rows that were looked for in vain.
    pub(crate) fn insert_new(&mut self, condition: Sql, columns: &[Column]) {
        let values: Vec<Sql> = columns.iter().map(|column| SOURCE.value(column)).collect();
        self.clauses.push(sql!(
            "when not matched and {condition} then insert ({columns}) values ({values})",
            condition,
            columns,
            values
        ));
    }

    /// Whatever the target holds.
    pub(crate) fn insert(&mut self, rows: &Flow) {
        let values = rows.columns.iter().map(|column| (SOURCE.column(column), column.of("s")));
        let is_one = self.branch(values.collect(), sql!("{rows} s", rows = rows.rows()));
        self.among(sql!("not ({is_one})", is_one));
        self.insert_new(is_one, &rows.columns);
    }

    /// Gives the condition under which the row `t` is one that the removal is of.
    pub(crate) fn find(&mut self, removal: &Removal<'_>) -> Sql {
        let (key, target) = (&self.key, &self.mapping.target);
        let keys =
            sql!("(select distinct {key} from {target} t where {gone}) s", key, target, gone = removal.condition());
        Sql::all([self.look_for(&[], keys), removal.scope()])
    }

    /// Deletes the rows that were [counted](Removal::count).
    pub(crate) fn delete(&mut self, removal: &Removal<'_>) {
        let is_gone = self.find(removal);
        self.clauses.push(sql!("when matched and {is_gone} then delete", is_gone));
        self.deletes = true;
    }

    /// `nulls` is a constant, which may be false only if no key that is looked for holds a NULL.
    pub(crate) fn plan(self, plan: &mut Plan, nulls: &Sql) {
        if self.clauses.is_empty() {
            return;
        }
        let Mapping { target, technology, .. } = self.mapping;
        let same = technology.same_key(&self.key, "t", &KEY, nulls);
        let merge = sql!(
            "merge into {target} t using (\n{source}\n) s on {on}\n{clauses}",
            target,
            source = self.source(),
            on = Sql::all([same].into_iter().chain(self.conditions.clone())),
            clauses = Sql::join("\n", &self.clauses),
        );
        // The engine gives only the sum of the three counts.
        let (size, [before, written, removed, inserted]) = (
            sql!("select count(*) from {target}", target),
            ["before", "written", "removed", "inserted"].map(Task::result),
        );
        let deleted = if self.deletes { removed } else { sql!("0") };
        let inserts = if self.updates {
            plan.apply(Task::query("Count the target's rows", size.clone()).bind("before"));
            sql!("({size}) - {before} + {deleted}", size, before, deleted)
        } else {
            sql!("{written} - {deleted}", written, deleted)
        };
        plan.apply(Task::execute("Apply changes", merge).bind("written"));
        let count = |name, rows: Sql, counter| Task::query(name, sql!("select {rows} as counted", rows)).count(counter);
        plan.add(Phase::AfterCommit, count("Count inserts", inserts, Counter::Inserts).bind("inserted"));
        if self.updates {
            let updates = sql!("{written} - {inserted} - {deleted}", written, inserted, deleted);
            plan.add(Phase::AfterCommit, count("Count updates", updates, Counter::Updates));
        }
        if self.deletes {
            plan.add(Phase::AfterCommit, count("Count deletes", deleted, Counter::Deletes));
        }
    }

    fn branch(&mut self, mut values: Vec<(Column, Sql)>, from: Sql) -> Sql {
        let (column, number) = (Column::new(BRANCH, Type::Integer), Value::from(self.branches.len() as u64));
        values.push((column.clone(), number.to_sql()));
        self.branches.push((values, from));
        sql!("s.{column} = {number}", column, number)
    }

    /// A branch has NULL for the columns that only others have.
    fn source(&self) -> Sql {
        let mut columns: Vec<Column> = self.key.iter().map(|column| KEY.column(column)).collect();
        for (column, _) in self.branches.iter().flat_map(|(values, _)| values) {
            columns.extend((!columns.iter().any(|known| known.name == column.name)).then(|| column.clone()));
        }
        let select = |(values, from): &(Vec<(Column, Sql)>, Sql)| {
            let own = |column: &Column| values.iter().find(|(own, _)| own.name == column.name).cloned();
            let values = columns.iter().map(|column| own(column).unwrap_or((column.clone(), Value::Null.to_sql())));
            Flow::select(values.collect(), from).query.unwrap_or_default()
        };
        Sql::join("\nunion all\n", self.branches.iter().map(select))
    }
}
