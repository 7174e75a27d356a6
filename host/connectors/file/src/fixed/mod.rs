//! Text whose fields are found by position, in lines or in records of one length.

mod layout;
mod propose;
mod write;

use std::ops::Range;
use std::sync::Arc;

use eltra_connector::{Error, Result};

use self::layout::{Cut, Layout};
pub(crate) use self::propose::{is_likely, survey};
pub(crate) use self::write::encoder;
use crate::codes::RecordCodes;
use crate::folder::DataFile;
use crate::format::malformed;
use crate::read::{Parse, Reader, Records, Span};
use crate::table::FileTable;
use crate::text::{CHUNK_BYTES, Charset, Input, Separator};

/// What the chunks of one file share.
struct Shape {
    layout: Layout,
    charset: Charset,
    /// `None` where records have no ends.
    end: Option<Separator>,
    codes: Option<RecordCodes>,
    null: Option<String>,
}

/// What ends the records of a file that starts like this, if anything does.
fn separator(table: &FileTable, layout: &Layout, sample: &[u8]) -> Option<Separator> {
    let declared = table.options.record_separator.as_deref();
    let first_break = memchr::memchr2(b'\n', b'\r', sample.trim_ascii_end());
    (layout.length.is_none() || declared.is_some() || first_break.is_some()).then(|| Separator::of(declared, sample))
}

pub(crate) fn open(table: &FileTable, file: &DataFile) -> Result<Reader> {
    let mut input = Input::open(file, table.options.encoding)?;
    let (layout, header) = (Layout::of(table, input.charset)?, table.options.header.unwrap_or(0));
    input.fill(CHUNK_BYTES.max(layout.length.unwrap_or(0) * 8))?;
    let (end, codes) = (separator(table, &layout, &input.buffer), RecordCodes::of(&table.columns)?);
    let shape = Arc::new(Shape { layout, charset: input.charset, end, codes, null: table.options.null.clone() });
    let (counted, mut next_line) = (shape.end.clone().unwrap_or_else(Separator::line_feed), 1);
    Ok(Box::new(move || {
        let chunk = input.records(CHUNK_BYTES, &counted, |bytes| match &shape.end {
            Some(end) => end.last_end(bytes),
            // The last may be the start of a character, or of a line end that closes the file.
            None => shape
                .unended(&bytes[..bytes.len().saturating_sub(4)])
                .take_while(|(_, is_whole)| *is_whole)
                .last()
                .map(|(record, _)| record.end),
        })?;
        Ok(chunk.map(|(bytes, line)| {
            let (shape, first_line) = (shape.clone(), if shape.end.is_some() { line } else { next_line });
            next_line += if shape.end.is_some() { 0 } else { shape.unended(&bytes).count() as u64 };
            Box::new(move || Ok(shape.parse(bytes, first_line, header as u64))) as Parse
        }))
    }))
}

impl Shape {
    /// Each record, and whether it has its full length.
    fn unended<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = (Range<usize>, bool)> + 'a {
        let mut start = 0;
        std::iter::from_fn(move || {
            let rest = bytes.get(start..).filter(|rest| !rest.is_empty())?;
            let (length, is_whole) = match self.layout.cut(rest, self.layout.length?) {
                Cut::At(length) | Cut::Inside(length) => (length, true),
                Cut::Short => (rest.len(), false),
            };
            start += length;
            Some((start - length..start, is_whole))
        })
    }

    fn lines(&self, text: &str) -> Vec<Range<usize>> {
        let Some(end) = &self.end else {
            let body = text.trim_end_matches(['\n', '\r', '\x1a']);
            let is_whole = self.unended(body.as_bytes()).last().is_none_or(|(_, is_whole)| is_whole);
            return self.unended(if is_whole { body } else { text }.as_bytes()).map(|(record, _)| record).collect();
        };
        let (mut lines, mut start) = (Vec::new(), 0);
        while start < text.len() {
            let length = end.find(&text.as_bytes()[start..]).unwrap_or(text.len() - start);
            let line = text[start..start + length].trim_end_matches('\r');
            let breaks = line.len() - line.trim_start_matches(['\n', '\r']).len();
            lines.push(start + breaks..start + line.len());
            start += length + end.0.len();
        }
        lines
    }

    fn parse(&self, bytes: Vec<u8>, first_line: u64, header: u64) -> Records {
        let mut records = Records::of_text(bytes, self.charset, self.layout.fields.len());
        let mut spans = Vec::new();
        for (range, line) in self.lines(&records.text).into_iter().zip(first_line..).filter(|(_, line)| *line > header)
        {
            let (record, first) = (&records.text.as_bytes()[range.clone()], spans.len());
            let fault = self.fields(record, range.start, &mut spans).err();
            let is_other = |codes: &RecordCodes| {
                let code =
                    spans.get(first + codes.position).map(|code| records.text.get(code.range()).unwrap_or_default());
                code.is_some_and(|code| !codes.admits(code.as_bytes()))
            };
            // Spaces as long as a record are a row of NULLs.
            let is_blank = record.trim_ascii().is_empty() && self.layout.cut(record, self.layout.extent) == Cut::Short;
            match fault {
                _ if is_blank || self.codes.as_ref().is_some_and(is_other) => records.filtered += 1,
                Some(error) => records.rejects.push(records.reject(line, whole_letters(&records.text, range), error)),
                None => records.end_record(line, Span::of(range)),
            }
            spans.truncate(records.len() * records.width);
        }
        records.spans = spans;
        records.finish("")
    }

    /// Adds the spans of a record that starts at `offset`, as far as its fields can be found.
    fn fields(&self, record: &[u8], offset: usize, spans: &mut Vec<Span>) -> Result<()> {
        let (layout, is_plain) = (&self.layout, self.layout.counts_ascii_once() && record.is_ascii());
        let starts_letter = |at: usize| record.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
        let (mut units, mut bytes) = (0, 0);
        let mut position = |wanted: usize| {
            if is_plain {
                return Some(wanted.min(record.len()));
            }
            (units, bytes) = if wanted < units { (0, 0) } else { (units, bytes) };
            bytes += match layout.cut(&record[bytes..], wanted - units) {
                Cut::At(length) => length,
                Cut::Short => record.len() - bytes,
                Cut::Inside(_) => return None,
            };
            units = wanted;
            starts_letter(bytes).then_some(bytes)
        };
        for field in &layout.fields {
            let (Some(mut start), Some(mut end)) = (position(field.units.start), position(field.units.end)) else {
                return Err(splits_letter().in_column(&field.name));
            };
            while start < end && record[end - 1] == b' ' {
                end -= 1;
            }
            while start < end && record[start] == b' ' {
                start += 1;
            }
            let is_null = start == end || self.null.as_ref().is_some_and(|null| null.as_bytes() == &record[start..end]);
            spans.push(if is_null { Span::NULL } else { Span::of(offset + start..offset + end) });
        }
        let goes_on = |end: Option<usize>| end.is_none_or(|end| !record[end..].trim_ascii().is_empty());
        match layout.length {
            Some(length) if self.end.is_none() && layout.cut(record, length) == Cut::Short => {
                Err(malformed(format!("the file ends within a record, each of which has a length of {length}")))
            }
            Some(_) if self.end.is_none() && memchr::memchr2(b'\n', b'\r', record.trim_ascii_end()).is_some() => {
                Err(malformed("the record has a line end in it").with_fix("leave out `record_length`, or correct it"))
            }
            Some(length) if goes_on(position(length)) => {
                Err(malformed(format!("the record is longer than its `record_length` of {length}")))
            }
            None if layout.is_complete && goes_on(position(layout.extent)) => {
                let error =
                    malformed(format!("the line goes on after its last column, which ends at {}", layout.extent));
                Err(error.with_fix("correct the widths or the `units`; to leave the rest unread, set `record_length`"))
            }
            _ => Ok(()),
        }
    }
}

fn splits_letter() -> Error {
    malformed("the field starts or ends within a character")
        .with_fix("if the widths count characters, set `units = 'characters'`")
}

fn whole_letters(text: &str, range: Range<usize>) -> Span {
    Span::of(text.floor_char_boundary(range.start)..text.floor_char_boundary(range.end))
}
