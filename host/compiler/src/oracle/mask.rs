//! The formats of TO_CHAR, TO_DATE, TO_NUMBER and TRUNC.
//!
//! PostgreSQL reads a text that does not fit its format as best it can, so each is first held to a regular expression.

use super::piece::{Piece, Sort};
use super::{Result, refusal};

/// Each with PostgreSQL's name for it, and what it reads if it can be read. Of two that start alike, the longer is first.
const ELEMENTS: [(&str, &str, &str); 30] = [
    ("YYYY", "YYYY", r"\d{4}"),
    ("RRRR", "YYYY", r"\d{4}"),
    ("IYYY", "IYYY", ""),
    ("YY", "YY", r"\d\d"),
    ("RR", "YY", r"\d\d"),
    ("MONTH", "MONTH", "[a-z]{3,9}"),
    ("MON", "MON", "[a-z]{3}"),
    ("MM", "MM", ONE_OR_TWO),
    ("DDD", "DDD", r"\d{3}"),
    ("DD", "DD", ONE_OR_TWO),
    ("DAY", "DAY", ""),
    ("DY", "DY", ""),
    ("HH24", "HH24", ONE_OR_TWO),
    ("HH12", "HH12", ONE_OR_TWO),
    ("HH", "HH12", ONE_OR_TWO),
    ("MI", "MI", ONE_OR_TWO),
    ("SSSSS", "SSSS", ""),
    ("SS", "SS", ONE_OR_TWO),
    ("FF1", "FF1", r"\d"),
    ("FF2", "FF2", r"\d{1,2}"),
    ("FF3", "FF3", r"\d{1,3}"),
    ("FF6", "US", r"\d{1,6}"),
    ("FF", "US", r"\d{1,6}"),
    ("AM", "AM", "[ap]m"),
    ("PM", "PM", "[ap]m"),
    ("IW", "IW", ""),
    ("WW", "WW", ""),
    ("W", "W", ""),
    ("Q", "Q", ""),
    ("J", "J", ""),
];
const ONE_OR_TWO: &str = r"\d\d?";
const UNITS: [(&str, &str); 7] = [
    ("year", "YYYY YEAR YYY YY Y RRRR RR"),
    ("quarter", "Q"),
    ("month", "MONTH MON MM"),
    ("week", "IW"),
    ("day", "DDD DD J"),
    ("hour", "HH HH12 HH24"),
    ("minute", "MI"),
];

enum Part<'m> {
    /// As it is written, and its row of [`ELEMENTS`].
    Element(&'m str, (&'static str, &'static str, &'static str)),
    Text(&'m str),
    /// FM, which turns padding off, or on again.
    Fill,
}

fn literal(format: &Piece) -> Result<&str> {
    format.literal().ok_or_else(|| refusal(&format.tokens[0], "A format that is not a plain string"))
}

fn unknown(format: &Piece) -> eltra_project::Diagnostic {
    refusal(&format.tokens[0], &format!("The format '{}'", format.literal().unwrap_or_default()))
}

fn parts(format: &Piece) -> Result<Vec<Part<'_>>> {
    let (mut rest, mut parts) = (literal(format)?, Vec::new());
    while let Some(first) = rest.chars().next() {
        let starts = |word: &str| rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let (part, length) = match ELEMENTS.into_iter().find(|(word, ..)| starts(word)) {
            Some(element) => (Part::Element(&rest[..element.0.len()], element), element.0.len()),
            None if starts("FM") => (Part::Fill, 2),
            None if let Some((text, _)) = rest.strip_prefix('"').and_then(|rest| rest.split_once('"')) => {
                (Part::Text(text), text.len() + 2)
            }
            None if "-/,.;: _".contains(first) => (Part::Text(&rest[..1]), 1),
            None => return Err(unknown(format)),
        };
        parts.push(part);
        rest = &rest[length..];
    }
    Ok(parts)
}

/// In PostgreSQL, FM holds for one element.
fn respelt(parts: &[Part<'_>], at: &Piece) -> Piece {
    let (mut format, mut fill) = (String::new(), "");
    for part in parts {
        match part {
            Part::Fill => fill = if fill.is_empty() { "FM" } else { "" },
            Part::Text(text) if text.contains(char::is_alphanumeric) => {
                format += &format!("\"{}\"", text.replace('\\', r"\\"))
            }
            Part::Text(text) => format += text,
            // The case of a name is that of its element.
            Part::Element(written, (word, own, _)) => {
                format.extend([fill, if word == own && own.len() > 1 && is_name(own) { written } else { own }])
            }
        }
    }
    Piece::of_text(&format, &at.tokens[0])
}

fn is_name(element: &str) -> bool {
    ["MONTH", "MON", "DAY", "DY", "AM", "PM"].contains(&element)
}

pub(super) fn unit(format: &Piece) -> Result<Piece> {
    let written = literal(format)?.to_uppercase();
    let (unit, _) =
        UNITS.iter().find(|(_, words)| words.split(' ').any(|word| word == written)).ok_or_else(|| unknown(format))?;
    Ok(Piece::of_text(unit, &format.tokens[0]))
}

pub(super) fn to_char(value: &Piece, format: &Piece) -> Result<Piece> {
    let (value, format) = match number_format(format) {
        Ok(plain) if !value.sort.is_moment() => {
            (value.within("cast($1 as numeric)", Sort::Number)?, Piece::of_text(&plain, &format.tokens[0]))
        }
        _ if value.sort == Sort::Number => return Err(unknown(format)),
        _ => (value.moment()?, respelt(&parts(format)?, format)),
    };
    Piece::fill("to_char($1, $2)", &[&value, &format], Sort::Text, &value.tokens[0])
}

/// With a point and commas, as in a session of English.
fn number_format(format: &Piece) -> Result<String> {
    let plain = literal(format)?.to_uppercase().replace('D', ".").replace('G', ",");
    let digits = plain.trim_start_matches("FM").trim_start_matches('S').trim_end_matches("MI");
    let is_plain = digits.contains(['9', '0']) && digits.chars().all(|sign| "90.,".contains(sign));
    if is_plain { Ok(plain) } else { Err(unknown(format)) }
}

pub(super) fn to_number(text: &Piece, format: &Piece) -> Result<Piece> {
    let plain = Some(number_format(format)?).filter(|plain| !plain.ends_with("MI")).ok_or_else(|| unknown(format))?;
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    let [before, after] = [whole, fraction].map(|part| part.matches(['9', '0']).count());
    let whole = match whole.matches(',').count() {
        0 => format!(r"\d{{0,{before}}}"),
        groups => format!(r"\d{{0,3}}(,\d{{3}}){{0,{groups}}}"),
    };
    let pattern = format!(r"^ *[-+]?{whole}(\.\d{{0,{after}}})? *$");
    checked(text, &pattern, format, "cast(replace($1, ',', '') as numeric)", ("numeric", Sort::Number))
}

pub(super) fn to_moment(text: &Piece, format: &Piece, sort: Sort) -> Result<Piece> {
    let mut parts = parts(format)?;
    parts.retain(|part| !matches!(part, Part::Fill));
    let has =
        |words: &[&str]| parts.iter().any(|part| matches!(part, Part::Element(_, (word, ..)) if words.contains(word)));
    // Oracle would take what is missing from today.
    if !(has(&["YYYY", "RRRR", "YY", "RR"]) && has(&["MM", "MON", "MONTH", "DDD"])) {
        return Err(unknown(format));
    }
    let (mut pattern, mut open) = ("^ *".to_owned(), 0);
    for (position, part) in parts.iter().enumerate() {
        let is_time = |part: &Part<'_>| !matches!(part, Part::Element(_, (word, ..)) if !word.starts_with(['H', 'S', 'F', 'A', 'P']) && *word != "MI");
        // The text may end before its time does.
        if matches!(part, Part::Text(_)) && parts[position..].iter().all(is_time) {
            (pattern, open) = (pattern + "(", open + 1);
        }
        let touches =
            |other: Option<&Part<'_>>| matches!(other, Some(Part::Element(_, (.., reads))) if reads.starts_with(r"\d"));
        // PostgreSQL takes a zero for the first of its kind.
        pattern += match part {
            Part::Element(_, ("MM" | "DD", ..)) => r"(?!00|0\D|0$)",
            Part::Element(_, ("YYYY" | "RRRR", ..)) => "(?!0000)",
            Part::Element(_, ("DDD", ..)) => "(?!000)",
            _ => "",
        };
        pattern += match part {
            Part::Element(_, (.., "")) => return Err(unknown(format)),
            Part::Element(_, (.., ONE_OR_TWO))
                if touches(parts.get(position + 1)) || touches(parts.get(position.wrapping_sub(1))) =>
            {
                r"\d\d"
            }
            Part::Element(_, (.., reads)) => reads,
            Part::Text(text) if text.chars().all(char::is_alphanumeric) => text,
            Part::Text(text) if text.len() == 1 => "[^a-z0-9] *",
            _ => return Err(unknown(format)),
        };
    }
    pattern += &(")?".repeat(open) + " *$");
    let read = "cast(to_timestamp($1, $3) as timestamp)";
    // PostgreSQL takes two digits for a year from 1970 to 2069.
    let read = match () {
        _ if has(&["YY"]) => format!(
            "{read} + case when {read} < timestamp '2000-01-01' then interval '100 years' else interval '0' end"
        ),
        _ if has(&["RR"]) => format!(
            "{read} - case when {read} >= timestamp '2050-01-01' then interval '100 years' else interval '0' end"
        ),
        _ => read.into(),
    };
    checked(text, &pattern, &respelt(&parts, format), &read, ("timestamp", sort))
}

/// `read` is a template of the text and, as `$3`, the format. SQL has no way to raise an error, but a cast that cannot succeed does.
fn checked(text: &Piece, pattern: &str, format: &Piece, read: &str, (ty, sort): (&str, Sort)) -> Result<Piece> {
    let (text, at) = (text.text()?.present()?, &format.tokens[0]);
    let template =
        format!("case when $1 ~* $2 then {read} else cast($1 || ' is not in the format ' || $3 as {ty}) end");
    Piece::fill(&template, &[&text.within("($1)", Sort::Text)?, &Piece::of_text(pattern, at), format], sort, at)
}
