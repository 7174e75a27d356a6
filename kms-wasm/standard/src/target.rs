//! What every IKM does to its target beside loading it: keys for a new table, surrogate keys, and the lock.

use eltra_plugin::definition::numbered_column;
use eltra_plugin::prelude::*;
use eltra_plugin::sql::{Name, Technology};

use crate::options::names;

const SURROGATE_KEY: &str = "surrogate_key";
/// Three such columns still fit one index.
const KEY_LENGTH: u32 = 255;

/// Gives a target that is to be created its surrogate key, and key columns that keep all values apart.
pub(crate) fn complete(mapping: &Mapping) -> Result<Mapping> {
    if !mapping.technology.runs_sql() {
        let failure = Failure::new(format!("`{}` is a file, which only IKM `append` can write", mapping.target.name));
        return Err(failure.with_fix("load a table with this module, and write the file from that"));
    }
    let mut mapping = mapping.clone();
    if mapping.target_exists {
        return Ok(mapping);
    }
    let Mapping { technology, options, target, flow, target_is_open, .. } = &mut mapping;
    // A column in a constraint of the model must stay fit for the tables that it refers to, or that refer to it.
    let is_free_key = |column: &&mut Column| {
        options.names("key").iter().any(|name| Name::unquoted(name).matches(&column.name))
            && !target.constraints.iter().any(|constraint| constraint.rule.columns().contains(&column.name))
    };
    target
        .columns
        .iter_mut()
        .chain(&mut flow.columns)
        .filter(is_free_key)
        .for_each(|column| make_key(technology, column));
    if let Some(name) =
        options.text(SURROGATE_KEY).filter(|name| *target_is_open && Column::find(name, &target.columns).is_none())
    {
        let name = technology.fold(&Name::unquoted(name));
        // Where the engine numbers no rows, `SurrogateKey` does.
        let plain = Column { nullable: false, ..Column::new(&name, Type::BigInt) };
        target.columns.insert(0, numbered_column(technology, &name).unwrap_or(plain));
    }
    Ok(mapping)
}

fn make_key(technology: &Technology, column: &mut Column) {
    if let (Type::Text { length }, Some(template)) = (column.ty, technology.facts.get(fact::KEY_TEXT_TYPE)) {
        column.ty = Type::Text { length: length.or(Some(KEY_LENGTH)) };
        column.facts.set(fact::column::NATIVE_TYPE, template.replace("{limits}", &column.ty.limits()));
    }
}

/// Keeps other programs from changing rows between our look at them and our change.
pub(crate) fn lock(plan: &mut Plan, mapping: &Mapping) {
    let target = &mapping.target;
    if let Some(lock) = target.facts.sql(fact::table::LOCK, &[("table", target)]) {
        let phase = if mapping.flow.may_read_target { Phase::Prepare } else { Phase::Apply };
        plan.add(phase, Task::execute("Lock target", lock));
    }
}

/// The column that gets a new number in each row that is inserted, with that number, unless the engine gives it.
pub(crate) struct SurrogateKey(Option<(Column, Sql)>);

impl SurrogateKey {
    /// To be planned before any row is removed, so that no number is given out twice.
    pub(crate) fn plan(plan: &mut Plan, mapping: &Mapping) -> Result<Self> {
        let Mapping { target, options, .. } = mapping;
        let Some(name) = options.text(SURROGATE_KEY) else { return Ok(Self(None)) };
        let refuse = |why: String| Err(Failure::new(why).in_option(SURROGATE_KEY));
        let Some(column) = Column::find(name, &target.columns) else {
            return refuse(format!(
                "`{}` has no column `{name}`; it has {}",
                target.name,
                names(&target.columns).join(", ")
            ));
        };
        if Column::find(name, &mapping.flow.columns).is_some() {
            return refuse(format!("the SELECT gives `{name}`, which as a surrogate key is Eltra's to fill"));
        }
        match column.facts.get(fact::column::COUNTER) {
            Some("") => {}
            Some(catch_up) => {
                let statement = Sql::fill(catch_up, &[("table", target), ("column", column)]);
                plan.apply(Task::execute("Catch the key's counter up", statement));
            }
            None => {
                let highest = sql!("select coalesce(max({column}), 0) from {target}", column, target);
                plan.apply(Task::query("Find the highest key", highest).bind("highest_key"));
                let (highest, place) = (Task::result("highest_key"), mapping.technology.row_number(&[]));
                return Ok(Self(Some((column.clone(), sql!("{highest} + {place}", highest, place)))));
            }
        }
        Ok(Self(None))
    }

    /// Whether the rows must be on the target's server to get their keys.
    pub(crate) fn needs_query(mapping: &Mapping) -> bool {
        let column = mapping.options.text(SURROGATE_KEY).and_then(|name| Column::find(name, &mapping.target.columns));
        column.is_some_and(|column| !column.facts.has(fact::column::COUNTER))
    }

    pub(crate) fn number(&self, mut rows: Flow) -> Flow {
        if let (Some((column, next)), Some(query)) = (&self.0, &rows.query) {
            rows.query = Some(sql!("select q.*, {next} as {column} from (\n{query}\n) q", next, column, query));
            rows.columns.push(column.clone());
        }
        rows
    }

    pub(crate) fn insert(&self, name: &str, rows: Flow, target: &Table) -> Task {
        self.number(rows).insert_into(name, target).count(Counter::Inserts)
    }
}
