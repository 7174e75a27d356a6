//! Change capture, on the source's side. [`Changes`](crate::incremental) is the side of a load.
//!
//! A journal is a table of the keys of changed rows, which a JKM has filled: see [`capture`]. Keys commit in any order, so
//! none can be a position. Instead, before each load a [`Subscription`] stamps those that are committed with the number of a
//! new window. The load reads the rows of the windows since its position again, saves that number, and acknowledges it. To
//! read a row twice does no harm, so a crash between any two of these loses nothing.
//!
//! Whatever changes the [`Registry`] holds its lock, and never waits for a target meanwhile.

mod capture;
mod commands;
mod log;
mod registry;
mod set;
mod status;
mod subscription;

use eltra_project::{Datastore, Diagnostic};

pub(crate) use self::registry::{Entry, REGISTRY, Registry};
pub(crate) use self::set::Set;
pub use self::status::{JournalStatus, SubscriberStatus};
pub(crate) use self::subscription::{Offer, Subscription};

const CODE: &str = "journal";

/// The fault that changes to the source are lost to the journal, or to one subscriber.
pub(crate) fn gap(source: &Datastore, why: &str) -> Diagnostic {
    let fault = Diagnostic::failed(CODE, format!("the journal of `{source}` has a gap: {why}"));
    fault.at(&source.span).with_fix("load it all again, with `--full`")
}
