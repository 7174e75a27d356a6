//! Translates Oracle's SQL for PostgreSQL. What cannot keep its meaning is refused. docs/oracle.md lists both.
//!
//! It goes from tokens to tokens, so variables stay values. [`block`] rewrites the clauses of a SELECT. [`expression`] then finds each
//! expression and its [`Sort`], since `a - b` is one thing for numbers and another for dates. [`function`] and [`mask`] have the rest.

mod block;
mod expression;
mod function;
mod mask;
mod piece;

use std::collections::BTreeMap;

use eltra_project::{Context, Diagnostic, Token, Tokens};
use eltra_sql::{Name, Table};
use sqlparser::tokenizer::Token as Kind;

use self::piece::Sort;

type Result<T> = std::result::Result<T, Diagnostic>;

/// The [syntax](eltra_sql::fact::SYNTAX) of the engine that needs no translation, and of the one that there is a translation for.
pub const OWN_SYNTAX: &str = "oracle";
pub const TARGET_SYNTAX: &str = "postgresql";

/// Through so many sub-queries, one within the other, is a result's sort followed.
const MOST_ROUNDS: usize = 8;

/// For an engine of this `syntax`. `tables` are those that the text may name. Without them, it is only fit for finding those.
pub fn translate(tokens: Tokens, syntax: &str, tables: Option<&[&Table]>, context: Option<&Context>) -> Result<Tokens> {
    match syntax {
        OWN_SYNTAX => return Ok(tokens),
        TARGET_SYNTAX => {}
        _ => {
            let fault =
                Diagnostic::invalid("dialect", "Oracle's SQL is translated only for PostgreSQL").at(tokens.span_at(0));
            return Err(fault.with_fix("run it there, as by `staging`; or rewrite it, and leave `dialect` out"));
        }
    }
    let mut translator =
        Translator { context, tables: aliased(&tokens.list, tables.unwrap_or_default()), ..Translator::default() };
    for round in 1.. {
        (translator.opened, translator.length) = (0, 0);
        let statements = tokens.list.split_inclusive(|token| token.kind == Kind::SemiColon);
        let translated = statements.map(|statement| translator.statement(statement)).collect::<Result<Vec<_>>>()?;
        let learnt = std::mem::take(&mut translator.naming);
        if std::mem::replace(&mut translator.named, learnt) == translator.named
            || round == MOST_ROUNDS
            || tables.is_none()
        {
            return Ok(tokens.with(translated.concat()));
        }
    }
    unreachable!("the last round returns")
}

#[derive(Default)]
struct Translator<'a> {
    context: Option<&'a Context>,
    /// Each under its name and under its aliases.
    tables: Vec<(Name, &'a Table)>,
    /// The results that the text names, in small letters, each with its list and its sort: as the last round found them, and this
    /// one so far.
    named: BTreeMap<String, Vec<(usize, Sort)>>,
    naming: BTreeMap<String, Vec<(usize, Sort)>>,
    /// The lists that are being read, by their numbers, and how many have been begun.
    open: Vec<usize>,
    opened: usize,
    /// The sequences that this statement draws on.
    drawn: Vec<String>,
    /// Of the statements so far.
    length: usize,
}

impl Translator<'_> {
    fn statement(&mut self, tokens: &[Token]) -> Result<Vec<Token>> {
        let is = |index: usize, words: &str| tokens.get(index).is_some_and(|token| is_among(token, words));
        if is(0, "begin declare")
            || is(0, "create") && (1..4).any(|index| is(index, "procedure function package trigger type"))
        {
            return Err(refusal(&tokens[0], "PL/SQL"));
        }
        let mut tokens = tokens.to_vec();
        match () {
            _ if tokens.len() > 1 && tokens[0].is_word("delete") && !tokens[1].is_word("from") => {
                tokens.insert(1, Token::added(Kind::make_keyword("from"), &tokens[0].span));
            }
            _ if tokens.len() > 1 && tokens[1].is_word("table") => tokens = function::in_definition(&tokens),
            _ => {}
        }
        self.drawn.clear();
        let translated = self.sequence(&tokens)?.tokens;
        self.length += translated.len();
        translated.first().map_or(Ok(()), |first| check_length(self.length, first)).map(|()| translated)
    }

    /// Unknown unless all that the name could mean agree.
    fn sort_of(&self, qualifier: Option<&Name>, column: &Name) -> Sort {
        let within = |wanted: Option<&Name>| {
            let tables =
                self.tables.iter().filter(move |(name, _)| wanted.is_none_or(|wanted| name.matches(&wanted.text)));
            let columns =
                tables.flat_map(|(_, table)| &table.columns).filter(|own| own.name.eq_ignore_ascii_case(&column.text));
            columns.map(Sort::of).collect::<Vec<_>>()
        };
        // A result cannot be used in the list that gives it.
        let others = self
            .named
            .get(&column.text.to_lowercase())
            .into_iter()
            .flatten()
            .filter(|(list, _)| !self.open.contains(list));
        let named = others.map(|(_, sort)| *sort).reduce(Sort::agreed);
        let sorts = match (qualifier.map(|qualifier| within(Some(qualifier))), named) {
            (Some(own), _) if !own.is_empty() => own,
            (Some(_), Some(named)) => vec![named],
            _ => within(None).into_iter().chain(named).collect(),
        };
        sorts.into_iter().reduce(Sort::agreed).unwrap_or(Sort::Unknown)
    }
}

fn aliased<'t>(tokens: &[Token], tables: &[&'t Table]) -> Vec<(Name, &'t Table)> {
    let mut found: Vec<(Name, &Table)> = Vec::new();
    for (index, name) in tokens.iter().enumerate().filter_map(|(index, token)| Some((index, token.name()?))) {
        for table in tables.iter().filter(|table| table.name.name.eq_ignore_ascii_case(&name.text)) {
            let alias = tokens[index + 1..].iter().find(|token| !token.is_word("as")).and_then(Token::name);
            for name in alias.into_iter().chain([name.clone()]).map(|name| Name::unquoted(name.text)) {
                let is_known = found.iter().any(|(known, own)| *known == name && std::ptr::eq(*own, *table));
                found.extend((!is_known).then_some((name, *table)));
            }
        }
    }
    found
}

/// `words` has spaces between them.
fn is_among(token: &Token, words: &str) -> bool {
    words.split(' ').any(|word| token.is_word(word))
}

fn refusal(at: &Token, what: &str) -> Diagnostic {
    Diagnostic::invalid("dialect", format!("{what} cannot be translated from Oracle's SQL")).at(&at.span)
}

fn check_length(tokens: usize, at: &Token) -> Result<()> {
    let fault = || Diagnostic::invalid("dialect", "once translated, this is too long").at(&at.span);
    if tokens > crate::query::MOST_TOKENS { Err(fault()) } else { Ok(()) }
}

/// The positions of the tokens that are outside all brackets and CASEs, with those that open them.
fn outermost(tokens: &[Token]) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    (0..tokens.len()).filter(move |&index| {
        let (token, is_outside) = (&tokens[index], depth == 0);
        let is_column = index > 0 && tokens[index - 1].kind == Kind::Period;
        depth += i32::from(token.kind == Kind::LParen || token.is_word("case") && !is_column);
        depth -= i32::from(token.kind == Kind::RParen || token.is_word("end") && !is_column);
        is_outside && !is_column
    })
}

/// How many tokens the bracket or the CASE has that they start with.
fn enclosed(tokens: &[Token]) -> Result<usize> {
    let length = outermost(tokens).nth(1).unwrap_or(tokens.len());
    let last = &tokens[length - 1];
    match length > 1 && (last.kind == Kind::RParen || last.is_word("end")) {
        true => Ok(length),
        false => Err(Diagnostic::invalid("syntax", "this is never closed").at(&tokens[0].span)),
    }
}

fn split(tokens: &[Token], mut is_separator: impl FnMut(&Token) -> bool) -> Vec<&[Token]> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for index in outermost(tokens).filter(|index| is_separator(&tokens[*index])) {
        parts.push(&tokens[start..index]);
        start = index + 1;
    }
    parts.extend((!tokens.is_empty()).then(|| &tokens[start..]));
    parts
}

fn is_comma(token: &Token) -> bool {
    token.kind == Kind::Comma
}
