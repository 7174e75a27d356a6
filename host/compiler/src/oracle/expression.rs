//! Finds the expressions among the words of a statement, and translates their operators.

use eltra_project::{Diagnostic, Token};
use eltra_sql::{Name, TableName, Technology, ToSql};
use sqlparser::tokenizer::Token as Kind;

use super::piece::{Piece, Sort};
use super::{Result, Translator, block, check_length, enclosed, is_among, outermost, refusal, split};

pub(super) const DEEPEST: usize = 100;
/// These start no expression.
const CLAUSE_WORDS: &str = "all and any as between by distinct else escape except exists from having in intersect into is join like \
    limit minus not on or over select set some then union unique using values when where with";
/// Nor do these, and PostgreSQL has nothing like them.
const FOREIGN_WORDS: &str = "connect connect_by_root pivot prior rowid rownum unpivot";
const UNITS: &str = "year month day hour minute second to";

impl Translator<'_> {
    /// Any run of words with its brackets closed. Its sort is that of its first expression.
    pub(super) fn sequence(&mut self, tokens: &[Token]) -> Result<Piece> {
        self.deeper(tokens, |this| this.sequence_within(&block::rewrite(tokens)?))
    }

    fn deeper<T>(&mut self, tokens: &[Token], work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.open.len() == DEEPEST && !tokens.is_empty() {
            return Err(
                Diagnostic::invalid("syntax", format!("this is nested more than {DEEPEST} deep")).at(&tokens[0].span)
            );
        }
        self.opened += 1;
        self.open.push(self.opened);
        let done = work(self);
        self.open.pop();
        done
    }

    fn sequence_within(&mut self, mut rest: &[Token]) -> Result<Piece> {
        let (mut tokens, mut first) = (Vec::<Token>::new(), None);
        let mut is_assigning = false;
        while let Some(token) = rest.first() {
            check_length(tokens.len(), token)?;
            is_assigning = token.is_word("set") || is_assigning && !is_among(token, "where when");
            // PostgreSQL takes no table before a column that is set.
            if let [_, dot, _, sign, ..] = rest
                && is_assigning
                && (&dot.kind, &sign.kind) == (&Kind::Period, &Kind::Eq)
            {
                rest = &rest[2..];
                continue;
            }
            // Or a table, which a bracket after it must not make a call.
            let is_alias = token.name().is_some()
                && tokens.last().is_some_and(|last| is_among(last, "as table into") || last.kind == Kind::Period);
            if is_alias || is_among(token, "table into") || !starts_expression(token) {
                let follows_select = tokens.last().is_some_and(|last| last.is_word("select"));
                let respelt = [("minus", "except", !is_alias), ("unique", "distinct", follows_select)];
                let respelt = respelt.into_iter().find(|(word, _, applies)| token.is_word(word) && *applies);
                tokens.push(
                    respelt.map_or(token.clone(), |(_, own, _)| Token::added(Kind::make_keyword(own), &token.span)),
                );
                rest = &rest[1..];
                continue;
            }
            let mut piece = self.comparison(&mut rest, is_assigning)?;
            let is_next = |word| rest.first().is_some_and(|next| next.is_word(word));
            if is_next("is") {
                piece = piece.present()?;
            } else if tokens.last().is_some_and(|last| last.is_word("like")) && !is_next("escape") {
                piece = piece.within("$1 escape ''", Sort::Text)?;
            } else if let Some(alias) = rest
                .iter()
                .find(|next| !next.is_word("as"))
                .filter(|next| starts_expression(next))
                .and_then(Token::name)
            {
                let list = self.open.last().copied().unwrap_or(0);
                self.naming.entry(alias.text.to_lowercase()).or_default().push((list, piece.sort));
            }
            piece.tokens[0].space =
                if token.space.is_empty() && !tokens.is_empty() { " ".into() } else { token.space.clone() };
            first.get_or_insert(piece.sort);
            tokens.append(&mut piece.tokens);
        }
        Ok(Piece { tokens, sort: first.unwrap_or(Sort::Unknown) })
    }

    /// Text that is compared with a number is read as one.
    fn comparison(&mut self, rest: &mut &[Token], is_assigning: bool) -> Result<Piece> {
        let left = self.chain(rest, false)?;
        let [sign, next, ..] = *rest else { return Ok(left) };
        if !matches!(sign.kind, Kind::Eq | Kind::Neq | Kind::Lt | Kind::LtEq | Kind::Gt | Kind::GtEq)
            || !starts_expression(next)
        {
            return Ok(left);
        }
        *rest = &rest[1..];
        let right = self.chain(rest, false)?;
        let (left, right) = match (left.sort, right.sort) {
            (Sort::Text, Sort::Number | Sort::Date | Sort::Timestamp) if is_assigning => (left, right.text()?),
            (Sort::Text, Sort::Number) if left.literal().is_none() => (left.number()?, right),
            (Sort::Number, Sort::Text) if right.literal().is_none() => (left, right.number()?),
            _ => (left, right),
        };
        Piece::fill(&format!("$1 {} $2", sign.kind), &[&left, &right], Sort::Unknown, sign)
    }

    /// Operands with the signs of sums between them, or those of products.
    fn chain(&mut self, rest: &mut &[Token], is_product: bool) -> Result<Piece> {
        let operand =
            |this: &mut Self, rest: &mut &[Token]| if is_product { this.operand(rest) } else { this.chain(rest, true) };
        let mut left = operand(self, rest)?;
        while let [sign, next, ..] = *rest
            && starts_expression(next)
            && match sign.kind {
                Kind::Mul | Kind::Div => is_product,
                Kind::Plus | Kind::Minus | Kind::StringConcat => !is_product,
                _ => false,
            }
        {
            *rest = &rest[1..];
            let mut right = vec![operand(self, rest)?];
            while let [more, next, ..] = *rest
                && (&sign.kind, &more.kind) == (&Kind::StringConcat, &Kind::StringConcat)
                && starts_expression(next)
            {
                *rest = &rest[1..];
                right.push(operand(self, rest)?);
            }
            left = match sign.kind {
                Kind::StringConcat => concatenation(&[&[left], &right[..]].concat(), sign)?,
                _ => arithmetic(&left, sign, &right[0])?,
            };
        }
        Ok(left)
    }

    fn operand(&mut self, rest: &mut &[Token]) -> Result<Piece> {
        let (all, first) = (*rest, &rest[0]);
        let mut take = |length: usize, sort| {
            *rest = &all[length..];
            Piece { tokens: all[..length].to_vec(), sort }
        };
        let is_typed = all.get(1).is_some_and(|next| matches!(next.kind, Kind::SingleQuotedString(_)));
        Ok(match &first.kind {
            Kind::Plus | Kind::Minus if all.get(1).is_some_and(starts_expression) => {
                *rest = &all[1..];
                let operand = self.deeper(all, |this| this.operand(rest))?;
                Piece::fill(&format!("{} $1", first.kind), &[&operand], operand.sort, first)?
            }
            Kind::Number(..) => take(1, Sort::Number),
            Kind::SingleQuotedString(text) if text.is_empty() => {
                Piece::fill("null", &[&take(1, Sort::Null)], Sort::Null, first)?
            }
            // Left without a type, it could be taken for a date, and `31-DEC-19` for one in 2031.
            Kind::SingleQuotedString(text) if may_be_date(text) => {
                take(1, Sort::Text).within("cast($1 as text)", Sort::Text)?
            }
            Kind::SingleQuotedString(_) | Kind::NationalStringLiteral(_) => take(1, Sort::Text),
            Kind::LParen => {
                let length = take(enclosed(all)?, Sort::Unknown).tokens.len();
                let inner = self.sequence(&all[1..length - 1])?;
                Piece::fill("($1)", &[&inner], inner.sort, first)?
            }
            Kind::Word(_) if first.is_word("case") => self.case(&take(enclosed(all)?, Sort::Unknown).tokens)?,
            Kind::Word(_) if first.is_word("null") => take(1, Sort::Null),
            Kind::Word(_) if is_typed && first.is_word("date") => take(2, Sort::Date),
            Kind::Word(_) if is_typed && first.is_word("timestamp") => take(2, Sort::Timestamp),
            Kind::Word(_) if is_typed && first.is_word("interval") => {
                take(2 + all[2..].iter().take_while(|token| is_among(token, UNITS)).count(), Sort::Interval)
            }
            Kind::Word(_) => self.named(rest)?,
            _ => take(1, first.variable.map_or(Sort::Unknown, Sort::of_variable)),
        })
    }

    /// A column, a table or a call.
    fn named(&mut self, rest: &mut &[Token]) -> Result<Piece> {
        let is_part = |pair: &&[Token]| matches!(pair, [dot, name] if dot.kind == Kind::Period && matches!(name.kind, Kind::Word(_) | Kind::Mul));
        let (name, after) = rest.split_at(1 + 2 * rest[1..].chunks(2).take_while(is_part).count());
        let (first, last) = (&name[0], &name[name.len() - 1]);
        *rest = after;
        if after.first().is_some_and(|next| next.kind == Kind::LParen) {
            return self.call(name, rest);
        }
        let parts: Vec<Name> = name.iter().filter_map(Token::name).collect();
        match &parts[..] {
            _ if last.is_word("rowid") || name.len() == 1 && is_among(first, FOREIGN_WORDS) => {
                Err(refusal(last, &last.kind.to_string().to_uppercase()))
            }
            _ if after.first().is_some_and(|next| next.kind.to_string().starts_with('@')) => {
                Err(refusal(last, "A database link"))
            }
            [sequence @ .., _] if name.len() > 1 && is_among(last, "nextval currval") => self.draw(sequence, last),
            [_] if is_among(first, "sysdate current_date") => {
                Piece::fill("date_trunc('second', cast(statement_timestamp() as timestamp))", &[], Sort::Date, first)
            }
            [_] if is_among(first, "systimestamp current_timestamp localtimestamp") => {
                Piece::fill("statement_timestamp()", &[], Sort::Timestamp, first)
            }
            [qualifiers @ .., column] => {
                Ok(Piece { tokens: name.to_vec(), sort: self.sort_of(qualifiers.last(), column) })
            }
            [] => unreachable!("it starts with a word"),
        }
    }

    /// The sequence's schema may be a logical one.
    fn draw(&mut self, sequence: &[Name], verb: &Token) -> Result<Piece> {
        let fold = |name: &Name| if name.quoted { name.text.clone() } else { name.text.to_lowercase() };
        let physical = |schema: &Name| match self.context.and_then(|context| context.schema(schema).ok()) {
            Some(logical) => logical.physical.clone(),
            None => Some(fold(schema)),
        };
        let name = TableName {
            schema: sequence.iter().rev().nth(1).and_then(physical),
            name: sequence.last().map(fold).unwrap_or_default(),
        };
        let name = name.to_sql().render(&Technology::default()).map_err(|_| refusal(verb, "This name"))?;
        if verb.is_word("nextval") && self.drawn.contains(&name) {
            return Err(refusal(verb, "A second NEXTVAL of one sequence, which Oracle draws once for a row,"));
        }
        self.drawn.extend(verb.is_word("nextval").then(|| name.clone()));
        Piece::fill(
            &format!("{}($1)", verb.kind.to_string().to_lowercase()),
            &[&Piece::of_text(&name, verb)],
            Sort::Number,
            verb,
        )
    }

    fn case(&mut self, tokens: &[Token]) -> Result<Piece> {
        let (inner, at) = (&tokens[1..tokens.len() - 1], &tokens[0]);
        let is_divider = |token: &Token| is_among(token, "when then else");
        let dividers =
            [at].into_iter().chain(outermost(inner).map(|index| &inner[index]).filter(|token| is_divider(token)));
        let (mut translated, mut sort) = (Vec::new(), Sort::Null);
        for (divider, part) in dividers.zip(split(inner, is_divider)) {
            let part = self.sequence(part)?;
            sort = if is_among(divider, "then else") { sort.agreed(part.sort) } else { sort };
            translated.extend(Piece::fill(&format!("{} $1", divider.kind), &[&part], sort, divider)?.tokens);
        }
        translated.push(Token::added(Kind::make_keyword("end"), &at.span));
        Ok(Piece { tokens: translated, sort })
    }
}

/// Unless it starts with a year of four digits, which PostgreSQL cannot misread.
fn may_be_date(text: &str) -> bool {
    let day = text.trim().split([' ', ':']).next().unwrap_or_default();
    let parts: Vec<&str> = if day.contains(['-', '/', '.']) {
        day.split(['-', '/', '.']).collect()
    } else {
        text.split_whitespace().collect()
    };
    let is_short_number = |part: &str| part.len() <= 2 && part.parse::<u8>().is_ok();
    matches!(parts[..], [first, _, _, ..] if is_short_number(first))
}

fn starts_expression(token: &Token) -> bool {
    match token.kind {
        Kind::Word(_) => !is_among(token, CLAUSE_WORDS),
        Kind::Number(..) | Kind::SingleQuotedString(_) | Kind::NationalStringLiteral(_) | Kind::Placeholder(_) => true,
        Kind::LParen | Kind::Plus | Kind::Minus => true,
        _ => false,
    }
}

/// NULL counts as empty text, and the other way round.
pub(super) fn concatenation(parts: &[Piece], at: &Token) -> Result<Piece> {
    let texts = parts.iter().map(Piece::text).collect::<Result<Vec<_>>>()?;
    let holes: Vec<String> = (1..=parts.len()).map(|number| format!("${number}")).collect();
    Piece::fill(&format!("nullif(concat({}), '')", holes.join(", ")), &texts.iter().collect::<Vec<_>>(), Sort::Text, at)
}

fn arithmetic(left: &Piece, sign: &Token, right: &Piece) -> Result<Piece> {
    use Sort::{Date, Interval, Number, Timestamp, Unknown};
    let (fill, kind) =
        (|template: &str, parts: [&Piece; 2], sort| Piece::fill(template, &parts, sort, sign), &sign.kind);
    let (plain, is_minus) = (format!("$1 {kind} $2"), *kind == Kind::Minus);
    let shifted = format!("(date_trunc('second', $1) {kind} round(($2) * 86400) * interval '1 second')");
    match (left.sort, right.sort) {
        (Interval, other) | (other, Interval) => {
            fill(&plain, [left, right], if other.is_moment() || other == Unknown { other } else { Interval })
        }
        (Timestamp, Date | Timestamp) | (Date | Unknown, Timestamp) if is_minus => {
            fill(&plain, [left, right], Interval)
        }
        (Date | Unknown, Date) if is_minus => fill(
            "trim_scale(cast(extract(epoch from $1 - $2) as numeric) / 86400)",
            [&left.moment()?, &right.moment()?],
            Number,
        ),
        (Date | Timestamp, _) if is_minus || *kind == Kind::Plus => {
            fill(&shifted, [&left.moment()?, &right.number()?], Date)
        }
        (_, Date | Timestamp) if *kind == Kind::Plus => fill(&shifted, [&right.moment()?, &left.number()?], Date),
        _ if *kind == Kind::Div => fill(
            "trim_scale(cast($1 as numeric) / $2)",
            [&left.present()?, &right.within("cast($1 as numeric)", Number)?],
            Number,
        ),
        // Two integers would overflow.
        _ if *kind == Kind::Mul => fill("cast($1 as numeric) * $2", [&left.present()?, &right.number()?], Number),
        _ => fill(&plain, [&left.number()?, &right.number()?], Number),
    }
}
