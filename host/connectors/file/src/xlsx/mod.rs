//! Excel's workbooks. A table is one sheet, under a header that is found as in delimited text.

mod book;
mod write;

use std::sync::Arc;

use eltra_connector::{Cell, Result};

use self::book::{Book, Content};
pub(crate) use self::write::{refuse_other_sheets, write};
use crate::folder::DataFile;
use crate::format::{Survey, malformed};
use crate::header::{self, Record, SAMPLE_RECORDS};
use crate::options::set_option;
use crate::read::{Kind, Reader, Records, Span, parsed, piped};
use crate::table::FileTable;
use crate::text::{RECORD_BYTES, too_long};

/// With several sheets and none chosen, it has no columns.
pub(crate) fn survey(table: &FileTable) -> Result<Survey> {
    let mut book = Book::open(&table.files[0])?;
    let Some(sheet) = book.choose(table)? else {
        let mut survey = Survey::default();
        book.filled_sheets()?.iter().for_each(|sheet| survey.add_part(sheet, "sheet", sheet));
        return Ok(survey);
    };
    let layout = Layout::sniff(&mut book, &sheet, table)?;
    let mut survey = Survey::of_names(layout.names);
    set_option(&mut survey.facts, "sheet", sheet);
    set_option(&mut survey.facts, "header", layout.header);
    Ok(survey)
}

pub(crate) fn open(table: &Arc<FileTable>, file: &DataFile) -> Result<Reader> {
    let (mut book, table) = (Book::open(file)?, table.clone());
    let sheet = book.choose_one(&table)?;
    let layout = Layout::sniff(&mut book, &sheet, &table)?;
    let fields = table.fields_in(&layout.names, layout.header > 0)?;
    Ok(piped(move |emit| {
        let (mut records, mut faults, mut text) = (Records::new(layout.names.len()), Vec::new(), Vec::new());
        let mut hand_on = |records: &mut Records, faults: &mut Vec<_>| {
            let mut full = std::mem::replace(records, Records::new(layout.names.len()));
            full.reject_rows(std::mem::take(faults));
            full.fields = Some(fields.clone());
            emit(parsed(full))
        };
        book.each_cell(&sheet, |line, column, content| {
            let kind = spell(content, &mut text);
            if line <= layout.header {
                return Ok(true);
            }
            if records.origins.last().is_none_or(|last| last.line != line) {
                if records.is_full() {
                    hand_on(&mut records, &mut faults)?;
                }
                records.end_record(line, Span::NULL);
                records.spans.resize(records.len() * records.width, Span::NULL);
                records.kinds.resize(records.len() * records.width, Kind::Bare);
            }
            if records.text.len() > RECORD_BYTES {
                return Err(too_long());
            }
            let (text, row) = (String::from_utf8_lossy(&text), records.len() - 1);
            match column.checked_sub(layout.first_column).filter(|field| *field < records.width) {
                Some(_) if table.options.null.as_deref() == Some(&text) => {}
                Some(field) => {
                    let place = row * records.width + field;
                    (records.spans[place], records.kinds[place]) = (records.keep(&text), kind);
                }
                None if text.trim().is_empty() => {}
                None => {
                    let error =
                        malformed(format!("the cell {}{line} is under no column's name", write::letters(column)));
                    faults.push((row, error.with_fix("give its column a name in the header, or clear the cell")));
                }
            }
            Ok(true)
        })?;
        hand_on(&mut records, &mut faults)
    }))
}

/// Leaves the content's text in `text`.
fn spell(content: Content<'_>, text: &mut Vec<u8>) -> Kind {
    text.clear();
    content.value.spell(text);
    match content.value {
        _ if content.is_error => Kind::Error,
        // People type numbers as text.
        Cell::Text(_) => Kind::Bare,
        _ => Kind::Literal,
    }
}

struct Layout {
    names: Vec<String>,
    /// The row of the names, or 0.
    header: u64,
    /// From 0.
    first_column: usize,
}

impl Layout {
    fn sniff(book: &mut Book, sheet: &str, table: &FileTable) -> Result<Self> {
        let (first_line, mut sample) = (table.options.header.unwrap_or(0).max(1), Vec::<Record>::new());
        let (mut text, mut bytes) = (Vec::new(), 0);
        book.each_cell(sheet, |line, column, content| {
            let (line, last) = (line as usize, sample.last().map_or(first_line - 1, |record| record.end));
            // Here a record ends with its line. Empty ones set a title apart.
            sample.extend(((last + 1).max(line - 1)..=line).map(|end| Record { fields: Vec::new(), end }));
            if let Some(record) = sample.last_mut().filter(|record| record.end == line) {
                spell(content, &mut text);
                record.fields.resize(record.fields.len().max(column + 1), String::new());
                record.fields[column] = String::from_utf8_lossy(&text).into();
            }
            bytes += text.len();
            if bytes > RECORD_BYTES { Err(too_long()) } else { Ok(sample.len() <= SAMPLE_RECORDS) }
        })?;
        let width = sample.iter().map(Record::extent).max().unwrap_or(0);
        let start = |records: &[Record]| {
            records.iter().filter_map(|record| record.fields.iter().position(|field| !field.trim().is_empty())).min()
        };
        let margin = start(&sample).unwrap_or(0);
        for record in &mut sample {
            record.fields.resize(width, String::new());
            record.fields.drain(..margin);
        }
        let header = header::find(&sample, table);
        header::check_declared(&sample, header, table)?;
        let body = &sample[header.unwrap_or(0)..];
        let columns = start(body).unwrap_or(0)..body.iter().map(Record::extent).max().unwrap_or(0);
        let names = match header {
            Some(_) if !columns.is_empty() => header::names(&body[0].fields[columns.clone()], table)?,
            _ if table.modelled => table.columns.iter().map(|column| column.name.clone()).collect(),
            _ if columns.is_empty() => {
                return Err(malformed(format!(
                    "the sheet `{sheet}` is empty, so it has no header to take columns from"
                )));
            }
            _ => header::names(&vec![String::new(); columns.len()], table)?,
        };
        // With no names, a first column that is empty cannot be told from a margin.
        let first_column = if header.is_none() && table.modelled {
            (margin + columns.end).saturating_sub(names.len()).min(margin)
        } else {
            margin + columns.start
        };
        Ok(Self { names, header: header.map_or(0, |header| sample[header].end as u64), first_column })
    }
}
