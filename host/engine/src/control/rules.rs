//! The constraints that a table's rows are held to: those of the catalog, and those that only its model has.

use eltra_project::{Datastore, Diagnostic, Model, Schema};
use eltra_sql::{Column, Constraint, Name, Reference, Rule, Table, Technology, fact};

use super::Control;
use crate::Result;
use crate::runner::Runner;
use crate::select::{Source, is_untyped};
use crate::servers::Link;

impl Control<'_> {
    /// All but the model's references, whose parents are looked for only when rows are checked.
    pub(crate) fn rules(table: &Table, model: Option<&Model>, technology: &Technology) -> Table {
        let mut rules = table.clone();
        let Some(model) = model else { return rules };
        for column in &mut rules.columns {
            column.nullable &=
                Column::find(&column.name, &model.table.columns).is_none_or(|modelled| modelled.nullable);
        }
        let mut modelled = Table { name: table.name.clone(), ..model.table.clone() };
        name_conditions(&mut modelled, technology);
        for (mut constraint, written) in modelled.constraints.into_iter().zip(&model.table.constraints) {
            let (Rule::PrimaryKey(columns) | Rule::Unique(columns)) = &mut constraint.rule else {
                if matches!(constraint.rule, Rule::Check(_))
                    && !table.constraints.iter().any(|own| own.is_same_condition(&constraint))
                {
                    rules.constraints.push(written.clone());
                }
                continue;
            };
            *columns = respelt(columns, table);
            let names: Vec<&str> = constraint.rule.columns().iter().map(String::as_str).collect();
            if !table.constraints.iter().any(|own| own.rule.is_key(&names)) {
                rules.constraints.push(constraint);
            } else if let (Rule::PrimaryKey(_), None) = (&constraint.rule, table.primary_key()) {
                rules.constraints.retain(|own| !own.rule.is_key(&names));
                rules.constraints.push(constraint);
            }
        }
        rules
    }

    /// The key of a parent is copied, unless that is a table on the same server which is quick to search.
    pub(super) async fn add_references(
        &self,
        runner: &mut Runner<'_, '_>,
        link: &Link,
        rules: &mut Table,
    ) -> Result<()> {
        let Some(model) = self.model else { return Ok(()) };
        for Constraint { name, rule } in &model.table.constraints {
            let Rule::References(written) = rule else { continue };
            let (columns, datastore) = (respelt(&written.columns, rules), parent_of(written, model, self.schema));
            let is_declared = |own: &Constraint| matches!(&own.rule, Rule::References(own) if own.columns == columns && datastore.name.matches(&own.other_table.name));
            if rules.constraints.iter().any(is_declared) {
                continue;
            }
            let mut parent = Source::find(runner, self.loader, &datastore, link).await?;
            let positions = key_of(runner, &parent, written)?;
            let key: Vec<&str> = positions.iter().map(|position| &*parent.table.columns[*position].name).collect();
            let is_quick_to_search = parent.table.name == rules.name
                || parent.table.constraints.iter().any(|constraint| constraint.rule.is_key(&key))
                || (link.technology().facts.has(fact::PREPARE_HASH_JOINS) && !parent.table.name.name.is_empty());
            let (other_table, other_columns) = if parent.link == *link && is_quick_to_search {
                (parent.table.name.clone(), key.into_iter().map(String::from).collect())
            } else {
                for (position, child) in positions.iter().zip(&columns) {
                    let key = &mut parent.table.columns[*position];
                    if is_untyped(key) {
                        key.ty = rules.column(child).map_or(key.ty, |child| child.ty.widened());
                    }
                }
                let key = |&position: &usize| {
                    let column = parent.work_column(position, link.technology());
                    (position, column.with(fact::column::JOINED, "").with(fact::column::PROBED, ""))
                };
                let copy = parent.copy_to(runner, self.loader, link, positions.iter().map(key).collect()).await?;
                (copy.name, copy.columns.into_iter().map(|column| column.name).collect())
            };
            let rule = Rule::References(Reference { columns, other_table, other_columns, cascades: false });
            rules.constraints.push(Constraint { name: name.clone(), rule });
        }
        Ok(())
    }
}

/// The table that a reference in a model of `schema` points at.
pub(crate) fn parent_of(reference: &Reference, model: &Model, schema: &Schema) -> Datastore {
    let schema = Name::unquoted(reference.other_table.schema.as_ref().unwrap_or(&schema.name));
    Datastore { schema, name: Name::unquoted(&reference.other_table.name), span: model.span.clone() }
}

/// Names a model's unnamed conditions. An engine rewrites their text, and only a name then tells that it has them.
pub(crate) fn name_conditions(table: &mut Table, technology: &Technology) {
    let unnamed = table
        .constraints
        .iter_mut()
        .filter(|constraint| constraint.name.is_none() && matches!(constraint.rule, Rule::Check(_)));
    for (constraint, number) in unnamed.zip(1..) {
        constraint.name = Some(technology.shorten_apart(format!("{}_model_{number}", table.name.name)));
    }
}

/// The positions of the parent's columns that the reference means.
fn key_of(runner: &Runner<'_, '_>, parent: &Source, reference: &Reference) -> Result<Vec<usize>> {
    let Source { datastore, table, .. } = parent;
    let model = runner.engine.model_of(runner.engine.schema_of(datastore)?, &datastore.name, &runner.variables)?;
    let primary =
        table.primary_key().or(model.as_ref().and_then(|model| model.table.primary_key())).unwrap_or_default();
    let names = if reference.other_columns.is_empty() { primary } else { &reference.other_columns };
    let position = |name: &String| {
        let found = Column::find(name, &table.columns)?;
        table.columns.iter().position(|column| column == found)
    };
    let positions: Option<Vec<usize>> = names.iter().map(position).collect();
    positions.filter(|positions| positions.len() == reference.columns.len()).ok_or_else(|| {
        let message = format!("`{datastore}` has no key that ({}) could refer to", reference.columns.join(", "));
        Diagnostic::invalid("unknown-column", message)
            .at(&datastore.span)
            .with_fix("name its columns: `references dw.dept (deptno)`")
    })
}

/// The names as the table spells them.
fn respelt(names: &[String], table: &Table) -> Vec<String> {
    names.iter().map(|name| Column::find(name, &table.columns).map_or(name, |column| &column.name).clone()).collect()
}
