//! What an IKM asks of the check module.

use eltra_sql::{Sql, Table};

use crate::Attributes;

/// With no `rows`, the target itself is checked, and nothing is taken out of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Check {
    /// A work table with the columns [`Check::ROW`] and [`Check::REJECTED`] beside the flow's.
    pub rows: Option<Table>,
    /// The columns in which no two of the rows may be alike.
    pub key: Vec<String>,
    /// The columns by which a row replaces an earlier reject. With none, no row does.
    pub replaces_by: Vec<String>,
    /// A condition on the target, as `t`: the rows that stay as they are, and that a new row may clash with.
    pub staying: Option<Sql>,
    /// Another: the rows that will still be there, changed or not, and that a new row may refer to.
    pub surviving: Option<Sql>,
}

impl Check {
    /// The column that the engine numbers the rows in.
    pub const ROW: &str = eltra_sql::fact::ROW_NUMBER;
    /// The column that the check module sets to 1 in a row that must not be loaded. Else it is NULL.
    pub const REJECTED: &str = "eltra_rejected";
    /// The [result](crate::Task::result) that holds the count of those rows.
    pub const ERRORS: &str = "errors";
    /// That which the host gives once the rows are prepared: how many records of files could not be read.
    pub const UNREAD: &str = "unread";

    pub(crate) fn add_to(self, attributes: Attributes) -> Attributes {
        attributes
            .with("rows", self.rows)
            .with("key", Some(self.key))
            .with("replaces-by", Some(self.replaces_by))
            .with("staying", self.staying)
            .with("surviving", self.surviving)
    }

    pub(crate) fn from_attributes(attributes: &Attributes) -> Self {
        Self {
            rows: attributes.table("rows").cloned(),
            key: attributes.names("key").into(),
            replaces_by: attributes.names("replaces-by").into(),
            staying: attributes.sql("staying").cloned(),
            surviving: attributes.sql("surviving").cloned(),
        }
    }
}
