//! What SQLite can do, and how it spells it.

use eltra_sql::{Technology, fact};

const EXACT: &str = "eltra_exact({value}, {portable}, {column})";

pub(crate) fn technology() -> Technology {
    let facts = [
        (fact::NAME, "SQLite"),
        (fact::SYNTAX, "sqlite"),
        (fact::ATOMICITY, "transaction"),
        (fact::TRANSACTIONAL_DDL, ""),
        (fact::DECIMALS_ARE_DOUBLES, ""),
        (fact::LOOSE_TYPES, ""),
        ("type.binary", "blob"),
        // Under their own names these would get numeric affinity, which makes `1.0` into `1`.
        ("type.uuid", "text"),
        ("type.json", "text"),
        ("type.other", "text"),
        ("type.any", ""),
        ("literal.date", "{text}"),
        ("literal.timestamp", "{text}"),
        (fact::EXACT, EXACT),
        ("widen.text", EXACT),
        ("widen.timestamp", EXACT),
        ("widen.timestamptz", EXACT),
        (fact::REFUSE_NULL, "eltra_present({value}, {column})"),
        (fact::JOINT_COLUMNS_STAY, ""),
        (fact::UNQUALIFIED_REFERENCES, ""),
        (fact::TEMPORARY_SCHEMA, "temp"),
        (fact::CREATE_TEMPORARY, "create temporary table {table} ({definition})"),
        (fact::ANALYZE, "analyze {table}"),
        (fact::DEFER_REFERENCES, "pragma defer_foreign_keys = on"),
    ];
    Technology { facts: facts.into_iter().collect() }
}
