//! Removing a target's rows, and the guards that go with it.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::Reference;

use crate::options::{fail_if, limit, text_option};

pub(crate) fn options() -> [OptionSpec; 3] {
    [
        OptionSpec::new("scope", OptionKind::Sql, "A condition on the target. Only rows that meet it can be removed."),
        OptionSpec::switch("allow_empty", "Remove rows even if the SELECT gives none."),
        text_option("max_deletes", "Fail if more rows would go than this count, or share such as \"5%\"."),
    ]
}

pub(crate) fn would_double(target: &Table) -> Failure {
    let failure = Failure::new(format!("`{}` has rows, and a full load would add them again", target.name));
    failure.with_fix("under `[full_options]`, set `truncate = true`, with a `scope` that spares no row")
}

/// Some rows of the target that are to go. Its conditions are on the target as `t`.
#[derive(Clone)]
pub(crate) struct Removal<'a> {
    mapping: &'a Mapping,
    /// The option that asked for it.
    option: &'a str,
    /// The rows that could go, and of those the ones that do.
    among: Vec<Sql>,
    gone: Vec<Sql>,
}

impl<'a> Removal<'a> {
    /// Of all rows within the scope, if one of the switches is on and there is a table.
    pub(crate) fn asked_by(mapping: &'a Mapping, switches: &'a [&str]) -> Option<Self> {
        let option = switches.iter().find(|option| mapping.options.is_on(option) && mapping.target_exists)?;
        let among = mapping.options.sql("scope").cloned().into_iter().collect();
        Some(Self { mapping, option, among, gone: mapping.is_changed().into_iter().collect() })
    }

    pub(crate) fn among(mut self, condition: Sql) -> Self {
        self.among.push(condition);
        self
    }

    pub(crate) fn only(mut self, condition: Sql) -> Self {
        self.gone.push(condition);
        self
    }

    /// Under a journal, a parent's mapping runs before that of its children. So a row that still has some stays for now.
    pub(crate) fn hold_parents(self, plan: &mut Plan) -> Self {
        let Mapping { target, is_journaled, .. } = self.mapping;
        let children = target.referenced_by.iter().filter(|key| *is_journaled && key.other_table != target.name);
        let tests = children.map(|key| {
            sql!("exists (select 1 from {child} c where {on})", child = key.other_table, on = points_at(key, "t"))
        });
        let Some(has_children) = Some(tests.collect::<Vec<_>>()).filter(|tests| !tests.is_empty()).map(Sql::any) else {
            return self;
        };
        let held = self.clone().only(has_children.clone()).condition();
        let count = sql!("select count(*) from {target} t where {held}", target, held);
        plan.apply(Task::query("Count rows with children", count).bind(Mapping::HELD));
        self.only(sql!("not ({has_children})", has_children))
    }

    pub(crate) fn condition(&self) -> Sql {
        Sql::all(self.among.iter().chain(&self.gone).cloned())
    }

    /// The condition that a row could go, whatever the SELECT gives.
    pub(crate) fn scope(&self) -> Sql {
        Sql::all(self.among.clone())
    }

    /// The rows that stay, with or without a removal, unless none does.
    pub(crate) fn spared(removal: Option<&Self>) -> Option<Sql> {
        removal.map_or(Some(Sql::all([])), Self::rest)
    }

    fn rest(&self) -> Option<Sql> {
        (!self.is_of_all()).then(|| sql!("case when {gone} then 0 else 1 end = 1", gone = self.condition()))
    }

    fn is_of_all(&self) -> bool {
        self.among.is_empty() && self.gone.is_empty()
    }

    /// Counts the rows, and holds them to `max_deletes`.
    pub(crate) fn count(&self, plan: &mut Plan) -> Result<()> {
        let count = |rows| sql!("select count(*) from {target} t where {rows}", target = self.mapping.target, rows);
        plan.apply(Task::query("Count rows to remove", count(self.condition())).bind("removed"));
        self.limit(plan, &count(self.scope()))
    }

    /// Counts and guards them. `gave_none` is the condition that the SELECT gave no row.
    pub(crate) fn guarded(self, plan: &mut Plan, gave_none: Sql) -> Result<Self> {
        self.count(plan)?;
        self.refuse_empty_load(plan, gave_none);
        Ok(self)
    }

    /// Removes and counts all rows of a target where no SQL runs.
    pub(crate) fn clear(&self, plan: &mut Plan) -> Result<()> {
        plan.apply(Task::new("Empty target", Action::Clear).bind("removed").count(Counter::Deletes));
        self.limit(plan, &Task::result("removed"))
    }

    fn limit(&self, plan: &mut Plan, total: &Sql) -> Result<()> {
        limit(self.mapping, "max_deletes", &Task::result("removed"), total, "would go")?
            .into_iter()
            .for_each(|task| plan.apply(task));
        Ok(())
    }

    /// An empty source is more often a failed export than the truth. `is_empty` is the condition that it was.
    pub(crate) fn refuse_empty_load(&self, plan: &mut Plan, is_empty: Sql) {
        if !self.mapping.options.is_on("allow_empty") && self.mapping.changed.is_none() {
            let (option, removed) = (self.option, Task::result("removed"));
            let failure = Failure::new(format!("the SELECT gave no row to load, and `{option}` would remove {{row}}"));
            let failure = failure.in_option(option).with_fix("if that is meant, set `allow_empty = true`");
            let lost = sql!("{removed} > 0 and ({is_empty})", removed, is_empty);
            plan.apply(fail_if("Check for an empty load", &lost, &removed, failure));
        }
    }

    /// Runs `task` only if there are rows to remove.
    pub(crate) fn if_any(task: Task) -> Task {
        task.when(sql!(
            "select 1 as found from (select 1 as one) one where {removed} > 0",
            removed = Task::result("removed")
        ))
    }

    /// Deletes the rows that were [counted](Removal::count).
    pub(crate) fn delete(&self, plan: &mut Plan) {
        let Mapping { target, technology, .. } = self.mapping;
        let truncate = target.facts.sql(fact::table::TRUNCATE, &[("table", target)]);
        if let Some(truncate) =
            truncate.filter(|_| self.option == "truncate" && self.is_of_all() && target.referenced_by.is_empty())
        {
            plan.apply(Task::execute("Truncate target", truncate));
            let removed = sql!("select {removed} as removed", removed = Task::result("removed"));
            return plan.apply(Task::query("Count truncated rows", removed).count(Counter::Deletes));
        }
        for reference in target.referenced_by.iter().filter(|reference| reference.cascades) {
            plan.apply(Self::if_any(self.refuse_cascade(reference)));
        }
        if let Some(child) = target.facts.get(fact::table::CASCADES_BENEATH) {
            let any = sql!("{removed} > 0", removed = Task::result("removed"));
            let failure = self.cascade("could", child).with_fix("make the table beneath it the target");
            plan.apply(fail_if("Check for cascades", &any, &Task::result("removed"), failure));
        }
        // The rows that children point to may come back before the commit.
        if !target.referenced_by.is_empty()
            && let Some(defer) = technology.facts.sql(fact::DEFER_REFERENCES, &[])
        {
            plan.apply(Task::execute("Defer foreign keys", defer));
        }
        let delete = match self.is_of_all() {
            true => target.counted(sql!("delete from {target}", target)),
            false => self.mapping.delete(target, &self.condition()),
        };
        plan.apply(Self::if_any(Task::execute("Delete rows", delete).count(Counter::Deletes)));
    }

    fn refuse_cascade(&self, reference: &Reference) -> Task {
        let (child, target, on) = (&reference.other_table, &self.mapping.target, points_at(reference, "p"));
        let rows = |condition: Sql| sql!("(select * from {target} t where {condition})", target, condition);
        let children = if *child == target.name { rows(self.rest().unwrap_or(Sql::any([]))) } else { child.to_sql() };
        let hit = sql!(
            "select 1 as found from {children} c join {parents} p on {on}",
            children,
            parents = rows(self.condition()),
            on
        );
        Task::assert_none("Check for cascades", hit, self.cascade("would", &child.to_string()))
    }

    fn cascade(&self, verb: &str, child: &str) -> Failure {
        let message =
            format!("removing the rows of `{}` {verb} cascade to those of `{child}`", self.mapping.target.name);
        let fix = format!("remove those of `{child}` first, or load without `{}`", self.option);
        Failure::new(message).in_option(self.option).with_fix(fix)
    }
}

/// The condition that the row `c` refers to the row `parent`.
fn points_at(Reference { columns, other_columns, .. }: &Reference, parent: &str) -> Sql {
    Sql::all(columns.iter().zip(other_columns).map(|(key, pointer)| {
        sql!(
            "{parent}.{key} = c.{pointer}",
            parent = Sql::code(parent),
            key = Sql::name(key),
            pointer = Sql::name(pointer)
        )
    }))
}
