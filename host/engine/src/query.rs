//! Runs a SELECT for its rows alone, over the same sources and in the same way as a mapping's.

use eltra_compiler::Output;
use eltra_connector::{Batch, Rows, Source};
use eltra_plugin::Kind;
use eltra_project::{DEFAULT_LKM, Diagnostic, SourceFile, Span};
use eltra_sql::{Column, Name, Type};

use crate::modules::KnowledgeModule;
use crate::runner::{Mode, Runner};
use crate::select::{Loader, Select};
use crate::servers::{Access, Link};
use crate::{Engine, Result};

pub trait RowHandler {
    /// Called once, before any rows.
    fn columns(&mut self, names: Vec<String>);

    fn rows(&mut self, rows: &Rows) -> Result<()>;
}

impl Engine<'_> {
    /// The SELECT runs on the server of `schema`, or on the embedded engine if that runs no SQL. A table with no schema
    /// is in `schema`. Nothing is committed. Gives a warning if records could not be read.
    pub async fn query(&self, schema: &str, select: &str, handler: &mut dyn RowHandler) -> Result<Option<Diagnostic>> {
        let span = Span::whole(SourceFile::new("query", select).into());
        let mut runner = Runner::new(self, self.variables.clone(), Mode::Query);
        let direct =
            runner.supervise(async |runner| query(runner, &Name::unquoted(schema), &span, handler).await).await?;
        let unread = Some(direct + runner.counts.errors).filter(|count| *count > 0);
        Ok(unread.map(|count| {
            Diagnostic::failed(
                "value",
                format!("records that cannot be read, and that a load would set aside: {count}"),
            )
        }))
    }
}

/// Gives how many records its last read rejected.
async fn query(runner: &mut Runner<'_, '_>, schema: &Name, span: &Span, handler: &mut dyn RowHandler) -> Result<u64> {
    let Opened { link, source, columns, names } = open(runner, schema, span).await?;
    handler.columns(names);
    let take = |batch: Batch| handler.rows(&batch.decode().map_err(|error| link.fault(error))?);
    Ok(link.stream(source, columns, take).await?.rejected)
}

/// A SELECT whose sources are staged, and how to read it.
pub(crate) struct Opened {
    pub(crate) link: Link,
    pub(crate) source: Source,
    pub(crate) columns: Vec<Column>,
    pub(crate) names: Vec<String>,
}

pub(crate) async fn open(runner: &mut Runner<'_, '_>, schema: &Name, span: &Span) -> Result<Opened> {
    let lkm = KnowledgeModule::plain(runner.engine, Kind::Lkm, DEFAULT_LKM, span, &[]).await?;
    let loader = Loader::new(&lkm, &[]);
    let (staging, mut select) = bound(runner, &loader, schema, span).await?;
    let (link, source, columns, names) = if let Some(feed) = select.straight_feed(&staging) {
        let names =
            select.binding.outputs.iter().flatten().filter_map(|output| Some(output.name.clone()?.text)).collect();
        let source = feed.source(runner)?;
        (feed.link, source, feed.columns, names)
    } else {
        let names: Vec<String> =
            results(runner, &loader, &mut select).await?.into_iter().map(|column| column.name).collect();
        let columns = names.iter().map(|name| Column::new(name, Type::Any)).collect();
        (staging.clone(), Source::Query(runner.render(staging.technology(), &select.sql())?), columns, names)
    };
    Ok(Opened { link, source, columns, names })
}

/// The names and the types of its results.
pub(crate) async fn describe(runner: &mut Runner<'_, '_>, schema: &Name, span: &Span) -> Result<Vec<Column>> {
    let lkm = KnowledgeModule::plain(runner.engine, Kind::Lkm, DEFAULT_LKM, span, &[]).await?;
    let loader = Loader::new(&lkm, &[]);
    let (_, mut select) = bound(runner, &loader, schema, span).await?;
    results(runner, &loader, &mut select).await
}

async fn bound(runner: &mut Runner<'_, '_>, loader: &Loader<'_>, schema: &Name, span: &Span) -> Result<(Link, Select)> {
    let staging = runner.servers.engine_for(runner.engine.context.schema(schema)?, Access::Read).await?;
    let mut select = Select::open(runner, loader, span, staging.clone(), Some(schema)).await?;
    select.choose_types(&[], &[]).await.map(|()| (staging, select))
}

/// Stages its sources first.
async fn results(runner: &mut Runner<'_, '_>, loader: &Loader<'_>, select: &mut Select) -> Result<Vec<Column>> {
    select.stage(runner, loader).await?;
    let named =
        |(column, output): (Column, Output)| Column::new(output.name.map_or(column.name, |name| name.text), column.ty);
    Ok(select.describe(runner).await?.into_iter().map(named).collect())
}
