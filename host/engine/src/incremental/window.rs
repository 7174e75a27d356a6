//! The rows of a source that one run is to load.

use eltra_compiler::{Origin, Use};
use eltra_connector::Cell;
use eltra_plugin::{Check, Failure, Mapping, Task, definition};
use eltra_project::Diagnostic;
use eltra_sql::{Assignment, Column, Sql, Technology, ToSql, Type, Value, fact, sql};

use super::overlap::{self, Staged};
use super::position::{Digested, Position, Start};
use super::{Watermark, mark};
use crate::Result;
use crate::job::Job;
use crate::load::Target;
use crate::modules::refusal;
use crate::runner::{Runner, Scene};
use crate::select::Select;

pub(crate) struct Window {
    watermark: Watermark,
    /// Once the window is narrowed, its position is where the next run will start.
    start: Start,
    /// Whether rows that an earlier run has loaded stay in the window.
    repeats: bool,
    digests: Vec<u128>,
    /// The watermark's column, and the names of those that this run's digests are of.
    column: Origin,
    digested: Vec<String>,
}

impl Window {
    pub(crate) async fn open(runner: &mut Runner<'_, '_>, job: &Job<'_>, target: &Target) -> Result<Option<Self>> {
        let Some(watermark) = job.watermark.clone() else { return Ok(None) };
        let has_key = !job.ikm.options.names("key").is_empty()
            || target.table.primary_key().is_some()
            || target.model.as_ref().is_some_and(|model| model.table.primary_key().is_some());
        if let Some(lookback) = job.mapping.lookback.as_ref().filter(|_| !has_key) {
            let fault = Diagnostic::invalid("missing-key", "`lookback` needs a key").at(&lookback.span);
            return Err(fault.with_fix("under `[options]`, set `key`, or give the target a primary key"));
        }
        let (start, column) = (Start::find(runner, job, target).await?, Origin { source: 0, column: 0 });
        Ok(Some(Self { watermark, start, repeats: false, digests: Vec::new(), column, digested: Vec::new() }))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.start.is_full
    }

    /// Whether the SELECT may be given fewer rows than the source has.
    pub(crate) fn is_partial(&self) -> bool {
        self.start.position.read_from.is_some() || self.start.position.read_after.is_some()
    }

    /// The watermark's column, once it is [claimed](Window::claim).
    pub(crate) fn column(&self) -> Origin {
        self.column
    }

    /// Only for a module to which a row that comes again is no change.
    pub(crate) fn repeat_overlap(&mut self) {
        self.repeats = true;
    }

    /// Finds its source among the SELECT's, and asks for the columns that it needs of that.
    pub(crate) async fn claim(&mut self, select: &mut Select, job: &Job<'_>) -> Result<()> {
        let number = select.sources.iter().position(|source| self.watermark.source.means(&source.datastore));
        let number =
            number.ok_or_else(|| self.fault(format!("the SELECT does not read `{}`", self.watermark.source)))?;
        let source = &mut select.sources[number];
        self.column = Origin { source: number, column: self.watermark.column_in(source)? };
        source.is_windowed = true;
        self.start.unplaced.take().map_or(Ok(()), Err)?;
        // Some of the rows would tell neither which others are gone, nor what they add up to.
        if job.ikm.module.is_idempotent && (job.ikm.removal().is_some() || select.query.has_groups()) {
            (self.start.position.read_from, self.start.position.read_after, self.repeats) = (None, None, true);
        }
        if source.table.columns[self.column.column].ty == Type::Any && source.link == select.staging {
            source.sniff(&[self.column.column]).await?;
        }

        // To a module that can tell a change from a repeat, a row with any other value is another row.
        let (table, key) = (&source.table, source.table.primary_key().unwrap_or_default());
        let tells_rows = |(column, found): &(usize, &Column)| {
            let is_read = select.binding.uses.contains_key(&Origin { source: number, column: *column });
            let counts =
                is_read && (job.ikm.module.is_idempotent || key.is_empty()) && !found.facts.has(fact::column::HIDDEN);
            counts || key.contains(&found.name) || *column == self.column.column
        };
        self.digested =
            table.columns.iter().enumerate().filter(tells_rows).map(|(_, column)| column.name.clone()).collect();
        for name in self.digested.iter().chain(self.start.position.digested.iter().map(|column| &column.name)) {
            let gone = || {
                self.fault(format!(
                    "the position tells rows apart by `{name}`, which `{}` no longer has",
                    self.watermark.source
                ))
            };
            let column = table.columns.iter().position(|column| column.name == *name);
            let column = column.ok_or_else(|| gone().with_fix("run it with `--full`, or use `eltra position set`"))?;
            select.binding.note_use(&[Origin { source: number, column }], Use::Picked);
        }
        select.binding.note_use(&[self.column], Use::Computed);
        Ok(())
    }

    /// Has the source send no earlier rows, unless it might order the values in another way than the staging engine.
    pub(crate) fn push_bound(&self, select: &mut Select) -> Result<()> {
        let column = select.column(self.column).clone();
        let source = &mut select.sources[self.column.source];
        if source.link.technology().runs_sql() && !column.ty.is_text() {
            let bound = self.bound(&normalized(source.link.technology(), &column), column.ty)?;
            source.filter = bound.map(|bound| sql!("({bound}) or {column} is null", bound, column));
        }
        Ok(())
    }

    /// Leaves in the source's work table only the rows that are new, and finds the next position.
    pub(crate) async fn narrow(&mut self, runner: &mut Runner<'_, '_>, select: &Select) -> Result<()> {
        let (source, link) = (&select.sources[self.column.source], &select.staging);
        let (technology, ty) = (link.technology(), select.column(self.column).ty);
        self.check_type(select)?;
        let (table, column) = (
            source.work_table.as_ref().expect("a window is staged"),
            source.work_column(self.column.column, technology),
        );
        let undated = Failure::new(format!(
            "`{}` has a row whose watermark `{}` is NULL",
            source.datastore, self.watermark.column
        ));
        let undated = undated.with_fix("such a row is before no mark and after none; give it a value");
        let mut tasks = vec![Task::assert_none(
            "Check the watermark",
            sql!("select 1 as found from {table} where {column} is null", table, column),
            undated,
        )];
        let value = normalized(technology, &Column { ty, ..column.clone() });
        if source.link == *link && value != column.to_sql() {
            tasks.push(Task::execute(
                "Respell the watermark",
                sql!("update {table} set {column} = {value}", table, column, value),
            ));
        }
        if let Some(bound) = self.bound(&column.to_sql(), ty)?.filter(|_| source.filter.is_none()) {
            tasks.push(Task::execute(
                "Drop earlier rows",
                sql!("delete from {table} where not ({bound})", table, bound),
            ));
        }
        runner.run_all(&tasks, Scene::on(link)).await?;
        if runner.is_simulation() {
            return Ok(());
        }
        let (last, rows) = (self.start.position.clone(), Staged { source, select, table, column: &column, ty });
        self.advance(runner, &rows).await?;
        self.drop_loaded_rows(runner, &rows, &last).await
    }

    /// A sniffed column may have turned to text, in which 10 comes before 9.
    fn check_type(&self, select: &Select) -> Result<()> {
        let Column { name, ty, .. } = select.column(self.column);
        self.watermark.check_type(*ty)?;
        match self.start.position.digested.iter().find(|column| column.name == *name) {
            Some(old) if old.ty().is_number() && ty.is_text() && self.is_partial() => {
                let fault = self.fault(format!("the position is a number, but `{name}` now holds text"));
                Err(fault.with_fix("correct its values, or run it with `--full`"))
            }
            _ => Ok(()),
        }
    }

    /// The mark never goes back, and nor does the start of the window, since only rows after that have digests.
    async fn advance(&mut self, runner: &Runner<'_, '_>, rows: &Staged<'_>) -> Result<()> {
        let Staged { select, table, column, ty, .. } = *rows;
        let at_least = |value: Option<Value>| Sql::all(value.map(|value| sql!("{column} >= {value}", column, value)));
        let from_mark = at_least(self.value(&self.start.position.mark, ty)?);
        let highest = runner
            .first_row(
                &select.staging,
                &sql!("select max({column}) as mark from {table} where {from_mark}", column, table, from_mark),
            )
            .await?;
        if let Some(cell) = highest.as_ref().map(|(_, found)| found.cell(0, 0)).filter(|cell| *cell != Cell::Null) {
            let mark = mark::value(cell, ty).ok_or_else(|| self.fault(format!("`{cell}` cannot be a mark")))?;
            let start = self.watermark.lookback.and_then(|lookback| lookback.before(&mark, ty)).unwrap_or(mark.clone());
            let is_later = |earlier: &String| match (start.to_string().parse::<i64>(), earlier.parse::<i64>()) {
                (Ok(start), Ok(earlier)) => start > earlier,
                _ => start.to_string() > *earlier,
            };
            if self.watermark.lookback.is_none() || self.start.position.read_from.as_ref().is_none_or(is_later) {
                self.start.position.read_from = Some(start.to_string());
            }
            self.start.position.mark = Some(mark.to_string());
        }
        let overlapped = at_least(self.value(&self.start.position.read_from, ty)?);
        let digested = self.digested.iter().filter_map(|name| Some(Digested::new(name, rows.work_column(name)?.ty)));
        self.start.position.digested = digested.collect();
        rows.each_digest(runner, &self.start.position.digested, &overlapped, |_, digest| self.digests.push(digest))
            .await?;
        Ok(())
    }

    async fn drop_loaded_rows(&self, runner: &mut Runner<'_, '_>, rows: &Staged<'_>, last: &Position) -> Result<()> {
        let (Staged { select, table, column, ty, .. }, link) = (rows, &rows.select.staging);
        let Some(mark) = self.value(&last.mark, *ty)?.filter(|_| !last.digested.is_empty() && !self.repeats) else {
            return Ok(());
        };
        let (mut seen, mut loaded) = (self.start.positions.seen(runner, last).await?, Vec::new());
        let note = |row: Cell<'_>, digest| {
            loaded.extend(if let (Cell::Integer(row), true) = (row, seen.take(digest)) { Some(row) } else { None })
        };
        rows.each_digest(runner, &last.digested, &sql!("{column} <= {mark}", column, mark), note).await?;

        let (technology, row) =
            (select.staging.technology(), Column::new(Check::ROW, Type::BigInt).with(fact::column::JOINED, ""));
        let numbers = Mapping::private_table(technology, "eltra$_loaded".into(), std::slice::from_ref(&row));
        let create = definition::create_work_table(technology, &numbers).map_err(|failure| refusal(failure, &[]))?;
        runner.run(&Task::execute("Create work table", create), Scene::on(link)).await?;
        overlap::write(link, &numbers, &loaded, |row, batch| batch.columns()[0].push(Cell::Integer(*row))).await?;
        let delete = sql!("delete from {table} where {row} in (select {row} from {numbers})", table, row, numbers);
        runner.run(&Task::execute("Drop the rows that are loaded", delete), Scene::on(link)).await
    }

    /// In the target's transaction.
    pub(crate) async fn save(&self, runner: &mut Runner<'_, '_>) -> Result<()> {
        let Start { positions, stored, position, .. } = &self.start;
        if let Some(stored) = stored {
            positions.remove(runner, stored).await?;
        }
        positions.add(runner, position).await?;
        positions.add_digests(runner, position, &self.digests).await
    }

    /// The condition that `value` is within the window. `None` if every value is.
    fn bound(&self, value: &Sql, ty: Type) -> Result<Option<Sql>> {
        self.watermark.check_type(ty)?;
        let from = self.value(&self.start.position.read_from, ty)?.map(|from| sql!("{value} >= {from}", value, from));
        let after =
            self.value(&self.start.position.read_after, ty)?.map(|after| sql!("{value} > {after}", value, after));
        Ok((from.is_some() || after.is_some()).then(|| Sql::all(from.into_iter().chain(after))))
    }

    fn value(&self, stored: &Option<String>, ty: Type) -> Result<Option<Value>> {
        let unlike = |text: &str| {
            self.fault(format!("the position is at `{text}`, which is no {ty}"))
                .with_fix("run it with `--full`, or use `eltra position set`")
        };
        stored.as_ref().map(|text| mark::value(Cell::Text(text), ty).ok_or_else(|| unlike(text))).transpose()
    }

    fn fault(&self, message: String) -> Diagnostic {
        Diagnostic::failed("position", message).at(&self.watermark.source.span)
    }
}

/// Where a moment is text, only its one spelling compares rightly.
fn normalized(technology: &Technology, column: &Column) -> Sql {
    if !(column.ty.is_calendar() && technology.facts.has(fact::LOOSE_TYPES)) {
        return column.to_sql();
    }
    Assignment { technology, column, value: column.to_sql(), source: &Column::new(&column.name, Type::Any) }.exact()
}
