//! The rows of a source query. They are read to the end first, so what they drive can change their tables.

use std::io::{Read, Seek, Write};

use eltra_connector::{Batch, Cell, Rows};
use eltra_project::{Diagnostic, Variables};
use eltra_sql::Value;
use tempfile::SpooledTempFile;

use crate::Result;
use crate::runner::value_of;

/// More goes to a temporary file.
const IN_MEMORY: usize = 8 << 20;

pub(crate) struct Spool {
    pub(crate) columns: Vec<String>,
    pub(crate) count: u64,
    file: SpooledTempFile,
    /// The bytes and the rows of each batch.
    sizes: Vec<(usize, u64)>,
}

impl Spool {
    pub(crate) fn new(columns: Vec<String>) -> Self {
        Self { columns, count: 0, file: tempfile::spooled_tempfile(IN_MEMORY), sizes: Vec::new() }
    }

    pub(crate) fn push(&mut self, batch: &Batch) -> Result<()> {
        self.count += batch.count();
        self.sizes.push((batch.bytes(), batch.count()));
        self.file.write_all(batch.ipc()).map_err(unspooled)
    }

    /// Each variable that a row sets, with the position of its column.
    pub(crate) fn variables(&self, declared: &Variables) -> Result<Vec<(String, usize)>> {
        let mut all: Vec<(String, usize)> = Vec::new();
        for (position, column) in self.columns.iter().enumerate() {
            if Variables::is_built_in(column) {
                let fault =
                    Diagnostic::invalid("duplicate-name", format!("the column `{column}` is a built-in variable"));
                return Err(fault.with_fix("give it another name, with `as`"));
            }
            for name in declared.of_column(column) {
                if all.iter().any(|(taken, _)| *taken == name) {
                    let fault = Diagnostic::invalid("duplicate-name", format!("the source has two columns `{column}`"));
                    return Err(fault.with_fix("give one another name, with `as`"));
                }
                all.push((name, position));
            }
        }
        Ok(all)
    }

    pub(crate) fn into_rows(self) -> Result<impl Iterator<Item = Result<Vec<Value>>>> {
        self.into_cells(value)
    }

    /// `convert` is also told the column's name.
    pub(crate) fn into_cells<T>(
        mut self,
        convert: fn(Cell<'_>, &str) -> Result<T>,
    ) -> Result<impl Iterator<Item = Result<Vec<T>>>> {
        self.file.rewind().map_err(unspooled)?;
        let Self { columns, mut file, sizes, .. } = self;
        Ok(sizes.into_iter().flat_map(move |(bytes, count)| {
            let mut ipc = vec![0; bytes];
            let rows = file.read_exact(&mut ipc).map_err(unspooled);
            let cells = |rows: &Rows, row| {
                columns.iter().enumerate().map(|(at, name)| convert(rows.cell(row, at), name)).collect()
            };
            match rows.and_then(|()| Batch::from_ipc(ipc, count).decode().map_err(unspooled)) {
                Ok(rows) => (0..rows.len()).map(|row| cells(&rows, row)).collect(),
                Err(fault) => vec![Err(fault)],
            }
        }))
    }
}

fn value(cell: Cell<'_>, column: &str) -> Result<Value> {
    let refusal = |what: &str| {
        Diagnostic::failed("value", format!("column `{column}` has {what}, which no variable can hold"))
            .with_fix("make it text in the query, or move it with a mapping")
    };
    match (cell, value_of(cell)) {
        (Cell::Binary(_), _) => Err(refusal("bytes")),
        (Cell::Real(_) | Cell::Double(_), Value::Text(text)) => Err(refusal(&text)),
        // As an integer, it would divide otherwise.
        (Cell::Real(_) | Cell::Double(_), Value::Number(whole)) if !whole.as_str().contains('.') => {
            Ok(value_of(Cell::Numeric(&format!("{cell}.0"))))
        }
        (_, value) => Ok(value),
    }
}

fn unspooled(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::failed("resource", format!("cannot keep the source's rows in a temporary file: {error}"))
}
