//! IKM `merge`.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::{Constraint, Rule};

use crate::changes::{self, Changes, Comparison, Roles, from_source};
use crate::intake::{self, Intake};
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
        // First, since a new row may take a unique value from one that goes.
        if let Some((removal, gave_none)) = removal {
            let missing = removal.only(comparison.is_missing()).hold_parents(&mut plan);
            missing.guarded(&mut plan, gave_none)?.delete(&mut plan);
        }
        let changes = comparison.changes(&mut plan, Sql::all([]), compared, Vec::new())?;
        if !compared.is_empty() {
            let values = from_source(compared.iter().chain(&roles.not_compared).chain(&roles.update_only));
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
