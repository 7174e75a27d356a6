//! Sends SQL that is no task, and so is neither logged nor left out of a simulation.

use eltra_connector::{Batch, Rows, Source};
use eltra_sql::{Column, Sql, Type};

use super::Runner;
use crate::Result;
use crate::servers::Link;

impl Runner<'_, '_> {
    pub(crate) async fn execute(&self, link: &Link, statement: &Sql) -> Result<u64> {
        let statement = self.render(link.technology(), statement)?;
        link.call(async |client| client.execute(statement).await).await
    }

    pub(crate) async fn describe(&self, link: &Link, query: &Sql) -> Result<Vec<Column>> {
        let query = self.render(link.technology(), query)?;
        link.call(async |client| client.describe(query).await).await
    }

    /// Hands `take` the query's rows batch by batch, each value as it is. Gives the query's columns.
    pub(crate) async fn read(&self, link: &Link, query: &Sql, mut take: impl FnMut(Rows)) -> Result<Vec<Column>> {
        let described = self.describe(link, query).await?;
        let columns: Vec<Column> = described.into_iter().map(|column| Column::new(column.name, Type::Any)).collect();
        let source = Source::Query(self.render(link.technology(), query)?);
        let decode = |batch: Batch| batch.decode().map(&mut take).map_err(|error| link.fault(error));
        link.stream(source, columns.clone(), decode).await.map(|_| columns)
    }

    pub(crate) async fn first_row(&self, link: &Link, query: &Sql) -> Result<Option<(Vec<Column>, Rows)>> {
        let mut first = None;
        let keep = |rows: Rows| first = first.take().or((!rows.is_empty()).then_some(rows));
        let columns = self.read(link, &link.technology().first_row(query), keep).await?;
        Ok(first.map(|rows| (columns, rows)))
    }
}
