//! Interprets ODI's substitution tags, `<% %>`, `<? ?>`, `<$ $>` and `<@ @>`, in a subset of Java.
//!
//! Each pass [lexes](lexer) the text, [parses](parser) it, and [runs](machine) it; what it prints is the next one's text.
//! Every letter knows its [origin](text::Origin). Only what the author wrote is ever taken for a tag or for code.
//!
//! As a tool, it expands the texts of procedures and packages, and the host answers for `odiRef`. With a recipe written
//! into it, it is also a knowledge [module], and answers from the mapping.

mod api;
mod lexer;
mod machine;
mod methods;
mod module;
mod parser;
mod text;
mod value;

use eltra_plugin::tool::{Host, Kind, Outcome, Runner, Tool};
use eltra_plugin::{Attributes, attributes};

use crate::api::{Api, HostApi};
use crate::machine::Machine;
use crate::text::Text;

/// Each with whether its tags see the values of `#VARIABLES`.
const PASSES: [(char, bool); 4] = [('%', false), ('?', false), ('$', true), ('@', true)];

eltra_plugin::export_tools![in interpreter()];
eltra_plugin::export_modules![in module::all()];

/// A module's copy does not offer it.
fn interpreter() -> Vec<(Tool, Runner)> {
    let tool = (Tool::new("template").required(Kind::Code, &["text"]), expand_for_host as Runner);
    Vec::from_iter(module::all().is_empty().then_some(tool))
}

/// Gives `pieces`: code and data by turns.
fn expand_for_host(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let text = expand(arguments.text("text").unwrap_or_default(), &HostApi(host))?;
    Ok(attributes!["pieces" => Some(text.pieces())])
}

fn expand(written: &str, api: &dyn Api) -> Outcome<Text> {
    PASSES.into_iter().try_fold(Text::code(written), |text, (sign, sees_variables)| {
        let tokens = lexer::lex(&text, sign, sees_variables.then_some(api))?;
        Machine::new(api).run(&parser::parse(tokens)?)
    })
}

#[cfg(test)]
mod tests;
