//! Removing a target's rows, and the guards that go with it.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::Reference;

/// `option` is the one that asked for it.
pub(crate) fn empty_target(plan: &mut Plan, mapping: &Mapping, option: &str) {
    let target = &mapping.target;
    let truncate = target.facts.sql(fact::table::TRUNCATE, &[("table", target)]);
    if let Some(truncate) = truncate.filter(|_| option == "truncate" && target.referenced_by.is_empty()) {
        let count = Task::query("Count old rows", sql!("select count(*) from {target}", target));
        plan.apply(count.count(Counter::Deletes).bind("removed"));
        plan.apply(Task::execute("Truncate target", truncate));
        return;
    }
    for reference in
        target.referenced_by.iter().filter(|reference| reference.cascades && reference.other_table != target.name)
    {
        plan.apply(refuse_cascade(target, reference, option));
    }
    // The rows that children point to may come back before the commit.
    if !target.referenced_by.is_empty()
        && let Some(defer) = mapping.technology.facts.sql(fact::DEFER_REFERENCES, &[])
    {
        plan.apply(Task::execute("Defer foreign keys", defer));
    }
    plan.apply(
        Task::execute("Delete rows", target.counted(sql!("delete from {target}", target)))
            .count(Counter::Deletes)
            .bind("removed"),
    );
}

fn refuse_cascade(target: &Table, reference: &Reference, option: &str) -> Task {
    let Reference { columns, other_table: child, other_columns, .. } = reference;
    let pairs = columns
        .iter()
        .zip(other_columns)
        .map(|(key, pointer)| sql!("t.{key} = c.{pointer}", key = Sql::name(key), pointer = Sql::name(pointer)));
    let children =
        sql!("select 1 as found from {child} c join {target} t on {on}", child, target, on = Sql::join(" and ", pairs));
    let failure = Failure::new(format!("removing the rows of `{}` would cascade to those of `{child}`", target.name));
    let fix = format!("empty `{child}` first, or load without `{option}`");
    Task::assert_none("Check for cascades", children, failure.in_option(option).with_fix(fix))
}

/// An empty source is more often a failed export than the truth.
pub(crate) fn refuse_empty_load(rows: Sql, option: &str) -> Task {
    let lost = sql!(
        "select 1 as found from (select 1 as one) one where {removed} > 0 and {rows} = 0",
        removed = Task::result("removed"),
        rows
    );
    let failure = Failure::new(format!("the SELECT gave no row, and `{option}` would leave the target empty"));
    Task::assert_none(
        "Check for an empty load",
        lost,
        failure.in_option(option).with_fix("if that is meant, set `allow_empty = true`"),
    )
}
