//! The statements that create a table.

use eltra_sql::{Column, Constraint, Rule, Sql, Table, Technology, ToSql, Type, fact, sql};

use crate::{Check, Failure, Result};

/// More would make an index too wide for some engines, and hardly a search quicker.
const MOST_INDEXED: usize = 4;

/// A primary key that the engine numbers.
pub fn numbered_column(technology: &Technology, name: &str) -> Result<Column> {
    numbered(technology, name, &[fact::NUMBERED_TYPE])
}

/// The column [`Check::ROW`], in which the engine numbers the rows of a work table.
pub fn row_number_column(technology: &Technology) -> Result<Column> {
    let column = numbered(technology, Check::ROW, &[fact::ROW_NUMBER_TYPE, fact::NUMBERED_TYPE])?;
    let value = technology.facts.get(fact::ROW_NUMBER_VALUE);
    Ok(value.into_iter().fold(column, |column, value| column.with(fact::column::NUMBERED_BY, value)))
}

fn numbered(technology: &Technology, name: &str, facts: &[&str]) -> Result<Column> {
    let unable = || Failure::new(format!("{} cannot number rows", technology.name()));
    let native = facts.iter().find_map(|key| technology.facts.get(key)).ok_or_else(unable)?;
    Ok(Column::new(name, Type::BigInt).with(fact::column::NATIVE_TYPE, native).with(fact::column::COUNTER, ""))
}

pub fn create_table(technology: &Technology, table: &Table) -> Sql {
    sql!("create table {table} ({definition})", table, definition = definition(technology, table))
}

pub fn create_work_table(technology: &Technology, table: &Table) -> Result<Sql> {
    let arguments: [(&str, &dyn ToSql); 2] = [("table", table), ("definition", &definition(technology, table))];
    let create = technology.facts.sql(fact::CREATE_TEMPORARY, &arguments);
    create.ok_or_else(|| Failure::new(format!("{} has no private tables", technology.name())))
}

pub fn add_column(technology: &Technology, table: &Table, column: &Column) -> Sql {
    let template = technology.facts.get(fact::ADD_COLUMN).unwrap_or("alter table {table} add column {column} {type}");
    Sql::fill(template, &[("table", table), ("column", column), ("type", &technology.type_of(column))])
}

/// `None` for no columns, and where a table is created with its indexes. `tag` sets it apart from the table's others.
pub fn create_index(technology: &Technology, table: &Table, columns: &[&Column], tag: &str) -> Option<Sql> {
    let columns = index_on(technology, columns).filter(|_| !technology.facts.has(fact::INLINE_INDEX))?;
    let index = Sql::name(technology.shorten_apart(format!("{}${tag}", table.name.name)));
    let schema = Sql::join("", table.name.schema.iter().map(|schema| sql!("{schema}.", schema = Sql::name(schema))));
    let name = Sql::name(&table.name.name);
    let template = technology.facts.get(fact::CREATE_INDEX).unwrap_or("create index {index} on {table} ({columns})");
    let arguments: [(&str, &dyn ToSql); 5] =
        [("index", &index), ("table", table), ("schema", &schema), ("name", &name), ("columns", &columns)];
    Some(Sql::fill(template, &arguments))
}

fn index_on(technology: &Technology, columns: &[&Column]) -> Option<Sql> {
    let part = |column: &&Column| {
        let may_be_long = match column.ty {
            Type::Text { length } => length.is_none_or(|length| length > fact::LONGEST_INDEXED),
            Type::Binary => !column.facts.get(fact::column::NATIVE_TYPE).is_some_and(|native| native.contains('(')),
            other => matches!(other, Type::Json | Type::Other | Type::Any),
        };
        let prefix = technology.facts.sql(fact::INDEX_PREFIX, &[("column", column)]);
        prefix.filter(|_| may_be_long).unwrap_or(column.to_sql())
    };
    let parts: Vec<Sql> = columns.iter().take(MOST_INDEXED).map(part).collect();
    (!parts.is_empty() && !technology.facts.has(fact::NO_CONSTRAINTS)).then(|| parts.to_sql())
}

/// What stands between the brackets of a CREATE TABLE.
fn definition(technology: &Technology, table: &Table) -> Sql {
    let column = |column: &Column| {
        let is_constrained =
            table.constraints.iter().any(|constraint| constraint.rule.columns().contains(&column.name));
        let is_plain_text = column.ty == Type::TEXT && !column.facts.has(fact::column::NATIVE_TYPE);
        let special = technology.facts.sql(fact::INDEXED_TEXT_TYPE, &[]).filter(|_| is_constrained && is_plain_text);
        let mut definition = sql!("{column} {ty}", column, ty = special.unwrap_or_else(|| technology.type_of(column)));
        definition.extend(column.default.iter().flat_map(|default| sql!(" default ({default})", default)));
        definition.extend((!column.nullable).then(|| sql!(" not null")).into_iter().flatten());
        definition
    };
    let declared = table.constraints.iter().filter(|_| !technology.facts.has(fact::NO_CONSTRAINTS));
    let constraints = declared.map(|rule| constraint(technology, rule));
    let joined = table.columns_with(fact::column::JOINED).into_iter().map(|column| vec![column]);
    let indexes = joined.chain([table.columns_with(fact::column::INDEXED)]).filter_map(|columns| {
        technology.facts.sql(fact::INLINE_INDEX, &[("columns", &index_on(technology, &columns)?)])
    });
    Sql::join(", ", table.columns.iter().map(column).chain(constraints).chain(indexes))
}

fn constraint(technology: &Technology, constraint: &Constraint) -> Sql {
    let list = |names: &[String]| sql!(" ({names})", names = Sql::join(", ", names.iter().map(Sql::name)));
    let rule = match &constraint.rule {
        Rule::PrimaryKey(columns) => sql!("primary key{columns}", columns = list(columns)),
        Rule::Unique(columns) => sql!("unique{columns}", columns = list(columns)),
        Rule::Check(condition) => sql!("check ({condition})", condition),
        Rule::References(reference) => sql!(
            "foreign key{columns} references {parent}{parent_columns}",
            columns = list(&reference.columns),
            parent = match technology.facts.has(fact::UNQUALIFIED_REFERENCES) {
                true => Sql::name(&reference.other_table.name),
                false => reference.other_table.to_sql(),
            },
            parent_columns =
                if reference.other_columns.is_empty() { Sql::default() } else { list(&reference.other_columns) },
        ),
    };
    constraint.name.as_ref().map_or(rule.clone(), |name| sql!("constraint {name} {rule}", name = Sql::name(name), rule))
}
