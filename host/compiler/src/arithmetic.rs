//! Finds the operands of each `+`, `-`, `*` and `/`, for an engine that needs a [function](eltra_sql::fact::DECIMAL_FUNCTION) in
//! their place. The syntax tree does not say where an expression starts or ends, so this reads the tokens, by SQLite's grammar.

use std::ops::Range;

use eltra_project::Token;
use sqlparser::tokenizer::Token as Kind;

use crate::Binding;

/// The words that an expression may follow.
const LEADING_WORDS: &str = "all and as between by distinct else end escape from glob groups having in is join like limit match not \
    offset on or range regexp rows select then using values when where";
/// From the loosest to the tightest.
const LEVELS: [&[Kind]; 3] = [
    &[Kind::Plus, Kind::Minus],
    &[Kind::Mul, Kind::Div, Kind::Mod],
    &[Kind::StringConcat, Kind::Arrow, Kind::LongArrow],
];

/// Only text that no grammar reads is nested deeper.
const DEEPEST: usize = 200;

pub(crate) struct Operation {
    pub(crate) sign: usize,
    /// From the first of the left operand to the last of the right.
    pub(crate) tokens: Range<usize>,
}

pub(crate) fn operations(binding: &Binding) -> Vec<Operation> {
    let mut reader = Reader { binding, next: 0, depth: 0, found: Vec::new() };
    reader.until(|_| false);
    reader.found
}

struct Reader<'a> {
    binding: &'a Binding,
    next: usize,
    depth: usize,
    found: Vec<Operation>,
}

impl Reader<'_> {
    fn token(&self) -> Option<&Token> {
        self.binding.tokens.get(self.next)
    }

    /// A column may be called `offset` or `end`, but then the binder has respelt it.
    fn is_keyword(&self, word: &str) -> bool {
        self.token().is_some_and(|token| token.is_word(word)) && !self.binding.edits.contains_key(&self.next)
    }

    fn is_among(&self, kinds: &[Kind]) -> bool {
        self.token().is_some_and(|token| kinds.contains(&token.kind))
    }

    /// Reads any clauses, and then the token that closes them.
    fn until(&mut self, is_closed: fn(&Self) -> bool) {
        self.depth += 1;
        while self.token().is_some() && !is_closed(self) {
            let known = self.found.len();
            if self.depth < DEEPEST && self.starts_operand() {
                self.chain(0)
            } else {
                self.next += 1
            }
            // A window's frame takes no call.
            if self.is_keyword("preceding") || self.is_keyword("following") {
                self.found.truncate(known);
            }
        }
        (self.next, self.depth) = (self.next + 1, self.depth - 1);
    }

    fn starts_operand(&self) -> bool {
        match self.token().map(|token| &token.kind) {
            Some(Kind::Word(_)) => !LEADING_WORDS.split_whitespace().any(|word| self.is_keyword(word)),
            Some(Kind::Number(..) | Kind::SingleQuotedString(_) | Kind::HexStringLiteral(_) | Kind::Placeholder(_)) => {
                true
            }
            _ => self.is_among(&[Kind::LParen, Kind::Plus, Kind::Minus, Kind::Tilde]),
        }
    }

    fn chain(&mut self, level: usize) {
        let Some(signs) = LEVELS.get(level) else { return self.operand() };
        let start = self.next;
        self.chain(level + 1);
        while self.is_among(signs) {
            let (sign, is_wanted) = (self.next, self.is_among(&[Kind::Plus, Kind::Minus, Kind::Mul, Kind::Div]));
            self.next += 1;
            if !self.starts_operand() {
                return;
            }
            self.chain(level + 1);
            self.found.extend(is_wanted.then_some(Operation { sign, tokens: start..self.next }));
        }
    }

    fn operand(&mut self) {
        while self.is_among(&[Kind::Plus, Kind::Minus, Kind::Tilde]) {
            self.next += 1;
        }
        self.term();
        while self.is_among(&[Kind::Period]) || ["filter", "over", "collate"].iter().any(|word| self.is_keyword(word)) {
            self.next += 1;
            self.term();
        }
    }

    /// A word, a value, a call, a CASE, or what brackets hold.
    fn term(&mut self) {
        let (is_case, is_word) = (self.is_keyword("case"), self.token().is_some_and(|token| token.name().is_some()));
        let is_bracket = self.is_among(&[Kind::LParen]);
        self.next += 1;
        if is_case {
            self.until(|reader| reader.is_keyword("end"));
        } else if is_bracket {
            self.until(|reader| reader.is_among(&[Kind::RParen]));
        } else if is_word && self.is_among(&[Kind::LParen]) {
            self.term();
        }
    }
}
