//! Cuts an author's SQL into tokens, once, and finds the variables in it.
//!
//! Each token has what a parser needs and the fragment that will be sent. So the author's text is never printed back
//! from a syntax tree, and a variable's value is never lexed, unless its type is `sql`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use eltra_sql::{Fragment, Name, Sql, TextPart};
use sqlparser::dialect::{Dialect, GenericDialect, dialect_from_str};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{self, Location, Token as Kind, TokenWithSpan, Tokenizer, Whitespace, Word};

use crate::{Diagnostic, Located, Sequence, Span, Variables, variables};

/// Brackets and sub-queries within each other.
const DEEPEST_NESTING: usize = 100;

#[derive(Clone)]
pub struct Token {
    pub kind: Kind,
    /// The space before the token. Comments are left out, apart from an optimizer's hints.
    pub space: String,
    pub fragment: Fragment,
    /// The type of the variable that the token stands for.
    pub variable: Option<variables::Kind>,
    pub span: Span,
}

impl Token {
    pub fn name(&self) -> Option<Name> {
        match &self.kind {
            // Like any name that a user types, a variable's matches in any case.
            Kind::Word(word) => {
                Some(Name { text: word.value.clone(), quoted: word.quote_style.is_some() && self.variable.is_none() })
            }
            _ => None,
        }
    }

    /// A word or a sign that Eltra adds to the author's text.
    pub fn added(kind: Kind, span: &Span) -> Self {
        let fragment = match &kind {
            Kind::Word(word) if word.quote_style.is_some() => Fragment::Name(word.value.clone()),
            other => Fragment::Code(other.to_string()),
        };
        let space = if matches!(kind, Kind::Word(_)) { " " } else { "" };
        Self { kind, space: space.into(), fragment, variable: None, span: span.clone() }
    }

    pub fn is_word(&self, text: &str) -> bool {
        matches!(&self.kind, Kind::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(text))
    }
}

pub struct Tokens {
    pub list: Vec<Token>,
    pub span: Span,
    dialect: Rc<dyn Dialect>,
}

/// A table of a logical schema: `dw.customer`.
#[derive(Clone, Debug)]
pub struct Datastore {
    pub schema: Name,
    pub name: Name,
    pub span: Span,
}

impl std::fmt::Display for Datastore {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}.{}", self.schema, self.name)
    }
}

impl Datastore {
    /// Whether a header's key means this source of the SELECT.
    pub fn means(&self, source: &Self) -> bool {
        self.schema.matches(&source.schema.text) && Name::unquoted(&self.name.text).matches(&source.name.text)
    }

    pub fn parse(text: &Located<String>, variables: &Variables) -> Result<Self, Diagnostic> {
        if let Some([schema, name]) = dotted_names(text, variables)? {
            return Ok(Self { schema, name, span: text.span.clone() });
        }
        let fault =
            Diagnostic::invalid("invalid-name", format!("`{}` is not a logical schema and a table", text.value));
        Err(fault.at(&text.span).with_fix("write it as \"dw.customer\", or as 'dw.\"odd name\"'"))
    }
}

/// `None` unless the text is so many names, with dots between them.
pub fn dotted_names<const N: usize>(
    text: &Located<String>,
    variables: &Variables,
) -> Result<Option<[Name; N]>, Diagnostic> {
    let tokens = Tokens::of_text(text, "generic", variables)?;
    let parts = tokens.list.split(|token| token.kind == Kind::Period);
    let names: Option<Vec<Name>> = parts.map(|part| if let [only] = part { only.name() } else { None }).collect();
    Ok(names.and_then(|names| names.try_into().ok()))
}

impl Tokens {
    /// Lexes a part of a file by the rules of the technology fact `syntax`.
    pub fn of_span(span: &Span, syntax: &str, variables: &Variables) -> Result<Self, Diagnostic> {
        Self::lex(span.text(), span, &|bytes| span.part(bytes), syntax, variables)
    }

    /// Lexes text that is not in a file letter for letter, such as a TOML string.
    pub fn of_text(text: &Located<String>, syntax: &str, variables: &Variables) -> Result<Self, Diagnostic> {
        Self::lex(text, &text.span, &|_| text.span.clone(), syntax, variables)
    }

    fn lex(text: &str, span: &Span, place: Place<'_>, syntax: &str, variables: &Variables) -> Result<Self, Diagnostic> {
        let dialect = dialect_from_str(syntax).unwrap_or_else(|| Box::new(GenericDialect));
        let mut lexer =
            Lexer { dialect: &*dialect, variables, tokens: Vec::new(), space: String::new(), splicing: false };
        lexer.lex(text, place)?;
        Ok(Self { list: lexer.tokens, span: span.clone(), dialect: dialect.into() })
    }

    pub fn without_semicolon(mut self) -> Self {
        while self.list.pop_if(|last| last.kind == Kind::SemiColon).is_some() {}
        self
    }

    /// Other tokens in the same grammar.
    pub fn with(&self, list: Vec<Token>) -> Self {
        Self { list, span: self.span.clone(), dialect: self.dialect.clone() }
    }

    /// A parser of the tokens in `range`. In its tree, a span gives a position in [`Tokens::list`]: see [`Tokens::index`].
    pub fn parser(&self, range: Range<usize>) -> Parser<'_> {
        let located = |index: usize| {
            let location = Location::new(index as u64 + 1, 1);
            TokenWithSpan::at(self.list[index].kind.clone(), location, location)
        };
        Parser::new(&*self.dialect)
            .with_recursion_limit(DEEPEST_NESTING)
            .with_tokens_with_locations(range.map(located).collect())
    }

    pub fn index(span: tokenizer::Span) -> Option<usize> {
        (span.start.line as usize).checked_sub(1)
    }

    /// Where a token is, or else the last one.
    pub fn span_at(&self, index: usize) -> &Span {
        self.list.get(index).or(self.list.last()).map_or(&self.span, |token| &token.span)
    }

    pub fn syntax_error(&self, error: &ParserError) -> Diagnostic {
        let message = match error {
            ParserError::RecursionLimitExceeded => &format!("it is nested more than {DEEPEST_NESTING} deep"),
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => message,
        };
        let (message, place) = message.split_once(" at Line: ").unwrap_or((message, ""));
        let line = place.split(',').next().and_then(|line| line.parse::<usize>().ok()).unwrap_or(0);
        let message = message.replace("Expected: ", "expected ").replace("found: ", "found ").replace("EOF", "the end");
        Diagnostic::invalid("syntax", format!("this is not valid SQL: {message}"))
            .at(self.span_at(line.wrapping_sub(1)))
    }

    /// The text is going to stand inside another statement, which it must not be able to end.
    pub fn check_enclosed(&self) -> Result<(), Diagnostic> {
        let fault = |index: usize, message: &str| Err(Diagnostic::invalid("syntax", message).at(self.span_at(index)));
        let mut open = Vec::new();
        for (index, token) in self.list.iter().enumerate() {
            match token.kind {
                Kind::SemiColon => return fault(index + 1, "only one statement is allowed, and this follows it"),
                Kind::LParen => open.push(index),
                Kind::RParen if open.pop().is_none() => return fault(index, "this bracket closes nothing"),
                _ => {}
            }
        }
        open.pop().map_or(Ok(()), |index| fault(index, "this bracket is never closed"))
    }

    /// What stands between the commas that are outside all brackets.
    pub fn items(&self) -> Vec<Vec<Token>> {
        let mut depth = 0;
        let items = self.list.split(|token| {
            depth += i32::from(token.kind == Kind::LParen) - i32::from(token.kind == Kind::RParen);
            depth == 0 && token.kind == Kind::Comma
        });
        items.filter(|item| !item.is_empty()).map(<[Token]>::to_vec).collect()
    }

    /// All the text, as a part of a statement.
    pub fn enclosed_sql(&self) -> Result<Sql, Diagnostic> {
        self.check_enclosed().map(|()| self.sql(0..self.list.len()))
    }

    pub fn sql(&self, range: Range<usize>) -> Sql {
        let first = range.start;
        let fragments = self.list[range].iter().zip(first..).flat_map(|(token, index)| {
            let space = (index > first).then(|| Fragment::Code(token.space.clone()));
            space.into_iter().chain([token.fragment.clone()])
        });
        fragments.collect()
    }
}

/// Where some bytes of the text are in the project.
type Place<'a> = &'a dyn Fn(Range<usize>) -> Span;

struct Lexer<'a> {
    dialect: &'a dyn Dialect,
    variables: &'a Variables,
    tokens: Vec<Token>,
    space: String,
    /// Within the value of a `sql` variable.
    splicing: bool,
}

impl Lexer<'_> {
    fn lex(&mut self, text: &str, place: Place<'_>) -> Result<(), Diagnostic> {
        // Dialects take `#` for a comment or an operator. Masked, a reference lexes as a word wherever it stands.
        let (references, mut masked) = (self.references(text), text.to_owned());
        references.iter().for_each(|(&start, &(_, end))| masked.replace_range(start..end, &"_".repeat(end - start)));
        let mut offsets = Offsets { text: &masked, at: Location::new(1, 1), offset: 0 };
        let lexed = Tokenizer::new(self.dialect, &masked).tokenize_with_location().map_err(|error| {
            let at = offsets.of(error.location);
            Diagnostic::invalid("syntax", format!("this is not valid SQL: {}", error.message.to_lowercase()))
                .at(&place(at..at + 1))
        })?;
        let has_escapes = self.dialect.supports_string_literal_backslash_escape();
        for TokenWithSpan { token: kind, span } in lexed {
            let bytes = offsets.of(span.start)..offsets.of(span.end);
            let (written, span) = (&text[bytes.clone()], place(bytes.clone()));
            if masked[bytes.clone()].starts_with('#') {
                self.refuse_mistyped(&text[bytes.start + 1..], matches!(kind, Kind::Whitespace(_)), &span)?;
            }
            let inside = references.range(bytes.clone()).map(|(&start, &(name, end))| (start..end, name));
            let mut inside =
                inside.filter(|(within, _)| *within == bytes || text[within.start..].starts_with('#')).peekable();
            let code = Fragment::Code(written.into());
            match (&kind, inside.peek()) {
                (Kind::Whitespace(Whitespace::MultiLineComment(hint)), None) if hint.starts_with('+') => {
                    self.space += written
                }
                (Kind::Whitespace(Whitespace::MultiLineComment(_) | Whitespace::SingleLineComment { .. }), _) => {
                    self.space += if written.ends_with('\n') { "\n" } else { " " };
                }
                (Kind::Whitespace(_), _) => self.space += if written.contains(['\r', '\n']) { "\n" } else { " " },
                (_, Some((within, name)))
                    if *within == bytes && written.starts_with(':') && self.variables.is_sequence(name) =>
                {
                    self.number_of_each_row(name, span)?
                }
                (_, Some((within, name))) if *within == bytes => self.variable(name, span)?,
                // The engine that gets it may take a backslash for an escape, where this grammar does not.
                (Kind::SingleQuotedString(_), None) if written.contains('\\') && !has_escapes => {
                    let text = written[1..written.len() - 1].replace("''", "'");
                    self.push(kind, Fragment::Value(text.as_str().into()), None, span);
                }
                (Kind::SingleQuotedString(_), Some(_)) if !(has_escapes && written.contains('\\')) => {
                    let literal = |part: &str| TextPart::Literal(part.replace("''", "'"));
                    let (mut parts, mut from) = (Vec::new(), bytes.start + 1);
                    for (within, name) in inside {
                        self.variables.value(name, &span)?;
                        parts.extend([literal(&text[from..within.start]), TextPart::Variable(name.into())]);
                        from = within.end;
                    }
                    parts.push(literal(&text[from..bytes.end - 1]));
                    self.push(kind, Fragment::Text(parts), Some(variables::Kind::Text), span);
                }
                (Kind::Word(Word { quote_style: Some(_), .. }) | Kind::DoubleQuotedString(_), _) => {
                    let quote = written.chars().next().unwrap_or_default();
                    let name = written[1..written.len() - 1].replace(&format!("{quote}{quote}"), &quote.to_string());
                    self.push(Kind::make_word(&name, Some('"')), Fragment::Name(name), None, span);
                }
                (Kind::Word(_), Some((within, name))) if within.end == bytes.end && self.is_identifier(name) => {
                    let word = format!("{}{}", &text[bytes.start..within.start], self.variables.value(name, &span)?.1);
                    self.identifier(word, span);
                }
                (_, Some((_, name))) => {
                    let fault = Diagnostic::invalid(
                        "misplaced-variable",
                        format!("`#{name}` cannot be a part of this word or literal"),
                    );
                    return Err(fault.at(&span).with_fix("let it stand alone, or put it in a plain 'string'"));
                }
                (_, None) => self.push(kind, code, None, span),
            }
        }
        Ok(())
    }

    /// By where each starts: its variable, and where it ends.
    fn references<'t>(&self, text: &'t str) -> BTreeMap<usize, (&'t str, usize)> {
        let found = text.match_indices(['#', ':']).filter_map(|(start, sigil)| {
            // A colon may also be half of a cast, or stand between the bounds of a slice.
            let is_operator =
                sigil == ":" && text[..start].ends_with(|last: char| last == ':' || last.is_alphanumeric());
            let (name, length) = self.variables.reference(&text[start + 1..]).filter(|_| !is_operator)?;
            Some((start, (name, start + 1 + length)))
        });
        found.collect()
    }

    /// A `#` that is followed by a word, but by no variable, would pass for a comment or an operator.
    fn refuse_mistyped(&self, after: &str, is_comment: bool, span: &Span) -> Result<(), Diagnostic> {
        let word = after.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or_default();
        if word.is_empty() || !(is_comment || self.variables.names().any(|name| name.eq_ignore_ascii_case(word))) {
            return Ok(());
        }
        let unknown = Diagnostic::invalid("unknown-variable", format!("there is no variable `{word}`")).at(span);
        Err(unknown
            .with_note("a `#` that is no variable needs a space after it")
            .suggesting(word, self.variables.names()))
    }

    fn variable(&mut self, name: &str, span: Span) -> Result<(), Diagnostic> {
        match self.variables.value(name, &span)? {
            (variables::Kind::Sql, _) if self.splicing => {
                return Err(Diagnostic::invalid(
                    "misplaced-variable",
                    format!("a `sql` variable cannot hold another, `#{name}`"),
                )
                .at(&span));
            }
            (variables::Kind::Sql, code) => {
                self.splicing = true;
                self.space += " ";
                self.lex(&code.to_string(), &|_| span.clone())?;
                self.splicing = false;
                // Its end must not run into what follows, as `-` and `-` would.
                self.space += " ";
            }
            (variables::Kind::Identifier, text) => self.identifier(text.to_string(), span),
            (kind, _) => {
                self.push(Kind::Placeholder(format!("#{name}")), Fragment::Variable(name.into()), Some(kind), span)
            }
        }
        Ok(())
    }

    fn number_of_each_row(&mut self, name: &str, span: Span) -> Result<(), Diagnostic> {
        if self.variables.get(&Sequence::row_variable(name)).is_some() {
            return self.variable(&Sequence::row_variable(name), span);
        }
        let fault = Diagnostic::invalid("misplaced-variable", format!("`:{name}` cannot give each row a value here"));
        Err(fault
            .at(&span)
            .with_note("that takes a `native` sequence on the same server, or a procedure's task with a `source`")
            .with_fix(format!("for one value in all rows, write `#{name}`")))
    }

    fn is_identifier(&self, name: &str) -> bool {
        self.variables.get(name).is_some_and(|variable| variable.kind == variables::Kind::Identifier)
    }

    fn identifier(&mut self, name: String, span: Span) {
        self.push(Kind::make_word(&name, Some('"')), Fragment::Name(name), Some(variables::Kind::Identifier), span);
    }

    fn push(&mut self, kind: Kind, fragment: Fragment, variable: Option<variables::Kind>, span: Span) {
        let space = std::mem::take(&mut self.space);
        self.tokens.push(Token { kind, space, fragment, variable, span });
    }
}

/// Turns the tokenizer's lines and columns, asked for in order, into byte offsets.
struct Offsets<'a> {
    text: &'a str,
    at: Location,
    offset: usize,
}

impl Offsets<'_> {
    fn of(&mut self, location: Location) -> usize {
        while self.at < location
            && let Some(letter) = self.text[self.offset..].chars().next()
        {
            self.offset += letter.len_utf8();
            self.at = if letter == '\n' {
                Location::new(self.at.line + 1, 1)
            } else {
                Location::new(self.at.line, self.at.column + 1)
            };
        }
        self.offset
    }
}

#[cfg(test)]
mod tests;
