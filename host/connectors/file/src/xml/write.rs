//! Writes one element for each row, with a child or an attribute for each column.

use eltra_connector::{Cell, Misfit, Result};

use super::{escaped_name, unescaped_name};
use crate::options::{invalid, option};
use crate::path;
use crate::text::Charset;
use crate::write::{Encoder, Slot, Writing};

const USUAL_PATH: &str = "/rows/row";

enum Place {
    Attribute,
    /// The row's own text.
    Text,
    Child,
}

pub(crate) fn encoder(writing: &Writing) -> Result<Encoder> {
    let table = &writing.table;
    let mut steps = match (&table.options.path, table.files.first()) {
        (Some(path), _) => path::steps(path),
        (None, Some(old)) => path::steps(&super::outline::only_path(table, old)?),
        (None, None) => path::steps(USUAL_PATH),
    };
    // A list with no rows has only its root.
    steps.extend(
        (steps.len() == 1 && writing.old.is_some() && writing.slots.iter().all(|slot| slot.source.is_some()))
            .then(|| "row".into()),
    );
    let [parents @ .., row] = &steps[..] else {
        return Err(invalid("the `path` of an XML target names a root and a row"));
    };
    let (parents, row) = (parents.iter().map(|step| element(step)).collect::<Result<Vec<_>>>()?, element(row)?);
    if parents.is_empty() {
        return Err(invalid(format!("the `path` of an XML target names a root and a row, as '{USUAL_PATH}' does")));
    }
    let mut columns = writing.slots.iter().map(place).collect::<Result<Vec<_>>>()?;
    columns.sort_by_key(|(place, ..)| !matches!(place, Place::Attribute));
    let attributes = columns.iter().filter(|(place, ..)| matches!(place, Place::Attribute)).count();

    let encoding = table.options.encoding.unwrap_or(Charset::UTF_8);
    let mut head = format!(
        "<?xml version=\"1.0\" encoding=\"{}\"?>\n",
        if encoding.is_utf16() { "UTF-16" } else { encoding.name() }
    );
    for ((name, namespace), depth) in parents.iter().zip(0..) {
        let instance = if depth == 0 { " xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\"" } else { "" };
        head += &format!("<{name}{namespace}{instance}>\n");
    }
    // Another program's document may not have that prefix.
    let marks_null = writing.old.is_none();
    let (open, close) = (format!("<{}{}", row.0, row.1), format!("</{}>\n", row.0));
    let mut encoder = Encoder::new(head.into(), "\n".into(), move |rows, row, out| {
        out.extend_from_slice(open.as_bytes());
        for (position, (place, [before, after], slot)) in columns.iter().enumerate() {
            out.extend((position == attributes).then_some(b'>'));
            let written = slot.cell(rows, row).and_then(|cell| match (cell, place) {
                (Cell::Null, Place::Text) => Err("it would read back as empty text"),
                (Cell::Null, Place::Child) if marks_null => {
                    out.extend_from_slice(&before.as_bytes()[..before.len() - 1]);
                    out.extend_from_slice(b" xsi:nil=\"true\"/>");
                    Ok(())
                }
                (Cell::Null, _) => Ok(()),
                _ => {
                    out.extend_from_slice(before.as_bytes());
                    value(slot, cell, out).map(|()| out.extend_from_slice(after.as_bytes()))
                }
            });
            written.map_err(|why| slot.refuse(rows, row, why))?;
        }
        out.extend_from_slice(if attributes == columns.len() { b"/>\n" } else { close.as_bytes() });
        Ok(())
    });
    encoder.closing = parents.iter().rev().map(|(name, _)| format!("</{name}>")).collect();
    Ok(encoder)
}

/// Its name, and the attribute that declares its namespace.
fn element(step: &str) -> Result<(String, String)> {
    let (namespace, name) = super::split_step(step);
    let declaration = namespace.map(|uri| format!(" xmlns=\"{}\"", quick_xml::escape::escape(uri)));
    match escaped_name(&unescaped_name(name)) == name && !name.is_empty() {
        true => Ok((name.into(), declaration.unwrap_or_default())),
        false => Err(invalid(format!("`{step}` cannot be written as the name of an element"))),
    }
}

/// With what stands before and after the value.
fn place(slot: &Slot) -> Result<(Place, [String; 2], Slot)> {
    let steps = option(&slot.column.facts, "path").map_or_else(|| vec![escaped_name(&slot.column.name)], path::steps);
    let placed = match &steps[..] {
        [] => Ok((Place::Text, Default::default())),
        [step] if let Some(name) = step.strip_prefix('@').filter(|name| !name.starts_with('{')) => {
            element(name).map(|(name, _)| (Place::Attribute, [format!(" {name}=\""), "\"".into()]))
        }
        [step] => element(step)
            .map(|(name, namespace)| (Place::Child, [format!("<{name}{namespace}>"), format!("</{name}>")])),
        _ => Err(invalid("XML is written flat, so a column's `path` can only be a child, an attribute or `.`")),
    };
    placed.map(|(place, around)| (place, around, slot.clone())).map_err(|error| error.in_column(&slot.column.name))
}

#[inline(always)]
fn value(slot: &Slot, cell: Cell<'_>, out: &mut Vec<u8>) -> Result<(), Misfit> {
    match cell {
        Cell::Text(text) => slot.check_text(text).and_then(|()| escape(text, out)),
        _ if slot.is_spelt_plainly() => slot.spell(cell, out),
        _ => {
            let mut spelt = Vec::new();
            slot.spell(cell, &mut spelt).and_then(|()| escape(&String::from_utf8_lossy(&spelt), out))
        }
    }
}

/// A parser would change tabs and line breaks that are written as they are.
#[inline(always)]
pub(crate) fn escape(text: &str, out: &mut Vec<u8>) -> Result<(), Misfit> {
    let is_special = |byte: u8| matches!(byte, ..b' ' | b'<' | b'>' | b'&' | b'"' | 0xef);
    if !text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        out.extend_from_slice(text.as_bytes());
        return Ok(());
    }
    for letter in text.chars() {
        out.extend_from_slice(match letter {
            '<' => b"&lt;",
            '>' => b"&gt;",
            '&' => b"&amp;",
            '"' => b"&quot;",
            '\t' => b"&#9;",
            '\n' => b"&#10;",
            '\r' => b"&#13;",
            ..' ' | '\u{fffe}' | '\u{ffff}' => return Err("it has a control character that XML does not allow"),
            _ => {
                out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
                continue;
            }
        });
    }
    Ok(())
}
