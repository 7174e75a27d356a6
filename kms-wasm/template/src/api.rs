//! `odiRef`, and the host as one who answers for it.

use eltra_plugin::tool::{Host, Outcome};
use eltra_plugin::{Attributes, attributes};

use crate::text::Text;
use crate::value::Value;

pub(crate) trait Api {
    /// `getSysDate` is to give a timestamp with three decimals, whatever its pattern.
    fn call(&self, method: &str, arguments: &[Text]) -> Outcome<Value>;

    /// The value of the variable that `written` starts with, if any, and how many bytes name it.
    fn variable(&self, written: &str) -> Outcome<Option<(Text, usize)>>;
}

pub(crate) struct HostApi<'a>(pub(crate) &'a dyn Host);

impl Api for HostApi<'_> {
    fn call(&self, method: &str, arguments: &[Text]) -> Outcome<Value> {
        let request = attributes![
            "method" => Some(method),
            "arguments" => Some(arguments.iter().map(Text::to_string).collect::<Vec<_>>()),
            "has-data" => Some(arguments.iter().any(Text::has_data)),
        ];
        Ok(Value::Text(answered(&self.0.call("template.call", request)?)))
    }

    fn variable(&self, written: &str) -> Outcome<Option<(Text, usize)>> {
        let answer = self.0.call("template.variable", attributes!["text" => Some(written)])?;
        Ok(answer.count("length").map(|length| (answered(&answer), length as usize)))
    }
}

/// Where a timestamp has each field of a Java pattern.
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

pub(crate) fn call(api: &dyn Api, method: &str, arguments: &[Value]) -> Outcome<Value> {
    let texts: Vec<Text> = arguments.iter().map(Value::text).collect();
    let answer = api.call(method, &texts)?;
    let Some(pattern) = texts.first().filter(|_| method == "getSysDate") else { return Ok(answer) };
    Ok(Value::Text(Text::new(&dated(&pattern.to_string(), &answer.text().to_string())?, pattern.has_data())))
}

fn answered(answer: &Attributes) -> Text {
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
