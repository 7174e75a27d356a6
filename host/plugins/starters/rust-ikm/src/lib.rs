use eltra_plugin::prelude::*;

fn plan(mapping: &Mapping) -> Result<Plan> {
    let (key, mut plan) = (mapping.key()?, Plan::for_target(mapping));
    let rows = plan.stage_by(mapping, &key)?;
    plan.apply(mapping.delete_matching(&rows, &key));
    plan.apply(rows.insert_into("Insert", &mapping.target).count(Counter::Inserts));
    Ok(plan)
}

export_modules![(Module::ikm("PLUGIN_NAME", "Replaces rows by key.").with_options([OptionSpec::key()]), plan)];
