//! Interprets ODI's substitution tags, `<% %>`, `<? ?>`, `<$ $>` and `<@ @>`, in a subset of Java.
//!
//! Each pass [lexes](lexer) the text, [parses](parser) it, and [runs](machine) it; what it prints is the next one's text.
//! Every letter knows whether the author wrote it or it is [data](text::Letter). Data is never taken for a tag or for code,
//! and goes back to the host apart from the rest.

mod api;
mod lexer;
mod machine;
mod methods;
mod parser;
mod text;
mod value;

use eltra_plugin::tool::{Host, Kind, Outcome, Tool};
use eltra_plugin::{Attributes, attributes};

use crate::machine::Machine;
use crate::text::Text;

/// Each with whether its tags see the values of `#VARIABLES`.
const PASSES: [(char, bool); 4] = [('%', false), ('?', false), ('$', true), ('@', true)];

eltra_plugin::export_tools![(Tool::new("template").required(Kind::Code, &["text"]), expand)];

/// Gives `pieces`: code and data by turns.
fn expand(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let mut text = Text::code(arguments.text("text").unwrap_or_default());
    for (sign, sees_variables) in PASSES {
        let tokens = lexer::lex(&text, sign, sees_variables.then_some(host))?;
        text = Machine::new(host).run(&parser::parse(tokens)?)?;
    }
    Ok(attributes!["pieces" => Some(text.pieces())])
}

#[cfg(test)]
mod tests;
