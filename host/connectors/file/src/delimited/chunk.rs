//! Finds the records and the fields of one chunk.

use std::sync::Arc;

use eltra_connector::{Error, Result};

use super::Layout;
use super::tokenize::{Tokenizer, UNCLOSED_QUOTE};
use crate::codes::RecordCodes;
use crate::folder::DataFile;
use crate::format::malformed;
use crate::read::{Records, Span};
use crate::spelling::Mark;
use crate::table::FileTable;
use crate::text::{Charset, Input};

/// What the chunks of one file share.
pub(super) struct Shape {
    pub(super) layout: Layout,
    file: DataFile,
    charset: Charset,
    fields: Arc<[usize]>,
    codes: Option<RecordCodes>,
    null: Option<String>,
    keeps_empty_rows: bool,
}

impl Shape {
    pub(super) fn new(table: &FileTable, input: &Input, layout: Layout) -> Result<Self> {
        Ok(Self {
            fields: table.fields_in(&layout.names, layout.has_header)?,
            layout,
            file: input.file.clone(),
            charset: input.charset,
            codes: RecordCodes::of(&table.columns)?,
            null: table.options.null.clone(),
            keeps_empty_rows: table.modelled,
        })
    }

    pub(super) fn parse(&self, bytes: Vec<u8>, mut next_line: u64) -> Result<Records> {
        let Layout { dialect, names, spare, .. } = &self.layout;
        let (width, null) = (names.len(), self.null.as_ref().map(String::as_bytes));
        let mut records = Records::of_text(bytes, self.charset, width);
        let (text, mut spans, mut faults) = (std::mem::take(&mut records.text), Vec::new(), Vec::new());
        let mut tokenizer = Tokenizer::new(text.as_bytes(), dialect);
        spans.reserve(text.len() / 6);
        tokenizer.pass_line_breaks();
        while !tokenizer.is_done() {
            let (start, first, line) = (tokenizer.position, spans.len(), next_line);
            let quoting = tokenizer.record(&mut spans, null);
            let whole = &text
                [start..if quoting == Err(UNCLOSED_QUOTE) { text.len() } else { tokenizer.position.min(text.len()) }];
            let raw = self.without_end(whole);
            next_line += dialect.end.count(whole.as_bytes());
            let (record, span) = (&spans[first..], Span::of(start..start + raw.len()));
            let is_empty =
                || raw.bytes().all(|byte| byte.is_ascii_whitespace() || dialect.delimiter.as_bytes().contains(&byte));
            let is_other = |codes: &RecordCodes| {
                !record.get(codes.position).is_some_and(|code| codes.admits(tokenizer.text(*code)))
            };
            let complete = record.len() == width
                || (record.len() == width + spare
                    && record[width..].iter().all(|span| tokenizer.text(*span).is_empty()));
            if let Err(why) = quoting {
                let error =
                    malformed(why).with_fix("double each quote in a quoted field, or set `quote = ''` in a model");
                // A stray quote has run on into other records, and there is no telling where those start.
                if dialect.end.find(raw.as_bytes()).is_some() {
                    return Err(error.at(self.file.place(line)));
                }
                tokenizer.skip_line(start);
                faults.push((line, span, error));
            } else if self.codes.as_ref().is_some_and(is_other) || (!(complete && self.keeps_empty_rows) && is_empty())
            {
                records.filtered += 1;
            } else if complete {
                records.end_record(line, span);
            } else {
                faults.push((line, span, self.miscounted(record.len())));
            }
            spans.truncate(records.len() * width);
        }
        let rewritten = String::from_utf8(tokenizer.rewritten).expect("only quotes were dropped from valid text");
        (records.text, records.spans) = (text, spans);
        (records.fields, records.usual_mark) = (Some(self.fields.clone()), Mark::usual_with(&dialect.delimiter));
        records.rejects = faults.into_iter().map(|(line, span, error)| records.reject(line, span, error)).collect();
        Ok(records.finish(&rewritten))
    }

    #[inline(always)]
    fn without_end<'a>(&self, record: &'a str) -> &'a str {
        let end = &self.layout.dialect.end;
        let record = if end.is_line_end() { record } else { record.trim_end_matches(['\n', '\r']) };
        match end.0.as_bytes() {
            [byte] => record.strip_suffix(char::from(*byte)),
            _ => record.strip_suffix(&end.0),
        }
        .unwrap_or(record)
    }

    fn miscounted(&self, found: usize) -> Error {
        let (width, delimiter) = (self.layout.names.len(), self.layout.dialect.delimiter.escape_debug());
        let found = if found == 1 { "1 field".into() } else { format!("{found} fields") };
        malformed(format!("the record has {found}, where {width} were expected"))
            .with_fix(format!("quote each field that holds `{delimiter}`, or set `delimiter` and `header` in a model"))
    }
}
