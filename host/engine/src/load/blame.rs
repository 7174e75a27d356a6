//! Finds the source row behind a statement that the staging engine refused. Its own error names no row.

use eltra_connector::{Class, Client, Error, Source};
use eltra_project::Diagnostic;
use eltra_sql::{Column, Type};

use super::Rows;
use crate::feed::Sought;
use crate::runner::Runner;
use crate::select::Select;

/// Reads the SELECT again as the target's types, until a value does not fit. `None` if all do.
pub(super) async fn find_row(runner: &mut Runner<'_, '_>, select: &Select, rows: &Rows) -> Option<Diagnostic> {
    let staging = &select.staging;
    staging.call(Client::undo).await.ok()?;
    let wanted = rows.flow.columns.iter().zip(&rows.outputs).map(|(column, output)| Column {
        nullable: column.nullable,
        ..Column::new(&column.name, if output.straight { column.ty } else { Type::Any })
    });
    let source = Source::Query(runner.render(staging.technology(), &select.sql()).ok()?);
    let read = async |client: &mut Client| {
        let mut reading = client.read(source, wanted.collect()).await?;
        while reading.next().await?.is_some() {}
        Ok::<_, Error>(())
    };
    let mut error = read(&mut *staging.client().await).await.err().filter(|error| error.class() == Class::Value)?;
    let position = rows.flow.columns.iter().position(|column| Some(&column.name) == error.column.as_ref())?;
    staging.call(Client::undo).await.ok()?;
    for origin in &rows.outputs[position].origins {
        let feed = select.sources[origin.source].feed(vec![select.column(*origin).clone()]);
        if let Some(place) = feed.locate(Sought::Holding(0, error.value.as_deref())).await {
            error.place = Some(place);
            break;
        }
    }
    Some(staging.fault(error))
}
