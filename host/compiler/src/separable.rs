//! Whether a SELECT over some rows of a source gives just what the whole would give for those rows.

use eltra_project::Datastore;
use sqlparser::tokenizer::Token as Kind;

use crate::{Binding, Query};

/// With these, a row's result depends on the other rows.
const WIDER: [&str; 11] =
    ["connect", "cube", "fetch", "grouping", "limit", "offset", "over", "recursive", "rollup", "tablesample", "top"];

impl Query {
    /// How often it names the tables that are wanted.
    pub fn mentions_of(&self, is_wanted: impl Fn(&Datastore) -> bool) -> usize {
        self.mentions.iter().filter(|mention| is_wanted(&self.sources[mention.source])).count()
    }

    /// How the result for one row of the source may depend on its other rows, if it may. A GROUP BY does not count, since
    /// the caller asks for the source's key among the results.
    pub fn ties_rows_of(&self, source: usize, binding: &Binding) -> Option<String> {
        if binding.optional.contains(&source) {
            return Some("it is on the optional side of an outer join".into());
        }
        if binding.repeated.contains(&source) {
            return Some("its common table is read twice".into());
        }
        let tokens = &self.tokens.list;
        let at = self.mentions.iter().find(|mention| mention.source == source)?.tokens.start;
        // A sub-query beside the source has none of its rows, unless a common table hands them on.
        let is_handed_on = tokens[..at].iter().any(|token| token.is_word("with"));
        let (mut opened, mut found) = (Vec::new(), Vec::new());
        for (index, token) in tokens.iter().enumerate() {
            match token.kind {
                Kind::LParen => opened.push(index),
                Kind::RParen => {
                    let start = opened.pop().unwrap_or(0);
                    if tokens[start + 1].is_word("select") && !(start..index).contains(&at) && !is_handed_on {
                        found.truncate(found.partition_point(|(place, _)| *place < start));
                    }
                }
                _ if index > 0 && tokens[index - 1].kind == Kind::Period => {}
                _ if token.is_word("on") && tokens[index - 1].is_word("distinct") => found.push((index, "distinct on")),
                _ => found.extend(WIDER.iter().find(|word| token.is_word(word)).map(|word| (index, *word))),
            }
        }
        found.first().map(|(_, word)| format!("the SELECT has `{word}`"))
    }
}
