//! Writes JSON Lines: one object to a line, with every column in it.

use eltra_connector::{Cell, Misfit, Result};
use eltra_sql::Type;
use serde::de::IgnoredAny;

use super::split::is_lines;
use super::{steps, with_slashes};
use crate::format::malformed;
use crate::options::{invalid, option};
use crate::write::{Encoder, Slot, Writing};

pub(crate) fn encoder(writing: &Writing) -> Result<Encoder> {
    if writing.old.as_ref().is_some_and(|old| !is_lines(&writing.name, &old.buffer)) {
        return Err(malformed("rows can be added only to JSON Lines, and this is a document").at(&writing.name));
    }
    let nested = || invalid("JSON is written flat, so a `path` can only be the name of a column's member");
    if !steps(&writing.table).is_empty() {
        return Err(nested());
    }
    let member = |(slot, before): (&Slot, &str)| {
        let path = option(&slot.column.facts, "path").map(|path| crate::path::steps(&with_slashes(path)));
        match path.as_deref().unwrap_or(std::slice::from_ref(&slot.column.name)) {
            [name] => Ok((format!("{before}{}:", serde_json::json!(name)), slot.clone())),
            _ => Err(nested()),
        }
    };
    let starts = ["{"].into_iter().chain(std::iter::repeat(","));
    let members: Vec<(String, Slot)> = writing.slots.iter().zip(starts).map(member).collect::<Result<_>>()?;
    Ok(Encoder::new(Vec::new(), "\n".into(), move |rows, row, out| {
        for (name, slot) in &members {
            out.extend_from_slice(name.as_bytes());
            slot.cell(rows, row).and_then(|cell| value(slot, cell, out)).map_err(|why| slot.refuse(rows, row, why))?;
        }
        out.extend_from_slice(b"}\n");
        Ok(())
    }))
}

#[inline(always)]
fn value(slot: &Slot, cell: Cell<'_>, out: &mut Vec<u8>) -> Result<(), Misfit> {
    match cell {
        Cell::Text(text) => slot.check_text(text)?,
        Cell::Date(_) | Cell::Time(_) | Cell::Timestamp(_) | Cell::Instant(_) if !slot.is_spelt_plainly() => {
            let mut spelt = Vec::new();
            slot.spell(cell, &mut spelt)?;
            Cell::Text(&String::from_utf8_lossy(&spelt)).spell_json(out);
            return Ok(());
        }
        _ => {}
    }
    match cell {
        Cell::Text(text) if slot.column.ty == Type::Json => {
            serde_json::from_str::<IgnoredAny>(text).map_err(|_| "it is not valid JSON")?;
            if text.trim_ascii() == "null" {
                return Err("JSON's null would read back as NULL");
            }
            // In valid JSON, a line break is only ever space.
            out.extend(text.bytes().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
        }
        _ => cell.spell_json(out),
    }
    Ok(())
}
