//! Binds a FROM clause.

use std::ops::Range;

use eltra_sql::{Name, Sql};
use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};

use super::Binder;
use super::scope::{Field, Item, Shape};
use crate::binding::Edit;
use crate::query::{DUAL, aliased_dual, tokens_of};
use crate::{Origin, Output, Use};

impl Binder<'_> {
    pub(super) fn tables(&mut self, tables: &ast::TableWithJoins) {
        let first = self.scope().items.len();
        self.table(&tables.relation);
        for join in &tables.joins {
            let middle = self.scope().items.len();
            self.table(&join.relation);
            let (left, right) = (first..middle, middle..self.scope().items.len());
            self.join(&join.join_operator, left, right);
        }
    }

    fn table(&mut self, factor: &TableFactor) {
        let (item, alias) = match factor {
            TableFactor::Table { name, alias, args: None, .. } => (self.named_table(name, alias.as_ref()), alias),
            TableFactor::Derived { lateral, subquery, alias, .. } => {
                // Only a lateral sub-query sees the tables beside it.
                let beside = if *lateral { None } else { self.scopes.pop() };
                let shape = self.query(subquery);
                self.scopes.extend(beside);
                (Item { shape, ..Item::default() }, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => return self.tables(table_with_joins),
            TableFactor::Table { alias, .. }
            | TableFactor::Function { alias, .. }
            | TableFactor::TableFunction { alias, .. }
            | TableFactor::UNNEST { alias, .. }
            | TableFactor::JsonTable { alias, .. } => {
                self.compute(factor);
                self.binding.calls_unknown_function = true;
                (Item { shape: Shape::unknown(), ..Item::default() }, alias)
            }
            _ => return self.understood = false,
        };
        let item = match alias {
            Some(alias) => {
                let (name, spelling) = (alias.name.value.clone(), self.spelling(&alias.name));
                Item { schema: None, name, spelling, shape: self.rename(item.shape, alias), ..item }
            }
            None => item,
        };
        self.scope().add(item);
    }

    fn named_table(&mut self, name: &ast::ObjectName, alias: Option<&ast::TableAlias>) -> Item {
        let tokens = tokens_of(name).unwrap_or_default();
        if let Some(mention) = self.query.mentions.iter().position(|mention| mention.tokens == tokens) {
            return Item { mention: Some(mention), ..self.source(self.query.mentions[mention].source, tokens, alias) };
        }
        let Some(ident) = name.0.last().and_then(ast::ObjectNamePart::as_ident) else { return Item::default() };
        let written = self.name(ident);
        let common =
            self.common_tables.iter().rev().find(|(name, _)| written.matches(name)).map(|(_, shape)| shape.clone());
        if !self.read_common_tables.insert(written.text.to_lowercase()) {
            self.binding.repeated.extend(common.iter().flat_map(Shape::sources));
        }
        if common.is_none() && written.matches("dual") {
            self.binding.edit(
                tokens,
                Edit::Text(if alias.is_some() { Sql::code(DUAL) } else { aliased_dual(self.technology) }),
            );
        }
        Item {
            name: written.text,
            spelling: self.spelling(ident),
            shape: common.unwrap_or_else(Shape::unknown),
            ..Item::default()
        }
    }

    fn source(&mut self, source: usize, tokens: Range<usize>, alias: Option<&ast::TableAlias>) -> Item {
        let datastore = &self.query.sources[source];
        let fields = self.catalog[source].iter().enumerate().map(|(column, found)| Field {
            output: Output {
                name: Some(Name::quoted(&found.name)),
                origins: vec![Origin { source, column }],
                straight: true,
                ..Output::default()
            },
            spelling: found.spelling.clone(),
            hidden: found.hidden,
            merged: false,
        });
        let shape = Shape { fields: fields.collect(), open: false };
        if alias.is_some_and(|alias| !alias.columns.is_empty()) {
            // The new names go by position, so no column may be left out.
            self.use_whole(&shape);
        }
        // `src.t.id = dw.t.id` needs the two to be told apart.
        let spelling =
            if self.has_three_part_names { datastore.to_string() } else { self.technology.fold(&datastore.name) };
        let spelling = self.technology.shorten(spelling);
        self.binding.edit(tokens, Edit::Source(source, alias.is_none().then(|| spelling.clone())));
        self.bound_mentions += 1;
        Item {
            schema: Some(datastore.schema.text.clone()),
            name: datastore.name.text.clone(),
            spelling,
            shape,
            ..Item::default()
        }
    }

    pub(super) fn use_whole(&mut self, shape: &Shape) {
        for field in shape.fields.iter().filter(|field| !field.hidden) {
            self.binding.note_use(&field.output.origins, Use::Computed);
        }
    }

    fn join(&mut self, operator: &JoinOperator, left: Range<usize>, right: Range<usize>) {
        use JoinOperator::*;
        let constraint = match operator {
            Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on)
            | CrossJoin(on) | StraightJoin(on) => on,
            _ => return self.understood = false,
        };
        // In some engines a comma binds as tightly as a join, so all that stands before it is its left side.
        let (optional, filtered) = match operator {
            Left(_) | LeftOuter(_) => (right.clone(), right.clone()),
            Right(_) | RightOuter(_) => (0..left.end, left.clone()),
            FullOuter(_) => (0..right.end, 0..0),
            _ => (0..0, left.start..right.end),
        };
        let items = &mut self.scope().items[optional];
        items.iter_mut().for_each(|item| item.optional = true);
        let sources: Vec<usize> = items.iter().flat_map(|item| item.shape.sources()).collect();
        self.binding.optional.extend(sources);
        if let JoinConstraint::On(condition) = constraint {
            self.note_condition(condition, filtered, false);
        }
        let names: Vec<(Name, Option<Range<usize>>)> = match constraint {
            JoinConstraint::On(_) | JoinConstraint::None => return self.compute(constraint),
            JoinConstraint::Using(columns) => {
                let name = |column| Some((self.query.tokens.list[tokens_of(column)?.start].name()?, tokens_of(column)));
                columns.iter().filter_map(name).collect()
            }
            JoinConstraint::Natural => {
                let scope = self.scope();
                let on_left = scope.star.iter().filter(|(item, _)| left.contains(item));
                let names = on_left.map(|place| (Name::unquoted(scope.field(*place).name()), None)).collect();
                let is_open = scope.items.iter().any(|item| item.shape.open);
                self.understood &= !is_open;
                names
            }
            JoinConstraint::UsingAlias(..) => return self.understood = false,
        };
        let joint: Vec<_> =
            names.into_iter().filter_map(|(name, tokens)| self.merge(&name, tokens, &left, &right)).collect();
        // The standard puts the joint columns first.
        if !self.technology.facts.has(eltra_sql::fact::JOINT_COLUMNS_STAY) {
            let star = &mut self.scope().star;
            let start = star.iter().position(|(item, _)| left.contains(item)).unwrap_or(star.len());
            star[start..].sort_by_key(|place| joint.iter().position(|joint| joint == place).unwrap_or(usize::MAX));
        }
    }

    /// Makes one column of the two that a USING or NATURAL join names, and gives its place.
    fn merge(
        &mut self,
        name: &Name,
        tokens: Option<Range<usize>>,
        left: &Range<usize>,
        right: &Range<usize>,
    ) -> Option<(usize, usize)> {
        let scope = self.scope();
        let (on_left, on_right) = (scope.find(name, left.clone()), scope.find(name, right.clone()));
        let (&[kept], &[dropped]) = (on_left.as_slice(), on_right.as_slice()) else {
            self.understood &= tokens.is_none() && on_right.is_empty();
            return None;
        };
        let (one, other) = (scope.field(kept).clone(), scope.field(dropped).clone());
        scope.star.retain(|place| *place != dropped);
        scope.items[dropped.0].shape.fields[dropped.1].merged = true;
        scope.items[kept.0].shape.fields[kept.1].output.origins.extend(&other.output.origins);
        self.link(&one.output.origins, &other.output.origins);
        self.binding.note_use(&[one.output.origins, other.output.origins].concat(), Use::Computed);
        match tokens {
            Some(tokens) => self.binding.edit(tokens, Edit::Text(Sql::name(one.spelling))),
            // Spelt differently, the two are not one to the engine, and `*` would give both.
            None => self.understood &= one.spelling == other.spelling,
        }
        Some(kept)
    }
}
