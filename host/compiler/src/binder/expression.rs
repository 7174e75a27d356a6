//! Binds the names inside expressions, and notes what their use suggests of a column's type.

use std::ops::{ControlFlow, Range};

use eltra_project::{Kind, Located, Token, Tokens};
use eltra_sql::{Name, Sql};
use sqlparser::ast::{self, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Visit, Visitor};

use super::Binder;
use super::scope::{Field, Item};
use crate::binding::Edit;
use crate::query::tokens_of;
use crate::{Expects, Origin, Output, Use};

/// Common functions that read no table. To leave one out costs only a work table.
const SELF_CONTAINED: &str = "abs avg ceiling char_length coalesce concat concat_ws count current_date current_timestamp \
    date date_part date_trunc datetime dense_rank first_value greatest group_concat ifnull initcap instr lag last_value \
    lead least left length lower lpad ltrim max md5 min mod now nullif power rank regexp_replace replace right round \
    row_number rpad rtrim sign split_part sqrt strftime string_agg substr sum to_char to_date to_timestamp trunc upper";

impl Binder<'_> {
    /// Binds everything in a part of the tree as an input to some computation.
    pub(super) fn compute(&mut self, node: &impl Visit) {
        let _ = node.visit(&mut Walk { binder: self, depth: 0 });
    }

    /// In ORDER BY, a bare name means a result before it means a source's column, and a number is a position.
    pub(super) fn order_key(&mut self, key: &Expr) {
        let results = self.scope().results.clone();
        let found = match key {
            Expr::Identifier(ident) => results.find(&self.name(ident)).first().copied(),
            Expr::Value(position) => {
                position.to_string().parse::<usize>().ok().and_then(|position| position.checked_sub(1))
            }
            _ => None,
        };
        let Some(field) = found.and_then(|position| results.fields.get(position)) else { return self.compute(key) };
        self.binding.note_use(&field.output.origins, Use::Computed);
        if let Some(tokens) = reference(key) {
            self.respell(tokens, &field.spelling);
        }
    }

    /// Binds `expression` if it is no more than a column's name.
    pub(super) fn column(&mut self, expression: &Expr, how: Use) -> Option<Field> {
        let tokens = reference(expression)?;
        let (names, last) = (self.names(tokens.clone()), tokens.end - 1..tokens.end);
        let (name, qualifier) = names.split_last()?;
        if !qualifier.is_empty() && self.qualifier(tokens.start..tokens.end - 2).is_none() {
            return None;
        }
        let fields = self.fields(&names);
        fields.iter().for_each(|field| self.binding.note_use(&field.output.origins, how));
        let [field] = fields.as_slice() else {
            if fields.is_empty() && !matches!(expression, Expr::Function(_)) {
                self.not_a_column(name, qualifier, last);
            }
            return None;
        };
        let span = Some(self.query.tokens.span_at(last.start).clone());
        self.respell(last, &field.spelling);
        let output = Output { name: Some(name.clone()), span, ..field.output.clone() };
        Some(Field { output, spelling: field.spelling.clone(), ..Field::default() })
    }

    /// Binds the `emp` or `files.emp` before a column's name or a star.
    pub(super) fn qualifier(&mut self, tokens: Range<usize>) -> Option<Item> {
        let item = self.item(&self.names(tokens.clone()))?.clone();
        self.respell(tokens, &item.spelling);
        Some(item)
    }

    fn item(&self, qualifier: &[Name]) -> Option<&Item> {
        self.scopes.iter().rev().find_map(|scope| scope.item(qualifier))
    }

    /// What a dotted name means: one field, unless it is unknown or ambiguous.
    fn fields(&self, names: &[Name]) -> Vec<Field> {
        let in_shape = |shape: &super::scope::Shape, name| {
            shape.find(name).into_iter().map(|at| shape.fields[at].clone()).collect()
        };
        match names {
            [] => Vec::new(),
            [name] => {
                let in_scopes = self.scopes.iter().rev().map(|scope| match scope.find(name, 0..scope.items.len()) {
                    places if places.is_empty() => in_shape(&scope.results, name),
                    places => places.into_iter().map(|place| scope.field(place).clone()).collect(),
                });
                in_scopes.into_iter().find(|fields: &Vec<Field>| !fields.is_empty()).unwrap_or_default()
            }
            [qualifier @ .., name] => self.item(qualifier).map(|item| in_shape(&item.shape, name)).unwrap_or_default(),
        }
    }

    /// It may name a whole row, or be a slip.
    fn not_a_column(&mut self, name: &Name, qualifier: &[Name], token: Range<usize>) {
        if qualifier.is_empty()
            && let Some(item) = self.qualifier(token.clone())
        {
            return self.use_whole(&item.shape);
        }
        let items: Vec<&Item> = match self.item(qualifier) {
            Some(item) => vec![item],
            None => self.scopes.iter().flat_map(|scope| &scope.items).collect(),
        };
        if !items.iter().any(|item| item.shape.open) {
            let fields = items.iter().flat_map(|item| &item.shape.fields).filter(|field| !field.hidden);
            let name = Located { value: name.clone(), span: self.query.tokens.span_at(token.start).clone() };
            self.binding.unresolved.push((name, fields.map(|field| field.name().into()).collect()));
        }
    }

    fn respell(&mut self, tokens: Range<usize>, spelling: &str) {
        self.binding.edit(tokens, Edit::Text(Sql::name(spelling)));
    }

    pub(super) fn names(&self, tokens: Range<usize>) -> Vec<Name> {
        self.query.tokens.list[tokens].iter().filter_map(Token::name).collect()
    }

    fn function(&mut self, function: &ast::Function) {
        let name = function.name.to_string().to_lowercase();
        self.binding.calls_unknown_function |= !SELF_CONTAINED.split_whitespace().any(|known| known == name);
        let FunctionArguments::List(list) = &function.args else { return };
        for argument in &list.args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(operand))
                    if matches!(&*name, "sum" | "total" | "avg" | "round" | "abs") =>
                {
                    self.expect(operand, Some(Expects::Number));
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(operand)) if matches!(&*name, "coalesce" | "nullif") => {
                    if let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(last))) = list.args.last() {
                        self.compare(operand, last);
                    }
                }
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table)) => {
                    let item = tokens_of(table).and_then(|tokens| self.qualifier(tokens));
                    self.use_whole(&item.unwrap_or_default().shape);
                }
                _ => {}
            }
        }
    }

    fn operation(&mut self, expression: &Expr) {
        use BinaryOperator::*;
        match expression {
            Expr::BinaryOp { left, op: Multiply | Divide | Modulo, right } => {
                [left, right].into_iter().for_each(|operand| self.expect(operand, Some(Expects::Number)));
            }
            Expr::BinaryOp { left, op: Eq | NotEq | Lt | LtEq | Gt | GtEq | Plus | Minus, right }
            | Expr::Between { expr: left, low: right, .. } => self.compare(left, right),
            Expr::In { expr, target: ast::InTarget::List(list), .. } => {
                list.iter().take(1).for_each(|first| self.compare(expr, first))
            }
            Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr } => self.expect(expr, Some(Expects::Number)),
            Expr::Like { expr, .. } | Expr::ILike { expr, .. } => self.expect(expr, Some(Expects::Text)),
            Expr::Extract { expr, .. } => self.expect(expr, Some(Expects::Moment)),
            Expr::Function(function) => self.function(function),
            _ => {}
        }
    }

    fn compare(&mut self, left: &Expr, right: &Expr) {
        self.link(&self.origins(left), &self.origins(right));
        for (inner, outer) in [(left, right), (right, left)] {
            if self.is_outer(outer) && !self.is_outer(inner) {
                self.binding.probed.extend(self.origins(inner));
            }
        }
        self.expect(left, self.suggested_by(right));
        self.expect(right, self.suggested_by(left));
    }

    /// Whether it is a column of a query that encloses this one.
    fn is_outer(&self, operand: &Expr) -> bool {
        let (Some(scope), Some(tokens)) = (self.scopes.last(), reference(operand)) else { return false };
        let names = self.names(tokens);
        let is_inner = match names.as_slice() {
            [name] => !scope.find(name, 0..scope.items.len()).is_empty() || !scope.results.find(name).is_empty(),
            [qualifier @ .., _] => scope.item(qualifier).is_some(),
            [] => true,
        };
        !is_inner && !self.fields(&names).is_empty()
    }

    fn suggested_by(&self, operand: &Expr) -> Option<Expects> {
        let value = match operand {
            Expr::Value(value) => value,
            Expr::TypedString(_) | Expr::Interval(_) => return Some(Expects::Moment),
            _ => return None,
        };
        match (&value.value, Tokens::index(value.span).and_then(|index| self.query.tokens.list[index].variable)) {
            (ast::Value::Number(..), _) | (_, Some(Kind::Number)) => Some(Expects::Number),
            (_, Some(Kind::Date | Kind::Timestamp)) => Some(Expects::Moment),
            // In quotes, digits may still mean a number or a date.
            (ast::Value::SingleQuotedString(text), None) if text.starts_with(char::is_alphabetic) => {
                Some(Expects::Text)
            }
            _ => None,
        }
    }

    fn expect(&mut self, operand: &Expr, expects: Option<Expects>) {
        let origins = self.origins(operand);
        self.binding
            .expects
            .extend(expects.into_iter().flat_map(|expects| origins.iter().map(move |origin| (*origin, expects))));
    }

    fn origins(&self, expression: &Expr) -> Vec<Origin> {
        let fields = reference(expression).map(|tokens| self.fields(&self.names(tokens))).unwrap_or_default();
        fields.into_iter().flat_map(|field| field.output.origins).collect()
    }
}

/// The tokens of an expression that is only a name. A column called `user` parses as a function with no brackets.
pub(super) fn reference(expression: &Expr) -> Option<Range<usize>> {
    let range =
        |parts: &[ast::Ident]| Some(Tokens::index(parts.first()?.span)?..Tokens::index(parts.last()?.span)? + 1);
    match expression {
        Expr::Nested(inner) => reference(inner),
        Expr::Identifier(ident) => range(std::slice::from_ref(ident)),
        Expr::CompoundIdentifier(parts) => range(parts),
        Expr::Function(ast::Function { name, args: FunctionArguments::None, .. }) => tokens_of(name),
        _ => None,
    }
}

/// Visits the expressions of one scope. A sub-query is bound as a whole, and what is inside it is then passed over.
struct Walk<'b, 'a> {
    binder: &'b mut Binder<'a>,
    depth: usize,
}

impl Visitor for Walk<'_, '_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        if self.depth == 0 {
            // Its own conditions only choose rows.
            let mut inputs = std::mem::take(&mut self.binder.inputs);
            for Field { output, .. } in self.binder.query(query).fields {
                self.binder.binding.note_use(&output.origins, Use::Computed);
                inputs.extend(output.origins.into_iter().chain(output.inputs));
            }
            self.binder.inputs = inputs;
        }
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _query: &ast::Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        if self.depth == 0 {
            match self.binder.column(expression, Use::Computed) {
                Some(Field { output, .. }) => {
                    self.binder.inputs.extend(output.origins.into_iter().chain(output.inputs))
                }
                None => self.binder.operation(expression),
            }
        }
        ControlFlow::Continue(())
    }
}
