//! Reads tables from the server's catalog.

use std::time::Duration;

use eltra_connector::{Lookup, Result};
use eltra_sql::{Column, Constraint, Reference, Rule, Sql, Table, TableName, Type, fact, sql};
use mysql_async::Row;
use mysql_async::prelude::Queryable;

use crate::error::OrError;
use crate::facts::{Flavour, refine, refuse_null};
use crate::session::Session;
use crate::types::classify;

const UNDER_DDL: u16 = 1684;
const DDL_POLL: Duration = Duration::from_millis(20);
/// The server joins by a longer text only slowly.
const ROOMY_LENGTH: u32 = 500;

const TABLES: &str = "select table_name from information_schema.tables where table_schema = ? order by 1";

const KIND: &str = "select table_type = 'VIEW', coalesce(transactions = 'YES', true)
    from information_schema.tables left join information_schema.engines using (engine)
    where table_schema = ? and table_name = ?";

/// A key on the start of a text, or on an expression, is not one on its columns.
const KEYS: &str = "select index_name, if(sub_part is null, column_name, null) from information_schema.statistics
    where table_schema = ? and table_name = ? and non_unique = 0 order by index_name, seq_in_index";

/// The foreign keys from and to a table. MariaDB opens every table of the schemas that are left in, and `sys` has a hundred views.
const REFERENCES: &str = "select constraint_schema, table_name, constraint_name, unique_constraint_schema,
        referenced_table_name, delete_rule not in ('RESTRICT', 'NO ACTION'), update_rule not in ('RESTRICT', 'NO ACTION')
    from information_schema.referential_constraints
    where constraint_schema <> 'sys'
        and ((constraint_schema = ? and table_name = ?) or (unique_constraint_schema = ? and referenced_table_name = ?))";
const REFERENCE_COLUMNS: &str = "select column_name, referenced_column_name from information_schema.key_column_usage
    where table_schema = ? and table_name = ? and constraint_name = ? and referenced_column_name is not null
    order by ordinal_position";

/// A table whose foreign key cascades from one beneath a view. A view's definition has each name in full.
const CASCADES_BENEATH: &str = "with recursive beneath (definition) as (
        select view_definition from information_schema.views where table_schema = ? and table_name = ?
        union all select view_definition from information_schema.views
        join beneath on instr(definition, concat('`', table_schema, '`.`', table_name, '`')))
    select table_name from information_schema.referential_constraints
    join beneath on instr(definition, concat('`', unique_constraint_schema, '`.`', referenced_table_name, '`'))
    where constraint_schema <> 'sys' and delete_rule not in ('RESTRICT', 'NO ACTION')";

const MARIADB_CHECKS: &str = "select constraint_name, check_clause from information_schema.check_constraints
    where constraint_schema = ? and table_name = ?";
/// MySQL shows a condition with its quotes escaped.
const MYSQL_CHECKS: &str = "select constraint_name, replace(check_clause, char(92, 39 using utf8mb4), char(39 using utf8mb4))
    from information_schema.table_constraints join information_schema.check_constraints using (constraint_schema, constraint_name)
    where table_schema = ? and table_name = ?";

impl Session {
    pub(crate) async fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        self.connection.exec(TABLES, (schema.unwrap_or(&self.database),)).await.or_error()
    }

    pub(crate) async fn table(&mut self, lookup: &Lookup) -> Result<Table> {
        let schema = lookup.schema.clone().unwrap_or(self.database.clone());
        let name = lookup.choose(self.tables(Some(&schema)).await?, |name| name)?;
        let place = (schema.clone(), name.clone());
        let mut table = Table { name: TableName { schema: Some(schema), name }, ..Table::default() };
        table.columns = self.columns(&table.name).await?;

        let (is_view, is_transactional) =
            self.connection.exec_first(KIND, place.clone()).await.or_error()?.unwrap_or((false, true));
        let has_odd_column = table.columns.iter().any(|column| column.facts.has(fact::EXACT));
        table.facts.flag(fact::table::SHARES_ROWS, is_view);
        table.facts.flag(fact::table::NO_BULK_PATH, is_view || !is_transactional || has_odd_column);
        if !is_transactional {
            table.facts.set(fact::ATOMICITY, "none");
            table.facts.set(fact::table::CHANGES_UNSEEN, "its storage engine has no transactions");
        }
        if is_view {
            table.facts.set(fact::table::CHANGES_UNSEEN, "it is a view");
            let child: Option<String> = self.connection.exec_first(CASCADES_BENEATH, place).await.or_error()?;
            child.into_iter().for_each(|child| table.facts.set(fact::table::CASCADES_BENEATH, child));
        } else {
            self.add_constraints(&mut table, &place).await?;
            self.add_references(&mut table, &place).await?;
            self.add_indexes(&mut table).await?;
        }
        Ok(table)
    }

    /// Of a private table too, which the information schema does not show.
    pub(crate) async fn columns(&mut self, table: &TableName) -> Result<Vec<Column>> {
        let show = sql!("show full columns from {table}", table).render(&self.technology)?;
        let declared: Vec<Row> = loop {
            match self.connection.query(&show).await {
                // Within a transaction, the server does not wait for one that is just creating or altering the table.
                Err(mysql_async::Error::Server(refusal)) if refusal.code == UNDER_DDL => {
                    tokio::time::sleep(DDL_POLL).await
                }
                declared => break declared.or_error()?,
            }
        };
        let field = |row: &Row, name: &str| row.get::<Option<String>, _>(name).flatten().unwrap_or_default();
        let names = Sql::join(", ", declared.iter().map(|row| Sql::name(field(row, "Field"))));
        let select = sql!("select {names} from {table}", names, table).render(&self.technology)?;
        let columns = self.prepare(&select).await?.columns();
        let columns = columns.iter().zip(&declared).map(|(described, row)| {
            let (native, extra) = (field(row, "Type"), field(row, "Extra").to_lowercase());
            let mut column = Column {
                nullable: field(row, "Null") == "YES",
                ..Column::new(field(row, "Field"), classify(described))
            };
            refine(&mut column, &native);
            let (facts, is_counter) = (&mut column.facts, extra.contains("auto_increment"));
            match field(row, "Collation").as_str() {
                "" => facts.set(fact::column::NATIVE_TYPE, &native),
                collation => facts.set(fact::column::NATIVE_TYPE, format!("{native} collate {collation}")),
            }
            if let (Type::Text { length: Some(..ROOMY_LENGTH) }, true) = (column.ty, native.contains("char(")) {
                facts.set(
                    fact::column::ROOMY_TYPE,
                    format!("varchar({ROOMY_LENGTH}) collate {}", field(row, "Collation")),
                );
            }
            facts.flag(fact::column::COUNTER, is_counter);
            facts.flag(fact::column::HIDDEN, extra.contains("invisible"));
            facts.flag(fact::column::GENERATED, extra.contains(" generated"));
            if is_counter || (native.starts_with("timestamp") && !column.nullable) {
                facts.set(fact::column::FILLS_NULLS, refuse_null());
            }
            column
        });
        Ok(columns.collect())
    }

    async fn add_constraints(&mut self, table: &mut Table, place: &(String, String)) -> Result<()> {
        let parts: Vec<(String, Option<String>)> = self.connection.exec(KEYS, place.clone()).await.or_error()?;
        for key in parts.chunk_by(|one, next| one.0 == next.0) {
            let Some(columns) = key.iter().map(|(_, column)| column.clone()).collect() else { continue };
            table.constraints.push(match key[0].0.as_str() {
                "PRIMARY" => Constraint { name: None, rule: Rule::PrimaryKey(columns) },
                name => Constraint { name: Some(name.into()), rule: Rule::Unique(columns) },
            });
        }
        let query = if self.flavour == Flavour::MariaDb { MARIADB_CHECKS } else { MYSQL_CHECKS };
        let checks: Vec<(String, String)> = self.connection.exec(query, place.clone()).await.or_error()?;
        let check = |(name, condition): (String, String)| Constraint {
            name: Some(name),
            rule: Rule::Check(Sql::code(condition)),
        };
        table.constraints.extend(checks.into_iter().map(check));
        Ok(())
    }

    async fn add_references(&mut self, table: &mut Table, (schema, name): &(String, String)) -> Result<()> {
        let keys: Vec<(String, String, String, String, String, bool, bool)> =
            self.connection.exec(REFERENCES, (schema, name, schema, name)).await.or_error()?;
        for (child_schema, child, key, parent_schema, parent, cascades, follows) in keys {
            let pairs: Vec<(String, String)> =
                self.connection.exec(REFERENCE_COLUMNS, (&child_schema, &child, &key)).await.or_error()?;
            let (columns, other_columns) = pairs.into_iter().unzip();
            let child = TableName { schema: Some(child_schema), name: child };
            if child == table.name && (cascades || follows) {
                let how = format!("its foreign key `{key}` cascades, which fires no trigger and is not logged");
                table.facts.set(fact::table::CHANGES_UNSEEN, how);
            }
            let other_table = TableName { schema: Some(parent_schema), name: parent };
            table.add_reference(Some(key), child, Reference { columns, other_table, other_columns, cascades });
        }
        Ok(())
    }

    /// A foreign key cannot do without its index.
    async fn add_indexes(&mut self, table: &mut Table) -> Result<()> {
        let name = sql!("{table}", table = *table).render(&self.technology)?;
        let shown: Option<(String, String)> =
            self.connection.query_first(format!("show create table {name}")).await.or_error()?;
        let references = table.constraints.iter().filter(|constraint| matches!(constraint.rule, Rule::References(_)));
        let needed = references
            .map(|constraint| constraint.rule.columns())
            .chain(table.referenced_by.iter().map(|key| &*key.columns));
        let starts: Vec<String> = needed.filter_map(|columns| Some(format!("(\"{}\"", columns.first()?))).collect();
        for line in
            shown.iter().flat_map(|(_, definition)| definition.lines()).map(|line| line.trim().trim_end_matches(','))
        {
            if let Some((index, _)) = line.strip_prefix("KEY \"").and_then(|rest| rest.split_once("\" ("))
                && !starts.iter().any(|start| line.contains(start))
            {
                table.facts.set(
                    &[fact::table::DROP_INDEX, index].concat(),
                    format!("alter table {name} drop key \"{index}\""),
                );
                table.facts.set(&[fact::table::CREATE_INDEX, index].concat(), format!("alter table {name} add {line}"));
            }
        }
        Ok(())
    }
}
