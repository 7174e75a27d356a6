//! What every IKM does to the SELECT's rows before it loads them: one row for each key, and flow control.

use eltra_plugin::definition::row_number_column;
use eltra_plugin::prelude::*;

use crate::options::{self, columns_option, loaded_columns, names, text_option};

pub(crate) fn options() -> [OptionSpec; 9] {
    [
        columns_option("key", "The columns that tell one row from another."),
        text_option("duplicates", "For rows of one key: `fail`, `keep-first` or `keep-last`.").or("fail"),
        columns_option("order_by", "What first and last go by. Without it, they go by a file's lines."),
        text_option("surrogate_key", "A column that gets a new number in each inserted row."),
        OptionSpec::switch("add_columns", "Add the result columns that the target lacks."),
        OptionSpec::switch("flow_control", "Set rows that break a constraint aside, and load the rest."),
        OptionSpec::switch("static_control", "Check the whole target after the load."),
        OptionSpec::switch("recycle_errors", "Try again the rows that earlier loads set aside."),
        text_option("max_errors", "Fail if more rows are set aside than this count, or share such as \"5%\"."),
    ]
}

/// The option `key`, or else the primary key.
pub(crate) fn key(mapping: &Mapping, wanted_by: &str) -> Result<Vec<Column>> {
    let key = match (mapping.options.names("key"), mapping.rules.primary_key()) {
        ([], Some(primary)) => primary,
        ([], None) => {
            let message = format!("{wanted_by} needs a key, and `{}` has no primary key", mapping.target.name);
            return Err(Failure::new(message).with_fix("under `[options]`, set `key = [\"COLUMN\"]`"));
        }
        (named, _) => named,
    };
    options::named(&loaded_columns(mapping), key, "key")
}

/// How the module will read the rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    /// Once, by an insert that may fetch them from elsewhere.
    Streamed,
    /// Once, by a query.
    Queried,
    /// Once, in a join with the target, whose result is checked for duplicates again.
    Compared,
    /// Several times, or after the target has changed.
    Repeated,
}

pub(crate) struct Needs {
    /// Empty if rows may be alike.
    pub(crate) key: Vec<Column>,
    pub(crate) reading: Reading,
    /// Whether the SELECT gives the rows of earlier loads again.
    pub(crate) reloads: bool,
}

pub(crate) struct Intake<'a> {
    mapping: &'a Mapping,
    pub(crate) key: Vec<Column>,
    /// The columns by which a row replaces an earlier reject.
    replaces_by: Vec<Column>,
    /// With the rows that are rejected.
    all: Flow,
    work_table: Option<Table>,
}

impl<'a> Intake<'a> {
    /// Brings the rows to where they can be read as asked, with at most one for each key.
    pub(crate) fn plan(plan: &mut Plan, mapping: &'a Mapping, needs: Needs) -> Result<Self> {
        let (Mapping { technology, options, flow, .. }, Needs { key, reading, reloads }) = (mapping, needs);
        let (keeps_last, is_checked) = (keeps_last(mapping)?, options.is_on("flow_control"));
        let asked = [
            ("recycle_errors", options.is_on("recycle_errors")),
            ("max_errors", options.value("max_errors").is_some()),
        ];
        if let Some((option, _)) = asked.into_iter().find(|(_, is_set)| *is_set && !is_checked) {
            let failure = Failure::new(format!("`{option}` works only under `flow_control`"));
            return Err(failure.in_option(option).with_fix("set `flow_control = true`"));
        }
        let tuning = technology.facts.sql(fact::PREPARE_HASH_JOINS, &[]);
        let is_unique = !flow.unique.is_empty() && flow.unique.iter().all(|name| names(&key).contains(&&**name));
        let may_have_duplicates = !key.is_empty() && !is_unique;
        let is_ready = tuning.is_some()
            && flow.is_plain
            && !flow.may_read_target
            && !flow.columns.iter().any(|column| column.facts.has(fact::column::UNASSIGNED));
        // Between two reads, another program could change a source that is not copied.
        let stays_in_place = match reading {
            Reading::Streamed => !may_have_duplicates,
            Reading::Queried => is_ready && !may_have_duplicates,
            Reading::Compared => is_ready,
            Reading::Repeated => false,
        };
        if let Some(tuning) = tuning.filter(|_| !key.is_empty() || is_checked) {
            plan.prepare(Task::execute("Prepare for large joins", tuning));
        }

        let replaces_by = replaces_by(mapping, &key, reloads);
        let mut intake = Self { mapping, key, replaces_by, all: flow.clone(), work_table: None };
        let is_numbered = is_checked || keeps_last.is_some();
        if is_numbered || !stays_in_place {
            let is_joined = is_checked || matches!(reading, Reading::Compared | Reading::Repeated);
            let work_table = intake.work_table(is_numbered, is_joined)?;
            intake.all = plan.stage(mapping, &work_table)?;
            if let Some(keeps_last) = keeps_last {
                intake.keep_one_per_key(plan, &work_table, keeps_last)?;
            }
            intake.work_table = Some(work_table);
        }
        if may_have_duplicates && !is_checked && !(keeps_last.is_some() && flow.is_totally_ordered) {
            plan.prepare(intake.refuse_duplicates(keeps_last.is_some()));
        }
        Ok(intake)
    }

    /// The condition that the SELECT gave no row, whatever is recycled.
    pub(crate) fn note_if_empty(&self, plan: &mut Plan) -> Sql {
        let query =
            sql!("select case when exists (select 1 from {rows} s) then 1 else 0 end as given", rows = self.all());
        plan.prepare(Task::query("Look for rows", query).bind("given"));
        sql!("{given} = 0", given = Task::result("given"))
    }

    /// Whether the rows are read from their source each time.
    pub(crate) fn is_in_place(&self) -> bool {
        self.work_table.is_none()
    }

    /// Under `flow_control`, has the check module reject rows. See [`Check`] for the two conditions.
    pub(crate) fn control(&self, plan: &mut Plan, staying: Option<Sql>, surviving: Option<Sql>) -> Result<()> {
        if self.is_checked() {
            let owned = |columns| names(columns).into_iter().map(String::from).collect();
            let [staying, surviving] = [staying, surviving].map(|rows| rows.filter(|_| self.mapping.target_exists));
            let (key, replaces_by) = (owned(&self.key), owned(&self.replaces_by));
            let check = Check { rows: self.work_table.clone(), key, replaces_by, staying, surviving };
            plan.check(Task::new("Check rows", Action::Check(check)));
            let total = sql!("select count(*) from {rows} s", rows = self.all());
            let limit =
                options::limit(self.mapping, "max_errors", &Task::result(Check::ERRORS), &total, "were rejected")?;
            limit.into_iter().for_each(|limit| plan.apply(limit));
        }
        if self.mapping.options.is_on("static_control") {
            plan.add(Phase::AfterCommit, Task::new("Check target", Action::Check(Check::default())));
        }
        Ok(())
    }

    /// Every row that the SELECT gave, to follow a FROM. A rejected row is not a missing one.
    pub(crate) fn all(&self) -> Sql {
        match &self.work_table {
            Some(table) => table.to_sql(),
            None => sql!("(\n{query}\n)", query = self.all.query.clone().unwrap_or_default()),
        }
    }

    /// The rows to load, to follow a FROM.
    pub(crate) fn passed(&self) -> Sql {
        match self.is_checked() {
            true => sql!(
                "(select * from {all} where {rejected} is null)",
                all = self.all(),
                rejected = Sql::name(Check::REJECTED)
            ),
            false => self.all(),
        }
    }

    /// These columns of the rows to load.
    pub(crate) fn flow(&self, columns: Vec<Column>) -> Flow {
        match self.work_table.is_none() && names(&columns) == names(&self.all.columns) {
            true => self.all.clone(),
            false => Flow::new(columns.clone(), sql!("select {columns} from {rows} s", columns, rows = self.passed())),
        }
    }

    fn is_checked(&self) -> bool {
        self.mapping.options.is_on("flow_control")
    }

    fn work_table(&self, is_numbered: bool, is_joined: bool) -> Result<Table> {
        let mut table = self.mapping.work_table("i", &self.all.columns);
        let keeps_rejects = self.mapping.options.is_on("recycle_errors") || self.mapping.is_incremental;
        let sought = names(if keeps_rejects { &self.replaces_by } else { &self.key });
        for column in table.columns.iter_mut().filter(|column| is_joined && sought.contains(&&*column.name)) {
            column.facts.set(fact::column::INDEXED, "");
        }
        if is_numbered {
            table.columns.push(row_number_column(&self.mapping.technology)?);
        }
        table.columns.extend(self.is_checked().then(|| Column::new(Check::REJECTED, Type::SmallInt)));
        Ok(table)
    }

    fn keep_one_per_key(&self, plan: &mut Plan, table: &Table, keeps_last: bool) -> Result<()> {
        let rank = |column: &Column| column.facts.get(fact::column::ORDER)?.parse::<i32>().ok();
        let mut order: Vec<(i32, &Column)> =
            table.columns.iter().filter_map(|column| Some((rank(column)?, column))).collect();
        if order.is_empty() {
            let failure = Failure::new("these rows have no order of their own, so none is first or last");
            return Err(failure
                .in_option("duplicates")
                .with_fix("set `order_by` to a column, such as a time of change"));
        }
        order.sort_by_key(|(rank, _)| rank.abs());
        // NULL comes before every value, on every engine.
        let order = order.into_iter().map(|(rank, column)| {
            let way = Sql::code(if (rank < 0) == keeps_last { "asc" } else { "desc" });
            let value = match column.facts.has(fact::column::SPELLS_NUMBERS) {
                true => sql!("cast({column} as {ty})", column, ty = self.mapping.technology.spell(Type::Numeric)),
                false => column.to_sql(),
            };
            sql!("case when {column} is null then 0 else 1 end {way}, {value} {way}", column, value, way)
        });
        let beyond_first = |name: &str, place: Sql| {
            let row = Sql::name(Check::ROW);
            let later = sql!(
                "t.{row} in (select {row} from (select {row}, {place} as place from {table}) r where place > 1)",
                row,
                place,
                table
            );
            Task::execute(name, self.mapping.delete(table, &later))
        };
        let place = sql!(
            "rank() over (partition by {key} order by {order})",
            key = self.forms(&self.key),
            order = Sql::join(", ", order)
        );
        plan.prepare(beyond_first("Keep one row per key", place));
        if !self.mapping.flow.is_totally_ordered {
            // Rows that tie and differ stay, and are duplicates like any others.
            let place = sql!("row_number() over (partition by {all})", all = self.forms(&loaded_columns(self.mapping)));
            let doubled = duplicated_keys(self.mapping, &self.key, &self.rows());
            plan.prepare(beyond_first("Drop identical rows", place).when(doubled));
        }
        Ok(())
    }

    fn refuse_duplicates(&self, were_ordered: bool) -> Task {
        let failure = Failure::new("the SELECT gave duplicate rows for the key {row}").in_option("key");
        let fix = match were_ordered {
            true => "they tie in `order_by`: add a column that tells them apart",
            false => "set `duplicates` to keep the first or the last, or `flow_control = true` to reject them",
        };
        let failure = failure.with_fix(fix);
        Task::assert_none("Check for duplicate keys", duplicated_keys(self.mapping, &self.key, &self.rows()), failure)
    }

    fn rows(&self) -> Sql {
        self.all.query.as_ref().map_or_else(|| self.all(), |query| sql!("(\n{query}\n)", query))
    }

    fn forms(&self, columns: &[Column]) -> Vec<Sql> {
        columns.iter().map(|column| self.mapping.technology.comparable(column, column.to_sql())).collect()
    }
}

/// With no key at all, only a SELECT that gives its rows again can give a reject again.
fn replaces_by(mapping: &Mapping, key: &[Column], reloads: bool) -> Vec<Column> {
    let loaded = loaded_columns(mapping);
    match mapping.rules.primary_key().and_then(|primary| options::named(&loaded, primary, "key").ok()) {
        _ if !key.is_empty() => key.into(),
        Some(primary) => primary,
        None if reloads => loaded,
        None => Vec::new(),
    }
}

/// The keys that several of the `rows` have.
pub(crate) fn duplicated_keys(mapping: &Mapping, key: &[Column], rows: &Sql) -> Sql {
    let forms: Vec<Sql> = key.iter().map(|column| mapping.technology.comparable(column, column.of("s"))).collect();
    let items = Sql::join(", ", key.iter().zip(&forms).map(|(column, form)| sql!("{form} as {column}", form, column)));
    // To count distinct integers takes a fifth of the time that it takes to group them.
    let may_repeat = match key {
        [key] if key.ty.is_integer() && mapping.technology.facts.has(fact::PREPARE_HASH_JOINS) => {
            sql!(" where (select count(*) - count(distinct {key}) from {rows} s) > 0", key, rows)
        }
        _ => Sql::default(),
    };
    sql!(
        "select {items} from {rows} s{may_repeat} group by {forms} having count(*) > 1",
        items,
        rows,
        may_repeat,
        forms
    )
}

/// `None` if duplicates fail.
pub(crate) fn keeps_last(mapping: &Mapping) -> Result<Option<bool>> {
    match mapping.options.text("duplicates") {
        Some("fail") => Ok(None),
        Some("keep-first") => Ok(Some(false)),
        Some("keep-last") => Ok(Some(true)),
        _ => {
            Err(Failure::new("`duplicates` must be \"fail\", \"keep-first\" or \"keep-last\"").in_option("duplicates"))
        }
    }
}
