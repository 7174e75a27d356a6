//! The constraints that a task is repeated for, and what `odiRef` tells of each.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::{self, Constraint, Reference};
use eltra_plugin::tool::Outcome;

use super::odi::{Odi, unknown};
use super::subject::Subject;
use crate::text::Text;

#[derive(Clone, Copy)]
pub(super) enum Rule<'a> {
    None,
    Constraint(&'a Constraint),
    NotNull(&'a Column),
}

impl<'a> Rule<'a> {
    /// One on a column that the rows lack cannot be tested, and is left to the database.
    pub(super) fn each(subject: &Subject<'a>, kind: Option<&str>) -> Vec<Self> {
        let Some(kind) = kind else { return vec![Self::None] };
        let (rules, primary) = (&subject.mapping.rules, subject.mapping.rules.primary_key().unwrap_or_default());
        let required = rules.columns.iter().filter(|column| !column.nullable || primary.contains(&column.name));
        let all = rules.constraints.iter().map(Self::Constraint).chain(required.map(Self::NotNull));
        let is_given = |name: &String| Column::find(name, &subject.rows.columns).is_some();
        all.filter(|rule| rule.kind().eq_ignore_ascii_case(kind) && rule.columns(rules).iter().all(is_given)).collect()
    }

    fn kind(self) -> &'static str {
        match self {
            Self::None => "",
            Self::NotNull(_) => "NN",
            Self::Constraint(constraint) => match constraint.rule {
                sql::Rule::PrimaryKey(_) => "PK",
                sql::Rule::Unique(_) => "AK",
                sql::Rule::References(_) => "FK",
                sql::Rule::Check(_) => "CK",
            },
        }
    }

    pub(super) fn columns(self, table: &Table) -> Vec<String> {
        match self {
            Self::None => Vec::new(),
            Self::NotNull(column) => vec![column.name.clone()],
            Self::Constraint(Constraint { rule: sql::Rule::Check(condition), .. }) => {
                table.columns.iter().map(|column| column.name.clone()).filter(|name| condition.mentions(name)).collect()
            }
            Self::Constraint(constraint) => constraint.rule.columns().into(),
        }
    }

    pub(super) fn name(self, table: &Table) -> Option<String> {
        match self {
            Self::None => None,
            Self::NotNull(column) => Some(column.name.clone()),
            Self::Constraint(constraint) => {
                Some(constraint.name.clone().unwrap_or_else(|| format!("({})", self.columns(table).join(", "))))
            }
        }
    }

    pub(super) fn reference(self) -> Option<&'a Reference> {
        if let Self::Constraint(Constraint { rule: sql::Rule::References(reference), .. }) = self {
            Some(reference)
        } else {
            None
        }
    }
}

impl<'a> Odi<'a> {
    /// The one that the task is being repeated for. A table has just one primary key, so that needs no repeating.
    pub(super) fn rule(&self, kind: &str) -> Outcome<Rule<'a>> {
        let primary = Rule::each(self.subject, Some("PK")).pop().filter(|_| kind == "PK");
        let missing = || format!("this needs a task with `each = \"{}\"`", kind.to_lowercase());
        Some(self.current).filter(|rule| rule.kind() == kind).or(primary).ok_or_else(missing)
    }

    pub(super) fn of_rule(&self, kind: &str, key: &str) -> Outcome<Text> {
        let (rule, table) = (self.rule(kind)?, &self.subject.mapping.rules);
        let (name, columns) = (rule.name(table).unwrap_or_default(), rule.columns(table).join(", "));
        let parent = rule.reference().map(|reference| &reference.other_table);
        Ok(match (key, rule, parent) {
            ("COL_NAME", Rule::NotNull(column), _) => Text::name(&column.name),
            ("KEY_NAME" | "FK_NAME" | "COND_NAME" | "FULL_NAME" | "ID", ..) => Text::data(&name),
            ("MESS", ..) => Text::data(&match kind {
                "NN" => format!("{columns} is NULL"),
                "FK" => format!("no parent row has this ({columns})"),
                "CK" => format!("the row breaks a condition on ({columns})"),
                _ => format!("another row has the same ({columns})"),
            }),
            ("COND_SQL", Rule::Constraint(Constraint { rule: sql::Rule::Check(condition), .. }), _) => {
                self.verbatim(sql!("({condition})", condition))
            }
            ("PK_TABLE_NAME", _, Some(parent)) => Text::name(&parent.name),
            ("PK_SCHEMA", _, Some(parent)) => parent.schema.as_deref().map(Text::name).unwrap_or_default(),
            ("FK_TYPE", _, Some(_)) => Text::code("R"),
            _ => {
                return Err(unknown(
                    key,
                    "KEY_NAME FK_NAME COND_NAME MESS COL_NAME COND_SQL PK_TABLE_NAME PK_SCHEMA FK_TYPE",
                ));
            }
        })
    }
}
