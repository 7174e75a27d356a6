//! Reads tables from the catalog, and names Trino's types in Eltra's terms.

use eltra_connector::{Class, Error, Lookup, Result};
use eltra_sql::{Column, Table, TableName, Type, Value, fact, sql};

use crate::cluster::{Cluster, Heading};

/// Each with whether it is a view.
pub(crate) async fn tables(cluster: &Cluster, schema: &str) -> Result<Vec<(String, bool)>> {
    let query = sql!(
        "select table_name, table_type from information_schema.tables where table_schema = {schema}",
        schema = Value::Text(schema.to_lowercase())
    );
    let rows = cluster.ask(&query).await?;
    Ok(rows.iter().map(|row| (text(row, 0).into(), text(row, 1) == "VIEW")).collect())
}

pub(crate) async fn table(cluster: &Cluster, lookup: &Lookup) -> Result<Table> {
    let schema = lookup.schema.as_deref().unwrap_or(cluster.settings.default_schema()).to_lowercase();
    let name = TableName { schema: Some(schema), name: lookup.name.text.to_lowercase() };
    let mut table = Table { columns: columns(cluster, &name).await?, name, ..Table::default() };
    if table.columns.is_empty() {
        return Err(Error::new(Class::NotFound, format!("there is no table `{}`", lookup.name)));
    }
    table.facts.set(fact::table::CHANGES_UNSEEN, "Trino has neither triggers nor a log");
    Ok(table)
}

/// None if there is no such table.
pub(crate) async fn columns(cluster: &Cluster, table: &TableName) -> Result<Vec<Column>> {
    let schema = table.schema.as_deref().unwrap_or(cluster.settings.default_schema());
    let query = sql!(
        "select column_name, data_type, is_nullable from information_schema.columns \
         where table_schema = {schema} and table_name = {name} order by ordinal_position",
        schema = Value::Text(schema.to_lowercase()),
        name = Value::Text(table.name.to_lowercase()),
    );
    let declared = |row: &Vec<Option<String>>| {
        let heading = Heading { name: text(row, 0).into(), r#type: text(row, 1).into() };
        Column { nullable: text(row, 2) != "NO", ..column(&heading) }
    };
    Ok(cluster.ask(&query).await?.iter().map(declared).collect())
}

pub(crate) fn column(Heading { name, r#type: native }: &Heading) -> Column {
    let is_nested = ["array(", "map(", "row("].iter().any(|start| native.starts_with(start));
    let ty = match native.as_str() {
        "unknown" | "varchar(0)" => Type::TEXT,
        _ if is_nested => Type::Other,
        _ => native.parse().unwrap_or(Type::Other),
    };
    let column = Column::new(name, ty);
    if is_nested { column.with(fact::column::NATIVE_TYPE, native) } else { column }
}

fn text(row: &[Option<String>], position: usize) -> &str {
    row.get(position).and_then(Option::as_deref).unwrap_or_default()
}
