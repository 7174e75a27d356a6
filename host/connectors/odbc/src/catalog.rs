//! Reads tables by the profile's queries, and a query's columns from the driver.

use eltra_connector::{Lookup, Result};
use eltra_sql::{Column, Constraint, Reference, Rule, Sql, Table, TableName, Type, fact};
use odbc_api::{DataType, ResultSetMetadata};

use crate::driver::Row;
use crate::error::OrError;
use crate::profile::Profile;
use crate::raw;
use crate::session::Session;

impl Session {
    /// Each with its kind.
    pub(crate) async fn tables(&self, schema: Option<&str>) -> Result<Vec<[String; 2]>> {
        let anything = TableName { schema: schema.map(Into::into), name: String::new() };
        self.ask(&self.engine.profile.sql.tables, &anything).await
    }

    pub(crate) async fn table(&self, lookup: &Lookup) -> Result<Table> {
        let (schema, sql) = (lookup.schema.clone().unwrap_or(self.engine.schema.clone()), &self.engine.profile.sql);
        let [name, kind] = lookup.choose(self.tables(Some(&schema)).await?, |[name, _]| name)?;
        let name = TableName { schema: Some(schema), name };
        let mut table = Table { columns: self.columns(&name).await?, name, ..Table::default() };
        table.facts.flag(fact::table::SHARES_ROWS, kind == "VIEW" || kind == "SHARED");
        let has_odd_column = table.columns.iter().any(|column| column.facts.has(fact::EXACT));
        table.facts.flag(fact::table::NO_BULK_PATH, has_odd_column);
        match kind.as_str() {
            "VIEW" => table.facts.set(fact::table::CASCADES_BENEATH, "a table that the driver does not show"),
            "UNDOES NOTHING" => table.facts.set(fact::ATOMICITY, "none"),
            _ => {}
        }
        for key in self.ask::<3>(&sql.keys, &table.name).await?.chunk_by(|one, next| one[0] == next[0]) {
            let ([name, kind, _], columns) = (&key[0], key.iter().map(|[.., column]| column.clone()).collect());
            let rule = if kind.starts_with('P') { Rule::PrimaryKey(columns) } else { Rule::Unique(columns) };
            table.constraints.push(Constraint { name: Some(name.clone()).filter(|name| name != "PRIMARY"), rule });
        }
        for [name, condition] in self.ask(&sql.checks, &table.name).await? {
            table.constraints.push(Constraint { name: Some(name), rule: Rule::Check(Sql::code(condition)) });
        }
        for key in self.ask::<8>(&sql.references, &table.name).await?.chunk_by(|one, next| one[..3] == next[..3]) {
            add_reference(&mut table, key);
        }
        Ok(table)
    }

    /// Of a private table too, which some catalogs do not show.
    pub(crate) async fn columns(&self, table: &TableName) -> Result<Vec<Column>> {
        let declared = self.ask(&self.engine.profile.sql.columns, table).await?;
        if declared.is_empty() {
            return self.result_columns(self.engine.about("select * from {table}", table)?).await;
        }
        let column = |[name, native, nullable, filling, _, more]: [String; 6]| {
            let filling = filling + &more;
            let ty = self.engine.profile.type_named(&native).unwrap_or(Type::Other);
            let mut column = Column { nullable: !nullable.starts_with('N'), ..Column::new(name, ty) };
            column.facts.flag(
                fact::column::PADDED,
                ["char(", "character(", "nchar("].iter().any(|start| native.to_lowercase().starts_with(start)),
            );
            column.facts.flag(fact::column::GENERATED, filling.contains("GENERATED"));
            column.facts.flag(fact::column::COUNTER, filling.contains("COUNTER"));
            self.engine.profile.refine(&mut column, &native);
            column.with(fact::column::NATIVE_TYPE, native)
        };
        Ok(declared.into_iter().map(column).collect())
    }

    pub(crate) async fn result_columns(&self, query: String) -> Result<Vec<Column>> {
        let engine = self.engine.clone();
        self.driver.run(move |calls| describe(&mut calls.connection.prepare(&query).or_error()?, &engine.profile)).await
    }

    async fn ask<const N: usize>(&self, template: &str, table: &TableName) -> Result<Vec<[String; N]>> {
        let fields = |row: Row| std::array::from_fn(|position| row.get(position).cloned().unwrap_or_default());
        Ok(self.driver.rows(self.engine.about(template, table)?).await?.into_iter().map(fields).collect())
    }
}

fn add_reference(table: &mut Table, key: &[[String; 8]]) {
    let [name, child_schema, child, _, parent_schema, parent, _, on_delete] = key[0].clone();
    let [child, other_table] =
        [(child_schema, child), (parent_schema, parent)].map(|(schema, name)| TableName { schema: Some(schema), name });
    let [columns, other_columns] = [3, 6].map(|position| key.iter().map(|part| part[position].clone()).collect());
    let cascades = on_delete == "CASCADE" || on_delete.starts_with("SET");
    table.add_reference(Some(name), child, Reference { columns, other_table, other_columns, cascades });
}

pub(crate) fn describe(results: &mut impl ResultSetMetadata, profile: &Profile) -> Result<Vec<Column>> {
    let columns = (1..=results.num_result_cols().or_error()?.unsigned_abs()).map(|number| {
        let described = described_type(results.col_data_type(number)?);
        let described = if profile.knows_limits || described.is_integer() || described == Type::Real {
            described
        } else {
            described.widened()
        };
        // The name tells what ODBC has no type for.
        let named = profile
            .type_named(&raw::type_name(results, number))
            .map(Type::widened)
            .filter(|named| *named != described.widened());
        let ty = if results.column_is_unsigned(number)? && described.is_integer() { Type::Numeric } else { described };
        Ok(Column::new(results.col_name(number)?, named.unwrap_or(ty)))
    });
    columns.collect::<Result<_, _>>().or_error()
}

fn described_type(described: DataType) -> Type {
    use DataType::*;
    let digits = |precision: i16| precision.clamp(0, Type::MICROSECONDS.into()) as u8;
    match described {
        Bit => Type::Boolean,
        TinyInt | SmallInt => Type::SmallInt,
        Integer => Type::Integer,
        BigInt => Type::BigInt,
        Numeric { precision: precision @ 1..=38, scale } | Decimal { precision: precision @ 1..=38, scale }
            if scale >= 0 =>
        {
            Type::Decimal { precision: precision as u16, scale }
        }
        Numeric { .. } | Decimal { .. } => Type::Numeric,
        Real => Type::Real,
        Float { .. } | Double => Type::Double,
        Char { length } | WChar { length } | Varchar { length } | WVarchar { length } => {
            Type::Text { length: length.and_then(|length| length.get().try_into().ok()) }
        }
        Binary { .. } | Varbinary { .. } | LongVarbinary { .. } => Type::Binary,
        Date => Type::Date,
        Time { precision } => Type::Time { precision: digits(precision) },
        Timestamp { precision } => Type::Timestamp { precision: digits(precision) },
        _ => Type::TEXT,
    }
}
