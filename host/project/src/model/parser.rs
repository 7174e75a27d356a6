//! The grammar of a model.
//!
//! sqlparser reads the types and the expressions. The statement around them is read here, since its tree does not say
//! where an expression ends, and an expression must go to the engine as it was written.

use std::ops::Range;

use eltra_sql::{Column, Constraint, Facts, Name, Reference, Rule, Sql, Table, TableName, Technology, Type, fact};
use sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token as Kind;

use super::{Macro, Model, Statement, View};
use crate::{Diagnostic, Located, Span, Token, Tokens};

type Result<T> = std::result::Result<T, Diagnostic>;

pub(super) const TABLE_OPTIONS: [&str; 18] = [
    "file",
    "format",
    "path",
    "keys",
    "sheet",
    "header",
    "delimiter",
    "quote",
    "record_separator",
    "record_length",
    "units",
    "encoding",
    "decimal",
    "null",
    "date_format",
    "on_error",
    "archive",
    "settle",
];
pub(super) const COLUMN_OPTIONS: [&str; 5] = ["start", "width", "path", "format", "record_code"];
pub(super) const CONSTRAINT_WORDS: [&str; 5] = ["constraint", "primary", "unique", "foreign", "check"];
/// Eltra reads these as another type, but a table is created with them as written.
const KEPT_AS_WRITTEN: [&str; 2] = ["char(", "jsonb"];

pub(super) fn statement(tokens: &Tokens, range: Range<usize>) -> Result<Statement> {
    let whole = tokens.span_at(range.start).to(tokens.span_at(range.end - 1));
    let mut reader =
        Reader { tokens, rest: range, table: Table::default(), quoted_columns: Vec::new(), named: Vec::new() };
    reader.expect(&["create"])?;
    reader.eat(&["or", "replace"]);
    if reader.eat(&["view"]) {
        let (name, body) = (reader.name()?, reader.body()?);
        Ok(Statement::View(View { name, select: body[0].span.to(&body[body.len() - 1].span) }))
    } else if reader.eat(&["function"]) {
        let (name, parameters) = (reader.name()?, reader.list(|reader| Ok(reader.name()?.value))?);
        Ok(Statement::Macro(Macro { name, parameters, body: reader.body()?.into() }))
    } else if reader.eat(&["table"]) {
        Ok(Statement::Table(Box::new(reader.table(whole)?)))
    } else {
        Err(reader.unexpected("`table`, `view` or `function`"))
    }
}

struct Reader<'a> {
    tokens: &'a Tokens,
    rest: Range<usize>,
    table: Table,
    quoted_columns: Vec<String>,
    /// The columns that each constraint names, which may be declared after it.
    named: Vec<Vec<Located<Name>>>,
}

impl<'a> Reader<'a> {
    fn table(mut self, statement: Span) -> Result<Model> {
        self.eat(&["if", "not", "exists"]);
        let name = self.name()?;
        self.table.name.name.clone_from(&name.text);
        if !self.is_next("with") {
            self.list(Reader::element)?;
        }
        if self.eat(&["with"]) {
            self.table.facts = self.options(&TABLE_OPTIONS)?;
        }
        if !self.rest.is_empty() {
            return Err(self.unexpected("`with (…)` or `;`"));
        }
        self.resolve_columns()?;
        Ok(Model {
            name: name.value,
            span: name.span,
            statement,
            table: self.table,
            quoted_columns: self.quoted_columns,
        })
    }

    /// All that follows `as`.
    fn body(&mut self) -> Result<&'a [Token]> {
        self.expect(&["as"])?;
        let body = &self.tokens.list[self.rest.clone()];
        self.tokens.with(body.into()).check_enclosed()?;
        if body.is_empty() { Err(self.unexpected("SQL")) } else { Ok(body) }
    }

    fn element(&mut self) -> Result<()> {
        let starts_constraint = |word: &&str| self.is_next(word);
        if CONSTRAINT_WORDS.iter().any(starts_constraint) {
            return self.constraint(None);
        }
        let name = self.name()?;
        if self.table.columns.iter().any(|column| name.matches(&column.name)) {
            return Err(Diagnostic::invalid("duplicate-name", format!("the model has two columns `{}`", name.value))
                .at(&name.span));
        }
        let mut column = self.typed_column(&name.text)?;
        self.quoted_columns.extend(name.quoted.then(|| name.text.clone()));
        while !matches!(self.peek().map(|token| &token.kind), None | Some(Kind::Comma | Kind::RParen)) {
            if self.eat(&["not", "null"]) {
                column.nullable = false;
            } else if self.eat(&["default"]) {
                // Tighter than `not`, so that a NOT NULL after it is not read as a part of it.
                column.default =
                    Some(self.parsed(|parser| parser.parse_subexpr(GenericDialect.prec_value(Precedence::Between)))?);
            } else if self.eat(&["options"]) {
                column.facts = column.facts.into_iter().chain(self.options(&COLUMN_OPTIONS)?).collect();
            } else if !self.eat(&["null"]) {
                self.constraint(Some(&name))?;
            }
        }
        self.table.columns.push(column);
        Ok(())
    }

    fn typed_column(&mut self, name: &str) -> Result<Column> {
        let written = self.parsed(Parser::parse_data_type)?.render(&Technology::default()).unwrap_or_default();
        let mut column = Column::new(name, written.parse().unwrap_or(Type::Other));
        if column.ty == Type::Other || KEPT_AS_WRITTEN.iter().any(|start| written.to_lowercase().starts_with(start)) {
            column.facts.set(fact::column::NATIVE_TYPE, written);
        }
        Ok(column)
    }

    /// Of the table, or of the `column` that it follows.
    fn constraint(&mut self, column: Option<&Located<Name>>) -> Result<()> {
        let name = if self.eat(&["constraint"]) { Some(self.name()?.value.text) } else { None };
        let columns =
            |reader: &mut Self| column.map_or_else(|| reader.list(Self::name), |column| Ok(vec![column.clone()]));
        let (named, rule) = if self.eat(&["primary", "key"]) {
            (columns(self)?, Rule::PrimaryKey(Vec::new()))
        } else if self.eat(&["unique"]) {
            (columns(self)?, Rule::Unique(Vec::new()))
        } else if self.eat(&["check"]) {
            self.expect(&["("])?;
            let condition = self.parsed(Parser::parse_expr)?;
            self.expect(&[")"])?;
            (Vec::new(), Rule::Check(condition))
        } else if self.is_next("references") || (column.is_none() && self.eat(&["foreign", "key"])) {
            (columns(self)?, Rule::References(self.reference()?))
        } else {
            return Err(self.unexpected("a constraint, `default`, `options (…)` or `,`"));
        };
        self.named.push(named);
        self.table.constraints.push(Constraint { name, rule });
        Ok(())
    }

    fn reference(&mut self) -> Result<Reference> {
        self.expect(&["references"])?;
        let first = self.name()?.value.text;
        let other_table = match self.eat(&["."]) {
            true => TableName { schema: Some(first), name: self.name()?.value.text },
            false => TableName { schema: None, name: first },
        };
        let other_columns =
            if self.is_next("(") { self.list(|reader| Ok(reader.name()?.value.text))? } else { Vec::new() };
        Ok(Reference { columns: Vec::new(), other_table, other_columns, cascades: false })
    }

    fn resolve_columns(&mut self) -> Result<()> {
        let declared = || self.table.columns.iter().map(|column| column.name.as_str());
        let resolve = |name: &Located<Name>| {
            let unknown = || {
                Diagnostic::invalid("unknown-column", format!("the model has no column `{}`", name.value))
                    .at(&name.span)
            };
            name.find(declared(), |name| name)
                .one()
                .map(String::from)
                .ok_or_else(|| unknown().suggesting(&name.text, declared()))
        };
        for (constraint, named) in self.table.constraints.iter_mut().zip(&self.named) {
            if let Rule::PrimaryKey(columns) | Rule::Unique(columns) | Rule::References(Reference { columns, .. }) =
                &mut constraint.rule
            {
                *columns = named.iter().map(resolve).collect::<Result<_>>()?;
            }
        }
        Ok(())
    }

    fn options(&mut self, known: &[&str]) -> Result<Facts> {
        let options = self.list(|reader| {
            let name = reader.name()?;
            let unknown =
                || Diagnostic::invalid("unknown-key", format!("there is no option `{}`", name.value)).at(&name.span);
            let key =
                known.iter().find(|key| name.matches(key)).ok_or_else(|| unknown().suggesting(&name.text, known))?;
            reader.expect(&["="])?;
            let value = match reader.peek() {
                // It gets its values when it is used.
                Some(Token { variable: Some(_), span, .. }) if *key == "file" && span.text().starts_with('\'') => {
                    span.text()[1..span.text().len() - 1].replace("''", "'")
                }
                Some(Token { variable: Some(_), .. }) => return Err(reader.unexpected("a value with no variable")),
                Some(Token { kind: Kind::SingleQuotedString(text) | Kind::Number(text, _), .. }) => text.clone(),
                Some(Token { kind: Kind::Word(word), .. }) => word.value.clone(),
                _ => return Err(reader.unexpected("a number, or text in 'quotes'")),
            };
            reader.rest.start += 1;
            Ok(([fact::OPTION, key].concat(), value))
        });
        Ok(options?.into_iter().collect())
    }

    /// Items between brackets and commas. There may be none, and a comma after the last.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.expect(&["("])?;
        while !self.eat(&[")"]) {
            items.push(item(self)?);
            if !self.eat(&[","]) && !self.is_next(")") {
                return Err(self.unexpected("`,` or `)`"));
            }
        }
        Ok(items)
    }

    /// The text of whatever `parse` reads.
    fn parsed<T>(&mut self, parse: impl FnOnce(&mut Parser<'a>) -> std::result::Result<T, ParserError>) -> Result<Sql> {
        // The parser copies its tokens, so it gets only those up to the end of this element.
        let mut depth = 0;
        let length = self.tokens.list[self.rest.clone()].iter().take_while(|token| {
            depth += i32::from(token.kind == Kind::LParen) - i32::from(token.kind == Kind::RParen);
            depth > 0 || (depth == 0 && token.kind != Kind::Comma)
        });
        let start = self.rest.start;
        let mut parser = self.tokens.parser(start..self.rest.end.min(start + length.count() + 1));
        parse(&mut parser).map_err(|error| self.tokens.syntax_error(&error))?;
        self.rest.start += parser.index();
        Ok(self.tokens.sql(start..self.rest.start))
    }

    fn name(&mut self) -> Result<Located<Name>> {
        let name = self.peek().and_then(|token| Some(Located { value: token.name()?, span: token.span.clone() }));
        name.ok_or_else(|| self.unexpected("a name")).inspect(|_| self.rest.start += 1)
    }

    fn peek(&self) -> Option<&'a Token> {
        self.tokens.list[self.rest.clone()].first()
    }

    fn is_next(&self, text: &str) -> bool {
        self.peek().is_some_and(|token| token.kind.to_string().eq_ignore_ascii_case(text))
    }

    /// Passes all of `texts`, or none.
    fn eat(&mut self, texts: &[&str]) -> bool {
        let start = self.rest.start;
        let all = texts.iter().all(|text| self.is_next(text).then(|| self.rest.start += 1).is_some());
        if !all {
            self.rest.start = start;
        }
        all
    }

    fn expect(&mut self, texts: &[&str]) -> Result<()> {
        if self.eat(texts) { Ok(()) } else { Err(self.unexpected(&format!("`{}`", texts.join(" ")))) }
    }

    fn unexpected(&self, expected: &str) -> Diagnostic {
        let found = self.peek().map_or("the end of the statement".into(), |token| format!("`{}`", token.span.text()));
        Diagnostic::invalid("syntax", format!("expected {expected}, found {found}"))
            .at(self.tokens.span_at(self.rest.start))
    }
}
