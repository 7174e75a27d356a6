//! Models: CREATE TABLE statements that say more of a table or a file than its server can.

mod parser;

use eltra_sql::{Name, Rule, Table, Technology};

use crate::{Diagnostic, Faults, Span, Tokens, Variables};

pub struct Model {
    pub name: Name,
    pub span: Span,
    /// With names as they were written. A reference's schema is a logical one, and options are among the facts.
    pub table: Table,
    quoted_columns: Vec<String>,
}

impl Model {
    /// The table as `technology` would make it from the same statement.
    pub fn table_on(&self, technology: &Technology) -> Table {
        let fold = |name: &mut String| {
            *name = technology.fold(&Name { quoted: self.quoted_columns.contains(name), text: name.clone() })
        };
        let mut table = self.table.clone();
        table.columns.iter_mut().for_each(|column| fold(&mut column.name));
        for constraint in &mut table.constraints {
            match &mut constraint.rule {
                Rule::PrimaryKey(columns) | Rule::Unique(columns) => columns.iter_mut().for_each(fold),
                Rule::References(reference) => reference.columns.iter_mut().for_each(fold),
                Rule::Check(_) => {}
            }
        }
        table
    }
}

/// Adds a file's models to those of its schema. A fault ends its statement, not the file.
pub(crate) fn parse(file: &Span, variables: &Variables, models: &mut Vec<Model>, faults: &mut Faults) {
    let Some(tokens) = faults.keep(Tokens::of_span(file, "generic", variables)) else { return };
    let mut start = 0;
    for statement in tokens.list.split(|token| token.kind == sqlparser::tokenizer::Token::SemiColon) {
        let range = start..start + statement.len();
        start = range.end + 1;
        let Some(model) = (!range.is_empty()).then(|| faults.keep(parser::create_table(&tokens, range))).flatten()
        else {
            continue;
        };
        if models.iter().any(|other| model.name.matches(&other.name.text)) {
            faults.push(
                Diagnostic::invalid("duplicate-name", format!("`{}` has two models", model.name)).at(&model.span),
            );
        }
        models.push(model);
    }
}
