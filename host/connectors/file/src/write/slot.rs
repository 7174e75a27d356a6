//! One column of the file that is written: where its values come from, and how they are spelt.

use std::sync::Arc;

use eltra_connector::{Cell, Error, Misfit, Result, Rows};
use eltra_sql::{Column, Type};

use crate::format::Format;
use crate::read::MARK;
use crate::spelling::{Mark, Pattern};
use crate::table::FileTable;
use crate::text::Charset;

#[derive(Clone)]
pub(crate) struct Slot {
    /// As the file has it, but with the type of its values.
    pub(crate) column: Column,
    /// Its position in the batches. With none, it is NULL.
    pub(crate) source: Option<usize>,
    pattern: Option<Arc<Pattern>>,
    /// `None` where the file that is appended to leaves it in doubt.
    mark: Option<Mark>,
    /// Text that would read back as NULL.
    null: Option<String>,
    /// The encoding, unless it has every character.
    narrow: Option<Charset>,
}

impl Slot {
    pub(super) fn new(column: &Column, source: Option<(usize, &Column)>, table: &FileTable) -> Result<Self> {
        let options = &table.options;
        let ty = source.map_or(column.ty, |(_, given)| given.ty);
        Ok(Self {
            pattern: Pattern::of(column, if ty == Type::Any { Type::Date } else { ty }, options)?.map(Arc::new),
            column: Column { ty, ..column.clone() },
            source: source.map(|(position, _)| position),
            mark: match column.facts.get(MARK) {
                Some(sign) => [Mark::Point, Mark::Comma].into_iter().find(|mark| mark.sign() == sign),
                None => options.decimal.or(Some(Mark::Point)),
            },
            // Only delimited text can set it apart, by quotes.
            null: options.null.clone().filter(|_| table.format != Format::Delimited),
            narrow: options.encoding.filter(|charset| !charset.is_unicode()),
        })
    }

    #[inline(always)]
    pub(crate) fn cell<'r>(&self, rows: &'r Rows, row: usize) -> Result<Cell<'r>, Misfit> {
        let cell = if let Some(position) = self.source { rows.cell(row, position) } else { Cell::Null };
        match cell {
            Cell::Null if !self.column.nullable => Err("the column is NOT NULL"),
            cell => Ok(cell),
        }
    }

    /// Whether [`Cell::spell`] will do for all but text.
    pub(crate) fn is_spelt_plainly(&self) -> bool {
        self.pattern.is_none() && self.mark == Some(Mark::Point)
    }

    /// Appends a value that is not NULL.
    #[inline(always)]
    pub(crate) fn spell(&self, cell: Cell<'_>, out: &mut Vec<u8>) -> Result<(), Misfit> {
        let start = out.len();
        match (cell, &self.pattern) {
            (Cell::Text(text), _) => self.check_text(text)?,
            (Cell::Date(_) | Cell::Time(_) | Cell::Timestamp(_) | Cell::Instant(_), Some(pattern)) => {
                out.extend_from_slice(
                    pattern.write(cell).ok_or("the column's date format would change it")?.as_bytes(),
                );
                return Ok(());
            }
            _ => {}
        }
        cell.spell(out);
        if self.mark != Some(Mark::Point)
            && matches!(cell, Cell::Decimal { .. } | Cell::Numeric(_) | Cell::Real(_) | Cell::Double(_))
            && let Some(point) = out[start..].iter_mut().find(|byte| **byte == b'.')
        {
            self.mark.ok_or("the file's numbers could have either decimal mark; set `decimal` in its model")?;
            *point = b',';
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn check_text(&self, text: &str) -> Result<(), Misfit> {
        match self.narrow {
            _ if self.null.as_deref() == Some(text) => Err("it would read back as NULL"),
            Some(charset) if !text.is_ascii() && charset.encode(text).is_none() => {
                Err("the file's encoding lacks one of its characters")
            }
            _ => Ok(()),
        }
    }

    #[cold]
    pub(crate) fn refuse(&self, rows: &Rows, row: usize, why: Misfit) -> Error {
        Error::refused(self.source.map_or(Cell::Null, |position| rows.cell(row, position)), &self.column, why)
    }
}
