//! LKM `load`.

use eltra_plugin::prelude::*;

pub(crate) fn module() -> Module {
    Module::lkm("load", "Copies a source into a private work table, by the staging engine's bulk path.")
}

pub(crate) fn plan(mapping: &Mapping) -> Result<Plan> {
    let mut plan = Plan::default();
    plan.stage(mapping, &mapping.target)?;
    // Without statistics, an engine may join two large work tables by a nested loop.
    if mapping.flow.joined
        && let Some(analyze) = mapping.technology.facts.sql(fact::ANALYZE, &[("table", &mapping.target)])
    {
        plan.prepare(Task::execute("Analyze work table", analyze));
    }
    Ok(plan)
}
