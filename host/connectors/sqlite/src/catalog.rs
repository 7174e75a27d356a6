//! Reads tables and the columns of queries from SQLite's schema.

use eltra_connector::{Lookup, Result};
use eltra_sql::{Column, Constraint, Reference, Rule, Sql, Table, TableName, Type, fact, sql};
use rusqlite::{Params, Row};

use crate::checks::checks;
use crate::database::Database;
use crate::error::OrError;
use crate::facts::{REFUSE_NULL, technology};

const MAIN: &str = "main";

/// `hidden` is 1 for a virtual table's hidden columns, and above that for generated ones. Outside a strict table, `any`
/// is an unknown type like another.
const COLUMNS: &str = "select name,
        iif(lower(type) = 'any' and not (select strict from pragma_table_list(?1) where schema = ?2), 'other', type),
        \"notnull\", pk, hidden > 1
    from pragma_table_xinfo(?1, ?2) where hidden <> 1";

const KEYS: &str = "select list.name, list.origin, info.name
    from pragma_index_list(?1, ?2) as list, pragma_index_info(list.name, ?2) as info
    where list.\"unique\" and not list.partial order by list.name, info.seqno";

/// The foreign keys from and to a table. One that names no columns means its parent's primary key.
const REFERENCES: &str = "select child.name, key.id, key.\"table\", key.\"from\",
        coalesce(key.\"to\", (select name from pragma_table_info(key.\"table\", ?2) where pk = key.seq + 1), ''),
        key.on_delete not in ('NO ACTION', 'RESTRICT')
    from {schema}.sqlite_schema as child, pragma_foreign_key_list(child.name, ?2) as key
    where child.type = 'table' and child.sql like '%references%' and ?1 collate nocase in (child.name, key.\"table\")
    order by child.name, key.id, key.seq";

const DEFINITIONS: &str = "select type, name, sql,
        exists (select 1 from pragma_table_list(?1) where schema = ?2 and type = 'table' and not wr)
    from {schema}.sqlite_schema where tbl_name = ?1 and (type = 'table' or sql like 'create index%')";
const ROW_ID: &str = "_rowid_";

impl Database {
    fn rows<T>(
        &self,
        query: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.connection.prepare(query).and_then(|mut query| query.query_map(parameters, read)?.collect()).or_error()
    }

    /// Each table's name, whether it is a view, and whether it might have a conflict clause.
    pub(crate) fn tables(&self, schema: Option<&str>) -> Result<Vec<(String, bool, bool)>> {
        let query = sql!(
            "select name, type = 'view', sql like '%conflict%' from {schema}.sqlite_schema
             where type in ('table', 'view') and name not like 'sqlite!_%' escape '!'",
            schema = Sql::name(schema.unwrap_or(MAIN)),
        );
        self.rows(&query.render(&technology())?, [], |row| row.try_into())
    }

    pub(crate) fn table(&self, lookup: &Lookup) -> Result<Table> {
        let schema = lookup.schema.as_deref().unwrap_or(MAIN);
        let (name, is_view, has_conflict_clause) = lookup.choose(self.tables(Some(schema))?, |(name, ..)| name)?;
        let mut table = Table { name: TableName { schema: Some(schema.into()), name }, ..Table::default() };
        table.facts.flag(fact::table::SHARES_ROWS, is_view);
        table.facts.flag(fact::table::NO_BULK_PATH, is_view);
        if is_view {
            table.facts.set(fact::table::COUNTED, "{statement} returning 1");
        }
        if has_conflict_clause {
            // A column's ON CONFLICT clause would skip or replace rows quietly.
            table.facts.set(fact::table::INSERT, "insert or abort into {table} ({columns})\n{rows}");
        }
        self.add_columns_and_keys(&mut table, schema)?;
        self.add_references(&mut table, schema)?;
        self.add_definitions(&mut table, schema)?;
        for column in table.columns.iter_mut().filter(|column| lookup.sniff.contains(&column.name)) {
            column.ty = self.sniff(&table.name, column)?;
        }
        Ok(table)
    }

    fn sniff(&self, table: &TableName, column: &Column) -> Result<Type> {
        let query =
            sql!("select distinct typeof({column}) from {table} where {column} is not null order by 1", column, table);
        let classes: Vec<String> = self.rows(&query.render(&technology())?, [], |row| row.get(0))?;
        Ok(match classes.join(" ").as_str() {
            "" => Type::Any,
            "integer" => Type::BigInt,
            "real" => Type::Double,
            "integer real" => Type::Numeric,
            "blob" => Type::Binary,
            _ => Type::TEXT,
        })
    }

    fn add_columns_and_keys(&self, table: &mut Table, schema: &str) -> Result<()> {
        let parameters = [table.name.name.as_str(), schema];
        let keys: Vec<(String, String, Option<String>)> = self.rows(KEYS, parameters, |row| row.try_into())?;
        // A primary key with no index of its own is the row id.
        let keyed_by_row_id = !keys.iter().any(|(_, origin, _)| origin == "pk");
        let mut primary_key: Vec<(u32, String)> = Vec::new();
        table.columns = self.rows(COLUMNS, parameters, |row| {
            let (name, declared, not_null, place_in_key, generated): (String, String, bool, u32, bool) =
                row.try_into()?;
            let mut column = Column { nullable: !not_null, ..column(&name, &declared) };
            column.facts.flag(fact::column::GENERATED, generated);
            if place_in_key > 0 {
                if keyed_by_row_id {
                    column = column.with(fact::column::FILLS_NULLS, REFUSE_NULL).with(fact::column::COUNTER, "");
                    column.nullable = false;
                }
                primary_key.push((place_in_key, name));
            }
            Ok(column)
        })?;
        primary_key.sort();
        if !primary_key.is_empty() {
            let rule = Rule::PrimaryKey(primary_key.into_iter().map(|(_, name)| name).collect());
            table.constraints.push(Constraint { name: None, rule });
        }
        for key in keys.chunk_by(|one, next| one.0 == next.0).filter(|key| key[0].1 != "pk") {
            // A part with no name is an expression.
            if let Some(columns) = key.iter().map(|(.., column)| column.clone()).collect() {
                table.constraints.push(Constraint { name: Some(key[0].0.clone()), rule: Rule::Unique(columns) });
            }
        }
        Ok(())
    }

    /// What only the statements that made the table and its indexes tell.
    fn add_definitions(&self, table: &mut Table, schema: &str) -> Result<()> {
        let query = Sql::fill(DEFINITIONS, &[("schema", &Sql::name(schema))]).render(&technology())?;
        for (kind, name, definition, has_row_ids) in
            self.rows::<(String, String, String, bool)>(&query, [&table.name.name, schema], |row| row.try_into())?
        {
            if kind == "table" {
                table.constraints.extend(checks(&definition));
                if has_row_ids && !table.columns.iter().any(|column| column.name.eq_ignore_ascii_case(ROW_ID)) {
                    table.facts.set(fact::table::ROW_ID, ROW_ID);
                }
            } else {
                let drop = sql!("drop index {index}", index = Sql::name(&name)).render(&technology())?;
                table.facts.set(&[fact::table::DROP_INDEX, &name].concat(), drop);
                table.facts.set(&[fact::table::CREATE_INDEX, &name].concat(), definition);
            }
        }
        Ok(())
    }

    fn add_references(&self, table: &mut Table, schema: &str) -> Result<()> {
        let query = Sql::fill(REFERENCES, &[("schema", &Sql::name(schema))]).render(&technology())?;
        let parts: Vec<(String, u32, String, String, String, bool)> =
            self.rows(&query, [&table.name.name, schema], |row| row.try_into())?;
        for key in parts.chunk_by(|one, next| (&one.0, one.1) == (&next.0, next.1)) {
            let (child, _, parent, .., cascades) = &key[0];
            let (columns, other_columns) = key.iter().map(|part| (part.3.clone(), part.4.clone())).unzip();
            let [child, other_table] = [child, parent].map(|name| match name.eq_ignore_ascii_case(&table.name.name) {
                true => table.name.clone(),
                false => TableName { schema: Some(schema.into()), name: name.clone() },
            });
            table.add_reference(None, child, Reference { columns, other_table, other_columns, cascades: *cascades });
        }
        Ok(())
    }

    pub(crate) fn result_columns(&self, query: &str) -> Result<Vec<Column>> {
        let statement = self.connection.prepare(query).or_error()?;
        Ok(statement.columns().map(|found| column(found.name(), found.decl_type().unwrap_or_default())).collect())
    }
}

/// The declared type decides, within what SQLite's rules of affinity make of its name.
fn column(name: &str, declared: &str) -> Column {
    let lowercase = declared.to_ascii_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| lowercase.contains(word));
    let ty = match declared.parse::<Type>() {
        _ if declared.is_empty() => Type::Any,
        Ok(Type::Real) => Type::Double,
        Ok(known) if !known.is_integer() => known,
        _ if mentions(&["interval", "point"]) => Type::Other,
        _ if mentions(&["int"]) => Type::BigInt,
        _ if mentions(&["char", "clob", "text"]) => Type::TEXT,
        _ if mentions(&["blob"]) => Type::Binary,
        _ if mentions(&["real", "floa", "doub"]) => Type::Double,
        _ => Type::Other,
    };
    let mut column = Column::new(name, ty);
    column.facts.flag(fact::column::UNTYPED, ty == Type::Any);
    column
}
