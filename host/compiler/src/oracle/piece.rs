//! A translated expression, and how larger ones are made of it.

use eltra_project::{Kind as Variable, Token};
use eltra_sql::{Column, Fragment, Type, fact};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token as Kind, Tokenizer};

use super::{Result, check_length, refusal};

/// Only the server knows its type. It has no way to raise an error but a cast that cannot succeed.
const ANY_AS_TEXT: &str = r"case
    when cast(pg_typeof($1) as text) ~ '^(date|timestamp)'
    then cast(cast('a date as text needs TO_CHAR with a format: ' || pg_typeof($1) as integer) as text)
    when pg_typeof($1) = cast('numeric' as regtype)
    then regexp_replace(regexp_replace(cast($1 as text), '\.0*$|(\.\d*[1-9])0+$', '\1'), '^(-?)0\.', '\1.')
    else cast($1 as text) end";

/// As much of a type as decides what an operator means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sort {
    Null,
    Number,
    Text,
    /// A CHAR of this length. PostgreSQL drops its spaces when it takes it for text.
    Padded(u32),
    /// With a time of day, as Oracle's has.
    Date,
    Timestamp,
    Interval,
    Unknown,
}

impl Sort {
    pub(super) fn of(column: &Column) -> Self {
        let ty = column.ty;
        match ty {
            Type::Text { length: Some(length) } if column.facts.has(fact::column::PADDED) => Self::Padded(length),
            Type::TimestampTz { .. } => Self::Timestamp,
            _ if ty.is_calendar() => Self::Date,
            _ if ty.is_number() => Self::Number,
            _ if ty.is_text() => Self::Text,
            _ => Self::Unknown,
        }
    }

    pub(super) fn of_variable(kind: Variable) -> Self {
        match kind {
            Variable::Number => Self::Number,
            Variable::Text => Self::Text,
            Variable::Date | Variable::Timestamp => Self::Date,
            _ => Self::Unknown,
        }
    }

    pub(super) fn agreed(self, other: Self) -> Self {
        match (self, other) {
            (Self::Null, sort) | (sort, Self::Null) => sort,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }

    pub(super) fn is_moment(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }
}

#[derive(Clone)]
pub(super) struct Piece {
    pub(super) tokens: Vec<Token>,
    pub(super) sort: Sort,
}

impl Piece {
    /// PostgreSQL's SQL with `$1`, `$2`… for the parts, which must stand where no operator can take them apart.
    pub(super) fn fill(template: &str, parts: &[&Self], sort: Sort, at: &Token) -> Result<Self> {
        let lexed = Tokenizer::new(&PostgreSqlDialect {}, template).tokenize().expect("every template is valid");
        let (mut tokens, mut space, mut uses) = (Vec::new(), " ", vec![0; parts.len()]);
        for kind in lexed {
            let start = tokens.len();
            match kind {
                Kind::Whitespace(_) => {
                    space = " ";
                    continue;
                }
                Kind::Placeholder(hole) if let Ok(number @ 1..) = hole[1..].parse::<usize>() => {
                    uses[number - 1] += 1;
                    tokens.extend_from_slice(&parts[number - 1].tokens);
                }
                Kind::SingleQuotedString(text) => tokens.push(string(&text, at)),
                kind => tokens.push(Token::added(kind, &at.span)),
            }
            tokens.get_mut(start).into_iter().for_each(|first| first.space = std::mem::take(&mut space).into());
            check_length(tokens.len(), at)?;
        }
        let draws =
            |(part, uses): (&&Self, &usize)| *uses > 1 && part.tokens.iter().any(|token| token.is_word("nextval"));
        if parts.iter().zip(&uses).any(draws) {
            return Err(refusal(at, "NEXTVAL within this"));
        }
        Ok(Self { tokens, sort })
    }

    pub(super) fn of_text(text: &str, at: &Token) -> Self {
        Self { tokens: vec![string(text, at)], sort: Sort::Text }
    }

    pub(super) fn within(&self, template: &str, sort: Sort) -> Result<Self> {
        Self::fill(template, &[self], sort, &self.tokens[0])
    }

    pub(super) fn literal(&self) -> Option<&str> {
        match &self.tokens[..] {
            [Token { kind: Kind::SingleQuotedString(text), variable: None, .. }] => Some(text),
            _ => None,
        }
    }

    pub(super) fn count(&self) -> Option<u32> {
        if let [Token { kind: Kind::Number(digits, _), .. }] = &self.tokens[..] { digits.parse().ok() } else { None }
    }

    /// With NULL for empty text, which only data that was never Oracle's can have.
    pub(super) fn present(&self) -> Result<Self> {
        if let Sort::Padded(_) = self.sort {
            return self.text();
        }
        let may_be_empty = self.sort == Sort::Text && self.literal().is_none() && !self.tokens[0].is_word("nullif");
        if may_be_empty { self.within("nullif($1, '')", Sort::Text) } else { Ok(self.clone()) }
    }

    /// As Oracle makes text of it unasked: `.5`, not `0.50`.
    pub(super) fn text(&self) -> Result<Self> {
        match self.sort {
            Sort::Text => Ok(self.clone()),
            Sort::Padded(length) => self.within(&format!("rpad($1, {length})"), Sort::Text),
            Sort::Number => self.within(
                r"regexp_replace(cast(trim_scale(cast($1 as numeric)) as text), '^(-?)0\.', '\1.')",
                Sort::Text,
            ),
            Sort::Date | Sort::Timestamp | Sort::Interval => {
                Err(refusal(&self.tokens[0], "A date as text, whose form depends on the session,")
                    .with_fix("write TO_CHAR with a format"))
            }
            Sort::Null => self.within("cast($1 as text)", Sort::Text),
            Sort::Unknown => self.within(ANY_AS_TEXT, Sort::Text),
        }
    }

    /// PostgreSQL refuses the cast if what is unknown here is a date.
    pub(super) fn number(&self) -> Result<Self> {
        if self.sort == Sort::Number {
            Ok(self.clone())
        } else {
            self.present()?.within("cast($1 as numeric)", Sort::Number)
        }
    }

    pub(super) fn integer(&self) -> Result<Self> {
        if self.count().is_some() {
            Ok(self.clone())
        } else {
            self.within("cast(trunc(cast($1 as numeric)) as integer)", Sort::Number)
        }
    }

    pub(super) fn moment(&self) -> Result<Self> {
        match self.sort {
            Sort::Text => Err(refusal(&self.tokens[0], "Text as a date, whose form depends on the session,")
                .with_fix("write TO_DATE with a format")),
            _ => {
                self.within("cast($1 as timestamp)", if self.sort == Sort::Timestamp { self.sort } else { Sort::Date })
            }
        }
    }

    /// As Oracle converts it to go with a value of another sort.
    pub(super) fn like(&self, sort: Sort) -> Result<Self> {
        match (self.sort, sort) {
            (Sort::Number, Sort::Text) => self.text(),
            (Sort::Text, Sort::Number) => self.number(),
            _ => self.present(),
        }
    }
}

fn string(text: &str, at: &Token) -> Token {
    Token { fragment: Fragment::Value(text.into()), ..Token::added(Kind::SingleQuotedString(text.into()), &at.span) }
}
