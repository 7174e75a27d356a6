//! Walks a query's tree with SQL's rules of scope. This file has queries and SELECT lists, [`from`] has tables and
//! joins, [`expression`] has the names inside expressions, and [`conditions`] what a source could filter by.

mod conditions;
mod expression;
mod from;
mod scope;

use std::collections::{BTreeMap, BTreeSet};

use eltra_project::Tokens;
use eltra_sql::{Name, Number, Sql, Technology, ToSql, Value, fact, sql};
use sqlparser::ast::{self, Expr, Ident, SelectItem, SelectItemQualifiedWildcardKind as Qualifier, SetExpr};
use sqlparser::tokenizer::Token as Kind;

use self::scope::{Field, Scope, Shape};
use crate::binding::Edit;
use crate::query::tokens_of;
use crate::{Binding, Expects, Filter, Origin, Output, Query, Relation, Use};

/// `None` if the query holds something that the binder does not understand.
pub(crate) fn bind(query: &Query, tree: &ast::Query, catalog: &[Relation], technology: &Technology) -> Option<Binding> {
    let has_three_part_names =
        query.tokens.list.windows(3).any(|dots| dots[0].kind == Kind::Period && dots[2].kind == Kind::Period);
    let mut binder = Binder {
        query,
        catalog,
        technology,
        has_three_part_names,
        scopes: Vec::new(),
        common_tables: Vec::new(),
        read_common_tables: BTreeSet::new(),
        stars: Vec::new(),
        filters: vec![Vec::new(); query.mentions.len()],
        inputs: Vec::new(),
        bound_mentions: 0,
        understood: true,
        binding: Binding::default(),
    };
    let shape = binder.query(tree);
    binder.keep_hidden_columns_out_of_stars();
    let only_picks = binder.only_picks(tree, &shape);
    let (is_row_wise, filters) = (binder.is_row_wise(tree), binder.filters_by_source());
    let outputs = (!shape.open).then(|| shape.fields.into_iter().map(|field| field.output).collect());
    (binder.understood && binder.bound_mentions == query.mentions.len()).then_some(Binding {
        outputs,
        only_picks,
        is_row_wise,
        filters,
        ..binder.binding
    })
}

struct Binder<'a> {
    query: &'a Query,
    catalog: &'a [Relation],
    technology: &'a Technology,
    has_three_part_names: bool,
    /// The innermost is last.
    scopes: Vec<Scope>,
    common_tables: Vec<(String, Shape)>,
    read_common_tables: BTreeSet<String>,
    stars: Vec<Star>,
    /// By mention: all that its rows must meet.
    filters: Vec<Vec<Filter>>,
    /// What the result column that is being bound is computed from, so far.
    inputs: Vec<Origin>,
    bound_mentions: usize,
    understood: bool,
    binding: Binding,
}

/// A `*` over tables with hidden columns, and the list to write in its place if one of those is loaded.
struct Star {
    tokens: std::ops::Range<usize>,
    hidden: Vec<Origin>,
    columns: Vec<Sql>,
}

impl Binder<'_> {
    fn query(&mut self, query: &ast::Query) -> Shape {
        self.understood &= query.pipe_operators.is_empty();
        let outer_common_tables = self.common_tables.len();
        for with in query.with.iter() {
            with.cte_tables.iter().for_each(|cte| self.common_table(cte, with.recursive));
        }
        let scope = match &*query.body {
            SetExpr::Select(select) => self.select(select),
            body => Scope { results: self.body(body), ..Scope::default() },
        };
        self.scopes.push(scope);
        if let Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), .. }) = &query.order_by {
            keys.iter().for_each(|key| self.order_key(&key.expr));
        }
        self.compute(&query.limit_clause);
        self.compute(&query.fetch);
        self.common_tables.truncate(outer_common_tables);
        self.scopes.pop().unwrap_or_default().results
    }

    fn common_table(&mut self, cte: &ast::Cte, recursive: bool) {
        let name = cte.alias.name.value.clone();
        self.common_tables.extend(recursive.then(|| (name.clone(), Shape::unknown())));
        let shape = self.query(&cte.query);
        if recursive {
            // What the recursive part does with these columns is not followed.
            shape.fields.iter().for_each(|field| self.binding.note_use(&field.output.origins, Use::Computed));
        }
        let shape = self.rename(shape, &cte.alias);
        self.common_tables.push((name, shape));
    }

    fn body(&mut self, body: &SetExpr) -> Shape {
        // A long chain of unions leans left, and is walked without recursion.
        let (mut first, mut others) = (body, Vec::new());
        while let SetExpr::SetOperation { left, op, right, .. } = first {
            others.push((op, right));
            first = left;
        }
        let mut shape = match first {
            SetExpr::Select(select) => self.select(select).results,
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => {
                self.compute(values);
                let literal = Field { output: Output { straight: true, ..Output::default() }, ..Field::default() };
                Shape { fields: vec![literal; values.rows.first().map_or(0, |row| row.len())], open: false }
            }
            _ => {
                self.understood = false;
                Shape::unknown()
            }
        };
        for (operator, other) in others.into_iter().rev() {
            let other = self.body(other);
            shape.open |= other.open;
            for (field, twin) in shape.fields.iter_mut().zip(other.fields) {
                self.link(&field.output.origins, &twin.output.origins);
                if *operator == ast::SetOperator::Union {
                    field.output.origins.extend(twin.output.origins);
                    field.output.origins.sort();
                    field.output.origins.dedup();
                    field.output.inputs.extend(twin.output.inputs);
                    field.output.straight |= twin.output.straight;
                    field.output.united = true;
                }
            }
        }
        shape
    }

    fn select(&mut self, select: &ast::Select) -> Scope {
        self.understood &= select.into.is_none() && select.lateral_views.is_empty() && select.exclude.is_none();
        self.scopes.push(Scope::default());
        select.from.iter().for_each(|tables| self.tables(tables));
        let mut results = Shape::default();
        select.projection.iter().for_each(|item| self.select_item(item, &mut results));
        self.scope().results = results;
        if let Some(condition) = select.selection.as_ref().filter(|_| select.connect_by.is_empty()) {
            let items = 0..self.scope().items.len();
            self.note_condition(condition, items, true);
        }
        self.compute(&select.distinct);
        self.compute(&select.selection);
        self.compute(&select.connect_by);
        self.compute(&select.group_by);
        self.note_ungrouped(&select.group_by);
        self.compute(&select.having);
        self.compute(&select.named_window);
        self.compute(&select.qualify);
        self.scopes.pop().unwrap_or_default()
    }

    fn note_ungrouped(&mut self, group_by: &ast::GroupByExpr) {
        let ast::GroupByExpr::Expressions(keys, _) = group_by else { return };
        let (results, mut grouped) = (self.scope().results.fields.clone(), Vec::new());
        for key in keys {
            let by_place = if let Expr::Value(place) = key { place.to_string().parse::<usize>().ok() } else { None };
            let field = by_place.and_then(|place| results.get(place.checked_sub(1)?).cloned());
            grouped.extend(
                field.or_else(|| self.column(key, Use::Computed)).into_iter().flat_map(|field| field.output.origins),
            );
        }
        let given = results.into_iter().flat_map(|field| field.output.origins);
        self.binding.ungrouped.extend(given.filter(|origin| !keys.is_empty() && !grouped.contains(origin)));
    }

    fn select_item(&mut self, item: &SelectItem, results: &mut Shape) {
        match item {
            SelectItem::UnnamedExpr(expression) => results.fields.push(self.result(expression)),
            SelectItem::ExprWithAlias { expr, alias } => {
                let field = self.result(expr);
                results.fields.push(self.named(field, alias));
            }
            SelectItem::Wildcard(options) => self.star(None, options, results),
            SelectItem::QualifiedWildcard(Qualifier::ObjectName(name), options) => {
                self.star(Some(name), options, results)
            }
            _ => {
                self.compute(item);
                results.open = true;
            }
        }
    }

    fn result(&mut self, expression: &Expr) -> Field {
        if let Some(field) = self.column(expression, Use::Picked) {
            return field;
        }
        let around = std::mem::take(&mut self.inputs);
        self.compute(expression);
        let mut inputs = std::mem::replace(&mut self.inputs, around);
        inputs.sort();
        inputs.dedup();
        let reference = expression::reference(expression).filter(|_| !matches!(expression, Expr::Function(_)));
        if let Some(token) = reference.map(|tokens| &self.query.tokens.list[tokens.end - 1]) {
            // A column of something that only the engine knows, such as a function's rows.
            let output =
                Output { name: token.name(), span: Some(token.span.clone()), straight: true, ..Output::default() };
            let spelling = output.name.as_ref().map(|name| self.technology.fold(name)).unwrap_or_default();
            return Field { output, spelling, ..Field::default() };
        }
        let operand =
            if let Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr } = expression { expr } else { expression };
        if let Expr::Value(literal) = operand
            && let ast::Value::Number(digits, _) = &literal.value
            && self.technology.facts.has(fact::DECIMALS_ARE_DOUBLES)
            && let Some(number) = Number::parse(digits).filter(Number::exceeds_double)
            && let Some(index) = Tokens::index(literal.span)
        {
            // As text it reaches the target's check whole.
            let sign = if operand == expression { "" } else { "-" };
            let text = Value::Text([sign, number.as_str()].concat());
            self.binding.edit(index - sign.len()..index + 1, Edit::Text(text.to_sql()));
        }
        Field {
            output: Output { inputs, straight: matches!(operand, Expr::Value(_)), ..Output::default() },
            ..Field::default()
        }
    }

    fn star(
        &mut self,
        qualifier: Option<&ast::ObjectName>,
        options: &ast::WildcardAdditionalOptions,
        results: &mut Shape,
    ) {
        let star = Tokens::index(options.wildcard_token.0.span).unwrap_or_default();
        let qualifier_tokens = qualifier.and_then(tokens_of);
        let scope = match qualifier_tokens.clone().map(|tokens| self.qualifier(tokens)) {
            None => &*self.scope(),
            Some(item) => &{
                let mut scope = Scope::default();
                scope.add(item.unwrap_or(scope::Item { shape: Shape::unknown(), ..Default::default() }));
                scope
            },
        };
        let fields: Vec<Field> =
            scope.star.iter().map(|place| Field { merged: false, ..scope.field(*place).clone() }).collect();
        let all_fields = || scope.items.iter().flat_map(|item| &item.shape.fields);
        let hidden = all_fields().filter(|field| field.hidden).flat_map(|field| field.output.origins.clone()).collect();
        let is_joint = |field: &Field| {
            qualifier.is_none() && all_fields().any(|twin| twin.merged && twin.spelling == field.spelling)
        };
        let columns = scope.star.iter().zip(&fields).map(|((item, _), field)| match is_joint(field) {
            true => Sql::name(&field.spelling),
            false => sql!(
                "{table}.{column}",
                table = Sql::name(&scope.items[*item].spelling),
                column = Sql::name(&field.spelling)
            ),
        });
        let (columns, open) = (columns.collect(), scope.items.iter().any(|item| item.shape.open));
        // EXCEPT, REPLACE and their kin
        self.understood &= options.to_string().is_empty();
        self.stars.push(Star {
            tokens: qualifier_tokens.map_or(star, |tokens| tokens.start)..star + 1,
            hidden,
            columns,
        });
        fields.iter().for_each(|field| self.binding.note_use(&field.output.origins, Use::Picked));
        results.open |= open;
        results.fields.extend(fields);
    }

    fn keep_hidden_columns_out_of_stars(&mut self) {
        for Star { tokens, hidden, columns } in std::mem::take(&mut self.stars) {
            if hidden.iter().any(|origin| self.binding.uses.contains_key(origin)) {
                self.binding.edit(tokens, Edit::Text(Sql::join(", ", columns)));
            }
        }
    }

    /// Whether the query is `select columns from table`, with nothing before the columns or after the table.
    fn only_picks(&self, tree: &ast::Query, shape: &Shape) -> bool {
        let (SetExpr::Select(select), [mention]) = (&*tree.body, self.query.mentions.as_slice()) else { return false };
        let tokens = &self.query.tokens.list;
        let is_plain =
            |token: &eltra_project::Token| matches!(token.kind, Kind::Word(_) | Kind::Comma | Kind::Period | Kind::Mul);
        let alias = match select.from.as_slice() {
            [ast::TableWithJoins { relation: ast::TableFactor::Table { alias, .. }, .. }] => alias.as_ref(),
            _ => return false,
        };
        let end = alias.and_then(|alias| Tokens::index(alias.name.span)).map_or(mention.tokens.end, |index| index + 1);
        end == tokens.len()
            && tokens.iter().all(is_plain)
            && tokens[mention.tokens.start - 1].is_word("from")
            && select.distinct.is_none()
            && select.top.is_none()
            && shape.fields.iter().all(|field| field.output.origins.len() == 1)
    }

    fn is_row_wise(&self, tree: &ast::Query) -> bool {
        const WIDER: [&str; 10] =
            ["distinct", "fetch", "group", "join", "limit", "offset", "order", "over", "tablesample", "top"];
        let (SetExpr::Select(select), tokens) = (&*tree.body, &self.query.tokens.list) else { return false };
        (self.query.mentions.len(), select.from.len()) == (1, 1)
            && !self.binding.calls_unknown_function
            && !tokens[1..].iter().any(|token| token.is_word("select") || WIDER.iter().any(|word| token.is_word(word)))
    }

    /// A source's rows serve all its mentions, so each must have a filter.
    fn filters_by_source(&self) -> BTreeMap<usize, Filter> {
        let of_source = |source: usize| {
            let mentions =
                self.query.mentions.iter().zip(&self.filters).filter(|(mention, _)| mention.source == source);
            let each = mentions.map(|(_, all)| (!all.is_empty()).then(|| Filter::All(all.clone())));
            Some((source, Filter::Any(each.collect::<Option<_>>()?)))
        };
        (0..self.query.sources.len()).filter_map(of_source).collect()
    }

    fn rename(&self, mut shape: Shape, alias: &ast::TableAlias) -> Shape {
        if shape.open && !alias.columns.is_empty() {
            shape.fields.clear();
        }
        let mut names = alias.columns.iter().map(|column| &column.name);
        for (field, name) in shape.fields.iter_mut().filter(|field| !field.hidden).zip(names.by_ref()) {
            *field = self.named(field.clone(), name);
        }
        shape
    }

    fn named(&self, field: Field, alias: &Ident) -> Field {
        let span = Tokens::index(alias.span).map(|index| self.query.tokens.span_at(index).clone());
        Field {
            spelling: self.spelling(alias),
            output: Output { name: Some(self.name(alias)), span, ..field.output },
            ..Field::default()
        }
    }

    fn link(&mut self, one: &[Origin], other: &[Origin]) {
        for (one, other) in one.iter().flat_map(|one| other.iter().map(move |other| (*one, *other))) {
            self.binding.expects.extend([(one, Expects::Like(other)), (other, Expects::Like(one))]);
        }
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a SELECT is being bound")
    }

    fn name(&self, ident: &Ident) -> Name {
        let token = Tokens::index(ident.span).and_then(|index| self.query.tokens.list[index].name());
        token.unwrap_or_else(|| Name::quoted(&ident.value))
    }

    /// What the engine makes of a name that is sent as the author wrote it.
    fn spelling(&self, ident: &Ident) -> String {
        self.technology.fold(&Name { text: ident.value.clone(), quoted: ident.quote_style.is_some() })
    }
}
