//! Oracle's functions and types.

use eltra_project::Token;
use sqlparser::tokenizer::Token as Kind;

use super::expression::concatenation;
use super::piece::{Piece, Sort};
use super::{Result, Translator, enclosed, is_among, is_comma, mask, outermost, refusal, split};

/// These mean the same in PostgreSQL. The first give a number, and the others the sort of their first argument.
const NUMERIC: &str =
    "abs ascii avg ceil count cume_dist dense_rank extract floor ntile percent_rank rank row_number sign sum";
const ALIKE: &str = "first_value lag last_value lead max min nth_value nullif";
/// PostgreSQL lacks these, or means something else by them.
const FOREIGN: &str = "bitand convert dump instrb lengthb median nanvl new_time next_day nls_upper nlssort ora_hash ratio_to_report regexp_count \
    regexp_instr regexp_replace regexp_substr remainder soundex standard_hash stddev substrb sys_connect_by_path sys_context sys_guid \
    to_timestamp_tz userenv variance wm_concat";
const TYPES: [(&str, &str, Sort); 13] = [
    ("binary_double", "double precision", Sort::Number),
    ("binary_float", "real", Sort::Number),
    ("blob", "bytea", Sort::Unknown),
    ("char", "char", Sort::Text),
    ("clob", "text", Sort::Text),
    ("date", "timestamp(0)", Sort::Date),
    ("float", "numeric", Sort::Number),
    ("integer", "numeric(38)", Sort::Number),
    ("number", "numeric", Sort::Number),
    ("nvarchar2", "varchar", Sort::Text),
    ("timestamp", "timestamp", Sort::Timestamp),
    ("varchar", "varchar", Sort::Text),
    ("varchar2", "varchar", Sort::Text),
];

/// Where SUBSTR starts: 0 is 1, and a negative place counts from the end.
const START: &str = "case when $2 > 0 then $2 when $2 = 0 then 1 when -$2 <= length($1) then length($1) + $2 + 1 when $2 < 0 then length($1) + 1 end";
const LAST_DAY: &str =
    "($1 + (date_trunc('month', $1) + interval '1 month' - interval '1 day' - date_trunc('day', $1)))";
const ENDS_MONTH: &str = "extract(day from $1 + interval '1 day') = 1";
const INSTR: &str = "case when $1 is not null and $2 is not null and $3 is not null and $4 is not null then coalesce((\
    select eltra_place from generate_series(1, length($1)) as eltra_place \
    where substr($1, eltra_place, length($2)) = $2 and ($3 > 0 and eltra_place >= $3 or $3 < 0 and eltra_place <= length($1) + $3 + 1) \
    order by eltra_place * sign($3) limit 1 offset $4 - 1), 0) end";

impl Translator<'_> {
    /// `rest` starts at the call's bracket, and is left after all that belongs to the call.
    pub(super) fn call(&mut self, name: &[Token], rest: &mut &[Token]) -> Result<Piece> {
        let (at, inner) = (&name[0], bracket(rest)?);
        let word = at.kind.to_string().to_lowercase();
        if ["dbms_", "utl_"].iter().any(|package| word.starts_with(package)) || name.len() == 1 && is_among(at, FOREIGN)
        {
            return Err(refusal(at, &word.to_uppercase()));
        }
        if rest.first().is_some_and(|next| next.is_word("keep")) {
            return Err(refusal(&rest[0], "KEEP"));
        }
        let own = Piece { tokens: name.to_vec(), sort: Sort::Unknown };
        let (inner, skips_nulls) = without_null_treatment(inner, rest);
        let [order, window] = [&["within", "group"][..], &["over"]].map(|words| self.suffix(words, rest).transpose());
        let (order, window) = (order.transpose()?, window.transpose()?);
        match (&*word, order, window) {
            _ if name.len() > 1 => Piece::fill("$1($2)", &[&own, &self.sequence(inner)?], Sort::Unknown, at),
            ("cast", ..) => self.cast(inner, at),
            ("listagg", order, None) => {
                let arguments = self.arguments(inner, at)?;
                let separator = arguments.get(1).map_or(Ok(Piece::of_text("", at)), Piece::text)?;
                let order = order.unwrap_or(Piece { tokens: Vec::new(), sort: Sort::Unknown });
                Piece::fill(
                    "string_agg($1, $2 $3)",
                    &[&arguments[0].text()?.present()?, &separator, &order],
                    Sort::Text,
                    at,
                )
            }
            ("first_value" | "last_value", None, Some(window)) if skips_nulls => {
                let (value, place) =
                    (self.sequence(inner)?, if word == "first_value" { "1" } else { "count($1) over ($2)" });
                let template = format!("(array_agg($1) filter (where $1 is not null) over ($2))[{place}]");
                Piece::fill(&template, &[&value.present()?, &window], value.sort, at)
            }
            _ if skips_nulls => Err(refusal(at, &format!("{} with IGNORE NULLS", word.to_uppercase()))),
            ("listagg", ..) => Err(refusal(at, "LISTAGG with OVER")),
            (_, None, None) if is_among(at, TRANSLATED) => function(&word, &self.arguments(inner, at)?, at),
            (_, order, window) => {
                let arguments = self.sequence(inner)?;
                let sort = match () {
                    _ if is_among(at, NUMERIC) => Sort::Number,
                    _ if is_among(at, ALIKE) => arguments.sort,
                    _ if is_among(at, "chr initcap lower upper") => Sort::Text,
                    _ => Sort::Unknown,
                };
                let mut call = Piece::fill("$1($2)", &[&own, &arguments], sort, at)?;
                for (template, suffix) in [("$1 within group ($2)", order), ("$1 over ($2)", window)] {
                    call =
                        suffix.map_or(Ok(call.clone()), |suffix| Piece::fill(template, &[&call, &suffix], sort, at))?;
                }
                Ok(call)
            }
        }
    }

    fn suffix(&mut self, words: &[&str], rest: &mut &[Token]) -> Result<Option<Piece>> {
        let follows = rest.get(words.len()).is_some_and(|open| open.kind == Kind::LParen);
        if !follows || !rest.iter().zip(words).all(|(token, word)| token.is_word(word)) {
            return Ok(None);
        }
        *rest = &rest[words.len()..];
        self.sequence(bracket(rest)?).map(Some)
    }

    /// At least one, and none that is empty.
    fn arguments(&mut self, inner: &[Token], at: &Token) -> Result<Vec<Piece>> {
        let parts = split(inner, is_comma);
        if parts.is_empty() || parts.iter().any(|part| part.is_empty()) {
            return Err(refusal(at, "A call that lacks an argument"));
        }
        parts.into_iter().map(|part| self.sequence(part)).collect()
    }

    fn cast(&mut self, inner: &[Token], at: &Token) -> Result<Piece> {
        let word = outermost(inner)
            .filter(|index| inner[*index].is_word("as"))
            .last()
            .filter(|word| (1..inner.len() - 1).contains(word));
        let (value, ty) = inner.split_at(word.ok_or_else(|| refusal(at, "This CAST"))?);
        let (value, sort) = (
            self.sequence(value)?,
            TYPES.iter().find(|(name, ..)| ty[1].is_word(name)).map_or(Sort::Unknown, |ty| ty.2),
        );
        let value = match sort {
            // PostgreSQL would round the second.
            Sort::Date => return value.moment()?.within("date_trunc('second', $1)", sort),
            Sort::Text => value.text()?,
            _ => value.present()?,
        };
        Piece::fill("cast($1 $2)", &[&value, &Piece { tokens: in_definition(ty), sort }], sort, at)
    }
}

/// What is within the bracket that `rest` starts with.
fn bracket<'t>(rest: &mut &'t [Token]) -> Result<&'t [Token]> {
    let (own, after) = rest.split_at(enclosed(rest)?);
    *rest = after;
    Ok(&own[1..own.len() - 1])
}

/// IGNORE NULLS may stand within the bracket or after it. Also says whether it does.
fn without_null_treatment<'t>(inner: &'t [Token], rest: &mut &[Token]) -> (&'t [Token], bool) {
    let is_it = |verb: &Token, nulls: &Token| is_among(verb, "ignore respect") && nulls.is_word("nulls");
    match (inner, *rest) {
        ([value @ .., verb, nulls], _) if is_it(verb, nulls) && !value.is_empty() => (value, verb.is_word("ignore")),
        (_, [verb, nulls, after @ ..]) if is_it(verb, nulls) => {
            *rest = after;
            (inner, verb.is_word("ignore"))
        }
        _ => (inner, false),
    }
}

/// With PostgreSQL's types, and without what only tells Oracle how to store a table.
pub(super) fn in_definition(tokens: &[Token]) -> Vec<Token> {
    let (mut translated, mut is_query) = (Vec::<Token>::new(), false);
    for (index, token) in tokens.iter().enumerate() {
        is_query |= token.is_word("select");
        let (before, next) = (translated.last(), tokens.get(index + 1).map(|next| &next.kind));
        let is_unit =
            is_among(token, "byte char") && before.is_some_and(|before| matches!(before.kind, Kind::Number(..)));
        let is_type = before.is_some_and(|before| before.name().is_some() && !is_among(before, "table default"));
        let has_limits = next == Some(&Kind::LParen);
        match TYPES.iter().find(|(name, ..)| token.is_word(name)) {
            _ if is_query => translated.push(token.clone()),
            _ if token.is_word("storage") && before.is_some_and(|before| is_among(before, "drop reuse")) => {
                _ = translated.pop()
            }
            _ if is_unit
                || is_among(token, "nologging logging purge enable") && index > 2 && next != Some(&Kind::Period) => {}
            Some((_, own, sort)) if is_type && !(has_limits && own.ends_with(')')) => {
                translated.extend(Piece::fill(own, &[], *sort, token).into_iter().flat_map(|piece| piece.tokens))
            }
            _ => translated.push(token.clone()),
        }
    }
    translated
}

const TRANSLATED: &str = "add_months coalesce concat decode exp greatest instr last_day least length ln log lpad ltrim mod months_between numtodsinterval \
    nvl nvl2 power regexp_like replace round rpad rtrim sqrt substr to_char to_date to_number to_timestamp translate trim trunc";

fn function(name: &str, arguments: &[Piece], at: &Token) -> Result<Piece> {
    use Sort::{Date, Number, Text};
    let fill =
        |template: &str, parts: &[Piece], sort| Piece::fill(template, &parts.iter().collect::<Vec<_>>(), sort, at);
    let each = |change: &dyn Fn(&Piece) -> Result<Piece>| arguments.iter().map(change).collect::<Result<Vec<_>>>();
    let list = (1..=arguments.len()).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ");
    let (sort, texts) = (first_sort(arguments), || each(&|part| part.text()?.present()));
    let one = || fill("1", &[], Number);
    match (name, arguments) {
        ("nvl", [_, _]) | ("coalesce", _) => fill(&format!("coalesce({list})"), &each(&|part| part.like(sort))?, sort),
        ("nvl2", [test, then, otherwise]) => {
            let sort = first_sort(&arguments[1..]);
            fill(
                "case when $1 is not null then $2 else $3 end",
                &[test.present()?, then.like(sort)?, otherwise.like(sort)?],
                sort,
            )
        }
        ("decode", [value, choices @ ..]) if choices.len() > 1 => decode(value, choices, at),
        ("greatest" | "least", _) => {
            let all = list.replace(", ", " is not null and ");
            fill(&format!("case when {all} is not null then {name}({list}) end"), &each(&|part| part.like(sort))?, sort)
        }
        ("concat", [_, _]) => concatenation(arguments, at),
        ("length", [_]) => fill("length($1)", &texts()?, Number),
        ("trim", [text]) if text.tokens.iter().any(|token| token.is_word("from")) => {
            fill("nullif(trim($1), '')", arguments, Text)
        }
        ("trim", [_]) | ("ltrim" | "rtrim", [_] | [_, _]) | ("translate", [_, _, _]) => {
            fill(&format!("nullif({name}({list}), '')"), &texts()?, Text)
        }
        ("replace", [_, _]) => fill("nullif(replace($1, coalesce($2, ''), ''), '')", &texts()?, Text),
        ("replace", [_, _, _]) => fill("nullif(replace($1, coalesce($2, ''), coalesce($3, '')), '')", &texts()?, Text),
        ("lpad" | "rpad", [text, length, filling @ ..]) if filling.len() < 2 => {
            let parts = [text.text()?.present(), length.integer()]
                .into_iter()
                .chain(filling.iter().map(|filling| filling.text()?.present()));
            fill(&format!("nullif({name}({list}), '')"), &parts.collect::<Result<Vec<_>>>()?, Text)
        }
        ("substr", [text, start, length @ ..]) if length.len() < 2 => {
            let from = if start.count().is_some_and(|start| start > 0) { "$2" } else { START };
            let limit = length.first().map_or("", |length| {
                if length.count().is_some() { ", $3" } else { ", case when $3 < 0 then 0 else $3 end" }
            });
            let parts = [text.text(), start.integer()?.within("($1)", Number)]
                .into_iter()
                .chain(length.iter().map(Piece::integer));
            fill(&format!("nullif(substr($1, {from}{limit}), '')"), &parts.collect::<Result<Vec<_>>>()?, Text)
        }
        ("instr", [_, _, more @ ..]) if more.len() < 3 && more.iter().all(|count| count.count() == Some(1)) => {
            fill("strpos($1, $2)", &texts()?, Number)
        }
        ("instr", [text, sought, start, turn @ ..]) if turn.len() < 2 => {
            let turn = turn.first().map_or_else(one, Piece::integer)?;
            fill(INSTR, &[text.text()?.present()?, sought.text()?.present()?, start.integer()?, turn], Number)
        }
        ("regexp_like", [_, pattern]) if pattern.literal().is_some_and(|pattern| !pattern.contains('\\')) => {
            fill("($1 ~ ('(?p)' || $2))", &texts()?, Sort::Unknown)
        }
        // Of an integer, PostgreSQL would give a double.
        ("exp" | "ln" | "sqrt", [_]) | ("log" | "power", [_, _]) => fill(
            &format!("trim_scale({name}({list}))"),
            &each(&|part| part.present()?.within("cast($1 as numeric)", Number))?,
            Number,
        ),
        ("mod", [_, _]) => fill(
            "case when $2 = 0 then $1 else mod($1, $2) end",
            &each(&|part| part.within("cast($1 as numeric)", Number))?,
            Number,
        ),
        ("trunc", [date]) if date.sort.is_moment() => fill("date_trunc('day', $1)", &[date.moment()?], Date),
        ("trunc", [date, unit]) if unit.sort == Text && date.sort != Number => {
            fill("date_trunc($2, $1)", &[date.moment()?, mask::unit(unit)?], Date)
        }
        ("trunc" | "round", [number, places @ ..]) if !number.sort.is_moment() && places.len() < 2 => {
            let places = places.first().map_or_else(|| fill("0", &[], Number), Piece::integer)?;
            fill(&format!("{name}(cast($1 as numeric), $2)"), &[number.present()?, places], Number)
        }
        ("last_day", [date]) => fill(LAST_DAY, &[date.moment()?], Date),
        ("add_months", [date, months]) => {
            let later = "make_interval(0, $2)";
            let template = format!(
                "case when {ENDS_MONTH} then $1 + interval '1 day' + {later} - interval '1 day' else $1 + {later} end"
            );
            fill(&template, &[date.moment()?, months.integer()?], Date)
        }
        ("months_between", [_, _]) => {
            let months = "(extract(year from $1) - extract(year from $2)) * 12 + extract(month from $1) - extract(month from $2)";
            let is_whole = format!(
                "extract(day from $1) = extract(day from $2) or {ENDS_MONTH} and {}",
                ENDS_MONTH.replace("$1", "$2")
            );
            let part = "extract(epoch from ($1 - date_trunc('month', $1)) - ($2 - date_trunc('month', $2))) / 2678400";
            fill(
                &format!("trim_scale(cast({months} + case when {is_whole} then 0 else {part} end as numeric))"),
                &each(&Piece::moment)?,
                Number,
            )
        }
        ("numtodsinterval", [amount, unit]) if unit.literal().is_some() => {
            fill("(($1) * cast('1 ' || $2 as interval))", &[amount.number()?, unit.clone()], Sort::Interval)
        }
        ("to_char", [value]) => value.text(),
        ("to_char", [value, format]) => mask::to_char(value, format),
        ("to_number", [value]) => value.text()?.within("cast(nullif(trim($1), '') as numeric)", Number),
        ("to_number", [text, format]) => mask::to_number(text, format),
        ("to_date", [text, format]) => mask::to_moment(text, format, Date),
        ("to_timestamp", [text, format]) => mask::to_moment(text, format, Sort::Timestamp),
        ("to_date" | "to_timestamp", [_]) => Err(refusal(at, "A date with no format, which depends on the session,")),
        _ => Err(refusal(at, &format!("{} with these arguments", name.to_uppercase()))),
    }
}

fn first_sort<'p>(parts: impl IntoIterator<Item = &'p Piece>) -> Sort {
    parts
        .into_iter()
        .map(|part| part.sort)
        .find(|sort| *sort != Sort::Null)
        .map_or(Sort::Null, |sort| if let Sort::Padded(_) = sort { Sort::Text } else { sort })
}

/// Here alone, NULL equals NULL.
fn decode(value: &Piece, choices: &[Piece], at: &Token) -> Result<Piece> {
    let (pairs, otherwise) = choices.as_chunks::<2>();
    let (sought, sort) = (
        first_sort(pairs.iter().map(|[sought, _]| sought)),
        first_sort(pairs.iter().map(|[_, result]| result).chain(otherwise)),
    );
    let (mut template, mut parts) = ("case".to_owned(), vec![value.like(sought)?]);
    for [key, result] in pairs {
        parts.extend([key.like(sought)?, result.like(sort)?]);
        template += &format!(" when ($1) is not distinct from (${}) then ${}", parts.len() - 1, parts.len());
    }
    if let [otherwise] = otherwise {
        parts.push(otherwise.like(sort)?);
        template += &format!(" else ${}", parts.len());
    }
    Piece::fill(&(template + " end"), &parts.iter().collect::<Vec<_>>(), sort, at)
}
