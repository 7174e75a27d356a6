//! Turns and private tables, made of views and tables whose names hold their connection's id.
//!
//! Each such view gives the time when its owner last renewed it. Whoever finds one that is older than the [`LEASE`] removes all
//! that its owner left. To take a turn, a connection makes a view for the table, and then waits until it sees no other; of two that
//! wait, the younger steps back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use eltra_connector::{Class, Error, Result};
use eltra_sql::{Sql, TableName, Value, sql};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use crate::cluster::Cluster;

pub(crate) const PREFIX: &str = "eltra_work_";
const LEASE: Duration = Duration::from_secs(40);
const RENEWAL: Duration = Duration::from_secs(8);
/// With less than this left of its lease, a connection starts no statement.
const MARGIN: Duration = Duration::from_secs(10);
const TURN_POLL: Duration = Duration::from_millis(250);

/// The cluster's clock, since those of two hosts may differ.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    start: u64,
    since: SystemTime,
}

impl Clock {
    pub(crate) async fn read(cluster: &Cluster) -> Result<Self> {
        let rows = cluster.ask(&sql!("select cast(cast(to_unixtime(now()) as bigint) as varchar)")).await?;
        let start =
            number(&rows).ok_or_else(|| Error::new(Class::Connection, "the server does not answer as Trino does"))?;
        Ok(Self { start, since: SystemTime::now() })
    }

    /// A connection's id. It starts with the time, so that the younger is the greater.
    pub(crate) fn new_id(self) -> String {
        format!("{:09x}{:011x}", self.now(), fastrand::u64(..1 << 44))
    }

    fn now(self) -> u64 {
        self.start + self.since.elapsed().unwrap_or_default().as_secs()
    }

    fn is_within(self, span: Duration, time: u64) -> bool {
        self.now() < time + span.as_secs()
    }

    /// Whether the connection with this id is so young that it may not have made its view yet.
    pub(crate) fn is_fresh(self, id: &str) -> bool {
        id.get(..9).and_then(|born| u64::from_str_radix(born, 16).ok()).is_none_or(|born| self.is_within(LEASE, born))
    }
}

pub(crate) struct Claims {
    cluster: Cluster,
    pub(crate) clock: Clock,
    pub(crate) id: String,
    views: Arc<Mutex<Views>>,
    renewer: JoinHandle<()>,
    /// Where its private tables are, once it has a view there.
    home: Option<String>,
    tables: BTreeSet<String>,
}

#[derive(Default)]
struct Views {
    /// Each with the time that it gives.
    held: Vec<(TableName, u64)>,
    has_lapsed: bool,
}

impl Claims {
    pub(crate) fn new(cluster: Cluster, clock: Clock, id: String) -> Self {
        let views = Arc::<Mutex<Views>>::default();
        let renewer = tokio::spawn(renew(cluster.clone(), clock, views.clone()));
        Self { cluster, clock, id, views, renewer, home: None, tables: BTreeSet::new() }
    }

    pub(crate) async fn take_turn(&mut self, schema: &str, table: &str) -> Result<()> {
        let end = format!("_turn_{}", digest(table));
        let (view, own) = (self.name(schema, &end), self.id.clone());
        loop {
            self.hold(&view).await?;
            self.home.get_or_insert_with(|| schema.into());
            let mut rivals = self.sweep(schema).await?;
            loop {
                rivals.retain(|_, views| views.iter().any(|name| name.ends_with(&end)));
                let is_held = self.views.lock().await.held.iter().any(|(held, _)| *held == view);
                match rivals.keys().next() {
                    None if is_held => return Ok(()),
                    Some(oldest) if *oldest < own => self.release(&view).await?,
                    _ if !is_held => break,
                    _ => {}
                }
                tokio::time::sleep(TURN_POLL).await;
                rivals = self.sweep(schema).await?;
            }
        }
    }

    /// The real table that stands for a private one.
    pub(crate) async fn private(&mut self, name: &str) -> Result<TableName> {
        let home = self.home().await?;
        let table = self.name(&home, &format!("_{}", digest(name)));
        self.tables.insert(table.name.clone());
        Ok(table)
    }

    pub(crate) fn forget(&mut self, dropped: &TableName) {
        self.tables.remove(&dropped.name);
    }

    /// The schema of its first turn, or else the default one.
    pub(crate) async fn home(&mut self) -> Result<String> {
        let home = self.home.clone().unwrap_or(self.cluster.settings.default_schema().into());
        if self.views.lock().await.held.iter().all(|(view, _)| view.schema.as_ref() != Some(&home)) {
            self.hold(&self.name(&home, "_lease")).await?;
            self.sweep(&home).await?;
        }
        Ok(self.home.insert(home).clone())
    }

    pub(crate) async fn check_lease(&self) -> Result<()> {
        let views = self.views.lock().await;
        if views.has_lapsed || views.held.iter().any(|(_, renewed)| !self.clock.is_within(LEASE - MARGIN, *renewed)) {
            return Err(Error::new(
                Class::Resource,
                "the run was held up for so long that another may have taken its turn",
            ));
        }
        Ok(())
    }

    /// What cannot be dropped now is swept later.
    pub(crate) async fn release_all(&mut self) {
        let mut views = self.views.lock().await;
        for name in std::mem::take(&mut self.tables) {
            drop_if_there(&self.cluster, "table", &TableName { schema: self.home.clone(), name }).await.ok();
        }
        for (view, _) in std::mem::take(&mut views.held) {
            drop_if_there(&self.cluster, "view", &view).await.ok();
        }
    }

    /// Removes what dead connections have left in a schema. Gives the views of the others that live, by id.
    pub(crate) async fn sweep(&self, schema: &str) -> Result<BTreeMap<String, Vec<String>>> {
        let mut owners: BTreeMap<String, [Vec<String>; 2]> = BTreeMap::new();
        for (name, is_view) in crate::catalog::tables(&self.cluster, schema).await? {
            if let Some(id) = owner(&name).filter(|id| *id != self.id) {
                owners.entry(id.into()).or_default()[usize::from(is_view)].push(name);
            }
        }
        let (mut living, within) =
            (BTreeMap::new(), |name: &String| TableName { schema: Some(schema.into()), name: name.clone() });
        for (id, [tables, views]) in owners {
            if self.clock.is_fresh(&id)
                || !self.is_dead(views.first().map(within), schema, &id).await?
                || self.stop_queries_of(&id).await?
            {
                living.insert(id, views);
                continue;
            }
            for (kind, name) in tables.iter().map(|name| ("table", name)).chain(views.iter().map(|name| ("view", name)))
            {
                // Another login's may not be ours to drop, and another sweeper may be quicker.
                drop_if_there(&self.cluster, kind, &within(name)).await.ok();
            }
        }
        Ok(living)
    }

    async fn is_dead(&self, view: Option<TableName>, schema: &str, id: &str) -> Result<bool> {
        let Some(view) = view else {
            // Its view may have been made just after the views were listed.
            let again = crate::catalog::tables(&self.cluster, schema).await?;
            return Ok(!again.iter().any(|(name, is_view)| *is_view && owner(name) == Some(id)));
        };
        match self.cluster.ask(&sql!("select renewed from {view}", view)).await {
            Err(error) if error.class() == Class::Connection || error.message.starts_with("Access Denied") => {
                Err(error)
            }
            // It may have been dropped or replaced just now.
            rows => Ok(number(&rows.unwrap_or_default()).is_some_and(|renewed| !self.clock.is_within(LEASE, renewed))),
        }
    }

    /// As far as this login may. Says whether it saw any, since those could still commit.
    async fn stop_queries_of(&self, id: &str) -> Result<bool> {
        let source = Value::Text(source(id));
        let running =
            sql!("select query_id from system.runtime.queries where source = {source} and \"end\" is null", source);
        let queries = match self.cluster.ask(&running).await {
            Err(error) if error.class() == Class::Statement => Vec::new(),
            listed => listed?,
        };
        let has_any = !queries.is_empty();
        for query in queries.into_iter().flatten().flatten() {
            let stop =
                sql!("call system.runtime.kill_query({query}, 'its session has died')", query = Value::Text(query));
            self.cluster.ask(&stop).await.ok();
        }
        Ok(has_any)
    }

    async fn hold(&self, view: &TableName) -> Result<()> {
        let (mut views, now) = (self.views.lock().await, self.clock.now());
        views.held.retain(|(held, _)| held != view);
        views.held.push((view.clone(), now));
        stamp(&self.cluster, view, now).await
    }

    async fn release(&self, view: &TableName) -> Result<()> {
        let mut views = self.views.lock().await;
        if views.held.iter().any(|(held, _)| held == view) {
            drop_if_there(&self.cluster, "view", view).await?;
            views.held.retain(|(held, _)| held != view);
        }
        Ok(())
    }

    fn name(&self, schema: &str, end: &str) -> TableName {
        TableName { schema: Some(schema.into()), name: format!("{PREFIX}{}{end}", self.id) }
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        self.renewer.abort();
    }
}

/// What the cluster lists a connection's queries under.
pub(crate) fn source(id: &str) -> String {
    format!("eltra {id}")
}

/// The id in the name of a claim.
pub(crate) fn owner(name: &str) -> Option<&str> {
    let (id, _) = name.strip_prefix(PREFIX)?.split_once('_')?;
    (id.len() == 20 && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(id)
}

async fn renew(cluster: Cluster, clock: Clock, views: Arc<Mutex<Views>>) {
    loop {
        tokio::time::sleep(RENEWAL).await;
        let Views { held, has_lapsed } = &mut *views.lock().await;
        for (view, renewed) in held {
            let now = clock.now();
            if stamp(&cluster, view, now).await.is_ok() {
                *has_lapsed |= !clock.is_within(LEASE, std::mem::replace(renewed, now));
            }
        }
    }
}

async fn stamp(cluster: &Cluster, view: &TableName, now: u64) -> Result<()> {
    let now = Value::Text(now.to_string());
    let create =
        sql!("create or replace view {view} security invoker as select cast({now} as varchar) as renewed", view, now);
    cluster.ask(&create).await.map(drop)
}

async fn drop_if_there(cluster: &Cluster, kind: &str, name: &TableName) -> Result<()> {
    cluster.ask(&sql!("drop {kind} if exists {name}", kind = Sql::code(kind), name)).await.map(drop)
}

fn number(rows: &[Vec<Option<String>>]) -> Option<u64> {
    rows.first()?.first()?.as_ref()?.parse().ok()
}

pub(crate) fn digest(name: &str) -> String {
    hex::encode(&Sha256::digest(name.to_lowercase())[..8])
}
