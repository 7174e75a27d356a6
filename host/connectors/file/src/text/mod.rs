//! Between a file's bytes and UTF-8 text: compression and encodings.

mod charset;
mod input;
mod packing;
mod pages;

pub(crate) use charset::Charset;
pub(crate) use input::{CHUNK_BYTES, Input, RECORD_BYTES, Separator, too_long};
pub(crate) use packing::{Bounded, Packing};
