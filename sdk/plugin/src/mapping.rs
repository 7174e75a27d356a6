//! What a knowledge module is told.

use eltra_sql::{Column, Sql, Table, TableName, Technology, ToSql, Value, fact, sql};

use crate::{Action, Attributes, Check, Task};

/// One load into one table, on the server that has the table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping {
    pub name: String,
    pub technology: Technology,
    pub options: Attributes,
    pub flow: Flow,
    /// For an LKM, the work table that it is to make. For an RKM, the table that it is to model.
    pub target: Table,
    /// If not, `target` is the table to create.
    pub target_exists: bool,
    /// Whether `target` has only the SELECT's columns so far, and the module may give it more.
    pub target_is_open: bool,
    /// The target, with the constraints of its model beside its own.
    pub rules: Table,
    /// In UTC, once the target was locked: `2024-01-31 10:00:00.25`.
    pub now: String,
    /// Whether the rows are only those that are new since the last load.
    pub is_incremental: bool,
    /// Whether the rows are all that there are, although the target may have had some before.
    pub is_reload: bool,
    /// For a CKM, what to check.
    pub check: Check,
    /// The tables that the module [keeps](crate::Module::keeps). One with no columns is not there yet.
    pub kept: Vec<Table>,
}

/// The rows to load.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flow {
    /// Named and typed as the target has them.
    pub columns: Vec<Column>,
    /// A SELECT that gives `columns`, in order. `None` if the rows are on another server, from where they can be
    /// fetched just once.
    pub query: Option<Sql>,
    /// Whether a change to the target could change what `query` gives.
    pub may_read_target: bool,
    /// Whether `query` only picks columns of one table, so that to run it again costs no more than to read a copy.
    pub is_plain: bool,
    /// Columns in which no two rows are alike, as a constraint of their source proves.
    pub unique: Vec<String>,
    /// Whether no two rows tie in the [order](fact::column::ORDER) of its columns.
    pub is_totally_ordered: bool,
}

impl Mapping {
    /// A private table of these columns, with no constraints. `tag` sets it apart from the module's others.
    pub fn work_table(&self, tag: &str, columns: &[Column]) -> Table {
        Self::private_table(&self.technology, format!("{tag}$_{}", self.target.name.name), columns)
    }

    #[doc(hidden)]
    pub fn private_table(technology: &Technology, name: String, columns: &[Column]) -> Table {
        let schema = technology.facts.get(fact::TEMPORARY_SCHEMA).map(Into::into);
        let bare = |column: &Column| {
            let mut column = Column { nullable: true, default: None, ..column.clone() };
            [fact::column::FILLS_NULLS, fact::column::UNASSIGNED].iter().for_each(|key| column.facts.remove(key));
            column
        };
        let name = TableName { schema, name: technology.shorten(name) };
        Table { name, columns: columns.iter().map(bare).collect(), ..Table::default() }
    }

    /// The statement that deletes the rows of `table`, as `t`, which meet the condition.
    pub fn delete(&self, table: &Table, condition: &Sql) -> Sql {
        let template = self.technology.facts.get(fact::DELETE).unwrap_or("delete from {table} as t\nwhere {condition}");
        table.counted(Sql::fill(template, &[("table", table), ("condition", condition)]))
    }

    /// The statement that changes the target's rows, as `t`, which meet the condition with a row of `source`, as `s`.
    pub fn update_from(&self, source: &Table, values: &[(Column, Sql)], condition: &Sql) -> Sql {
        const STANDARD: &str = "update {table} as t\nset {assignments}\nfrom {source} as s\nwhere {condition}";
        let facts = &self.technology.facts;
        let assignments = values.iter().map(|(column, value)| {
            let column = facts.sql(fact::ASSIGNED_COLUMN, &[("column", column)]).unwrap_or(column.to_sql());
            sql!("{column} = {value}", column, value)
        });
        let assignments = Sql::join(", ", assignments);
        let arguments: [(&str, &dyn ToSql); 4] =
            [("table", &self.target), ("source", source), ("assignments", &assignments), ("condition", condition)];
        self.target.counted(Sql::fill(facts.get(fact::UPDATE_FROM).unwrap_or(STANDARD), &arguments))
    }

    #[doc(hidden)]
    pub fn attributes(&self) -> Attributes {
        let attributes = Attributes::default()
            .with("name", Some(self.name.as_str()))
            .with("now", Some(self.now.as_str()))
            .with("target-exists", Some(self.target_exists))
            .with("target-is-open", Some(self.target_is_open))
            .with("rules", Some(self.rules.clone()))
            .with("incremental", Some(self.is_incremental))
            .with("reload", Some(self.is_reload))
            .with("may-read-target", Some(self.flow.may_read_target))
            .with("plain", Some(self.flow.is_plain))
            .with("unique", Some(self.flow.unique.clone()))
            .with("totally-ordered", Some(self.flow.is_totally_ordered));
        self.kept.iter().fold(self.check.clone().add_to(attributes), |all, table| all.with("kept", Some(table.clone())))
    }

    #[doc(hidden)]
    pub fn with_attributes(self, attributes: &Attributes) -> Self {
        let text = |key| attributes.text(key).unwrap_or_default().to_owned();
        let flow = Flow {
            may_read_target: attributes.is_on("may-read-target"),
            is_plain: attributes.is_on("plain"),
            unique: attributes.names("unique").into(),
            is_totally_ordered: attributes.is_on("totally-ordered"),
            ..self.flow
        };
        Self {
            name: text("name"),
            now: text("now"),
            target_exists: attributes.is_on("target-exists"),
            target_is_open: attributes.is_on("target-is-open"),
            rules: attributes.table("rules").cloned().unwrap_or_default(),
            is_incremental: attributes.is_on("incremental"),
            is_reload: attributes.is_on("reload"),
            check: Check::from_attributes(attributes),
            kept: attributes.tables("kept").cloned().collect(),
            flow,
            ..self
        }
    }
}

impl Flow {
    /// These columns of all the rows of a table.
    pub fn of(table: &Table, columns: &[Column]) -> Self {
        Self::new(columns.into(), sql!("select {columns} from {table}", columns = columns, table))
    }

    pub fn new(columns: Vec<Column>, query: Sql) -> Self {
        Self { columns, query: Some(query), ..Self::default() }
    }

    /// A value for each column, from the rows that `from` stands for: all that follows the word FROM.
    pub fn select(values: Vec<(Column, Sql)>, from: &Sql) -> Self {
        let items = Sql::join(", ", values.iter().map(|(column, value)| sql!("{value} as {column}", value, column)));
        Self::new(
            values.into_iter().map(|(column, _)| column).collect(),
            sql!("select {items}\nfrom {from}", items, from),
        )
    }

    /// The task that adds the rows to `table`, by the fastest way from where they are.
    pub fn insert_into(&self, name: &str, table: &Table) -> Task {
        let Some(query) = &self.query else {
            let into = Table { name: table.name.clone(), columns: self.columns.clone(), ..Table::default() };
            return Task::new(name, Action::Transfer(into));
        };
        let guarded = |column: &Column| {
            let name = Value::from(column.name.as_str());
            table.column(&column.name)?.facts.sql(fact::column::FILLS_NULLS, &[("value", column), ("column", &name)])
        };
        if self.columns.iter().all(|column| guarded(column).is_none()) {
            return Task::execute(name, table.insert(&self.columns, query));
        }
        let items = Sql::join(", ", self.columns.iter().map(|column| guarded(column).unwrap_or(column.to_sql())));
        Task::execute(name, table.insert(&self.columns, &sql!("select {items} from (\n{query}\n) q", items, query)))
    }
}
