//! A workbook's sheets, and the values of their cells.

use std::fs::File;
use std::io::{self, BufReader};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use eltra_connector::temporal::DAY;
use eltra_connector::{Cell, Error, Result};
use eltra_sql::Name;

use crate::folder::DataFile;
use crate::format::{MOST_COLUMNS, malformed, too_wide};
use crate::table::FileTable;
use crate::text::Bounded;

/// Excel's numbers for 1970-01-01, counting from 1900 and from 1904.
pub(super) const EPOCH: i64 = 25_569;
const EPOCH_OF_1904: i64 = 24_107;
/// Excel's number for 1900-03-01. Before that, it counts a leap day that never was.
pub(super) const FIRST_TRUE_DAY: i64 = 61;
pub(super) const LAST_DAY: i64 = 2_958_465;

pub(super) struct Book(Xlsx<BufReader<File>>);

#[derive(Clone, Copy)]
pub(super) struct Content<'a> {
    pub(super) value: Cell<'a>,
    /// The value is then the error's name.
    pub(super) is_error: bool,
    pub(super) is_formula: bool,
}

impl Book {
    pub(super) fn open(file: &DataFile) -> Result<Self> {
        // Its strings are held in memory, and the sizes that it states may be false.
        let (mut archive, mut unpacked) =
            (zip::ZipArchive::new(BufReader::new(file.open()?)).map_err(invalid_book)?, Bounded::new((), file.bytes));
        for index in 0..archive.len() {
            let mut part = unpacked.then(archive.by_index(index).map_err(invalid_book)?);
            io::copy(&mut part, &mut io::sink()).map_err(|error| file.unreadable(error))?;
            unpacked = part.then(());
        }
        Xlsx::new(BufReader::new(file.open()?)).map(Self).map_err(invalid_book)
    }

    pub(super) fn sheets(&self) -> Vec<String> {
        self.0.sheet_names()
    }

    /// Those that are shown, and hold anything.
    pub(super) fn filled_sheets(&mut self) -> Result<Vec<String>> {
        let shown = self
            .0
            .sheets_metadata()
            .iter()
            .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
        let mut filled = Vec::new();
        for sheet in shown.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
            self.each_cell(&sheet, |_, _, _| {
                filled.push(sheet.clone());
                Ok(false)
            })?;
        }
        Ok(filled)
    }

    /// The model's, or the only one, or else that with the table's name.
    pub(super) fn choose(&mut self, table: &FileTable) -> Result<Option<String>> {
        let named = |name: &str, sheets: Vec<String>| Name::unquoted(name).find(sheets, |sheet| sheet).one();
        if let Some(wanted) = &table.options.sheet {
            let unknown = || {
                malformed(format!("it has no sheet `{wanted}`"))
                    .with_fix(format!("use one of: {}", self.sheets().join(", ")))
            };
            return named(wanted, self.sheets()).map(Some).ok_or_else(unknown);
        }
        let filled = self.filled_sheets()?;
        Ok(match filled.len() {
            0 | 1 => filled.into_iter().chain(self.sheets()).next(),
            _ => named(&table.name, filled).filter(|_| table.modelled),
        })
    }

    pub(super) fn choose_one(&mut self, table: &FileTable) -> Result<String> {
        let several = |sheets: Vec<String>| {
            malformed("it has several sheets")
                .with_fix(format!("in a model, set `sheet` to one of: {}", sheets.join(", ")))
        };
        self.choose(table)?.ok_or_else(|| several(self.sheets()))
    }

    /// Gives the row from 1 and the column from 0 of each cell that is not empty, until `take` returns false.
    pub(super) fn each_cell(
        &mut self,
        sheet: &str,
        mut take: impl FnMut(u64, usize, Content<'_>) -> Result<bool>,
    ) -> Result<()> {
        let epoch = if self.0.has_1904_epoch() { EPOCH_OF_1904 } else { EPOCH };
        let (mut cells, mut last) = (self.0.worksheet_cells_reader(sheet).map_err(invalid_book)?, None);
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(invalid_book)? {
            let (is_formula, spelt) = (cell.formula.is_some(), std::cell::OnceCell::new());
            let value = match &cell.value {
                DataRef::Empty if is_formula => Cell::Text("#NO SAVED RESULT"),
                DataRef::Empty => continue,
                DataRef::Int(integer) => Cell::Integer(*integer),
                DataRef::Float(double) => number(*double),
                DataRef::Bool(truth) => Cell::Boolean(*truth),
                DataRef::SharedString(text) => Cell::Text(text),
                DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => Cell::Text(text),
                DataRef::DateTime(moment) => temporal(moment, epoch),
                DataRef::Error(error) => Cell::Text(spelt.get_or_init(|| error.to_string())),
            };
            if last.replace(cell.pos) >= Some(cell.pos) {
                return Err(invalid_book("its cells are out of order"));
            } else if cell.pos.1 as usize >= MOST_COLUMNS {
                return Err(too_wide());
            }
            let is_error = matches!(cell.value, DataRef::Error(_) | DataRef::Empty);
            if !take(u64::from(cell.pos.0) + 1, cell.pos.1 as usize, Content { value, is_error, is_formula })? {
                break;
            }
        }
        Ok(())
    }
}

fn number(double: f64) -> Cell<'static> {
    if double.fract() == 0.0 && double.abs() < 1e15 { Cell::Integer(double as i64) } else { Cell::Double(double) }
}

/// To the millisecond, which is as fine as Excel goes.
fn temporal(moment: &ExcelDateTime, epoch: i64) -> Cell<'static> {
    let micros = ((moment.as_f64() * (DAY / 1000) as f64).round() as i64).saturating_mul(1000);
    let (serial, clock) = (micros.div_euclid(DAY), micros.rem_euclid(DAY));
    let day = serial - epoch + i64::from(epoch == EPOCH && serial < FIRST_TRUE_DAY);
    match serial {
        ..0 => number(moment.as_f64()),
        // `36:00:00` is no time of day, so a column with such a value is text.
        _ if serial == 0 || moment.is_duration() => Cell::Time(micros),
        _ if serial > LAST_DAY => number(moment.as_f64()),
        _ if clock == 0 => Cell::Date(day as i32),
        _ => Cell::Timestamp(day * DAY + clock),
    }
}

fn invalid_book(error: impl std::fmt::Display) -> Error {
    malformed(format!("this is not a valid xlsx workbook: {error}")).with_fix("save it as .xlsx, with no password")
}
