//! The journals that one plan or `for_each` reads. Each server is read as of one moment, so no child arrives without its
//! parent.
//!
//! When the first mapping asks, all windows of its server are opened, and then the moment is taken. What is committed in
//! between is in the journals unstamped, and is read too.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use eltra_project::Diagnostic;
use eltra_sql::sql;
use tokio::sync::Mutex;

use super::registry::Registry;
use super::subscription::{acknowledge_all, catch_up, open_all};
use super::{Offer, Subscription};
use crate::runner::{Mode, Runner};
use crate::servers::{Link, Snapshot};
use crate::{Engine, Result};

/// Of work tables, for each mapping that borrows one connection.
const NAMES_EACH: usize = 1000;

pub(crate) struct Set {
    unopened: Mutex<Vec<Subscription>>,
    /// Those that are yet to be loaded.
    offers: RefCell<Vec<Offer>>,
    /// By server.
    moments: RefCell<Vec<(String, Snapshot)>>,
    loans: Cell<usize>,
    /// Acknowledged at the end, since on some engines nothing can be written while a moment is held.
    loaded: RefCell<Vec<(Offer, u64)>>,
}

impl Engine<'_> {
    /// Does the work with these journals as one set. Also gives what went wrong afterwards.
    pub(crate) async fn with_journals<T>(
        &self,
        mut all: Vec<Subscription>,
        work: impl AsyncFnOnce(&Engine<'_>) -> T,
    ) -> (T, Vec<Diagnostic>) {
        // A table that the work fills is read when its turn comes.
        let targets: Vec<String> = all.iter().map(|subscription| subscription.target.clone()).collect();
        all.retain(|subscription| !targets.contains(&subscription.from));
        let is_known = match (self.within.journals.last(), all.first()) {
            (Some(outer), Some(first)) => outer.has(first).await,
            _ => false,
        };
        if all.len() < 2 || is_known {
            return (Box::pin(work(self)).await, Vec::new());
        }
        all.sort_by(|one, other| one.schema.name.cmp(&other.schema.name));
        let (offers, moments, loans, loaded) = Default::default();
        let (set, mut engine) = (Rc::new(Set { unopened: all.into(), offers, moments, loans, loaded }), self.clone());
        engine.within.journals.push(set.clone());
        let done = Box::pin(work(&engine)).await;
        for (_, Snapshot { link, .. }) in set.moments.take() {
            link.client().await.close().await;
        }
        let (mut loaded, mut faults) = (set.loaded.take(), Vec::new());
        let home = |(offer, _): &(Offer, u64)| offer.subscription.schema.name.clone();
        loaded.sort_by_key(home);
        for alike in loaded.chunk_by(|one, next| home(one) == home(next)).filter(|_| !self.cancel.is_cancelled()) {
            faults.extend(Box::pin(acknowledge_all(self, alike)).await.err());
        }
        (done, faults)
    }
}

impl Set {
    async fn has(&self, wanted: &Subscription) -> bool {
        let is_unopened = self.unopened.lock().await.iter().any(|own| own.is(wanted));
        is_unopened || self.offers.borrow().iter().any(|offer| offer.subscription.is(wanted))
    }

    /// `None` for one that must fend for itself: it is a stranger, is loaded already, or has a fault to find.
    pub(super) async fn offer(self: &Rc<Self>, engine: &Engine<'_>, wanted: &Subscription) -> Result<Option<Offer>> {
        let mut unopened = self.unopened.lock().await;
        if unopened.iter().any(|own| own.is(wanted)) {
            let alike: Vec<Subscription> = unopened.iter().filter(|own| own.server == wanted.server).cloned().collect();
            Box::pin(self.open(engine, &alike)).await?;
            unopened.retain(|own| own.server != wanted.server);
        }
        let offer = self.offers.borrow().iter().find(|offer| offer.subscription.is(wanted)).cloned();
        Ok(offer.map(|offer| Offer { set: Some(self.clone()), ..offer }))
    }

    async fn open(&self, engine: &Engine<'_>, all: &[Subscription]) -> Result<()> {
        let mut offers = Vec::new();
        for alike in all.chunk_by(|one, next| one.schema.name == next.schema.name) {
            offers.extend(open_all(engine, alike).await?.into_iter().flatten());
        }
        if let [Offer { subscription: first, entry, .. }, _, ..] = &offers[..] {
            // Its connection outlives it.
            let mut holder = Runner::new(engine, engine.variables.clone(), Mode::Query);
            let link = holder.servers.of(&first.schema, holder.access()).await?;
            // Some engines fix the moment only with the first read.
            Registry::reread(&holder, &link, &first.schema, entry).await?;
            let moment = Snapshot::of(link).await?;
            let logged: Vec<&Offer> = offers.iter().filter(|offer| offer.reads_log).collect();
            for alike in logged.chunk_by(|one, next| one.subscription.schema.name == next.subscription.schema.name) {
                catch_up(engine, alike).await?;
            }
            self.moments.borrow_mut().push((first.server.clone(), moment));
        }
        self.offers.borrow_mut().extend(offers);
        Ok(())
    }

    /// `None` once the moment is lost, with a read that broke off, or [given up](Set::make_way).
    pub(super) async fn moment_for(&self, runner: &mut Runner<'_, '_>, subscription: &Subscription) -> Option<Link> {
        let moment = self.moments.borrow().iter().find(|(server, _)| *server == subscription.server)?.1.clone();
        if let Some(token) = moment.token {
            return runner.servers.join(&subscription.schema, token).await.ok();
        }
        runner.first_row(&moment.link, &sql!("select 1 as one")).await.ok()?;
        runner.named += NAMES_EACH * self.loans.replace(self.loans.get() + 1);
        // A second reader would wait behind a writer that waits for the first.
        runner.servers.snapshot = moment.link.has_one_writer().then(|| moment.clone());
        Some(moment.link)
    }

    /// Gives up a moment that this writer would wait on for ever.
    pub(crate) fn make_way(&self, writer: &Link) {
        let is_in_the_way = |held: &Link| held.has_one_writer() && held.identity() == writer.identity();
        self.moments.borrow_mut().retain(|(_, moment)| !is_in_the_way(&moment.link));
    }

    pub(super) fn note_loaded(&self, offer: Offer, mark: u64) {
        let mut offers = self.offers.borrow_mut();
        offers.retain(|other| !other.subscription.is(&offer.subscription));
        self.moments.borrow_mut().retain(|(server, _)| offers.iter().any(|own| own.subscription.server == *server));
        self.loaded.borrow_mut().push((Offer { set: None, ..offer }, mark));
    }
}
