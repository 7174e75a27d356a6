//! Writes records that this reader, and any other, reads back as they were.

use eltra_connector::{Cell, Misfit, Result};

use super::sniff;
use crate::codes::RecordCodes;
use crate::format::{Format, extension};
use crate::options::{Options, invalid};
use crate::table::FileTable;
use crate::text::CHUNK_BYTES;
use crate::write::{Encoder, Slot, Writing};

/// Whether a new file of this name has the given columns, in plain CSV under a header.
pub(crate) fn is_usual(table: &FileTable, name: &str) -> bool {
    let Options { delimiter, record_separator, null, date_format, quote, encoding, decimal, header, .. } =
        &table.options;
    let is_default = |option: &Option<String>, default: &str| option.as_deref().is_none_or(|own| own == default);
    is_default(delimiter, ",")
        && is_default(record_separator, "\n")
        && null.is_none()
        && date_format.is_none()
        && quote.is_none()
        && encoding.is_none()
        && decimal.is_none()
        && *header != Some(0)
        && table.format == Format::Delimited
        && !table.modelled
        && extension(name) != "tsv"
}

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
    let codes = RecordCodes::of(&table.columns)?;
    let lines = options.header.unwrap_or(codes.is_none().into());
    // A header of several names tells a reader that sniffs which the delimiter is.
    let others: &[u8] = if lines > 0 && slots.len() > 1 { b"" } else { b",;\t|\x1a" };
    let quoting =
        Quoting::new(options.quote.unwrap_or(Some(b'"')), [&delimiter, &end], others, options.null.as_deref());
    let quoting = Quoting { is_padded: writing.old.is_some(), ..quoting };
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
    /// Whether a reader might take the spaces before a field for a part of the delimiter.
    is_padded: bool,
    /// Whether a number or a date could need quotes.
    may_touch_values: bool,
}

impl Quoting {
    /// Where there are quotes, text is also quoted for the `others`.
    fn new(quote: Option<u8>, separators: [&str; 2], others: &[u8], null: Option<&str>) -> Self {
        let mut special = [false; 256];
        let own: Vec<u8> = separators.concat().into_bytes().into_iter().chain(quote).chain(*b"\r\n").collect();
        own.iter().chain(quote.map_or(&[][..], |_| others)).for_each(|byte| special[usize::from(*byte)] = true);
        let is_in_values = |byte: u8| byte.is_ascii_alphanumeric() || b" +-.:\\".contains(&byte);
        let may_touch_values =
            null.is_some() || (0..=u8::MAX).any(|byte| special[usize::from(byte)] && is_in_values(byte));
        Self { quote, special, own, null: null.unwrap_or_default().into(), is_padded: false, may_touch_values }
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
        match self.quote {
            Some(quote) if self.is_needed(text) || (self.is_padded && text.starts_with(b" ")) => {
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
