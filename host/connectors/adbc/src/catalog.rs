//! Reads tables and the columns of queries from DuckDB's catalog.

use eltra_connector::{Lookup, Result};
use eltra_sql::{Column, Constraint, Reference, Rule, Sql, Table, TableName, Type, Value, fact, sql};

use crate::driver::Row;
use crate::facts::NUMERIC;
use crate::session::Session;

impl Session {
    /// Each with whether it is a view.
    pub(crate) async fn tables(&self, schema: Option<&str>) -> Result<Vec<(String, bool)>> {
        let query = sql!(
            "select table_name, table_type from information_schema.tables where {here} order by 1",
            here = is_in("table_catalog", "table_schema", schema)
        );
        Ok(self.ask(query).await?.iter().map(|row| (text(row, 0), text(row, 1) == "VIEW")).collect())
    }

    pub(crate) async fn table(&self, lookup: &Lookup) -> Result<Table> {
        let schema = lookup.schema.as_deref();
        let (name, is_view) = lookup.choose(self.tables(schema).await?, |(name, _)| name)?;
        let name = TableName { schema: Some(schema.unwrap_or("main").into()), name };
        let mut table = Table { columns: self.columns_of(&name).await?, name, ..Table::default() };
        table.columns.iter_mut().for_each(|column| column.facts.flag(fact::column::BUILT_IN, column.ty != Type::Other));
        table.facts.flag(fact::table::SHARES_ROWS, is_view);
        if !is_view {
            table.facts.set(fact::table::ROW_ID, "rowid");
            self.add_constraints(&mut table).await?;
            self.add_unique_indexes(&mut table).await?;
        }
        Ok(table)
    }

    /// Of a private table too.
    pub(crate) async fn columns_of(&self, table: &TableName) -> Result<Vec<Column>> {
        let describe = sql!("describe {table}", table);
        let described = self.ask(describe).await?;
        let with_rules = |row: &Row| {
            let mut column = Column { nullable: text(row, 2) != "NO", ..column(row) };
            column.facts.set(fact::column::NATIVE_TYPE, text(row, 1));
            column
        };
        Ok(described.iter().map(with_rules).collect())
    }

    pub(crate) async fn result_columns(&self, query: &str) -> Result<Vec<Column>> {
        Ok(self.driver.query(format!("describe {query}")).await?.iter().map(column).collect())
    }

    async fn add_constraints(&self, table: &mut Table) -> Result<()> {
        let (own, here) = (table.name.clone(), is_in("database_name", "schema_name", table.name.schema.as_deref()));
        let query = sql!(
            "select table_name, constraint_type, constraint_column_names, referenced_table, referenced_column_names, expression \
             from duckdb_constraints() where {here} and lower({name}) in (lower(table_name), lower(referenced_table)) \
             order by constraint_index",
            here,
            name = Value::from(own.name.as_str())
        );
        for row in self.ask(query).await? {
            let [holder, parent] = [0, 3].map(|position| TableName { name: text(&row, position), ..own.clone() });
            let [columns, parent_columns] = [2, 4].map(|position| list(&row, position));
            let rule = match text(&row, 1).as_str() {
                "PRIMARY KEY" => Rule::PrimaryKey(columns),
                "UNIQUE" => Rule::Unique(columns),
                "CHECK" => Rule::Check(Sql::code(text(&row, 5))),
                "FOREIGN KEY" => {
                    let other_table = if parent.name.eq_ignore_ascii_case(&own.name) { own.clone() } else { parent };
                    let reference = Reference { columns, other_table, other_columns: parent_columns, cascades: false };
                    table.add_reference(None, holder, reference);
                    continue;
                }
                _ => continue,
            };
            table.constraints.extend((holder == own).then_some(Constraint { name: None, rule }));
        }
        Ok(())
    }

    /// One on an expression is no key of columns.
    async fn add_unique_indexes(&self, table: &mut Table) -> Result<()> {
        let query = sql!(
            "select index_name, cast(expressions as varchar[]) from duckdb_indexes() where {here} and table_name = {name} and is_unique",
            here = is_in("database_name", "schema_name", table.name.schema.as_deref()),
            name = Value::from(table.name.name.as_str())
        );
        for row in self.ask(query).await? {
            let own = |part: &String| {
                Some(Column::find(&part.trim_matches('"').replace("\"\"", "\""), &table.columns)?.name.clone())
            };
            let columns = list(&row, 1).iter().map(own).collect::<Option<_>>();
            table
                .constraints
                .extend(columns.map(|columns| Constraint { name: Some(text(&row, 0)), rule: Rule::Unique(columns) }));
        }
        Ok(())
    }

    async fn ask(&self, query: Sql) -> Result<Vec<Row>> {
        self.driver.query(query.render(&self.technology)?).await
    }
}

fn is_in(database: &str, schema: &str, wanted: Option<&str>) -> Sql {
    let (database, schema, wanted) = (Sql::code(database), Sql::code(schema), Value::from(wanted.unwrap_or("main")));
    sql!("{database} = current_database() and lower({schema}) = lower({wanted})", database, schema, wanted)
}

fn text(row: &Row, position: usize) -> String {
    row.get(position).cloned().flatten().unwrap_or_default()
}

fn list(row: &Row, position: usize) -> Vec<String> {
    serde_json::from_str(&text(row, position)).unwrap_or_default()
}

/// From a row of DESCRIBE.
fn column(row: &Row) -> Column {
    let native = text(row, 1);
    let ty = match native.as_str() {
        "TINYINT" | "UTINYINT" => Type::SmallInt,
        "USMALLINT" => Type::Integer,
        "UINTEGER" => Type::BigInt,
        "UBIGINT" => Type::Decimal { precision: 20, scale: 0 },
        "HUGEINT" => Type::Decimal { precision: 39, scale: 0 },
        _ if native.parse::<Type>().is_ok_and(|ty| ty == NUMERIC) => Type::Numeric,
        "FLOAT" => Type::Real,
        "BLOB" => Type::Binary,
        "TIMESTAMP_S" => Type::Timestamp { precision: 0 },
        "TIMESTAMP_MS" => Type::Timestamp { precision: 3 },
        "TIMESTAMP_NS" | "TIME WITH TIME ZONE" | "BIT" => Type::Other,
        "\"NULL\"" => Type::TEXT,
        other => other.parse().unwrap_or(Type::Other),
    };
    let mut column = Column::new(text(row, 0), ty);
    if ty == Type::Other || native == "HUGEINT" {
        column.facts.set(fact::column::NATIVE_TYPE, native);
    }
    column
}
