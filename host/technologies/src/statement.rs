//! Keeps a task to one statement that leaves the transaction alone.

use sqlparser::dialect::{GenericDialect, dialect_from_str};
use sqlparser::tokenizer::{Token, Tokenizer};

/// These control the transaction, the settings or the files, or could run a statement that does.
const FORBIDDEN: [&str; 23] = [
    "abort",
    "attach",
    "begin",
    "commit",
    "declare",
    "detach",
    "end",
    "execute",
    "explain",
    "load",
    "lock",
    "pragma",
    "prepare",
    "release",
    "reset",
    "rollback",
    "save",
    "savepoint",
    "set",
    "start",
    "unlock",
    "use",
    "xa",
];

/// Gives why the text is refused. `syntax` is that [fact](eltra_sql::fact::SYNTAX).
pub fn check(syntax: &str, text: &str) -> Result<(), String> {
    let dialect = dialect_from_str(syntax).unwrap_or_else(|| Box::new(GenericDialect));
    let tokens = Tokenizer::new(&*dialect, text).tokenize().map_err(|error| error.to_string())?;
    let start = tokens.iter().position(|token| !matches!(token, Token::Whitespace(_))).unwrap_or(0);
    let is_forbidden =
        matches!(tokens.get(start), Some(Token::Word(word)) if FORBIDDEN.contains(&&*word.value.to_lowercase()));
    // To MariaDB, such a comment is code.
    let hides_code = tokens[..start].iter().any(|comment| comment.to_string().starts_with("/*M!"));
    if is_forbidden || hides_code || tokens.contains(&Token::SemiColon) {
        return Err("a task must be one statement, and cannot control the transaction or the settings".into());
    }
    Ok(())
}
