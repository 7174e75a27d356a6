//! Models: statements that say more of a table or a file than its server can, and that define views and macros.

mod listing;
mod merge;
mod parser;
mod revise;
mod shelf;
mod write;

use eltra_sql::{Name, Rule, Table, Technology, fact};

pub use self::revise::{Found, Revision};
pub use self::shelf::Rehearsal;
pub(crate) use self::shelf::Shelf;
pub use self::write::model_text;
use crate::{Diagnostic, Faults, Located, SourceFile, Span, Token, Tokens, Variables};

/// Those of one logical schema.
#[derive(Default)]
pub struct Models {
    pub tables: Vec<Model>,
    pub views: Vec<View>,
    pub macros: Vec<Macro>,
}

pub struct View {
    pub name: Located<Name>,
    pub select: Span,
}

pub struct Macro {
    pub name: Located<Name>,
    pub parameters: Vec<Name>,
    pub body: Vec<Token>,
}

enum Statement {
    Table(Box<Model>),
    View(View),
    Macro(Macro),
}

#[derive(Clone)]
pub struct Model {
    pub name: Name,
    pub span: Span,
    statement: Span,
    /// With names as they were written. A reference's schema is a logical one, and options are among the facts.
    pub table: Table,
    quoted_columns: Vec<String>,
}

impl Model {
    /// Of one statement that no file holds.
    pub fn of_text(text: &str) -> Result<Self, Faults> {
        model_in(text.trim(), &Variables::default())
    }

    /// With the values of the variables that its `file` names.
    pub fn with_values(&self, variables: &Variables) -> Result<Self, Diagnostic> {
        let (mut model, key) = (self.clone(), [fact::OPTION, "file"].concat());
        if let Some(file) = self.table.facts.get(&key) {
            model.table.facts.set(&key, variables.fill_name(file, "a file's name", &self.span)?);
        }
        Ok(model)
    }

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
pub(crate) fn parse(file: &Span, variables: &Variables, models: &mut Models, faults: &mut Faults) {
    // A variable with no value is a fault of the mapping that needs it, not of all that share the file.
    let mut variables = variables.clone();
    variables.fill_with_samples();
    let Some(tokens) = faults.keep(Tokens::of_span(file, "generic", &variables)) else { return };
    let mut start = 0;
    for statement in tokens.list.split(|token| token.kind == sqlparser::tokenizer::Token::SemiColon) {
        let range = start..start + statement.len();
        start = range.end + 1;
        if !range.is_empty() {
            faults.keep(parser::statement(&tokens, range).and_then(|statement| models.add(statement)));
        }
    }
}

impl Models {
    /// Keeps the table's columns and constraints, and has its rows be read from `file`.
    pub(crate) fn redirect(&mut self, name: &Name, file: &str) -> Result<(), Faults> {
        let mut plain = Model::of_text(&format!("create table {} with (file = '{file}')", Name::quoted(&name.text)))?;
        if let Some(model) = self.tables.extract_if(.., |model| name.matches(&model.name.text)).last() {
            plain = Model { table: Table { facts: plain.table.facts, ..model.table }, ..model };
            let is_kept = |(key, _): &(String, String)| !key.starts_with(fact::OPTION);
            plain
                .table
                .columns
                .iter_mut()
                .for_each(|column| column.facts = column.facts.clone().into_iter().filter(is_kept).collect());
        }
        self.tables.push(plain);
        Ok(())
    }

    fn add(&mut self, statement: Statement) -> Result<(), Diagnostic> {
        let datastores =
            self.tables.iter().map(|model| &model.name).chain(self.views.iter().map(|view| &view.name.value));
        let (name, span, taken): (&Name, &Span, Vec<&Name>) = match &statement {
            Statement::Table(model) => (&model.name, &model.span, datastores.collect()),
            Statement::View(view) => (&view.name, &view.name.span, datastores.collect()),
            Statement::Macro(new) => {
                (&new.name, &new.name.span, self.macros.iter().map(|old| &old.name.value).collect())
            }
        };
        if taken.iter().any(|other| name.matches(&other.text)) {
            return Err(Diagnostic::invalid("duplicate-name", format!("`{name}` has two models")).at(span));
        }
        match statement {
            Statement::Table(model) => self.tables.push(*model),
            Statement::View(view) => self.views.push(view),
            Statement::Macro(new) => self.macros.push(new),
        }
        Ok(())
    }
}

fn models_in(file: SourceFile, variables: &Variables) -> (Models, Faults) {
    let (mut models, mut faults) = Default::default();
    parse(&Span::whole(file.into()), variables, &mut models, &mut faults);
    (models, faults)
}

fn model_in(text: &str, variables: &Variables) -> Result<Model, Faults> {
    let (mut models, faults) = models_in(SourceFile::new("the new model", text), variables);
    let not_one = || Diagnostic::failed("syntax", "the model is not one statement").into();
    faults.or(models.tables.pop())?.filter(|model| model.statement.text() == text).ok_or_else(not_one)
}
