//! Shows and changes positions, outside any run.

use eltra_connector::Cell;
use eltra_project::{Diagnostic, Faults};
use eltra_sql::{Type, fact};

use super::position::{JOURNAL_START, Positions};
use super::{Delivery, Position, Watermark, mark};
use crate::for_each::file_of;
use crate::job::Job;
use crate::journal::{Offer, Subscription};
use crate::load::Target;
use crate::runner::{Mode, Runner};
use crate::select::{Loader, Source};
use crate::servers::Access;
use crate::{Engine, Result};

pub enum PositionChange<'a> {
    /// The target holds the rows up to this value or file, and those with it.
    Set(&'a str),
    Reset,
    /// It takes over the positions that it had under this name.
    RenameFrom(&'a str),
}

impl Engine<'_> {
    /// Those of one mapping, or else all that are where the project's mappings keep theirs.
    pub async fn positions(&self, mapping: Option<&str>) -> Result<Vec<Position>, Faults> {
        let is_incremental =
            |name: &&str| self.project.mapping(name).is_ok_and(|mapping| mapping.increment().is_some());
        let names: Vec<&str> =
            mapping.map_or_else(|| self.project.mapping_names().filter(is_incremental).collect(), |name| vec![name]);
        let (mut schemas, mut all) = (Vec::new(), Vec::<Position>::new());
        for name in names {
            let job = self.incremental_jobs(name, false).await?.swap_remove(0);
            if schemas.contains(&&job.target_schema.name) {
                continue;
            }
            schemas.push(&job.target_schema.name);
            let read = async |runner: &mut Runner<'_, '_>| {
                let link = runner.servers.of(job.target_schema, Access::Read).await?;
                Ok(Positions::read(runner, &link, job.target_schema).await?.all)
            };
            let found = Runner::new(self, job.variables.clone(), Mode::Query).supervise(read).await?;
            let new: Vec<Position> =
                found.into_iter().filter(|found| all.iter().all(|known| known.id != found.id)).collect();
            all.extend(new);
        }
        all.retain(|position| {
            mapping.is_none_or(|name| position.mapping == name || file_of(&position.mapping) == name)
        });
        all.sort_by(|one, other| one.mapping.cmp(&other.mapping));
        Ok(all)
    }

    /// Returns how many positions it changed. Each waits for its target's writers.
    pub async fn change_positions(&self, mapping: &str, change: PositionChange<'_>) -> Result<usize, Faults> {
        let mut count = 0;
        for job in self.incremental_jobs(mapping, true).await? {
            let mut runner = Runner::new(self, job.variables.clone(), Mode::Amend);
            count += runner.supervise(async |runner| amend(runner, &job, &change).await).await?;
        }
        Ok(count)
    }

    async fn incremental_jobs(&self, name: &str, online: bool) -> Result<Vec<Job<'_>>, Faults> {
        let mut variables = self.variables.clone();
        variables.fill_with_samples();
        let jobs = self.jobs(name, &variables, online).await?;
        match jobs[0].mapping.increment() {
            Some(_) => Ok(jobs),
            None => Err(Diagnostic::invalid(
                "position",
                format!("`{name}` has no `watermark`, `consume` or `journal`, and so no position"),
            )
            .into()),
        }
    }
}

async fn amend(runner: &mut Runner<'_, '_>, job: &Job<'_>, change: &PositionChange<'_>) -> Result<usize> {
    let offer = match (change, Subscription::of(runner.engine, job)?) {
        (PositionChange::Set(text), Some(subscription)) => subscribe(runner, subscription, text).await?,
        _ => None,
    };
    let target = Target::lock(runner, job).await?;
    let mut positions = Positions::read(runner, &target.link, job.target_schema).await?;
    let fresh = Position::new(runner.engine, job, &target.table)?;
    let changed = match (change, positions.stored(&fresh)) {
        (PositionChange::Set(text), own) => {
            let (position, digests) = match (&job.watermark, &job.consumed) {
                (Some(watermark), _) => {
                    let mark = Some(checked_mark(runner, job, watermark, text).await?);
                    (Position { read_after: mark.clone(), mark, ..fresh }, Vec::new())
                }
                (_, Some(source)) => Delivery::up_to(runner, source, text, fresh).await?,
                _ => (Position { mark: Some(journal_start(offer, own.as_ref())?), ..fresh }, Vec::new()),
            };
            positions.prepare(runner).await?;
            if let Some(own) = own {
                positions.remove(runner, &own).await?;
            }
            positions.add(runner, &position).await?;
            positions.add_digests(runner, &position, &digests).await.map(|()| 1)?
        }
        (PositionChange::Reset, Some(own)) => positions.remove(runner, &own).await.map(|()| 1)?,
        (PositionChange::Reset, None) => 0,
        (PositionChange::RenameFrom(old), own) => {
            let mapping = job.name.replacen(file_of(&job.name), old, 1);
            match (positions.stored(&Position { mapping, ..fresh }), own) {
                (Some(old), None) => positions.rename(runner, &old, &job.name).await.map(|()| 1)?,
                (Some(_), Some(_)) => {
                    let fault = Diagnostic::failed("position", format!("`{}` has a position of its own", job.name));
                    return Err(fault.with_fix(format!("first drop that: `eltra position reset {}`", job.name)));
                }
                (None, _) => 0,
            }
        }
    };
    runner.commit(&target.link).await?;
    Ok(changed)
}

/// The text as a value of the watermark's column, in its one spelling.
async fn checked_mark(runner: &mut Runner<'_, '_>, job: &Job<'_>, watermark: &Watermark, text: &str) -> Result<String> {
    let home = runner.servers.engine_for(runner.engine.schema_of(&watermark.source)?, Access::Read).await?;
    let mut source = Source::find(runner, &Loader::new(&job.lkm, &[]), &watermark.source, &home).await?;
    let position = watermark.column_in(&source)?;
    if source.table.columns[position].facts.has(fact::column::UNTYPED) {
        source.sniff(&[position]).await?;
    }
    let ty = Some(source.table.columns[position].ty).filter(|ty| *ty != Type::Any).unwrap_or(Type::TEXT);
    watermark.check_type(ty)?;
    let unlike =
        || Diagnostic::invalid("position", format!("`{text}` is no value of `{}`, which is {ty}", watermark.column));
    Ok(mark::value(Cell::Text(text), ty).ok_or_else(unlike)?.to_string())
}

/// So that the journal keeps all that it has.
async fn subscribe(runner: &mut Runner<'_, '_>, subscription: Subscription, text: &str) -> Result<Option<Offer>> {
    if text != JOURNAL_START {
        return Err(Diagnostic::invalid(
            "position",
            format!("under a journal, the only position to set is `{JOURNAL_START}`"),
        ));
    }
    subscription.open(runner).await.map(Some)
}

/// A mapping that has a position needs nothing before that.
fn journal_start(offer: Option<Offer>, own: Option<&Position>) -> Result<String> {
    let first =
        offer.map(|offer| offer.entry).filter(|entry| entry.purged == entry.first).map(|entry| entry.first.to_string());
    let gone = Diagnostic::failed(
        "position",
        "other subscribers have loaded the journal's first changes, and it no longer has them",
    );
    own.and_then(|own| own.mark.clone()).or(first).ok_or_else(|| gone.with_fix("load it all, with `--full`"))
}
