//! IKM `append`.

use eltra_plugin::prelude::*;

use crate::removal;

pub(crate) fn module() -> Module {
    Module::ikm("append", "Adds the rows to the target, after emptying it if asked.").streaming().with_options([
        OptionSpec::switch("truncate", "Empty the target first: by TRUNCATE where that is safe, else by DELETE."),
        OptionSpec::switch("delete_all", "Empty the target first, always by DELETE."),
        OptionSpec::switch("allow_empty", "Let a SELECT that gives no row empty the target."),
    ])
}

pub(crate) fn plan(mapping: &Mapping) -> Result<Plan> {
    let (Mapping { options, target, .. }, mut plan) = (mapping, Plan::for_target(mapping));
    let reload = ["delete_all", "truncate"].into_iter().find(|option| options.is_on(option) && mapping.target_exists);
    let mut flow = mapping.flow.clone();
    if let Some(option) = reload {
        if flow.may_read_target {
            // A row that another program added after this read would be removed and not come back.
            if let Some(lock) = target.facts.sql(fact::table::LOCK, &[("table", target)]) {
                plan.prepare(Task::execute("Lock target", lock));
            }
            flow = plan.stage(mapping, &mapping.work_table("i", &flow.columns))?;
        }
        removal::empty_target(&mut plan, mapping, option);
    }
    plan.apply(flow.insert_into("Insert rows", target).count(Counter::Inserts).bind("inserted"));
    if let Some(option) = reload.filter(|_| !options.is_on("allow_empty")) {
        plan.apply(removal::refuse_empty_load(Task::result("inserted"), option));
    }
    Ok(plan)
}

#[cfg(test)]
mod tests {
    use eltra_plugin::Attributes;

    use super::*;

    fn task_names(option: &str, target_facts: &[(&str, &str)], may_read_target: bool) -> Vec<String> {
        let mut mapping = Mapping {
            target_exists: true,
            options: Attributes::default().with(option, Some(true)),
            ..Mapping::default()
        };
        mapping.technology.facts.set(fact::CREATE_TEMPORARY, "create {table}");
        mapping.target.facts = target_facts.iter().copied().collect();
        mapping.flow.may_read_target = may_read_target;
        let mut tasks = plan(&mapping).unwrap().tasks;
        tasks.sort_by_key(|task| task.phase);
        tasks.into_iter().map(|task| task.name).collect()
    }

    #[test]
    fn truncate_is_used_only_where_the_table_allows_it() {
        let allowed = [(fact::table::TRUNCATE, "truncate {table}")];
        assert!(task_names("truncate", &allowed, false).contains(&"Truncate target".into()));
        assert!(task_names("truncate", &[], false).contains(&"Delete rows".into()));
        assert!(task_names("delete_all", &allowed, false).contains(&"Delete rows".into()));
    }

    #[test]
    fn a_flow_that_may_read_the_target_is_staged_before_the_target_is_emptied() {
        assert_eq!(task_names("truncate", &[], true)[..3], ["Create work table", "Fill work table", "Delete rows"]);
        assert_eq!(task_names("allow_empty", &[], true), ["Insert rows"]);
    }
}
