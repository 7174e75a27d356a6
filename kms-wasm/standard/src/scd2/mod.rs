//! IKM `scd2`: a slowly changing dimension of type 2.
//!
//! A row is compared with its key's current version alone. A version ends when the next starts, and never before its
//! own start, so the versions of a key never overlap.

mod history;

use eltra_plugin::prelude::*;
use eltra_plugin::sql::Row;

use self::history::{History, latest};
use crate::changes::{self, Changes, Comparison, Roles, from_source};
use crate::duplicates::duplicated_keys;
use crate::intake::{self, Intake};
use crate::one_statement::{OneStatement, SOURCE};
use crate::options::{columns_option, listed, names, text_option, without};
use crate::removal::{self, Removal};
use crate::target::{self, SurrogateKey};

const REMOVES: [&str; 1] = ["close_missing"];

pub(crate) fn module() -> Module {
    let module = Module::ikm("scd2", "Keeps each change of a row as a new version.").streaming();
    let own = [
        columns_option("overwrite", "Columns that change the current version in place."),
        text_option("start", "The column for when a version starts. By default `valid_from`."),
        text_option("end", "The column for when it ends. By default `valid_to`."),
        text_option("current_flag", "The column that marks the current version. By default `is_current`."),
        text_option("start_value", "When a key's first version starts, if not when it is loaded."),
        text_option("end_value", "When a current version ends, or \"\" for NULL.").or("2400-01-01"),
        text_option("effective", "When this load's changes take effect, if not now."),
        text_option("effective_column", "The result column that says when its row's change takes effect."),
        OptionSpec::switch("close_missing", "End the current version of each key that the SELECT does not give."),
    ];
    let (removes, reads) = (REMOVES.map(String::from).into(), vec!["effective_column".into()]);
    Module { removes, reads, is_idempotent: true, follows_journal: true, ..module }
        .with_options(own)
        .with_options(intake::options())
        .with_options(changes::options())
        .with_options(removal::options())
}

pub(crate) fn plan(mapping: &Mapping) -> Result<Plan> {
    if mapping.options.names("key").is_empty() {
        let failure = Failure::new("`scd2` needs the natural key, which all versions of a row share");
        return Err(failure.with_fix("under `[options]`, set `key = [\"COLUMN\"]`"));
    }
    let mut mapping = target::complete(mapping)?;
    let (key, history) = (mapping.key_for("`scd2`")?, History::of(&mut mapping)?);
    for column in mapping.target.columns.iter_mut().filter(|column| names(&key).contains(&column.name.as_str())) {
        column.facts.set(fact::column::INDEXED, "");
    }
    let (mapping, mut plan) = (&mapping, Plan::for_target(&mapping));
    let mut roles = Roles::of(mapping, &key)?;
    for columns in [&mut roles.inserted, &mut roles.compared] {
        *columns = without(columns, &[std::slice::from_ref(&history.start)]);
    }
    // A later time alone is no change.
    roles.compared = without(&roles.compared, &[history.effective_column.as_slice()]);
    let tracked = without(&roles.compared, &[&listed(mapping, "overwrite")?]);
    let removal = Removal::asked_by(mapping, &REMOVES).map(|removal| removal.among(history.is_current()));
    target::lock(&mut plan, mapping);

    let is_read_again = removal.is_some() || history.effective_column.is_some();
    let intake = Intake::plan(&mut plan, mapping, changes::needs(mapping, key, is_read_again))?;
    let removal = removal.map(|removal| (removal, intake.note_if_empty(&mut plan)));
    intake.control(&mut plan, None, Some(Sql::all([])))?;
    history.refuse_undated(&intake).into_iter().for_each(|task| plan.apply(task));
    let surrogate_key = SurrogateKey::plan(&mut plan, mapping)?;

    let new_versions = |(start, from): (Sql, Sql)| {
        Flow::select([from_source(&roles.inserted), history.opening(start)].concat(), &from)
    };
    if !mapping.target_exists {
        let start = history.start_value.clone().unwrap_or(history.effective.clone());
        let rows = new_versions((start, sql!("{rows} s", rows = intake.passed())));
        plan.apply(surrogate_key.insert("Insert versions", rows, &mapping.target));
        return Ok(plan);
    }
    let comparison = Comparison::plan(&mut plan, mapping, &intake);
    history.refuse_odd_flags(&mapping.target).into_iter().for_each(|task| plan.apply(task));
    let missing =
        removal.map(|(removal, gave_none)| removal.only(comparison.is_missing()).guarded(&mut plan, gave_none));
    let (missing, closing) = (missing.transpose()?, history.closing(latest(&history.start.of("t"), &history.now)));
    let versions = Versions { comparison: &comparison, history: &history, roles: &roles, tracked: &tracked };
    let changes = versions.find_changes(&mut plan)?;
    let added = new_versions(versions.added(&changes));

    if OneStatement::is_needed(mapping) {
        let mut statement = OneStatement::new(mapping, &intake.key);
        statement.among(history.is_current());
        let is_change = statement.look_for(&changes.table.columns, sql!("{changes} s", changes = changes.table));
        for (_, values, kind) in versions.updates(&SOURCE) {
            statement.update(Sql::all([is_change.clone(), kind]), &values);
        }
        if let Some(missing) = &missing {
            let is_missing = statement.find(missing);
            statement.update(is_missing, &closing);
        }
        statement.insert(&surrogate_key.number(added));
        statement.plan(&mut plan, &missing.map_or(comparison.nulls.clone(), |_| Sql::all([])));
        return Ok(plan);
    }
    if let Some(missing) = missing {
        let close = Task::execute("Close missing keys", mapping.update(&closing, &missing.condition()));
        plan.apply(Removal::if_any(close.count(Counter::Updates)));
    }
    for (name, values, kind) in versions.updates("s") {
        let update = mapping.update_from(&changes.table, &values, &Sql::all([changes.finds_row.clone(), kind]));
        plan.apply(Task::execute(name, update).count(Counter::Updates));
    }
    plan.apply(surrogate_key.insert("Insert versions", added, &mapping.target));
    Ok(plan)
}

/// A task's name, the values that it sets, and the condition that a change is of its kind.
type Update = (&'static str, Vec<(Column, Sql)>, Sql);

struct Versions<'a> {
    comparison: &'a Comparison<'a>,
    history: &'a History,
    roles: &'a Roles,
    /// The columns whose change adds a version.
    tracked: &'a [Column],
}

impl Versions<'_> {
    /// In the table of changes: 1 if the row adds a version, and 0 if it only overwrites.
    fn adds() -> Column {
        Column::new("eltra_adds", Type::SmallInt)
    }

    /// There too: when the change takes effect.
    fn moment(&self) -> Column {
        Column { name: "eltra_moment".into(), ..self.history.start.clone() }
    }

    fn find_changes(&self, plan: &mut Plan) -> Result<Changes> {
        let Self { comparison: Comparison { mapping, intake, .. }, history, roles, tracked } = self;
        let differs = mapping.technology.differ(tracked, "t", "s");
        let more = vec![
            (Self::adds(), sql!("case when {new} or {differs} then 1 else 0 end", new = Changes::is_new("t"), differs)),
            (self.moment(), latest(&history.start.of("t"), &history.effective)),
        ];
        let changes = self.comparison.changes(plan, history.is_current(), &roles.compared, more)?;
        let twice = Failure::new(format!("`{}` has several current versions for the key {{row}}", mapping.target.name));
        let doubled = duplicated_keys(mapping, &intake.key, &changes.table.to_sql());
        plan.apply(Task::assert_none("Check current versions", doubled, twice.with_fix("close all but one")));
        Ok(changes)
    }

    /// They overwrite or close each current version that has changed.
    fn updates(&self, change: &(impl Row + ?Sized)) -> Vec<Update> {
        let (roles, overwritten) = (self.roles, without(&self.roles.compared, &[self.tracked]));
        let given = |column: &Column| (column.clone(), change.value(column));
        let update = |name, mut values: Vec<(Column, Sql)>, adds: u64| {
            values.extend(roles.update_only.iter().map(given));
            (name, values, sql!("{kind} = {adds}", kind = change.value(&Self::adds()), adds = Value::from(adds)))
        };
        let values = overwritten.iter().chain(&roles.not_compared).map(given).collect();
        let overwrite = (!overwritten.is_empty()).then(|| update("Overwrite current versions", values, 0));
        let close = update("Close changed versions", self.history.closing(change.value(&self.moment())), 1);
        overwrite.into_iter().chain([close]).collect()
    }

    /// When each new version starts, and the rows to make them from. A key that returns starts no earlier than it left.
    fn added(&self, changes: &Changes) -> (Sql, Sql) {
        let (Comparison { mapping, intake, .. }, history) = (self.comparison, self.history);
        let forms: Vec<Sql> =
            intake.key.iter().map(|column| mapping.technology.comparable(column, column.of("t"))).collect();
        let left = Column { name: "eltra_left".into(), ..history.end.clone() };
        let mut values: Vec<(Column, Sql)> = intake.key.iter().cloned().zip(forms.clone()).collect();
        values.push((left.clone(), sql!("max({end})", end = history.end.of("t"))));
        let closed = sql!(
            "{target} t where {closed} group by {forms}",
            target = mapping.target,
            closed = history.is_closed(),
            forms
        );
        let from = sql!(
            "{changes} s\nleft join ({past}) p on {same}\nwhere {adds} = 1",
            changes = changes.table,
            past = Flow::select(values, &closed).query.unwrap_or_default(),
            same = self.comparison.same_key("p"),
            adds = Self::adds().of("s"),
        );
        let (moment, left) = (self.moment().of("s"), left.of("p"));
        let first = history.start_value.as_ref().unwrap_or(&moment);
        let start = sql!(
            "case when not ({new}) then {moment} when {left} is null then {first} else {returned} end",
            new = Changes::is_new("s"),
            moment,
            left,
            first,
            returned = latest(&left, &moment),
        );
        (start, from)
    }
}
