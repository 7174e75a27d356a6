//! The columns that a journal has beside the key of each changed row. A JKM or a connector fills it, and the host reads it.

/// An integer that is NULL in a new row, until the host gives it to a window.
pub const WINDOW: &str = "eltra_window";
/// In a row with no key: what happened that the journal cannot describe, as in "it was truncated".
pub const NOTE: &str = "eltra_note";
/// Only where the engine has a [`LISTED_KEY_TYPE`](crate::fact::LISTED_KEY_TYPE).
pub const ID: &str = "eltra_id";
/// A journal's name, for that of its table.
pub const NAME: &str = "j$_{target}";
/// The note for a TRUNCATE.
pub const TRUNCATED: &str = "it was truncated";
