//! Rewrites the clauses of a SELECT: joins by `(+)`, ROWNUM, and sub-queries with no alias.

use eltra_project::Token;
use eltra_sql::Name;
use sqlparser::tokenizer::Token as Kind;

use super::piece::{Piece, Sort};
use super::{Result, enclosed, is_among, is_comma, outermost, refusal, split};

const SET_WORDS: &str = "union intersect minus except";
const LATER_CLAUSES: &str = "group having order connect start fetch offset for";
/// With these, a LIMIT would count other rows than ROWNUM does.
const REDUCERS: &str = "distinct unique over count sum min max avg listagg";

/// Only the outermost SELECTs among the tokens.
pub(super) fn rewrite(tokens: &[Token]) -> Result<Vec<Token>> {
    let operators: Vec<&Token> =
        outermost(tokens).map(|index| &tokens[index]).filter(|token| is_among(token, SET_WORDS)).collect();
    // Oracle takes them from left to right, and PostgreSQL takes INTERSECT first.
    if let Some(pair) = operators.windows(2).find(|pair| !pair[0].is_word("intersect") && pair[1].is_word("intersect"))
    {
        return Err(
            refusal(pair[1], "INTERSECT after another operator").with_fix("put brackets around what comes before it")
        );
    }
    let mut rewritten = Vec::new();
    for (branch, number) in split(tokens, |token| is_among(token, SET_WORDS)).into_iter().zip(0..) {
        let start = outermost(branch).find(|index| branch[*index].is_word("select")).unwrap_or(branch.len());
        rewritten.extend_from_slice(&branch[..start]);
        rewritten.extend(select(&branch[start..], !operators.is_empty())?);
        rewritten.extend(operators.get(number).copied().cloned());
    }
    Ok(rewritten)
}

fn select(tokens: &[Token], is_branch: bool) -> Result<Vec<Token>> {
    let find = |from: usize, is_it: &dyn Fn(&Token) -> bool| {
        outermost(tokens).find(|index| *index >= from && is_it(&tokens[*index]))
    };
    let Some(from) = find(0, &|token| token.is_word("from")) else { return Ok(tokens.to_vec()) };
    let end =
        find(from, &|token| is_among(token, LATER_CLAUSES) || token.kind == Kind::SemiColon).unwrap_or(tokens.len());
    let filter = find(from, &|token| token.is_word("where")).unwrap_or(end).min(end);
    let (at, results, later) = (&tokens[0], &tokens[..from], &tokens[end..]);
    let has_later_clause = later.first().is_some_and(|token| token.kind != Kind::SemiColon);
    let mut conditions = conjuncts(&tokens[(filter + 1).min(end)..end], super::expression::DEEPEST);
    let mut limits: Vec<&[Token]> =
        conditions.extract_if(.., |condition| condition.first().is_some_and(|first| first.is_word("rownum"))).collect();
    let limit = limits.pop().map(limit).transpose()?;
    if limit.is_some()
        && (!limits.is_empty() || has_later_clause || results.iter().any(|token| is_among(token, REDUCERS)))
    {
        return Err(refusal(at, "A limit on ROWNUM beside an aggregate, DISTINCT or ORDER BY")
            .with_fix("put the limit in a sub-query"));
    }
    let tables =
        split(&tokens[from + 1..filter], is_comma).into_iter().zip(1..).map(|(table, number)| aliased(table, number));
    let tables: Vec<Vec<Token>> = tables.collect::<Result<_>>()?;
    let outer: Vec<&[Token]> = conditions.extract_if(.., |condition| !marks(condition).is_empty()).collect();
    let first = 1 + usize::from(results.get(1).is_some_and(|word| is_among(word, "all distinct unique")));
    let has_star =
        split(&results[first..], is_comma).iter().any(|result| matches!(result, [star] if star.kind == Kind::Mul));

    let mut rewritten = numbered(results)?;
    rewritten.push(tokens[from].clone());
    rewritten.extend(if outer.is_empty() {
        tables.join(&Token::added(Kind::Comma, &at.span))
    } else {
        joined(&tables, &outer, has_star)?
    });
    rewritten.extend(clause("where", &conditions, at)?);
    if let Some(limit) = limit {
        let parts = [rewritten, limit].map(|tokens| Piece { tokens, sort: Sort::Unknown });
        rewritten = Piece::fill(
            if is_branch { "($1 limit $2)" } else { "$1 limit $2" },
            &[&parts[0], &parts[1]],
            Sort::Unknown,
            at,
        )?
        .tokens;
    }
    Ok([&rewritten, later].concat())
}

/// The conditions that must all hold. Brackets around an outer join are opened, to this `depth`.
fn conjuncts<'t>(tokens: &'t [Token], depth: usize) -> Vec<&'t [Token]> {
    let (has_or, mut is_between) = (outermost(tokens).any(|index| tokens[index].is_word("or")), false);
    let parts = split(tokens, |token| {
        is_between |= token.is_word("between");
        !has_or && token.is_word("and") && !std::mem::take(&mut is_between)
    });
    let opened = |part: &'t [Token]| match part {
        [open, inner @ .., _]
            if open.kind == Kind::LParen && outermost(part).count() == 1 && !marks(part).is_empty() && depth > 0 =>
        {
            conjuncts(inner, depth - 1)
        }
        _ => vec![part],
    };
    parts.into_iter().flat_map(opened).collect()
}

fn clause(word: &str, conditions: &[impl AsRef<[Token]>], at: &Token) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    for condition in conditions {
        let condition = Piece { tokens: condition.as_ref().to_vec(), sort: Sort::Unknown };
        let template = format!("{} $1", if tokens.is_empty() { word } else { "and" });
        tokens.extend(Piece::fill(&template, &[&condition], Sort::Unknown, at)?.tokens);
    }
    Ok(tokens)
}

fn limit(condition: &[Token]) -> Result<Vec<Token>> {
    let refused = || refusal(&condition[0], "This condition on ROWNUM");
    let [_, sign, bound] = condition else { return Err(refused()) };
    let count = Piece { tokens: vec![bound.clone()], sort: Sort::Number }.count();
    let count = match (&sign.kind, count) {
        (Kind::LtEq, None) if bound.variable.is_some() => return Ok(vec![bound.clone()]),
        (Kind::LtEq, Some(count)) | (Kind::Eq, Some(count @ 1)) => count,
        (Kind::Lt, Some(count)) => count.saturating_sub(1),
        _ => return Err(refused()),
    };
    Ok(vec![Token::added(Kind::Number(count.to_string(), false), &bound.span)])
}

/// ROWNUM as a result. One within a sub-query is that query's.
fn numbered(results: &[Token]) -> Result<Vec<Token>> {
    let (mut rewritten, mut rest) = (Vec::new(), results);
    while let Some(token) = rest.first() {
        let is_query = token.kind == Kind::LParen && rest.get(1).is_some_and(|next| is_among(next, "select with"));
        let (own, after) = rest.split_at(if is_query { enclosed(rest)? } else { 1 });
        match token.is_word("rownum") && !results.iter().any(|token| is_among(token, REDUCERS)) {
            true => rewritten.extend(Piece::fill("row_number() over ()", &[], Sort::Number, token)?.tokens),
            false => rewritten.extend_from_slice(own),
        }
        rest = after;
    }
    Ok(rewritten)
}

/// PostgreSQL before 16 wants an alias for each sub-query.
fn aliased(table: &[Token], number: usize) -> Result<Vec<Token>> {
    let (mut rewritten, mut rest) = (Vec::<Token>::new(), table);
    while let Some(token) = rest.first() {
        let (own, after) = rest.split_at(if token.kind == Kind::LParen { enclosed(rest)? } else { 1 });
        let is_table = rewritten.last().is_none_or(|last| last.is_word("join"))
            && own.len() > 1
            && is_among(&own[1], "select with");
        rewritten.extend_from_slice(own);
        if is_table
            && after.first().is_none_or(|next| is_among(next, "on using join inner left right full cross natural"))
        {
            rewritten
                .push(Token::added(Kind::make_word(&format!("eltra_{number}_{}", rewritten.len()), None), &token.span));
        }
        rest = after;
    }
    Ok(rewritten)
}

/// Where each `(+)` starts, but for those of sub-queries.
fn marks(condition: &[Token]) -> Vec<usize> {
    let is_mark = |index: &usize| matches!(&condition[*index..], [open, plus, close, ..] if [&open.kind, &plus.kind, &close.kind] == [&Kind::LParen, &Kind::Plus, &Kind::RParen]);
    let has_query = condition.iter().any(|token| token.is_word("select"));
    (0..condition.len()).filter(is_mark).filter(|_| !has_query).collect()
}

/// A marked table comes after all that its conditions name.
fn joined(tables: &[Vec<Token>], outer: &[&[Token]], has_star: bool) -> Result<Vec<Token>> {
    let (at, aliases) =
        (&outer[0][0], tables.iter().map(|table| table.last().and_then(Token::name)).collect::<Vec<Option<Name>>>());
    let table_of = |token: &Token| {
        aliases
            .iter()
            .position(|alias| alias.as_ref().zip(token.name()).is_some_and(|(alias, name)| name.matches(&alias.text)))
    };
    let (mut conditions, mut needs) = (vec![Vec::new(); tables.len()], vec![Vec::new(); tables.len()]);
    for condition in outer {
        let marks = marks(condition);
        let marked = |mark: &usize| {
            table_of(&condition[mark.checked_sub(3)?]).filter(|_| condition[mark - 2].kind == Kind::Period)
        };
        let table = marks.iter().map(marked).reduce(|one, other| one.filter(|_| one == other)).flatten();
        let table = table.filter(|_| !condition.iter().any(|token| token.is_word("or")));
        let table = table.ok_or_else(|| {
            refusal(&condition[0], "This outer join").with_fix("name each column with its table, and mark one table")
        })?;
        let is_kept = |(index, _): &(usize, &Token)| !marks.iter().any(|mark| (*mark..mark + 3).contains(index));
        conditions[table]
            .push(condition.iter().enumerate().filter(is_kept).map(|(_, token)| token.clone()).collect::<Vec<_>>());
        let qualifiers =
            condition.windows(2).filter(|pair| pair[1].kind == Kind::Period).filter_map(|pair| table_of(&pair[0]));
        needs[table].extend(qualifiers.filter(|other| *other != table));
    }
    let mut order: Vec<usize> = (0..tables.len()).filter(|table| conditions[*table].is_empty()).collect();
    while order.len() < tables.len() {
        let is_ready = |table: &usize| {
            !order.is_empty() && !order.contains(table) && needs[*table].iter().all(|other| order.contains(other))
        };
        order.push((0..tables.len()).find(is_ready).ok_or_else(|| refusal(at, "A circle of outer joins"))?);
    }
    if has_star && !order.is_sorted() {
        return Err(refusal(at, "`*` over this outer join").with_fix("put the marked tables last"));
    }
    let mut rewritten = tables[order[0]].clone();
    for table in &order[1..] {
        let join = if conditions[*table].is_empty() { "cross join" } else { "left join" };
        rewritten.extend(clause(join, &[&tables[*table]], at)?.into_iter().chain(clause(
            "on",
            &conditions[*table],
            at,
        )?));
    }
    Ok(rewritten)
}
