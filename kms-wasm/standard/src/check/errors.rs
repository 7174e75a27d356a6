//! The error table `e$_TARGET`, and its summary `snp_check_tab`, with ODI's columns.
//!
//! A reject is pending until its load is committed. Those of a failed load can be read, but are never recycled, since
//! their source will be read again. Recycled rejects are deleted only with that commit, so a failure loses none.

use eltra_plugin::definition;
use eltra_plugin::named;
use eltra_plugin::prelude::*;
use eltra_plugin::sql::Assignment;

use super::constraints::Test;

const SHORT: Type = Type::Text { length: Some(2) };

pub(super) struct ErrorTable<'a> {
    mapping: &'a Mapping,
    rows: &'a Table,
    table: Table,
    summary: Table,
    /// Those of `rows` that a reject keeps.
    columns: Vec<Column>,
}

impl<'a> ErrorTable<'a> {
    /// Creates both tables, or the columns that they lack.
    pub(super) fn plan(plan: &mut Plan, mapping: &'a Mapping, rows: &'a Table) -> Result<Self> {
        let [table, summary] = mapping.kept.as_slice() else { return Err(Failure::new("the error table has no name")) };
        let columns: Vec<Column> =
            rows.columns.iter().filter(|column| !column.name.starts_with("eltra_")).cloned().collect();
        let mut errors = Self { mapping, rows, table: table.clone(), summary: summary.clone(), columns };
        // Not the target's own `numbered-type`, which a table has only once.
        let plain = |column: &Column| {
            if column.facts.has(fact::column::COUNTER) { Column::new(&column.name, column.ty) } else { column.clone() }
        };
        let data = mapping
            .work_table("", &mapping.target.columns.iter().chain(&errors.columns).map(plain).collect::<Vec<_>>());
        let own = |values: Vec<(Column, Sql)>| values.into_iter().map(|(column, _)| column);
        let (labels, totals) = (own(errors.labels(&Sql::default(), &[])), own(errors.totals()));
        complete(plan, mapping, &mut errors.table, data.columns.into_iter().chain(labels));
        complete(plan, mapping, &mut errors.summary, totals);
        Ok(errors)
    }

    /// Deals with the rejects of earlier runs.
    pub(super) fn clear_or_recycle(&self, plan: &mut Plan) -> Result<()> {
        let Mapping { options, technology, check, is_incremental, .. } = self.mapping;
        let recycles = options.is_on("recycle_errors") && check.rows.is_some();
        let clear = |name: &str, rejects: Sql| {
            Task::execute(name, self.mapping.delete(&self.table, &Sql::all([self.is_mine(), rejects])))
        };
        if check.rows.is_none() || !(recycles || *is_incremental) {
            plan.check(clear("Clear earlier rejects", Sql::all([])));
            return Ok(());
        }
        plan.check(clear("Clear the rejects of failed loads", sql!("eltra_pending = 1")));
        let labels = ["eltra_target", "odi_err_type", "odi_origin", "eltra_pending"]
            .map(|name| Column::find(name, &self.table.columns));
        plan.analyze(Phase::Check, technology, &self.table, &labels.into_iter().flatten().collect::<Vec<_>>());
        let key = named(&self.columns, &check.replaces_by, "key")?;
        let same = technology.same_key(&key, "t", "s", &Value::Boolean(true).to_sql());
        let is_replaced = match key.is_empty() {
            true => Sql::any([]),
            false => sql!("exists (select 1 from {rows} s where {same})", rows = self.rows, same),
        };
        // A reject whose source is gone must not come back.
        let is_replaced = Sql::any([is_replaced].into_iter().chain(self.mapping.is_changed()));
        if recycles {
            self.recycle(plan, &is_replaced)?;
        }
        let done = if recycles { Sql::all([]) } else { is_replaced };
        plan.apply(clear("Clear earlier rejects", Sql::all([sql!("eltra_pending is null"), done])));
        Ok(())
    }

    /// A row that broke several constraints comes back once.
    fn recycle(&self, plan: &mut Plan, is_replaced: &Sql) -> Result<()> {
        let technology = &self.mapping.technology;
        let forms = self.columns.iter().map(|column| technology.comparable(column, column.to_sql()));
        let alike: Vec<Sql> = [sql!("odi_check_date, odi_row_id")].into_iter().chain(forms).collect();
        let rejects = sql!(
            "(select t.*, {place} as eltra_copy\n\
             from {table} t where {mine} and not ({is_replaced})) e where eltra_copy = 1",
            place = technology.row_number(&alike),
            table = self.table,
            mine = self.is_mine(),
            is_replaced,
        );
        let value = |column: &Column| {
            let source = Column::find(&column.name, &self.table.columns).unwrap_or(column);
            (column.clone(), Assignment { technology, column, value: source.to_sql(), source }.exact())
        };
        let recycled = Flow::select(self.columns.iter().map(value).collect(), &rejects);
        // Some engines cannot read a private table in the statement that fills it.
        let between = self.mapping.work_table("r", &self.columns);
        plan.create_work_table(technology, &between)?;
        plan.check(recycled.insert_into("Find rejects to recycle", &between));
        plan.check(Flow::of(&between, &self.columns).insert_into("Recycle rejects", self.rows));
        Ok(())
    }

    /// Copies each row that `notes` has the number of. Its column `test` holds a position among `tests`.
    pub(super) fn record(&self, plan: &mut Plan, notes: &Table, test: &Column, tests: &[Test]) {
        let technology = &self.mapping.technology;
        let value = |source: &Column| {
            let column = Column::find(&source.name, &self.table.columns).unwrap_or(source);
            (column.clone(), Assignment { technology, column, value: source.of("s"), source }.exact())
        };
        let values = self.columns.iter().map(value).chain(self.labels(&test.of("n"), tests)).collect();
        let from =
            sql!("{notes} n join {rows} s on s.{row} = n.{row}", notes, rows = self.rows, row = Sql::name(Check::ROW));
        plan.check(Flow::select(values, &from).insert_into("Record rejects", &self.table));

        let (summary, is_pending) = (&self.summary, Sql::all([self.is_mine(), sql!("eltra_pending = 1")]));
        let mine = self.is_labelled("full_res_name", "err_type", "origin");
        plan.check(Task::execute("Clear the earlier summary", self.mapping.delete(summary, &mine)));
        let from = sql!(
            "{table} where {is_pending} group by odi_cons_type, odi_cons_name, odi_err_mess",
            table = self.table,
            is_pending
        );
        plan.check(Flow::select(self.totals(), &from).insert_into("Sum up rejects", summary));
        let confirm =
            sql!("update {table} set eltra_pending = null where {is_pending}", table = self.table, is_pending);
        plan.apply(Task::execute("Confirm rejects", confirm));
    }

    fn labels(&self, test: &Sql, tests: &[Test]) -> Vec<(Column, Sql)> {
        let of_test = |label: fn(&Test) -> &str| {
            let when = |(found, number): (&Test, u64)| {
                sql!(" when {number} then {text}", number = Value::from(number), text = text(label(found)))
            };
            sql!(
                "case {test} when -1 then ''{choices} end",
                test,
                choices = Sql::join("", tests.iter().zip(0..).map(when))
            )
        };
        columns([
            ("odi_row_id", Type::BigInt, sql!("s.{row}", row = Sql::name(Check::ROW))),
            ("odi_err_type", SHORT, self.kind()),
            ("odi_err_mess", Type::TEXT, of_test(|test| &test.message)),
            ("odi_check_date", Type::TIMESTAMP, self.now()),
            ("odi_origin", Type::TEXT, text(&self.mapping.name)),
            ("odi_cons_name", Type::TEXT, of_test(|test| &test.name)),
            ("odi_cons_type", SHORT, of_test(|test| test.kind)),
            ("odi_sess_no", Type::BigInt, Sql::variable("SESSION_ID")),
            ("eltra_target", Type::TEXT, self.target()),
            ("eltra_pending", Type::SmallInt, sql!("1")),
        ])
    }

    fn totals(&self) -> Vec<(Column, Sql)> {
        let name = &self.mapping.target.name;
        columns([
            ("catalog_name", Type::TEXT, text("")),
            ("schema_name", Type::TEXT, text(name.schema.as_deref().unwrap_or_default())),
            ("resource_name", Type::TEXT, text(&name.name)),
            ("full_res_name", Type::TEXT, self.target()),
            ("err_type", SHORT, self.kind()),
            ("err_mess", Type::TEXT, sql!("odi_err_mess")),
            ("check_date", Type::TIMESTAMP, self.now()),
            ("origin", Type::TEXT, text(&self.mapping.name)),
            ("cons_name", Type::TEXT, sql!("odi_cons_name")),
            ("cons_type", SHORT, sql!("odi_cons_type")),
            ("err_count", Type::BigInt, sql!("count(*)")),
        ])
    }

    fn is_mine(&self) -> Sql {
        self.is_labelled("eltra_target", "odi_err_type", "odi_origin")
    }

    /// A flow's rejects belong to its mapping. Those of the target itself belong to whoever checks it next.
    fn is_labelled(&self, target: &str, kind: &str, origin: &str) -> Sql {
        let is = |name: &str, value: Sql| {
            let column = Column::new(name, Type::TEXT);
            sql!("{label} = {value}", label = self.mapping.technology.comparable(&column, column.to_sql()), value)
        };
        let origin = self.mapping.check.rows.is_some().then(|| is(origin, text(&self.mapping.name)));
        Sql::all([is(target, self.target()), is(kind, self.kind())].into_iter().chain(origin))
    }

    fn kind(&self) -> Sql {
        text(if self.mapping.check.rows.is_some() { "F" } else { "S" })
    }

    fn target(&self) -> Sql {
        text(&self.mapping.target.name.to_string())
    }

    fn now(&self) -> Sql {
        Value::Timestamp(self.mapping.now.clone()).to_sql()
    }
}

/// Creates a table that the module keeps, or adds and widens columns as the target's have changed.
fn complete(plan: &mut Plan, mapping: &Mapping, table: &mut Table, wanted: impl Iterator<Item = Column>) {
    let (technology, exists) = (&mapping.technology, !table.columns.is_empty());
    for mut column in wanted {
        column.facts.remove(fact::column::INDEXED);
        let Some(old) = Column::find(&column.name, &table.columns).cloned() else {
            if exists {
                plan.prepare(Task::execute("Add column", definition::add_column(technology, table, &column)));
            }
            table.columns.push(column);
            continue;
        };
        if column.ty.widened() == old.ty.widened() && column.ty.holds(old.ty) && !old.ty.holds(column.ty) {
            column.name.clone_from(&old.name);
            let arguments: [(&str, &dyn ToSql); 3] =
                [("table", table), ("column", &column), ("type", &technology.type_of(&column))];
            let widen = technology.facts.sql(fact::CHANGE_TYPE, &arguments);
            widen.into_iter().for_each(|widen| plan.prepare(Task::execute("Widen column", widen)));
            table.columns.iter_mut().filter(|known| **known == old).for_each(|known| *known = column.clone());
        }
    }
    if !exists {
        plan.prepare(Task::execute(
            &format!("Create {}", table.name.name),
            definition::create_table(technology, table),
        ));
    }
}

fn columns<const N: usize>(values: [(&str, Type, Sql); N]) -> Vec<(Column, Sql)> {
    values.into_iter().map(|(name, ty, value)| (Column::new(name, ty), value)).collect()
}

fn text(text: &str) -> Sql {
    Value::from(text).to_sql()
}
