//! LKM `load`.

use eltra_plugin::definition;
use eltra_plugin::prelude::*;

pub(crate) fn module() -> Module {
    Module::lkm("load", "Copies a source into a private work table, by the staging engine's bulk path.")
}

pub(crate) fn plan(mapping: &Mapping) -> Result<Plan> {
    let (Mapping { technology, target, .. }, mut plan) = (mapping, Plan::default());
    plan.stage(mapping, target)?;
    for (column, number) in target.columns_with(fact::column::PROBED).into_iter().zip(1..) {
        let index = definition::create_index(technology, target, &[column], &format!("{number}"));
        index.into_iter().for_each(|create| plan.prepare(Task::execute("Index work table", create)));
    }
    // Without statistics, an engine may join two large work tables by a nested loop.
    if !target.columns_with(fact::column::JOINED).is_empty() {
        plan.analyze(Phase::Prepare, technology, target, &target.columns.iter().collect::<Vec<_>>());
    }
    Ok(plan)
}
