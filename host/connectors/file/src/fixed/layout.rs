//! Where a record's fields are, in characters or in the bytes of the file's encoding.

use std::ops::Range;

use eltra_connector::Result;

use crate::options::{invalid, length};
use crate::table::FileTable;
use crate::text::Charset;

/// The end of a last column that has no width.
pub(super) const REST_OF_LINE: usize = usize::MAX / 2;

pub(super) struct Layout {
    pub(super) fields: Vec<Field>,
    pub(super) length: Option<usize>,
    /// Where the last field ends.
    pub(super) extent: usize,
    /// Whether the fields leave no gap, so that they seem to be all that a line has.
    pub(super) is_complete: bool,
    /// The encoding whose bytes are counted, unless characters are.
    bytes_of: Option<Charset>,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) units: Range<usize>,
}

/// Where in some UTF-8 a count of units ends.
#[derive(PartialEq)]
pub(super) enum Cut {
    At(usize),
    /// Within the character that ends here.
    Inside(usize),
    Short,
}

impl Layout {
    pub(super) fn of(table: &FileTable, charset: Charset) -> Result<Self> {
        let (mut fields, mut next, mut is_complete) = (Vec::new(), 0, true);
        let mut columns = table.columns.iter().peekable();
        while let Some(column) = columns.next() {
            let in_column = |error: eltra_connector::Error| error.in_column(&column.name);
            let start = length(&column.facts, "start").map_err(in_column)?.map_or(next, |start| start - 1);
            let following = match columns.peek() {
                Some(following) => length(&following.facts, "start")?.map(|start| start - 1),
                None => Some(table.options.record_length.unwrap_or(REST_OF_LINE)),
            };
            let end = length(&column.facts, "width")
                .map_err(in_column)?
                .map(|width| start + width)
                .or(following.filter(|end| *end > start));
            let end = end.ok_or_else(|| in_column(invalid("a column of a fixed-width file needs a `width`")))?;
            if let Some(length) = table.options.record_length.filter(|length| end > *length) {
                return Err(in_column(invalid(format!("it ends at {end}, past the `record_length` of {length}"))));
            }
            is_complete &= start == next;
            fields.push(Field { name: column.name.clone(), units: start..end });
            next = end;
        }
        let (extent, bytes_of) = (
            fields.iter().map(|field| field.units.end).max().unwrap_or(0),
            table.options.counts_bytes.then_some(charset),
        );
        Ok(Self { fields, length: table.options.record_length, extent, is_complete, bytes_of })
    }

    pub(super) fn counts_ascii_once(&self) -> bool {
        !self.bytes_of.is_some_and(Charset::is_utf16)
    }

    pub(super) fn measure(&self, text: &str) -> usize {
        match self.bytes_of {
            _ if text.is_ascii() && self.counts_ascii_once() => text.len(),
            Some(charset) => text.chars().map(|letter| charset.width(letter)).sum(),
            None => text.chars().count(),
        }
    }

    pub(super) fn cut(&self, bytes: &[u8], units: usize) -> Cut {
        let start = bytes.get(..units);
        if self.bytes_of == Some(Charset::UTF_8) || (self.counts_ascii_once() && start.is_some_and(<[u8]>::is_ascii)) {
            return start.map_or(Cut::Short, |_| Cut::At(units));
        }
        let (mut counted, mut at) = (0, 0);
        while counted < units {
            let Some(first) = bytes.get(at) else { return Cut::Short };
            let length = (first.leading_ones() as usize).max(1);
            // A byte that is not UTF-8 counts as the one character that takes its place.
            let letter =
                bytes.get(at..at + length).and_then(|bytes| str::from_utf8(bytes).ok()?.chars().next()).unwrap_or('?');
            counted += self.bytes_of.map_or(1, |charset| charset.width(letter));
            at += letter.len_utf8();
        }
        if counted == units { Cut::At(at) } else { Cut::Inside(at) }
    }
}
