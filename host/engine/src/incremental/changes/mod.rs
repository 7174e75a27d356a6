//! The rows that one run is to load under `journal`: those whose keys the journal has got since the position.
//!
//! The SELECT sees only these rows of its source, as they are now. The module is also given the keys, and removes the
//! target's rows that have one of them and that the SELECT no longer gives.

mod options;

use eltra_compiler::{Origin, Output, Query};
use eltra_connector::Cell;
use eltra_plugin::{Flow, Mapping as Request};
use eltra_project::{Datastore, Diagnostic, Mapping, Variables};
use eltra_sql::{Assignment, Column, Sql, Table, Technology, ToSql, Value, fact, sql};

use super::digest;
use super::position::{Digested, Start};
use crate::Result;
use crate::job::Job;
use crate::journal::{Entry, Offer, Registry, gap};
use crate::load::Target;
use crate::modules::KnowledgeModule;
use crate::runner::{Runner, unrenderable};
use crate::select::{Loader, Select, Source};
use crate::servers::{Access, BROKEN_CONSTRAINT, Link};

pub(crate) struct Changes {
    offer: Offer,
    start: Start,
    /// The window that the target has, unless the load is full.
    since: Option<u64>,
    is_idle: bool,
    /// Where the source is read.
    link: Link,
    /// Where the keys are, and what gives them after a FROM.
    keys: (Link, Sql),
    /// For each column of the key, the result that has its values.
    carriers: Vec<usize>,
}

impl Changes {
    /// The table that the header key `journal` names.
    pub(crate) fn source(
        mapping: &Mapping,
        variables: &Variables,
        select: Option<&Query>,
        ikm: Option<&KnowledgeModule<'_>>,
    ) -> Result<Option<Datastore>> {
        let Some(text) = &mapping.journal else { return Ok(None) };
        let source = Datastore::parse(text, variables)?;
        let fault = |message: String| Diagnostic::invalid("journal", message).at(&text.span);
        if mapping.watermark.is_some() || mapping.consume.is_some() {
            return Err(fault("a mapping with a `journal` can have no `watermark` or `consume`".into()));
        }
        if let Some(ikm) = ikm.filter(|ikm| !ikm.module.follows_journal) {
            let unable = fault(format!("IKM `{}` cannot follow a journal", ikm.module.name));
            return Err(unable.with_fix("set `ikm = \"merge\"` or `ikm = \"scd2\"`"));
        }
        match select.map(|select| select.mentions_of(|read| source.means(read))) {
            None | Some(1) => Ok(Some(source)),
            Some(0) => Err(fault(format!("the SELECT does not read `{source}`"))),
            Some(_) => {
                Err(fault(format!("the SELECT names `{source}` twice, and would see only changed rows in both"))
                    .with_fix("look other rows up through a view"))
            }
        }
    }

    pub(crate) async fn open(
        runner: &mut Runner<'_, '_>,
        job: &Job<'_>,
        target: &Target,
        offer: Offer,
    ) -> Result<Self> {
        let mut start = Start::find(runner, job, target).await?;
        start.unplaced.take().filter(|_| runner.engine.project.rehearsal.is_none()).map_or(Ok(()), Err)?;
        let (link, schema, source) =
            (offer.link(runner).await?, &offer.subscription.schema, &offer.subscription.source);
        // A log's last keys reach the journal after a set's moment.
        let journal_link = if offer.reads_log { runner.servers.of(schema, Access::Read).await? } else { link.clone() };
        let since =
            (!start.is_full).then(|| start.position.mark.as_ref().and_then(|mark| mark.parse().ok()).unwrap_or(0));
        let mut is_idle = false;
        if let (Some(since), true) = (since, offer.is_blind) {
            is_idle = since >= offer.entry.mark;
        } else if let Some(since) = since {
            let entry = Registry::reread(runner, &journal_link, schema, &offer.entry).await?;
            if !entry.is_some_and(|entry| (entry.purged..=entry.mark).contains(&since)) {
                return Err(gap(source, "it does not reach back to this target's position"));
            }
            let (count, note) = offer.entry.backlog(runner, &journal_link, &offer.journal, since).await?;
            note.map_or(Ok(()), |why| Err(gap(source, &why)))?;
            // Another run may have loaded a later window while this one waited.
            is_idle = (count == 0 && !job.ikm.options.is_on("recycle_errors")) || since >= offer.entry.mark;
        }
        let rows = sql!(
            "(select * from {journal} where {is_new})",
            journal = offer.journal,
            is_new = Entry::is_after(since.unwrap_or(0))
        );
        let is_idle = is_idle && offer.is_open;
        Ok(Self { offer, start, since, is_idle, link, keys: (journal_link, rows), carriers: Vec::new() })
    }

    pub(crate) fn is_full(&self) -> bool {
        self.since.is_none()
    }

    /// Whether the SELECT is given only the changed rows.
    pub(crate) fn is_partial(&self) -> bool {
        !self.is_full() && !self.offer.is_blind
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.is_idle
    }

    /// The source, and the connection to read it on.
    pub(crate) fn reader(&self) -> (Datastore, Link) {
        (self.offer.subscription.source.clone(), self.link.clone())
    }

    /// Makes sure that the SELECT can be answered key by key, and leaves it only the changed rows.
    pub(crate) async fn claim(
        &mut self,
        runner: &mut Runner<'_, '_>,
        loader: &Loader<'_>,
        select: &mut Select,
        target: &Target,
    ) -> Result<()> {
        let (wanted, entry) = (&self.offer.subscription.source, &self.offer.entry);
        let refuse = |message: String| Diagnostic::failed("journal", message).at(&wanted.span);
        let number = select
            .sources
            .iter()
            .position(|source| wanted.means(&source.datastore) && source.table.name == entry.name());
        let number = number.ok_or_else(|| refuse(format!("the SELECT does not read the table `{wanted}`")))?;
        if let Some(why) = select.query.ties_rows_of(number, &select.binding) {
            return Err(refuse(format!("under a journal, each row of `{wanted}` must count by itself, but {why}")));
        }
        let table = &select.sources[number].table;
        for name in &entry.key {
            let origin = table
                .columns
                .iter()
                .position(|column| column.name == *name)
                .map(|column| Origin { source: number, column });
            if origin.is_some_and(|origin| select.binding.ungrouped.contains(&origin)) {
                return Err(refuse(format!("under a journal, a GROUP BY must have `{name}` of `{wanted}`")));
            }
            let carries =
                |output: &Output| !output.united && origin.is_some_and(|origin| output.origins.contains(&origin));
            let missing =
                refuse(format!("the target must have `{name}` of `{wanted}` as it is, for a deleted row to be found"));
            let carrier = select.binding.outputs.iter().flatten().position(carries);
            self.carriers.push(
                carrier.ok_or_else(|| missing.with_fix("give it among the results, unchanged and not in a union"))?,
            );
        }
        let read =
            select.binding.uses.keys().filter(|origin| origin.source == number).map(|origin| select.column(*origin));
        let read: Vec<Digested> = read.map(Digested::of).collect();
        let before = std::mem::replace(&mut self.start.position.digested, read);
        let is_altered =
            !before.is_empty() && self.start.position.digested.iter().any(|column| !before.contains(column));
        let now = identity(runner, &select.query)?;
        let is_edited = self.start.position.read_from.replace(now.clone()).is_some_and(|before| before != now);
        if self.is_partial() && is_edited {
            let fault =
                refuse("the SELECT, or a variable in its conditions, is not what it was in the last load".into());
            let mapping = &self.start.position.mapping;
            return Err(fault.with_fix(format!(
                "run it with `--full`, or keep the loaded rows as they are: `eltra position set {mapping} start`"
            )));
        }
        if self.is_partial() && is_altered {
            return Err(gap(wanted, "the columns that the SELECT reads were altered"));
        }
        if !self.is_partial() || self.is_idle {
            return Ok(());
        }
        // The source and the target must be given the very same keys.
        let key = self.key();
        if self.keys.0 != self.link || self.link == target.link {
            let copy = self.copy_keys(runner, loader, &self.link, key.clone()).await?;
            self.keys = (self.link.clone(), copy.to_sql());
        }
        select.sources[number].narrow(sql!("({key}) in (select {key} from {keys} k)", key, keys = self.keys.1));
        Ok(())
    }

    /// Brings the keys to the target's server, as the target has them.
    pub(crate) async fn changed(
        &self,
        runner: &mut Runner<'_, '_>,
        loader: &Loader<'_>,
        (flow, outputs): (&mut Flow, &[Output]),
        link: &Link,
    ) -> Result<Option<Table>> {
        if !self.is_partial() {
            return Ok(None);
        }
        for (column, output) in flow.columns.iter_mut().zip(outputs) {
            column.facts.flag(fact::column::CONSTANT, output.origins.is_empty() && output.inputs.is_empty());
        }
        // The key of a row that the SELECT leaves out need not fit the target.
        let roomy = |(own, carrier): (&Column, &usize)| match &flow.columns[*carrier] {
            column
                if column.ty.holds(own.ty)
                    || column.facts.has(fact::column::PADDED)
                    || column.facts.has(fact::COMPARABLE) =>
            {
                column.clone()
            }
            column if column.ty.is_text() && link.technology().facts.has(fact::KEY_HINT) => column.clone(),
            column => Column::new(&column.name, column.ty.widened()),
        };
        self.copy_keys(runner, loader, link, self.key().iter().zip(&self.carriers).map(roomy).collect()).await.map(Some)
    }

    fn key(&self) -> Vec<Column> {
        self.offer.entry.key.iter().filter_map(|name| self.offer.journal.column(name).cloned()).collect()
    }

    /// Each once, into a work table of these `columns`.
    async fn copy_keys(
        &self,
        runner: &mut Runner<'_, '_>,
        loader: &Loader<'_>,
        to: &Link,
        columns: Vec<Column>,
    ) -> Result<Table> {
        let ((from, keys), key) = (&self.keys, self.key());
        let technology = from.technology();
        let values = key.iter().zip(&columns).map(|(source, column)| {
            let value =
                if source.ty.is_text() { technology.comparable(source, source.to_sql()) } else { source.to_sql() };
            let value = if from == to { Assignment { technology, column, value, source }.exact() } else { value };
            sql!("{value} as {column}", value, column)
        });
        let is_known = Sql::all(key.iter().map(|column| sql!("{column} is not null", column)));
        let rows = sql!(
            "(select distinct {values} from {keys} k where {is_known})",
            values = Sql::join(", ", values),
            keys,
            is_known
        );
        let source = Source::of_rows(&self.offer.subscription.source, from, columns.clone(), rows);
        let joined = columns.into_iter().map(|column| column.with(fact::column::JOINED, ""));
        source.copy_to(runner, loader, to, joined.enumerate().collect()).await
    }

    /// In the target's transaction. Where the module has held rows back, the next run gets this window again, and a
    /// warning says so.
    pub(crate) async fn save(&mut self, runner: &mut Runner<'_, '_>) -> Result<Option<Diagnostic>> {
        if let Some(held) = held(runner) {
            let again = if self.is_full() { "a later run with `--full`" } else { "a later run" };
            let message = format!("deleted rows that others still refer to, and that {again} is to remove: {held}");
            return Ok(Some(Diagnostic::failed("journal", message)));
        }
        let Start { positions, stored, position, .. } = &mut self.start;
        (self.since, position.mark) = (Some(self.offer.entry.mark), Some(self.offer.entry.mark.to_string()));
        if let Some(stored) = stored {
            positions.remove(runner, stored).await?;
        }
        positions.add(runner, position).await.map(|()| None)
    }

    /// Adds to a load's failure what may have caused it.
    pub(crate) fn explain(runner: &mut Runner<'_, '_>, fault: Diagnostic) -> Diagnostic {
        match held(runner).filter(|_| fault.code == BROKEN_CONSTRAINT) {
            Some(_) => {
                fault.with_fix("a deleted row that others still refer to may be in the way: delete those others")
            }
            None => fault,
        }
    }

    pub(crate) async fn acknowledge(&self, runner: &mut Runner<'_, '_>) -> Result<()> {
        let Some(mark) = self.since.filter(|_| self.offer.is_open) else { return Ok(()) };
        runner.servers.close_all_but(None).await;
        Box::pin(self.offer.acknowledge(runner.engine, mark)).await
    }
}

fn held(runner: &mut Runner<'_, '_>) -> Option<Value> {
    runner.take_result(Request::HELD).filter(|held| *held != Value::from(0))
}

/// A variable among the results, such as a batch's number, may differ from load to load. Positions hold these, so the way to
/// make one must never change.
fn identity(runner: &Runner<'_, '_>, query: &Query) -> Result<String> {
    let ([results, rest], plain) = (query.essence(), Technology::default());
    let results = results.render_with(&plain, &|name| Some(name.into())).map_err(unrenderable)?;
    Ok(format!("{:032x}", digest([Cell::Text(&results), Cell::Text(&runner.render_masked(&plain, &rest)?)])))
}
