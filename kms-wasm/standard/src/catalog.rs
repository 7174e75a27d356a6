//! RKM `catalog`.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::{Facts, Rule, Technology};

pub(crate) fn module() -> Module {
    Module::rkm("catalog", "Models a table as its server's catalog describes it, or a file as it was sniffed.")
}

pub(crate) fn plan(mapping: &Mapping) -> Result<Plan> {
    let (Mapping { technology, target, .. }, mut plan) = (mapping, Plan::default());
    let shown = target.columns.iter().filter(|column| !column.facts.has(fact::column::HIDDEN));
    let mut model = Table {
        name: target.name.clone(),
        columns: shown.map(|column| modelled(column, technology)).collect(),
        constraints: target.constraints.clone(),
        facts: options(&target.facts),
        ..Table::default()
    };
    // A table has one, and some engines give all of them one name.
    model
        .constraints
        .iter_mut()
        .filter(|constraint| matches!(constraint.rule, Rule::PrimaryKey(_)))
        .for_each(|key| key.name = None);
    model.constraints.sort_by_key(|constraint| match constraint.rule {
        Rule::PrimaryKey(_) => 0,
        Rule::Unique(_) => 1,
        Rule::References(_) => 2,
        Rule::Check(_) => 3,
    });
    plan.apply(Task::new("Model table", Action::Model(model)));
    Ok(plan)
}

/// With a type that any engine has, wherever one means the same.
fn modelled(column: &Column, technology: &Technology) -> Column {
    let mut model = Column { facts: options(&column.facts), ..column.clone() };
    match (column.ty, column.facts.get(fact::column::NATIVE_TYPE)) {
        // It has no values so far.
        (Type::Any, _) if !technology.runs_sql() => model.ty = Type::TEXT,
        (Type::Text { length: Some(length) }, _) if column.facts.has(fact::column::PADDED) => {
            model.facts.set(fact::column::NATIVE_TYPE, format!("char({length})"));
        }
        (Type::Other | Type::Json, Some(native)) => model.facts.set(fact::column::NATIVE_TYPE, native),
        _ => {}
    }
    model
}

fn options(facts: &Facts) -> Facts {
    facts.clone().into_iter().filter(|(key, _)| key.starts_with(fact::OPTION)).collect()
}
