//! What `merge` and `scd2` share: they find the new and the changed rows in one join, and write only those.

use eltra_plugin::prelude::*;

use crate::intake::Intake;
use crate::options::{columns_option, listed, loaded_columns, names, without};
use crate::removal::Removal;

/// In the table of changes: where the target has the row. NULL for a new one.
const AT: &str = "eltra_at";

pub(crate) fn options() -> [OptionSpec; 3] {
    [
        columns_option("insert_only", "Columns that an update leaves alone. They are not compared."),
        columns_option("update_only", "Columns that an insert leaves out. They are not compared."),
        columns_option("not_compared", "Columns that are written with a change, but do not make one."),
    ]
}

/// What becomes of each of the flow's columns.
pub(crate) struct Roles {
    pub(crate) inserted: Vec<Column>,
    /// The others that a change sets.
    pub(crate) compared: Vec<Column>,
    pub(crate) not_compared: Vec<Column>,
    pub(crate) update_only: Vec<Column>,
}

impl Roles {
    pub(crate) fn of(mapping: &Mapping, key: &[Column]) -> Result<Self> {
        let list = |option: &str| {
            let columns = listed(mapping, option)?;
            match columns.iter().find(|column| names(key).contains(&column.name.as_str())) {
                Some(column) => Err(Failure::new(format!("`{}` is in the key", column.name)).in_option(option)),
                None => Ok(columns),
            }
        };
        let (insert_only, update_only, all) = (list("insert_only")?, list("update_only")?, loaded_columns(mapping));
        let not_compared = without(&list("not_compared")?, &[&insert_only, &update_only]);
        let compared = without(&all, &[key, &insert_only, &update_only, &not_compared]);
        Ok(Self { inserted: without(&all, &[&update_only]), compared, not_compared, update_only })
    }
}

/// Each column with its value in the row `s`.
pub(crate) fn from_source<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Vec<(Column, Sql)> {
    columns.into_iter().map(|column| (column.clone(), column.of("s"))).collect()
}

/// The flow's rows, set against the target's by their key.
pub(crate) struct Comparison<'a> {
    pub(crate) mapping: &'a Mapping,
    pub(crate) intake: &'a Intake<'a>,
    /// Whether any key of the flow holds a NULL.
    nulls: Sql,
}

impl<'a> Comparison<'a> {
    /// For a condition that is needed before the rows are final.
    pub(crate) fn unprepared(mapping: &'a Mapping, intake: &'a Intake<'a>) -> Self {
        Self { mapping, intake, nulls: Value::Boolean(true).to_sql() }
    }

    pub(crate) fn plan(plan: &mut Plan, mapping: &'a Mapping, intake: &'a Intake<'a>) -> Self {
        let nullable: Vec<&Column> = intake.key.iter().filter(|column| column.nullable).collect();
        if nullable.is_empty() || !mapping.technology.facts.has(fact::SAME_KEY) {
            return Self::unprepared(mapping, intake);
        }
        let has_null = Sql::any(nullable.into_iter().map(|column| sql!("{column} is null", column)));
        let query = sql!("select count(*) from {rows} s where {has_null}", rows = intake.all(), has_null);
        plan.apply(Task::query("Count keys with a NULL", query).bind("null_keys"));
        Self { mapping, intake, nulls: sql!("{count} > 0", count = Task::result("null_keys")) }
    }

    /// Whether `s` has the key of `kept`.
    pub(crate) fn same_key(&self, kept: &str) -> Sql {
        self.mapping.technology.same_key(&self.intake.key, kept, "s", &self.nulls)
    }

    /// Whether the SELECT gave no row with the key of `t`.
    pub(crate) fn is_missing(&self) -> Sql {
        sql!("not exists (select 1 from {rows} s where {same})", rows = self.intake.all(), same = self.same_key("t"))
    }

    /// The rows that are missing from the SELECT, counted and guarded.
    pub(crate) fn missing<'r>(&self, plan: &mut Plan, removal: Removal<'r>) -> Result<Removal<'r>> {
        let removal = removal.only(self.is_missing());
        removal.count(plan)?;
        removal.refuse_empty_load(plan, sql!("{given} = 0", given = Task::result("given")));
        Ok(removal)
    }

    /// To be planned before any row is recycled, for [`Comparison::missing`].
    pub(crate) fn note_if_empty(plan: &mut Plan, intake: &Intake<'_>) {
        let query =
            sql!("select case when exists (select 1 from {rows} s) then 1 else 0 end as given", rows = intake.all());
        plan.prepare(Task::query("Look for rows", query).bind("given"));
    }

    /// Sets aside each row whose key is not among the target's `current` rows, or that differs in a `compared` column.
    /// `more` are further values to keep, over `s` and `t`.
    pub(crate) fn changes(
        &self,
        plan: &mut Plan,
        current: Sql,
        compared: &[Column],
        more: Vec<(Column, Sql)>,
    ) -> Result<Changes> {
        let Mapping { technology, target, flow, .. } = self.mapping;
        let row_id = target.facts.sql(fact::table::ROW_ID, &[]);
        let at = Column::new(AT, Type::BigInt);
        let mut values = from_source(&flow.columns);
        values.push((at.clone(), at.of("t")));
        values.extend(more);
        let from = sql!(
            "{rows} s\nleft join (select t.*, {place} as {at} from {target} t where {current}) t on {same}\n\
             where t.{at} is null or {differs}",
            rows = self.intake.passed(),
            place = row_id.clone().unwrap_or(sql!("1")),
            at,
            target,
            current,
            same = self.same_key("t"),
            differs = technology.differ(compared, "t", "s"),
        );
        let found = Flow::select(values, &from);
        let mut table = self.mapping.work_table("d", &found.columns);
        let (joined_by, finds_row) = match row_id {
            Some(row_id) => (vec![AT], sql!("t.{row_id} = s.{at}", row_id, at)),
            None => (names(&self.intake.key), Sql::all([sql!("s.{at} is not null", at), current, self.same_key("t")])),
        };
        for column in &mut table.columns {
            column.facts.remove(fact::column::INDEXED);
            column.facts.flag(fact::column::INDEXED, joined_by.contains(&column.name.as_str()));
        }
        plan.set_aside("Find changes", technology, &table, &found.query.unwrap_or_default())?;
        Ok(Changes { table, finds_row })
    }
}

pub(crate) struct Changes {
    pub(crate) table: Table,
    /// The condition that `t` is the row which the change `s` is to.
    pub(crate) finds_row: Sql,
}

impl Changes {
    /// The condition that the target has no row for the key of `row`.
    pub(crate) fn is_new(row: &str) -> Sql {
        sql!("{at} is null", at = Column::new(AT, Type::BigInt).of(row))
    }
}
