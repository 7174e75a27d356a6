//! What PostgreSQL can do, and how it spells it.

use eltra_sql::{Facts, Technology, fact};

/// By a type's keyword: the condition under which a cast to it changes nothing.
const UNCHANGED: [(&str, &str); 5] = [
    ("", "cast({value} as {type}) = {value}"),
    ("real", SAME_DIGITS),
    ("double", SAME_DIGITS),
    (
        "varchar",
        "char_length(cast({value} as text)) <= {limits} and rtrim(cast({value} as {type})) = rtrim(cast({value} as text))",
    ),
    ("other", "cast(cast({value} as {type}) as text) = cast({value} as text)"),
];
/// Through text, since a cast from a float to `numeric` keeps only 15 digits.
const SAME_DIGITS: &str =
    "cast(cast(cast({value} as {type}) as text) as numeric) = cast(cast({value} as text) as numeric)";
/// SQL has no way to raise an error, but a cast that cannot succeed does, and shows its text.
const REFUSE: &str = "cast('eltra refuses ' || {column} || ': ' || cast({value} as text) as boolean)";
pub(crate) const REFUSAL: &str = "\"eltra refuses ";

/// The server would also read `today` and `01/02/03`, drop an offset, and round a seventh digit.
const DAY: &str = r"-?infinity|\d{4,}-\d\d-\d\d";
const CLOCK: &str = r"\d\d?:\d\d(:[0-5]\d(\.\d{1,6}0*)?)?( ?[ap]m)?";
const UTC: &str = "z|utc|[+-]00(:?00)?";
const ZONE: &str = r"z|utc|[+-]\d\d(:?\d\d)?";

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
    let cast_if = |condition: &str| {
        format!(
            "case when {{value}} is null or {condition} then cast({{value}} as {{type}}) when {REFUSE} then null end"
        )
    };
    for (keyword, unchanged) in UNCHANGED {
        facts.set(&[fact::EXACT, keyword].concat(), cast_if(unchanged));
    }
    let moment = |zone| format!("({DAY})([ t]{CLOCK} ?({zone})?)?( bc)?");
    let spellings = [
        ("date", moment(UTC)),
        ("timestamp", moment(UTC)),
        ("timestamptz", moment(ZONE)),
        ("time", CLOCK.into()),
        ("binary", r"\\x[0-9a-f]*".into()),
    ];
    for (keyword, spelling) in spellings {
        facts.set(&[fact::READ_TEXT, keyword].concat(), cast_if(&format!("{{value}} ~* '^ *{spelling} *$'")));
    }
    Technology { facts }
}
