//! IKM `append`.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::Atomicity;

use crate::duplicates::keeps_last;
use crate::intake::{self, Intake, Needs, Reading};
use crate::one_statement::OneStatement;
use crate::removal::{self, Removal};
use crate::target::{self, SurrogateKey};
use crate::unload;

const REMOVES: [&str; 2] = ["delete_all", "truncate"];
/// Of the columns by which one statement finds the rows to remove. Any would do, but more spread the work.
const MOST_SOUGHT: usize = 3;

pub(crate) fn module() -> Module {
    let module = Module::ikm("append", "Adds the rows to the target, after emptying it if asked.").streaming();
    let own = [
        OptionSpec::switch("truncate", "Empty the target first: by TRUNCATE where that is safe, else by DELETE."),
        OptionSpec::switch("delete_all", "Empty the target first, always by DELETE."),
        OptionSpec::switch("drop_indexes", "Drop the indexes that enforce nothing, and rebuild them after the load."),
    ];
    Module { removes: REMOVES.map(String::from).into(), ..module }
        .with_options(own)
        .with_options(intake::options())
        .with_options(removal::options())
}

pub(crate) fn plan(mapping: &Mapping) -> Result<Plan> {
    if !mapping.technology.runs_sql() {
        return unload::plan(mapping, Removal::asked_by(mapping, &REMOVES));
    }
    let mapping = &target::complete(mapping)?;
    let (Mapping { options, target, flow, .. }, mut plan) = (mapping, Plan::for_target(mapping));
    let removal = Removal::asked_by(mapping, &REMOVES);
    let staying = Removal::spared(removal.as_ref());
    if let Some(staying) = staying.as_ref().filter(|_| mapping.is_reload && mapping.target_exists) {
        plan.prepare(refuse_rows_that_stay(target, staying));
    }
    if removal.is_some() && flow.may_read_target {
        // A row that another program added after the SELECT would be removed and not come back.
        target::lock(&mut plan, mapping);
    }

    let has_key = !options.names("key").is_empty() || keeps_last(mapping)?.is_some();
    let key = if has_key { mapping.key_for("`duplicates`")? } else { Vec::new() };
    let cannot_undo = target
        .facts
        .atomicity()
        .or(mapping.technology.facts.atomicity())
        .is_some_and(|largest| largest != Atomicity::Transaction);
    let reading = match () {
        _ if removal.is_some() && (flow.may_read_target || cannot_undo) => Reading::Repeated,
        _ if SurrogateKey::needs_query(mapping) || mapping.flow.loaded_columns().len() < flow.columns.len() => {
            Reading::Queried
        }
        _ => Reading::Streamed,
    };
    let reloads = removal.is_some() || mapping.is_reload || !mapping.target_exists;
    let intake = Intake::plan(&mut plan, mapping, Needs { key, reading, reloads })?;
    let gave_none = removal.as_ref().filter(|_| !intake.is_in_place()).map(|_| intake.note_if_empty(&mut plan));
    intake.control(&mut plan, staying.clone(), staying)?;

    let surrogate_key = SurrogateKey::plan(&mut plan, mapping)?;
    let rows = intake.flow(mapping.flow.loaded_columns());
    let indexes = |prefix| target.facts.under(prefix).filter(|_| options.is_on("drop_indexes"));
    for (name, drop) in indexes(fact::table::DROP_INDEX) {
        plan.apply(Task::execute(&format!("Drop index {name}"), Sql::code(drop)));
    }
    if let Some(removal) = &removal {
        removal.count(&mut plan)?;
        if let Some(gave_none) = gave_none {
            let none_passed = sql!("not exists (select 1 from {rows} s)", rows = intake.passed());
            removal.refuse_empty_load(&mut plan, Sql::any([gave_none, none_passed]));
        }
        if OneStatement::is_needed(mapping) {
            replace_at_once(&mut plan, mapping, removal, &surrogate_key.number(rows));
            return Ok(plan);
        }
        removal.delete(&mut plan);
    }
    plan.apply(surrogate_key.insert("Insert rows", rows, target).bind("inserted"));
    if let Some(removal) = removal.filter(|_| intake.is_in_place()) {
        removal.refuse_empty_load(&mut plan, sql!("{inserted} = 0", inserted = Task::result("inserted")));
    }
    for (name, create) in indexes(fact::table::CREATE_INDEX) {
        plan.apply(Task::execute(&format!("Rebuild index {name}"), Sql::code(create)));
    }
    Ok(plan)
}

fn replace_at_once(plan: &mut Plan, mapping: &Mapping, removal: &Removal<'_>, rows: &Flow) {
    let comparable = mapping.target.columns.iter().filter(|column| !matches!(column.ty, Type::Json | Type::Other));
    // NaN equals itself only by the comparison that is meant for NULLs.
    let sought = |column: &Column| Column {
        nullable: column.nullable || matches!(column.ty, Type::Real | Type::Double),
        ..column.clone()
    };
    let mut statement = OneStatement::new(mapping, &comparable.take(MOST_SOUGHT).map(sought).collect::<Vec<_>>());
    statement.delete(removal);
    statement.insert(rows);
    statement.plan(plan, &Sql::all([]));
}

fn refuse_rows_that_stay(target: &Table, staying: &Sql) -> Task {
    let staying = sql!("select 1 as found from {target} t where {staying}", target, staying);
    Task::assert_none("Check that no row stays", staying, removal::would_double(target))
}

#[cfg(test)]
mod tests {
    use eltra_plugin::Attributes;

    use super::*;

    fn task_names(option: &str, target_facts: &[(&str, &str)], may_read_target: bool) -> Vec<String> {
        let options = Attributes::default().with(option, Some(true)).with("duplicates", Some("fail"));
        let mut mapping = Mapping { target_exists: true, options, ..Mapping::default() };
        mapping.technology.facts.set(fact::SYNTAX, "generic");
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
        assert_eq!(task_names("truncate", &[], true)[..2], ["Create work table", "Fill work table"]);
        assert_eq!(task_names("allow_empty", &[], true), ["Insert rows"]);
    }
}
