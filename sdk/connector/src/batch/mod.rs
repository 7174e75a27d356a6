//! Rows in bounded batches, as Arrow IPC.
//!
//! Each batch carries its own schema. So a column has its plain Arrow type in most batches, and the [`tagged`] form
//! only in those that hold a value which that type cannot.

mod build;
mod rows;
mod tagged;

pub use build::{BatchBuilder, ColumnBuilder};
use bytes::Bytes;
pub use rows::Rows;

/// Encoded rows. The host passes them from one connector to the next without decoding them.
#[derive(Clone, Debug)]
pub struct Batch {
    pub(crate) ipc: Bytes,
    pub(crate) count: u64,
    pub(crate) native: bool,
    /// How much of the source has been read, from 0 to 1.
    pub progress: Option<f32>,
}

impl Batch {
    /// Rows that only a connector of the same [format](eltra_sql::fact::NATIVE_FORMAT) can read.
    pub fn native(rows: Bytes, count: u64) -> Self {
        Self { ipc: rows, count, native: true, progress: None }
    }

    /// The batch that gave this [`ipc`](Batch::ipc) and count.
    pub fn from_ipc(ipc: Vec<u8>, count: u64) -> Self {
        Self { ipc: ipc.into(), count, native: false, progress: None }
    }

    pub fn ipc(&self) -> &[u8] {
        &self.ipc
    }

    pub fn as_native(&self) -> Option<&Bytes> {
        self.native.then_some(&self.ipc)
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn bytes(&self) -> usize {
        self.ipc.len()
    }
}

#[cfg(test)]
mod tests {
    use eltra_sql::Column;

    use super::*;
    use crate::Cell;

    #[test]
    fn values_that_arrow_cannot_hold_travel_beside_those_it_can() {
        let any = [
            Cell::Integer(4),
            Cell::Double(6.25),
            Cell::Real(0.5),
            Cell::Boolean(true),
            Cell::Text(""),
            Cell::Binary(b"\0\xff"),
            Cell::Numeric("40000000000000000000.07"),
            Cell::Time(1),
            Cell::Timestamp(-1),
            Cell::Null,
        ];
        let columns: [(&str, &[Cell<'_>]); 5] = [
            ("decimal(5,2)", &[Cell::Decimal { unscaled: 150, scale: 2 }, Cell::Null, Cell::Double(f64::NAN)]),
            ("date", &[Cell::Date(3), Cell::Endless { past: true }, Cell::Date(-3)]),
            ("timestamptz", &[Cell::Instant(3), Cell::Endless { past: false }]),
            ("text", &[Cell::Text(""), Cell::Null]),
            ("any", &any),
        ];
        for (ty, cells) in columns {
            let mut builder = BatchBuilder::new(&[Column::new("c", ty.parse().unwrap())]);
            cells.iter().for_each(|cell| builder.columns()[0].push(*cell).unwrap());
            let rows = builder.finish().unwrap().decode().unwrap();
            let back: Vec<Cell<'_>> = (0..rows.len()).map(|row| rows.cell(row, 0)).collect();
            assert_eq!(format!("{back:?}"), format!("{cells:?}"));
        }
    }
}
