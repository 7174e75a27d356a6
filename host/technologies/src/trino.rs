//! What Trino can do with Iceberg's tables, and how it spells it.

use eltra_sql::{Facts, Technology, fact};

use crate::{REFUSAL, plain};

/// Trino has no private tables. The connector puts one of its own in place of each name in this schema.
pub const PRIVATE_SCHEMA: &str = "eltra$private";

const CAST: &str = "cast({value} as {type})";
const UNCHANGED: &str = "cast({value} as {type}) = {value}";
/// A comparison with a float would itself round.
const SAME_DIGITS: &str = "cast(cast({value} as {type}) as decimal(38,10)) = {value}";
/// A plain cast would keep the wall clock of the value's own zone.
const IN_UTC: &str = "cast(at_timezone(cast({value} as timestamp(12) with time zone), 'UTC') as {type})";
/// A cast knows neither the `T` nor the `Z` of ISO 8601.
const MOMENT: &str = "regexp_replace(replace(upper(trim({value})), 'T', ' '), 'Z$', ' UTC')";

/// IS NOT DISTINCT FROM cannot be hashed, so the join goes by the values' texts. The planner keeps only one branch.
fn same_key(text: &str) -> String {
    let [a, b] = ["{a}", "{b}"].map(|value| format!("coalesce({}, '')", text.replace("{value}", value)));
    format!("case when {{nulls}} then {a} = {b} and {{a}} is not distinct from {{b}} else {{a}} = {{b}} end")
}

/// Its DELETE and UPDATE take no alias.
fn for_each_row(action: &str) -> String {
    format!("merge into {{table}} t using (values 1) eltra_one on true\nwhen matched and ({{condition}}) then {action}")
}

fn only_if(condition: &str, result: &str) -> String {
    let refuse = format!("fail('{REFUSAL}' || {{column}} || ': ' || format('%s', {{value}}))");
    format!("case when {{value}} is null or {condition} then {result} else {refuse} end")
}

pub fn technology(default_schema: &str) -> Technology {
    let facts = [
        (fact::NAME, "Trino"),
        (fact::SYNTAX, "generic"),
        (fact::ATOMICITY, "statement"),
        (fact::UNQUOTED_CASE, "lower"),
        (fact::QUOTES_KEEP_NO_CASE, ""),
        // Iceberg's `t$files` is a table about `t`.
        (fact::DOLLAR, "_"),
        (fact::NO_CONSTRAINTS, ""),
        (fact::DEFAULT_SCHEMA, default_schema),
        ("type.smallint", "integer"),
        ("type.numeric", "decimal(38,10)"),
        ("type.varchar", "varchar"),
        ("type.text", "varchar"),
        ("type.json", "varchar"),
        ("type.other", "varchar"),
        ("type.any", "varchar"),
        ("type.binary", "varbinary"),
        ("type.time", "time(6)"),
        ("type.timestamp", "timestamp(6)"),
        ("type.timestamptz", "timestamp(6) with time zone"),
        (fact::ROW_NUMBER_TYPE, "bigint"),
        (fact::ROW_NUMBER_VALUE, "(select coalesce(max({column}), 0) from {table}) + row_number() over ()"),
        (fact::CAST, CAST),
        (fact::CAST_TEXT, CAST),
        (fact::EXACT, &only_if(UNCHANGED, CAST)),
        ("exact.real", &only_if(SAME_DIGITS, CAST)),
        ("exact.double", &only_if(SAME_DIGITS, CAST)),
        ("exact.varchar", &only_if("length(cast({value} as varchar)) <= {limits}", CAST)),
        ("exact.boolean", "cast(cast({value} as varchar) as boolean)"),
        ("exact.other", CAST),
        ("widen.text", CAST),
        ("widen.numeric", &only_if(UNCHANGED, CAST)),
        ("widen.timestamp", &only_if(&format!("{IN_UTC} = {{value}}"), IN_UTC)),
        ("widen.timestamptz", &only_if(UNCHANGED, CAST)),
        ("read-text.real", "cast({value} as double)"),
        ("read-text.double", "cast({value} as double)"),
        (fact::EXACT_TEXT_EQUALITY, ""),
        (fact::SAME_KEY, &same_key("cast(cast({value} as {type}) as varchar)")),
        // Adding makes one zero of the two.
        ("same-key.double", &same_key("cast({value} + 0e0 as varchar)")),
        ("same-key.real", &same_key("cast({value} + 0e0 as varchar)")),
        ("same-key.binary", &same_key("to_hex({value})")),
        ("same-key.timestamptz", &same_key("cast(to_unixtime({value}) as varchar)")),
        (fact::DELETE, &for_each_row("delete")),
        (fact::UPDATE, &for_each_row("update set {assignments}")),
        (
            fact::UPDATE_FROM,
            "merge into {table} t using {source} s on {condition}\nwhen matched then update set {assignments}",
        ),
        (fact::UPDATES_ONCE, ""),
        (fact::FAIL, "cast(fail({message}) as boolean)"),
        (fact::CHANGE_TYPE, "alter table {table} alter column {column} set data type {type}"),
        (fact::CREATE_SCHEMA, "create schema {schema}"),
        (fact::DROP_SCHEMA, "drop schema {schema} cascade"),
        (fact::CREATE_LIKE, "create table {table} (like {other})"),
        (fact::TEMPORARY_SCHEMA, PRIVATE_SCHEMA),
        (fact::CREATE_TEMPORARY, "create table {table} ({definition})"),
    ];
    let mut facts: Facts = facts.into_iter().collect();
    for (keyword, spelling) in plain::spellings() {
        let text = if keyword.starts_with("timestamp") || keyword == "date" { MOMENT } else { "trim({value})" };
        let is_plain = format!("regexp_like({{value}}, '(?i)^ *{spelling} *$')");
        facts.set(&[fact::READ_TEXT, keyword].concat(), only_if(&is_plain, &format!("cast({text} as {{type}})")));
    }
    Technology { facts }
}
