//! Puts the project's macros and reusable queries where a SELECT names them.

use eltra_project::{Diagnostic, Macro, Token, Tokens};
use eltra_sql::Name;
use sqlparser::tokenizer::Token as Kind;

use crate::query::{MOST_TOKENS, is_alias};

/// What stands for a logical schema before the name of a reusable query.
pub const QUERIES: &str = "queries";

/// Gives the tokens of a reusable query, by the token that names it.
pub type QueryFinder<'a> = &'a dyn Fn(&Token) -> Result<Tokens, Diagnostic>;

/// `query` is `None` where a logical schema has taken the name [`QUERIES`].
pub fn expand(tokens: &Tokens, macros: &[Macro], query: Option<QueryFinder<'_>>) -> Result<Tokens, Diagnostic> {
    let mut expanded = Vec::new();
    Expander { macros, query, open: Vec::new() }.expand(&tokens.list, &mut expanded)?;
    Ok(tokens.with(expanded))
}

struct Expander<'a> {
    macros: &'a [Macro],
    query: Option<QueryFinder<'a>>,
    /// What is being expanded, the outermost first.
    open: Vec<String>,
}

/// Macros and queries within each other.
const DEEPEST: usize = 50;

impl Expander<'_> {
    fn expand(&mut self, mut rest: &[Token], out: &mut Vec<Token>) -> Result<(), Diagnostic> {
        while let Some(first) = rest.first() {
            if out.len() > MOST_TOKENS {
                let message =
                    format!("with its macros and queries, the SELECT has more than {MOST_TOKENS} words and signs");
                return Err(Diagnostic::invalid("syntax", message).at(&first.span));
            }
            let is_qualified = out.last().is_some_and(|last| last.kind == Kind::Period);
            let called = |name: Name| self.macros.iter().find(|known| name.matches(&known.name.text));
            rest = match rest {
                [_, open, ..]
                    if open.kind == Kind::LParen
                        && !is_qualified
                        && let Some(called) = first.name().and_then(called) =>
                {
                    self.call(called, rest, out)?
                }
                [_, dot, name, after @ ..]
                    if first.is_word(QUERIES)
                        && dot.kind == Kind::Period
                        && starts_table(out)
                        && let Some(find) = self.query =>
                {
                    self.sub_query(find, name, after.first(), out)?;
                    after
                }
                _ => {
                    out.push(first.clone());
                    &rest[1..]
                }
            };
        }
        Ok(())
    }

    /// Gives the tokens after the call.
    fn call<'t>(&mut self, called: &Macro, call: &'t [Token], out: &mut Vec<Token>) -> Result<&'t [Token], Diagnostic> {
        let (arguments, after) = arguments(&call[2..]);
        if arguments.len() != called.parameters.len() {
            let (name, wanted) = (&called.name.value, called.parameters.len());
            let message = format!("the macro `{name}` is given {} arguments, and takes {wanted}", arguments.len());
            return Err(Diagnostic::invalid("syntax", message).at(&call[0].span));
        }
        // In `net(net(x))`, the macro does not call itself.
        let mut values = Vec::new();
        for argument in arguments {
            let mut value = Vec::new();
            self.within(String::new(), &call[0], argument, &mut value)?;
            values.push(value);
        }
        let mut body = Vec::new();
        for (position, token) in called.body.iter().enumerate() {
            let is_qualified = position > 0 && called.body[position - 1].kind == Kind::Period;
            let is_call = called.body.get(position + 1).is_some_and(|next| next.kind == Kind::LParen);
            let name = token.name().filter(|_| !is_qualified && !is_call);
            match name.and_then(|name| called.parameters.iter().position(|parameter| name.matches(&parameter.text))) {
                Some(parameter) if body.len() <= MOST_TOKENS => {
                    refuse_capture(called, position, &values[parameter])?;
                    body.extend_from_slice(&values[parameter]);
                }
                _ => body.push(token.clone()),
            }
        }
        self.within(called.name.value.to_string(), &call[0], &body, out)?;
        Ok(after)
    }

    fn sub_query(
        &mut self,
        find: QueryFinder<'_>,
        name: &Token,
        next: Option<&Token>,
        out: &mut Vec<Token>,
    ) -> Result<(), Diagnostic> {
        let select = find(name)?.without_semicolon();
        select.check_enclosed()?;
        self.within(format!("{QUERIES}.{}", name.kind), name, &select.list, out)?;
        if !next.is_some_and(|next| matches!(&next.kind, Kind::Word(word) if is_alias(word))) {
            out.extend([
                Token::added(Kind::make_keyword("as"), &name.span),
                Token { space: " ".into(), ..name.clone() },
            ]);
        }
        Ok(())
    }

    /// Expands the text of `what` in brackets, so that it stays one operand or one table.
    fn within(&mut self, what: String, at: &Token, text: &[Token], out: &mut Vec<Token>) -> Result<(), Diagnostic> {
        if !what.is_empty() && self.open.contains(&what) {
            return Err(Diagnostic::invalid("cycle", format!("`{what}` is defined in terms of itself")).at(&at.span));
        }
        if self.open.len() == DEEPEST {
            return Err(Diagnostic::invalid(
                "syntax",
                format!("macros and queries are nested more than {DEEPEST} deep"),
            )
            .at(&at.span));
        }
        self.open.push(what);
        out.push(Token { space: " ".into(), ..Token::added(Kind::LParen, &at.span) });
        self.expand(text, out)?;
        out.push(Token::added(Kind::RParen, &at.span));
        self.open.pop();
        Ok(())
    }
}

/// Within a sub-query of the macro, a name in an argument could come to mean a column or a table of that.
fn refuse_capture(called: &Macro, position: usize, argument: &[Token]) -> Result<(), Diagnostic> {
    const NO_NAMES: &str = "and as between case else end false in is like not null or then true when";
    let mut is_query = vec![false];
    for token in &called.body[..position] {
        match token.kind {
            Kind::LParen => is_query.push(false),
            Kind::RParen => _ = is_query.pop(),
            _ => is_query.last_mut().into_iter().for_each(|is| *is |= token.is_word("select")),
        }
    }
    let may_be_captured = |&index: &usize| {
        let (token, before) = (&argument[index], &argument[index.saturating_sub(1)]);
        let Some(name) = token.name() else { return false };
        match argument.get(index + 1).map(|next| &next.kind) {
            _ if matches!(before.kind, Kind::Period | Kind::DoubleColon) || before.is_word("as") => false,
            Some(Kind::Period) => called.body.iter().filter_map(Token::name).any(|own| name.matches(&own.text)),
            Some(Kind::LParen | Kind::SingleQuotedString(_)) => false,
            _ => !NO_NAMES.split(' ').any(|word| token.is_word(word)),
        }
    };
    let Some(index) = (0..argument.len()).filter(|_| is_query.contains(&true)).find(may_be_captured) else {
        return Ok(());
    };
    let (token, name) = (&argument[index], &called.name.value);
    let message = format!("`{}` could mean something else within the sub-query of the macro `{name}`", token.kind);
    let fix = "name the column with its table's alias, and choose one that the macro does not use";
    Err(Diagnostic::invalid("ambiguous-column", message).at(&token.span).with_fix(fix))
}

fn starts_table(before: &[Token]) -> bool {
    before.last().is_some_and(|last| {
        last.is_word("from") || last.is_word("join") || matches!(last.kind, Kind::Comma | Kind::LParen)
    })
}

/// Splits what follows an opening bracket into the arguments, and the tokens after the closing one.
fn arguments(tokens: &[Token]) -> (Vec<&[Token]>, &[Token]) {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 0, 0);
    for (position, token) in tokens.iter().enumerate() {
        match token.kind {
            Kind::LParen | Kind::LBracket => depth += 1,
            Kind::RParen | Kind::RBracket if depth > 0 => depth -= 1,
            Kind::Comma | Kind::RParen if depth == 0 => {
                arguments.extend((position > 0).then(|| &tokens[start..position]));
                start = position + 1;
                if token.kind == Kind::RParen {
                    break;
                }
            }
            _ => {}
        }
    }
    (arguments, &tokens[start..])
}
