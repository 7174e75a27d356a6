//! What ODI's names become.

use std::collections::HashSet;

use eltra_sql::Name;
use sqlparser::keywords::{ALL_KEYWORDS, ALL_KEYWORDS_INDEX, RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_TABLE_ALIAS};

const LONGEST: usize = 60;
/// Beyond those that the parser reserves.
const RESERVED: &str =
    "all and any as case check column default desc distinct filter in is not null or queries table to unique user";

/// Gives each name once, and none that SQL reserves.
#[derive(Default)]
pub(crate) struct Names(HashSet<String>);

impl Names {
    pub(crate) fn unique(&mut self, wanted: &str) -> String {
        let base = Some(snake(wanted)).filter(|base| !is_reserved(base)).unwrap_or_else(|| snake(wanted) + "_");
        let mut candidates = std::iter::once(base.clone()).chain((2..).map(|number| format!("{base}_{number}")));
        candidates.find(|name| self.0.insert(name.clone())).expect("there is no end of numbers")
    }
}

/// Fit for a file and for SQL: `Load TRG_CITY` and `LoadTrgCity` become `load_trg_city`.
pub(crate) fn snake(name: &str) -> String {
    let spaced = pattern!("([a-z])([A-Z])").replace_all(name, "$1 $2").to_lowercase();
    let words: Vec<&str> =
        spaced.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name: String = words.join("_").chars().take(LONGEST).collect();
    if Name::is_plain(&name) { name } else { format!("x{name}") }
}

fn is_reserved(word: &str) -> bool {
    let keyword =
        ALL_KEYWORDS.binary_search(&word.to_uppercase().as_str()).map(|position| ALL_KEYWORDS_INDEX[position]);
    RESERVED.split(' ').any(|own| own == word)
        || keyword.is_ok_and(|keyword| {
            RESERVED_FOR_TABLE_ALIAS.contains(&keyword) || RESERVED_FOR_COLUMN_ALIAS.contains(&keyword)
        })
}

/// A table or a column as a model or an option names it.
pub(crate) fn folded(name: &str) -> String {
    if Name::is_plain(name) { name.to_lowercase() } else { name.into() }
}

/// The same in SQL.
pub(crate) fn identifier(name: &str) -> String {
    Name { quoted: !Name::is_plain(name), text: folded(name) }.to_string()
}

pub(crate) fn string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
