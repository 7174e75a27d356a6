//! Reads the code in a module's task as a procedure's is read.
//!
//! Each name, value or finished piece of SQL in it is masked by a word while the text is lexed. So it can stand within a
//! string or a longer name, and yet none of it is ever taken for code.

use eltra_plugin::{Action, Task};
use eltra_project::{Diagnostic, Located, Span, Token, Tokens};
use eltra_sql::{Fragment, Name, Sql, TextPart, Value};
use sqlparser::tokenizer::Token as Kind;

use crate::Result;
use crate::runner::Runner;
use crate::servers::Link;

/// Around the number of what is masked.
const MASK: &str = "zqmaskqz";
/// Bodies of routines within each other.
const DEEPEST: usize = 3;
/// Of a plan's text once its pieces are in place. Each piece may be named any number of times.
pub(super) const MOST_BYTES: usize = 16 << 20;

struct Reader<'a, 'r, 's> {
    runner: &'a Runner<'r, 's>,
    link: &'a Link,
    verbatim: &'a [Sql],
    span: &'a Span,
    masked: Vec<Sql>,
}

enum Part<'p> {
    Written(&'p str),
    Masked(&'p Sql),
}

/// About as many bytes as it will have.
pub(super) fn size(task: &mut Task) -> usize {
    let Some(verbatim) = &task.authored else { return 0 };
    let pieces: Vec<usize> = verbatim.iter().map(|piece| format!("{piece:?}").len()).collect();
    let of = |fragment: &Fragment| match fragment {
        Fragment::Code(code) => code.len(),
        other => position(other).and_then(|at| pieces.get(at).copied()).unwrap_or(1),
    };
    task.action
        .sql_mut()
        .into_iter()
        .chain(&mut task.guard)
        .flat_map(|sql| sql.fragments())
        .map(of)
        .fold(0, usize::saturating_add)
}

/// Of the piece that it stands for.
fn position(fragment: &Fragment) -> Option<usize> {
    if let Fragment::Variable(name) = fragment { name.strip_prefix(Task::VERBATIM)?.parse().ok() } else { None }
}

/// Gives a plain task for each statement.
pub(super) fn resolve(runner: &Runner<'_, '_>, link: &Link, mut task: Task, span: &Span) -> Result<Vec<Task>> {
    let Some(verbatim) = task.authored.take() else { return Ok(vec![task]) };
    let mut reader = Reader { runner, link, verbatim: &verbatim, span, masked: Vec::new() };
    task.guard = task.guard.map(|guard| reader.one_statement(guard)).transpose()?;
    match &mut task.action {
        Action::Execute(sql) => {
            let statements = reader.statements(std::mem::take(sql))?;
            if statements.len() > 1 && (task.guard.is_some() || task.ignores_errors) {
                return Err(fault("a task with `when` or `ignore_errors` must be one statement"));
            }
            return Ok(statements
                .into_iter()
                .map(|sql| Task { action: Action::Execute(sql), ..task.clone() })
                .collect());
        }
        Action::Query(sql) | Action::Assert(sql, _) => *sql = reader.one_statement(std::mem::take(sql))?,
        Action::ModelText(sql) => {
            let tokens = reader.tokens(std::mem::take(sql))?.without_semicolon();
            *sql = tokens.sql(0..tokens.list.len());
        }
        Action::Tool(line) => {
            *line = std::mem::take(line).into_iter().flat_map(|fragment| reader.piece(fragment)).collect()
        }
        Action::Transfer(_) | Action::Check(_) | Action::Clear | Action::Model(_) => {}
    }
    Ok(vec![task])
}

fn fault(message: &str) -> Diagnostic {
    Diagnostic::failed("plugin", message)
}

impl Reader<'_, '_, '_> {
    fn one_statement(&mut self, sql: Sql) -> Result<Sql> {
        <[Sql; 1]>::try_from(self.statements(sql)?).map(|[only]| only).map_err(|_| fault("one query is expected"))
    }

    fn statements(&mut self, sql: Sql) -> Result<Vec<Sql>> {
        let tokens = self.tokens(sql)?;
        let statements = self.runner.statements_of(&tokens, self.runner.engine.context, self.link)?;
        Ok(statements.into_iter().map(|statement| statement.sql).collect())
    }

    fn piece(&self, fragment: Fragment) -> Sql {
        position(&fragment).and_then(|at| self.verbatim.get(at).cloned()).unwrap_or_else(|| Sql::from_iter([fragment]))
    }

    fn tokens(&mut self, sql: Sql) -> Result<Tokens> {
        let mut text = String::new();
        for fragment in sql {
            if let Fragment::Code(code) = fragment {
                text += &code;
            } else {
                text += &format!("{MASK}{}{MASK}", self.masked.len());
                self.masked.push(self.piece(fragment));
            }
        }
        let variables = &self.runner.variables;
        variables.named_in(&text).try_for_each(|name| variables.refuse_secret(name, super::WITHHELD, self.span))?;
        self.lex(text, 0)
    }

    /// `depth` counts the routines' bodies around it.
    fn lex(&self, value: String, depth: usize) -> Result<Tokens> {
        let tokens =
            Tokens::of_text(&Located { value, span: self.span.clone() }, self.link.syntax(), &self.runner.variables)?;
        let mut list = Vec::new();
        for token in &tokens.list {
            let mut space = self.hint(&token.space)?;
            list.extend(self.unmasked(token, depth)?.into_iter().map(|fragment| Token {
                fragment,
                space: std::mem::take(&mut space),
                ..token.clone()
            }));
        }
        Ok(tokens.with(list))
    }

    fn parts<'p>(&'p self, text: &'p str) -> Vec<Part<'p>> {
        let masked = |part: &str| part.parse().ok().and_then(|number: usize| self.masked.get(number));
        let parts = text.split(MASK).zip([false, true].into_iter().cycle()).filter(|(part, _)| !part.is_empty());
        parts
            .map(|(part, is_mask)| masked(part).filter(|_| is_mask).map_or(Part::Written(part), Part::Masked))
            .collect()
    }

    fn unmasked(&self, token: &Token, depth: usize) -> Result<Sql> {
        let literal = |parts: &[TextPart]| -> Result<Sql> {
            let mut all = Vec::new();
            for part in parts {
                let TextPart::Literal(text) = part else {
                    all.push(part.clone());
                    continue;
                };
                for part in self.parts(text) {
                    all.push(match part {
                        Part::Masked(sql) if let [Fragment::Variable(name)] = sql.fragments() => {
                            TextPart::Variable(name.clone())
                        }
                        part => TextPart::Literal(self.plain(&part)?),
                    });
                }
            }
            Ok(Sql::from_iter([Fragment::Text(all)]))
        };
        match (&token.kind, &token.fragment) {
            (_, Fragment::Text(parts)) => literal(parts),
            (_, Fragment::Value(Value::Text(text))) => literal(&[TextPart::Literal(text.clone())]),
            (_, Fragment::Name(name)) => Ok(Sql::name(self.spelt_within(name)?)),
            (_, Fragment::Code(code)) if !code.contains(MASK) => Ok(Sql::code(code)),
            (Kind::SingleQuotedString(text), _) => literal(&[TextPart::Literal(text.clone())]),
            (Kind::Word(_), Fragment::Code(word)) => self.word(word),
            // The body of a routine is a string, which holds code.
            (Kind::DollarQuotedString(body), _) if depth < DEEPEST => {
                let tokens = self.lex(body.value.clone(), depth + 1)?;
                Ok(Sql::from_iter([Fragment::Value(Value::Text(self.rendered(&tokens.sql(0..tokens.list.len()))?))]))
            }
            (_, Fragment::Code(_)) => {
                Err(fault("a tag prints into a kind of literal that cannot hold it: use a plain 'string'"))
            }
            (_, other) => Ok(Sql::from_iter([other.clone()])),
        }
    }

    /// Letters that touch a name or a value make one name with it.
    fn word(&self, word: &str) -> Result<Sql> {
        let parts = self.parts(word);
        let is_single = |part: &Part<'_>| !matches!(part, Part::Masked(sql) if !matches!(sql.fragments(), [Fragment::Name(_) | Fragment::Value(_)]));
        if parts.len() > 1 && parts.iter().all(is_single) {
            let folded = |part: &Part<'_>| match part {
                Part::Masked(sql) if matches!(sql.fragments(), [Fragment::Name(_)]) => self.plain(part),
                _ => Ok(self.link.technology().fold(&Name::unquoted(self.plain(part)?))),
            };
            return Ok(Sql::name(parts.iter().map(folded).collect::<Result<String>>()?));
        }
        let sql = |part| match part {
            Part::Written(code) => Sql::code(code),
            Part::Masked(sql) => sql.clone(),
        };
        Ok(Sql::join(" ", parts.into_iter().map(sql)))
    }

    /// As it reads within quotes.
    fn plain(&self, part: &Part<'_>) -> Result<String> {
        match part {
            Part::Written(text) => Ok((*text).into()),
            Part::Masked(sql) => match sql.fragments() {
                [Fragment::Name(name)] => Ok(name.clone()),
                [Fragment::Value(value)] => Ok(value.to_string()),
                _ => self.rendered(sql),
            },
        }
    }

    fn spelt_within(&self, text: &str) -> Result<String> {
        self.parts(text).iter().map(|part| self.plain(part)).collect()
    }

    /// An optimizer's hint is a comment, which a name must not end.
    fn hint(&self, space: &str) -> Result<String> {
        let spelt = self.spelt_within(space)?;
        if spelt.matches("*/").count() > space.matches("*/").count()
            || spelt.matches("/*").count() > space.matches("/*").count()
        {
            return Err(fault("what a tag prints would end a hint"));
        }
        Ok(spelt)
    }

    /// As text it will be logged, so it can hold no secret.
    fn rendered(&self, sql: &Sql) -> Result<String> {
        sql.variables()
            .into_iter()
            .try_for_each(|name| self.runner.variables.refuse_secret(name, "the log would show it", self.span))?;
        self.runner.render(self.link.technology(), sql)
    }
}
