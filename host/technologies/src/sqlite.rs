//! What SQLite can do, and how it spells it.

use eltra_sql::{Technology, fact};

const EXACT: &str = "eltra_exact({value}, {portable}, {column})";
const BINARY: &str = "{value} collate binary";
pub const REFUSE_NULL: &str = "eltra_present({value}, {column})";

const DEFINITIONS: &str = "select sql from sqlite_schema where sql is not null \
    and name not like 'sqlite^_%' escape '^' order by rowid";

const CREATE_TRIGGER: &str =
    "create trigger {schema}.{trigger} {moment} on {name} when {condition}\nbegin {statement}; end";
/// The triggers know only the unique keys that there were.
const TRIGGER_STATE: &str = "select (select count(*) from sqlite_schema where tbl_name = {name} and name in ({triggers})) \
    || ' ' || (select count(*) from pragma_index_list({name}) where \"unique\") as state";

pub fn technology() -> Technology {
    let facts = [
        (fact::NAME, "SQLite"),
        (fact::SYNTAX, "sqlite"),
        (fact::ATOMICITY, "transaction"),
        (fact::TRANSACTIONAL_DDL, ""),
        (fact::ONE_WRITER, ""),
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
        (fact::NUMBERED_TYPE, "integer primary key autoincrement"),
        (fact::ROW_NUMBER_TYPE, "integer primary key"),
        (fact::EXACT_TEXT_EQUALITY, ""),
        ("comparable.text", BINARY),
        ("comparable.varchar", BINARY),
        ("comparable.other", BINARY),
        ("comparable.any", BINARY),
        (fact::SAME, "{a} is {b}"),
        (fact::CREATE_INDEX, "create index {schema}{index} on {name} ({columns})"),
        (fact::JOINT_COLUMNS_STAY, ""),
        (fact::UNQUALIFIED_REFERENCES, ""),
        (fact::DEFAULT_SCHEMA, "main"),
        (fact::TEMPORARY_SCHEMA, "temp"),
        (fact::DEFINITIONS, DEFINITIONS),
        (fact::CREATE_TEMPORARY, "create temporary table {table} ({definition})"),
        ("create-trigger.1", CREATE_TRIGGER),
        (fact::DROP_TRIGGER, "drop trigger if exists {schema}.{trigger}"),
        (fact::TRIGGER_STATE, TRIGGER_STATE),
        (fact::SILENT_REPLACE, ""),
        (fact::ANALYZE, "analyze {table}"),
        (fact::DEFER_REFERENCES, "pragma defer_foreign_keys = on"),
    ];
    Technology { facts: facts.into_iter().collect() }
}
