//! Rows that share a key: one of them is kept, or the load fails.

use eltra_plugin::prelude::*;

pub(crate) struct Duplicates<'a> {
    pub(crate) mapping: &'a Mapping,
    pub(crate) key: &'a [Column],
    /// To follow a FROM.
    pub(crate) rows: Sql,
}

impl Duplicates<'_> {
    /// `table` is the work table that holds the rows.
    pub(crate) fn keep_one_per_key(&self, plan: &mut Plan, table: &Table, keeps_last: bool) -> Result<()> {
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
            key = self.forms(self.key),
            order = Sql::join(", ", order)
        );
        plan.prepare(beyond_first("Keep one row per key", place));
        if !self.mapping.flow.is_totally_ordered {
            // Rows that tie and differ stay, and are duplicates like any others.
            let place = self.mapping.technology.row_number(&self.forms(&self.mapping.flow.loaded_columns()));
            let doubled = duplicated_keys(self.mapping, self.key, &self.rows);
            plan.prepare(beyond_first("Drop identical rows", place).when(doubled));
        }
        Ok(())
    }

    pub(crate) fn refuse(&self, were_ordered: bool) -> Task {
        let failure = Failure::new("the SELECT gave duplicate rows for the key {row}").in_option("key");
        let fix = match were_ordered {
            true => "they tie in `order_by`: add a column that tells them apart",
            false => "set `duplicates` to keep the first or the last, or `flow_control = true` to reject them",
        };
        let failure = failure.with_fix(fix);
        Task::assert_none("Check for duplicate keys", duplicated_keys(self.mapping, self.key, &self.rows), failure)
    }

    fn forms(&self, columns: &[Column]) -> Vec<Sql> {
        columns.iter().map(|column| self.mapping.technology.comparable(column, column.to_sql())).collect()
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
