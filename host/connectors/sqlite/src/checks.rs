//! Finds a table's CHECK constraints in the statement that made it, which is all that SQLite keeps of them.

use std::collections::HashMap;

use eltra_sql::{Constraint, Rule, Sql};
use sqlparser::dialect::SQLiteDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

pub(crate) fn checks(definition: &str) -> Vec<Constraint> {
    let tokens = Tokenizer::new(&SQLiteDialect {}, definition).with_unescape(false).tokenize().unwrap_or_default();
    let collations = collations(&tokens);
    // A condition is tested on a copy of the rows, which has no collations of its own.
    let spelt = |token: &Token| match token {
        Token::Whitespace(_) => " ".into(),
        Token::Word(word) if let Some(collation) = collations.get(&word.value.to_lowercase()) => {
            format!("{word} collate {collation}")
        }
        other => other.to_string(),
    };
    let starts = (0..tokens.len()).filter(|&index| is(&tokens[index], Keyword::CHECK));
    let constraint = |start: usize| {
        let mut before = tokens[..start].iter().rev().filter(|token| !is_space(token));
        let name = match (before.next(), before.next()) {
            (Some(Token::Word(name)), Some(word)) if is(word, Keyword::CONSTRAINT) => Some(name.value.clone()),
            _ => None,
        };
        let mut depth = 0;
        let inside = tokens[start + 1..].iter().skip_while(is_space).skip(1).take_while(|token| {
            depth += i32::from(**token == Token::LParen) - i32::from(**token == Token::RParen);
            depth >= 0
        });
        Constraint { name, rule: Rule::Check(Sql::code(inside.map(spelt).collect::<String>())) }
    };
    starts.map(constraint).collect()
}

/// Of each column that declares one, by its name in lower case.
fn collations(tokens: &[Token]) -> HashMap<String, &Token> {
    let mut depth = 0;
    let outside_brackets = tokens.iter().filter(|token| {
        depth += i32::from(**token == Token::LParen) - i32::from(**token == Token::RParen);
        depth == 1 && !is_space(token) && !matches!(token, Token::LParen | Token::RParen)
    });
    let words: Vec<&Token> = outside_brackets.collect();
    let columns = words.split(|token| **token == Token::Comma).filter_map(|column| {
        let Token::Word(name) = column.first()? else { return None };
        Some((name.value.to_lowercase(), column.windows(2).find(|pair| is(pair[0], Keyword::COLLATE))?[1]))
    });
    columns.collect()
}

fn is(token: &Token, keyword: Keyword) -> bool {
    matches!(token, Token::Word(word) if word.keyword == keyword)
}

fn is_space(token: &&Token) -> bool {
    matches!(token, Token::Whitespace(_))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_are_found_with_their_names() {
        let found =
            checks("create table t (\"check\" text check(a <> ')''x' /* ) */), constraint paid CHECK ((b) > 0))");
        let check = |name: Option<&str>, condition| Constraint {
            name: name.map(Into::into),
            rule: Rule::Check(Sql::code(condition)),
        };
        assert_eq!(found, [check(None, "a <> ')''x'  "), check(Some("paid"), "(b) > 0")]);
    }
}
