//! One connection's calls. Each statement commits itself.

use std::sync::LazyLock;

use eltra_connector::{Class, Connection, Error, Lookup, Result, RowSink, RowSource, Source, Tally, async_trait};
use eltra_sql::{Column, Table, TableName, Technology, ToSql};
use eltra_technologies::statement;
use eltra_technologies::trino::{self, PRIVATE_SCHEMA};
use regex_lite::Regex;

use crate::catalog;
use crate::claims::{self, Claims, Clock};
use crate::cluster::{Cluster, Query};
use crate::settings::Settings;
use crate::staging::Staged;

/// Captures the name of a private table, and passes over all else that may look like one.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    let private = regex_lite::escape(PRIVATE_SCHEMA);
    Regex::new(&format!(r#""{private}"\s*\.\s*"((?:[^"]|"")*)"|"[^"]*"|'[^']*'|--[^\n\r]*|/\*(?s:.*?)\*/"#))
        .expect("it is valid")
});

pub(crate) struct Session {
    pub(crate) cluster: Cluster,
    pub(crate) technology: Technology,
    pub(crate) claims: Claims,
    pub(crate) running: Query,
    pub(crate) staged: Option<Staged>,
}

impl Session {
    pub(crate) async fn start(settings: Settings) -> Result<Self> {
        let technology = trino::technology(settings.default_schema());
        let mut cluster = Cluster::new(settings, technology.clone(), "eltra".into())?;
        let clock = Clock::read(&cluster).await?;
        let id = clock.new_id();
        cluster.source = claims::source(&id);
        let claims = Claims::new(cluster.clone(), clock, id);
        Ok(Self { cluster, technology, claims, running: Query::default(), staged: None })
    }

    /// With real tables in place of the private ones. Also gives those.
    async fn prepare(&mut self, text: &str) -> Result<(String, Vec<TableName>)> {
        statement::check("generic", text).map_err(|why| Error::new(Class::Statement, why))?;
        let (mut real, mut tables, mut from) = (String::new(), Vec::new(), 0);
        let found =
            QUOTED.captures_iter(text).filter_map(|found| Some((found.get(0)?.range(), found.get(1)?.as_str())));
        for (whole, name) in found.collect::<Vec<_>>() {
            let table = self.claims.private(&name.replace("\"\"", "\"")).await?;
            real.extend([&text[from..whole.start], &table.to_sql().render(&self.technology)?]);
            tables.push(table);
            from = whole.end;
        }
        Ok((real + &text[from..], tables))
    }

    /// After a call that failed on this side, the cluster would go on.
    async fn end<T>(&mut self, result: Result<T>) -> Result<T> {
        self.cluster.cancel(&mut self.running).await;
        self.clear_staging().await;
        result
    }
}

#[async_trait]
impl Connection for Session {
    async fn list(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        let tables = catalog::tables(&self.cluster, schema.unwrap_or(self.cluster.settings.default_schema())).await?;
        let mut names: Vec<String> = tables.into_iter().map(|(name, _)| name).collect();
        names.retain(|name| claims::owner(name).is_none());
        names.sort();
        Ok(names)
    }

    async fn catalog(&mut self, lookup: &Lookup) -> Result<Table> {
        catalog::table(&self.cluster, lookup).await
    }

    async fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        let query = format!("select * from (\n{}\n) limit 0", self.prepare(query).await?.0);
        let mut headings = self.cluster.start(query, &[], &mut self.running).await?.columns;
        while let Some(page) = self.cluster.next(&mut self.running).await? {
            headings = if page.columns.is_empty() { headings } else { page.columns };
        }
        Ok(headings.iter().map(catalog::column).collect())
    }

    async fn execute(&mut self, text: &str) -> Result<u64> {
        let (statement, private) = self.prepare(text).await?;
        self.claims.check_lease().await?;
        let count = self.cluster.execute(statement, &[], &mut self.running).await;
        if let (Ok(_), true, [dropped]) = (&count, text.starts_with("drop table "), &private[..]) {
            self.claims.forget(dropped);
        }
        self.end(count).await
    }

    async fn read(&mut self, source: Source, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally> {
        let (query, _) = self.prepare(&source.into_query()?).await?;
        let count = self.unload(query, &columns, sink).await;
        self.end(count).await.map(Tally::of)
    }

    async fn write(&mut self, table: &TableName, columns: Vec<Column>, rows: &mut dyn RowSource) -> Result<u64> {
        let is_private = table.schema.as_deref() == Some(PRIVATE_SCHEMA);
        let table = if is_private { self.claims.private(&table.name).await? } else { table.clone() };
        let count = self.load(table, &columns, rows).await;
        self.end(count).await
    }

    async fn lock(&mut self, table: &TableName) -> Result<()> {
        let schema = table.schema.as_deref().unwrap_or(self.cluster.settings.default_schema()).to_lowercase();
        self.claims.take_turn(&schema, &table.name).await
    }

    async fn close(mut self: Box<Self>, _interrupted: bool) {
        self.end(Ok(())).await.ok();
        self.claims.release_all().await;
    }
}
