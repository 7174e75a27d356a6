//! The JKMs. Each makes a table for the keys of changed rows, and sees to it that something fills it: [`triggers`], or the
//! connector, from the log that [`logical`] or [`binlog`] stands for. The host does the rest.

pub(crate) mod binlog;
pub(crate) mod logical;
pub(crate) mod triggers;

use eltra_plugin::definition;
use eltra_plugin::prelude::*;
use eltra_plugin::sql::{Technology, journal};

fn module(name: &str, description: &str) -> Module {
    Module { keeps: vec![journal::NAME.into()], inspects: true, ..Module::jkm(name, description) }
}

/// How a JKM captures changes.
trait Capture {
    fn start(&self, plan: &mut Plan, journal: &Journal<'_>) -> Result<()>;

    /// Must also work where nothing has started, and where the table is gone.
    fn stop(&self, plan: &mut Plan, journal: &Journal<'_>);

    /// The query for [`Mapping::STATE`].
    fn state(&self, journal: &Journal<'_>) -> Option<Sql>;
}

struct Journal<'a> {
    mapping: &'a Mapping,
    /// With no columns if it is not there.
    table: &'a Table,
    /// As the source has it.
    key: Vec<Column>,
}

fn plan(mapping: &Mapping, capture: &dyn Capture) -> Result<Plan> {
    let (Mapping { target, rules, .. }, mut plan) = (mapping, Plan::default());
    let table = mapping.kept.first().ok_or_else(|| Failure::new("the journal has no name"))?;
    let key = rules.primary_key().unwrap_or_default().iter().filter_map(|name| target.column(name).cloned());
    let journal = Journal { mapping, table, key: key.collect() };
    if mapping.event == "close" {
        return Ok(plan);
    }
    if mapping.event != "stop" && journal.key.is_empty() {
        let failure =
            Failure::new(format!("a journal knows rows by their primary key, and `{}` has none", target.name));
        return Err(failure.with_fix("give it one, in the database or in a model"));
    }
    if mapping.event == "inspect" {
        let state = capture
            .state(&journal)
            .filter(|_| journal.is_of_use())
            .map(|query| Task::query("Inspect the journal", query));
        state.into_iter().for_each(|state| plan.apply(state.bind(Mapping::STATE)));
        return Ok(plan);
    }
    if mapping.event == "start" {
        // A transaction that is under way would commit changes of which the journal knows nothing.
        crate::target::lock(&mut plan, mapping);
    }
    // A start that broke off may have left some of it.
    capture.stop(&mut plan, &journal);
    if table.column(journal::WINDOW).is_some() {
        plan.apply(Task::execute("Drop the journal", sql!("drop table {table}", table)));
    }
    if mapping.event == "start" {
        plan.apply(journal.create());
        capture.start(&mut plan, &journal)?;
    }
    Ok(plan)
}

impl Journal<'_> {
    /// If not, it stays empty, and the host has each load compare the whole table.
    fn is_of_use(&self) -> bool {
        !self.mapping.target.facts.has(fact::table::CHANGES_UNSEEN)
    }

    fn create(&self) -> Task {
        let technology = &self.mapping.technology;
        let id = technology.facts.get(fact::LISTED_KEY_TYPE);
        let id = id.map(|native| Column::new(journal::ID, Type::BigInt).with(fact::column::NATIVE_TYPE, native));
        let own = [Column::new(journal::WINDOW, Type::BigInt), Column::new(journal::NOTE, Type::TEXT)];
        let columns = self.key.iter().map(|column| roomy(technology, column)).chain(own).chain(id).collect();
        let table = Table { name: self.table.name.clone(), columns, ..Table::default() };
        Task::execute("Create the journal", definition::create_table(technology, &table))
    }

    /// The source's schema and name, as strings.
    fn place(&self) -> [Value; 2] {
        let name = &self.mapping.target.name;
        [name.schema.as_deref().unwrap_or_default().into(), name.name.as_str().into()]
    }

    fn needs_log(&self, kind: &str) -> Result<()> {
        let technology = &self.mapping.technology;
        let lacking = Failure::new(format!("{} does not have this module's log", technology.name()));
        if technology.facts.get(fact::LOG) == Some(kind) {
            Ok(())
        } else {
            Err(lacking.with_fix("use `--jkm triggers`"))
        }
    }
}

/// So that the source's writers do not fail once its key is widened.
fn roomy(technology: &Technology, column: &Column) -> Column {
    let Column { name, ty, facts, .. } = column;
    let keeps_type = technology.facts.has(fact::KEY_TEXT_TYPE)
        || facts.has(fact::column::PADDED)
        || matches!(ty, Type::Other | Type::Json | Type::Real);
    if ty.is_integer() || !keeps_type {
        return Column::new(name, ty.widened());
    }
    let native = facts.get(fact::column::ROOMY_TYPE).or(facts.get(fact::column::NATIVE_TYPE));
    let native = native.map(|native| (fact::column::NATIVE_TYPE, native));
    Column { facts: native.into_iter().collect(), ..Column::new(&column.name, column.ty) }
}
