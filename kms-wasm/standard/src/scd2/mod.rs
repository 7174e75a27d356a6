//! IKM `scd2`: a slowly changing dimension of type 2.
//!
//! A row is compared with its key's current version alone. A version ends when the next starts, and never before its
//! own start, so the versions of a key never overlap.

mod history;

use eltra_plugin::prelude::*;

use self::history::{History, latest};
use crate::changes::{self, Changes, Comparison, Roles, from_source};
use crate::duplicates::duplicated_keys;
use crate::intake::{self, Intake};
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

    let (start, from) = if mapping.target_exists {
        let comparison = Comparison::plan(&mut plan, mapping, &intake);
        history.refuse_odd_flags(&mapping.target).into_iter().for_each(|task| plan.apply(task));
        if let Some((removal, gave_none)) = removal {
            let missing = removal.only(comparison.is_missing()).guarded(&mut plan, gave_none)?;
            plan.apply(close_missing(mapping, &history, &missing));
        }
        let versions = Versions { comparison: &comparison, history: &history };
        let changes = versions.change_current(&mut plan, &roles, &tracked)?;
        versions.added(&changes)
    } else {
        (history.start_value.clone().unwrap_or(history.effective.clone()), sql!("{rows} s", rows = intake.passed()))
    };
    let values = [from_source(&roles.inserted), history.opening(start)].concat();
    plan.apply(surrogate_key.insert("Insert versions", Flow::select(values, &from), &mapping.target));
    Ok(plan)
}

fn close_missing(mapping: &Mapping, history: &History, missing: &Removal<'_>) -> Task {
    let values = history.closing(latest(&history.start.of("t"), &history.now));
    let assignments = Sql::join(", ", values.iter().map(|(column, value)| sql!("{column} = {value}", column, value)));
    let target = &mapping.target;
    let update =
        sql!("update {target} as t\nset {assignments}\nwhere {gone}", target, assignments, gone = missing.condition());
    Removal::if_any(Task::execute("Close missing keys", target.counted(update)).count(Counter::Updates))
}

struct Versions<'a> {
    comparison: &'a Comparison<'a>,
    history: &'a History,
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

    /// Overwrites or closes each current version that has changed. A change in `tracked` closes it.
    fn change_current(&self, plan: &mut Plan, roles: &Roles, tracked: &[Column]) -> Result<Changes> {
        let (Comparison { mapping, intake, .. }, history) = (self.comparison, self.history);
        let overwritten = without(&roles.compared, &[tracked]);
        let differs = mapping.technology.differ(tracked, "t", "s");
        let more = vec![
            (Self::adds(), sql!("case when {new} or {differs} then 1 else 0 end", new = Changes::is_new("t"), differs)),
            (self.moment(), latest(&history.start.of("t"), &history.effective)),
        ];
        let changes = self.comparison.changes(plan, history.is_current(), &roles.compared, more)?;
        let twice = Failure::new(format!("`{}` has several current versions for the key {{row}}", mapping.target.name));
        let doubled = duplicated_keys(mapping, &intake.key, &changes.table.to_sql());
        plan.apply(Task::assert_none("Check current versions", doubled, twice.with_fix("close all but one")));

        let mut update = |name: &str, values: Vec<(Column, Sql)>, adds: u64| {
            let kind = sql!("{column} = {adds}", column = Self::adds().of("s"), adds = Value::from(adds));
            let values = [values, from_source(&roles.update_only)].concat();
            let update = mapping.update_from(&changes.table, &values, &Sql::all([changes.finds_row.clone(), kind]));
            plan.apply(Task::execute(name, update).count(Counter::Updates));
        };
        if !overwritten.is_empty() {
            update("Overwrite current versions", from_source(overwritten.iter().chain(&roles.not_compared)), 0);
        }
        update("Close changed versions", history.closing(self.moment().of("s")), 1);
        Ok(changes)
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
