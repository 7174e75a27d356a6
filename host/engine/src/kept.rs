//! The tables that Eltra and its modules keep in a work schema from one run to the next.

use eltra_connector::Lookup;
use eltra_project::Schema;
use eltra_sql::{Name, Table, TableName, Technology};

use crate::Result;
use crate::incremental::POSITION_TABLES;
use crate::runner::Runner;
use crate::servers::{Access, Link, MISSING_TABLE};

/// In the name of a module's table, this stands for the target's.
pub(crate) const TARGET: &str = "{target}";

/// With no columns if it is not there. The caller may then create it, since others who find it missing wait.
pub(crate) async fn find(runner: &Runner<'_, '_>, link: &Link, schema: &Schema, name: String) -> Result<Table> {
    let name = TableName {
        schema: schema.work.clone().or(schema.physical.clone()),
        name: link.technology().shorten_apart(name),
    };
    let lookup = Lookup::new(name.schema.clone(), Name::unquoted(&name.name));
    let look = async || match link.call(async |client| client.catalog(lookup.clone()).await).await {
        Err(fault) if fault.code == MISSING_TABLE => Ok(Table { name: name.clone(), ..Table::default() }),
        found => found,
    };
    let table = look().await?;
    if !table.columns.is_empty() || runner.access() == Access::Read {
        return Ok(table);
    }
    link.call(async |client| client.lock(name.clone()).await).await?;
    look().await
}

/// `patterns` are those of the modules.
pub(crate) fn is_kept(technology: &Technology, patterns: &[&str], table: &str) -> bool {
    let all =
        patterns.iter().copied().chain(POSITION_TABLES).chain([crate::restart::RECEIPTS, crate::journal::REGISTRY]);
    all.map(|pattern| technology.respell_dollar(pattern)).any(|pattern| match pattern.split_once(TARGET) {
        Some((start, end)) => table.starts_with(start) && table.ends_with(end),
        None => table == pattern,
    })
}
