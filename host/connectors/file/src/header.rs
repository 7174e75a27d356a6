//! Tells which of a file's first records holds the names.
//!
//! A record that is taken for a title or a header is not loaded, so each rule here asks for evidence.

use std::collections::HashSet;

use eltra_connector::Result;
use eltra_sql::{Column, Name};

use crate::format::{MOST_COLUMNS, malformed, too_wide};
use crate::read::undecodable;
use crate::spelling::looks_like_value;
use crate::table::FileTable;

/// Records that may stand above a header.
const LONGEST_TITLE: usize = 30;
/// Records that a layout is told from.
pub(crate) const SAMPLE_RECORDS: usize = 100;

pub(crate) struct Record {
    pub(crate) fields: Vec<String>,
    /// Where the next record starts.
    pub(crate) end: usize,
}

impl Record {
    pub(crate) fn is_blank(&self) -> bool {
        self.extent() == 0
    }

    /// The fields up to the last one that holds anything.
    pub(crate) fn extent(&self) -> usize {
        self.fields.iter().rposition(|field| !field.trim().is_empty()).map_or(0, |last| last + 1)
    }

    fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.trim().is_empty()).count()
    }

    fn has_values(&self) -> bool {
        self.fields.iter().any(|field| looks_like_value(field))
    }

    fn names_most_of(&self, columns: &[Column]) -> bool {
        let named = |column: &&Column| {
            let name = Name::unquoted(&column.name);
            self.fields.iter().any(|field| name.matches(field.trim()))
        };
        columns.iter().filter(named).count() * 2 > columns.len()
    }
}

pub(crate) fn find(records: &[Record], table: &FileTable) -> Option<usize> {
    let first = records.iter().position(|record| !record.is_blank())?;
    let mut candidates = (first..records.len().min(first + LONGEST_TITLE)).filter(|&index| !records[index].is_blank());
    let declared = table.options.header;
    match declared {
        Some(0) => None,
        _ if table.modelled => {
            // A title is narrower than its header. Under a full row, the names are a row too.
            let is_first_full =
                |&index: &usize| records[..index].iter().all(|above| above.filled() < records[index].filled());
            let named = candidates.find(|&index| records[index].names_most_of(&table.columns)).filter(is_first_full);
            named.or(declared.map(|_| 0))
        }
        Some(_) => Some(first),
        None => {
            let mut titled =
                candidates.skip(1).filter(|&index| holds_names(records, index) && is_under_title(records, index));
            // What stands between a title and a wider header that is set apart is a part of the title.
            let is_better = |best: usize, next: usize| {
                records[next - 1].is_blank()
                    && records[next].filled() > records[best].filled()
                    && records.get(next + 1).is_some_and(Record::has_values)
            };
            let titled = titled
                .next()
                .map(|first| titled.fold(first, |best, next| if is_better(best, next) { next } else { best }));
            titled.or_else(|| holds_names(records, first).then_some(first))
        }
    }
}

/// A model's `header` must not swallow a row, as it would in a file that comes without its title or its names.
pub(crate) fn check_declared(records: &[Record], header: Option<usize>, table: &FileTable) -> Result<()> {
    let (Some(header), Some(lines), true) = (header, table.options.header, table.modelled) else { return Ok(()) };
    let names_any = records[header].fields.iter().any(|field| Column::find(field.trim(), &table.columns).is_some());
    if names_any || holds_names(records, header) || records[header].fields.len() != table.columns.len() {
        return Ok(());
    }
    Err(malformed(format!("line {lines} holds values, where the model's `header` expects names"))
        .with_fix("correct `header`, which is 0 for a file with none"))
}

/// Names are not numbers or dates, except for years beside a word, over columns of something else.
fn holds_names(records: &[Record], index: usize) -> bool {
    let is_year = |field: &str| field.trim().parse().is_ok_and(|year| (1900..=2100).contains(&year));
    let (fields, below) = (&records[index].fields, &records[index + 1..]);
    let is_name = |(position, field): (usize, &String)| {
        let mut cells =
            below.iter().filter_map(|record| record.fields.get(position)).filter(|cell| !cell.is_empty()).peekable();
        !looks_like_value(field)
            || (position > 0 && is_year(field) && cells.peek().is_some() && !cells.any(|cell| is_year(cell)))
    };
    fields.iter().enumerate().all(is_name)
}

fn is_under_title(records: &[Record], index: usize) -> bool {
    let (above, header) = (&records[..index], &records[index]);
    let rows: Vec<&Record> = records[index + 1..].iter().filter(|record| !record.is_blank()).collect();
    let set_apart = above.last().is_some_and(Record::is_blank);
    let over_values = rows.first().is_some_and(|row| row.has_values());
    if header.filled() == 1 {
        return set_apart
            && over_values
            && rows.iter().all(|row| row.has_values())
            && above.iter().chain(rows).all(|record| record.fields.len() == 1);
    }
    let alike =
        rows.iter().filter(|row| row.fields.len() == header.fields.len() || row.extent() == header.extent()).count();
    let is_title = |record: &Record| match record.extent() {
        0 => true,
        _ if over_values && (record.fields[0].ends_with(':') || record.fields[0].starts_with("# ")) => true,
        // Headings over groups of columns.
        extent
            if over_values
                && header.filled() == header.fields.len()
                && record.fields[1..extent].iter().any(String::is_empty) =>
        {
            true
        }
        1 => set_apart || !rows.is_empty() || record.fields.len() > 1,
        _ => {
            record.filled() < header.filled()
                && (set_apart || (over_values && record.fields.len() != header.fields.len()))
        }
    };
    alike * 2 >= rows.len() && above.iter().all(is_title)
}

/// Whether the title could as well be the name of a single column, over rows such as `Smith, John`.
pub(crate) fn is_doubtful(records: &[Record], header: usize, padded: bool) -> bool {
    let [title] = &records[..header] else { return false };
    let [name] = title.fields.as_slice() else { return false };
    !title.is_blank() && (padded || !name.trim().contains(' ')) && !records[header + 1..].iter().any(Record::has_values)
}

/// A field with no name gets `c` and its position.
pub(crate) fn names(header: &[String], table: &FileTable) -> Result<Vec<String>> {
    if header.len() > MOST_COLUMNS {
        return Err(too_wide());
    }
    if header.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(undecodable());
    }
    let mut taken = HashSet::new();
    let named = header.iter().zip(1..).map(|(name, position)| {
        let name = if name.trim().is_empty() { format!("c{position}") } else { name.trim().into() };
        if table.modelled || taken.insert(name.clone()) {
            return Ok(name);
        }
        let error = malformed(format!("the header has two columns named `{name}`"));
        Err(error.with_fix("rename one, or name the columns in a model with `header = 1`"))
    });
    named.collect()
}
