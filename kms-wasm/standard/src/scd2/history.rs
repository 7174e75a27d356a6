//! The columns and the times that say when each version holds.

use eltra_plugin::named;
use eltra_plugin::prelude::*;
use eltra_plugin::sql::{Assignment, Name};

use crate::intake::Intake;
use crate::options::names;

const DATE_LENGTH: usize = "2024-01-31".len();
const SECONDS_LENGTH: usize = "2024-01-31 10:00:00".len();

pub(super) struct History {
    pub(super) start: Column,
    pub(super) end: Column,
    /// Without one, a version is current while its end is open.
    flag: Option<Column>,
    pub(super) effective_column: Option<Column>,
    /// When the change in the row `s` takes effect.
    pub(super) effective: Sql,
    /// When a change takes effect that has no row.
    pub(super) now: Sql,
    pub(super) start_value: Option<Sql>,
    end_value: Sql,
}

/// The later of two moments, or the second where the first is NULL.
pub(super) fn latest(one: &Sql, other: &Sql) -> Sql {
    sql!("case when {one} > {other} then {one} else {other} end", one, other)
}

impl History {
    /// Also gives a target that is being made from the SELECT these columns.
    pub(super) fn of(mapping: &mut Mapping) -> Result<Self> {
        let effective_column = Vec::from_iter(mapping.options.text("effective_column").map(String::from));
        let effective_column = named(&mapping.flow.columns, &effective_column, "effective_column")?.pop();
        let start = required(mapping, "start", "valid_from")?;
        let (end, flag) =
            (required(mapping, "end", "valid_to")?, column(mapping, "current_flag", "is_current", Type::Boolean)?);
        let is_given = |column: &&Column| {
            Column::find(&column.name, &mapping.flow.columns)
                .is_some_and(|given| Some(given) != effective_column.as_ref())
        };
        if let Some(given) = [&start, &end].into_iter().chain(&flag).find(is_given) {
            let failure = Failure::new(format!("the SELECT gives `{}`, which is Eltra's to fill", given.name));
            return Err(
                failure.with_fix("leave it out; if it says when the change took effect, name it in `effective_column`")
            );
        }

        let option = |name: &str, column: &Column| {
            let written = mapping.options.value(name).map(Value::to_string).filter(|text| !text.is_empty());
            written.map(|text| moment(&text, column, name).map(|value| value.to_sql())).transpose()
        };
        let now = option("effective", &start)?.unwrap_or_else(|| cut(&mapping.now, start.ty).to_sql());
        let effective = effective_column.as_ref().map_or(now.clone(), |source| {
            Assignment { technology: &mapping.technology, column: &start, value: source.of("s"), source }.exact()
        });
        let (start_value, end_value) =
            (option("start_value", &start)?, option("end_value", &end)?.unwrap_or(Value::Null.to_sql()));
        Ok(Self { start, end, flag, effective_column, effective, now, start_value, end_value })
    }

    pub(super) fn is_current(&self) -> Sql {
        match &self.flag {
            Some(flag) => sql!("{flag} = {yes}", flag = flag.of("t"), yes = truth(flag, true)),
            None => sql!("({end} is null or {end} >= {open})", end = self.end.of("t"), open = self.end_value),
        }
    }

    pub(super) fn is_closed(&self) -> Sql {
        sql!("case when {current} then 0 else 1 end = 1", current = self.is_current())
    }

    pub(super) fn opening(&self, start: Sql) -> Vec<(Column, Sql)> {
        let mut values = vec![(self.start.clone(), start)];
        values.extend((self.end_value != Value::Null.to_sql()).then(|| (self.end.clone(), self.end_value.clone())));
        values.extend(self.flag.iter().map(|flag| (flag.clone(), truth(flag, true))));
        values
    }

    pub(super) fn closing(&self, end: Sql) -> Vec<(Column, Sql)> {
        [(self.end.clone(), end)]
            .into_iter()
            .chain(self.flag.iter().map(|flag| (flag.clone(), truth(flag, false))))
            .collect()
    }

    /// A version that is flagged `Y` would be taken for a closed one.
    pub(super) fn refuse_odd_flags(&self, target: &Table) -> Option<Task> {
        let flag = self.flag.as_ref().filter(|flag| flag.ty != Type::Boolean)?;
        let (yes, no) = (truth(flag, true), truth(flag, false));
        let odd = sql!("select {flag} from {target} where {flag} not in ({yes}, {no})", flag, target, yes, no);
        let failure = Failure::new(format!("`{}` has a version with {{row}}, and a flag must be 1 or 0", target.name));
        Some(Task::assert_none("Check the flags", odd, failure.in_option("current_flag")))
    }

    pub(super) fn refuse_undated(&self, intake: &Intake<'_>) -> Option<Task> {
        let column = self.effective_column.as_ref()?;
        let undated =
            sql!("select {key} from {rows} s where {column} is null", key = intake.key, rows = intake.passed(), column);
        let failure =
            Failure::new(format!("`{}` is NULL for the key {{row}}, so its version has no start", column.name));
        Some(Task::assert_none("Check for undated rows", undated, failure.in_option("effective_column")))
    }
}

/// `None` only if the option is not set, and the target has no column of the `usual` name.
fn column(mapping: &mut Mapping, option: &str, usual: &str, ty: Type) -> Result<Option<Column>> {
    let Mapping { options, target, technology, .. } = mapping;
    let name = options.text(option).unwrap_or(usual);
    if mapping.target_is_open {
        target.columns.retain(|column| !Name::unquoted(name).matches(&column.name));
        target.columns.push(Column::new(technology.fold(&Name::unquoted(name)), ty));
    }
    match Column::find(name, &target.columns) {
        None if options.text(option).is_some() => Err(missing(target, name, option)),
        found => Ok(found.cloned()),
    }
}

fn required(mapping: &mut Mapping, option: &str, usual: &str) -> Result<Column> {
    column(mapping, option, usual, Type::TIMESTAMP)?.ok_or_else(|| missing(&mapping.target, usual, option))
}

fn missing(target: &Table, name: &str, option: &str) -> Failure {
    let fix = format!("set `{option}` to one of: {}", names(&target.columns).join(", "));
    Failure::new(format!("`{}` has no column `{name}`", target.name)).in_option(option).with_fix(fix)
}

fn truth(flag: &Column, truth: bool) -> Sql {
    match flag.ty {
        Type::Boolean => Value::Boolean(truth),
        Type::Text { .. } => Value::Text(u8::from(truth).to_string()),
        _ => Value::from(u64::from(truth)),
    }
    .to_sql()
}

/// An option's date or timestamp, as a value that the column holds exactly.
fn moment(written: &str, column: &Column, option: &str) -> Result<Value> {
    const MIDNIGHT: &str = "0000-00-00 00:00:00";
    let text = written.trim().trim_end_matches('Z').replacen('T', " ", 1);
    let text = [&text, MIDNIGHT.get(text.len()..).unwrap_or_default()].concat();
    let shape: String = text.chars().map(|letter| if letter.is_ascii_digit() { '0' } else { letter }).collect();
    let fraction = shape.strip_prefix(MIDNIGHT).filter(|_| written.len() >= DATE_LENGTH);
    if !fraction.is_some_and(|fraction| fraction.is_empty() || fraction.trim_end_matches('0') == ".") {
        let message = format!("`{option}` must be a date, or a timestamp in UTC such as 2024-01-31 10:00:00");
        return Err(Failure::new(message).in_option(option));
    }
    let value = cut(&text, column.ty);
    if text[value.to_string().len()..].contains(|digit: char| ('1'..='9').contains(&digit)) {
        let message = format!("`{option}` is finer than `{}`, which is a {}", column.name, column.ty);
        return Err(Failure::new(message).in_option(option));
    }
    Ok(value)
}

/// As much of a timestamp as the type holds. An engine might round it up.
fn cut(timestamp: &str, ty: Type) -> Value {
    let start = |length: usize| timestamp.get(..length).unwrap_or(timestamp);
    if ty == Type::Date {
        return Value::Date(start(DATE_LENGTH).into());
    }
    let kept = start(SECONDS_LENGTH + 1 + usize::from(ty.precision().unwrap_or(Type::MICROSECONDS)));
    Value::Timestamp(if kept.contains('.') { kept.trim_end_matches('0').trim_end_matches('.') } else { kept }.into())
}
