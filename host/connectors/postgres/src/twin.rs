//! Lets several connections fill a new table, and still wholly or not at all.
//!
//! Other connections cannot see a table that this transaction has made. So they fill a committed twin of it, and the
//! transaction then renames the twin into its place. Meanwhile a janitor waits, within the server, for the transaction to
//! end, and drops any twin that is left. That works even if this process is killed.

use eltra_connector::{Error, Result, cores};
use eltra_sql::{Sql, TableName, sql};
use futures_util::future::{join_all, try_join_all};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_postgres::Row;
use tokio_postgres::types::Type as Native;

use crate::connect::connect;
use crate::load::MAY_IDLE;
use crate::session::Session;

const MOST_STREAMS: usize = 4;

/// One load fills the cores, and more would only use up the server's connections.
static TURN: Semaphore = Semaphore::const_new(1);

/// The id of an empty table that has nothing but columns, their definition, and all else that a twin must have alike. A
/// subscriber or an event trigger would notice the twin. With a minimal log, a new table's rows are not logged, and a twin's are.
const BARE: &str = "select c.oid,
        string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)) || case when attnotnull then ' not null' else '' end,
            ', ' order by attnum),
        row(relowner, relacl, relam, reltablespace, reloptions, relreplident, relrowsecurity, relforcerowsecurity,
            array_agg(row(attcollation, attacl, attstorage, attstattarget, attoptions) order by attnum))::text
    from pg_class c join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped
    where c.oid = to_regclass($1) and relkind = 'r' and relpersistence = 'p' and pg_relation_size(c.oid) = 0
      and ($2 or age(c.xmin) <= 0)
      and not exists (select from pg_depend where (refclassid, refobjid) = ('pg_class'::regclass, c.oid) and deptype <> 'i'
          and not exists (select from pg_constraint where (classid, objid, contype) = ('pg_constraint'::regclass, oid, 'n')))
      and not exists (select from pg_inherits where inhrelid = c.oid)
      and not exists (select from pg_description where objoid = c.oid)
      and not exists (select from pg_publication) and not exists (select from pg_event_trigger)
      and current_setting('wal_level') <> 'minimal'
    group by c.oid";

const IS_VISIBLE: &str = "select from pg_class where oid = $1";
const CLAIM: &str = "select pg_advisory_xact_lock(1701606515, $1::int4)";

/// It also drops the twins that a crash of the server has left. A twin's name ends in the key of its transaction's lock.
const JANITOR: &str = r"do $$ declare twin record; begin
    perform pg_advisory_xact_lock(1701606515, 'KEY'::oid::int4);
    for twin in select relnamespace::regnamespace as schema, relname, substr(relname, 13) as key from pg_class
        where relname ~ '^eltra\$_twin_\d+$' and relkind = 'r' and pg_has_role(relowner, 'usage') loop
        if pg_try_advisory_xact_lock(1701606515, twin.key::oid::int4) then
            begin
                execute format('drop table if exists %s.%I', twin.schema, twin.relname);
            exception when others then raise log 'eltra cannot drop %: %', twin.relname, sqlerrm;
            end;
        end if;
    end loop; end $$";
const PATIENCE: &str = "set statement_timeout = 0; set lock_timeout = 0; set client_min_messages = error; \
    set default_transaction_isolation = 'read committed'";
const OUTLIVE_CLIENT: &str = "set client_connection_check_interval = 0";

pub(crate) struct Twin {
    pub(crate) name: TableName,
    /// Each is in a transaction.
    pub(crate) writers: Vec<Session>,
    _turn: SemaphorePermit<'static>,
}

impl Session {
    /// `None` unless the table is new and bare, and the server has connections to spare.
    pub(crate) async fn twin_of(&mut self, table: &TableName) -> Result<Option<Twin>> {
        let (Ok(_turn), streams @ 2..) = (TURN.try_acquire(), cores().min(MOST_STREAMS)) else { return Ok(None) };
        let Some(bare) = self.bare(table, false).await? else { return Ok(None) };
        let (id, definition): (u32, &str) = (bare.get(0), bare.get(1));
        let by_id = [(&id as _, Native::OID)];
        let others = join_all((0..=streams).map(|_| connect(&self.server, &self.spares))).await;
        let is_alike = |other: &Session| other.technology == self.technology;
        let mut writers: Vec<Session> = others.into_iter().flatten().filter(is_alike).collect();
        let (Some(janitor), Some(first)) = (writers.pop(), writers.get(1)) else { return Ok(None) };
        if !first.query(IS_VISIBLE, &by_id).await.is_ok_and(|rows| rows.is_empty()) {
            return Ok(None);
        }
        self.query(CLAIM, &by_id).await?;
        let (patience, _) = tokio::join!(janitor.control(PATIENCE), janitor.control(OUTLIVE_CLIENT));
        patience?;
        let sweep = async move { _ = janitor.control(&JANITOR.replace("KEY", &id.to_string())).await };
        self.usage.janitors.push(tokio::spawn(sweep));

        let name = TableName { name: format!("eltra$_twin_{id}"), ..table.clone() };
        let create = sql!("create table {name} ({definition})", name, definition = Sql::code(definition));
        // It may lack a type or a schema that this transaction has made, or wait for one.
        let create = format!("set local lock_timeout = '1s'; {}", create.render(&self.technology)?);
        let is_made = first.control(&create).await.is_ok();
        let is_same = |twin: Row| twin.get::<_, &str>(2) == bare.get::<_, &str>(2);
        if !is_made || !self.bare(&name, true).await?.is_some_and(is_same) {
            return Ok(None);
        }
        self.control(MAY_IDLE).await?;
        let begin = format!("begin; {MAY_IDLE}");
        try_join_all(writers.iter().map(|writer| writer.control(&begin))).await?;
        Ok(Some(Twin { name, writers, _turn }))
    }

    pub(crate) async fn publish(&self, Twin { name: twin, writers, .. }: Twin, table: &TableName) -> Result<()> {
        // Together, since a reader whose snapshot falls between them would later see a part of the rows.
        try_join_all(writers.iter().map(|writer| writer.control("select; commit"))).await?;
        let swap =
            sql!("drop table {table}; alter table {twin} rename to {name}", table, twin, name = Sql::name(&table.name));
        self.control(&swap.render(&self.technology)?).await
    }

    async fn bare(&self, table: &TableName, may_be_old: bool) -> Result<Option<Row>> {
        let name = sql!("{table}", table).render(&self.technology)?;
        Ok(self.query(BARE, &[(&name, Native::TEXT), (&may_be_old, Native::BOOL)]).await?.pop())
    }
}

impl Twin {
    /// Its user knows only the table.
    pub(crate) fn unmasked(&self, mut error: Error, table: &TableName) -> Error {
        error.message = error.message.replace(&self.name.name, &table.name);
        error
    }
}
