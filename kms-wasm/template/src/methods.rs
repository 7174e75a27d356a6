//! The few classes of Java that templates use.

use std::cell::RefCell;
use std::rc::Rc;

use eltra_plugin::tool::Outcome;
use regex_lite::Regex;

use crate::text::{Letter, Text};
use crate::value::Value;

const LONGEST_ARRAY: usize = 1_000_000;

pub(crate) fn construct(class: &str, arguments: Vec<Value>) -> Outcome<Value> {
    let text = arguments.first().map(Value::text).unwrap_or_default();
    Ok(match (class, arguments.as_slice()) {
        ("{}", _) => Value::array(arguments),
        (_, [size]) if class.ends_with("[]") => {
            let blank = if ["int[]", "long[]"].contains(&class) { Value::Integer(0) } else { Value::Null };
            Value::array(vec![blank; size.index(LONGEST_ARRAY)?])
        }
        ("Integer" | "Long", [_]) => Value::Integer(text.to_string().parse().or(Err("a whole number is expected"))?),
        ("StringBuffer" | "StringBuilder", [Value::Integer(_)]) => Value::Buffer(Rc::default()),
        ("StringBuffer" | "StringBuilder", _) => Value::Buffer(Rc::new(RefCell::new(text))),
        _ if class == "String" || class.ends_with("Exception") => Value::Text(text),
        _ => return Err(format!("`new {class}` is not supported")),
    })
}

pub(crate) fn call_static(class: &str, method: &str, arguments: Vec<Value>) -> Outcome<Value> {
    match (class, method, arguments.as_slice()) {
        ("Integer" | "Long", "parseInt" | "parseLong" | "valueOf", _) | ("String", "valueOf", _) => {
            construct(class, arguments)
        }
        ("Integer" | "Long", "toString", _) => construct("String", arguments),
        ("Math", "max", [one, other]) => Ok(Value::Integer(one.integer()?.max(other.integer()?))),
        ("Math", "min", [one, other]) => Ok(Value::Integer(one.integer()?.min(other.integer()?))),
        _ => Err(format!("`{class}.{method}` is not supported")),
    }
}

pub(crate) fn call(owner: &Value, method: &str, arguments: &[Value]) -> Outcome<Value> {
    match (owner, method, arguments) {
        (Value::Null, ..) => Err(format!("`{method}` is called on null")),
        (_, "equals", [other]) => owner.apply("==", other),
        (_, "toString", []) => Ok(Value::Text(owner.text())),
        (Value::Integer(_), "intValue" | "longValue", []) => Ok(owner.clone()),
        (Value::Buffer(buffer), "append", [more]) => {
            let more = more.text();
            buffer.borrow_mut().0.extend(more.0);
            Ok(owner.clone())
        }
        (Value::Text(_) | Value::Buffer(_), ..) => of_text(&owner.text(), method, arguments),
        _ => Err(format!("the method `{method}` is not supported here")),
    }
}

fn of_text(own: &Text, method: &str, arguments: &[Value]) -> Outcome<Value> {
    let (has_data, own) = (own.has_data(), Text(own.0.iter().copied().filter(Letter::is_spelt).collect()));
    let (text, length) = (own.to_string(), own.0.len());
    let first = arguments.first().map(|value| value.text().to_string()).unwrap_or_default();
    // Where the letters cannot be followed, all that is made from data is data.
    let is_data = has_data || arguments.iter().any(|value| value.text().has_data());
    let made = |text: &str| Value::Text(Text::new(text, is_data));
    let part = |letters: &[Letter]| if letters.is_empty() { made("") } else { Value::Text(Text(letters.to_vec())) };
    let position = |byte: Option<usize>| Value::Integer(byte.map_or(-1, |byte| text[..byte].chars().count() as i64));
    let regex = |pattern: &str| {
        Regex::new(pattern).map_err(|error| format!("the pattern of `{method}` is not supported: {error}"))
    };
    // Names keep their origin through a change, and so stay quoted.
    let changed = |new: Text| if is_data { made(&new.to_string()) } else { Value::Text(new) };
    let in_case =
        |change: fn(&str) -> String| changed(own.runs().map(|(origin, run)| Text::of(&change(&run), origin)).collect());
    let replaced = |pattern: &str, limit: usize, has_groups: bool| {
        replace(&own, &regex(pattern)?, &arguments[1].text(), limit, has_groups).map(changed)
    };
    Ok(match (method, arguments) {
        ("length", []) => Value::Integer(length as i64),
        ("isEmpty", []) => Value::Boolean(length == 0),
        ("equalsIgnoreCase", [_]) => Value::Boolean(text.to_lowercase() == first.to_lowercase()),
        ("compareTo", [_]) => Value::Integer(text.cmp(&first) as i64),
        ("contains", [_]) => Value::Boolean(text.contains(&first)),
        ("startsWith", [_]) => Value::Boolean(text.starts_with(&first)),
        ("endsWith", [_]) => Value::Boolean(text.ends_with(&first)),
        ("matches", [_]) => Value::Boolean(regex(&format!("^(?:{first})$"))?.is_match(&text)),
        ("indexOf", [_]) => position(text.find(&first)),
        ("indexOf", [_, from]) => {
            let skipped = text.char_indices().nth(from.integer()?.max(0) as usize).map_or(text.len(), |(byte, _)| byte);
            position(text[skipped..].find(&first).map(|byte| skipped + byte))
        }
        ("lastIndexOf", [_]) => position(text.rfind(&first)),
        ("charAt", [index]) => part(&own.0[index.index(length)?..][..1]),
        ("substring", [start]) => part(&own.0[start.index(length + 1)?..]),
        ("substring", [start, end]) => {
            let end = end.index(length + 1)?;
            part(&own.0[start.index(end + 1)?..end])
        }
        ("trim", []) => {
            let start = own.0.iter().take_while(|letter| letter.letter <= ' ').count();
            part(&own.0[start..own.0.iter().rposition(|letter| letter.letter > ' ').map_or(start, |last| last + 1)])
        }
        ("concat", [more]) => part(&[own.0.clone(), more.text().0].concat()),
        ("toUpperCase", []) => in_case(str::to_uppercase),
        ("toLowerCase", []) => in_case(str::to_lowercase),
        ("replace", [_, _]) => replaced(&regex_lite::escape(&first), usize::MAX, false)?,
        ("replaceAll", [_, _]) => replaced(&first, usize::MAX, true)?,
        ("replaceFirst", [_, _]) => replaced(&first, 1, true)?,
        ("split", [_]) => {
            let (at, mut from, mut parts) = (positions(&text), 0, Vec::new());
            for found in regex(&first)?
                .find_iter(&text)
                .map(|found| found.range())
                .chain(std::iter::once(text.len()..text.len()))
            {
                parts.push(Text(own.0[at(from)..at(found.start)].to_vec()));
                from = found.end;
            }
            while length > 0 && parts.pop_if(|last| last.0.is_empty()).is_some() {}
            Value::array(parts.into_iter().map(changed))
        }
        _ => return Err(format!("the method `{method}` is not supported, with {} arguments", arguments.len())),
    })
}

/// Turns an offset in bytes into one in letters.
fn positions(text: &str) -> impl Fn(usize) -> usize {
    let starts: Vec<usize> = text.char_indices().map(|(byte, _)| byte).collect();
    move |byte| starts.partition_point(|start| *start < byte)
}

/// With `has_groups`, `$1` in `new` stands for a group, and a backslash takes the next letter as it is.
fn replace(own: &Text, pattern: &Regex, new: &Text, limit: usize, has_groups: bool) -> Outcome<Text> {
    let text = own.to_string();
    let (at, mut from, mut replaced) = (positions(&text), 0, Vec::new());
    for found in pattern.captures_iter(&text).take(limit) {
        let whole = found.get(0).map_or(from..from, |whole| whole.range());
        replaced.extend(&own.0[at(from)..at(whole.start)]);
        from = whole.end;
        let mut letters = new.0.iter().copied();
        while let Some(letter) = letters.next() {
            match letter.letter {
                '\\' if has_groups => replaced.extend(letters.next()),
                '$' if has_groups => {
                    let number = letters.next().and_then(|digit| digit.letter.to_digit(10));
                    let group = found.get(number.ok_or("`$` in a replacement needs a group's number")? as usize);
                    replaced.extend(group.map_or(&[][..], |group| &own.0[at(group.start())..at(group.end())]));
                }
                _ => replaced.push(letter),
            }
        }
    }
    Ok(Text([&replaced, &own.0[at(from)..]].concat()))
}
