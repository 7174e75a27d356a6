//! Sniffs how a file is laid out from its first records: the delimiter, the names, and where the rows start.

use eltra_connector::{Class, Error, Result};

use super::Dialect;
use super::tokenize::{Tokenizer, UNCLOSED_QUOTE};
use crate::codes::RecordCodes;
use crate::format::MOST_COLUMNS;
use crate::header::{self, Record, SAMPLE_RECORDS, names};
use crate::spelling::Mark;
use crate::table::FileTable;
use crate::text::Separator;

/// Where two fit equally well, the earlier wins.
const DELIMITERS: [&str; 4] = [",", ";", "\t", "|"];

pub(crate) struct Layout {
    pub(crate) dialect: Dialect,
    pub(crate) names: Vec<String>,
    pub(crate) has_header: bool,
    /// Empty fields that a record may have after the named ones, as spreadsheets leave them.
    pub(super) spare: usize,
    pub(super) data_start: usize,
}

impl Layout {
    /// `None` if `sample`, the start of the file, is too short to tell.
    pub(super) fn sniff(sample: &[u8], is_whole: bool, table: &FileTable) -> Result<Option<Self>> {
        let first_line = sample.split(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
        let declared = [&table.options.delimiter, &table.options.record_separator];
        if first_line.contains(&0) && !declared.into_iter().flatten().any(|text| text.contains('\0')) {
            let error = Error::new(Class::Value, "this is not delimited text, or it is UTF-16 with no byte-order mark");
            return Err(error.with_fix("save it as CSV in UTF-8, or give its model an `encoding`"));
        }
        let (end, codes) =
            (Separator::of(table.options.record_separator.as_deref(), sample), RecordCodes::of(&table.columns)?);
        let stated = stated_delimiter(first_line);
        // The header of a file that mixes record types names the columns of one at most.
        let skipped =
            table.options.header.unwrap_or(0).saturating_sub(codes.is_none().into()).max(stated.is_some().into());
        let Some(start) = end.after(skipped, sample).or(is_whole.then_some(sample.len())) else { return Ok(None) };
        let quote = table.options.quote.unwrap_or(Some(b'"'));
        let try_with = |delimiter: &str| {
            let guess = |padded| {
                let dialect = Dialect { delimiter: delimiter.into(), quote, end: end.clone(), padded };
                Guess::new(&sample[start..], is_whole, dialect, table, codes.as_ref())
            };
            Some(guess(false)).filter(|plain| !plain.is_padded()).unwrap_or_else(|| guess(true))
        };
        let best = match table.options.delimiter.as_deref().or(stated) {
            Some(delimiter) => try_with(delimiter),
            None => best_of(DELIMITERS.map(try_with)),
        };
        if best.records.iter().all(Record::is_blank)
            && !is_whole
            && (codes.is_none() || table.options.delimiter.is_none())
        {
            return Ok(None);
        }
        best.into_layout(start, table).map(Some)
    }
}

/// Excel's `sep=;`
fn stated_delimiter(first_line: &[u8]) -> Option<&str> {
    let (key, rest) = str::from_utf8(first_line).ok()?.trim_matches('"').split_once('=')?;
    let delimiter = &rest[..rest.chars().next()?.len_utf8()];
    (key.eq_ignore_ascii_case("sep") && rest.trim_start_matches(delimiter).is_empty()).then_some(delimiter)
}

fn best_of(guesses: [Guess; DELIMITERS.len()]) -> Guess {
    let merit = |guess: &Guess| (guess.width() > 1, guess.regularity(), guess.header.is_some(), guess.width());
    let [comma, semicolon, others @ ..] = guesses;
    // One column of `1,5` is numbers, not records with a field too many.
    let is_number =
        |record: &Record| record.is_blank() || Mark::Comma.read(&record.fields.join(","), &mut String::new()).is_some();
    if comma.width() == 1 && comma.regularity() < 100 && comma.body().iter().all(is_number) {
        return semicolon;
    }
    let better = |best: Guess, next: Guess| if next.width() > 1 && merit(&next) > merit(&best) { next } else { best };
    [semicolon].into_iter().chain(others).fold(comma, better)
}

/// The sample under one delimiter.
struct Guess {
    dialect: Dialect,
    records: Vec<Record>,
    header: Option<usize>,
}

impl Guess {
    fn new(sample: &[u8], is_whole: bool, dialect: Dialect, table: &FileTable, codes: Option<&RecordCodes>) -> Self {
        let (mut tokenizer, mut records) = (Tokenizer::new(sample, &dialect), Vec::new());
        while !tokenizer.is_done() && records.len() < SAMPLE_RECORDS {
            let (start, mut spans) = (tokenizer.position, Vec::new());
            let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
            let fields: Vec<String> = match tokenizer.record(&mut spans, None) {
                Ok(()) => spans.iter().take(MOST_COLUMNS + 1).map(|span| text(tokenizer.text(*span))).collect(),
                Err(UNCLOSED_QUOTE) if !is_whole => break,
                Err(_) => {
                    tokenizer.skip_line(start);
                    vec![text(&sample[start..tokenizer.position])]
                }
            };
            let is_own =
                |codes: &RecordCodes| fields.get(codes.position).is_some_and(|code| codes.admits(code.as_bytes()));
            if (is_whole || !tokenizer.is_done()) && codes.is_none_or(is_own) {
                records.push(Record { fields, end: tokenizer.position.min(sample.len()) });
            }
        }
        let header = header::find(&records, table).filter(|_| codes.is_none());
        Self { dialect, records, header }
    }

    /// The header, or else the first record that holds anything.
    fn first(&self) -> Option<&Record> {
        self.records[self.header.unwrap_or(0)..].iter().find(|record| !record.is_blank())
    }

    fn body(&self) -> &[Record] {
        &self.records[self.header.map_or(0, |header| header + 1)..]
    }

    fn width(&self) -> usize {
        self.first().map_or(0, |record| record.fields.len())
    }

    /// The percentage of records that are as wide as the first.
    fn regularity(&self) -> usize {
        let (rows, width) = (self.body().iter().filter(|record| !record.is_blank()), self.width());
        let regular = rows.clone().filter(|record| record.fields.len() == width || record.extent() == width).count();
        (regular * 100).checked_div(rows.count()).unwrap_or(100)
    }

    fn is_padded(&self) -> bool {
        let all_padded = |first: &Record| first.fields[1..].iter().all(|field| field.starts_with(' '));
        self.header.is_some() && self.width() > 1 && self.first().is_some_and(all_padded)
    }

    fn into_layout(self, start: usize, table: &FileTable) -> Result<Layout> {
        header::check_declared(&self.records, self.header, table)?;
        let is_sniffed = table.options.header.is_none() && !table.modelled;
        if is_sniffed && self.header.is_some_and(|at| header::is_doubtful(&self.records, at, self.dialect.padded)) {
            let error = Error::new(Class::Value, "the first line could be a title, or the name of the only column");
            return Err(error.with_fix("in a model, set `header = 2` for a title, or `header = 1` and a `delimiter`"));
        }
        let rows = || self.body().iter().filter(|record| !record.is_blank());
        let names: Vec<String> = match (self.first(), self.header) {
            (None, _) if table.columns.is_empty() => {
                return Err(Error::new(Class::Value, "the file is empty, so it has no header to take columns from"));
            }
            (Some(header), Some(_)) => {
                let used = rows().filter(|row| row.fields.len() == header.fields.len()).map(Record::extent).max();
                names(&header.fields[..header.extent().max(used.unwrap_or(0))], table)?
            }
            _ if table.modelled || self.width() == 0 => {
                table.columns.iter().map(|column| column.name.clone()).collect()
            }
            _ => names(&vec![String::new(); self.width()], table)?,
        };
        let trailing = rows().all(|row| row.fields.len() == names.len() + 1 && row.extent() <= names.len());
        let unnamed = self.header.map_or(0, |_| self.width().saturating_sub(names.len()));
        Ok(Layout {
            spare: unnamed.max(trailing.into()),
            names,
            has_header: self.header.is_some(),
            data_start: start + self.header.map_or(0, |header| self.records[header].end),
            dialect: self.dialect,
        })
    }
}
