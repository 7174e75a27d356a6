//! A SELECT as the source of another: a model's view, or a mapping that runs on another server than its target's.

use eltra_compiler::Output;
use eltra_connector::Lookup;
use eltra_project::{Datastore, Diagnostic, View};
use eltra_sql::{Column, Name, Sql, Table, ToSql, Type, fact, sql};

use super::source::apart;
use super::{Loader, Select, Source};
use crate::Result;
use crate::runner::Runner;
use crate::servers::Link;

/// Views within each other.
const DEEPEST: usize = 20;

/// A view runs on the server of its schema, which is `home`. One over files runs where it is read.
pub(super) async fn open(
    runner: &mut Runner<'_, '_>,
    loader: &Loader<'_>,
    view: &View,
    datastore: &Datastore,
    home: Link,
    reader: &Link,
) -> Result<Source> {
    let (mut inner, name) = (loader.clone(), datastore.to_string().to_lowercase());
    if inner.open_views.contains(&name) || inner.open_views.len() == DEEPEST {
        let message = format!("the view `{datastore}` reads itself, or is nested more than {DEEPEST} deep");
        return Err(Diagnostic::invalid("cycle", message).at(&datastore.span));
    }
    inner.open_views.push(name);
    let staging = if home.technology().runs_sql() { home } else { reader.clone() };
    let mut select = Select::open(runner, &inner, &view.select, staging, Some(&datastore.schema)).await?;
    select.choose_types(&[], &[]).await?;
    select.stage(runner, &inner).await?;
    Ok(select.as_source(runner, loader, datastore, reader).await?.0)
}

impl Select {
    /// Once it is staged. Also gives what is known of each column.
    pub(crate) async fn as_source(
        &self,
        runner: &mut Runner<'_, '_>,
        loader: &Loader<'_>,
        datastore: &Datastore,
        reader: &Link,
    ) -> Result<(Source, Vec<Output>)> {
        let (technology, (mut columns, outputs)): (_, (Vec<Column>, Vec<Output>)) =
            (self.staging.technology(), self.describe(runner).await?.into_iter().unzip());
        let names = outputs.iter().zip(1..).map(|(output, position)| {
            output.name.as_ref().map_or(format!("c{position}"), |name| technology.fold(name))
        });
        columns.iter_mut().zip(apart(names, technology)).for_each(|(column, name)| column.name = name);
        runner.named += 1;
        let name = Sql::name(format!("eltra_view_{}", runner.named));
        let rows = sql!(
            "(with {name} ({columns}) as (\n{select}\n) select * from {name})",
            name,
            columns,
            select = self.sql()
        );

        // It may read any table, the target too.
        let table =
            Table { columns, facts: [(fact::table::SHARES_ROWS, "")].into_iter().collect(), ..Table::default() };
        let source = |lookup, reader| Source::new(datastore, self.staging.clone(), lookup, table.clone(), reader);
        let as_query =
            |reader| Source { rows: rows.clone(), ..source(Lookup::new(None, datastore.name.clone()), reader) };
        if self.staging == *reader || table.columns.iter().all(|column| column.ty != Type::Any) {
            return Ok((as_query(reader), outputs));
        }
        // The engine cannot tell these types, and only a table can be sniffed.
        let copy = as_query(&self.staging)
            .copy_to(runner, loader, &self.staging, table.columns.iter().cloned().enumerate().collect())
            .await?;
        let lookup = Lookup::new(copy.name.schema.clone(), Name::quoted(&copy.name.name));
        Ok((Source { rows: copy.to_sql(), ..source(lookup, reader) }, outputs))
    }
}
