//! `odiRef`, whose answers are the host's.

use eltra_plugin::tool::{Host, Outcome};
use eltra_plugin::{Attributes, attributes};

use crate::text::Text;
use crate::value::Value;

/// Where the host's timestamp has each field of a Java pattern.
const FIELDS: [(&str, usize, usize); 8] = [
    ("yyyy", 0, 4),
    ("yy", 2, 4),
    ("MM", 5, 7),
    ("dd", 8, 10),
    ("HH", 11, 13),
    ("mm", 14, 16),
    ("ss", 17, 19),
    ("SSS", 20, 23),
];

pub(crate) fn call(host: &dyn Host, method: &str, arguments: &[Value]) -> Outcome<Text> {
    let texts: Vec<Text> = arguments.iter().map(Value::text).collect();
    let request = attributes![
        "method" => Some(method),
        "arguments" => Some(texts.iter().map(Text::to_string).collect::<Vec<_>>()),
        "has-data" => Some(texts.iter().any(Text::has_data)),
    ];
    let answer = answered(&host.call("template.call", request)?);
    match texts.first().filter(|_| method == "getSysDate") {
        Some(pattern) => Ok(Text::new(&dated(&pattern.to_string(), &answer.to_string())?, pattern.has_data())),
        None => Ok(answer),
    }
}

pub(crate) fn answered(answer: &Attributes) -> Text {
    answer.text("code").map_or_else(|| Text::new(answer.text("data").unwrap_or_default(), true), Text::code)
}

fn dated(pattern: &str, now: &str) -> Outcome<String> {
    let mut text = String::new();
    for (part, is_quoted) in pattern.split('\'').zip([false, true].into_iter().cycle()) {
        for run in part.chars().collect::<Vec<_>>().chunk_by(PartialEq::eq).map(String::from_iter) {
            text += match FIELDS.iter().find(|(field, ..)| *field == run) {
                _ if is_quoted || !run.starts_with(|letter: char| letter.is_ascii_alphabetic()) => &run,
                Some((_, start, end)) => &now[*start..*end],
                None => return Err(format!("`{run}` is not supported in the pattern of getSysDate")),
            };
        }
    }
    Ok(text)
}
