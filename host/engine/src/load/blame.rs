//! Finds the source row behind a statement that the target's engine refused. Its own error names no row.

use eltra_connector::{Class, Client, Error, Source};
use eltra_project::Diagnostic;
use eltra_sql::{Column, Type};

use super::gather::Rows;
use crate::feed::Sought;
use crate::runner::Runner;
use crate::select::Select;
use crate::servers::{BAD_VALUE, BROKEN_CONSTRAINT, Link};

/// Reads the rows again as the target's types, until a value does not fit. `None` if all do. Of rows that were
/// checked, none is to blame for a NULL.
pub(super) async fn find_row(
    runner: &mut Runner<'_, '_>,
    fault: &Diagnostic,
    select: &Select,
    rows: &Rows,
    were_checked: bool,
) -> Option<Diagnostic> {
    if ![BAD_VALUE, BROKEN_CONSTRAINT].contains(&fault.code) {
        return None;
    }
    let wanted = rows.flow.columns.iter().zip(&rows.outputs).map(|(column, output)| Column {
        nullable: column.nullable || were_checked,
        ..Column::new(&column.name, if output.straight { column.ty } else { Type::Any })
    });
    if let Some(feed) = &rows.feed {
        let wanted =
            wanted.zip(&feed.columns).map(|(column, read)| Column { nullable: column.nullable, ..read.clone() });
        let error = misfit(&feed.link, feed.source(runner).ok()?, wanted.collect()).await?;
        return Some(feed.link.fault(runner.placed(error, feed).await));
    }
    let (link, query) = rows.unassigned.as_ref().filter(|(link, _)| link.has_transactions())?;
    link.call(Client::undo).await.ok()?;
    let mut error =
        misfit(link, Source::Query(runner.render(link.technology(), query).ok()?), wanted.collect()).await?;
    let position = rows.flow.columns.iter().position(|column| Some(&column.name) == error.column.as_ref())?;
    link.call(Client::undo).await.ok()?;
    for origin in &rows.outputs[position].origins {
        let feed = select.sources[origin.source].feed(vec![select.column(*origin).clone()]);
        if let Some(place) = feed.locate(runner, Sought::Holding(0, error.value.as_deref())).await {
            error.place = Some(place);
            break;
        }
    }
    Some(link.fault(error))
}

async fn misfit(link: &Link, source: Source, wanted: Vec<Column>) -> Option<Error> {
    let read = async |client: &mut Client| {
        let mut reading = client.read(source, wanted).await?;
        while reading.next().await?.is_some() {}
        Ok::<_, Error>(())
    };
    read(&mut *link.client().await).await.err().filter(|error| error.class() == Class::Value)
}
