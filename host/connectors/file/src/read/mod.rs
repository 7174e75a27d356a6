//! From a table's files to batches, whatever their format.
//!
//! A format's [`Reader`] cuts a file into pieces, and [`scan`] spreads them over the cores, where each is parsed into
//! [`Records`]. [`load`] makes values of their fields, by the spelling of each [`column`]. [`profile`] takes the place
//! of that last stage to sniff types.

mod column;
mod habits;
mod load;
mod profile;
mod records;
mod rejects;
mod scan;

use eltra_connector::Result;
pub(crate) use load::{Loading, load};
pub(crate) use profile::{MARK, pin, sniff};
pub(crate) use records::{Kind, Records, Span, undecodable};
pub(crate) use scan::{Scan, count, has_rows, piped, threads};

/// Gives one thing after another, and then `None`.
pub(crate) type Next<T> = Box<dyn FnMut() -> Result<Option<T>> + Send>;

/// The part of the work on some records that any core can do.
pub(crate) type Parse = Box<dyn FnOnce() -> Result<Records> + Send>;

pub(crate) type Reader = Next<Parse>;

/// For a format whose records are found only by parsing them.
pub(crate) fn parsed(records: Records) -> Parse {
    Box::new(|| Ok(records))
}
