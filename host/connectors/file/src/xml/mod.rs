//! XML, in which each element at a path is a row.
//!
//! [`events`] parses a document. From those, [`pick`] makes rows, and [`outline`] finds what tables there are.

mod events;
mod outline;
mod pick;
mod write;

use std::borrow::Cow;

use eltra_connector::Result;

pub(crate) use self::events::input;
pub(crate) use self::outline::survey;
pub(crate) use self::write::{encoder, escape};
use crate::folder::DataFile;
use crate::read::{Reader, parsed, piped};
use crate::table::FileTable;

/// The step that gives an element's number among those at its path, from 1.
const NUMBER: &str = "#";

/// The name of an element or an attribute.
#[derive(Clone, Copy)]
struct Tag<'a> {
    namespace: &'a str,
    local: &'a str,
}

impl Tag<'_> {
    /// Most names have no namespace, and `memcmp` is slow on the dangling pointer of an empty string.
    fn is_in(&self, namespace: &str) -> bool {
        if namespace.is_empty() { self.namespace.is_empty() } else { self.namespace == namespace }
    }
}

pub(crate) fn open(table: &FileTable, file: &DataFile) -> Result<Reader> {
    let path = match &table.options.path {
        Some(path) => path.clone(),
        None => outline::only_path(table, file)?,
    };
    let (plan, input) = (pick::Plan::new(table, &path)?, input(table, file)?);
    Ok(piped(move |emit| plan.read(input, &mut |records| emit(parsed(records)))))
}

/// The namespace of a step `{urn:shop}qty`, and the rest of it.
fn split_step(step: &str) -> (Option<&str>, &str) {
    step.strip_prefix('{').and_then(|rest| rest.split_once('}')).map_or((None, step), |(uri, name)| (Some(uri), name))
}

/// A column's name as an element's, as SQL/XML spells it: `Unit_x0020_price`.
fn escaped_name(name: &str) -> String {
    let letter = |(at, letter): (usize, char)| match letter {
        '_' if name[at..].starts_with("_x") => "_x005F_".into(),
        'A'..='Z' | 'a'..='z' | '_' => letter.to_string(),
        '0'..='9' | '-' | '.' if at > 0 => letter.to_string(),
        'À'..='˿' | 'Ͱ'..='\u{1fff}' | '\u{3001}'..='\u{d7ff}' if letter.is_alphabetic() => letter.to_string(),
        _ => format!("_x{:04X}_", u32::from(letter)),
    };
    name.char_indices().map(letter).collect()
}

fn unescaped_name(name: &str) -> Cow<'_, str> {
    let Some((before, rest)) = name.split_once("_x") else { return name.into() };
    let escape = rest.split_once('_').filter(|(code, _)| (4..=6).contains(&code.len()));
    match escape.and_then(|(code, rest)| Some((char::from_u32(u32::from_str_radix(code, 16).ok()?)?, rest))) {
        Some((letter, rest)) if name.len() < 4096 => format!("{before}{letter}{}", unescaped_name(rest)).into(),
        _ => name.into(),
    }
}
