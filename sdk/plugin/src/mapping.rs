//! What a knowledge module is told.

use eltra_sql::{Column, Sql, Table, TableName, Technology, sql};

use crate::{Action, Attributes, Task};

/// One load into one table, on the server that has the table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping {
    pub technology: Technology,
    pub options: Attributes,
    pub flow: Flow,
    /// For an LKM, the work table that it is to make.
    pub target: Table,
    /// If not, `target` is the table to create.
    pub target_exists: bool,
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
    /// For an LKM, whether the rows will be joined to others.
    pub joined: bool,
}

impl Mapping {
    /// A private table of these columns, with no constraints. `tag` sets it apart from the module's others.
    pub fn work_table(&self, tag: &str, columns: &[Column]) -> Table {
        Self::private_table(&self.technology, format!("{tag}$_{}", self.target.name.name), columns)
    }

    #[doc(hidden)]
    pub fn private_table(technology: &Technology, name: String, columns: &[Column]) -> Table {
        let schema = technology.facts.get(eltra_sql::fact::TEMPORARY_SCHEMA).map(Into::into);
        let bare = |column: &Column| Column { nullable: true, default: None, ..column.clone() };
        let name = TableName { schema, name: technology.shorten(name) };
        Table { name, columns: columns.iter().map(bare).collect(), ..Table::default() }
    }

    #[doc(hidden)]
    pub fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("target-exists", Some(self.target_exists))
            .with("may-read-target", Some(self.flow.may_read_target))
            .with("joined", Some(self.flow.joined))
    }

    #[doc(hidden)]
    pub fn with_attributes(mut self, attributes: &Attributes) -> Self {
        self.target_exists = attributes.is_on("target-exists");
        self.flow.may_read_target = attributes.is_on("may-read-target");
        self.flow.joined = attributes.is_on("joined");
        self
    }
}

impl Flow {
    /// All the rows of a work table.
    pub fn of(table: &Table) -> Self {
        let query = sql!("select {columns} from {table}", columns = table.columns, table);
        Self { columns: table.columns.clone(), query: Some(query), ..Self::default() }
    }

    /// The task that adds the rows to `table`, by the fastest way from where they are.
    pub fn insert_into(&self, name: &str, table: &Table) -> Task {
        match &self.query {
            Some(query) => Task::execute(name, table.insert(&self.columns, query)),
            None => {
                let into = Table { name: table.name.clone(), columns: self.columns.clone(), ..Table::default() };
                Task::new(name, Action::Transfer(into))
            }
        }
    }
}
