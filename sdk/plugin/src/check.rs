//! What an IKM asks of the check module.

use eltra_sql::{Sql, Table};

use crate::Attributes;

/// With no `rows`, the target itself is checked, and nothing is taken out of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Check {
    /// A work table with the columns [`Check::ROW`] and [`Check::REJECTED`] beside the flow's.
    pub rows: Option<Table>,
    /// The columns in which no two of the rows may be alike, and by which a row replaces an earlier reject.
    pub key: Vec<String>,
    /// A condition on the target, as `t`: the rows that will still be there, and that a new row may clash with.
    pub staying: Option<Sql>,
}

impl Check {
    /// The column that the engine numbers the rows in.
    pub const ROW: &str = "eltra_row";
    /// The column that the check module sets to 1 in a row that must not be loaded. Else it is NULL.
    pub const REJECTED: &str = "eltra_rejected";
    /// The [result](crate::Task::result) that holds the count of those rows.
    pub const ERRORS: &str = "errors";

    pub(crate) fn add_to(self, attributes: Attributes) -> Attributes {
        attributes.with("rows", self.rows).with("key", Some(self.key)).with("staying", self.staying)
    }

    pub(crate) fn from_attributes(attributes: &Attributes) -> Self {
        let (rows, staying) = (attributes.table("rows").cloned(), attributes.sql("staying").cloned());
        Self { rows, key: attributes.names("key").into(), staying }
    }
}
