//! Incremental reads. Each starts from the last [`Position`], and saves the next in the target's transaction, so that
//! it moves only with the rows.
//!
//! Under a [`Watermark`], a run opens a [`Window`] on its source. The window's rows are copied into a work table, and
//! those that an earlier run has loaded are taken out again: a position holds a digest of each row that the next
//! window will overlap. Under `consume`, a run takes a [`Delivery`] of the files whose digests the position lacks.

mod commands;
mod delivery;
mod mark;
mod overlap;
mod position;
mod watermark;
mod window;

use eltra_plugin::Failure;
use eltra_project::{Origin, Setting};

pub use self::commands::PositionChange;
pub(crate) use self::delivery::Delivery;
pub(crate) use self::position::POSITION_TABLES;
pub use self::position::Position;
pub(crate) use self::watermark::Watermark;
pub(crate) use self::window::Window;
use crate::Result;
use crate::modules::{KnowledgeModule, refusal};

/// An incremental load sees only some of the rows, so it cannot tell which others are gone. `key` is the header's.
pub(crate) fn check_removals(key: &str, ikm: &KnowledgeModule<'_>, settings: &[Setting]) -> Result<()> {
    let Some(option) = ikm.removal().filter(|_| ikm.options.sql("scope").is_none()) else { return Ok(()) };
    let failure = Failure::new(format!("with a `{key}`, `{option}` would remove the rows of earlier loads"));
    let failure = failure.in_option(option).with_fix("move it under `[full_options]`, or give it a `scope`");
    Err(refusal(failure, settings).with_origin(Origin::Invalid))
}
