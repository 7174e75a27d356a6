//! What PostgreSQL can do, and how it spells it.

use eltra_sql::{Facts, Technology, fact};

/// By a type's keyword: the condition under which a cast to it changes nothing.
const UNCHANGED: [(&str, &str); 5] = [
    ("", "cast({value} as {type}) = {value}"),
    ("real", SAME_DIGITS),
    ("double", SAME_DIGITS),
    ("varchar", "char_length(cast({value} as text)) <= {limits}"),
    ("other", "cast(cast({value} as {type}) as text) = cast({value} as text)"),
];
/// Through text, since a cast from a float to `numeric` keeps only 15 digits.
const SAME_DIGITS: &str =
    "cast(cast(cast({value} as {type}) as text) as numeric) = cast(cast({value} as text) as numeric)";
/// SQL has no way to raise an error, but a cast that cannot succeed does, and shows its text.
const REFUSE: &str = "cast({column} || ' would change ' || cast({value} as text) as boolean)";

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
        ("exact.boolean", "cast(cast({value} as text) as boolean)"),
        (fact::CAST_FLOAT, "cast(cast({value} as text) as numeric)"),
        (fact::CAST_TEXT, "cast({value} as {type})"),
        (fact::TEMPORARY_SCHEMA, "pg_temp"),
        (fact::CREATE_TEMPORARY, "create temporary table {table} ({definition})"),
        (fact::ANALYZE, "analyze {table}"),
    ];
    let mut facts: Facts = facts.into_iter().collect();
    for (keyword, unchanged) in UNCHANGED {
        let exact = format!(
            "case when {{value}} is null or {unchanged} then cast({{value}} as {{type}}) when {REFUSE} then null end"
        );
        facts.set(&[fact::EXACT, keyword].concat(), exact);
    }
    Technology { facts }
}
