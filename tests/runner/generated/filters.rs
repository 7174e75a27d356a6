//! Random joins and conditions, which must give the same rows with push-down as without.

use fastrand::Rng;

use super::pick;

const SELECTS: usize = 14;

/// Each column's values, which are also what it is compared with.
const COLUMNS: [(&str, &str, &[&str]); 5] = [
    ("k", "integer", &["1", "2", "3"]),
    ("d", "decimal(5,2)", &["-1.5", "0", "1.25"]),
    ("t", "varchar(4)", &["'red'", "'RED'", "'red '", "'B1'", "'a1'"]),
    ("day", "date", &["'2026-01-01'", "'2026-01-02'"]),
    ("stamp", "timestamp", &["'2026-01-01 00:00:00'", "'2026-01-01 10:00:00'", "'2026-01-02 00:00:00'"]),
];

pub(super) fn case(rng: &mut Rng) -> String {
    let definition = COLUMNS.map(|(name, ty, _)| format!("{name} {ty}")).join(", ");
    let mut case = String::from("on: mysql>postgres mysql>sqlite postgres>sqlite postgres>mysql sqlite>postgres\n");
    for table in ["x", "y"] {
        let mut row = |id| {
            format!(
                "({id}, {})",
                COLUMNS.map(|(.., values)| if rng.u8(..5) == 0 { "null" } else { pick(rng, values) }).join(", ")
            )
        };
        let rows = (0..12).map(&mut row).collect::<Vec<_>>().join(", ");
        case +=
            &format!("$ src \"create table {table} (id integer, {definition}); insert into {table} values {rows}\"\n");
    }
    case += "$ dw 'create table pushed (a integer, b integer); create table plain (a integer, b integer)'
$ same() {
>   mapping pushed \"$1\"; mapping plain 'push_filters = false' \"$1\";
>   load pushed > /dev/null; eltra session show last >> plans; load plain | grep -v done
>   diff <(dw 'select * from pushed order by 1, 2') <(dw 'select * from plain order by 1, 2') &&
>   dw 'delete from pushed; delete from plain'
> }
";
    for _ in 0..SELECTS {
        let (join, right) = (pick(rng, &["join", "left join", "right join"]), pick(rng, &["x", "y", "y"]));
        let [on, filter] = [1, 2].map(|depth| condition(rng, depth));
        case += &format!(
            "$ same \"select a.id as a, b.id as b from src.x a {join} src.{right} b on a.k = b.k and {on} where {filter}\"\n"
        );
    }
    case + "$ grep -q ' s where ' plans\n"
}

fn condition(rng: &mut Rng, depth: u8) -> String {
    if depth > 0 && rng.u8(..3) > 0 {
        return format!(
            "({} {} {})",
            condition(rng, depth - 1),
            pick(rng, &["and", "and", "or"]),
            condition(rng, depth - 1)
        );
    }
    let (name, ty, values) = pick(rng, &COLUMNS);
    let values = if ty == "timestamp" && rng.bool() { COLUMNS[3].2 } else { values };
    let (column, one, other) = (format!("{}.{name}", pick(rng, &["a", "b"])), pick(rng, values), pick(rng, values));
    match rng.u8(..8) {
        0 => format!("{column} is {}null", pick(rng, &["", "not "])),
        1 => format!("{column} {}in ({one}, {other})", pick(rng, &["", "not "])),
        2 => format!("{column} between {one} and {other}"),
        3 => format!("{one} {} {column}", pick(rng, &["<", ">="])),
        _ => format!("{column} {} {one}", pick(rng, &["=", "<>", "<", "<=", ">", ">="])),
    }
}
