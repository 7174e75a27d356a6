//! What `merge` and `scd2` share: they find the new and the changed rows in one join, and write only those.

use eltra_plugin::prelude::*;

use crate::duplicates::duplicated_keys;
use crate::intake::{Intake, Needs, Reading};
use crate::options::{columns_option, listed, names, without};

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
        let (insert_only, update_only, all) =
            (list("insert_only")?, list("update_only")?, mapping.flow.loaded_columns());
        let not_compared = without(&list("not_compared")?, &[&insert_only, &update_only]);
        let compared = without(&all, &[key, &insert_only, &update_only, &not_compared]);
        check_journal(mapping, key, &compared)?;
        Ok(Self { inserted: without(&all, &[&update_only]), compared, not_compared, update_only })
    }

    pub(crate) fn updated(&self) -> impl Iterator<Item = &Column> {
        self.compared.iter().chain(&self.not_compared).chain(&self.update_only)
    }
}

/// A journal's removals find the target's rows by the source's key, which must therefore be current, and find no others.
fn check_journal(mapping: &Mapping, key: &[Column], compared: &[Column]) -> Result<()> {
    let (Some(changed), Mapping { options, .. }) = (&mapping.changed, mapping) else { return Ok(()) };
    let updated = if options.is_off("update") { &[] } else { compared };
    if let Some(stale) = without(&changed.columns, &[key, updated]).first() {
        let failure =
            Failure::new(format!("the journal knows a row by `{}`, which is not kept up to date", stale.name));
        return Err(failure.with_fix("put it in the `key`, or let it be compared and updated"));
    }
    match key.iter().find(|column| column.facts.has(fact::column::CONSTANT)) {
        Some(Column { name, .. }) if options.sql("scope").is_none() => {
            let failure = Failure::new(format!("a deleted row would also take those with another `{name}` along"));
            Err(failure.in_option("key").with_fix(format!("under `[options]`, set `scope = \"{name} = …\"`")))
        }
        _ => Ok(()),
    }
}

/// Each column with its value in the row `s`.
pub(crate) fn from_source<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Vec<(Column, Sql)> {
    columns.into_iter().map(|column| (column.clone(), column.of("s"))).collect()
}

/// How the rows are read for a [`Comparison`], or for the first load. `more` says whether anything else reads them.
pub(crate) fn needs(mapping: &Mapping, key: Vec<Column>, more: bool) -> Needs {
    let reading = match mapping.target_exists {
        _ if more => Reading::Repeated,
        true => Reading::Compared,
        false => Reading::Queried,
    };
    Needs { key, reading, reloads: true }
}

/// The flow's rows, set against the target's by their key.
pub(crate) struct Comparison<'a> {
    pub(crate) mapping: &'a Mapping,
    pub(crate) intake: &'a Intake<'a>,
    /// Whether any key of the flow holds a NULL.
    pub(crate) nulls: Sql,
}

impl<'a> Comparison<'a> {
    /// For a condition that is needed before the rows are final.
    pub(crate) fn unprepared(mapping: &'a Mapping, intake: &'a Intake<'a>) -> Self {
        Self { mapping, intake, nulls: Value::Boolean(true).to_sql() }
    }

    pub(crate) fn plan(plan: &mut Plan, mapping: &'a Mapping, intake: &'a Intake<'a>) -> Self {
        let Some(has_null) = has_null(&intake.key).filter(|_| mapping.technology.facts.has(fact::SAME_KEY)) else {
            return Self::unprepared(mapping, intake);
        };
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
        if self.intake.is_in_place() {
            self.refuse_moving_source(plan, &table);
        }
        Ok(Changes { table, finds_row })
    }

    /// For one statement that reads the rows: a condition that fails it unless their keys are still as they were found.
    pub(crate) fn keys_are_as_found(&self) -> Sql {
        let (key, rows) = (&self.intake.key, self.intake.all());
        let message = Value::from("the source's keys changed while they were read");
        let fail = self.mapping.technology.facts.sql(fact::FAIL, &[("message", &message)]);
        let Some(fail) = fail.filter(|_| self.intake.is_in_place()) else { return Sql::all([]) };
        let unforeseen = has_null(key).map(|has_null| Sql::all([sql!("not ({nulls})", nulls = self.nulls), has_null]));
        let doubled = sql!("exists ({doubled})", doubled = duplicated_keys(self.mapping, key, &rows));
        let changed = Sql::any(unforeseen.into_iter().chain([doubled]));
        sql!("case when {changed} then {fail} else 1 = 1 end", changed, fail)
    }

    /// What was found out about the source's keys must still have held when the changes were read.
    fn refuse_moving_source(&self, plan: &mut Plan, changes: &Table) {
        let (key, changes) = (&self.intake.key, changes.to_sql());
        let refuse = |offenders| {
            let failure = Failure::new("the source's rows of the key {row} changed while they were read");
            Task::assert_none("Check the changes", offenders, failure.with_fix("run it again"))
        };
        let key_and_place = [key.as_slice(), &[Column::new(AT, Type::BigInt)]].concat();
        let doubled = duplicated_keys(self.mapping, &key_and_place, &changes);
        let doubled = sql!("select {key} from ({doubled}) d", key, doubled);
        plan.apply(refuse(doubled).when(duplicated_keys(self.mapping, key, &changes)));
        if let Some(has_null) = has_null(key) {
            let unforeseen = Sql::all([sql!("not ({nulls})", nulls = self.nulls), has_null]);
            plan.apply(refuse(sql!("select {key} from {changes} where {unforeseen}", key, changes, unforeseen)));
        }
    }
}

/// `None` if no column of the key can be NULL.
fn has_null(key: &[Column]) -> Option<Sql> {
    let tests: Vec<Sql> =
        key.iter().filter(|column| column.nullable).map(|column| sql!("{column} is null", column)).collect();
    (!tests.is_empty()).then(|| Sql::any(tests))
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
