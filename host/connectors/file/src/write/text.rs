//! Writes the formats that are text: encodes, packs, and carries over what is appended to.

use std::io::Write;
use std::sync::Arc;

use eltra_connector::{Result, Rows};

use super::{Numbered, Output, Writing};
use crate::format::malformed;
use crate::read::{Next, Scan, threads, undecodable};
use crate::text::{CHUNK_BYTES, Charset, Input, Packing, Separator};

/// Of the text that is appended to, this much is held back until its end is known.
const TAIL_BYTES: usize = 16 << 10;

type EncodeRow = Box<dyn Fn(&Rows, usize, &mut Vec<u8>) -> Result<()> + Send + Sync>;

/// A format's part of the work. It makes UTF-8.
pub(crate) struct Encoder {
    /// Before the rows of a new file.
    head: Vec<u8>,
    record_end: String,
    /// After all rows. A file that is appended to must end with these, spaces aside.
    pub(crate) closing: Vec<String>,
    row: EncodeRow,
}

impl Encoder {
    pub(crate) fn new(
        head: Vec<u8>,
        record_end: String,
        row: impl Fn(&Rows, usize, &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { head, record_end, closing: Vec::new(), row: Box::new(row) }
    }

    pub(super) fn write(self, writing: Writing, batches: Next<Numbered>, output: &mut Output) -> Result<()> {
        let Writing { name, table, given, old, .. } = writing;
        let (charset, packing) = (table.options.encoding.unwrap_or(Charset::UTF_8), Packing::of(&name).0);
        let pack = move |text: Vec<u8>| {
            let unlike = || malformed(format!("some of the text cannot be written in {}", charset.name()));
            let bytes = if charset == Charset::UTF_8 {
                Some(text)
            } else {
                str::from_utf8(&text).ok().and_then(|text| charset.encode(text))
            };
            packing.pack(bytes.ok_or_else(unlike)?).map_err(malformed)
        };
        let mut put = |bytes: Vec<u8>| output.write_all(&bytes).map_err(|error| output.failed(error));
        let mark = if old.as_ref().map_or(charset.is_utf16(), |old| old.has_mark) { "\u{feff}" } else { "" };
        match old {
            Some(old) => self.carry_over(old, mark, |text| put(pack(text)?))?,
            None => put(pack([mark.as_bytes(), &self.head].concat())?)?,
        }
        let encoder = Arc::new(self);
        let shared = encoder.clone();
        let mut pieces = Scan::start(threads(), batches, move |batch: Numbered| {
            if let Some(records) = batch.0.as_native() {
                return pack(records.to_vec());
            }
            let (rows, mut text) = (super::rows(&batch, &given)?, Vec::with_capacity(batch.0.bytes() * 2));
            (0..rows.len()).try_for_each(|row| {
                (shared.row)(&rows, row, &mut text).map_err(|error| error.in_row(batch.1 + row as u64))
            })?;
            pack(text)
        });
        while let Some(piece) = pieces.wait()? {
            put(piece)?;
        }
        encoder.closing.iter().try_for_each(|closing| put(pack([closing.as_str(), "\n"].concat().into())?))
    }

    fn carry_over(&self, mut old: Input, mark: &str, mut put: impl FnMut(Vec<u8>) -> Result<()>) -> Result<()> {
        let (shown, is_transcoded) = (old.file.shown.clone(), old.charset != Charset::UTF_8);
        let mut put = |text: Vec<u8>| match str::from_utf8(&text) {
            Ok(valid) if !(is_transcoded && valid.contains(char::REPLACEMENT_CHARACTER)) => put(text),
            _ => Err(undecodable().at(&shown)),
        };
        put(mark.into())?;
        while !old.ended {
            old.fill(CHUNK_BYTES * 4)?;
            let end = old.buffer.len().saturating_sub(TAIL_BYTES);
            let end =
                (0..=end).rev().find(|at| old.buffer.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80)).unwrap_or(0);
            put(old.take(end, &Separator::line_feed()))?;
        }
        let whole = str::from_utf8(&old.buffer).map_err(|_| undecodable().at(&old.file.shown))?;
        let tail = self.closing.iter().rev().try_fold(whole, |tail, closing| {
            let unlike =
                || malformed(format!("it does not end with `{closing}`, so no row can be added")).at(&old.file.shown);
            tail.trim_end().strip_suffix(closing).ok_or_else(unlike)
        })?;
        let end = self.record_end.trim_start_matches('\r');
        let tail = if end.ends_with(['\n', '\r']) || self.record_end == "\r" {
            tail
        } else {
            tail.trim_end_matches(['\n', '\r'])
        };
        let is_ended = tail.ends_with(if end.is_empty() { &self.record_end } else { end }) || tail.is_empty();
        put([tail, if is_ended { "" } else { &self.record_end }].concat().into())
    }
}
