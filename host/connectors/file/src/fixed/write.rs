//! Pads each value to its field: a number to the right, and anything else to the left.

use eltra_connector::{Cell, Misfit, Result};

use super::layout::{Layout, REST_OF_LINE};
use crate::codes::RecordCodes;
use crate::options::invalid;
use crate::text::{Charset, Separator};
use crate::write::{Encoder, Writing};

pub(crate) fn encoder(writing: &Writing) -> Result<Encoder> {
    let (table, options) = (&writing.table, &writing.table.options);
    if !table.modelled {
        return Err(invalid("a fixed-width target needs a model, with `options (width = N)` on each column"));
    }
    let layout = Layout::of(table, options.encoding.unwrap_or(Charset::UTF_8))?;
    let mut order: Vec<usize> = (0..layout.fields.len()).collect();
    order.sort_by_key(|field| layout.fields[*field].units.start);
    if order.windows(2).any(|pair| layout.fields[pair[0]].units.end > layout.fields[pair[1]].units.start) {
        return Err(invalid("columns that overlap cannot be written"));
    }
    let end = match &writing.old {
        Some(old) => super::separator(table, &layout, &old.buffer).map(|end| end.as_in(&old.buffer).into()),
        None => options.record_separator.clone().or(layout.length.is_none().then(|| "\n".into())),
    };
    let record = Record { layout, order, end: end.unwrap_or_default() };

    let mut head = Vec::new();
    for line in (0..options.header.unwrap_or(0)).rev() {
        // A name is cut to its field, since no reader goes by it.
        let names = record.write(&mut head, |field, out| {
            let field = &record.layout.fields[field];
            let fits = |end: &usize| record.layout.measure(&field.name[..*end]) <= field.units.len();
            let end = (0..=field.name.len()).rev().filter(|end| field.name.is_char_boundary(*end)).find(fits);
            out.extend_from_slice(&field.name.as_bytes()[..end.filter(|_| line == 0).unwrap_or(0)]);
            Ok(false)
        });
        names.map_err(|(_, why)| invalid(format!("the header cannot be written: {why}")))?;
    }
    let (slots, null, codes) = (writing.slots.clone(), options.null.clone(), RecordCodes::of(&table.columns)?);
    Ok(Encoder::new(head, record.end.clone(), move |rows, row, out| {
        let written = record.write(out, |field, out| {
            let (cell, start) = (slots[field].cell(rows, row)?, out.len());
            if cell != Cell::Null {
                slots[field].spell(cell, out)?;
                check(&out[start..], null.as_deref(), &record.end)?;
            }
            match &codes {
                Some(codes) if codes.position == field && !codes.admits(&out[start..]) => {
                    Err("it is not the column's `record_code`")
                }
                _ => Ok(slots[field].column.ty.is_number()),
            }
        });
        written.map_err(|(field, why)| slots[field].refuse(rows, row, why))
    }))
}

fn check(text: &[u8], null: Option<&str>, end: &str) -> Result<(), Misfit> {
    match text {
        _ if text.is_empty() || null.is_some_and(|null| null.as_bytes() == text) => {
            Err("in a fixed-width file it would read back as NULL")
        }
        [b' ', ..] | [.., b' '] => Err("the spaces around it would be taken for padding; trim it in the SELECT"),
        _ if memchr::memchr2(b'\n', b'\r', text).is_some() => Err("it has a line break"),
        _ if !matches!(end, "" | "\n" | "\r\n")
            && Separator(end.into()).find(&[text, end.as_bytes()].concat()) != Some(text.len()) =>
        {
            Err("it holds the `record_separator`")
        }
        _ => Ok(()),
    }
}

struct Record {
    layout: Layout,
    /// The fields from left to right.
    order: Vec<usize>,
    end: String,
}

impl Record {
    /// `value` appends a field's text, and says whether it goes to the right.
    fn write(
        &self,
        out: &mut Vec<u8>,
        value: impl Fn(usize, &mut Vec<u8>) -> Result<bool, Misfit>,
    ) -> Result<(), (usize, Misfit)> {
        let space = self.layout.measure(" ");
        let pad = |out: &mut Vec<u8>, units: usize| out.resize(out.len() + units / space, b' ');
        let mut position = 0;
        for &field in &self.order {
            let units = &self.layout.fields[field].units;
            pad(out, units.start - position);
            let start = out.len();
            let to_the_right = value(field, out).map_err(|why| (field, why))?;
            let used = self.layout.measure(str::from_utf8(&out[start..]).unwrap_or_default());
            let spare = units.len().checked_sub(used).ok_or((field, "it is wider than its field"))?;
            if units.end != REST_OF_LINE {
                pad(out, spare);
                out[start..].rotate_right(if to_the_right { spare / space } else { 0 });
            }
            position = units.end;
        }
        pad(out, self.layout.length.map_or(0, |length| length - position));
        out.extend_from_slice(self.end.as_bytes());
        Ok(())
    }
}
