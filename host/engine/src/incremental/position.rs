//! Positions, as the target's database keeps them. docs/incremental.md describes the two tables.

use eltra_connector::Cell;
use eltra_plugin::{Flow, Task, definition};
use eltra_project::{Diagnostic, Schema};
use eltra_sql::{Column, Sql, Table, ToSql, Type, Value, fact, sql};
use serde::{Deserialize, Serialize};

use super::overlap::{self, Seen, digest};
use crate::control::Control;
use crate::job::Job;
use crate::load::Target;
use crate::runner::{Runner, Scene};
use crate::servers::Link;
use crate::{Engine, Result, kept};

pub(crate) const POSITION_TABLES: [&str; 2] = ["eltra_position", "eltra_position_row"];
const FIELDS: [&str; 9] = ["id", "mapping", "source", "target", "mark", "read_from", "read_after", "digested", "saved"];
/// The position before all that a journal holds.
pub(super) const JOURNAL_START: &str = "start";
pub(super) const DIGEST: Type = Type::Text { length: Some(32) };

#[derive(Clone, Default, Serialize)]
pub struct Position {
    #[serde(skip)]
    pub(super) id: String,
    pub mapping: String,
    pub source: String,
    pub target: String,
    /// The highest value so far.
    pub mark: Option<String>,
    /// The next window starts at this value. Under a journal, a digest of the SELECT.
    #[serde(skip)]
    pub(super) read_from: Option<String>,
    /// And after this one, which a person set.
    #[serde(skip)]
    pub(super) read_after: Option<String>,
    /// The source's columns that the digests are of. Under a journal, those that are read.
    #[serde(skip)]
    pub(super) digested: Vec<Digested>,
    /// In UTC.
    pub saved: String,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub(super) struct Digested {
    pub(super) name: String,
    r#type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<String>,
}

impl Digested {
    pub(super) fn new(name: &str, ty: Type) -> Self {
        Self { name: name.into(), r#type: ty.to_string(), id: None }
    }

    pub(super) fn of(column: &Column) -> Self {
        Self { id: column.facts.get(fact::column::ID).map(Into::into), ..Self::new(&column.name, column.ty) }
    }

    pub(super) fn ty(&self) -> Type {
        self.r#type.parse().unwrap_or(Type::Any)
    }
}

impl Position {
    /// That of a job which has read nothing yet.
    pub(super) fn new(engine: &Engine<'_>, job: &Job<'_>, target: &Table) -> Result<Self> {
        let watermark = job.watermark.as_ref();
        let source = watermark.map(|watermark| &watermark.source).or(job.consumed.as_ref()).or(job.journaled.as_ref());
        let source =
            engine.place_of(source.expect("the job is incremental"), watermark.map(|watermark| &watermark.column))?;
        let (mapping, target, saved) = (job.name.clone(), target.name.to_string(), Control::now());
        let id = format!("{:032x}", digest([&mapping, &source, &target, &saved].map(|text| Cell::Text(text))));
        Ok(Self { id, mapping, source, target, saved, ..Self::default() })
    }

    fn is_of(&self, other: &Self) -> bool {
        (&self.mapping, &self.source, &self.target) == (&other.mapping, &other.source, &other.target)
    }
}

/// Those in one work schema.
pub(super) struct Positions {
    link: Link,
    table: Table,
    digests: Table,
    pub(super) all: Vec<Position>,
}

impl Positions {
    pub(super) async fn read(runner: &Runner<'_, '_>, link: &Link, schema: &Schema) -> Result<Self> {
        let [table, digests] = POSITION_TABLES.map(String::from);
        let (table, digests) =
            (kept::find(runner, link, schema, table).await?, kept::find(runner, link, schema, digests).await?);
        let mut all = Vec::new();
        if !table.columns.is_empty() {
            let query = Flow::of(&table, &fields()).query.unwrap_or_default();
            runner
                .read(link, &query, |rows| {
                    all.extend((0..rows.len()).map(|row| position(|field| rows.cell(row, field))))
                })
                .await?;
        }
        Ok(Self { link: link.clone(), table, digests, all: all.into_iter().collect::<Result<_>>()? })
    }

    /// The one for the same mapping, source and target.
    pub(super) fn stored(&self, wanted: &Position) -> Option<Position> {
        self.all.iter().find(|stored| stored.is_of(wanted)).cloned()
    }

    pub(super) async fn seen(&self, runner: &Runner<'_, '_>, position: &Position) -> Result<Seen> {
        let id = Value::from(position.id.as_str());
        Seen::read(
            runner,
            &self.link,
            &sql!("select digest from {digests} where id = {id}", digests = self.digests, id),
        )
        .await
    }

    /// Creates the tables that are missing. On some engines that commits.
    pub(super) async fn prepare(&mut self, runner: &mut Runner<'_, '_>) -> Result<()> {
        let digest_columns = vec![Column::new("id", DIGEST), Column::new("digest", DIGEST)];
        for (table, columns) in [(&mut self.table, fields()), (&mut self.digests, digest_columns)] {
            if table.columns.is_empty() {
                table.columns = columns;
                let create = definition::create_table(self.link.technology(), table);
                runner
                    .run(&Task::execute(&format!("Create {}", table.name.name), create), Scene::on(&self.link))
                    .await?;
            }
        }
        Ok(())
    }

    pub(super) async fn remove(&self, runner: &mut Runner<'_, '_>, position: &Position) -> Result<()> {
        self.remove_from(runner, &self.table, position).await?;
        self.remove_from(runner, &self.digests, position).await
    }

    /// Its digests stay.
    pub(super) async fn update(&self, runner: &mut Runner<'_, '_>, position: &Position) -> Result<()> {
        self.remove_from(runner, &self.table, position).await?;
        self.add(runner, position).await
    }

    async fn remove_from(&self, runner: &mut Runner<'_, '_>, table: &Table, position: &Position) -> Result<()> {
        let delete = sql!("delete from {table} where id = {id}", table, id = Value::from(position.id.as_str()));
        runner.run(&Task::execute("Forget the old position", delete), Scene::on(&self.link)).await
    }

    pub(super) async fn add_digests(
        &self,
        runner: &Runner<'_, '_>,
        position: &Position,
        digests: &[u128],
    ) -> Result<()> {
        if digests.is_empty() || runner.is_simulation() {
            return Ok(());
        }
        overlap::write(&self.link, &self.digests, digests, |digest, batch| {
            batch.columns()[0].push(Cell::Text(&position.id))?;
            batch.columns()[1].push(Cell::Text(&format!("{digest:032x}")))
        })
        .await
    }

    pub(super) async fn add(&self, runner: &mut Runner<'_, '_>, position: &Position) -> Result<()> {
        let Position { id, mapping, source, target, mark, read_from, read_after, digested, .. } = position.clone();
        let digested = serde_json::json!(digested).to_string();
        let values = [
            Some(id),
            Some(mapping),
            Some(source),
            Some(target),
            mark,
            read_from,
            read_after,
            Some(digested),
            Some(Control::now()),
        ];
        let values = Sql::join(", ", values.map(|text| text.map_or(Value::Null, Value::Text).to_sql()));
        let insert = self.table.insert(&fields(), &sql!("values ({values})", values));
        runner.run(&Task::execute("Save the position", insert), Scene::on(&self.link)).await
    }

    pub(super) async fn rename(&self, runner: &mut Runner<'_, '_>, position: &Position, mapping: &str) -> Result<()> {
        let (table, id, mapping) = (&self.table, Value::from(position.id.as_str()), Value::from(mapping));
        let update = sql!("update {table} set mapping = {mapping} where id = {id}", table, mapping, id);
        runner.run(&Task::execute("Rename the position", update), Scene::on(&self.link)).await
    }
}

/// Where a run starts.
pub(super) struct Start {
    pub(super) positions: Positions,
    /// The one that is stored, even if a full load passes over it.
    pub(super) stored: Option<Position>,
    pub(super) position: Position,
    pub(super) is_full: bool,
    /// The fault, if the target has rows and nothing says how far they go.
    pub(super) unplaced: Option<Diagnostic>,
}

impl Start {
    pub(super) async fn find(runner: &mut Runner<'_, '_>, job: &Job<'_>, target: &Target) -> Result<Self> {
        let mut positions = Positions::read(runner, &target.link, job.target_schema).await?;
        let fresh = Position::new(runner.engine, job, &target.table)?;
        let mut stored = positions.stored(&fresh);
        // A dropped target has lost what its position says it has. Where a CREATE commits, the position must go first.
        if let Some(stale) = stored.take_if(|_| !target.exists) {
            positions.remove(runner, &stale).await?;
        }
        let is_full = job.is_forced_full || stored.is_none();
        let is_unplaced = is_full && !job.is_forced_full && !target.is_empty(runner).await?;
        let unplaced = is_unplaced.then(|| positions.unplaced(job, &fresh));
        positions.prepare(runner).await?;
        let position = stored.clone().filter(|_| !is_full).unwrap_or(fresh);
        Ok(Self { positions, stored, position, is_full, unplaced })
    }
}

impl Positions {
    fn unplaced(&self, Job { name, target, mapping, .. }: &Job<'_>, own: &Position) -> Diagnostic {
        let fault = Diagnostic::failed(
            "position",
            format!("`{target}` has rows, but `{name}` has no position for {}", own.source),
        );
        let fault = mapping.increment().into_iter().fold(fault, |fault, (_, value)| fault.at(&value.span));
        let renamed = self.all.iter().find(|other| (&other.source, &other.target) == (&own.source, &own.target));
        let note = renamed.map(|old| format!("if it was renamed: `eltra position rename {} {name}`", old.mapping));
        let fix = match mapping.increment().map(|(key, _)| key) {
            Some("journal") => format!(
                "load all that is within its `scope` with `--full`; or, if its rows were copied after the journal started, \
                 `eltra position set {name} {JOURNAL_START}`"
            ),
            key => {
                let value = if key == Some("consume") { "FILE" } else { "VALUE" };
                format!(
                    "load it all again with `--full`, or say how far it is loaded: `eltra position set {name} {value}`"
                )
            }
        };
        note.into_iter().fold(fault, Diagnostic::with_note).with_fix(fix)
    }
}

fn fields() -> Vec<Column> {
    FIELDS.iter().map(|name| Column::new(*name, if *name == "id" { DIGEST } else { Type::TEXT })).collect()
}

fn position<'r>(cell: impl Fn(usize) -> Cell<'r>) -> Result<Position> {
    let [id, mapping, source, target, mark, read_from, read_after, digested, saved] =
        std::array::from_fn(|field| (cell(field) != Cell::Null).then(|| cell(field).to_string()));
    let [id, mapping, source, target, digested, saved] =
        [id, mapping, source, target, digested, saved].map(Option::unwrap_or_default);
    // Without its digests, the rows at the mark would be loaded again.
    let digested = serde_json::from_str(&digested).map_err(|_| {
        Diagnostic::failed("position", format!("the position of `{mapping}` is damaged"))
            .with_fix(format!("delete its row of `eltra_position`, and run `eltra position set {mapping} VALUE`"))
    })?;
    Ok(Position { id, mapping, source, target, mark, read_from, read_after, digested, saved })
}
