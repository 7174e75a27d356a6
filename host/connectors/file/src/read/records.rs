//! Some records of a file, with their fields found but not yet made values.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use eltra_connector::Error;

use crate::format::malformed;
use crate::spelling::Mark;
use crate::text::{CHUNK_BYTES, Charset};

/// Where some text is in [`Records::text`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    pub(crate) const NULL: Self = Self { start: u32::MAX, end: u32::MAX };

    #[inline(always)]
    pub(crate) fn of(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    #[inline(always)]
    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// What a format that has types says of a field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// It says nothing.
    Bare,
    /// Never sniffed as a number or a boolean.
    Text,
    /// A number with a decimal point, a boolean, or a date as in ISO 8601.
    Literal,
    /// A list or an object.
    Json,
    /// A spreadsheet's `#DIV/0!`
    Error,
}

#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) line: u64,
    /// The record as the file has it, or NULL where it is not in one piece.
    pub(crate) raw: Span,
}

pub(crate) struct Reject {
    pub(crate) line: u64,
    pub(crate) raw: Vec<u8>,
    pub(crate) error: Error,
}

#[derive(Default)]
pub(crate) struct Records {
    pub(crate) text: String,
    /// Record after record, `width` to each.
    pub(crate) spans: Vec<Span>,
    /// One for each span, or none at all.
    pub(crate) kinds: Vec<Kind>,
    pub(crate) width: usize,
    /// In place of spans, from a format whose values are not text: the columns, and the line of their first row.
    pub(crate) arrays: (Vec<ArrayRef>, u64),
    /// For each of the table's columns, its field, unless that is its position.
    pub(crate) fields: Option<Arc<[usize]>>,
    pub(crate) origins: Vec<Origin>,
    /// Records that held no row.
    pub(crate) filtered: u64,
    pub(crate) rejects: Vec<Reject>,
    /// The one that such a file has, where its values do not tell.
    pub(crate) usual_mark: Option<Mark>,
    /// Whether the fields are JSON values, so that a column of that type takes text with its quotes.
    pub(crate) is_json: bool,
    /// Where the text could not be decoded, and the byte that was there.
    damage: Vec<(usize, u8)>,
}

impl Records {
    pub(crate) fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// With no records yet. [`Records::finish`] rejects those that are not valid text.
    pub(crate) fn of_text(bytes: Vec<u8>, charset: Charset, width: usize) -> Self {
        let mut damage = Vec::new();
        let text = String::from_utf8(bytes).unwrap_or_else(|invalid| {
            let mut text = String::new();
            for chunk in invalid.as_bytes().utf8_chunks() {
                text += chunk.valid();
                for byte in chunk.invalid() {
                    damage.push((text.len(), *byte));
                    text.push('?');
                }
            }
            text
        });
        if charset != Charset::UTF_8 {
            // The decoder puts this character where it cannot read a byte.
            damage.extend(text.match_indices(char::REPLACEMENT_CHARACTER).map(|(at, found)| (at, found.as_bytes()[0])));
        }
        Self { text, damage, ..Self::new(width) }
    }

    /// Adds the text that spans point to past the end, which had to be rewritten.
    pub(crate) fn finish(mut self, rewritten: &str) -> Self {
        self.text += rewritten;
        if !self.damage.is_empty() {
            let damaged = (0..self.len()).filter(|row| !self.damage_in(self.origins[*row].raw).is_empty());
            self.reject_rows(damaged.map(|row| (row, undecodable())).collect());
        }
        self
    }

    pub(crate) fn len(&self) -> usize {
        self.origins.len()
    }

    /// Whether there is enough to hand on.
    pub(crate) fn is_full(&self) -> bool {
        self.text.len() + self.spans.len() * 2 >= CHUNK_BYTES
    }

    pub(crate) fn field_of(&self, position: usize) -> usize {
        self.fields.as_ref().map_or(position, |fields| fields[position])
    }

    /// `None` is NULL.
    #[inline(always)]
    pub(crate) fn get(&self, row: usize, field: usize) -> Option<&str> {
        self.text.get(self.spans[row * self.width + field].range())
    }

    #[inline(always)]
    pub(crate) fn kind(&self, row: usize, field: usize) -> Kind {
        self.kinds.get(row * self.width + field).copied().unwrap_or(Kind::Bare)
    }

    /// The values that one of the table's columns has.
    #[inline(always)]
    pub(crate) fn values(&self, position: usize) -> impl Iterator<Item = (&str, Kind)> {
        let field = self.field_of(position);
        (0..self.len()).filter_map(move |row| Some((self.get(row, field)?, self.kind(row, field))))
    }

    pub(crate) fn keep(&mut self, text: &str) -> Span {
        self.text += text;
        Span::of(self.text.len() - text.len()..self.text.len())
    }

    /// Makes a record of the spans that were added last.
    #[inline(always)]
    pub(crate) fn end_record(&mut self, line: u64, raw: Span) {
        self.origins.push(Origin { line, raw });
    }

    pub(crate) fn reject(&self, line: u64, raw: Span, error: Error) -> Reject {
        let mut bytes = self.text.as_bytes()[raw.range()].to_vec();
        self.damage_in(raw).iter().for_each(|(at, byte)| bytes[at - raw.start as usize] = *byte);
        Reject { line, raw: bytes, error: if self.damage_in(raw).is_empty() { error } else { undecodable() } }
    }

    /// Takes rows out, each for the first of its faults.
    pub(crate) fn reject_rows(&mut self, mut faults: Vec<(usize, Error)>) {
        faults.sort_by_key(|(row, _)| *row);
        faults.dedup_by_key(|(row, _)| *row);
        let mut is_kept = vec![true; self.len()];
        for (row, error) in faults {
            let Origin { line, raw } = self.origins[row];
            is_kept[row] = false;
            let reject = match raw {
                Span::NULL => Reject { line, raw: self.as_json(row).into(), error },
                _ => self.reject(line, raw, error),
            };
            self.rejects.push(reject);
        }
        retain(&mut self.origins, 1, &is_kept);
        retain(&mut self.spans, self.width, &is_kept);
        retain(&mut self.kinds, self.width, &is_kept);
    }

    fn as_json(&self, row: usize) -> String {
        let (arrays, first_line) = &self.arrays;
        let texts = (0..self.width).map(|field| serde_json::json!(self.get(row, field)).to_string());
        let typed = arrays
            .iter()
            .map(|array| eltra_connector::arrow::json(array, (self.origins[row].line - first_line) as usize));
        format!("[{}]", texts.chain(typed.map(|value| value.unwrap_or("null".into()))).collect::<Vec<_>>().join(","))
    }

    fn damage_in(&self, span: Span) -> &[(usize, u8)] {
        let from = |position: u32| self.damage.partition_point(|(at, _)| *at < position as usize);
        &self.damage[from(span.start)..from(span.end)]
    }
}

fn retain<T>(items: &mut Vec<T>, width: usize, is_kept: &[bool]) {
    let mut each = is_kept.iter().flat_map(|kept| std::iter::repeat_n(*kept, width));
    items.retain(|_| each.next().unwrap_or(true));
}

pub(crate) fn undecodable() -> Error {
    malformed("the text is not UTF-8, or not in the model's encoding")
        .with_fix("save the file as UTF-8, or give its model an `encoding`, such as 'windows-1252'")
}
