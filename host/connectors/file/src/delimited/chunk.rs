//! Whole records of one file, and their fields.

use std::sync::Arc;

use eltra_connector::{Class, Error, Result};

use super::Layout;
use super::tokenize::Tokenizer;
use crate::fields::{Fields, count_lines};
use crate::folder::DataFile;

pub(crate) struct Chunk {
    pub(crate) bytes: Vec<u8>,
    pub(super) first_line: u64,
    pub(crate) source: Arc<Source>,
}

/// What the chunks of one file share.
pub(crate) struct Source {
    pub(crate) file: DataFile,
    pub(crate) layout: Layout,
    /// For each of the table's columns, its place in this file's records.
    pub(crate) fields: Vec<usize>,
    pub(super) null: Option<String>,
    pub(super) keeps_empty_rows: bool,
    pub(super) transcoded: bool,
}

impl Chunk {
    pub(crate) fn fields(&self) -> Result<Fields<'_>> {
        let Source { layout, null, keeps_empty_rows, .. } = &*self.source;
        let (text, width, null) = (self.text()?, layout.names.len(), null.as_ref().map(String::as_bytes));
        let mut tokenizer = Tokenizer::new(&self.bytes, &layout.dialect);
        let (mut spans, mut starts, mut filtered) = (Vec::with_capacity(text.len() / 6), Vec::new(), 0);
        while !tokenizer.is_done() {
            let (start, first) = (tokenizer.position, spans.len());
            let quoting = |why| {
                self.fault(start, why).with_fix("double each quote in a quoted field, or set `quote = ''` in a model")
            };
            tokenizer.record(&mut spans, null).map_err(quoting)?;
            let record = &spans[first..];
            let line = &self.bytes[start..tokenizer.position.min(text.len())];
            let is_empty = || {
                line.iter().all(|byte| byte.is_ascii_whitespace() || layout.dialect.delimiter.as_bytes().contains(byte))
            };
            let complete = record.len() == width
                || (record.len() == width + layout.spare
                    && record[width..].iter().all(|span| tokenizer.text(*span).is_empty()));
            if !(complete && *keeps_empty_rows) && is_empty() {
                filtered += 1;
                spans.truncate(first);
            } else if complete {
                starts.push(start as u32);
                spans.truncate(first + width);
            } else {
                let fields = |count| if count == 1 { "1 field".into() } else { format!("{count} fields") };
                let (found, delimiter) = (fields(record.len()), layout.dialect.delimiter.escape_debug());
                let error = self.fault(start, &format!("the record has {found}, where {width} were expected"));
                return Err(error.with_fix(format!(
                    "quote each field that holds `{delimiter}`, or set `delimiter` and `header` in a model"
                )));
            }
        }
        let rewritten = String::from_utf8(tokenizer.rewritten).expect("only quotes were dropped from valid text");
        let line_end = layout.dialect.line_end;
        Ok(Fields { text, rewritten, spans, width, starts, filtered, first_line: self.first_line, line_end })
    }

    fn text(&self) -> Result<&str> {
        let text =
            simdutf8::compat::from_utf8(&self.bytes).map_err(|error| not_utf8().at(self.place(error.valid_up_to())))?;
        // The decoder puts this character where it cannot read a byte.
        match self.source.transcoded.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten() {
            Some(position) => Err(self.fault(position, "the text is not valid in the file's encoding")),
            None => Ok(text),
        }
    }

    fn fault(&self, position: usize, message: &str) -> Error {
        Error::new(Class::Value, message).at(self.place(position))
    }

    fn place(&self, position: usize) -> String {
        self.source
            .file
            .place(self.first_line + count_lines(&self.bytes[..position], self.source.layout.dialect.line_end))
    }
}

pub(super) fn not_utf8() -> Error {
    Error::new(Class::Value, "the text is not UTF-8")
        .with_fix("save the file as UTF-8, or give its model an `encoding`, such as 'windows-1252'")
}
