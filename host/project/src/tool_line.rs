//! A tool's command line, cut into its parameters before any value goes in.

use crate::{Diagnostic, Located};

pub struct ToolLine {
    pub tool: String,
    /// Names in capitals. A bare `-FLAG` has no value.
    pub parameters: Vec<(String, Option<String>)>,
    /// The lines below the first.
    pub body: Option<String>,
}

impl ToolLine {
    pub fn parse(text: &Located<String>) -> Result<Self, Diagnostic> {
        let fault = |message: &str| Diagnostic::invalid("tool", message).at(&text.span);
        let ((tool, mut rest), mut parameters) = (word(text.trim_start()), Vec::new());
        loop {
            rest = rest.trim_start_matches([' ', '\t', '\r']);
            if rest.is_empty() || rest.starts_with('\n') {
                let body = rest.get(1..).filter(|body| !body.trim().is_empty()).map(Into::into);
                return Ok(Self { tool: tool.into(), parameters, body });
            }
            let (token, after) = token(rest).ok_or_else(|| fault("a double quote is not closed"))?;
            let parameter = token.strip_prefix('-').ok_or_else(|| {
                fault("each parameter starts with `-`")
                    .with_fix("put double quotes around one that has spaces, and a text below the command line")
            })?;
            let (name, value) =
                parameter.split_once('=').map_or((parameter, None), |(name, value)| (name, Some(value)));
            parameters.push((name.to_uppercase(), value.map(Into::into)));
            rest = after;
        }
    }
}

fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

/// Quotes may be around the whole or around the value. There is no escape, so one closes only before another parameter.
fn token(text: &str) -> Option<(String, &str)> {
    let (plain, after) = word(text);
    let Some(open) = plain.find('"').filter(|open| *open == 0 || plain.find('=') == Some(open - 1)) else {
        return Some((plain.into(), after));
    };
    let inner = &text[open + 1..];
    let closes = |after: &str| {
        let next = after.trim_start_matches([' ', '\t', '\r']);
        let starts_parameter =
            next.trim_start_matches('"').strip_prefix('-').is_some_and(|name| name.starts_with(char::is_alphabetic));
        next.is_empty() || next.starts_with('\n') || (next.len() < after.len() && starts_parameter)
    };
    let (close, _) = inner.match_indices('"').find(|(at, _)| closes(&inner[at + 1..]))?;
    Some(([&text[..open], &inner[..close]].concat(), &inner[close + 1..]))
}
