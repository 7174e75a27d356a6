//! Delimited text: CSV and its kin.
//!
//! A quote opens a field only at the field's start, so `5" pipe` is plain text. That is why chunks cannot be cut by
//! counting quotes: [`split`] follows them in one quick pass, and the chunks are then tokenized in parallel.

mod chunk;
mod layout;
mod split;
mod tokenize;
mod write;

use std::sync::Arc;

use eltra_connector::Result;

use self::chunk::Shape;
pub(crate) use self::layout::Layout;
pub(crate) use self::write::{encoder, is_usual};
use crate::folder::DataFile;
use crate::format::Survey;
use crate::options::set_option;
use crate::read::{Parse, Reader};
use crate::table::FileTable;
use crate::text::{CHUNK_BYTES, Input, Separator};

#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    pub(crate) delimiter: String,
    quote: Option<u8>,
    end: Separator,
    /// Whether the spaces after a delimiter belong to it, as in `a, b, c`.
    padded: bool,
}

/// The input is still at the file's start.
pub(crate) fn sniff(table: &FileTable, file: &DataFile, sample_bytes: usize) -> Result<(Input, Layout)> {
    let mut input = Input::open(file, table.options.encoding)?;
    let layout = input.until(sample_bytes, |input| Layout::sniff(&input.buffer, input.ended, table))?;
    Ok((input, layout))
}

pub(crate) fn survey(table: &FileTable) -> Result<Survey> {
    let (input, layout) = sniff(table, &table.files[0], CHUNK_BYTES)?;
    let (Dialect { delimiter, end, .. }, above) = (&layout.dialect, &input.buffer[..layout.data_start]);
    let mut survey = Survey::of_names(layout.names.clone());
    set_option(&mut survey.facts, "delimiter", delimiter.replace('\t', "\\t"));
    // Lines are counted before quotes are looked at, so a name with a line break in it cannot be told by its number.
    if !layout.names.iter().any(|name| name.contains(&end.0)) {
        let unended = layout.has_header
            && !above.trim_ascii_end().ends_with(end.0.as_bytes())
            && !above.ends_with(end.0.as_bytes());
        let lines = end.count(above) + u64::from(unended);
        set_option(&mut survey.facts, "header", if layout.has_header { lines } else { 0 });
    }
    Ok(survey)
}

pub(crate) fn open(table: &FileTable, file: &DataFile) -> Result<Reader> {
    open_in_chunks(table, file, CHUNK_BYTES)
}

fn open_in_chunks(table: &FileTable, file: &DataFile, chunk_bytes: usize) -> Result<Reader> {
    let (mut input, layout) = sniff(table, file, chunk_bytes)?;
    input.take(layout.data_start, &layout.dialect.end);
    let shape = Arc::new(Shape::new(table, &input, layout)?);
    Ok(Box::new(move || {
        let dialect = &shape.layout.dialect;
        let chunk = input.records(chunk_bytes, &dialect.end, |bytes| split::last_record_end(bytes, dialect));
        let chunk = chunk.map_err(|error| match error.place == Some(input.file.place(input.line)) {
            true => error.with_fix("look for a quote that is never closed"),
            false => error,
        })?;
        let shape = shape.clone();
        Ok(chunk.map(|(bytes, first_line)| Box::new(move || shape.parse(bytes, first_line)) as Parse))
    }))
}

#[cfg(test)]
mod tests;
