//! From batches to a file, whatever its format.
//!
//! A [`Target`] is written as a [`draft`] beside the file, which a rename puts in its place. To append, the draft starts
//! with what the file has. Batches are encoded on all cores, each value by its [`Slot`].

mod draft;
mod slot;
mod target;
mod text;

use eltra_connector::{Batch, Result, Rows};
use eltra_sql::Column;

pub(crate) use self::draft::Output;
pub(crate) use self::slot::Slot;
pub(crate) use self::target::Target;
pub(crate) use self::text::Encoder;
use crate::format::{Format, malformed, untyped};
use crate::read::{self, Next};
use crate::table::FileTable;
use crate::text::{CHUNK_BYTES, Input};
use crate::{delimited, fixed, json, parquet, xlsx, xml};

/// A batch, and which row of the write is its first.
pub(crate) type Numbered = (Batch, u64);

/// What a format is to write.
pub(crate) struct Writing {
    /// The file's.
    pub(crate) name: String,
    /// With the file that is appended to, if there is one, and then with its columns and spellings.
    pub(crate) table: FileTable,
    /// One for each of the table's columns.
    pub(crate) slots: Vec<Slot>,
    /// The columns of the batches.
    pub(crate) given: Vec<Column>,
    /// The start of the text that is appended to.
    pub(crate) old: Option<Input>,
}

impl Writing {
    fn new(name: String, mut table: FileTable, given: Vec<Column>) -> Result<Self> {
        let mut old = None;
        if let Some(file) = table.files.first().cloned() {
            // Parquet is written again whole, so it needs the columns that a model leaves out too.
            table.modelled &= table.format != Format::Parquet;
            table.options.rejects = false;
            let surveyed = table.survey(false)?;
            table = if matches!(surveyed.format, Format::Xlsx | Format::Json) {
                (*surveyed).clone()
            } else {
                read::pin(&surveyed)?
            };
            if !matches!(table.format, Format::Parquet | Format::Xlsx) {
                let mut input = if table.format == Format::Xml {
                    xml::input(&table, &file)
                } else {
                    Input::open(&file, table.options.encoding)
                }?;
                input.fill(CHUNK_BYTES)?;
                table.options.encoding = Some(input.charset);
                old = Some(input);
            }
        }
        let is_unnamed = |(column, number): (&Column, usize)| column.name == format!("c{number}");
        let by_position =
            !table.modelled && table.columns.len() == given.len() && table.columns.iter().zip(1..).all(is_unnamed);
        let takes_any =
            !table.modelled && (table.files.is_empty() || matches!(table.format, Format::Json | Format::Xml));
        let is_alien = !table.columns.is_empty()
            && given.iter().all(|column| Column::find(&column.name, &table.columns).is_none());
        let mut sources = vec![None; table.columns.len()];
        for (position, column) in given.iter().enumerate() {
            let found = Column::find(&column.name, &table.columns)
                .and_then(|found| table.columns.iter().position(|own| own == found));
            match found.filter(|found| sources[*found].is_none()).or(by_position.then_some(position)) {
                Some(found) => sources[found] = Some(position),
                None if takes_any && !is_alien => {
                    table.columns.push(Column { ty: column.ty, ..untyped(column.name.clone()) });
                    sources.push(Some(position));
                }
                None => {
                    let error = malformed("the file that is appended to has no such column").in_column(&column.name);
                    return Err(error.at(name).with_fix("to replace the file, set `truncate = true`"));
                }
            }
        }
        let slot = |(column, source): (&Column, Option<usize>)| {
            Slot::new(column, source.map(|position| (position, &given[position])), &table)
        };
        let slots = table.columns.iter().zip(sources).map(slot).collect::<Result<_>>()?;
        Ok(Self { name, table, slots, given, old })
    }

    fn write(self, batches: Next<Numbered>, output: &mut Output) -> Result<()> {
        let encoder = match self.table.format {
            Format::Parquet => return parquet::write(self, batches, output),
            Format::Xlsx => return xlsx::write(self, batches, output),
            Format::Delimited => delimited::encoder(&self),
            Format::Fixed => fixed::encoder(&self),
            Format::Json => json::encoder(&self),
            Format::Xml => xml::encoder(&self),
        };
        encoder?.write(self, batches, output)
    }
}

/// The batch's rows, each value with the type of its column.
pub(crate) fn rows((batch, first_row): &Numbered, columns: &[Column]) -> Result<Rows> {
    let mut rows = batch.decode()?;
    rows.convert(columns, *first_row).map(|()| rows)
}
