//! SQL that an author wrote for one server, and that is sent as it is but for its variables and logical schemas.

use eltra_project::{Context, Diagnostic, Schema, Token, Tokens};
use eltra_sql::{Fragment, Sql};
use sqlparser::tokenizer::Token as Kind;

use crate::query::DUAL;

/// Words after which a qualifier is a schema, never an alias.
const BEFORE_OBJECT: &str = "from join into update table using truncate exists view references call only function procedure sequence vacuum analyze";
/// Statements that are sure to define nothing.
const ON_ROWS: [&str; 9] = ["select", "with", "values", "insert", "update", "delete", "merge", "replace", "set"];

pub struct Statement {
    pub sql: Sql,
    /// Of an INSERT of one row, which means the same as a part of a longer list: up to VALUES, and the row.
    pub insert: Option<(Sql, Sql)>,
    /// Whether an engine that commits at each definition may do so here.
    pub may_define: bool,
}

/// Cuts the text into its statements. `is_here` tells the logical schemas of the server that will run them.
pub fn statements(
    tokens: &Tokens,
    context: &Context,
    is_here: impl Fn(&Schema) -> Result<bool, Diagnostic>,
) -> Result<Vec<Statement>, Diagnostic> {
    let (mut rest, mut statements) = (tokens.list.as_slice(), Vec::new());
    while !rest.is_empty() {
        let (own, after) = rest.split_at(length_of_first(rest));
        rest = after.get(1..).unwrap_or_default();
        if !own.is_empty() {
            statements.push(Statement::new(&tokens.with(with_physical_names(own, context, &is_here)?)));
        }
    }
    Ok(statements)
}

/// The body of a trigger or a routine has semicolons of its own, so such a definition takes all the rest.
fn length_of_first(tokens: &[Token]) -> usize {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += i32::from(token.kind == Kind::LParen) - i32::from(token.kind == Kind::RParen);
        depth == 0 && token.kind == Kind::SemiColon
    });
    let has_body = |first: &[Token]| {
        first.first().is_some_and(|token| token.is_word("create")) && first.iter().any(|token| token.is_word("begin"))
    };
    let last = tokens.len() - usize::from(tokens.last().is_some_and(|last| last.kind == Kind::SemiColon));
    end.filter(|end| !has_body(&tokens[..*end])).unwrap_or(last)
}

fn with_physical_names(
    tokens: &[Token],
    context: &Context,
    is_here: &impl Fn(&Schema) -> Result<bool, Diagnostic>,
) -> Result<Vec<Token>, Diagnostic> {
    let is_period = |index: usize| tokens.get(index).is_some_and(|token| token.kind == Kind::Period);
    // Where a logical schema's name is also an alias, it qualifies columns.
    let stands_alone = |schema: &&Schema| {
        let mut places = (1..tokens.len()).filter(|index| tokens[*index].is_word(&schema.name));
        places.any(|index| {
            let before = &tokens[index - 1];
            (before.kind == Kind::RParen || before.name().is_some()) && !is_period(index + 1)
        })
    };
    let aliases: Vec<&Schema> = context.schemas.iter().filter(stands_alone).collect();
    let (mut edited, mut index) = (Vec::new(), 0);
    while let Some(token) = tokens.get(index) {
        let is_back = |steps: usize, word: &str| index >= steps && tokens[index - steps].is_word(word);
        let follows = |word: &str| is_back(1, word);
        // As in `is distinct from t.a` and `extract(year from t.a)`.
        let is_operand = follows("from") && (is_back(2, "distinct") || is_back(4, "extract"));
        let names_table = BEFORE_OBJECT.split(' ').any(follows) && !is_operand;
        let qualifies = is_period(index + 1) && !is_period(index.wrapping_sub(1));
        let schema = context.schemas.iter().find(|schema| qualifies && token.is_word(&schema.name));
        let schema = schema.filter(|schema| names_table || !aliases.iter().any(|alias| alias.name == schema.name));
        index += 1;
        match schema {
            Some(schema) if is_here(schema)? => match (&schema.physical, tokens.get(index + 1)) {
                (Some(name), _) => edited.push(Token { fragment: Fragment::Name(name.clone()), ..token.clone() }),
                (None, name) => {
                    edited.extend(name.map(|name| Token { space: token.space.clone(), ..name.clone() }));
                    index += 2;
                }
            },
            Some(schema) if names_table => {
                let message = format!("`{}` is on another server than the one that runs this", schema.name);
                let fix =
                    format!("read it in a `source` or a mapping, or write \"{}\" for a schema there", schema.name);
                return Err(Diagnostic::invalid("unknown-schema", message).at(&token.span).with_fix(fix));
            }
            _ if token.is_word("dual") && index > 1 && tokens[index - 2].is_word("from") && !is_period(index) => {
                edited.push(Token { fragment: Fragment::Code(format!("{DUAL} as one_row")), ..token.clone() });
            }
            _ => edited.push(token.clone()),
        }
    }
    Ok(edited)
}

impl Statement {
    fn new(tokens: &Tokens) -> Self {
        let (list, length) = (&tokens.list, tokens.list.len());
        let is = |index: usize, words: &[&str]| {
            words.iter().any(|word| list.get(index).is_some_and(|token| token.is_word(word)))
        };
        let row = list.iter().position(|token| token.is_word("values")).map(|values| values + 1);
        // A sub-query could read the rows before its own.
        let is_plain = is(0, &["insert"]) && is(1, &["into"]) && !list.iter().any(|token| token.is_word("select"));
        let row = row.filter(|row| is_plain && is_one_bracket(&list[*row..]));
        Self {
            sql: tokens.sql(0..length),
            insert: row.map(|row| (tokens.sql(0..row), tokens.sql(row..length))),
            may_define: may_define(&list.iter().take(2).map(|token| token.kind.to_string()).collect::<Vec<_>>()),
        }
    }
}

/// Of a statement that starts with these words.
pub fn may_define(words: &[impl AsRef<str>]) -> bool {
    let is =
        |index: usize, wanted: &str| words.get(index).is_some_and(|word| word.as_ref().eq_ignore_ascii_case(wanted));
    !ON_ROWS.iter().any(|word| is(0, word)) && !is(1, "temporary")
}

fn is_one_bracket(tokens: &[Token]) -> bool {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += i32::from(token.kind == Kind::LParen) - i32::from(token.kind == Kind::RParen);
        depth == 0
    });
    tokens.len() > 1 && end == Some(tokens.len() - 1)
}
