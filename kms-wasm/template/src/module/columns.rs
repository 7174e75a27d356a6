//! `getColList` and its kin: a pattern, filled in for each column that a selector picks.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::Name;
use eltra_plugin::tool::Outcome;

use super::odi::{FLOW, Odi, unknown};
use crate::text::{Origin, Text, spelt};

const ATTRIBUTES: &str = "COL_NAME CX_COL_NAME PK_COL_NAME EXPRESSION ALIAS_SEP COL_HEADING COL_DESC POS DEST_DT \
    DEST_CRE_DT DEST_WRI_DT SOURCE_DT SOURCE_CRE_DT SOURCE_WRI_DT LONGC SCALE COL_MANDATORY COL_FORMAT DEF_VALUE \
    FILE_POS BYTES CHECK_FLOW CHECK_STAT";
const SELECTORS: &str =
    "INS UPD TRG UK PK REW MAP NULL SCD_SK SCD_NK SCD_INS SCD_UPD SCD_FLAG SCD_START SCD_END UD1…UD10, or an option";
/// Each may also be set by the option of the standard module `scd2`.
const ROLES: [(&str, &str); 5] = [
    ("SCD_SK", "surrogate_key"),
    ("SCD_UPD", "overwrite"),
    ("SCD_FLAG", "current_flag"),
    ("SCD_START", "start"),
    ("SCD_END", "end"),
];

/// The arguments that every list has.
pub(super) struct List {
    start: Text,
    pattern: Text,
    separator: Text,
    end: Text,
    selector: String,
}

impl List {
    pub(super) fn of(arguments: &[Text]) -> Outcome<Self> {
        let none = &Text::default();
        let (start, pattern, separator, end, selector) = match arguments {
            [pattern, separator] => (none, pattern, separator, none, none),
            [pattern, separator, selector] => (none, pattern, separator, none, selector),
            [start, pattern, separator, end] => (start, pattern, separator, end, none),
            // The first of six is a data set, of which there is just one.
            [start, pattern, separator, end, selector] | [_, start, pattern, separator, end, selector] => {
                (start, pattern, separator, end, selector)
            }
            _ => return Err("a list takes (start, pattern, separator, end, selector)".into()),
        };
        let [start, pattern, separator, end] = [start, pattern, separator, end].map(Text::clone);
        Ok(Self { start, pattern, separator, end, selector: selector.to_string().trim().to_uppercase() })
    }

    /// An empty list has no start or end.
    pub(super) fn fill<T>(&self, items: &[T], attribute: impl Fn(&T, usize, &str) -> Outcome<Text>) -> Outcome<Text> {
        let filled =
            items.iter().zip(1..).map(|(item, number)| fill(&self.pattern, |key| attribute(item, number, key)));
        let all = Text::joined(filled.collect::<Outcome<Vec<_>>>()?, &self.separator);
        Ok(match items {
            [] if ["UK", "PK"].contains(&self.selector.as_str()) && self.start.0.is_empty() => {
                Text::of("", Origin::NoKey)
            }
            [] => all,
            _ => Text::from_iter([self.start.clone(), all, self.end.clone()]),
        })
    }
}

/// Any other bracket, such as an array's, stays.
fn fill(pattern: &Text, attribute: impl Fn(&str) -> Outcome<Text>) -> Outcome<Text> {
    let (mut filled, mut rest) = (Text::default(), pattern.0.as_slice());
    while let [first, after @ ..] = rest {
        let length =
            after.iter().take_while(|next| next.is_written() && matches!(next.letter, 'A'..='Z' | '_')).count();
        if first.is('[') && length > 1 && after.get(length).is_some_and(|close| close.is(']')) {
            filled.0.extend(attribute(&spelt(&after[..length]))?.0);
            rest = &after[length + 1..];
        } else {
            filled.0.push(*first);
            rest = after;
        }
    }
    Ok(filled)
}

impl Odi<'_> {
    /// `parents` are the columns that those of a foreign key refer to.
    pub(super) fn column_list(&self, list: &List, columns: Vec<Column>, parents: &[String]) -> Outcome<Text> {
        let spaced = ["(", ")", "!", "&&", "||"]
            .iter()
            .fold(list.selector.clone(), |text, sign| text.replace(sign, &format!(" {sign} ")));
        let mut chosen = Vec::new();
        for column in columns {
            let mut selector =
                Selector { words: spaced.split_whitespace().rev().collect(), flag: &|flag| self.has(&column, flag) };
            let is_chosen = selector.words.is_empty() || selector.either()?;
            selector.words.pop().map_or(Ok(()), |word| Err(format!("`{word}` is out of place in the selector")))?;
            chosen.extend(is_chosen.then_some(column));
        }
        list.fill(&chosen, |column, number, key| match parents.get(number - 1) {
            Some(parent) if key == "PK_COL_NAME" => Ok(Text::name(parent)),
            _ => self.attribute(column, number, key),
        })
    }

    fn attribute(&self, column: &Column, number: usize, key: &str) -> Outcome<Text> {
        let mapping = self.subject.mapping;
        let option = |name: &str| column.facts.get(&[fact::OPTION, name].concat());
        let limit = |position: usize| {
            let limits = column.ty.limits();
            Text::code(limits.split(['(', ',', ')']).filter(|limit| !limit.is_empty()).nth(position).unwrap_or("0"))
        };
        Ok(match key {
            "COL_NAME" | "CX_COL_NAME" => Text::name(&column.name),
            "EXPRESSION" if self.is_mapped(column) => {
                Text::from_iter([Text::code(FLOW), Text::code("."), Text::name(&column.name)])
            }
            "EXPRESSION" => Text::code("null"),
            "ALIAS_SEP" => Text::code("as"),
            "COL_HEADING" => Text::data(&column.name),
            "COL_DESC" => Text::data(""),
            "POS" => Text::code(&number.to_string()),
            "DEST_CRE_DT" | "DEST_WRI_DT" => self.verbatim(mapping.technology.type_of(column)),
            "SOURCE_CRE_DT" | "SOURCE_WRI_DT" => Text::code(&column.ty.to_string()),
            "DEST_DT" | "SOURCE_DT" => Text::code(column.ty.keyword()),
            "LONGC" => limit(0),
            "SCALE" => limit(1),
            "COL_MANDATORY" => Text::code(if self.has(column, "NULL")? { "0" } else { "1" }),
            "CHECK_FLOW" | "CHECK_STAT" => Text::code("1"),
            "DEF_VALUE" => column.default.clone().map(|default| self.verbatim(default)).unwrap_or_default(),
            "COL_FORMAT" => Text::data(option("format").unwrap_or_default()),
            "FILE_POS" | "BYTES" => {
                let number =
                    option(if key == "BYTES" { "width" } else { "start" }).and_then(|text| text.parse::<u64>().ok());
                Text::code(&number.unwrap_or(0).to_string())
            }
            _ => return Err(unknown(&format!("[{key}]"), ATTRIBUTES)),
        })
    }

    fn is_mapped(&self, column: &Column) -> bool {
        self.subject.rows.columns.iter().any(|own| own.name == column.name)
    }

    fn has(&self, column: &Column, flag: &str) -> Outcome<bool> {
        let Mapping { options, rules, .. } = self.subject.mapping;
        let is_among = |names: &[String]| names.iter().any(|name| Name::unquoted(name).matches(&column.name));
        let is_in = |option: &str| {
            is_among(options.names(option)) || is_among(options.text(option).map(String::from).as_slice())
        };
        let has_role = |(role, option): &(&str, &str)| is_in(&role.to_lowercase()) || is_in(option);
        let is_primary = is_among(rules.primary_key().unwrap_or_default());
        let checked_key = &self.subject.mapping.check.key;
        let is_key = match options.names("key") {
            [] if checked_key.is_empty() => is_primary && self.is_mapped(column),
            [] => is_among(checked_key),
            key => is_among(key),
        };
        let own = rules.column(&column.name).unwrap_or(column);
        Ok(match flag {
            "MAP" => self.is_mapped(column),
            "INS" => self.is_mapped(column) && !is_in("update_only"),
            "UPD" => self.is_mapped(column) && !is_in("insert_only") && !is_key,
            "TRG" => false,
            "UK" | "SCD_NK" => is_key,
            "PK" => is_primary,
            "REW" => !own.facts.has(fact::column::GENERATED),
            "NULL" => own.nullable && !is_primary,
            "SCD_INS" => self.is_mapped(column) && !is_key && !ROLES.iter().any(has_role),
            _ if let Some(role) = ROLES.iter().find(|(role, _)| *role == flag) => has_role(role),
            _ if let Some(option) = self.choice(flag) => is_in(&option.name),
            _ if flag.strip_prefix("UD").is_some_and(|number| number.parse::<u8>().is_ok()) => false,
            _ => return Err(unknown(flag, SELECTORS)),
        })
    }
}

/// Reads a selector, and weighs it for one column as it goes.
struct Selector<'a> {
    /// The next is the last.
    words: Vec<&'a str>,
    flag: &'a dyn Fn(&str) -> Outcome<bool>,
}

impl Selector<'_> {
    fn takes(&mut self, spellings: &[&str]) -> bool {
        self.words.pop_if(|word| spellings.contains(word)).is_some()
    }

    fn either(&mut self) -> Outcome<bool> {
        let mut holds = self.both()?;
        while self.takes(&["OR", "||"]) {
            holds |= self.both()?;
        }
        Ok(holds)
    }

    fn both(&mut self) -> Outcome<bool> {
        let mut holds = self.one()?;
        while self.takes(&["AND", "&&"]) {
            holds &= self.one()?;
        }
        Ok(holds)
    }

    fn one(&mut self) -> Outcome<bool> {
        match self.words.pop().ok_or("the selector ends too early")? {
            "NOT" | "!" => self.one().map(|holds| !holds),
            "(" => self.either().and_then(|holds| {
                if self.takes(&[")"]) { Ok(holds) } else { Err("a bracket in the selector is not closed".into()) }
            }),
            flag => (self.flag)(flag),
        }
    }
}
