//! Puts values into a tool's parameters, each by the rule of its kind.

use eltra_plugin::tool::{Kind, Parameter, Tool};
use eltra_plugin::{Attribute, Attributes};
use eltra_project::{Diagnostic, Span, ToolLine, Variables};

use super::template::HANDLE;
use crate::Result;

fn invalid(message: String) -> Diagnostic {
    Diagnostic::invalid("tool", message)
}

fn not_secret(parameter: &str) -> Diagnostic {
    invalid(format!("-{parameter} must be a secret variable, so that no log holds it"))
}

/// The body among them, under the name of the parameter that it stands for.
fn given<'l>(line: &'l ToolLine, tool: &'l Tool) -> impl Iterator<Item = (&'l str, Option<&'l str>)> {
    let body = tool.body.as_deref().zip(line.body.as_deref()).map(|(name, body)| (name, Some(body)));
    line.parameters.iter().map(|(name, value)| (name.as_str(), value.as_deref())).chain(body)
}

fn parameter<'t>(tool: &'t Tool, name: &str) -> Result<&'t Parameter> {
    let is_it =
        |parameter: &&Parameter| parameter.name == name || (parameter.name == Tool::VARIABLES && name.contains('.'));
    tool.parameters.iter().find(is_it).ok_or_else(|| {
        invalid(format!("{} has no parameter -{name}", tool.name))
            .suggesting(name, tool.parameters.iter().map(|parameter| &parameter.name))
    })
}

pub(super) fn check(line: &ToolLine, tool: &Tool, variables: &Variables) -> Result<()> {
    let sets_secret = |name: &str| {
        let names = name.split_once('.').map(|(_, variable)| variables.of_column(variable)).unwrap_or_default();
        names.iter().any(|name| variables.get(name).is_some_and(|variable| variable.secret))
    };
    if line.body.is_some() && tool.body.is_none() {
        return Err(invalid(format!("{} takes no text, and all its parameters go on one line", tool.name)));
    }
    let count = |wanted: &str| given(line, tool).filter(|(name, _)| *name == wanted).count();
    for (name, value) in given(line, tool) {
        match parameter(tool, name)?.kind {
            kind if kind != Kind::Paths && count(name) > 1 => return Err(invalid(format!("-{name} is given twice"))),
            kind if kind != Kind::Switch && value.is_none() => {
                return Err(invalid(format!("-{name} needs `=` and a value")));
            }
            kind if (kind == Kind::Secret || sets_secret(name))
                && !value.is_some_and(|value| value.starts_with('#') || value.starts_with(HANDLE)) =>
            {
                return Err(not_secret(name));
            }
            _ => {}
        }
    }
    let missing = tool.parameters.iter().find(|parameter| parameter.required && count(&parameter.name) == 0);
    missing.map_or(Ok(()), |missing| Err(invalid(format!("{} needs -{}", tool.name, missing.name))))
}

/// Also gives the line as the log shows it.
pub(super) fn fill(line: &ToolLine, tool: &Tool, variables: &Variables, span: &Span) -> Result<(Attributes, String)> {
    let (mut arguments, mut shown) = (Attributes::default(), tool.name.clone());
    for (name, written) in given(line, tool) {
        let (kind, written) = (parameter(tool, name)?.kind, written.unwrap_or("YES"));
        let is_secret = |name: &str| variables.get(name).is_some_and(|variable| variable.secret);
        let text = match kind {
            Kind::Secret
                if !written.starts_with(HANDLE) && !variables.sole_reference(written).is_some_and(is_secret) =>
            {
                // With no place, since that would quote the line.
                return Err(not_secret(name));
            }
            Kind::Code | Kind::Secret => written.to_owned(),
            Kind::Path | Kind::Paths => path(name, written, variables, span)?,
            _ => variables.fill(written, span, |_, variable, value| {
                visible(variable, variables, span).map(|()| value.to_string())
            })?,
        };
        shown += &if tool.body.as_deref() == Some(name) { format!("\n{text}") } else { format!(" \"-{name}={text}\"") };
        let mistyped = |expected: &str| invalid(format!("-{name} must be {expected}")).at(span);
        let attribute: Attribute = match (kind, text.to_uppercase().as_str()) {
            (Kind::Switch, "YES" | "Y" | "1" | "TRUE") => true.into(),
            (Kind::Switch, "NO" | "N" | "0" | "FALSE") => false.into(),
            (Kind::Switch, _) => return Err(mistyped("YES or NO")),
            (Kind::Number, digits) => digits.parse::<u64>().map_err(|_| mistyped("a whole number"))?.into(),
            (Kind::Paths, _) => [arguments.names(name), &[text]].concat().into(),
            _ => text.into(),
        };
        arguments.0.retain(|(other, _)| other != name);
        arguments.0.push((name.into(), attribute));
    }
    Ok((arguments, shown))
}

fn visible(name: &str, variables: &Variables, span: &Span) -> Result<()> {
    variables.refuse_secret(name, "a tool would see this parameter", span)
}

/// A value may name a file or a folder, but not widen what the author's path means.
fn path(parameter: &str, written: &str, variables: &Variables, span: &Span) -> Result<String> {
    let refusal = |what: &str| {
        let fault =
            Diagnostic::failed("invalid-variable", format!("{what} cannot be a part of the path in -{parameter}"));
        fault.at(span).with_note("it is empty, or has `..`, a wildcard or a control character")
    };
    let path = variables.fill(written, span, |_, name, value| {
        let text = visible(name, variables, span).map(|()| value.to_string())?;
        let is_wild = text.contains(|letter: char| letter == '*' || letter == '?' || letter.is_control());
        if is_wild || text.trim_matches(['.', '/']).is_empty() {
            Err(refusal(&format!("the value of `{name}`")))
        } else {
            Ok(text)
        }
    })?;
    let ascents = |path: &str| path.split('/').filter(|part| *part == "..").count();
    if path.is_empty() || ascents(&path) > ascents(written) { Err(refusal("this value")) } else { Ok(path) }
}
