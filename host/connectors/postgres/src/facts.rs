//! What PostgreSQL can do, and how it spells it.

use eltra_sql::{Technology, fact};

/// Through text, since a cast from a float to `numeric` keeps only 15 digits.
const SAME_DIGITS: &str =
    "cast(cast(cast({value} as {type}) as text) as numeric) = cast(cast({value} as text) as numeric)";

pub(crate) fn technology() -> Technology {
    let facts = [
        (fact::NAME, "PostgreSQL"),
        (fact::SYNTAX, "postgresql"),
        (fact::ATOMICITY, "transaction"),
        (fact::TRANSACTIONAL_DDL, ""),
        (fact::NAME_LENGTH, "63"),
        (fact::UNQUOTED_CASE, "lower"),
        ("type.double", "double precision"),
        ("type.binary", "bytea"),
        ("type.other", "text"),
        ("type.any", "text"),
        ("fits.", "cast({value} as {type}) = {value}"),
        ("fits.real", SAME_DIGITS),
        ("fits.double", SAME_DIGITS),
        ("fits.varchar", "char_length(cast({value} as text)) <= {limits}"),
        ("fits.other", "cast(cast({value} as {type}) as text) = cast({value} as text)"),
        (fact::REFUSE, "cast({column} || ' would change ' || coalesce(cast({value} as text), 'NULL') as boolean)"),
        (fact::CAST_FLOAT, "cast(cast({value} as text) as numeric)"),
        (fact::CAST_TEXT, "cast({value} as {type})"),
        (fact::TEMPORARY_SCHEMA, "pg_temp"),
        (fact::CREATE_TEMPORARY, "create temporary table {table} ({definition})"),
        (fact::ANALYZE, "analyze {table}"),
    ];
    Technology { facts: facts.into_iter().collect() }
}
