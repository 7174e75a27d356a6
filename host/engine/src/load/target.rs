//! The table that a mapping loads: as the catalog has it, or as it is to be created.

use eltra_compiler::Output;
use eltra_connector::Lookup;
use eltra_project::{Datastore, Diagnostic, Model, Schema};
use eltra_sql::{Column, Match, Name, Reference, Rule, Table, TableName, Type, fact};

use crate::Result;
use crate::job::Job;
use crate::runner::{Progress, Runner};
use crate::select::Select;
use crate::servers::{Access, BAD_VALUE, Link, MISSING_TABLE};

pub(super) struct Target {
    datastore: Datastore,
    pub(super) link: Link,
    /// With no columns while it is neither there nor modelled, until it has [received](Target::receive) the SELECT's.
    pub(super) table: Table,
    pub(super) exists: bool,
}

impl Target {
    /// Waits for the target's other writers, and then reads its catalog.
    pub(super) async fn lock(runner: &mut Runner<'_, '_>, job: &Job<'_>) -> Result<Self> {
        let (datastore, schema) = (job.target.clone(), job.target_schema);
        (runner.engine.on_progress)(Progress::Started(&format!("Waiting for {datastore}")));
        let link = runner.servers.of(schema, runner.access()).await?;
        if !link.technology().runs_sql() {
            let message =
                format!("`{}` is {}, and a target must be in a database", schema.name, link.technology().name());
            return Err(Diagnostic::invalid("invalid-target", message).at(&datastore.span));
        }
        let name = TableName { schema: schema.physical.clone(), name: link.technology().fold(&datastore.name) };
        if runner.access() == Access::Write {
            link.call(async |client| client.lock(name.clone()).await).await?;
        }
        let (table, exists) = match link
            .table(&Lookup::new(schema.physical.clone(), datastore.name.clone()), &datastore)
            .await
        {
            Ok(table) => (table, true),
            Err(fault) if fault.code != MISSING_TABLE => return Err(fault),
            Err(missing) if !schema.server.create_targets => {
                return Err(missing.with_note(format!("server `{}` has `create_targets = false`", schema.server.name)));
            }
            Err(_) => match runner.engine.model_of(schema, &datastore.name, &runner.variables)? {
                Some(model) => (from_model(runner, &model, name, schema, &link).await?, false),
                None => (Table { name, ..Table::default() }, false),
            },
        };
        Ok(Self { datastore, link, table, exists })
    }

    pub(super) fn destination(&self, output: &Output) -> Option<&Column> {
        self.find(output.name.as_ref()?).one()
    }

    /// Quotes in a SELECT are for its sources' sake, so here too a name may differ in case.
    fn find(&self, name: &Name) -> Match<&Column> {
        Name::unquoted(&name.text).find(&self.table.columns, |column| &column.name)
    }

    /// The target's column for each result column.
    pub(super) fn receive(&mut self, results: &[(Column, Output)], select: &Select) -> Result<Vec<Column>> {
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
                _ if takes_any => self.new_column(name, result, output, select),
                Match::One(column) if column.facts.has(fact::column::GENERATED) => {
                    let message = format!("`{}` computes its column `{}` itself", self.datastore, column.name);
                    return Err(fault("generated-column", message).with_fix("leave it out of the SELECT"));
                }
                Match::One(column) => column.clone(),
                Match::None | Match::Ambiguous(..) => {
                    let unknown =
                        fault("unknown-column", format!("`{}` has no column `{}`", self.datastore, name.text));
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
            self.table.columns.clone_from(&columns);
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
        let place = |link: &Link| link.technology().facts.get(fact::PLACE).map(String::from);
        let is_twin = |link: &Link| *link != self.link && place(link).is_some() && place(link) == place(&self.link);
        if select.sources.iter().any(|source| is_twin(&source.link)) {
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

/// A reference to a table on another server cannot be declared, and is left out.
async fn from_model(
    runner: &mut Runner<'_, '_>,
    model: &Model,
    name: TableName,
    schema: &Schema,
    link: &Link,
) -> Result<Table> {
    let mut table = Table { name, ..model.table_on(link.technology()) };
    for mut constraint in std::mem::take(&mut table.constraints) {
        if let Rule::References(reference) = &mut constraint.rule {
            let parent_schema = match &reference.other_table.schema {
                Some(logical) => {
                    runner.engine.context.schema(&Name::unquoted(logical)).map_err(|unknown| unknown.at(&model.span))?
                }
                None => schema,
            };
            if runner.servers.of(parent_schema, Access::Read).await? != *link {
                continue;
            }
            let name = Name::unquoted(&reference.other_table.name);
            let datastore =
                Datastore { schema: Name::unquoted(&parent_schema.name), name: name.clone(), span: model.span.clone() };
            let parent = match parent_schema.physical == schema.physical && name.matches(&table.name.name) {
                true => table.clone(),
                false => link.table(&Lookup::new(parent_schema.physical.clone(), name), &datastore).await?,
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
    for name in &mut reference.other_columns {
        if let Some(column) = Name::unquoted(&*name).find(&parent.columns, |column| &column.name).one() {
            name.clone_from(&column.name);
        }
    }
}
