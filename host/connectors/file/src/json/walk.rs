//! Takes JSON apart one level at a time, into slices of its text.

use std::borrow::Cow;
use std::fmt;

use eltra_connector::{Error, Result};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_json::value::RawValue;

use crate::format::{DEEPEST, malformed, too_deep};

/// Calls `visit` with each object along the steps, and how many levels that is above the rows. A list stands for its
/// items, on any level.
pub(super) fn rows<'a>(
    record: &'a str,
    steps: &[String],
    visit: &mut dyn FnMut(usize, &'a str) -> Result<()>,
) -> Result<()> {
    check_depth(record).and_then(|()| descend(record.trim_ascii(), steps, visit))
}

fn descend<'a>(value: &'a str, steps: &[String], visit: &mut dyn FnMut(usize, &'a str) -> Result<()>) -> Result<()> {
    match steps {
        _ if value.starts_with('[') => parse(value, |_, item| descend(item, steps, visit)),
        [] => visit(0, value),
        _ if value == "null" => Ok(()),
        [step, rest @ ..] => {
            visit(steps.len(), value)?;
            members(value, |name, inner| {
                if name.eq_ignore_ascii_case(step) && inner != "null" { descend(inner, rest, visit) } else { Ok(()) }
            })
        }
    }
}

#[inline]
pub(super) fn members<'a>(object: &'a str, each: impl FnMut(&str, &'a str) -> Result<()>) -> Result<()> {
    if object.starts_with('{') {
        parse(object, each)
    } else {
        Err(malformed(format!("{} is not a JSON object", Error::excerpt(object))))
    }
}

#[inline]
fn parse<'a>(text: &'a str, each: impl FnMut(&str, &'a str) -> Result<()>) -> Result<()> {
    let (mut parser, mut refusal) = (serde_json::Deserializer::from_str(text), None);
    let parsed = parser.deserialize_any(Visitor { each, refusal: &mut refusal }).and_then(|()| parser.end());
    parsed.map_err(|error| refusal.unwrap_or_else(|| invalid_json(&error)))
}

pub(super) fn invalid_json(error: &serde_json::Error) -> Error {
    malformed(format!("this is not valid JSON: {}", error.to_string().split(" at line ").next().unwrap_or_default()))
}

fn check_depth(record: &str) -> Result<()> {
    if record.len() <= DEEPEST || memchr::memchr2_iter(b'[', b'{', record.as_bytes()).nth(DEEPEST).is_none() {
        return Ok(());
    }
    let (mut bytes, mut depth, mut in_string) = (record.bytes(), 0usize, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' if !in_string && depth == DEEPEST => return Err(too_deep()),
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// A name that is copied only if it has an escape.
#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Visitor<'r, F> {
    each: F,
    refusal: &'r mut Option<Error>,
}

impl<'a, F: FnMut(&str, &'a str) -> Result<()>> Visitor<'_, F> {
    #[inline]
    fn take<E: de::Error>(&mut self, name: &str, value: &'a RawValue) -> Result<(), E> {
        (self.each)(name, value.get()).map_err(|error| E::custom(self.refusal.insert(error)))
    }
}

impl<'a, F: FnMut(&str, &'a str) -> Result<()>> de::Visitor<'a> for Visitor<'_, F> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some((Key(name), value)) = members.next_entry()? {
            self.take(&name, value)?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            self.take("", item)?;
        }
        Ok(())
    }
}

/// The text of a string that has escapes.
pub(super) fn unescaped(string: &str) -> Result<String> {
    String::deserialize(&mut serde_json::Deserializer::from_str(string)).map_err(|error| invalid_json(&error))
}
