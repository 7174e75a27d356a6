//! Runs the SQL of a procedure, a package or a variable, which no module plans.

use eltra_compiler::Statement;
use eltra_connector::Source;
use eltra_project::{Context, Diagnostic, Dialect, Located, Schema, SourceFile, SourceQuery, Span, Tokens};
use eltra_sql::{Column, Name, Sql, Type, Value, sql};

use super::Runner;
use crate::servers::{Access, BAD_VALUE, Link};
use crate::spool::Spool;
use crate::tool::Scope;
use crate::{Result, query};

impl Runner<'_, '_> {
    /// With its variables and the logical schemas of `context` resolved for `link`.
    pub(crate) fn statements(
        &self,
        text: &Located<String>,
        dialect: Option<Dialect>,
        context: &Context,
        link: &Link,
    ) -> Result<Vec<Statement>> {
        let mut tokens = Tokens::of_text(text, link.syntax(), &self.variables)?;
        if dialect.is_some() {
            // The catalog is not asked, so only models tell the types of columns.
            let models =
                context.schemas.iter().filter_map(|schema| self.engine.models_of(schema, &self.variables).ok());
            let models: Vec<_> = models.collect();
            let tables: Vec<_> = models.iter().flat_map(|models| &models.tables).map(|model| &model.table).collect();
            tokens = eltra_compiler::oracle::translate(tokens, link.syntax(), Some(&tables), Some(context))?;
        }
        self.statements_of(&tokens, context, link)
    }

    pub(crate) fn statements_of(&self, tokens: &Tokens, context: &Context, link: &Link) -> Result<Vec<Statement>> {
        let is_here = |schema: &Schema| match schema.server.address(&self.engine.environment) {
            Err(fault) if schema.server.name == link.server() => Err(fault),
            address => Ok(address.is_ok_and(|address| link.is_at(&address))),
        };
        eltra_compiler::statements(tokens, context, is_here)
    }

    fn one_statement(&self, text: &Located<String>, dialect: Option<Dialect>, link: &Link) -> Result<Sql> {
        Tokens::of_text(text, link.syntax(), &self.variables)?.without_semicolon().check_enclosed()?;
        let statement = self.statements(text, dialect, self.engine.context, link)?.pop().map(|statement| statement.sql);
        statement.ok_or_else(|| Diagnostic::invalid("syntax", "SQL is expected here").at(&text.span))
    }

    /// With no `on`, the embedded engine judges it. NULL does not hold.
    pub(crate) async fn holds(&mut self, condition: &Located<String>, on: Option<&Located<String>>) -> Result<bool> {
        let condition = &self.expand(condition, Scope { on, source: None, is_sql: true }).await?;
        let link = match on {
            Some(on) => self.servers.engine_for(self.engine.context.schema_at(on)?, Access::Read).await?,
            None => self.servers.embedded().await?,
        };
        let query = sql!(
            "select case when ({it}) then 1 else 0 end as holds",
            it = self.one_statement(condition, None, &link)?
        );
        if !self.start("Condition", self.render_masked(link.technology(), &query)?).await? {
            return Ok(true);
        }
        let answer = self.spool_query(&link, &query).await.map_err(|fault| fault.or_at(&condition.span))?;
        let holds = answer.into_rows()?.next().transpose()?.is_some_and(|row| row[0] == Value::from(1));
        self.servers.close_readers().await;
        self.end(None, Some(if holds { "true" } else { "false" })).await.map(|()| holds)
    }

    /// It sees what this run has written. A simulation gives no rows.
    pub(crate) async fn read_source(&mut self, name: &str, source: &SourceQuery) -> Result<Spool> {
        let sql =
            self.expand(&source.sql, Scope { on: Some(&source.on), source: Some(&source.on), is_sql: true }).await?;
        self.read_rows(name, &SourceQuery { sql, ..source.clone() }).await
    }

    /// The same for a query whose tags are expanded.
    pub(crate) async fn read_rows(&mut self, name: &str, source: &SourceQuery) -> Result<Spool> {
        let link = self.servers.of(self.engine.context.schema_at(&source.on)?, Access::Read).await?;
        let query = link.runs_sql().then(|| self.one_statement(&source.sql, source.dialect, &link)).transpose()?;
        let shown = query.as_ref().map(|query| self.render_masked(link.technology(), query)).transpose()?;
        let shown = shown.unwrap_or_else(|| source.sql.value.clone());
        let spool = match query {
            _ if self.is_simulation() => return self.start(name, shown).await.map(|_| Spool::new(Vec::new())),
            Some(query) => {
                self.start(name, shown).await?;
                self.spool_query(&link, &query).await
            }
            // Staging its files takes tasks of their own, which come first.
            None => {
                let spool = self.spool_files(source).await.map_err(Diagnostic::unplaced);
                self.start(name, shown).await?;
                spool
            }
        };
        let spool = spool.map_err(|fault| fault.or_at(&source.sql.span))?;
        // A later task may want to write there.
        self.servers.close_readers().await;
        self.end(Some(spool.count), None).await.map(|()| spool)
    }

    async fn spool_query(&self, link: &Link, query: &Sql) -> Result<Spool> {
        let names: Vec<String> = self.describe(link, query).await?.into_iter().map(|column| column.name).collect();
        let columns = names.iter().map(|name| Column::new(name, Type::Any)).collect();
        let (source, mut spool) = (Source::Query(self.render(link.technology(), query)?), Spool::new(names));
        link.stream(source, columns, |batch| spool.push(&batch)).await.map(|_| spool)
    }

    async fn spool_files(&mut self, source: &SourceQuery) -> Result<Spool> {
        let (span, before) = (Span::whole(SourceFile::new("query", &source.sql).into()), self.counts.errors);
        let opened = query::open(self, &Name::unquoted(&source.on.value), &span).await?;
        let mut spool = Spool::new(opened.names);
        let tally = opened.link.stream(opened.source, opened.columns, |batch| spool.push(&batch)).await?;
        match tally.rejected + self.counts.errors - before {
            0 => Ok(spool),
            count => Err(Diagnostic::failed(BAD_VALUE, format!("records of the source that cannot be read: {count}"))),
        }
    }
}
