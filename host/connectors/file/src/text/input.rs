//! A file's text as UTF-8, in pieces of whole records.

use std::io::{BufRead, BufReader, Read};

use eltra_connector::{Class, Error, Result};
use encoding_rs::Encoding;
use memchr::{memchr_iter, memmem, memrchr};

use super::{Charset, Packing};
use crate::folder::DataFile;

/// With its fields and its values, a chunk of this size stays in a core's cache.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;
/// Keeps a stray quote from pulling a whole file into memory.
pub(crate) const RECORD_BYTES: usize = 64 << 20;

pub(crate) struct Input {
    pub(crate) file: DataFile,
    reader: Box<dyn Read + Send>,
    pub(crate) charset: Charset,
    pub(crate) has_mark: bool,
    /// What has been read but not yet handed on, and the line that it starts on.
    pub(crate) buffer: Vec<u8>,
    pub(crate) line: u64,
    pub(crate) ended: bool,
}

impl Input {
    pub(crate) fn open(file: &DataFile, declared: Option<Charset>) -> Result<Self> {
        let unpacked = Packing::of(&file.name).0.unpack(file.open()?);
        let mut bytes = BufReader::new(unpacked.map_err(|error| file.unreadable(error))?);
        let start = bytes.fill_buf().map_err(|error| file.unreadable(error))?;
        let marked = Encoding::for_bom(start).map(|(encoding, _)| Charset::Standard(encoding));
        let charset = marked.or(declared).unwrap_or(Charset::UTF_8);
        let (reader, has_mark) = (charset.decoder(bytes), marked.is_some());
        Ok(Self { file: file.clone(), reader, charset, has_mark, buffer: Vec::new(), line: 1, ended: false })
    }

    /// Reads until the buffer has this length, or the file ends.
    pub(crate) fn fill(&mut self, length: usize) -> Result<()> {
        let missing = length.saturating_sub(self.buffer.len());
        if !self.ended && missing > 0 {
            self.buffer.reserve(missing);
            let count = self.reader.by_ref().take(missing as u64).read_to_end(&mut self.buffer);
            self.ended = count.map_err(|error| self.file.unreadable(error))? < missing;
            // Old DOS programs mark the end of a file with Ctrl-Z.
            if self.ended && (self.buffer.ends_with(b"\n\x1a") || self.buffer == b"\x1a") {
                self.buffer.pop();
            }
        }
        Ok(())
    }

    /// Reads more and more, from `length` on, until `look` finds what it needs in the buffer, as it must at the end.
    pub(crate) fn until<T>(
        &mut self,
        mut length: usize,
        mut look: impl FnMut(&Self) -> Result<Option<T>>,
    ) -> Result<T> {
        loop {
            self.fill(length)?;
            match look(self)? {
                Some(found) => return Ok(found),
                None if self.ended || self.buffer.len() >= RECORD_BYTES => {
                    return Err(too_long().at(self.file.place(self.line)));
                }
                None => length = (self.buffer.len() * 2).min(RECORD_BYTES),
            }
        }
    }

    /// The next whole records, and their first line. `last_end` finds where the last of those in some bytes ends.
    pub(crate) fn records(
        &mut self,
        length: usize,
        separator: &Separator,
        last_end: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<(Vec<u8>, u64)>> {
        let end = self
            .until(length, |input| Ok(if input.ended { Some(input.buffer.len()) } else { last_end(&input.buffer) }))?;
        let first_line = self.line;
        Ok(Some((self.take(end, separator), first_line)).filter(|(bytes, _)| !bytes.is_empty()))
    }

    pub(crate) fn take(&mut self, length: usize, separator: &Separator) -> Vec<u8> {
        let mut rest = Vec::with_capacity(CHUNK_BYTES);
        rest.extend(self.buffer.drain(length..));
        self.line += separator.count(&self.buffer);
        std::mem::replace(&mut self.buffer, rest)
    }
}

pub(crate) fn too_long() -> Error {
    Error::new(Class::Resource, format!("a record is longer than the limit of {} MiB", RECORD_BYTES >> 20))
}

/// What ends a record.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Separator(pub(crate) String);

impl Separator {
    pub(crate) fn line_feed() -> Self {
        Self("\n".into())
    }

    /// The declared one, or else that of the first line: a line feed, with any carriage return before it, or a carriage
    /// return alone.
    pub(crate) fn of(declared: Option<&str>, sample: &[u8]) -> Self {
        let mut in_quotes = false;
        let unquoted = sample.iter().take(CHUNK_BYTES).position(|byte| {
            in_quotes ^= *byte == b'"';
            !in_quotes && matches!(byte, b'\n' | b'\r')
        });
        let line_end = || match &sample[unquoted.or(memchr::memchr2(b'\n', b'\r', sample)).unwrap_or(0)..] {
            [b'\r', next, ..] if !matches!(next, b'\n' | b'\r') => "\r",
            [b'\r', ..] if !sample.contains(&b'\n') => "\r",
            _ => "\n",
        };
        Self(declared.map_or_else(line_end, |declared| if declared == "\r\n" { "\n" } else { declared }).into())
    }

    /// As a writer that adds to the file is to spell it.
    pub(crate) fn as_in(&self, sample: &[u8]) -> &str {
        let has_return = self.0 == "\n" && self.find(sample).is_some_and(|end| sample[..end].ends_with(b"\r"));
        if has_return { "\r\n" } else { &self.0 }
    }

    pub(crate) fn is_line_end(&self) -> bool {
        self.0.ends_with(['\n', '\r'])
    }

    #[inline]
    pub(crate) fn find(&self, bytes: &[u8]) -> Option<usize> {
        match self.0.as_bytes() {
            [byte] => memchr::memchr(*byte, bytes),
            several => memmem::find(bytes, several),
        }
    }

    #[inline]
    pub(crate) fn count(&self, bytes: &[u8]) -> u64 {
        match self.0.as_bytes() {
            [byte] => memchr_iter(*byte, bytes).count() as u64,
            several => memmem::find_iter(bytes, several).count() as u64,
        }
    }

    /// The position after the last one.
    pub(crate) fn last_end(&self, bytes: &[u8]) -> Option<usize> {
        let last = match self.0.as_bytes() {
            [byte] => memrchr(*byte, bytes),
            // From the end, a search could take the wrong two of `~~~`.
            several => memmem::find_iter(bytes, several).last(),
        };
        last.map(|start| start + self.0.len())
    }

    /// The length of the first records, if there are so many.
    pub(crate) fn after(&self, records: usize, bytes: &[u8]) -> Option<usize> {
        (0..records).try_fold(0, |start, _| Some(start + self.find(&bytes[start..])? + self.0.len()))
    }
}
