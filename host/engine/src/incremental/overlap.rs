//! Tells which rows of a window were also in the last one, by their digests.

use std::collections::HashMap;

use eltra_connector::{BatchBuilder, Cell, Rows, convert};
use eltra_plugin::Check;
use eltra_sql::{Column, Sql, Table, Type, sql};
use sha2::{Digest, Sha256};

use super::position::Digested;
use crate::Result;
use crate::feed::without_zeros;
use crate::runner::Runner;
use crate::select::{Select, Source};
use crate::servers::Link;

/// Positions hold these, so the way to make one must never change.
pub(crate) fn digest<'c>(cells: impl IntoIterator<Item = Cell<'c>>) -> u128 {
    let mut hash = Sha256::new();
    for cell in cells {
        let spelt = cell.to_string();
        let text = match cell {
            Cell::Decimal { .. } | Cell::Numeric(_) => without_zeros(&spelt),
            _ => &spelt,
        };
        hash.update(if cell == Cell::Null { u64::MAX } else { text.len() as u64 }.to_le_bytes());
        hash.update(text);
    }
    u128::from_be_bytes(hash.finalize()[..16].try_into().expect("a SHA-256 has 32 bytes"))
}

/// A window's rows, in their work table.
#[derive(Clone, Copy)]
pub(super) struct Staged<'s> {
    pub(super) source: &'s Source,
    pub(super) select: &'s Select,
    pub(super) table: &'s Table,
    /// The watermark there, and its type in the source.
    pub(super) column: &'s Column,
    pub(super) ty: Type,
}

impl Staged<'_> {
    pub(super) fn work_column(&self, name: &str) -> Option<Column> {
        let position = self.source.table.columns.iter().position(|column| column.name == name)?;
        Some(self.source.work_column(position, self.select.staging.technology()))
    }

    /// Calls `take` with the number and the digest of each row that meets the condition. A file's column may be
    /// sniffed as another type than last time, so each value is first given the type that it had then.
    pub(super) async fn each_digest(
        &self,
        runner: &Runner<'_, '_>,
        digested: &[Digested],
        condition: &Sql,
        mut take: impl FnMut(Cell<'_>, u128),
    ) -> Result<()> {
        let columns: Vec<Column> = digested.iter().filter_map(|column| self.work_column(&column.name)).collect();
        let old_types: Vec<Option<Type>> =
            digested.iter().zip(&columns).map(|(old, new)| Some(old.ty()).filter(|ty| *ty != new.ty)).collect();
        let mut scratches = vec![String::new(); columns.len()];
        let each = |rows: Rows| {
            for row in 0..rows.len() {
                let cells = old_types.iter().zip(&mut scratches).zip(1..).map(|((old, scratch), column)| {
                    let cell = rows.cell(row, column);
                    old.and_then(|ty| convert(cell, ty, scratch).ok()).unwrap_or(cell)
                });
                take(rows.cell(row, 0), digest(cells));
            }
        };
        let (row, table) = (Sql::name(Check::ROW), self.table);
        let query = sql!("select {row}, {columns} from {table} where {condition}", row, columns, table, condition);
        runner.read(&self.select.staging, &query, each).await.map(drop)
    }
}

/// The digests of a position. Rows may be alike, so each is counted.
#[derive(Default)]
pub(super) struct Seen(HashMap<u128, u32>);

impl Seen {
    pub(super) async fn read(runner: &Runner<'_, '_>, link: &Link, query: &Sql) -> Result<Self> {
        let mut seen = Self::default();
        let each = |rows: Rows| {
            let digests =
                (0..rows.len()).filter_map(|row| u128::from_str_radix(&rows.cell(row, 0).to_string(), 16).ok());
            digests.for_each(|digest| *seen.0.entry(digest).or_default() += 1);
        };
        runner.read(link, query, each).await?;
        Ok(seen)
    }

    /// Whether a row with this digest is still unaccounted for. It then no longer is.
    pub(super) fn take(&mut self, digest: u128) -> bool {
        self.0.get_mut(&digest).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }
}

/// Writes one row for each item. `push` gives its values to the builder.
pub(super) async fn write<T>(
    link: &Link,
    table: &Table,
    items: &[T],
    push: impl Fn(&T, &mut BatchBuilder) -> eltra_connector::Result<()>,
) -> Result<()> {
    const BATCH_ROWS: usize = 8192;
    link.call(async |client| {
        let (mut writing, mut batch) =
            (client.write(table.name.clone(), table.columns.clone()).await?, BatchBuilder::new(&table.columns));
        for some in items.chunks(BATCH_ROWS) {
            some.iter().try_for_each(|item| push(item, &mut batch))?;
            writing.send(batch.finish()?).await?;
        }
        writing.finish().await.map(drop)
    })
    .await
}
