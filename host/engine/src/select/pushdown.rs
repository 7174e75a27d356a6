//! Writes a filter for a source's own server, as far as that is sure to keep every row that the staging engine would.
//!
//! The SELECT keeps its own conditions, so a filter that lets too many rows through does no harm.

use eltra_compiler::{Comparison, Filter};
use eltra_project::{Kind, Variables};
use eltra_sql::{Column, Fragment, Sql, Technology, Type, Value, fact, sql};

use super::Source;

/// A longer number may be rounded by an engine that reads it as a double.
const MOST_DIGITS: usize = f64::DIGITS as usize;
const LONGEST_TIMESTAMP: usize = "2024-01-31 10:00:00.123456".len();

pub(super) fn condition(filter: &Filter, source: &Source, staging: &Technology, variables: &Variables) -> Option<Sql> {
    let technology = source.link.technology();
    technology
        .runs_sql()
        .then(|| Pushing { columns: &source.table.columns, technology, staging, variables }.condition(filter))?
}

struct Pushing<'a> {
    columns: &'a [Column],
    technology: &'a Technology,
    staging: &'a Technology,
    variables: &'a Variables,
}

impl Pushing<'_> {
    fn condition(&self, filter: &Filter) -> Option<Sql> {
        match filter {
            Filter::All(parts) => {
                let known: Vec<Sql> = parts.iter().filter_map(|part| self.condition(part)).collect();
                (!known.is_empty()).then(|| Sql::all(known))
            }
            Filter::Any(parts) => {
                parts.iter().map(|part| self.condition(part)).collect::<Option<Vec<_>>>().map(Sql::any)
            }
            Filter::Null { column, is_null } => {
                // A value of several fields can be neither.
                let column = Some(&self.columns[*column]).filter(|column| column.ty != Type::Other)?;
                Some(if *is_null { sql!("{column} is null", column) } else { sql!("{column} is not null", column) })
            }
            Filter::Compare { column, comparison, operands } => {
                self.compare(&self.columns[*column], *comparison, operands)
            }
        }
    }

    fn compare(&self, column: &Column, mut comparison: Comparison, operands: &[Fragment]) -> Option<Sql> {
        // A column with a rule of its own for storing may have one for comparing too.
        if column.facts.has(fact::column::UNTYPED) || column.facts.has(fact::EXACT) {
            return None;
        }
        let values = operands.iter().map(|operand| self.value_for(column.ty, comparison, self.value(operand)?));
        let values: Vec<Value> = values.collect::<Option<_>>()?;
        // An engine that keeps them as text takes midnight to be later than its day.
        if column.ty != Type::Date && values.iter().any(|value| matches!(value, Value::Date(_))) {
            comparison = match comparison {
                Comparison::NotIn => return None,
                Comparison::Greater => Comparison::AtLeast,
                other => other,
            };
        }
        Some(match comparison {
            Comparison::In => sql!("{column} in ({values})", column, values),
            Comparison::NotIn => sql!("{column} not in ({values})", column, values),
            Comparison::Less => sql!("{column} < {values}", column, values),
            Comparison::AtMost => sql!("{column} <= {values}", column, values),
            Comparison::Greater => sql!("{column} > {values}", column, values),
            Comparison::AtLeast => sql!("{column} >= {values}", column, values),
        })
    }

    /// A secret reaches only the server that runs the SELECT.
    fn value(&self, operand: &Fragment) -> Option<Value> {
        match operand {
            Fragment::Value(value) => Some(value.clone()),
            Fragment::Variable(name) => self.variables.get(name).filter(|variable| !variable.secret)?.value.clone(),
            _ => None,
        }
    }

    /// The value as both engines would take it beside a column of this type, if they agree.
    fn value_for(&self, ty: Type, comparison: Comparison, value: Value) -> Option<Value> {
        match &value {
            Value::Number(number) if ty.is_integer() || ty.is_decimal() => {
                let digits = number.as_str().bytes().filter(u8::is_ascii_digit).count();
                (digits <= MOST_DIGITS).then_some(value)
            }
            // Equal characters are equal under every collation, and in every character set if they are ASCII.
            Value::Text(text) if ty.is_text() => {
                let is_exact = comparison == Comparison::In && self.staging.facts.has(fact::EXACT_TEXT_EQUALITY);
                (is_exact && text.is_ascii() && !text.contains('\0')).then_some(value)
            }
            // Where a moment is text, it may be spelt in several ways.
            Value::Text(text) | Value::Date(text) | Value::Timestamp(text)
                if ty.is_calendar()
                    && !self.technology.facts.has(fact::LOOSE_TYPES)
                    && text.len() <= LONGEST_TIMESTAMP =>
            {
                let kinds = if ty == Type::Date { &[Kind::Date][..] } else { &[Kind::Date, Kind::Timestamp] };
                kinds.iter().find_map(|kind| kind.parse(text).ok().filter(|moment| moment.to_string() == *text))
            }
            _ => None,
        }
    }
}
