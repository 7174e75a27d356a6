//! What DuckDB can do, and how it spells it.

use eltra_sql::{Facts, Technology, Type, fact};

use crate::{REFUSAL, plain};

/// Each connection has its own.
pub const ROW_SEQUENCE: &str = "create temporary sequence eltra_row";
/// What stands in for a decimal with no limits. It leaves room for a product.
pub const NUMERIC: Type = Type::Decimal { precision: 38, scale: 10 };

/// Back in the value's own type, since a comparison of two types may itself round.
const UNCHANGED: &str = "cast_to_type(cast({value} as {type}), {value}) = {value}";
const SAME_DIGITS: &str = "cast_to_type(cast(cast({value} as {type}) as varchar), {value}) = {value}";
/// It writes a space after each comma of a list.
const SAME_TEXT: &str =
    "replace(cast(cast({value} as {type}) as varchar), ', ', ',') = replace(cast({value} as varchar), ', ', ',')";
/// Text has no limit here, whatever its declaration says.
const ANY_TEXT: &str = "true";

/// That leaves any collation behind.
const AS_BYTES: &str = "decode(encode({value}))";

/// Each after those that it may refer to.
const DEFINITIONS: &str = "select rtrim(sql, ';') as sql from (\
    select 1 as turn, oid, 'create schema if not exists \"' || replace(schema_name, '\"', '\"\"') || '\"' as sql, database_name from duckdb_schemas() \
    union all select 2, sequence_oid, sql, database_name from duckdb_sequences() \
    union all select 3, table_oid, sql, database_name from duckdb_tables() \
    union all select 4, index_oid, sql, database_name from duckdb_indexes() \
    union all select 5, view_oid, sql, database_name from duckdb_views() where not internal\
    ) where database_name = current_database() order by turn, oid";

pub fn technology() -> Technology {
    let facts = [
        (fact::NAME, "DuckDB"),
        (fact::SYNTAX, "duckdb"),
        (fact::ATOMICITY, "transaction"),
        (fact::TRANSACTIONAL_DDL, ""),
        (fact::ONE_WRITER, ""),
        (fact::NO_SAVEPOINTS, ""),
        (fact::CHECKS_WRITES_WHOLE, ""),
        ("type.numeric", &NUMERIC.to_string()),
        ("type.binary", "blob"),
        ("type.time", "time"),
        ("type.timestamp", "timestamp"),
        ("type.timestamptz", "timestamptz"),
        ("type.json", "json"),
        ("type.other", "text"),
        ("type.any", "text"),
        ("exact.boolean", "cast(cast({value} as varchar) as boolean)"),
        (fact::CAST_TEXT, "cast({value} as {type})"),
        ("read-text.real", "cast({value} as double)"),
        ("read-text.double", "cast({value} as double)"),
        ("comparable.other", "cast({value} as varchar)"),
        ("comparable.text", AS_BYTES),
        ("comparable.varchar", AS_BYTES),
        (fact::EXACT_TEXT_EQUALITY, ""),
        (fact::ROW_NUMBER_TYPE, "bigint default nextval('eltra_row')"),
        (fact::DEFAULT_SCHEMA, "main"),
        (fact::TEMPORARY_SCHEMA, "temp"),
        (fact::JOINT_COLUMNS_STAY, ""),
        (fact::NEXT_VALUE, "nextval({text})"),
        (fact::CHANGE_TYPE, "alter table {table} alter column {column} type {type}"),
        (fact::DEFINITIONS, DEFINITIONS),
        (fact::CREATE_TEMPORARY, "create temporary table {table} ({definition})"),
        (fact::CREATE_TEMPORARY_AS, "create temporary table {table} ({columns}) as\n{query}"),
        // It is always ready for them.
        (fact::PREPARE_HASH_JOINS, "select 1"),
    ];
    let mut facts: Facts = facts.into_iter().collect();
    let cast_if = |condition: &str| {
        let refuse = format!("error('{REFUSAL}' || {{column}} || ': ' || cast({{value}} as varchar))");
        format!("case when {{value}} is null or {condition} then cast({{value}} as {{type}}) else {refuse} end")
    };
    let exact = [
        ("", UNCHANGED),
        ("real", SAME_DIGITS),
        ("double", SAME_DIGITS),
        ("other", SAME_TEXT),
        ("varchar", ANY_TEXT),
        ("text", ANY_TEXT),
    ];
    for (keyword, unchanged) in exact {
        facts.set(&[fact::EXACT, keyword].concat(), cast_if(unchanged));
    }
    facts.set("widen.numeric", cast_if(UNCHANGED));
    for (keyword, spelling) in plain::spellings() {
        let is_plain = format!("regexp_full_match({{value}}, ' *{spelling} *', 'i')");
        facts.set(&[fact::READ_TEXT, keyword].concat(), cast_if(&is_plain));
    }
    Technology { facts }
}
