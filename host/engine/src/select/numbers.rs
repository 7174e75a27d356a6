//! `:NAME_NEXTVAL` in a SELECT, where the staging engine draws from a sequence of its own for each row.

use eltra_project::{Diagnostic, Keeper, Kind, Located, Sequence, Tokens, Variables};
use eltra_sql::{Fragment, Value};

use crate::runner::unrenderable;
use crate::servers::Link;
use crate::{Engine, Result};

impl Engine<'_> {
    /// The variables under which a SELECT can name those sequences, if the project has any.
    pub(crate) fn with_row_numbers(&self, variables: &Variables) -> Option<Variables> {
        let mut with = None;
        for sequence in self.project.settings.sequences.iter().filter(|own| matches!(own.keeper, Keeper::Server { .. }))
        {
            let name = Sequence::row_variable(&sequence.variable());
            with.get_or_insert_with(|| variables.clone()).declare(&name, Kind::Number, Some(Value::Null));
        }
        with
    }

    /// The binder then sees a call, and does not take it for one value.
    pub(super) fn draw_for_rows(&self, mut tokens: Tokens, staging: &Link) -> Result<Tokens> {
        for token in std::mem::take(&mut tokens.list) {
            let Some(name) = drawn_by(&token.fragment) else {
                tokens.list.push(token);
                continue;
            };
            let Some((_, next)) = self.native_numbers(self.context, staging, |own| own == name)?.pop() else {
                let fault = Diagnostic::invalid(
                    "misplaced-variable",
                    format!("`:{name}` is of another server than the SELECT"),
                );
                return Err(fault.at(&token.span).with_fix("name the sequence's logical schema as `staging`"));
            };
            let text = Located { value: next.render(staging.technology()).map_err(unrenderable)?, span: token.span };
            let mut call = Tokens::of_text(&text, staging.syntax(), &Variables::default())?.list;
            call[0].space = token.space + " ";
            tokens.list.append(&mut call);
        }
        Ok(tokens)
    }
}

fn drawn_by(fragment: &Fragment) -> Option<&str> {
    if let Fragment::Variable(name) = fragment { Sequence::of_row_variable(name) } else { None }
}
