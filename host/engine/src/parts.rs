//! A file that holds several tables, such as a workbook or a document.

use eltra_connector::{Lookup, Purpose};
use eltra_project::Schema;
use eltra_sql::{Facts, Name, Table, fact};

use crate::Result;
use crate::servers::Link;

/// One of them, and the option that chooses it.
pub(crate) struct Part<'t> {
    pub(crate) name: &'t str,
    pub(crate) option: &'t str,
    pub(crate) value: &'t str,
}

impl<'t> Part<'t> {
    pub(crate) fn all_of(file: &'t Table) -> Vec<Self> {
        let each =
            file.facts.under(fact::table::PART).filter_map(|(name, choice)| Some((name, choice.split_once('=')?)));
        each.map(|(name, (option, value))| Self { name, option, value }).collect()
    }

    pub(crate) fn key(&self) -> String {
        [fact::OPTION, self.option].concat()
    }

    /// The file's options, and this choice.
    pub(crate) fn among(&self, options: &Facts) -> Facts {
        options.clone().into_iter().chain([(self.key(), self.value.into())]).collect()
    }
}

impl Link {
    /// Describes a table as if it had a model with these options and no columns.
    pub(crate) async fn sniffed(
        &self,
        schema: &Schema,
        name: Name,
        options: &Facts,
        purpose: Purpose,
    ) -> Result<Table> {
        let model =
            Some(Table { facts: options.clone(), ..Table::default() }).filter(|model| *model != Table::default());
        let lookup = Lookup { model, purpose, ..Lookup::new(schema.physical.clone(), name) };
        self.call(async |client| client.catalog(lookup).await).await
    }
}
