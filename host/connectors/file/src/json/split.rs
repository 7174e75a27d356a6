//! Finds the records of a file: its lines, or the items of a document's list.

use std::ops::Range;

use eltra_connector::{Error, Result};
use serde::de::IgnoredAny;

use super::walk::{invalid_json, unescaped};
use crate::folder::DataFile;
use crate::format::{extension, malformed};
use crate::read::{Next, piped};
use crate::table::FileTable;
use crate::text::{CHUNK_BYTES, Charset, Input, RECORD_BYTES, Separator, too_long};

pub(super) struct Piece {
    pub(super) bytes: Vec<u8>,
    pub(super) charset: Charset,
    first_line: u64,
    /// Each with the count of steps that led to it. `None` if each line is a record.
    found: Option<Vec<(Range<usize>, usize)>>,
}

impl Piece {
    /// Where each is in the piece's `bytes`, its line, and the count of steps that led to it.
    pub(super) fn records(&self, bytes: &[u8]) -> Vec<(Range<usize>, u64, usize)> {
        let (mut start, mut line) = (0, self.first_line);
        let Some(found) = &self.found else {
            let ends = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]).zip(line..);
            let lines = ends.map(|(end, line)| (std::mem::replace(&mut start, end + 1)..end, line, 0));
            return lines.filter(|(range, ..)| !bytes[range.clone()].trim_ascii().is_empty()).collect();
        };
        let numbered = found.iter().map(|(range, passed)| {
            line += memchr::memchr_iter(b'\n', &bytes[std::mem::replace(&mut start, range.start)..range.start]).count()
                as u64;
            (range.clone(), line, *passed)
        });
        numbered.collect()
    }
}

/// By the file's name, or else by a whole object on the first line of its `sample`.
pub(super) fn is_lines(name: &str, sample: &[u8]) -> bool {
    let first = sample.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
    match first {
        [b'[', ..] => false,
        _ => {
            matches!(&*extension(name), "jsonl" | "ndjson")
                || first.is_empty()
                || serde_json::from_slice::<IgnoredAny>(first).is_ok()
        }
    }
}

/// A document is cut no deeper than the `steps` lead.
pub(super) fn pieces(table: &FileTable, file: &DataFile, steps: &[String]) -> Result<Next<Piece>> {
    let mut input = Input::open(file, table.options.encoding)?;
    input.fill(CHUNK_BYTES)?;
    let (start, end) = (input.buffer.trim_ascii(), Separator::line_feed());
    // One line alone may as well be a document.
    if is_lines(&file.name, start) && (start.contains(&b'\n') || extension(&file.name) != "json") {
        return Ok(Box::new(move || {
            let (chunk, charset) = (input.records(CHUNK_BYTES, &end, |bytes| end.last_end(bytes))?, input.charset);
            Ok(chunk.map(|(bytes, first_line)| Piece { bytes, charset, first_line, found: None }))
        }));
    }
    let steps = steps.to_vec();
    Ok(piped(move |emit| {
        let mut document = Document { input, at: 0, found: Vec::new(), steps: &steps, emit };
        while document.peek()?.is_some() {
            document.enter(0)?;
        }
        document.hand_on()
    }))
}

struct Document<'a> {
    input: Input,
    /// In the input's buffer.
    at: usize,
    found: Vec<(Range<usize>, usize)>,
    steps: &'a [String],
    emit: &'a mut dyn FnMut(Piece) -> Result<()>,
}

impl Document<'_> {
    /// Passes the value that so many steps have led to.
    fn enter(&mut self, passed: usize) -> Result<()> {
        match (self.peek()?, self.steps.get(passed)) {
            (Some(b'['), _) => self.items(b']', |document| document.record(passed)),
            (Some(b'n'), _) if passed > 0 => self.value().map(drop),
            (Some(b'{'), Some(step)) => {
                let mut names = Vec::new();
                self.items(b'}', |document| {
                    let name = document.value()?;
                    let name = unescaped(&String::from_utf8_lossy(&document.input.buffer[name]))
                        .map_err(|error| document.here(error))?;
                    document.expect(b":")?;
                    let entered = if name.eq_ignore_ascii_case(step) {
                        document.enter(passed + 1)
                    } else {
                        document.value().map(drop)
                    };
                    names.extend((names.len() < 20 || name.eq_ignore_ascii_case(step)).then_some(name));
                    entered
                })?;
                let lacks = || {
                    malformed(format!(
                        "the `path` leads to `{step}`, but the object there has only: {}",
                        names.join(", ")
                    ))
                };
                if names.iter().any(|name| name.eq_ignore_ascii_case(step)) { Ok(()) } else { Err(self.here(lacks())) }
            }
            _ => self.record(passed),
        }
    }

    fn items(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.at += 1;
        if self.peek()? == Some(close) {
            return self.expect(&[close]).map(drop);
        }
        loop {
            item(self)?;
            if self.expect(&[b',', close])? == close {
                return Ok(());
            }
        }
    }

    fn record(&mut self, passed: usize) -> Result<()> {
        let range = self.value()?;
        self.found.push((range, passed));
        Ok(())
    }

    /// Passes one value, which stays in the buffer until the next call.
    fn value(&mut self) -> Result<Range<usize>> {
        self.peek()?;
        loop {
            let rest = &self.input.buffer[self.at..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
            match values.next() {
                // A number at the end of the buffer may go on.
                Some(Ok(_)) if values.byte_offset() < rest.len() || self.input.ended => {
                    self.at += values.byte_offset();
                    return Ok(self.at - values.byte_offset()..self.at);
                }
                Some(Err(error))
                    if self.input.ended
                        || !(error.is_eof() || rest.last().is_some_and(|last| b"+-.eE".contains(last))) =>
                {
                    return Err(invalid_json(&error).at(self.input.file.place(self.line() + error.line() as u64 - 1)));
                }
                None if self.input.ended => return Err(self.here(malformed("the file ends where a value should be"))),
                _ if rest.len() >= RECORD_BYTES => {
                    return Err(
                        self.here(too_long().with_fix("if the rows are a list within it, set `path` in a model"))
                    );
                }
                _ => self.input.fill(self.at + (rest.len() * 2).clamp(CHUNK_BYTES, RECORD_BYTES))?,
            }
        }
    }

    fn expect(&mut self, any: &[u8]) -> Result<u8> {
        let found = self.peek()?.filter(|byte| any.contains(byte));
        let wanted = || any.iter().map(|byte| format!("`{}`", char::from(*byte))).collect::<Vec<_>>().join(" or ");
        let found =
            found.ok_or_else(|| self.here(malformed(format!("this is not valid JSON: expected {}", wanted()))))?;
        self.at += 1;
        Ok(found)
    }

    /// The next byte that is no space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            if self.at >= CHUNK_BYTES {
                self.hand_on()?;
            }
            match self.input.buffer.get(self.at) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                None if !self.input.ended => self.input.fill(self.at + CHUNK_BYTES)?,
                next => return Ok(next.copied()),
            }
        }
    }

    fn hand_on(&mut self) -> Result<()> {
        let (first_line, charset, found) = (self.input.line, self.input.charset, Some(std::mem::take(&mut self.found)));
        let bytes = self.input.take(std::mem::take(&mut self.at), &Separator::line_feed());
        (self.emit)(Piece { bytes, charset, first_line, found })
    }

    fn line(&self) -> u64 {
        self.input.line + Separator::line_feed().count(&self.input.buffer[..self.at])
    }

    fn here(&self, error: Error) -> Error {
        error.at(self.input.file.place(self.line()))
    }
}
