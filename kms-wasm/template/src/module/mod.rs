//! A knowledge module whose tasks are templates.
//!
//! Around the author's tasks it does what any module must: it creates a missing target or work table, copies rows that
//! the load could change while it reads them, and keeps the contract between an IKM and its CKM.

mod columns;
mod constraints;
mod odi;
mod recipe;
mod subject;

use eltra_plugin::definition::row_number_column;
use eltra_plugin::prelude::*;
use eltra_plugin::sql::Number;
use eltra_plugin::{Kind, Planner};

use self::constraints::Rule;
use self::odi::Odi;
use self::recipe::{Recipe, Step};
use self::subject::Subject;
use crate::text::{Origin, Text};

const PHASES: [(&str, Phase); 5] = [
    ("prepare", Phase::Prepare),
    ("check", Phase::Check),
    ("apply", Phase::Apply),
    ("after-commit", Phase::AfterCommit),
    ("clean-up", Phase::CleanUp),
];

pub(crate) fn all() -> Vec<(Module, Planner)> {
    let planner: Planner =
        |mapping| plan(&Recipe::embedded().ok_or_else(|| Failure::new("it has no recipe"))?, mapping);
    Recipe::embedded().map(|recipe| (recipe.module(), planner)).into_iter().collect()
}

fn plan(recipe: &Recipe, mapping: &Mapping) -> Result<Plan> {
    if recipe.kind() != Kind::Rkm && !mapping.technology.runs_sql() {
        return Err(Failure::new(format!("module `{}` needs a target in a database", recipe.name)));
    }
    let is_wanted = |step: &&Step| {
        step.option.as_ref().is_none_or(|option| mapping.options.is_on(option))
            && !(step.action == "check" && mapping.options.is_off(&format!("{}_control", step.text)))
            && step.event.as_ref().is_none_or(|event| *event == mapping.event)
    };
    let steps: Vec<&Step> = recipe.tasks.iter().filter(is_wanted).collect();
    let mut plan = if recipe.kind() == Kind::Ikm { Plan::for_target(mapping) } else { Plan::default() };
    let mut subject = Subject::new(recipe, mapping);
    match recipe.kind() {
        Kind::Ikm => {
            take_in(&mut plan, &mut subject, steps.iter().any(|step| step.action == "check" && step.text == "flow"))?
        }
        Kind::Ckm => copy_rows_to_check(&mut plan, &mut subject)?,
        Kind::Lkm | Kind::Jkm | Kind::Rkm => {}
    }
    if recipe.kind() == Kind::Ikm {
        check_columns(recipe, mapping)?;
        refuse_empty_load(&mut plan, &subject);
    }
    let mut own = Plan::default();
    for step in &steps {
        for rule in Rule::each(&subject, step.each.as_deref()) {
            let odi = Odi::new(&subject, rule);
            let in_step = |why: String| Failure::new(format!("module `{}`, task `{}`: {why}", recipe.name, step.name));
            own.tasks.extend(task(step, &odi, &in_step)?);
        }
    }
    if recipe.kind() == Kind::Lkm && !subject.has_created(&mapping.target) {
        plan.create_work_table(&mapping.technology, &mapping.target)?;
    }
    plan.tasks.extend(own.tasks);
    if recipe.kind() == Kind::Ckm {
        reject_missing_rows(&mut plan, &subject, steps.iter().all(|step| step.count.as_deref() != Some("errors")));
    }
    Ok(plan)
}

fn task(step: &Step, odi: &Odi<'_>, in_step: &dyn Fn(String) -> Failure) -> Result<Option<Task>> {
    let (subject, name) = (odi.subject, &odi.task_name(&step.name));
    let expanded = |written: &str| crate::expand(written, odi).map_err(in_step);
    let sql = |text: &Text| fragments(text, subject.mapping);
    let text = expanded(&step.text)?;
    let mut task = match step.action.as_str() {
        _ if text.0.iter().all(|letter| letter.is_written() && letter.letter.is_whitespace()) => return Ok(None),
        "transfer" => subject.rows.insert_into(name, &subject.table(&step.text).map_err(in_step)?),
        "check" if step.text == "flow" => return Ok(None),
        "check" => Task { phase: Phase::AfterCommit, ..Task::new(name, Action::Check(Check::default())) },
        "tool" => Task::tool(name, sql(&text)?),
        "model" => Task::new(name, Action::ModelText(sql(&text)?)),
        "assert" => {
            let message = expanded(step.message.as_deref().unwrap_or("`{task}` found {row}"))?.to_string();
            Task::assert_none(name, sql(&text)?, Failure::new(message.replace("{task}", name)))
        }
        _ => Task::execute(name, sql(&subject.with_private_tables(text))?),
    };
    if let Some(condition) = step.when.as_deref().map(expanded).transpose()? {
        task.guard = Some(sql!("select 1 as holds from (select 1 as one) one where {it}", it = sql(&condition)?));
    }
    if let Action::Execute(statement) = &mut task.action
        && step.action == "transfer"
    {
        *statement = sql(&odi.verbatim(statement.clone()))?;
    }
    let usual = if subject.recipe.kind() == Kind::Ckm { Phase::Check } else { task.phase };
    task.phase = PHASES.iter().find(|(word, _)| step.phase.as_deref() == Some(word)).map_or(usual, |(_, phase)| *phase);
    let counter =
        step.count.as_deref().and_then(Counter::from_word).or((step.text == "TARG_NAME").then_some(Counter::Inserts));
    let (on, ignores_errors, reports) = (step.on.clone(), step.ignore_errors, counter == Some(Counter::Errors));
    Ok(Some(Task { counter, on, ignores_errors, reports, authored: Some(odi.pieces()), ..task }))
}

fn fragments(text: &Text, mapping: &Mapping) -> Result<Sql> {
    let mut sql = Sql::default();
    for (origin, run) in text.runs() {
        sql.extend(match origin {
            Origin::Author => Sql::code(run),
            Origin::Name => Sql::name(run),
            Origin::Verbatim(position) => Task::verbatim(position),
            // A number is data only if it is negative.
            Origin::Data => Number::parse(&run)
                .filter(|number| run.starts_with('-') && number.as_str() == run)
                .map_or(Value::Text(run), Value::Number)
                .to_sql(),
            Origin::NoKey => return Err(mapping.key().err().unwrap_or(Failure::new("the target has no primary key"))),
        });
    }
    Ok(sql)
}

/// The author's tasks may read the rows after they have changed the target.
fn take_in(plan: &mut Plan, subject: &mut Subject<'_>, is_checked: bool) -> Result<()> {
    let Mapping { technology, flow, options, .. } = subject.mapping;
    if !options.names("key").is_empty() {
        subject.mapping.key()?;
    }
    if !is_checked && !flow.may_read_target {
        return Ok(());
    }
    let mut table = subject.mapping.work_table("f", &flow.columns);
    if is_checked {
        table.columns.extend([row_number_column(technology)?, Column::new(Check::REJECTED, Type::SmallInt)]);
    }
    subject.rows = plan.stage(subject.mapping, &table)?;
    if is_checked {
        let passed = sql!(
            "{all} where {rejected} is null",
            all = subject.rows.query_for(&table),
            rejected = Sql::name(Check::REJECTED)
        );
        subject.rows.query = Some(passed);
        let key: Vec<String> = subject.mapping.key().into_iter().flatten().map(|column| column.name).collect();
        let check = Check { rows: Some(table), replaces_by: key.clone(), key, ..Check::default() };
        plan.check(Task::new("Check rows", Action::Check(check)));
    }
    Ok(())
}

/// A slip in a list would quietly take a column out of a selector.
fn check_columns(recipe: &Recipe, Mapping { options, target, flow, .. }: &Mapping) -> Result<()> {
    let known = [target.columns.as_slice(), &flow.columns].concat();
    for option in recipe.options.iter().map(|option| &option.name) {
        let is_unknown = |name: &&String| !known.iter().any(|column| column.name.to_lowercase() == name.to_lowercase());
        if let Some(name) = options.names(option).iter().find(is_unknown) {
            return Err(
                Failure::new(format!("`{option}` names the column `{name}`, which the target lacks")).in_option(option)
            );
        }
    }
    Ok(())
}

fn refuse_empty_load(plan: &mut Plan, Subject { recipe, mapping, rows, .. }: &Subject<'_>) {
    let removal = recipe.removes.iter().find(|option| mapping.options.is_on(option));
    if let Some(option) = removal.filter(|_| mapping.target_exists && !mapping.options.is_on("allow_empty")) {
        let stranded = sql!(
            "select 1 as found from {target} where not exists (select 1 from {rows} s)",
            target = mapping.target,
            rows = rows.rows()
        );
        let failure = Failure::new(format!("the SELECT gave no row, and `{option}` would remove the target's"));
        plan.apply(Task::assert_none(
            "Look for rows",
            stranded,
            failure.in_option(option).with_fix("if that is meant, set `allow_empty = true`"),
        ));
    }
}

/// ODI's check modules delete the rows that they reject. An IKM would take those for missing ones, so they get a copy.
fn copy_rows_to_check(plan: &mut Plan, subject: &mut Subject<'_>) -> Result<()> {
    let Mapping { technology, target, check, .. } = subject.mapping;
    let rows = check.rows.as_ref().unwrap_or(target);
    let mut copy = subject.mapping.work_table(if check.rows.is_some() { "ct" } else { "cs" }, &rows.columns);
    for number in copy.columns.iter_mut().filter(|column| column.name == Check::ROW) {
        *number = Column::new(Check::ROW, Type::BigInt).with(fact::column::INDEXED, "");
    }
    plan.create_work_table(technology, &copy)?;
    plan.check(Flow::of(rows, &rows.columns).insert_into("Copy rows to check", &copy).bind("checked"));
    plan.ready_for_joins(Phase::Check, technology, &copy);
    let is_own = |column: &&Column| subject.mapping.rules.column(&column.name).is_some();
    subject.rows = Flow::of(&copy, &copy.columns.iter().filter(is_own).cloned().collect::<Vec<_>>());
    subject.checked = copy;
    Ok(())
}

fn reject_missing_rows(plan: &mut Plan, Subject { mapping, checked, .. }: &Subject<'_>, counts: bool) {
    let gone = sql!("select {all} - count(*) from {checked}", all = Task::result("checked"), checked);
    let count = Task::query("Rejected", gone).bind(Check::ERRORS);
    plan.check(if counts { count.count(Counter::Errors).report() } else { count });
    if let Some(rows) = &mapping.check.rows {
        let (row, rejected) = (Sql::name(Check::ROW), Sql::name(Check::REJECTED));
        let is_gone = sql!(
            "not exists (select 1 from {checked} c where c.{row} = {name}.{row})",
            checked,
            row,
            name = Sql::name(&rows.name.name)
        );
        plan.check(Task::execute(
            "Hold rejected rows back",
            sql!("update {rows} set {rejected} = 1 where {is_gone}", rows, rejected, is_gone),
        ));
    }
}
