//! What a knowledge module is told.

use eltra_sql::{Column, Sql, Table, TableName, Technology, ToSql, Value, fact, sql};

use crate::{Action, Attributes, Check, Failure, Result, Task};

const VARIABLE: &str = "variable.";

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
    /// Whether it follows a journal, so that the module may [hold](Mapping::HELD) rows back.
    pub is_journaled: bool,
    /// Under a journal: the keys of the source's changed rows, named as the target has them. The flow has no other rows.
    pub changed: Option<Table>,
    /// For a CKM, what to check.
    pub check: Check,
    /// The tables that the module [keeps](crate::Module::keeps). One with no columns is not there yet.
    pub kept: Vec<Table>,
    /// That of the target.
    pub logical_schema: String,
    /// Where on the target's server to keep tables.
    pub work_schema: Option<String>,
    /// What the SELECT reads, each with its logical schema.
    pub sources: Vec<TableName>,
    /// For a JKM: `start`, `stop`, `inspect`, which binds [`Mapping::STATE`], or `close`, once no journal needs its log.
    pub event: String,
    /// For a JKM: the name under which the server's log is read for all journals of the work schema.
    pub log: String,
    /// Those that have a value and are not secret, for a module that [sees](crate::Module::sees_variables) them.
    pub variables: Attributes,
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
    /// What a JKM [binds](Task::bind) a text to that stays the same as long as its journal misses no change.
    pub const STATE: &str = "state";
    /// What an IKM binds the number of changed rows to that it must be given again.
    pub const HELD: &str = "held";

    /// The flow's columns that the option `key` names, or else those of the primary key.
    pub fn key(&self) -> Result<Vec<Column>> {
        self.key_for("this module")
    }

    /// `wanted_by` is what a failure blames.
    pub fn key_for(&self, wanted_by: &str) -> Result<Vec<Column>> {
        let key = match (self.options.names("key"), self.rules.primary_key()) {
            ([], Some(primary)) => primary,
            ([], None) => {
                let message = format!("{wanted_by} needs a key, and `{}` has no primary key", self.target.name);
                return Err(Failure::new(message).with_fix("under `[options]`, set `key = [\"COLUMN\"]`"));
            }
            (named, _) => named,
        };
        self.flow.columns_named(key, "key")
    }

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
        let prefix = technology.facts.get(fact::TEMPORARY_PREFIX).unwrap_or_default();
        let name = TableName { schema, name: technology.shorten([prefix, &name].concat()) };
        Table { name, columns: columns.iter().map(bare).collect(), ..Table::default() }
    }

    /// The statement that deletes the rows of `table`, as `t`, which meet the condition.
    pub fn delete(&self, table: &Table, condition: &Sql) -> Sql {
        let template = self.technology.facts.get(fact::DELETE).unwrap_or("delete from {table} as t\nwhere {condition}");
        table.counted(Sql::fill(template, &[("table", table), ("condition", condition)]))
    }

    /// Under a journal, the condition that the row `t` comes from one that has changed.
    pub fn is_changed(&self) -> Option<Sql> {
        let (changed, technology) = (self.changed.as_ref()?, &self.technology);
        let is_among = |form: &dyn Fn(&Column, &str) -> Sql| {
            let [own, listed] = ["t", "c"].map(|row| Sql::join(", ", changed.columns.iter().map(|key| form(key, row))));
            sql!("({own}) in (select {listed} from {changed} c)", own, listed, changed)
        };
        let plain = is_among(&|column, row| column.of(row));
        let exact = is_among(&|column, row| technology.comparable(column, column.of(row)));
        let hint = (technology.facts.has(fact::KEY_HINT) && plain != exact).then_some(plain);
        Some(Sql::all(hint.into_iter().chain([exact])))
    }

    /// The task that deletes the target's rows whose key some row of `rows` has. NULL equals NULL.
    pub fn delete_matching(&self, rows: &Flow, key: &[Column]) -> Task {
        let kept: Vec<Column> =
            key.iter().map(|column| self.target.column(&column.name).unwrap_or(column).clone()).collect();
        let same = self.technology.same_key(&kept, "t", "s", &Sql::all([]));
        let is_there = sql!("exists (select 1 from {rows} s where {same})", rows = rows.rows(), same);
        Task::execute("Delete matching rows", self.delete(&self.target, &is_there)).count(crate::Counter::Deletes)
    }

    /// The statement that changes the target's rows, as `t`, which meet the condition with a row of `source`, as `s`.
    pub fn update_from(&self, source: &Table, values: &[(Column, Sql)], condition: &Sql) -> Sql {
        const STANDARD: &str = "update {table} as t\nset {assignments}\nfrom {source} as s\nwhere {condition}";
        let template = self.technology.facts.get(fact::UPDATE_FROM).unwrap_or(STANDARD);
        let assignments = self.assignments(values);
        let arguments: [(&str, &dyn ToSql); 4] =
            [("table", &self.target), ("source", source), ("assignments", &assignments), ("condition", condition)];
        self.target.counted(Sql::fill(template, &arguments))
    }

    /// The statement that changes the target's rows, as `t`, which meet the condition.
    pub fn update(&self, values: &[(Column, Sql)], condition: &Sql) -> Sql {
        const STANDARD: &str = "update {table} as t\nset {assignments}\nwhere {condition}";
        let (template, assignments) = (self.technology.facts.get(fact::UPDATE), self.assignments(values));
        let arguments: [(&str, &dyn ToSql); 3] =
            [("table", &self.target), ("assignments", &assignments), ("condition", condition)];
        self.target.counted(Sql::fill(template.unwrap_or(STANDARD), &arguments))
    }

    /// What follows the word SET.
    pub fn assignments(&self, values: &[(Column, Sql)]) -> Sql {
        let assignments = values.iter().map(|(column, value)| {
            let named = self.technology.facts.sql(fact::ASSIGNED_COLUMN, &[("column", column)]);
            sql!("{column} = {value}", column = named.unwrap_or(column.to_sql()), value)
        });
        Sql::join(", ", assignments)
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
            .with("totally-ordered", Some(self.flow.is_totally_ordered))
            .with("logical-schema", Some(self.logical_schema.as_str()))
            .with("work-schema", self.work_schema.clone())
            .with("journaled", Some(self.is_journaled))
            .with("changed", self.changed.clone())
            .with("log", Some(self.log.as_str()))
            .with("event", Some(self.event.as_str()));
        let source = |name: &TableName| Some(Table { name: name.clone(), ..Table::default() });
        let mut attributes = self.sources.iter().fold(attributes, |all, name| all.with("source", source(name)));
        attributes.0.extend(self.variables.0.iter().map(|(name, value)| ([VARIABLE, name].concat(), value.clone())));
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
        let variables =
            attributes.0.iter().filter_map(|(key, value)| Some((key.strip_prefix(VARIABLE)?.into(), value.clone())));
        Self {
            logical_schema: text("logical-schema"),
            work_schema: attributes.text("work-schema").map(Into::into),
            sources: attributes.tables("source").map(|table| table.name.clone()).collect(),
            event: text("event"),
            log: text("log"),
            is_journaled: attributes.is_on("journaled"),
            changed: attributes.table("changed").cloned(),
            variables: Attributes(variables.collect()),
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
        if self.query.is_none() {
            let into = Table { name: table.name.clone(), columns: self.columns.clone(), ..Table::default() };
            return Task::new(name, Action::Transfer(into));
        }
        Task::execute(name, table.insert(&self.columns, &self.query_for(table)))
    }

    /// Its query, which fails for a NULL that `table` would replace with a value of its own.
    pub fn query_for(&self, table: &Table) -> Sql {
        let query = self.query.clone().unwrap_or_default();
        if self.columns.iter().all(|column| guarded(column, table).is_none()) {
            return query;
        }
        let item = |column: &Column| match guarded(column, table) {
            Some(value) => sql!("{value} as {column}", value, column),
            None => column.to_sql(),
        };
        sql!("select {items} from (\n{query}\n) q", items = Sql::join(", ", self.columns.iter().map(item)), query)
    }

    /// Its rows, to follow a FROM or a JOIN.
    pub fn rows(&self) -> Sql {
        sql!("(\n{query}\n)", query = self.query.clone().unwrap_or_default())
    }

    /// The columns that go to the target.
    pub fn loaded_columns(&self) -> Vec<Column> {
        self.columns.iter().filter(|column| !column.facts.has(fact::column::EXTRA)).cloned().collect()
    }

    /// Of the columns that go to the target. `option` is the one to blame for a name that is not among them.
    pub fn columns_named(&self, wanted: &[String], option: &str) -> Result<Vec<Column>> {
        named(&self.loaded_columns(), wanted, option)
    }
}

/// `option` is the one to blame for a name that is not `among` the columns.
pub fn named(among: &[Column], wanted: &[String], option: &str) -> Result<Vec<Column>> {
    let unknown = |name: &String| {
        let known: Vec<&str> = among.iter().map(|column| column.name.as_str()).collect();
        Failure::new(format!("`{option}` needs the column `{name}`, and the SELECT gives none of that name"))
            .in_option(option)
            .with_fix(format!("use one of: {}", known.join(", ")))
    };
    wanted.iter().map(|name| Column::find(name, among).cloned().ok_or_else(|| unknown(name))).collect()
}

fn guarded(column: &Column, table: &Table) -> Option<Sql> {
    let name = Value::from(column.name.as_str());
    table.column(&column.name)?.facts.sql(fact::column::FILLS_NULLS, &[("value", column), ("column", &name)])
}
