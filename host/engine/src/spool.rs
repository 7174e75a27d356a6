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

    pub(crate) fn into_rows(mut self) -> Result<impl Iterator<Item = Result<Vec<Value>>>> {
        self.file.rewind().map_err(unspooled)?;
        let Self { columns, mut file, sizes, .. } = self;
        Ok(sizes.into_iter().flat_map(move |(bytes, count)| {
            let mut ipc = vec![0; bytes];
            let rows = file.read_exact(&mut ipc).map_err(unspooled);
            match rows.and_then(|()| Batch::from_ipc(ipc, count).decode().map_err(unspooled)) {
                Ok(rows) => (0..rows.len()).map(|row| values(&rows, row, &columns)).collect(),
                Err(fault) => vec![Err(fault)],
            }
        }))
    }
}

fn values(rows: &Rows, row: usize, columns: &[String]) -> Result<Vec<Value>> {
    let value = |(position, name)| match rows.cell(row, position) {
        Cell::Binary(_) => {
            Err(Diagnostic::failed("value", format!("column `{name}` is binary, and no variable can be"))
                .with_fix("encode it as text in the query, or move it with a mapping"))
        }
        cell => Ok(value_of(cell)),
    };
    columns.iter().enumerate().map(value).collect()
}

fn unspooled(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::failed("resource", format!("cannot keep the source's rows in a temporary file: {error}"))
}
