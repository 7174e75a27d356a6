//! What a mapping does to its journal before and after a load, each in a transaction on the source.

use std::collections::BTreeMap;
use std::rc::Rc;

use eltra_plugin::{Mapping, Task, definition};
use eltra_project::{DEFAULT_JKM, Datastore, Diagnostic, Schema};
use eltra_sql::{Column, Sql, Table, Type, Value, fact, journal, sql};

use super::capture::Capture;
use super::registry::{Entry, Registry, Subscriber};
use super::{Set, gap};
use crate::control::Control;
use crate::job::Job;
use crate::modules::refusal;
use crate::runner::{FATAL, Mode, Runner};
use crate::servers::Link;
use crate::{Engine, Result};

#[derive(Clone)]
pub(crate) struct Subscription {
    pub(crate) schema: Schema,
    pub(crate) source: Datastore,
    /// Where the source's server is, and where the source and the target are.
    pub(super) server: String,
    pub(super) from: String,
    pub(super) target: String,
    name: String,
    is_full: bool,
}

/// A window that is ready to be read.
#[derive(Clone)]
pub(crate) struct Offer {
    pub(crate) subscription: Subscription,
    /// Its `mark` is the window's.
    pub(crate) entry: Entry,
    pub(crate) journal: Table,
    pub(crate) reads_log: bool,
    /// False in a simulation or a test.
    pub(crate) is_open: bool,
    /// Whether the journal cannot tell what has changed.
    pub(crate) is_blind: bool,
    pub(super) set: Option<Rc<Set>>,
}

impl Subscription {
    pub(crate) fn of(engine: &Engine<'_>, job: &Job<'_>) -> Result<Option<Self>> {
        let Some(source) = job.journaled.clone() else { return Ok(None) };
        let schema = engine.schema_of(&source)?.clone();
        let name = job.mapping.subscriber.as_ref().unwrap_or(&job.name).clone();
        let (from, target) = (engine.place_of(&source, None)?, engine.place_of(&job.target, None)?);
        let server = schema.server.address(&engine.environment)?.place();
        Ok(Some(Self { schema, source, server, from, target, name, is_full: job.is_forced_full }))
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        (&self.from, &self.target, &self.name) == (&other.from, &other.target, &other.name)
    }

    /// Before the target is locked.
    pub(crate) async fn open(self, runner: &mut Runner<'_, '_>) -> Result<Offer> {
        let engine = runner.engine;
        if runner.is_simulation() || engine.project.rehearsal.is_some() {
            return Runner::new(engine, runner.variables.clone(), Mode::Query)
                .supervise(async |runner| self.look(runner).await)
                .await;
        }
        if let Some(set) = engine.within.journals.last()
            && let Some(offer) = set.offer(engine, &self).await?
        {
            return Ok(offer);
        }
        open_all(engine, &[self]).await?.swap_remove(0)
    }

    /// For a simulation or a test, which opens no window, and reads the whole table where there is no journal.
    async fn look(&self, runner: &mut Runner<'_, '_>) -> Result<Offer> {
        let registry = Registry::open(runner, &self.schema).await?;
        let entry = registry.find(&self.source).ok();
        let jkm = entry.as_ref().map_or(DEFAULT_JKM, |entry| &entry.jkm);
        let capture = Capture::of(runner, &registry, (&self.source, None), jkm).await?;
        let is_missing = entry.is_none();
        let offer = self.offer(&capture, entry.unwrap_or_else(|| capture.entry()));
        Ok(Offer { is_open: false, is_blind: offer.is_blind || is_missing, ..offer })
    }

    async fn prepare(&self, runner: &mut Runner<'_, '_>, registry: &mut Registry<'_>) -> Result<Offer> {
        let mut entry = registry.find(&self.source)?;
        let mut capture = Capture::of(runner, registry, (&self.source, None), &entry.jkm).await?;
        if let Some(why) = capture.damage(runner, registry, &entry).await? {
            if !self.is_full {
                return Err(gap(&self.source, why));
            }
            let (restarted, later) = capture.start(runner, registry, Some(entry)).await?;
            registry.commit(runner).await?;
            capture.run_tasks(runner, registry, &later).await?;
            entry = restarted.ok_or_else(|| gap(&self.source, why))?;
        }
        Ok(self.offer(&capture, entry))
    }

    fn offer(&self, capture: &Capture<'_>, entry: Entry) -> Offer {
        let (journal, reads_log) = (capture.journal().clone(), capture.jkm.module.reads_log);
        Offer {
            subscription: self.clone(),
            entry,
            journal,
            reads_log,
            is_open: true,
            is_blind: capture.blindness().is_some(),
            set: None,
        }
    }

    fn subscriber<'e>(&self, entry: &'e mut Entry) -> Option<&'e mut Subscriber> {
        entry.subscribers.iter_mut().find(|known| (&known.name, &known.target) == (&self.name, &self.target))
    }
}

impl Offer {
    /// The connection on which to read the source.
    pub(crate) async fn link(&self, runner: &mut Runner<'_, '_>) -> Result<Link> {
        if let Some(set) = &self.set
            && let Some(link) = set.moment_for(runner, &self.subscription).await
        {
            return Ok(link);
        }
        runner.servers.of(&self.subscription.schema, crate::servers::Access::Read).await
    }

    /// Once the target has committed the position `mark`.
    pub(crate) async fn acknowledge(&self, engine: &Engine<'_>, mark: u64) -> Result<()> {
        match &self.set {
            Some(set) => set.note_loaded(self.clone(), mark),
            None => acknowledge_all(engine, &[(self.clone(), mark)]).await?,
        }
        Ok(())
    }

    /// From here on, the journal keeps what the subscriber has not acknowledged.
    async fn stamp(&mut self, runner: &mut Runner<'_, '_>, registry: &mut Registry<'_>) -> Result<()> {
        let (Self { subscription, journal, .. }, window) = (&*self, Sql::name(journal::WINDOW));
        let mut entry = registry.find(&subscription.source)?;
        entry.mark += 1;
        if subscription.subscriber(&mut entry).is_none() {
            let Subscription { name, target, .. } = subscription.clone();
            entry.subscribers.push(Subscriber { name, target, mark: entry.purged, saved: None });
        }
        let stamp = sql!(
            "update {journal} set {window} = {mark} where {window} is null",
            journal,
            window,
            mark = Value::from(entry.mark)
        );
        let link = &registry.link;
        // Without statistics, the source might be read whole to find these keys.
        let analyze = link.technology().facts.sql(fact::ANALYZE, &[("table", journal), ("columns", &journal.columns)]);
        if runner.execute(link, &stamp).await? > 0
            && let Some(analyze) = analyze.filter(|_| !link.has_one_writer())
        {
            runner.execute(link, &analyze).await?;
        }
        self.entry = entry;
        registry.save(runner, &self.entry).await
    }
}

async fn amend<T>(
    engine: &Engine<'_>,
    schema: &Schema,
    work: impl AsyncFnOnce(&mut Runner<'_, '_>, &mut Registry<'_>) -> Result<T>,
) -> Result<T> {
    let in_transaction = async |runner: &mut Runner<'_, '_>| {
        let mut registry = Registry::open(runner, schema).await?;
        let done = work(runner, &mut registry).await?;
        runner.commit(&registry.link).await.map(|()| done)
    };
    let done = Runner::new(engine, engine.variables.clone(), Mode::Amend).supervise(in_transaction).await;
    // No row of the target hangs on this commit.
    done.map_err(|fault| {
        if fault.origin == eltra_project::Origin::InDoubt {
            fault.with_origin(eltra_project::Origin::Failed)
        } else {
            fault
        }
    })
}

/// All are of one logical schema.
pub(super) async fn open_all(engine: &Engine<'_>, all: &[Subscription]) -> Result<Vec<Result<Offer>>> {
    amend(engine, &all[0].schema, async |runner, registry| {
        let mut offers = Vec::new();
        for subscription in all {
            match Box::pin(subscription.prepare(runner, registry)).await {
                Err(fault) if FATAL.contains(&fault.code) || all.len() == 1 => return Err(fault),
                offer => offers.push(offer),
            }
        }
        let losses = collect_for(runner, registry, &offers.iter().flatten().collect::<Vec<_>>()).await?;
        for offer in &mut offers {
            let Ok(ready) = offer else { continue };
            match losses.get(&ready.entry.jkm) {
                Some(why) => *offer = Err(gap(&ready.subscription.source, why)),
                None => ready.stamp(runner, registry).await?,
            }
        }
        Ok(offers)
    })
    .await
}

/// Brings the journals of these offers up to date with the log. All are of one logical schema.
pub(super) async fn catch_up(engine: &Engine<'_>, offers: &[&Offer]) -> Result<()> {
    amend(engine, &offers[0].subscription.schema, async |runner, registry| {
        collect_for(runner, registry, offers).await.map(drop)
    })
    .await
}

/// Gives, by JKM, why its log is no longer whole.
async fn collect_for(
    runner: &mut Runner<'_, '_>,
    registry: &mut Registry<'_>,
    offers: &[&Offer],
) -> Result<BTreeMap<String, String>> {
    let logs =
        offers.iter().filter(|offer| offer.reads_log).map(|offer| (&offer.entry.jkm, offer.subscription.is_full));
    let mut losses = BTreeMap::new();
    for (jkm, is_full) in logs.collect::<BTreeMap<_, _>>() {
        losses.extend(registry.collect(runner, jkm, is_full).await?.map(|why| (jkm.clone(), why)));
    }
    Ok(losses)
}

/// All are of one logical schema.
pub(super) async fn acknowledge_all(engine: &Engine<'_>, loaded: &[(Offer, u64)]) -> Result<()> {
    let acknowledged = amend(engine, &loaded[0].0.subscription.schema, async |runner, registry| {
        for (Offer { subscription, journal, .. }, mark) in loaded {
            let Ok(mut entry) = registry.find(&subscription.source) else { continue };
            let Some(subscriber) = subscription.subscriber(&mut entry) else { continue };
            (subscriber.mark, subscriber.saved) = (subscriber.mark.max(*mark), Some(Control::now()));
            registry.purge(runner, entry, journal).await?;
        }
        Ok(())
    });
    acknowledged.await.map_err(|fault: Diagnostic| fault.with_note("the journal keeps its keys until the next load"))
}

impl Registry<'_> {
    /// Saves the entry, and deletes the keys that none of its subscribers needs.
    pub(super) async fn purge(&mut self, runner: &mut Runner<'_, '_>, mut entry: Entry, journal: &Table) -> Result<()> {
        let Some(oldest) = entry.subscribers.iter().map(|own| own.mark).min().filter(|mark| *mark > entry.purged)
        else {
            return self.save(runner, &entry).await;
        };
        entry.purged = oldest;
        let technology = self.link.technology();
        let is_old = sql!("{window} <= {oldest}", window = Sql::name(journal::WINDOW), oldest = Value::from(oldest));
        let mut delete = sql!("delete from {journal} where {is_old}", journal, is_old);
        if let (Some(template), Some(id)) = (technology.facts.get(fact::DELETE_LISTED), journal.column(journal::ID)) {
            runner.named += 1;
            let native = id.facts.get(fact::column::NATIVE_TYPE).unwrap_or_default();
            let column = Column::new(journal::ID, Type::BigInt).with(fact::column::NATIVE_TYPE, native);
            let list = Mapping::private_table(technology, format!("eltra$_purged_{}", runner.named), &[column]);
            let create = definition::create_work_table(technology, &list).map_err(|failure| refusal(failure, &[]))?;
            let fill =
                list.insert(&list.columns, &sql!("select {id} from {journal} where {is_old}", id, journal, is_old));
            let tasks = [Task::execute("Create work table", create), Task::execute("List old keys", fill)];
            runner.run_all(&tasks, crate::runner::Scene::on(&self.link)).await?;
            delete = Sql::fill(template, &[("table", journal), ("column", id), ("list", &list)]);
        }
        self.run(runner, "Purge the journal", delete).await?;
        self.save(runner, &entry).await
    }
}
