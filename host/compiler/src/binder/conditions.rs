//! Finds what a WHERE or an ON asks of each table that stands beside it.
//!
//! A comparison fails for a row of NULLs, so it holds of its table even under an outer join: a row that it takes away
//! leaves NULLs, which fail too. IS NULL does not, and counts only for a table that no join makes optional.

use std::ops::Range;

use eltra_project::{Kind, Tokens};
use eltra_sql::{Fragment, Number, Value};
use sqlparser::ast::{self, BinaryOperator, DataType, Expr};

use super::Binder;
use super::expression::reference;
use crate::{Comparison, Filter};

/// Engines limit how many conditions one may be made of.
const MOST_PARTS: usize = 100;

impl Binder<'_> {
    /// `condition` holds for whatever rows of these items reach the result.
    pub(super) fn note_condition(&mut self, condition: &Expr, items: Range<usize>, allows_null: bool) {
        for position in items {
            let item = &self.scope().items[position];
            let (mention, allows_null) = (item.mention, allows_null && !item.optional);
            if let Some(mention) = mention {
                let filter = Subject { binder: self, item: position, allows_null }.filter(condition);
                self.filters[mention].extend(filter);
            }
        }
    }
}

struct Subject<'b, 'a> {
    binder: &'b Binder<'a>,
    item: usize,
    allows_null: bool,
}

impl Subject<'_, '_> {
    fn filter(&self, condition: &Expr) -> Option<Filter> {
        use BinaryOperator::*;
        match condition {
            Expr::Nested(inner) => self.filter(inner),
            Expr::BinaryOp { op: And, .. } => {
                let known: Vec<Filter> =
                    parts(condition, &And).into_iter().filter_map(|part| self.filter(part)).take(MOST_PARTS).collect();
                (!known.is_empty()).then_some(Filter::All(known))
            }
            Expr::BinaryOp { op: Or, .. } => {
                let parts = Some(parts(condition, &Or)).filter(|parts| parts.len() <= MOST_PARTS)?;
                parts.into_iter().map(|part| self.filter(part)).collect::<Option<_>>().map(Filter::Any)
            }
            Expr::BinaryOp { left, op, right } => {
                let comparison = match op {
                    Eq => Comparison::In,
                    NotEq => Comparison::NotIn,
                    Lt => Comparison::Less,
                    LtEq => Comparison::AtMost,
                    Gt => Comparison::Greater,
                    GtEq => Comparison::AtLeast,
                    _ => return None,
                };
                self.compare(left, comparison, [&**right])
                    .or_else(|| self.compare(right, comparison.mirrored(), [&**left]))
            }
            Expr::In { expr, target: ast::InTarget::List(list), negated, .. } if !list.is_empty() => {
                self.compare(expr, if *negated { Comparison::NotIn } else { Comparison::In }, list)
            }
            Expr::Between { expr, negated: false, low, high } => {
                let bounds = [(Comparison::AtLeast, low), (Comparison::AtMost, high)];
                let known: Vec<Filter> =
                    bounds.into_iter().filter_map(|(side, bound)| self.compare(expr, side, [&**bound])).collect();
                (!known.is_empty()).then_some(Filter::All(known))
            }
            Expr::IsNull(operand) if self.allows_null => {
                Some(Filter::Null { column: self.column(operand)?, is_null: true })
            }
            Expr::IsNotNull(operand) => Some(Filter::Null { column: self.column(operand)?, is_null: false }),
            _ => None,
        }
    }

    fn compare<'e>(
        &self,
        column: &Expr,
        comparison: Comparison,
        operands: impl IntoIterator<Item = &'e Expr>,
    ) -> Option<Filter> {
        let column = self.column(column)?;
        let operands = operands.into_iter().map(|operand| self.constant(operand)).collect::<Option<_>>()?;
        Some(Filter::Compare { column, comparison, operands })
    }

    fn column(&self, expression: &Expr) -> Option<usize> {
        let (scope, names) = (self.binder.scopes.last()?, self.binder.names(reference(expression)?));
        let (name, qualifier) = names.split_last()?;
        let own = &scope.items[self.item];
        let places = match qualifier {
            [] => scope.find(name, 0..scope.items.len()),
            _ if std::ptr::eq(scope.item(qualifier)?, own) => {
                own.shape.find(name).into_iter().map(|at| (self.item, at)).collect()
            }
            _ => return None,
        };
        let [place @ (item, _)] = places.as_slice() else { return None };
        // The joint column of a USING join may have either table's value.
        let [origin] = scope.field(*place).output.origins.as_slice() else { return None };
        (*item == self.item && !matches!(expression, Expr::Function(_))).then_some(origin.column)
    }

    fn constant(&self, operand: &Expr) -> Option<Fragment> {
        let token = |value: &ast::ValueWithSpan| Some(&self.binder.query.tokens.list[Tokens::index(value.span)?]);
        // A string's own text may differ from what was lexed, where it holds a variable's name.
        let text = |value: &ast::ValueWithSpan| match (&value.value, &token(value)?.fragment) {
            (ast::Value::SingleQuotedString(text), Fragment::Code(code))
                if *code == format!("'{}'", text.replace('\'', "''")) =>
            {
                Some(text.clone())
            }
            _ => None,
        };
        Some(Fragment::Value(match operand {
            Expr::Nested(inner) => return self.constant(inner),
            Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr } => match self.constant(expr)? {
                Fragment::Value(Value::Number(number)) => {
                    Value::Number(Number::parse(&format!("-{}", number.as_str()))?)
                }
                _ => return None,
            },
            Expr::Value(value) => match (&value.value, &token(value)?.fragment) {
                (_, variable @ Fragment::Variable(_)) => return Some(variable.clone()),
                (ast::Value::Number(digits, _), _) => Value::Number(Number::parse(digits)?),
                _ => Value::Text(text(value)?),
            },
            Expr::TypedString(typed) if typed.data_type == DataType::Date => {
                Kind::Date.parse(&text(&typed.value)?).ok()?
            }
            Expr::TypedString(typed) if typed.data_type == DataType::Timestamp(None, ast::TimezoneInfo::None) => {
                Kind::Timestamp.parse(&text(&typed.value)?).ok()?
            }
            _ => return None,
        }))
    }
}

/// A long chain leans left, and is walked without recursion.
fn parts<'e>(mut chain: &'e Expr, operator: &BinaryOperator) -> Vec<&'e Expr> {
    let mut parts = Vec::new();
    while let Expr::BinaryOp { left, op, right } = chain
        && op == operator
    {
        parts.push(&**right);
        chain = left;
    }
    parts.push(chain);
    parts.reverse();
    parts
}
