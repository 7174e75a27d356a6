//! Cuts a file into chunks of whole records.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use eltra_connector::{Class, Error, Result};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::{memchr_iter, memrchr};

use super::chunk::{Chunk, Source};
use super::{Dialect, Layout};
use crate::fields::count_lines;
use crate::folder::DataFile;
use crate::table::FileTable;

/// With its fields and its values, a chunk of this size stays in a core's cache.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;
/// Keeps a stray quote from pulling a whole file into memory.
const RECORD_BYTES: usize = 64 << 20;

pub(crate) struct Splitter {
    input: Input,
    source: Arc<Source>,
    line: u64,
    chunk_bytes: usize,
}

impl Splitter {
    pub(crate) fn open(table: &FileTable, file: &DataFile) -> Result<Self> {
        Self::open_in_chunks(table, file, CHUNK_BYTES)
    }

    pub(super) fn open_in_chunks(table: &FileTable, file: &DataFile, chunk_bytes: usize) -> Result<Self> {
        let mut input = Input::open(file, table.options.encoding).map_err(|error| file.unreadable(error))?;
        let in_file = |error: Error| error.at(&file.shown);
        let mut sample = chunk_bytes;
        let layout = loop {
            input.fill(sample).map_err(|error| file.unreadable(error))?;
            match Layout::sniff(&input.buffer, input.ended, table).map_err(in_file)? {
                Some(layout) => break layout,
                None if sample >= RECORD_BYTES => return Err(in_file(too_long())),
                None => sample *= 4,
            }
        };
        let line = 1 + count_lines(&input.buffer[..layout.data_start], layout.dialect.line_end);
        input.buffer.drain(..layout.data_start);
        let source = Source {
            file: file.clone(),
            fields: table.fields_in(&layout).map_err(in_file)?,
            layout,
            null: table.options.null.clone(),
            keeps_empty_rows: table.modelled,
            transcoded: input.transcoded,
        };
        Ok(Self { input, source: Arc::new(source), line, chunk_bytes })
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.source.layout
    }

    pub(crate) fn next(&mut self) -> Result<Option<Chunk>> {
        let (input, Source { file, layout, .. }) = (&mut self.input, &*self.source);
        let mut wanted = self.chunk_bytes;
        let end = loop {
            input.fill(wanted).map_err(|error| file.unreadable(error))?;
            match last_record_end(&input.buffer, &layout.dialect) {
                _ if input.ended => break input.buffer.len(),
                Some(end) => break end,
                None if input.buffer.len() >= RECORD_BYTES => return Err(too_long().at(file.place(self.line))),
                None => wanted = (input.buffer.len() * 2).min(RECORD_BYTES),
            }
        };
        let mut rest = Vec::with_capacity(self.chunk_bytes);
        rest.extend(input.buffer.drain(end..));
        let (bytes, first_line) = (std::mem::replace(&mut input.buffer, rest), self.line);
        self.line += count_lines(&bytes, layout.dialect.line_end);
        Ok((!bytes.is_empty()).then(|| Chunk { bytes, first_line, source: self.source.clone() }))
    }
}

fn too_long() -> Error {
    let error = Error::new(Class::Resource, format!("a record is longer than {} MiB", RECORD_BYTES >> 20));
    error.with_fix("look for a quote that is never closed")
}

/// The position after the last line end that is not inside quotes. `bytes` starts with a record.
fn last_record_end(bytes: &[u8], dialect: &Dialect) -> Option<usize> {
    let mut end = memrchr(dialect.line_end, bytes)?;
    for field in dialect.quote.map(|quote| quoted_fields(bytes, quote, dialect)).unwrap_or_default().iter().rev() {
        if field.contains(&end) {
            end = memrchr(dialect.line_end, &bytes[..field.start])?;
        }
    }
    Some(end + 1)
}

fn quoted_fields(bytes: &[u8], quote: u8, dialect: &Dialect) -> Vec<Range<usize>> {
    let (mut fields, mut quotes) = (Vec::new(), memchr_iter(quote, bytes));
    while let Some(open) = quotes.next() {
        let mut before = &bytes[..open];
        while let ([rest @ .., b' '], true) = (before, dialect.padded) {
            before = rest;
        }
        let starts_field = match (before.last(), dialect.delimiter.as_bytes()) {
            (None, _) => true,
            (Some(last), [delimiter]) => last == delimiter || *last == dialect.line_end,
            (Some(last), delimiter) => before.ends_with(delimiter) || *last == dialect.line_end,
        };
        if starts_field {
            let close = loop {
                match quotes.next() {
                    Some(doubled) if bytes.get(doubled + 1) == Some(&quote) => drop(quotes.next()),
                    close => break close.unwrap_or(bytes.len()),
                }
            };
            fields.push(open..close);
        }
    }
    fields
}

/// A file's text as UTF-8, and what has been read of it but not yet handed on.
struct Input {
    reader: DecodeReaderBytes<BufReader<File>, Vec<u8>>,
    transcoded: bool,
    buffer: Vec<u8>,
    ended: bool,
}

impl Input {
    fn open(file: &DataFile, declared: Option<&'static Encoding>) -> std::io::Result<Self> {
        let mut bytes = BufReader::new(File::open(&file.path)?);
        let marked = Encoding::for_bom(bytes.fill_buf()?).map(|(encoding, _)| encoding);
        let encoding = marked.or(declared).filter(|encoding| *encoding != UTF_8);
        let reader =
            DecodeReaderBytesBuilder::new().encoding(encoding).utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self { reader, transcoded: encoding.is_some(), buffer: Vec::new(), ended: false })
    }

    fn fill(&mut self, length: usize) -> std::io::Result<()> {
        let missing = length.saturating_sub(self.buffer.len());
        if !self.ended && missing > 0 {
            self.buffer.reserve(missing);
            self.ended = self.reader.by_ref().take(missing as u64).read_to_end(&mut self.buffer)? < missing;
            // Old DOS programs mark the end of a file with Ctrl-Z.
            if self.ended && self.buffer.ends_with(b"\n\x1a") {
                self.buffer.pop();
            }
        }
        Ok(())
    }
}
