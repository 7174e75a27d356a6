//! Finds the fields of records, 64 bytes at a time.

use memchr::memchr;
use wide::u8x16;

use super::Dialect;
use crate::read::Span;

pub(super) const UNCLOSED_QUOTE: &str = "a quoted field is never closed";
const TEXT_AFTER_QUOTE: &str = "a quoted field goes on after its closing quote";

const BLOCK: usize = 64;

pub(super) struct Tokenizer<'a> {
    bytes: &'a [u8],
    dialect: &'a Dialect,
    delimiter: &'a [u8],
    end: &'a [u8],
    /// Whether both are one byte.
    is_simple: bool,
    pub(super) position: usize,
    /// The fields that held doubled quotes, without them. Their spans lie past the end of the bytes.
    pub(super) rewritten: Vec<u8>,
    /// Where the block starts that `marks` is of.
    block: usize,
    /// A bit for each byte of the block that may end a field and has not been passed.
    marks: u64,
}

impl<'a> Tokenizer<'a> {
    pub(super) fn new(bytes: &'a [u8], dialect: &'a Dialect) -> Self {
        let (delimiter, end) = (dialect.delimiter.as_bytes(), dialect.end.0.as_bytes());
        let is_simple = delimiter.len() == 1 && end.len() == 1;
        let mut tokenizer =
            Self { bytes, dialect, delimiter, end, is_simple, position: 0, rewritten: Vec::new(), block: 0, marks: 0 };
        tokenizer.seek(0);
        tokenizer
    }

    pub(super) fn is_done(&self) -> bool {
        self.position >= self.bytes.len()
    }

    pub(super) fn text(&self, span: Span) -> &[u8] {
        let (start, end, length) = (span.start as usize, span.end as usize, self.bytes.len());
        match span {
            Span::NULL => &[],
            _ if end <= length => &self.bytes[start..end],
            _ => &self.rewritten[start - length..end - length],
        }
    }

    /// Adds the next record's fields to `spans`. An unquoted field that is empty or reads `null` is NULL. Only a
    /// quote that is never closed leaves the position where it was.
    #[inline(always)]
    pub(super) fn record(&mut self, spans: &mut Vec<Span>, null: Option<&[u8]>) -> Result<(), &'static str> {
        let (bytes, &Dialect { quote, padded, .. }) = (self.bytes, self.dialect);
        let (mut start, mut result) = (self.position, Ok(()));
        loop {
            while padded && bytes.get(start) == Some(&b' ') {
                start += 1;
            }
            let quoted = match quote {
                Some(quote) if bytes.get(start) == Some(&quote) => Some(self.quoted(&mut start, quote)?),
                _ => None,
            };
            let (stop, last) = self.field_end();
            let mut end = stop;
            while last && end > start && bytes[end - 1] == b'\r' {
                end -= 1;
            }
            spans.push(match quoted {
                Some(_) if bytes[start..end].iter().any(|byte| *byte != b' ') => {
                    result = Err(TEXT_AFTER_QUOTE);
                    Span::NULL
                }
                Some(span) => span,
                None if start == end || null == Some(&bytes[start..end]) => Span::NULL,
                None => Span { start: start as u32, end: end as u32 },
            });
            if last {
                self.position = stop + self.end.len();
                if self.end != b"\n" {
                    self.pass_line_breaks();
                }
                return result;
            }
            start = stop + self.delimiter.len();
        }
    }

    /// People put each record on a line of its own, even where other text ends it.
    pub(super) fn pass_line_breaks(&mut self) {
        while !self.dialect.end.is_line_end() && matches!(self.bytes.get(self.position), Some(b'\n' | b'\r')) {
            self.position += 1;
        }
    }

    /// Goes on with the line after the one that has this position.
    pub(super) fn skip_line(&mut self, position: usize) {
        self.position =
            self.dialect.end.after(1, &self.bytes[position..]).map_or(self.bytes.len(), |length| position + length);
        self.seek(self.position);
    }

    /// Reads the quoted field at `position`, and moves past its closing quote.
    #[inline(always)]
    fn quoted(&mut self, position: &mut usize, quote: u8) -> Result<Span, &'static str> {
        let (first, rewritten) = (*position + 1, self.rewritten.len());
        let mut from = first;
        let close = loop {
            let next = from + memchr(quote, &self.bytes[from..]).ok_or(UNCLOSED_QUOTE)?;
            if self.bytes.get(next + 1) != Some(&quote) {
                break next;
            }
            self.rewritten.extend_from_slice(&self.bytes[from..=next]);
            from = next + 2;
        };
        *position = close + 1;
        self.seek(*position);
        if from == first {
            return Ok(Span { start: first as u32, end: close as u32 });
        }
        self.rewritten.extend_from_slice(&self.bytes[from..close]);
        Ok(Span { start: (self.bytes.len() + rewritten) as u32, end: (self.bytes.len() + self.rewritten.len()) as u32 })
    }

    /// Passes the next delimiter or line end, and gives its position, or that of the end of the bytes, and
    /// whether the record ends there.
    #[inline(always)]
    fn field_end(&mut self) -> (usize, bool) {
        loop {
            while self.marks == 0 {
                if self.block + BLOCK >= self.bytes.len() {
                    return (self.bytes.len(), true);
                }
                self.seek(self.block + BLOCK);
            }
            let mark = self.block + self.marks.trailing_zeros() as usize;
            self.marks &= self.marks - 1;
            if self.is_simple {
                return (mark, self.bytes[mark] == self.end[0]);
            }
            for (separator, is_last) in [(self.end, true), (self.delimiter, false)] {
                if self.bytes[mark..].starts_with(separator) {
                    self.seek(mark + separator.len());
                    return (mark, is_last);
                }
            }
        }
    }

    #[inline(always)]
    fn seek(&mut self, position: usize) {
        let (delimiter, line_end, rest) = (self.delimiter[0], self.end[0], &self.bytes[position..]);
        self.block = position;
        self.marks = match rest.first_chunk::<BLOCK>() {
            Some(block) => block.as_chunks::<16>().0.iter().rev().fold(0, |marks, lane| {
                let lane = u8x16::from(*lane);
                let hits = lane.simd_eq(u8x16::splat(delimiter)) | lane.simd_eq(u8x16::splat(line_end));
                marks << 16 | u64::from(hits.to_bitmask())
            }),
            None => {
                rest.iter().rev().fold(0, |marks, byte| marks << 1 | u64::from(*byte == delimiter || *byte == line_end))
            }
        };
    }
}
