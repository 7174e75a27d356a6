//! What MySQL and MariaDB can do, and how they spell it.

use eltra_sql::{Column, Facts, Technology, Type, fact};

#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    MySql,
    MariaDb,
}

/// A reader may wait long for its writer. Rows are grouped and sorted by only so many bytes of a text.
pub const SETTINGS: &str = "set time_zone = '+00:00', net_write_timeout = 86400, net_read_timeout = 86400, \
    max_sort_length = 65536, sort_buffer_size = cast(greatest(@@sort_buffer_size, 33554432) as unsigned), \
    group_concat_max_len = cast(greatest(@@group_concat_max_len, 16777216) as unsigned), \
    sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO,\
    NO_ENGINE_SUBSTITUTION'";
/// Without these, MariaDB joins tables that have no index row by row, and ends a long recursion without an error.
/// At a lower level it would also read a whole table that does have an index.
pub const MARIADB_SETTINGS: &str = "set join_cache_level = 6, join_buffer_size = greatest(@@join_buffer_size, 134217728), \
    join_buffer_space_limit = greatest(@@join_buffer_space_limit, 536870912), max_recursive_iterations = 4294967295";

/// SQL has no way to raise an error, but an overflow does. It depends on the row, so that it is not worked out early.
const REFUSE: &str = "when exp(1000 + coalesce(length({value}), 0)) then null";
const WHOLE: &str = "{value} = round({value})";
const SAME_MOMENT: &str = "cast({value} as datetime({precision})) = {value}";

/// By a type's keyword: the condition under which storing a value changes nothing. Strict mode sees to its range.
const UNCHANGED: [(&str, &str); 13] = [
    ("boolean", "{value} in (0, 1)"),
    ("smallint", WHOLE),
    ("integer", WHOLE),
    ("bigint", WHOLE),
    ("decimal", "cast({value} as decimal{limits}) = {value}"),
    ("numeric", "cast({value} as decimal(65,30)) = {value}"),
    ("real", "cast(cast(cast({value} as float) as char) as decimal(65,30)) = {value}"),
    ("double", "cast(cast(cast({value} as double) as char) as decimal(65,30)) = {value}"),
    ("varchar", "char_length({value}) <= {limits}"),
    ("date", "cast({value} as date) = {value}"),
    ("time", "cast({value} as time({precision})) = {value}"),
    ("timestamp", SAME_MOMENT),
    ("timestamptz", SAME_MOMENT),
];

/// The server's own spelling has six digits.
const SPELL_REAL: &str = "case when cast(cast({value} as char) as float) = {value} then cast({value} as char) \
    else cast(cast({value} as double) as char) end";

const NUMBER: &str = "[-+]?([0-9]{1,35}[.]?|[0-9]{0,35}[.][0-9]{1,30}0*)";
const CLOCK: &str = "[0-9]{1,2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,6}0*)?)?";
const READ_BOOLEAN: &str = "case when {value} is null then null \
    when lower(trim({value})) in ('true', 't', 'yes', 'y', '1') then 1 \
    when lower(trim({value})) in ('false', 'f', 'no', 'n', '0') then 0";

const ENTANGLED: &str = "select table_name as name from information_schema.referential_constraints where constraint_schema = {schema} \
    union all select event_object_table from information_schema.triggers where event_object_schema = {schema} \
    union all select table_name from information_schema.views where table_schema = {schema}";

const CREATE_TRIGGER: &str =
    "create trigger {schema}.{trigger} {moment} on {table} for each row if {condition} then {statement}; end if";
/// TRUNCATE fires no trigger, but InnoDB gives the table, or its partition, a new id. It spells an odd letter of a name as `@` and
/// a code.
const TRIGGER_STATE: &str = "select concat_ws(' ', (select concat(count(*), ' ', max(created)) from information_schema.triggers \
        where event_object_schema = {schema} and event_object_table = {name} and trigger_name in ({triggers})), \
    (select sum(table_id) from information_schema.{tables} where name regexp concat('^', \
        regexp_replace({schema}, '[^A-Za-z0-9_]', '@..(..)?'), '@*/', \
        regexp_replace({name}, '[^A-Za-z0-9_]', '@..(..)?'), '@*(#|$)'))) as state";
const DELETE_LISTED: &str =
    "delete t from {list} as s straight_join {table} as t force index (primary) on t.{column} = s.{column}";

/// Gives `result` if the value is NULL or the condition holds, and else fails.
pub fn only_if(condition: &str, result: &str) -> String {
    format!("case when {{value}} is null or {condition} then {result} {REFUSE} end")
}

pub fn refuse_null() -> String {
    format!("case when {{value}} is not null then {{value}} {REFUSE} end")
}

/// `collation` is that of the `database`, which work tables take so that they join its tables.
pub fn technology(flavour: Flavour, database: &str, collation: &str) -> Technology {
    let (name, binary, tables) = match flavour {
        Flavour::MySql => ("MySQL", "utf8mb4_0900_bin", "innodb_tables"),
        Flavour::MariaDb => ("MariaDB", "utf8mb4_nopad_bin", "innodb_sys_tables"),
    };
    let unicode = if collation.starts_with("utf8mb4_") { "" } else { " character set utf8mb4" };
    let (long_text, comparable) =
        (format!("longtext{unicode}"), format!("convert({{value}} using utf8mb4) collate {binary}"));
    let facts = [
        (fact::NAME, name),
        (fact::SYNTAX, "mysql"),
        (fact::NEXT_VALUE, "nextval({sequence})"),
        (fact::ATOMICITY, "transaction"),
        (fact::QUOTE, "`"),
        (fact::NAME_LENGTH, "64"),
        (fact::BACKSLASH_ESCAPES, ""),
        ("type.numeric", "decimal(65,30)"),
        ("type.real", "float"),
        ("type.varchar", &format!("varchar{{limits}}{unicode}")),
        ("type.text", &long_text),
        ("type.json", &long_text),
        ("type.other", &long_text),
        ("type.any", &long_text),
        ("type.uuid", "char(36)"),
        ("type.binary", "longblob"),
        ("type.time", "time({precision})"),
        ("type.timestamp", "datetime({precision})"),
        // Its own TIMESTAMP ends in 2038.
        ("type.timestamptz", "datetime({precision})"),
        (fact::NUMBERED_TYPE, "bigint auto_increment primary key"),
        (fact::INDEXED_TEXT_TYPE, &format!("varchar(255){unicode}")),
        (fact::KEY_TEXT_TYPE, &format!("varchar{{limits}} character set utf8mb4 collate {binary}")),
        ("read-text.boolean", &format!("{READ_BOOLEAN} {REFUSE} end")),
        ("comparable.text", &comparable),
        ("comparable.varchar", &comparable),
        ("comparable.json", &comparable),
        (fact::SAME, "{a} <=> {b}"),
        (fact::KEY_HINT, "{a} <=> {b}"),
        (fact::DELETE, "delete t from {table} as t\nwhere {condition}"),
        (fact::UPDATE_FROM, "update {table} as t, {source} as s\nset {assignments}\nwhere {condition}"),
        (fact::ASSIGNED_COLUMN, "t.{column}"),
        (fact::CHANGE_TYPE, "alter table {table} modify {column} {type}"),
        (fact::SPELL_REAL, SPELL_REAL),
        (fact::DEFAULT_SCHEMA, database),
        (fact::TEMPORARY_SCHEMA, database),
        (fact::CREATE_SCHEMA, "create database {schema}"),
        (fact::DROP_SCHEMA, "drop database {schema}"),
        (fact::CREATE_LIKE, "create table {table} like {other}"),
        (fact::CREATE_TEMPORARY, "create temporary table {table} ({definition}) engine = InnoDB"),
        (fact::ENTANGLED, ENTANGLED),
        ("create-trigger.1", CREATE_TRIGGER),
        (fact::DROP_TRIGGER, "drop trigger if exists {schema}.{trigger}"),
        (fact::TRIGGER_STATE, &TRIGGER_STATE.replace("{tables}", tables)),
        (fact::DELETE_LISTED, DELETE_LISTED),
        // An AUTO_INCREMENT would have the table's writers wait for each other.
        (fact::LISTED_KEY_TYPE, "bigint unsigned default (uuid_short()) primary key"),
        (fact::LOG, "binlog"),
        (fact::INLINE_INDEX, "index ({columns})"),
        (fact::INDEX_PREFIX, &format!("{{column}}({})", fact::LONGEST_INDEXED)),
    ];
    let mut facts: Facts = facts.into_iter().collect();
    for (keyword, unchanged) in UNCHANGED {
        facts.set(&[fact::EXACT, keyword].concat(), only_if(unchanged, "{value}"));
    }
    let moment = format!("[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}([ T]{CLOCK}Z?)?");
    let numbers =
        ["smallint", "integer", "bigint", "decimal", "numeric", "real", "double"].map(|keyword| (keyword, NUMBER));
    let moments = ["date", "timestamp", "timestamptz"].map(|keyword| (keyword, moment.as_str()));
    for (keyword, spelling) in numbers.into_iter().chain(moments).chain([("time", CLOCK)]) {
        let read =
            only_if(&format!("{{value}} regexp '^ *{spelling} *$'"), "cast(trim(trailing 'Z' from {value}) as {type})");
        facts.set(&[fact::READ_TEXT, keyword].concat(), read);
    }
    Technology { facts }
}

/// Adds what only the declared type tells, above all of the types that bend a value without so much as a warning.
pub fn refine(column: &mut Column, native: &str) {
    let (keyword, rest) = native.split_once('(').unwrap_or((native, ""));
    let limits = rest.rsplit_once(')').map_or("", |(limits, _)| limits);
    column.facts.flag(fact::column::PADDED, keyword == "char");
    let unchanged = match (keyword, limits.split_once(',')) {
        ("uuid", _) => return column.ty = Type::Uuid,
        ("enum", _) => format!("cast(convert({{value}} using utf8mb4) as binary) in ({limits})"),
        ("set", _) => {
            let members =
                limits.split(',').map(|member| format!("if(find_in_set({member}, {{value}}), {member}, null)"));
            let in_order = members.collect::<Vec<_>>().join(", ");
            format!("cast(convert({{value}} using utf8mb4) as binary) = concat_ws(',', {in_order})")
        }
        ("binary", _) => format!("length({{value}}) = {limits}"),
        ("year", _) => "({value} = 0 or {value} >= 1901) and {value} = round({value})".into(),
        ("bit", _) => "{value} = round({value})".into(),
        ("float" | "double", Some((_, scale))) => format!("round({{value}}, {scale}) = {{value}}"),
        _ => return,
    };
    column
        .facts
        .set(fact::EXACT, only_if(&unchanged, if keyword == "bit" { "cast({value} as unsigned)" } else { "{value}" }));
}
