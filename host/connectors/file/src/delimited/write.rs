//! Writes records that this reader, and any other, reads back as they were.

use eltra_connector::{Cell, Misfit, Result};

use super::sniff;
use crate::codes::RecordCodes;
use crate::format::extension;
use crate::options::invalid;
use crate::text::CHUNK_BYTES;
use crate::write::{Encoder, Slot, Writing};

pub(crate) fn encoder(writing: &Writing) -> Result<Encoder> {
    let (table, options) = (&writing.table, &writing.table.options);
    let usual = if extension(&writing.name) == "tsv" { "\t" } else { "," };
    let mut delimiter = options.delimiter.clone().unwrap_or(usual.into());
    let mut end = options.record_separator.clone().unwrap_or("\n".into());
    let mut slots: Vec<Option<Slot>> = writing.slots.iter().cloned().map(Some).collect();
    if let Some(old) = &writing.old {
        let layout = sniff(table, &old.file, CHUNK_BYTES)?.1;
        let fields = table.fields_in(&layout.names, layout.has_header)?;
        slots = (0..layout.names.len())
            .map(|field| Some(writing.slots[fields.iter().position(|own| *own == field)?].clone()))
            .collect();
        (delimiter, end) = (layout.dialect.delimiter, layout.dialect.end.as_in(&old.buffer).into());
    }
    let quoting = Quoting::new(options.quote.unwrap_or(Some(b'"')), [&delimiter, &end], options.null.as_deref());
    let codes = RecordCodes::of(&table.columns)?;

    let lines = options.header.unwrap_or(codes.is_none().into());
    let mut head = end.repeat(lines.saturating_sub(1)).into_bytes();
    for (slot, rest) in writing.slots.iter().zip((0..slots.len()).rev()).filter(|_| lines > 0) {
        let written = quoting.write(slot.column.name.as_bytes(), &mut head);
        written.map_err(|why| invalid(format!("the name cannot be written: {why}")).in_column(&slot.column.name))?;
        head.extend_from_slice(if rest == 0 { &end } else { &delimiter }.as_bytes());
    }
    let is_plain = |slot: &Slot| slot.is_spelt_plainly() && !quoting.may_touch_values;
    let slots: Vec<(bool, Option<Slot>)> =
        slots.into_iter().map(|slot| (slot.as_ref().is_some_and(is_plain), slot)).collect();
    Ok(Encoder::new(head, end.clone(), move |rows, row, out| {
        for (field, (is_plain, slot)) in slots.iter().enumerate() {
            if let Some(slot) = slot {
                let start = out.len();
                let written = slot.cell(rows, row).and_then(|cell| quoting.cell(slot, cell, *is_plain, out));
                written.map_err(|why| slot.refuse(rows, row, why))?;
                if codes.as_ref().is_some_and(|codes| codes.position == field && !codes.admits(&out[start..])) {
                    return Err(slot.refuse(rows, row, "it is not the column's `record_code`"));
                }
            }
            match if field + 1 == slots.len() { &end } else { &delimiter }.as_bytes() {
                [byte] => out.push(*byte),
                several => out.extend_from_slice(several),
            }
        }
        Ok(())
    }))
}

struct Quoting {
    quote: Option<u8>,
    /// The bytes that a field cannot hold unquoted.
    special: [bool; 256],
    /// Those of them that are the file's own.
    own: Vec<u8>,
    null: Vec<u8>,
    /// Whether a number or a date could need quotes.
    may_touch_values: bool,
}

impl Quoting {
    fn new(quote: Option<u8>, separators: [&str; 2], null: Option<&str>) -> Self {
        let mut special = [false; 256];
        let own: Vec<u8> = separators.concat().into_bytes().into_iter().chain(quote).chain(*b"\r\n").collect();
        // In text others too, where a reader that sniffs could take them for the delimiter, or for the end of the file.
        own.iter().chain(quote.map_or(&[][..], |_| b",;\t|\x1a")).for_each(|byte| special[usize::from(*byte)] = true);
        let is_in_values = |byte: u8| byte.is_ascii_alphanumeric() || b" +-.:\\".contains(&byte);
        let may_touch_values =
            null.is_some() || (0..=u8::MAX).any(|byte| special[usize::from(byte)] && is_in_values(byte));
        Self { quote, special, own, null: null.unwrap_or_default().into(), may_touch_values }
    }

    #[inline(always)]
    fn cell(&self, slot: &Slot, cell: Cell<'_>, is_plain: bool, out: &mut Vec<u8>) -> Result<(), Misfit> {
        match cell {
            Cell::Null => out.extend_from_slice(&self.null),
            Cell::Text(text) => return slot.check_text(text).and_then(|()| self.write(text.as_bytes(), out)),
            _ if is_plain => cell.spell(out),
            _ => {
                let start = out.len();
                slot.spell(cell, out)?;
                if out[start..] == self.null || out[start..].iter().any(|byte| self.own.contains(byte)) {
                    let spelt = out.split_off(start);
                    return self.write(&spelt, out);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn is_needed(&self, text: &[u8]) -> bool {
        text.iter().fold(text.is_empty() || text == self.null, |found, byte| found | self.special[usize::from(*byte)])
    }

    #[inline(always)]
    fn write(&self, text: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
        let is_padded = matches!(text, [b' ', ..]);
        match self.quote {
            Some(quote) if self.is_needed(text) || is_padded => {
                out.push(quote);
                let mut from = 0;
                for at in memchr::memchr_iter(quote, text) {
                    out.extend_from_slice(&text[from..=at]);
                    from = at;
                }
                out.extend_from_slice(&text[from..]);
                out.push(quote);
            }
            None if self.is_needed(text) => return Err("it needs quotes, and the model has `quote = ''`"),
            _ => out.extend_from_slice(text),
        }
        Ok(())
    }
}
