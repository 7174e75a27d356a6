//! Delimited text: CSV and its kin.
//!
//! A quote opens a field only at the field's start, so `5" pipe` is plain text. That is why chunks cannot be cut by
//! counting quotes: [`Splitter`] follows them in one quick pass, and the chunks are then tokenized in parallel.

mod chunk;
mod header;
mod layout;
mod split;
mod tokenize;

pub(crate) use chunk::Chunk;
pub(crate) use layout::Layout;
pub(crate) use split::{CHUNK_BYTES, Splitter};

#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    pub(crate) delimiter: String,
    quote: Option<u8>,
    /// A line feed, with any carriage return before it, or else a carriage return alone.
    line_end: u8,
    /// Whether the spaces after a delimiter belong to it, as in `a, b, c`.
    padded: bool,
}

#[cfg(test)]
mod tests;
