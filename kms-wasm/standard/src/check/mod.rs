//! CKM `check`.
//!
//! The rows to check are numbered in a work table. Each [`Test`] notes the numbers that break its constraint, and the
//! [`ErrorTable`] then gets a copy of each row for each note.

mod constraints;
mod errors;

use eltra_plugin::definition::row_number_column;
use eltra_plugin::prelude::*;

use self::constraints::{Keys, Test};
use self::errors::ErrorTable;

pub(crate) fn module() -> Module {
    let module = Module::ckm("check", "Finds rows that break a key, a reference, a condition or NOT NULL.");
    Module { keeps: vec!["e$_{target}".into(), "snp_check_tab".into()], ..module }
        .with_options([OptionSpec::switch("recycle_errors", "Try again the rows that earlier loads set aside.")])
}

pub(crate) fn plan(mapping: &Mapping) -> Result<Plan> {
    let (technology, mut plan) = (&mapping.technology, Plan::default());
    let rows = match &mapping.check.rows {
        Some(rows) => rows.clone(),
        None => copy_target(&mut plan, mapping)?,
    };
    let errors = ErrorTable::plan(&mut plan, mapping, &rows)?;
    errors.clear_or_recycle(&mut plan)?;

    let (row, test) = (Column::new(Check::ROW, Type::BigInt), Column::new("eltra_test", Type::Integer));
    let notes = mapping.work_table(if mapping.check.rows.is_some() { "v" } else { "w" }, &[row.clone(), test.clone()]);
    plan.create_work_table(technology, &notes)?;
    let tests = Test::all(mapping, &rows, &notes);
    for (found, number) in tests.iter().zip(0u64..) {
        if let Some(Keys { table, queries }) = &found.keys {
            plan.create_work_table(technology, table)?;
            queries
                .iter()
                .for_each(|keys| plan.check(Task::execute("Gather keys", table.insert(&table.columns, keys))));
            plan.ready_for_joins(Phase::Check, technology, table);
        }
        let numbered = sql!(
            "select q.{row}, {number} from (\n{offenders}\n) q",
            row,
            number = Value::from(number),
            offenders = found.offenders
        );
        let name = format!("{} {}", found.kind, found.name);
        plan.check(Task::execute(&name, notes.insert(&notes.columns, &numbered)).report());
    }
    let count = sql!("select count(distinct {row}) from {notes}", row, notes);
    plan.check(Task::query("Count rejected rows", count).count(Counter::Errors).bind(Check::ERRORS));
    errors.record(&mut plan, &notes, &test, &tests);
    if mapping.check.rows.is_some() {
        let rejected = Column::new(Check::REJECTED, Type::SmallInt);
        let marking = Mapping { target: rows, technology: technology.clone(), ..Mapping::default() };
        let values = [(rejected.clone(), sql!("1"))];
        let mark = match technology.facts.has(fact::UPDATES_ONCE) {
            true => marking.update(&values, &sql!("t.{row} in (select {row} from {notes})", row, notes)),
            false => marking.update_from(&notes, &values, &sql!("t.{row} = s.{row}", row)),
        };
        plan.check(Task::execute("Hold rejected rows back", mark));
        plan.analyze(Phase::Check, technology, &marking.target, &[&rejected]);
    }
    Ok(plan)
}

fn copy_target(plan: &mut Plan, mapping: &Mapping) -> Result<Table> {
    let Mapping { technology, target, .. } = mapping;
    let mut copy = mapping.work_table("s", &target.columns);
    copy.columns.push(row_number_column(technology)?);
    if let Some(tuning) = technology.facts.sql(fact::PREPARE_HASH_JOINS, &[]) {
        plan.prepare(Task::execute("Prepare for large joins", tuning));
    }
    plan.stage(&Mapping { flow: Flow::of(target, &target.columns), ..mapping.clone() }, &copy)?;
    Ok(copy)
}
