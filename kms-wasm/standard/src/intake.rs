//! What every IKM does to the SELECT's rows before it loads them: one row for each key, and flow control.

use eltra_plugin::definition::row_number_column;
use eltra_plugin::prelude::*;

use crate::duplicates::{Duplicates, keeps_last};
use crate::options::{self, columns_option, names, text_option};

pub(crate) fn options() -> [OptionSpec; 9] {
    [
        OptionSpec::key(),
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
        // A source's text may have a collation that the engine cannot compare with the target's.
        let may_clash = technology.facts.has(fact::KEY_HINT) && key.iter().any(|column| column.ty.is_text());
        let is_ready = !may_clash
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
            intake.work_table = Some(work_table.clone());
            if let Some(keeps_last) = keeps_last {
                intake.duplicates().keep_one_per_key(plan, &work_table, keeps_last)?;
            }
        }
        if may_have_duplicates && !is_checked && !(keeps_last.is_some() && flow.is_totally_ordered) {
            plan.prepare(intake.duplicates().refuse(keeps_last.is_some()));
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
            let [rejected, unread] = [Check::ERRORS, Check::UNREAD].map(Task::result);
            let total = sql!("select count(*) + {unread} from {rows} s", unread, rows = self.all());
            let errors = sql!("({rejected} + {unread})", rejected, unread);
            let limit = options::limit(self.mapping, "max_errors", &errors, &total, "were rejected")?;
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

    fn duplicates(&self) -> Duplicates<'_> {
        Duplicates { mapping: self.mapping, key: &self.key, rows: self.all() }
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
}

/// With no key at all, only a SELECT that gives its rows again can give a reject again.
fn replaces_by(mapping: &Mapping, key: &[Column], reloads: bool) -> Vec<Column> {
    let loaded = mapping.flow.loaded_columns();
    match mapping.rules.primary_key().and_then(|primary| eltra_plugin::named(&loaded, primary, "key").ok()) {
        _ if !key.is_empty() => key.into(),
        Some(primary) => primary,
        None if reloads => loaded,
        None => Vec::new(),
    }
}
