//! IKM `append` where the target is a file: its rows can be added to or replaced, but not looked at.

use eltra_plugin::prelude::*;

use crate::removal::{Removal, would_double};

const NEED_SQL: [&str; 11] = [
    "key",
    "duplicates",
    "order_by",
    "surrogate_key",
    "add_columns",
    "flow_control",
    "static_control",
    "recycle_errors",
    "max_errors",
    "scope",
    "drop_indexes",
];

pub(crate) fn plan(mapping: &Mapping, removal: Option<Removal<'_>>) -> Result<Plan> {
    let (Mapping { options, target, flow, .. }, mut plan) = (mapping, Plan::default());
    let is_set =
        |option: &&str| options.get(option).is_some_and(|value| *value != false.into() && *value != "fail".into());
    if let Some(option) = NEED_SQL.into_iter().find(is_set) {
        let failure = Failure::new(format!("`{option}` needs a target in a database")).in_option(option);
        return Err(failure.with_fix("load a table with it, and write the file from that"));
    }
    let given = mapping.flow.loaded_columns();
    let is_left_out = |column: &&Column| column.default.is_some() && Column::find(&column.name, &given).is_none();
    if let Some(column) = target.columns.iter().find(is_left_out) {
        let failure = Failure::new(format!("a file cannot compute the default of `{}`", column.name));
        return Err(failure.with_fix("give the column a value in the SELECT"));
    }
    match &removal {
        Some(removal) => removal.clear(&mut plan)?,
        None if mapping.is_reload && mapping.target_exists && !target.facts.has(fact::table::EMPTY) => {
            return Err(would_double(target));
        }
        None => {}
    }
    plan.apply(flow.insert_into("Write rows", target).count(Counter::Inserts).bind("inserted"));
    if let Some(removal) = removal {
        removal.refuse_empty_load(&mut plan, sql!("{inserted} = 0", inserted = Task::result("inserted")));
    }
    Ok(plan)
}
