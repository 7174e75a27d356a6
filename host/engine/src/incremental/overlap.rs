//! Tells which rows of a window were also in the last one, by their digests.

use std::collections::HashMap;

use eltra_connector::{BatchBuilder, Cell, Rows};
use eltra_sql::{Column, Sql, Table};
use sha2::{Digest, Sha256};

use crate::Result;
use crate::feed::without_zeros;
use crate::runner::Runner;
use crate::servers::Link;

/// Positions hold these, so the way to make one must never change.
pub(super) fn digest<'c>(cells: impl IntoIterator<Item = Cell<'c>>) -> u128 {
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

/// Calls `take` with the first value of each row, and the digest of its `width` others.
pub(super) async fn each_digest(
    runner: &Runner<'_, '_>,
    link: &Link,
    query: &Sql,
    width: usize,
    mut take: impl FnMut(Cell<'_>, u128),
) -> Result<()> {
    let each = |rows: Rows| {
        (0..rows.len())
            .for_each(|row| take(rows.cell(row, 0), digest((1..=width).map(|column| rows.cell(row, column)))))
    };
    runner.read(link, query, each).await.map(drop)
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
    columns: &[Column],
    items: &[T],
    push: impl Fn(&T, &mut BatchBuilder) -> eltra_connector::Result<()>,
) -> Result<()> {
    const BATCH_ROWS: usize = 8192;
    link.call(async |client| {
        let (mut writing, mut batch) =
            (client.write(table.name.clone(), columns.into()).await?, BatchBuilder::new(columns));
        for some in items.chunks(BATCH_ROWS) {
            some.iter().try_for_each(|item| push(item, &mut batch))?;
            writing.send(batch.finish()?).await?;
        }
        writing.finish().await.map(drop)
    })
    .await
}
