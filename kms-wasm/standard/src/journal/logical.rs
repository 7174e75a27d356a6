//! JKM `postgres-logical`. It keeps the table in the publication whose changes the connector reads.

use eltra_plugin::prelude::*;

use super::{Capture, Journal};

pub(crate) fn module() -> Module {
    let module = super::module("postgres-logical", "Takes changed keys from PostgreSQL's write-ahead log.");
    Module { reads_log: true, ..module }
}

pub(crate) fn plan(mapping: &Mapping) -> Result<Plan> {
    if mapping.event == "close" {
        let drop = sql!("drop publication if exists {name}", name = Sql::name(&mapping.log));
        return Ok(Plan { tasks: vec![Task::execute("Drop the publication", drop)] });
    }
    super::plan(mapping, &Publication { name: &mapping.log })
}

struct Publication<'a> {
    name: &'a str,
}

impl Capture for Publication<'_> {
    fn start(&self, plan: &mut Plan, journal: &Journal<'_>) -> Result<()> {
        journal.needs_log("pgoutput")?;
        let (name, table) = (Sql::name(self.name), &journal.mapping.target);
        let level = Failure::new("the server has {row}, and its log holds rows only with `wal_level = logical`");
        plan.prepare(Task::assert_none(
            "Check the server",
            sql!("select setting as wal_level from pg_settings where name = 'wal_level' and setting <> 'logical'"),
            level.with_fix("set that and restart it, or use `--jkm triggers`"),
        ));
        let is_missing = sql!("select 1 as found where not exists ({own})", own = self.id());
        plan.apply(Task::execute("Create the publication", sql!("create publication {name}", name)).when(is_missing));
        if !journal.is_of_use() {
            return Ok(());
        }
        // Once published, such a table would refuse every update.
        let unknown = Failure::new(format!("the log would not tell which row of `{}` has changed", table.name));
        plan.prepare(Task::assert_none(
            "Check the replica identity",
            sql!(
                "select 1 as found from pg_class c where oid = {id} and not ({known})",
                id = id(journal),
                known = is_identified()
            ),
            unknown.with_fix("give it a primary key that is not deferrable, or `replica identity full`"),
        ));
        let add = sql!("alter publication {name} add table only {table}", name, table);
        plan.apply(Task::execute("Publish the table", add));
        Ok(())
    }

    fn stop(&self, plan: &mut Plan, journal: &Journal<'_>) {
        if journal.needs_log("pgoutput").is_err() {
            return;
        }
        let (name, table) = (Sql::name(self.name), &journal.mapping.target);
        let remove = sql!("alter publication {name} drop table only {table}", name, table);
        plan.apply(Task::execute("Unpublish the table", remove).when(self.membership(journal)));
    }

    /// The log knows a table by the name that it had at the time. To rename it rewrites its row type.
    fn state(&self, journal: &Journal<'_>) -> Option<Sql> {
        Some(sql!(
            "select concat(({membership}), ' ', (select xmin from pg_publication where oid = ({own})), ' ', {known}, ' ', \
             (select xmin from pg_type where oid = reltype)) as state \
             from pg_class c where oid = {id}",
            membership = self.membership(journal),
            own = self.id(),
            known = is_identified(),
            id = id(journal),
        ))
    }
}

impl Publication<'_> {
    fn id(&self) -> Sql {
        sql!("select p.oid from pg_publication p where pubname = {name}", name = Value::from(self.name))
    }

    fn membership(&self, journal: &Journal<'_>) -> Sql {
        sql!(
            "select oid from pg_publication_rel where prpubid = ({own}) and prrelid = {id}",
            own = self.id(),
            id = id(journal)
        )
    }
}

fn id(journal: &Journal<'_>) -> Sql {
    let [schema, name] = journal.place();
    sql!("to_regclass(quote_ident({schema}) || '.' || quote_ident({name}))", schema, name)
}

/// Whether the log has the key that a row of the table `c` had before a change.
fn is_identified() -> Sql {
    sql!(
        "relreplident = 'f' or exists (select from pg_index where indrelid = c.oid and indisprimary and indimmediate \
         and (relreplident = 'd' or indisreplident))"
    )
}
