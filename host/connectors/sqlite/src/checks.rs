//! Finds a table's CHECK constraints in the statement that made it, which is all that SQLite keeps of them.

use eltra_sql::{Constraint, Rule, Sql};
use sqlparser::dialect::SQLiteDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

pub(crate) fn checks(definition: &str) -> Vec<Constraint> {
    let tokens = Tokenizer::new(&SQLiteDialect {}, definition).with_unescape(false).tokenize().unwrap_or_default();
    let is = |token: &Token, keyword| matches!(token, Token::Word(word) if word.keyword == keyword);
    let is_space = |token: &&Token| matches!(token, Token::Whitespace(_));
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
        let condition: String =
            inside.map(|token| if is_space(&token) { " ".into() } else { token.to_string() }).collect();
        Constraint { name, rule: Rule::Check(Sql::code(condition)) }
    };
    starts.map(constraint).collect()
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
