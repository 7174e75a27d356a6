//! What a tool may ask of tables and sessions. It reads on connections of its own, and commits nothing.

use eltra_plugin::{Attributes, attributes};
use eltra_project::{Datastore, Diagnostic, Kind, Located, SourceQuery, timestamp};
use eltra_sql::{Name, Table, TableName, Value};
use glob::Pattern;

use super::host::Host;
use crate::Result;
use crate::for_each::ANY_CASE;
use crate::runner::{Mode, Runner};
use crate::servers::Access;
use crate::session::log_failure;

/// That a tool gets at once.
const MOST_ROWS: u64 = 10_000;

impl Host<'_> {
    pub(super) async fn read<T>(&self, work: impl AsyncFnOnce(&mut Runner<'_, '_>) -> Result<T>) -> Result<T> {
        self.refuse_if_pending()?;
        let engine = self.engine.within(&self.context, self.variables.clone());
        Runner::new(&engine, self.variables.clone(), Mode::Query).supervise(work).await
    }

    pub(super) fn refuse_if_pending(&self) -> Result<()> {
        let fault = Diagnostic::invalid("tool", "the tool would not see what the tasks before it have not committed");
        if self.is_pending {
            Err(fault
                .with_fix("give the task before it `commit = true`, or a module's task `phase = \"after-commit\"`"))
        } else {
            Ok(())
        }
    }

    /// By their physical names. Files are not tables here.
    pub(super) async fn tables(&self, schema: &str, mask: &str, is_work: bool) -> Result<Attributes> {
        let schema = self.engine.context.schema(&Name::unquoted(schema))?;
        let home = schema.work.clone().filter(|_| is_work).or(schema.physical.clone());
        let list = async |runner: &mut Runner<'_, '_>| {
            let link = runner.servers.of(schema, Access::Read).await?;
            let mask = pattern(&link.technology().respell_dollar(mask))?;
            let names = if link.runs_sql() {
                link.call(async |client| client.list(home.clone()).await).await?
            } else {
                Vec::new()
            };
            Ok(names.into_iter().filter(move |name| mask.matches_with(name, ANY_CASE)))
        };
        let names = self.read(list).await?;
        let table = |name| Table { name: TableName { schema: home.clone(), name }, ..Table::default() };
        Ok(Attributes(names.map(|name| ("table".into(), table(name).into())).collect()))
    }

    /// For each of these journals, how many the subscriber has yet to load.
    pub(super) async fn changes(&self, schema: &str, masks: &[String], subscriber: &str) -> Result<Attributes> {
        self.refuse_if_pending()?;
        let masks = masks.iter().map(|mask| pattern(mask)).collect::<Result<Vec<_>>>()?;
        let lags =
            Box::pin(self.engine.lags(self.context.schema(&Name::unquoted(schema))?, &masks, subscriber)).await?;
        Ok(attributes!["counts" => Some(lags.iter().map(u64::to_string).collect::<Vec<_>>())])
    }

    /// The first so many, as text, and how many there are.
    pub(super) async fn rows(&self, schema: &str, query: &str, time: Option<&str>, most: u64) -> Result<Attributes> {
        let time = time.map(parse_time).transpose()?;
        let [on, sql] = [schema, query].map(|text| Located { value: text.to_owned(), span: self.span.clone() });
        let read = async |runner: &mut Runner<'_, '_>| {
            if time.is_some() {
                runner.variables.declare("TIME", Kind::Timestamp, time);
            }
            runner.read_rows("Query", &SourceQuery { on, sql, dialect: None }).await
        };
        let spool = self.read(read).await?;
        let mut answer = attributes!["columns" => Some(spool.columns.clone()), "count" => Some(spool.count)];
        for row in spool.into_cells(|cell, _| Ok(cell.to_string()))?.take(most.min(MOST_ROWS) as usize) {
            answer = answer.with("row", Some(row?));
        }
        Ok(answer)
    }

    /// Its `family`, the time `since` which to look, and the logical schemas that are `targets` of mappings.
    pub(super) async fn describe_session(
        &self,
        log: &eltra_repository::SessionLog<'_>,
        since: Option<&str>,
    ) -> Result<Attributes> {
        let (session, repository) = (&log.session, log.repository);
        let engine = self.engine;
        let started = timestamp(chrono::SubsecRound::trunc_subsecs(session.times.started, 0).naive_utc());
        let since = since.map_or(Ok(started), parse_time)?;
        let family: Vec<String> =
            repository.family(session.id).await.map_err(log_failure)?.iter().map(u64::to_string).collect();
        let mut variables = self.variables.clone();
        variables.declare("TABLE", Kind::Identifier, Some("table".into()));
        let targets = engine.project.mapping_names().filter_map(|name| {
            let target = Datastore::parse(&engine.project.mapping(name).ok()?.target?, &variables).ok()?;
            Some(engine.schema_of(&target).ok()?.name.clone())
        });
        let targets = Vec::from_iter(targets.collect::<std::collections::BTreeSet<_>>());
        Ok(attributes!["family" => Some(family), "since" => Some(since.to_string()), "targets" => Some(targets)])
    }
}

fn parse_time(text: &str) -> Result<Value> {
    Kind::Timestamp.parse(text).map_err(|expected| Diagnostic::invalid("tool", format!("the time must be {expected}")))
}

fn pattern(mask: &str) -> Result<Pattern> {
    Pattern::new(mask).map_err(|_| Diagnostic::invalid("tool", format!("`{mask}` is not a valid mask")))
}
