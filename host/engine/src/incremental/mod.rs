//! Incremental reads. Each starts from the last [`Position`], and saves the next in the target's transaction, so that
//! it moves only with the rows.
//!
//! Under a [`Watermark`], a run opens a [`Window`] on its source. The window's rows are copied into a work table, and
//! those that an earlier run has loaded are taken out again: a position holds a digest of each row that the next
//! window will overlap. Under `consume`, a run takes a [`Delivery`] of the files whose digests the position lacks. Under
//! `journal`, it takes the [`Changes`] since the position.

mod changes;
mod commands;
mod delivery;
mod mark;
mod overlap;
mod position;
mod watermark;
mod window;

use eltra_connector::Arrival;
use eltra_plugin::Failure;
use eltra_project::{Datastore, Diagnostic, Origin, Setting};

pub(crate) use self::changes::Changes;
pub use self::commands::PositionChange;
pub(crate) use self::delivery::Delivery;
pub(crate) use self::overlap::digest;
pub(crate) use self::position::POSITION_TABLES;
pub use self::position::Position;
pub(crate) use self::watermark::Watermark;
pub(crate) use self::window::Window;
use crate::Result;
use crate::job::Job;
use crate::journal::Offer;
use crate::load::Target;
use crate::modules::{KnowledgeModule, refusal};
use crate::runner::Runner;

/// What of its sources one run reads.
pub(crate) enum Increment {
    All,
    Window(Box<Window>),
    Delivery(Box<Delivery>),
    Changes(Box<Changes>),
}

impl Increment {
    pub(crate) async fn open(
        runner: &mut Runner<'_, '_>,
        job: &Job<'_>,
        target: &Target,
        offer: Option<Offer>,
    ) -> Result<Self> {
        if let Some(offer) = offer {
            return Ok(Self::Changes(Box::pin(Changes::open(runner, job, target, offer)).await?.into()));
        }
        if let Some(window) = Window::open(runner, job, target).await? {
            return Ok(Self::Window(window.into()));
        }
        Ok(Delivery::open(runner, job, target).await?.map_or(Self::All, |delivery| Self::Delivery(delivery.into())))
    }

    /// `None` where no position tells.
    pub(crate) fn is_full(&self) -> Option<bool> {
        match self {
            Self::All => None,
            Self::Window(window) => Some(window.is_full()),
            Self::Delivery(delivery) => Some(delivery.is_full()),
            Self::Changes(changes) => Some(changes.is_full()),
        }
    }

    /// Whether the SELECT may be given fewer rows than the source has.
    pub(crate) fn is_partial(&self) -> bool {
        match self {
            Self::Window(window) => window.is_partial(),
            Self::Changes(changes) => changes.is_partial(),
            Self::All | Self::Delivery(_) => self.is_full() == Some(false),
        }
    }

    pub(crate) fn window(&mut self) -> Option<&mut Window> {
        if let Self::Window(window) = self { Some(window) } else { None }
    }

    pub(crate) fn changes(&mut self) -> Option<&mut Changes> {
        if let Self::Changes(changes) = self { Some(changes) } else { None }
    }

    /// A source, and the only files of it that are read.
    pub(crate) fn files(&self) -> Option<(Datastore, Vec<Arrival>)> {
        if let Self::Delivery(delivery) = self { Some(delivery.files()) } else { None }
    }

    /// In the target's transaction. Gives a warning if the position could not move.
    pub(crate) async fn save(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>> {
        match self {
            Self::All => Ok(None),
            Self::Window(window) => window.save(runner).await.map(|()| None),
            Self::Delivery(delivery) => delivery.save(runner).await.map(|()| None),
            Self::Changes(changes) => changes.save(runner).await,
        }
    }

    /// After the commit.
    pub(crate) async fn acknowledge(&self, runner: &mut Runner<'_, '_>) -> Result<()> {
        match self {
            Self::All | Self::Window(_) => Ok(()),
            Self::Delivery(delivery) => delivery.archive(runner).await,
            Self::Changes(changes) => changes.acknowledge(runner).await,
        }
    }
}

/// An incremental load sees only some of the rows, so it cannot tell which others are gone. `key` is the header's.
pub(crate) fn check_removals(key: &str, ikm: &KnowledgeModule<'_>, settings: &[Setting]) -> Result<()> {
    let Some(option) = ikm.removal().filter(|_| ikm.options.sql("scope").is_none()) else { return Ok(()) };
    let failure = Failure::new(format!("with a `{key}`, `{option}` would remove the rows of earlier loads"));
    let failure = failure.in_option(option).with_fix("move it under `[full_options]`, or give it a `scope`");
    Err(refusal(failure, settings).with_origin(Origin::Invalid))
}
