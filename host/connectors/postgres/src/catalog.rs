//! Reads tables and the columns of queries from the server's catalog.

use eltra_connector::{Class, Error, Lookup, Result};
use eltra_sql::{Column, Constraint, Facts, Reference, Rule, Sql, Table, TableName, fact, sql};
use tokio_postgres::types::{ToSql, Type as Native};
use tokio_postgres::{Row, Statement};

use crate::error::OrError;
use crate::session::Session;
use crate::types;

const UNPREPARED_USES: u32 = 3;

/// With no schema, the tables on the search path. The server's `lower` may know only ASCII, so a name with other
/// letters is matched by its length here.
const TABLES: &str = "select oid, relname::text
    from pg_class
    where relkind in ('r', 'p', 'v', 'm', 'f') and not starts_with(relname, 'eltra$_twin_')
      and case when $3 then relname = $2::name else $2 is null or lower(relname) = lower($2)
               or (octet_length($2) > length($2) and length(relname) = length($2)) end
      and case when $1 is null then pg_table_is_visible(oid) and relnamespace <> 'pg_catalog'::regnamespace
               else relnamespace = to_regnamespace(quote_ident($1)) end";

/// TRUNCATE skips triggers, rules and row security, so it stands in for DELETE only where there are none. Both sides
/// of a foreign key have triggers, but those of the child do nothing on a delete.
const FACTS: &str = "select nspname::text,
        relkind <> 'r' or relispartition or relhassubclass or exists (select from pg_inherits where inhrelid = $1),
        relkind in ('r', 'p') and not relhasrules and not row_security_active($1),
        has_table_privilege($1, 'truncate') and not (relhastriggers and exists (
            select from pg_trigger where tgrelid = $1 and tgtype & 8 <> 0)),
        relkind = 'r' and not relhassubclass,
        has_table_privilege($1, 'select') and current_setting('server_version_num')::int >= 140000,
        relkind in ('r', 'p', 'v') and has_table_privilege($1, 'select'),
        (select whole.relname::text from pg_inherits join pg_class whole on whole.oid = inhparent
         where inhrelid = $1 and pg_class.relispartition and whole.relnamespace = pg_class.relnamespace),
        relfilenode <> 0 and relfilenode is distinct from pg_relation_filenode($1)
    from pg_class join pg_namespace on pg_namespace.oid = relnamespace where pg_class.oid = $1";

/// A column's sequence is that of its identity, or the one that its default draws from.
const COLUMNS: &str = "select attnotnull, attgenerated <> '', attidentity = 'a', format_type(atttypid, atttypmod),
        atttypid < 16384,
        exists (select from pg_collation where oid = attcollation and not collisdeterministic),
        (select quote_literal(sequence.oid::regclass) from pg_class sequence where relkind = 'S' and sequence.oid in (
            select objid from pg_depend
            where (refclassid, refobjid, refobjsubid, deptype) = ('pg_class'::regclass, $1, attnum, 'i')
            union all
            select refobjid from pg_attrdef join pg_depend on (classid, objid) = ('pg_attrdef'::regclass, pg_attrdef.oid)
            where (adrelid, adnum) = ($1, attnum) and pg_get_expr(adbin, adrelid) like 'nextval(%') limit 1),
        attnum::text as id
    from pg_attribute where attrelid = $1 and attnum > 0 and not attisdropped order by attnum";

/// The indexes that belong to no constraint. One can be rebuilt if its definition says all there is to say of it.
const INDEXES: &str = "select relname::text, indisunique and indpred is null and indexprs is null,
        (string_to_array(indkey::text, ' ')::int2[])[1:indnkeyatts],
        not (indisunique or indisclustered or indisreplident or relispartition) and relkind = 'i' and reltablespace = 0
            and obj_description(indexrelid, 'pg_class') is null,
        'drop index ' || indexrelid::regclass, pg_get_indexdef(indexrelid)
    from pg_index join pg_class on oid = indexrelid
    where indrelid = $1 and indisvalid
      and not exists (select from pg_constraint where conindid = indexrelid and conrelid = $1 and contype <> 'f')";

/// A sequence that has given no number yet does not tell where it stands until it is asked for one.
const CATCH_UP: &str = "select setval({sequence}, greatest(highest + 1, nextval({sequence})), false) \
    from (select cast(max({column}) as bigint) as highest from {table}) t \
    where highest > coalesce(pg_sequence_last_value({sequence}), 0)";

/// The table's own constraints, and the foreign keys of other tables that point at it. A key to a partitioned table is
/// listed again for each partition, and a row's parent is in only one.
const CONSTRAINTS: &str = "select conname::text, contype::text, conrelid, confrelid, conkey, confkey,
        confdeltype in ('c', 'n', 'd'), case contype when 'c' then pg_get_expr(conbin, conrelid) end,
        exists (select from pg_constraint whole where whole.oid = own.conparentid and whole.conrelid = own.conrelid)
    from pg_constraint own where $1 in (conrelid, confrelid) and contype in ('p', 'u', 'f', 'c') order by conname";

/// A table whose foreign key cascades from one beneath a view, or from one that inherits.
const CASCADES_BENEATH: &str = "with recursive beneath (id) as (
        select $1
        union select next from beneath, lateral (
            select inhrelid from pg_inherits where inhparent = id
            union all select refobjid from pg_rewrite join pg_depend on (classid, objid) = ('pg_rewrite'::regclass, pg_rewrite.oid)
            where ev_class = id and ev_type = '1' and refclassid = 'pg_class'::regclass) below (next))
    select conrelid::regclass::text from pg_constraint join beneath on confrelid = id
    where id <> $1 and conparentid = 0 and confdeltype in ('c', 'n', 'd') limit 1";

const NAMES: &str = "select nspname::text, relname::text, array(
        select attname::text from unnest($2) with ordinality as key (number, position)
        join pg_attribute on attrelid = $1 and attnum = number order by position)
    from pg_class join pg_namespace on pg_namespace.oid = relnamespace where pg_class.oid = $1";

impl Session {
    /// To plan one takes far longer than to run it. But to prepare it takes a round trip, which a single load would not gain back.
    pub(crate) async fn query(
        &self,
        query: &'static str,
        parameters: &[(&(dyn ToSql + Sync), Native)],
    ) -> Result<Vec<Row>> {
        let mut prepared = self.prepared.lock().await;
        let (uses, statement) = prepared.entry(query).or_default();
        *uses = uses.saturating_add(1);
        let statement = (*uses > UNPREPARED_USES).then(|| statement.clone());
        drop(prepared);
        let Some(statement) = statement else { return self.client.query_typed(query, parameters).await.or_error() };
        let (values, types): (Vec<_>, Vec<_>) = parameters.iter().cloned().unzip();
        let statement = statement.get_or_try_init(|| self.client.prepare_typed(query, &types)).await.or_error()?;
        self.client.query(statement, &values).await.or_error()
    }

    /// Each table's id and name.
    pub(crate) async fn tables(
        &self,
        schema: Option<&str>,
        like: Option<&str>,
        is_exact: bool,
    ) -> Result<Vec<(u32, String)>> {
        let rows =
            self.query(TABLES, &[(&schema, Native::TEXT), (&like, Native::TEXT), (&is_exact, Native::BOOL)]).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    pub(crate) async fn table(&self, lookup: &Lookup) -> Result<Table> {
        // Only the exact name has an index, and a server may have very many tables.
        let mut candidates = self.tables(lookup.schema.as_deref(), Some(&lookup.name.text), true).await?;
        if candidates.is_empty() {
            candidates = self.tables(lookup.schema.as_deref(), Some(&lookup.name.text), false).await?;
        }
        let (id, name) = lookup.choose(candidates, |(_, name)| name)?;
        let mut name = TableName { schema: lookup.schema.clone(), name };
        let everything = sql!("select * from {name}", name).render(&self.technology)?;
        let by_id = [(&id as &(dyn ToSql + Sync), Native::OID)];
        // One round trip. The prepared query gives the types beneath domains.
        let (statement, facts, attributes, constraints, indexes) = tokio::try_join!(
            async { self.client.prepare(&everything).await.or_error() },
            async { self.query(FACTS, &by_id).await?.pop().ok_or_else(dropped) },
            self.query(COLUMNS, &by_id),
            self.query(CONSTRAINTS, &by_id),
            self.query(INDEXES, &by_id),
        )?;
        name.schema = Some(facts.get(0));
        // To this transaction it would seem empty. From here on, the prepared query's lock keeps it as it is.
        if facts.get(8) {
            let error =
                Error::new(Class::Statement, format!("`{name}` was truncated or rewritten after the read began"));
            return Err(error.with_fix("run it again"));
        }

        let columns =
            statement.columns().iter().zip(&attributes).map(|(described, attribute)| column(described, attribute));
        let mut table =
            Table { name, columns: columns.collect(), facts: table_facts(&facts, &attributes), ..Table::default() };
        if table.facts.has(fact::table::SHARES_ROWS) {
            let children = self.query(CASCADES_BENEATH, &by_id).await?;
            children.iter().for_each(|child| table.facts.set(fact::table::CASCADES_BENEATH, child.get::<_, String>(0)));
        }
        for constraint in constraints {
            self.add_constraint(&mut table, id, &constraint).await?;
        }
        for index in indexes {
            let name: String = index.get(0);
            if index.get(1) {
                let rule = Rule::Unique(self.names(id, index.get(2)).await?.1);
                table.constraints.push(Constraint { name: Some(name), rule });
            } else if index.get(3) {
                table.facts.set(&[fact::table::DROP_INDEX, &name].concat(), index.get::<_, String>(4));
                table.facts.set(&[fact::table::CREATE_INDEX, &name].concat(), index.get::<_, String>(5));
            }
        }
        Ok(table)
    }

    async fn add_constraint(&self, table: &mut Table, id: u32, row: &Row) -> Result<()> {
        let (holder, parent): (u32, u32) = (row.get(2), row.get(3));
        let rule = match row.get(1) {
            "c" => Rule::Check(Sql::code(row.get::<_, &str>(7))),
            "p" => Rule::PrimaryKey(self.names(holder, row.get(4)).await?.1),
            "u" => Rule::Unique(self.names(holder, row.get(4)).await?.1),
            _ => {
                let (child_side, parent_side) =
                    tokio::try_join!(self.names(holder, row.get(4)), self.names(parent, row.get(5)))?;
                let seen_from = |(_, columns), (other_table, other_columns)| Reference {
                    columns,
                    other_table,
                    other_columns,
                    cascades: row.get(6),
                };
                if parent == id {
                    table.referenced_by.push(seen_from(parent_side.clone(), child_side.clone()));
                }
                Rule::References(seen_from(child_side, parent_side))
            }
        };
        if holder == id && !row.get::<_, bool>(8) {
            table.constraints.push(Constraint { name: Some(row.get(0)), rule });
        }
        Ok(())
    }

    /// The name of a table, and those of some of its columns.
    async fn names(&self, id: u32, numbers: Vec<i16>) -> Result<(TableName, Vec<String>)> {
        let row = self
            .query(NAMES, &[(&id, Native::OID), (&numbers, Native::INT2_ARRAY)])
            .await?
            .pop()
            .ok_or_else(dropped)?;
        Ok((TableName { schema: row.get(0), name: row.get(1) }, row.get(2)))
    }

    pub(crate) async fn result_columns(&self, statement: &Statement) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for described in statement.columns() {
            let mut column = Column::new(described.name(), types::classify(described).0);
            if types::classify(described).1.is_some() {
                column.facts.set(fact::column::NATIVE_FORM, described.type_().oid().to_string());
            }
            if types::has_own_spelling(described) {
                column.facts.flag(
                    fact::column::BUILT_IN,
                    Native::from_oid(described.type_().oid()).is_some() && !types::bends_text(described),
                );
                let (id, modifier) = (described.type_().oid(), described.type_modifier());
                let spelt =
                    self.query("select format_type($1, $2)", &[(&id, Native::OID), (&modifier, Native::INT4)]).await?;
                spelt.iter().for_each(|row| column.facts.set(fact::column::NATIVE_TYPE, row.get::<_, String>(0)));
            }
            columns.push(column);
        }
        Ok(columns)
    }
}

fn dropped() -> Error {
    Error::new(Class::NotFound, "the table was just dropped")
}

fn column(described: &tokio_postgres::Column, attribute: &Row) -> Column {
    let mut column = Column::new(described.name(), types::classify(described).0);
    column.nullable = !attribute.get::<_, bool>(0);
    let facts = &mut column.facts;
    facts.set(fact::column::ID, attribute.get::<_, String>(7));
    facts.flag(fact::column::GENERATED, attribute.get(1));
    facts.set(fact::column::NATIVE_TYPE, attribute.get::<_, String>(3));
    facts.flag(fact::column::BUILT_IN, attribute.get(4) && !types::bends_text(described));
    facts.flag(fact::column::PADDED, *described.type_() == Native::BPCHAR);
    if attribute.get(5) {
        facts.set(fact::COMPARABLE, "cast({value} as text) collate \"C\"");
    }
    if let Some(sequence) = attribute.get::<_, Option<&str>>(6) {
        facts.set(fact::column::COUNTER, CATCH_UP.replace("{sequence}", sequence));
    }
    column
}

fn table_facts(row: &Row, attributes: &[Row]) -> Facts {
    let (mut facts, plain): (Facts, bool) = (Facts::default(), row.get(2));
    facts.flag(fact::table::SHARES_ROWS, row.get(1));
    facts.flag(fact::table::NO_BULK_PATH, !plain);
    if plain {
        facts.set(fact::table::LOCK, "lock table {table} in share row exclusive mode");
    }
    if plain && row.get(4) {
        facts.set(fact::table::ROW_ID, "ctid");
    }
    if !row.get::<_, bool>(4) {
        facts.set(fact::table::CHANGES_UNSEEN, "it is a view, or its rows are in partitions or other tables");
    }
    if row.get(6) {
        facts.set(fact::table::HOLD, "lock table {table} in access share mode");
    }
    row.get::<_, Option<&str>>(7).into_iter().for_each(|whole| facts.set(fact::table::WITHIN, whole));
    // Before version 14, a search by row id reads the whole table.
    facts.flag(fact::table::DIVISIBLE, row.get(4) && row.get(5));
    if plain && row.get(3) {
        facts.set(fact::table::TRUNCATE, "truncate table {table}");
    }
    if attributes.iter().any(|attribute| attribute.get(2)) {
        facts.set(fact::table::INSERT, "insert into {table} ({columns}) overriding system value\n{rows}");
    }
    facts
}
