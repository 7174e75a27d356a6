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
    let [first, second] =
        [0, 1].map(|position| arguments.get(position).map(|value| value.text().to_string()).unwrap_or_default());
    // Where the letters cannot be followed, all that is made from data is data.
    let is_data = has_data || arguments.iter().any(|value| value.text().has_data());
    let made = |text: &str| Value::Text(Text::new(text, is_data));
    let part = |letters: &[Letter]| if letters.is_empty() { made("") } else { Value::Text(Text(letters.to_vec())) };
    let position = |byte: Option<usize>| Value::Integer(byte.map_or(-1, |byte| text[..byte].chars().count() as i64));
    let regex = |pattern: &str| {
        Regex::new(pattern).map_err(|error| format!("the pattern of `{method}` is not supported: {error}"))
    };
    // In Java, `$1a` is a group and a letter.
    let replacement = || {
        regex(r"\\(.)|\$(\d)").map(|special| {
            let spell = |found: &regex_lite::Captures<'_>| {
                found.get(1).map_or_else(|| format!("${{{}}}", &found[2]), |plain| plain.as_str().replace('$', "$$"))
            };
            special.replace_all(&second, spell).into_owned()
        })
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
        ("toUpperCase", []) => made(&text.to_uppercase()),
        ("toLowerCase", []) => made(&text.to_lowercase()),
        ("replace", [_, _]) => made(&text.replace(&first, &second)),
        ("replaceAll", [_, _]) => made(&regex(&first)?.replace_all(&text, replacement()?)),
        ("replaceFirst", [_, _]) => made(&regex(&first)?.replace(&text, replacement()?)),
        ("split", [_]) => {
            let mut parts: Vec<&str> = regex(&first)?.split(&text).collect();
            while length > 0 && parts.pop_if(|last| last.is_empty()).is_some() {}
            Value::array(parts.into_iter().map(made))
        }
        _ => return Err(format!("the method `{method}` is not supported, with {} arguments", arguments.len())),
    })
}
