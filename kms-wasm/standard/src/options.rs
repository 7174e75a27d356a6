//! Reads the options that name columns or set limits.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::Number;

pub(crate) fn columns_option(name: &str, description: &str) -> OptionSpec {
    OptionSpec::new(name, OptionKind::Columns, description)
}

pub(crate) fn text_option(name: &str, description: &str) -> OptionSpec {
    OptionSpec::new(name, OptionKind::Text, description)
}

pub(crate) fn names(columns: &[Column]) -> Vec<&str> {
    columns.iter().map(|column| column.name.as_str()).collect()
}

pub(crate) fn without(columns: &[Column], others: &[&[Column]]) -> Vec<Column> {
    let is_other = |column: &Column| others.iter().any(|others| names(others).contains(&column.name.as_str()));
    columns.iter().filter(|column| !is_other(column)).cloned().collect()
}

/// The columns that an option lists.
pub(crate) fn listed(mapping: &Mapping, option: &str) -> Result<Vec<Column>> {
    mapping.flow.columns_named(mapping.options.names(option), option)
}

/// Fails the mapping if `count` is above an option such as `100` or `"5%"`, which is a share of what `total` counts.
pub(crate) fn limit(mapping: &Mapping, option: &str, count: &Sql, total: &Sql, what: &str) -> Result<Option<Task>> {
    let Some(written) = mapping.options.value(option).map(Value::to_string) else { return Ok(None) };
    let share = written.trim().strip_suffix('%');
    let number = Number::parse(share.unwrap_or(&written).trim()).filter(|number| !number.as_str().starts_with('-'));
    let malformed = || Failure::new(format!("`{option}` must be a count, or a share such as \"5%\"")).in_option(option);
    let most = Value::Number(number.ok_or_else(malformed)?);
    let exceeded = match share {
        Some(_) => sql!("100.0 * {count} > {most} * ({total})", count, most, total),
        None => sql!("{count} > {most}", count, most),
    };
    let failure = Failure::new(format!("more rows {what} than the {written} that `{option}` allows: {{row}}"));
    Ok(Some(fail_if(&format!("Check {option}"), &exceeded, count, failure.in_option(option))))
}

/// In the failure's message, `{row}` shows the `count`.
pub(crate) fn fail_if(name: &str, condition: &Sql, count: &Sql, failure: Failure) -> Task {
    let found = sql!(
        "select {count} as {label} from (select 1 as one) one where {condition}",
        count,
        label = Sql::name("rows"),
        condition
    );
    Task::assert_none(name, found, failure)
}
