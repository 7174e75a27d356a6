//! IKM `merge`.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::{Constraint, Rule};

use crate::changes::{self, Changes, Comparison, Roles, from_source};
use crate::intake::{self, Intake};
use crate::one_statement::{OneStatement, SOURCE};
use crate::options::names;
use crate::removal::{self, Removal};
use crate::target::{self, SurrogateKey};

const REMOVES: [&str; 1] = ["delete_missing"];

pub(crate) fn module() -> Module {
    let module = Module::ikm("merge", "Inserts the rows with a new key, and updates those that changed.").streaming();
    let own = [
        OptionSpec::switch("insert", "Insert the rows whose key is new.").or(true),
        OptionSpec::switch("update", "Update the rows that changed.").or(true),
        OptionSpec::switch("delete_missing", "Delete the rows whose key the SELECT does not give."),
    ];
    Module { removes: REMOVES.map(String::from).into(), is_idempotent: true, follows_journal: true, ..module }
        .with_options(own)
        .with_options(intake::options())
        .with_options(changes::options())
        .with_options(removal::options())
}

pub(crate) fn plan(mapping: &Mapping) -> Result<Plan> {
    let mut mapping = target::complete(mapping)?;
    let key = mapping.key_for("`merge`")?;
    if !mapping.target_exists && !mapping.target.constraints.iter().any(|known| known.rule.is_key(&names(&key))) {
        let rule = Rule::Unique(names(&key).into_iter().map(String::from).collect());
        mapping.target.constraints.push(Constraint { name: None, rule });
    }
    let (mapping @ Mapping { options, target, .. }, mut plan) = (&mapping, Plan::for_target(&mapping));
    let roles = Roles::of(mapping, &key)?;
    let compared = if options.is_on("update") { roles.compared.as_slice() } else { &[] };
    let removal = Removal::asked_by(mapping, &REMOVES);
    if !compared.is_empty() || removal.is_some() {
        target::lock(&mut plan, mapping);
    }

    let intake = Intake::plan(&mut plan, mapping, changes::needs(mapping, key, removal.is_some()))?;
    let is_missing = Comparison::unprepared(mapping, &intake).is_missing();
    let untouched = Removal::spared(removal.as_ref()).map(|spared| Sql::all([is_missing.clone(), spared]));
    let surviving = Removal::spared(removal.clone().map(|removal| removal.only(is_missing)).as_ref());
    let removal = removal.map(|removal| (removal, intake.note_if_empty(&mut plan)));
    intake.control(&mut plan, untouched, surviving)?;
    let surrogate_key = SurrogateKey::plan(&mut plan, mapping)?;

    let new_rows = if mapping.target_exists {
        let comparison = Comparison::plan(&mut plan, mapping, &intake);
        let missing = removal.map(|(removal, gave_none)| {
            removal.only(comparison.is_missing()).hold_parents(&mut plan).guarded(&mut plan, gave_none)
        });
        let missing = missing.transpose()?;
        if OneStatement::is_needed(mapping) {
            merge_at_once(&mut plan, &comparison, &roles, missing, &surrogate_key);
            return Ok(plan);
        }
        // First, since a new row may take a unique value from one that goes.
        missing.into_iter().for_each(|missing| missing.delete(&mut plan));
        let changes = comparison.changes(&mut plan, Sql::all([]), compared, Vec::new())?;
        if !compared.is_empty() {
            let values = from_source(roles.updated());
            let update = mapping.update_from(&changes.table, &values, &changes.finds_row);
            plan.apply(Task::execute("Update rows", update).count(Counter::Updates));
        }
        Flow::select(
            from_source(&roles.inserted),
            &sql!("{changes} s where {new}", changes = changes.table, new = Changes::is_new("s")),
        )
    } else {
        intake.flow(roles.inserted)
    };
    if options.is_on("insert") {
        plan.apply(surrogate_key.insert("Insert rows", new_rows, target));
    }
    Ok(plan)
}

fn merge_at_once(
    plan: &mut Plan,
    comparison: &Comparison<'_>,
    roles: &Roles,
    missing: Option<Removal<'_>>,
    surrogate_key: &SurrogateKey,
) {
    let (Comparison { mapping, intake, .. }, Mapping { options, target, .. }) = (comparison, comparison.mapping);
    let mut statement = OneStatement::new(mapping, &intake.key);
    let rows = sql!("{rows} s where {sound}", rows = intake.passed(), sound = comparison.keys_are_as_found());
    let is_given = statement.look_for(&mapping.flow.loaded_columns(), rows.clone());
    if options.is_on("update") && !roles.compared.is_empty() {
        let differs = mapping.technology.differ(&roles.compared, "t", &SOURCE);
        statement.update(Sql::all([is_given.clone(), differs]), &SOURCE.values(roles.updated()));
    }
    if options.is_on("insert") && SurrogateKey::needs_query(mapping) {
        let same = comparison.same_key("t");
        let new = sql!("{rows} and not exists (select 1 from {target} t where {same})", rows, target, same);
        statement.insert(&surrogate_key.number(Flow::select(from_source(&roles.inserted), &new)));
    } else if options.is_on("insert") {
        statement.insert_new(is_given, &roles.inserted);
    }
    missing.iter().for_each(|missing| statement.delete(missing));
    statement.plan(plan, &missing.map_or(comparison.nulls.clone(), |_| Sql::all([])));
}
