//! Whether a SELECT over some rows of a source gives just what the whole would give for those rows.

use eltra_project::{Datastore, Token};
use eltra_sql::Fragment;
use sqlparser::tokenizer::Token as Kind;

use crate::{Binding, Query};

/// With these, a row's result depends on the other rows. In each, `_` is any word or number.
const WIDER: [[&str; 2]; 13] = [
    [")", "over"],
    ["connect", "by"],
    ["cube", "("],
    ["distinct", "on"],
    ["fetch", "_"],
    ["grouping", "sets"],
    ["limit", "_"],
    ["limit", "("],
    ["offset", "_"],
    ["rollup", "("],
    ["tablesample", "_"],
    ["with", "recursive"],
    ["with", "rollup"],
];

impl Query {
    /// How often it names the tables that are wanted.
    pub fn mentions_of(&self, is_wanted: impl Fn(&Datastore) -> bool) -> usize {
        self.mentions.iter().filter(|mention| is_wanted(&self.sources[mention.source])).count()
    }

    /// How the result for one row of the source may depend on its other rows, if it may. The caller must also ask for
    /// the source's key among the results, and not [ungrouped](Binding::ungrouped).
    pub fn ties_rows_of(&self, source: usize, binding: &Binding) -> Option<String> {
        if binding.optional.contains(&source) {
            return Some("it is on the optional side of an outer join".into());
        }
        if binding.repeated.contains(&source) {
            return Some("its common table is read twice".into());
        }
        if self.outermost().is_some_and(|select| select.top.is_some()) {
            return Some("the SELECT has `top`".into());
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
                _ => {}
            }
            let is_here =
                |pair: &&[&str; 2]| is(token, pair[0]) && tokens.get(index + 1).is_some_and(|next| is(next, pair[1]));
            found.extend(WIDER.iter().find(is_here).map(|pair| (index, pair.join(" "))));
        }
        found.first().map(|(_, words)| format!("the SELECT has `{}`", words.trim_matches(['(', ')', '_', ' '])))
    }
}

fn is(token: &Token, wanted: &str) -> bool {
    match (wanted, &token.kind) {
        ("(", kind) => *kind == Kind::LParen,
        (")", kind) => *kind == Kind::RParen,
        // After a column of such a name comes a sign, or one of these.
        ("_", Kind::Word(_)) => !["as", "from"].iter().any(|word| token.is_word(word)),
        ("_", kind) => matches!(kind, Kind::Number(..)) || matches!(token.fragment, Fragment::Variable(_)),
        (word, _) => token.is_word(word),
    }
}
