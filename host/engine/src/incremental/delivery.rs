//! The files that one run is to load under `consume`.
//!
//! They are put away only after the commit. A run that dies in between leaves files whose digests the position has, so
//! the next run puts them away unread.

use std::collections::HashSet;

use eltra_compiler::Query;
use eltra_connector::{Arrival, Cell, Lookup};
use eltra_project::{Datastore, Diagnostic, Mapping, Variables};

use glob::Pattern;

use super::overlap::digest;
use super::position::{Position, Start};
use crate::for_each::{ANY_CASE, FILE_OPTION};
use crate::job::Job;
use crate::load::Target;
use crate::runner::Runner;
use crate::servers::Access;
use crate::{Engine, Result};

const ARCHIVE_OPTION: &str = "option.archive";

pub(crate) struct Delivery {
    source: Datastore,
    /// With all the files that are complete, loaded before or not.
    present: Lookup,
    new: Vec<Arrival>,
    start: Start,
}

impl Delivery {
    /// The table that the header key `consume` names.
    pub(crate) fn source(
        engine: &Engine<'_>,
        mapping: &Mapping,
        variables: &Variables,
        select: Option<&Query>,
    ) -> Result<Option<Datastore>> {
        let Some(text) = &mapping.consume else { return Ok(None) };
        let (source, fault) = (Datastore::parse(text, variables)?, |message: String| {
            Diagnostic::invalid("invalid-name", message).at(&text.span)
        });
        if mapping.watermark.is_some() {
            return Err(fault("a mapping can have a `watermark` or `consume`, but not both".into()));
        }
        if select.is_some_and(|select| !select.sources.iter().any(|read| source.means(read))) {
            return Err(fault(format!("the SELECT does not read `{source}`")));
        }
        let own = Consumed::of(engine, &source, variables)?;
        let is_rival = |name: &&str| {
            let other =
                engine.project.mapping(name).ok().and_then(|other| Datastore::parse(&other.consume?, variables).ok());
            *name != mapping.name
                && other
                    .and_then(|other| Consumed::of(engine, &other, variables).ok())
                    .is_some_and(|other| own.overlaps(&other))
        };
        match engine.project.mapping_names().filter(|_| own.is_archived).find(is_rival) {
            None => Ok(Some(source)),
            Some(rival) => {
                let fault = fault(format!(
                    "`{rival}` also consumes the files of `{source}`, and would miss those that this one archives"
                ));
                Err(fault.with_fix("leave out `archive`, or consume them once, into a table that both read"))
            }
        }
    }

    pub(crate) async fn open(runner: &mut Runner<'_, '_>, job: &Job<'_>, target: &Target) -> Result<Option<Self>> {
        let Some(source) = job.consumed.clone() else { return Ok(None) };
        let mut start = Start::find(runner, job, target).await?;
        start.unplaced.take().map_or(Ok(()), Err)?;
        let present = present(runner, &source, start.is_full).await?;
        let mut seen =
            if start.is_full { Default::default() } else { start.positions.seen(runner, &start.position).await? };
        let mut listed = HashSet::new();
        let is_new = |file: &&Arrival| listed.insert(identity(file)) && !seen.take(identity(file));
        let new: Vec<Arrival> = present.only.iter().flatten().filter(is_new).cloned().collect();
        if job.is_forced_full && new.is_empty() {
            return Err(
                Diagnostic::failed("position", format!("`{source}` has no file to load again")).at(&source.span)
            );
        }
        start.position.mark = new.last().map(|file| file.name.clone());
        Ok(Some(Self { source, present, new, start }))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.start.is_full
    }

    pub(crate) fn files(&self) -> (Datastore, Vec<Arrival>) {
        (self.source.clone(), self.new.clone())
    }

    /// In the target's transaction.
    pub(crate) async fn save(&self, runner: &mut Runner<'_, '_>) -> Result<()> {
        let Start { positions, stored, position, is_full, .. } = &self.start;
        if let Some(stored) = stored.as_ref().filter(|_| *is_full) {
            positions.remove(runner, stored).await?;
        }
        positions.update(runner, position).await?;
        positions.add_digests(runner, position, &self.new.iter().map(identity).collect::<Vec<_>>()).await
    }

    pub(crate) async fn archive(&self, runner: &mut Runner<'_, '_>) -> Result<()> {
        if runner.is_simulation() {
            return Ok(());
        }
        let link = runner.servers.of(runner.engine.schema_of(&self.source)?, Access::Read).await?;
        link.call(async |client| client.archive(self.present.clone()).await).await
    }

    /// The position at which the files up to this name count as loaded, and their digests.
    pub(super) async fn up_to(
        runner: &mut Runner<'_, '_>,
        source: &Datastore,
        name: &str,
        fresh: Position,
    ) -> Result<(Position, Vec<u128>)> {
        let files = present(runner, source, true).await?.only.unwrap_or_default();
        if !name.is_empty() && !files.iter().any(|file| file.name == name) {
            let unknown = Diagnostic::invalid("position", format!("`{source}` has no file `{name}`"));
            return Err(unknown
                .with_note("'' says that none is loaded")
                .suggesting(name, files.iter().map(|file| &file.name)));
        }
        Ok((
            Position { mark: Some(name.into()), ..fresh },
            files.iter().filter(|file| *file.name <= *name).map(identity).collect(),
        ))
    }
}

/// The files that a mapping consumes.
struct Consumed {
    place: (String, Option<String>),
    glob: String,
    is_archived: bool,
}

impl Consumed {
    fn of(engine: &Engine<'_>, source: &Datastore, variables: &Variables) -> Result<Self> {
        let schema = engine.schema_of(source)?;
        let options =
            engine.model_of(schema, &source.name, variables)?.map(|model| model.table.facts).unwrap_or_default();
        let glob = options.get(FILE_OPTION).map_or_else(|| format!("{}.*", source.name.text), String::from);
        Ok(Self {
            place: (schema.server.url.value.clone(), schema.physical.clone()),
            glob,
            is_archived: options.has(ARCHIVE_OPTION),
        })
    }

    fn overlaps(&self, other: &Self) -> bool {
        let covers = |one: &str, other: &str| {
            one == other || Pattern::new(one).is_ok_and(|one| one.matches_with(other, ANY_CASE))
        };
        self.place == other.place && (covers(&self.glob, &other.glob) || covers(&other.glob, &self.glob))
    }
}

async fn present(runner: &mut Runner<'_, '_>, source: &Datastore, archived: bool) -> Result<Lookup> {
    let schema = runner.engine.schema_of(source)?;
    let link = runner.servers.of(schema, Access::Read).await?;
    if link.runs_sql() {
        return Err(Diagnostic::invalid(
            "invalid-name",
            format!("`consume` is for files, and `{source}` is in a database"),
        )
        .at(&source.span));
    }
    let model = runner.engine.model_of(schema, &source.name, &runner.variables)?.map(|model| model.table);
    let lookup = Lookup { model, ..Lookup::new(schema.physical.clone(), source.name.clone()) };
    let files = link.call(async |client| client.arrivals(lookup.clone(), archived).await).await?;
    Ok(Lookup { only: Some(files), ..lookup })
}

/// Positions hold these, so the way to make one must never change.
fn identity(file: &Arrival) -> u128 {
    digest([Cell::Text(&file.name), Cell::Text(&file.digest)])
}
