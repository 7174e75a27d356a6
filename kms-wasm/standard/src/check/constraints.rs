//! For each constraint, the query that finds the rows which break it.
//!
//! As in SQL, a NULL in a unique or a foreign key passes, and so does a condition that is unknown. A constraint on a
//! column that the rows lack cannot be tested, and is left to the database.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::{Constraint, Reference, Rule};

pub(super) struct Test {
    /// ODI's `PK`, `AK`, `FK`, `CK` or `NN`.
    pub(super) kind: &'static str,
    pub(super) name: String,
    pub(super) message: String,
    /// Gives their numbers, each once.
    pub(super) offenders: Sql,
    pub(super) keys: Option<Keys>,
}

/// An indexed work table in which a test looks rows up, and the queries that fill it just before.
pub(super) struct Keys {
    pub(super) table: Table,
    pub(super) queries: Vec<Sql>,
}

struct Subject<'a> {
    mapping: &'a Mapping,
    rows: &'a Table,
    /// The numbers of the rows that earlier tests found.
    notes: &'a Table,
    row: Sql,
}

impl Test {
    pub(super) fn all(mapping: &Mapping, rows: &Table, notes: &Table) -> Vec<Self> {
        let (subject, rules) = (Subject { mapping, rows, notes, row: Sql::name(Check::ROW) }, &mapping.rules);
        let key: Vec<&str> = mapping.check.key.iter().map(String::as_str).collect();
        let is_declared = rules.constraints.iter().any(|constraint| constraint.rule.is_key(&key));
        let own_key = (!key.is_empty() && !is_declared).then(|| subject.unique(None, &mapping.check.key));
        let mut constraints: Vec<&Constraint> = rules.constraints.iter().collect();
        // A reference to the table itself comes last, since a rejected row is no parent.
        let is_own =
            |constraint: &&Constraint| matches!(&constraint.rule, Rule::References(to) if to.other_table == rules.name);
        let own_references: Vec<&Constraint> = constraints.extract_if(.., |constraint| is_own(constraint)).collect();

        let primary = rules.primary_key().unwrap_or_default();
        let required = rules.columns.iter().filter(|column| !column.nullable || primary.contains(&column.name));
        let tests = own_key.into_iter().chain(constraints.into_iter().map(|constraint| subject.test(constraint)));
        tests
            .chain(required.map(|column| subject.not_null(&column.name)))
            .chain(own_references.into_iter().map(|constraint| subject.test(constraint)))
            .flatten()
            .collect()
    }
}

impl Subject<'_> {
    fn test(&self, constraint: &Constraint) -> Option<Test> {
        let test = match &constraint.rule {
            Rule::PrimaryKey(names) | Rule::Unique(names) => self.unique(Some(&constraint.rule), names),
            Rule::References(reference) => self.reference(reference),
            Rule::Check(condition) => self.condition(condition),
        }?;
        Some(Test { name: constraint.name.clone().unwrap_or(test.name), ..test })
    }

    fn columns(&self, names: &[String]) -> Option<Vec<Column>> {
        names.iter().map(|name| Column::find(name, &self.rows.columns).cloned()).collect()
    }

    fn rows_where(&self, condition: &Sql) -> Sql {
        sql!("select s.{row} from {rows} s where {condition}", row = self.row, rows = self.rows, condition)
    }

    /// With no `rule`, it is the IKM's key, for which the target's rows do not count.
    fn unique(&self, rule: Option<&Rule>, names: &[String]) -> Option<Test> {
        let (Mapping { technology, target, check, .. }, columns) = (self.mapping, self.columns(names)?);
        let is_key = rule.is_none_or(|rule| rule.is_key(&check.key.iter().map(String::as_str).collect::<Vec<_>>()));
        let forms = columns.iter().map(|column| match rule {
            Some(_) => column.of("s"),
            None => technology.comparable(column, column.of("s")),
        });
        let counted = if is_key { Sql::all([]) } else { present(&columns) };
        let mut offenders = sql!(
            "select {row} from (select s.{row}, count(*) over (partition by {forms}) as alike from {rows} s where {counted}) r \
             where alike > 1",
            row = self.row,
            forms = Sql::join(", ", forms),
            rows = self.rows,
            counted,
        );
        let mut keys = None;
        if let (Some(rule), Some(staying)) = (rule, check.staying.as_ref().filter(|_| self.target_has(names))) {
            let same = Sql::all(columns.iter().map(|column| sql!("k.{column} = s.{column}", column)));
            let held = sql!("select {columns} from {target} t where {staying}", columns, target, staying);
            // Only a model has such a key, so the target has no index for it.
            if !technology.facts.has(fact::PREPARE_HASH_JOINS)
                && !target.constraints.iter().any(|own| own.rule == *rule)
            {
                keys = self.keys(rule, &columns, vec![held.clone()]);
            }
            let held = keys.as_ref().map_or(sql!("({held})", held), |keys| keys.table.to_sql());
            let taken = self.rows_where(&sql!("exists (select 1 from {held} k where {same})", held, same));
            offenders = sql!("{offenders}\nunion {taken}", offenders, taken);
        }
        let kind = if is_key || matches!(rule, Some(Rule::PrimaryKey(_))) { "PK" } else { "AK" };
        let name = format!("({})", names.join(", "));
        Some(Test { kind, message: format!("another row has the same {name}"), name, offenders, keys })
    }

    fn reference(&self, reference: &Reference) -> Option<Test> {
        let (Reference { other_table: parent, other_columns, .. }, mapping) = (reference, self.mapping);
        let columns = self.columns(&reference.columns)?;
        let pairs = columns.iter().zip(other_columns);
        let same = Sql::all(pairs.map(|(column, key)| sql!("p.{key} = s.{column}", key = Sql::name(key), column)));
        let is_own = *parent == mapping.rules.name && mapping.check.rows.is_some();
        let keys = if is_own { Some(self.own_parents(reference)?) } else { None };
        let parent = keys.as_ref().map_or(parent, |keys| &keys.table.name);
        let is_orphan = sql!("not exists (select 1 from {parent} p where {same})", parent, same);
        let (name, offenders) =
            (format!("({})", reference.columns.join(", ")), self.rows_where(&Sql::all([present(&columns), is_orphan])));
        Some(Test { kind: "FK", message: format!("no parent row has this {name}"), name, offenders, keys })
    }

    /// The keys that the table will have: those of the rows not rejected so far, and of those that it keeps.
    fn own_parents(&self, reference: &Reference) -> Option<Keys> {
        let (Self { mapping, rows, notes, row }, key) = (self, self.columns(&reference.other_columns)?);
        let passed =
            sql!("select {key} from {rows} where {row} not in (select {row} from {notes})", key, rows, row, notes);
        let surviving = mapping.check.surviving.as_ref().filter(|_| self.target_has(&reference.other_columns));
        let kept = surviving.map(|surviving| {
            sql!("select {key} from {target} t where {surviving}", key, target = mapping.target, surviving)
        });
        self.keys(&Rule::References(reference.clone()), &key, [passed].into_iter().chain(kept).collect())
    }

    fn keys(&self, rule: &Rule, columns: &[Column], queries: Vec<Sql>) -> Option<Keys> {
        let number = self.mapping.rules.constraints.iter().position(|constraint| constraint.rule == *rule)?;
        let columns: Vec<Column> =
            columns.iter().map(|column| column.clone().with(fact::column::INDEXED, "")).collect();
        Some(Keys { table: self.mapping.work_table(&format!("k{number}"), &columns), queries })
    }

    /// A column that is added with the load has no values yet.
    fn target_has(&self, names: &[String]) -> bool {
        let columns = &self.mapping.target.columns;
        names
            .iter()
            .all(|name| Column::find(name, columns).is_some_and(|column| !column.facts.has(fact::column::MISSING)))
    }

    fn condition(&self, condition: &Sql) -> Option<Test> {
        let rules = &self.mapping.rules;
        let used = rules.columns.iter().map(|column| column.name.clone()).filter(|name| condition.mentions(name));
        let used: Vec<String> = used.collect();
        self.columns(&used)?;
        let (row, rows, alias) = (&self.row, self.rows, Sql::name(&rules.name.name));
        let offenders = sql!("select {row} from {rows} {alias} where not ({condition})", row, rows, alias, condition);
        let name = format!("({})", used.join(", "));
        Some(Test { kind: "CK", message: format!("the row breaks a condition on {name}"), name, offenders, keys: None })
    }

    fn not_null(&self, name: &str) -> Option<Test> {
        let offenders = self.rows_where(&sql!("s.{column} is null", column = Column::find(name, &self.rows.columns)?));
        Some(Test { kind: "NN", name: name.into(), message: format!("{name} is NULL"), offenders, keys: None })
    }
}

fn present(columns: &[Column]) -> Sql {
    Sql::all(columns.iter().map(|column| sql!("s.{column} is not null", column)))
}
