//! The table that a mapping loads: as the catalog has it, or as it is to be created.

use eltra_compiler::Output;
use eltra_connector::{Lookup, Purpose};
use eltra_project::{Datastore, Diagnostic, Model, Schema};
use eltra_sql::{Column, Match, Name, Reference, Rule, Table, TableName, Type, fact, sql};

use super::order::ADDED;
use crate::Result;
use crate::control::{name_conditions, parent_of};
use crate::job::Job;
use crate::runner::{Progress, Runner};
use crate::select::Select;
use crate::servers::{Access, BAD_VALUE, Link, MISSING_TABLE};

pub(crate) struct Target {
    datastore: Datastore,
    pub(crate) link: Link,
    /// With no columns while it is neither there nor modelled, until it has [received](Target::receive) the SELECT's.
    pub(crate) table: Table,
    pub(crate) exists: bool,
    pub(crate) model: Option<Model>,
}

impl Target {
    /// Waits for the target's other writers, and then reads its catalog.
    pub(crate) async fn lock(runner: &mut Runner<'_, '_>, job: &Job<'_>) -> Result<Self> {
        let (datastore, schema) = (job.target.clone(), job.target_schema);
        (runner.engine.on_progress)(Progress::Started(&format!("Waiting for {datastore}")));
        let link = runner.servers.of(schema, runner.access()).await?;
        let name = TableName { schema: schema.physical.clone(), name: link.technology().fold(&datastore.name) };
        let model = runner.engine.model_of(schema, &datastore.name, &runner.variables)?;
        let mut lookup = Lookup::new(schema.physical.clone(), datastore.name.clone());
        if !link.runs_sql() {
            check_file_target(job)?;
            (lookup.purpose, lookup.model) = (Purpose::Write, model.as_ref().map(|model| model.table.clone()));
        } else if runner.access() == Access::Write {
            link.call(async |client| client.lock(name.clone()).await).await?;
        }
        let (table, exists) = match link.table(&lookup, &datastore).await {
            Ok(table) if let Some(model) = lookup.model => (Table { columns: model.columns, ..table }, true),
            Ok(table) => (table, true),
            Err(fault) if fault.code != MISSING_TABLE => return Err(fault),
            Err(missing) if !schema.server.create_targets => {
                return Err(missing.with_note(format!("server `{}` has `create_targets = false`", schema.server.name)));
            }
            Err(_) => {
                // As the catalog will name it, since its rejects and its position are found again by that name.
                let usual = link.technology().facts.get(fact::DEFAULT_SCHEMA).map(Into::into);
                let name = TableName { schema: name.schema.or(usual), ..name };
                match &model {
                    Some(model) if !link.runs_sql() => (Table { name, ..model.table.clone() }, false),
                    Some(model) => (from_model(runner, model, name, schema, &link).await?, false),
                    None => (Table { name, ..Table::default() }, false),
                }
            }
        };
        Ok(Self { datastore, link, table, exists, model })
    }

    pub(crate) async fn is_empty(&self, runner: &Runner<'_, '_>) -> Result<bool> {
        if !self.link.runs_sql() {
            return Ok(!self.exists || self.table.facts.has(fact::table::EMPTY));
        }
        let any_row = sql!("select 1 as found from {table}", table = self.table);
        Ok(!self.exists || runner.first_row(&self.link, &any_row).await?.is_none())
    }

    pub(super) fn destination(&self, output: &Output) -> Option<&Column> {
        self.find(output.name.as_ref()?).one()
    }

    /// Quotes in a SELECT are for its sources' sake, so here too a name may differ in case.
    fn find(&self, name: &Name) -> Match<&Column> {
        Name::unquoted(&name.text).find(&self.table.columns, |column| &column.name)
    }

    /// The target's column for each result column. It need not have those that are `optional`, and gets any other
    /// that it lacks if it `adds`.
    pub(super) fn receive(
        &mut self,
        results: &[(Column, Output)],
        select: &Select,
        optional: &[&str],
        adds: bool,
    ) -> Result<Vec<Column>> {
        let takes_any = self.table.columns.is_empty();
        let mut columns: Vec<Column> = Vec::new();
        for (position, (result, output)) in results.iter().enumerate() {
            let fault = |code, message: String| {
                Diagnostic::failed(code, message).at(output.span.as_ref().unwrap_or(select.binding.start()))
            };
            let Some(name) = &output.name else {
                let message =
                    format!("result column {} has no name, so it has no place in `{}`", position + 1, self.datastore);
                return Err(fault("unnamed-column", message).with_fix("add `as` and the name of a target column"));
            };
            let column = match self.find(name) {
                _ if name.text.starts_with(ADDED) => {
                    self.new_column(name, result, output, select).with(fact::column::EXTRA, "")
                }
                _ if takes_any => self.new_column(name, result, output, select),
                Match::None if adds => {
                    let mut column = self.new_column(name, result, output, select);
                    column.facts.flag(fact::column::MISSING, self.exists);
                    self.table.columns.push(column.clone());
                    column
                }
                Match::None if optional.iter().any(|other| Name::unquoted(*other).matches(&name.text)) => {
                    self.new_column(name, result, output, select).with(fact::column::EXTRA, "")
                }
                Match::One(column) if column.facts.has(fact::column::GENERATED) => {
                    let message = format!("`{}` computes its column `{}` itself", self.datastore, column.name);
                    return Err(fault("generated-column", message).with_fix("leave it out of the SELECT"));
                }
                Match::One(column) if column.ty.is_text() && result.ty.is_number() => {
                    column.clone().with(fact::column::SPELLS_NUMBERS, "")
                }
                Match::One(column) => column.clone(),
                Match::None | Match::Ambiguous(..) => {
                    let unknown =
                        fault("unknown-column", format!("`{}` has no column `{}`", self.datastore, name.text));
                    let unknown = unknown.with_note("`add_columns = true` would add it");
                    return Err(unknown.suggesting(&name.text, self.table.columns.iter().map(|column| &column.name)));
                }
            };
            if result.ty == Type::Binary && !column.ty.holds(Type::Binary) {
                let message =
                    format!("`{}` is bytes, and the column of `{}` is {}", name.text, self.datastore, column.ty);
                return Err(fault(BAD_VALUE, message).with_fix("encode or convert it in the SELECT"));
            }
            if columns.iter().any(|earlier| earlier.name == column.name) {
                let clash = fault("duplicate-name", format!("two result columns are named `{}`", column.name));
                return Err(clash.with_fix("leave one out, or rename it with `as`"));
            }
            columns.push(column);
        }
        if takes_any {
            self.table.columns =
                columns.iter().filter(|column| !column.facts.has(fact::column::EXTRA)).cloned().collect();
        }
        Ok(columns)
    }

    fn new_column(&self, name: &Name, result: &Column, output: &Output, select: &Select) -> Column {
        // `EMPNO` from a `*` over a file or another engine means what `empno` does. `shipDate` is kept as it is.
        let is_foreign = output.origins.iter().any(|origin| select.sources[origin.source].link != self.link);
        let has_no_case = is_foreign
            && output.span.is_none()
            && Name::is_plain(&name.text)
            && !name.text.contains(char::is_lowercase);
        let name = self.link.technology().fold(&Name { text: name.text.clone(), quoted: name.quoted && !has_no_case });
        let native = result.facts.get(fact::column::NATIVE_TYPE).map(|native| (fact::column::NATIVE_TYPE, native));
        Column { facts: native.into_iter().collect(), ..Column::new(name, result.ty) }
    }

    /// TRUNCATE would wait for ever on this run's own reader, if that has the same tables under another login.
    pub(super) fn spare_readers_of(&mut self, select: &Select) {
        if select.sources.iter().any(|source| source.link != self.link && source.link.shares(&self.link, fact::PLACE)) {
            self.table.facts.remove(fact::table::TRUNCATE);
        }
    }

    pub(super) fn may_be_read_by(&self, select: &Select) -> bool {
        let shares_rows = |table: &Table| table.facts.has(fact::table::SHARES_ROWS);
        let mut beside = select.sources.iter().filter(|source| source.link == self.link).map(|source| &source.table);
        select.binding.calls_unknown_function
            || beside.any(|source| source.name == self.table.name || shares_rows(source) || shares_rows(&self.table))
    }
}

fn check_file_target(job: &Job<'_>) -> Result<()> {
    let (what, span) = match job.mapping.increment() {
        Some((key, value)) => (format!("`{key}` keeps its position with the rows, so it"), &value.span),
        None if job.ikm.module.streams => return Ok(()),
        None => (format!("IKM `{}`", job.ikm.module.name), &job.ikm.span),
    };
    let fault = Diagnostic::invalid("invalid-target", format!("{what} needs a target in a database")).at(span);
    Err(fault.with_fix("load a table with it, and write the file from that"))
}

/// A reference to a table on another server cannot be declared, and is left out.
async fn from_model(
    runner: &mut Runner<'_, '_>,
    model: &Model,
    name: TableName,
    schema: &Schema,
    link: &Link,
) -> Result<Table> {
    let mut table = Table { name, ..model.table_on(link.technology()) };
    name_conditions(&mut table, link.technology());
    for mut constraint in std::mem::take(&mut table.constraints) {
        if let Rule::References(reference) = &mut constraint.rule {
            let datastore = parent_of(reference, model, schema);
            let parent_schema = runner.engine.schema_of(&datastore)?;
            if runner.servers.of(parent_schema, Access::Read).await? != *link {
                continue;
            }
            let parent = match parent_schema.physical == schema.physical && datastore.name.matches(&table.name.name) {
                true => Table { constraints: model.table_on(link.technology()).constraints, ..table.clone() },
                false => {
                    link.table(&Lookup::new(parent_schema.physical.clone(), datastore.name.clone()), &datastore).await?
                }
            };
            point_at(reference, &parent);
        }
        table.constraints.push(constraint);
    }
    Ok(table)
}

/// Spells the parent's names as it does.
fn point_at(reference: &mut Reference, parent: &Table) {
    reference.other_table = parent.name.clone();
    if reference.other_columns.is_empty() {
        reference.other_columns = parent.primary_key().unwrap_or_default().into();
    }
    for name in &mut reference.other_columns {
        if let Some(column) = Column::find(name, &parent.columns) {
            name.clone_from(&column.name);
        }
    }
}
