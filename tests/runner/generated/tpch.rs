//! The 22 queries of TPC-H, with their tables spread over files, MariaDB and PostgreSQL. Each must give the rows that
//! PostgreSQL itself gives with all the tables. The data and the queries come from the `tpchgen` crate.

use std::fmt::Display;

use tpchgen::csv::*;
use tpchgen::generators::*;
use tpchgen::q_and_a::queries::query;

const SCALE: f64 = 0.005;
const PLACES: [&str; 3] = ["files", "src", "dw"];
const TABLES: [&str; 8] = ["nation", "region", "part", "supplier", "partsupp", "customer", "orders", "lineitem"];

/// By query, chosen so that each gives rows at this scale.
const PARAMETERS: [&str; 22] = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "CHINA|UNITED STATES",
    "CHINA|ASIA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "CHINA|0.001",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#13|JUMBO PKG",
    "250",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "b|1994-01-01|CHINA",
    "CHINA",
    "13|31|23|29|30|18|17",
];

pub(super) fn case() -> String {
    let tables = [
        table("nation", NationCsv::header(), NationGenerator::new(SCALE, 1, 1)),
        table("region", RegionCsv::header(), RegionGenerator::new(SCALE, 1, 1)),
        table("part", PartCsv::header(), PartGenerator::new(SCALE, 1, 1)),
        table("supplier", SupplierCsv::header(), SupplierGenerator::new(SCALE, 1, 1)),
        table("partsupp", PartSuppCsv::header(), PartSuppGenerator::new(SCALE, 1, 1)),
        table("customer", CustomerCsv::header(), CustomerGenerator::new(SCALE, 1, 1)),
        table("orders", OrderCsv::header(), OrderGenerator::new(SCALE, 1, 1)),
        table("lineitem", LineItemCsv::header(), LineItemGenerator::new(SCALE, 1, 1)),
    ];
    let (mut files, mut steps) = (tables.concat(), String::new());
    for number in 1..=PARAMETERS.len() {
        let (plain, spread) = (select(number, |_| ""), select(number, |table| PLACES[(table + number) % PLACES.len()]));
        files += &format!("=== mappings/q{number}.sql\n/*\ntarget = 'dw.q{number}'\n*/\n{spread}\n");
        files += &format!("=== r{number}.sql\ncreate table r{number} as {plain}\n");
        steps += &format!("$ compare {number}\ndone\nt|0\n");
    }
    format!(
        "on: mysql>postgres\n{files}\
$ cat sql/*.sql | src -; cat sql/*.sql | dw -; dw 'create index on lineitem (l_partkey); create index on lineitem (l_orderkey); analyze'
$ compare() {{
>   load q$1 | sed 's/ inserts=.*//'; dw - < r$1.sql
>   dw \"select (select count(*) > 0 from r$1 r where not r is null),
>       (select count(*) from ((table q$1 except all table r$1) union all (table r$1 except all table q$1)) differences)\"
> }}
{steps}"
    )
}

/// The table as a file to sniff, and as SQL that both servers read.
fn table(name: &str, header: &str, rows: impl IntoIterator<Item = impl Display>) -> String {
    let ty = |column: &str| match column.split_once('_').map_or(column, |(_, word)| word) {
        word if word.ends_with("key") || ["size", "availqty", "linenumber", "shippriority"].contains(&word) => {
            "integer"
        }
        word if word.ends_with("price") || ["acctbal", "supplycost", "quantity", "discount", "tax"].contains(&word) => {
            "decimal(15,2)"
        }
        word if word.ends_with("date") => "date",
        _ => "varchar(200)",
    };
    let columns: Vec<String> = header.split(',').map(|column| format!("{column} {}", ty(column))).collect();
    let rows: Vec<String> = rows.into_iter().map(|row| row.to_string().trim_end_matches('|').into()).collect();
    let values: Vec<String> = rows.iter().map(|row| format!("('{}')", row.replace('|', "','"))).collect();
    let sql = format!("create table {name} ({}); insert into {name} values {};", columns.join(", "), values.join(","));
    format!("=== data/{name}.csv\n{}\n{}\n=== sql/{name}.sql\n{sql}\n", header.replace(',', "|"), rows.join("\n"))
}

/// The query as one SELECT for PostgreSQL, with each table in the logical schema that `place` gives for its position.
fn select(number: usize, place: impl Fn(usize) -> &'static str) -> String {
    let mut text = query(number as i32).expect("there are 22").split_whitespace().collect::<Vec<_>>().join(" ");
    for (index, value) in PARAMETERS[number - 1].split('|').enumerate().collect::<Vec<_>>().into_iter().rev() {
        text = text.replace(&format!(":{}", index + 1), value);
    }
    text = text
        .replace("day (3)", "day")
        .replace("o_totalprice, sum(l_quantity)", "o_totalprice, sum(l_quantity) as quantity");
    if let Some(view) = text.strip_prefix("create view ") {
        text = format!("with {}", view.replacen(" as ", " as (", 1).replacen(';', ")", 1).replace(":s", ""));
    }
    let mut is_in_from = false;
    let words = text.split(';').next().unwrap_or_default().split(' ').map(|word| {
        is_in_from =
            word == "from" || (is_in_from && !["select", "where", "group", "order", "o_year,"].contains(&word));
        match TABLES.iter().position(|table| is_in_from && word.trim_end_matches(',') == *table).map(&place) {
            None | Some("") => word.to_owned(),
            Some(schema) => format!("{schema}.{word}"),
        }
    });
    words.collect::<Vec<_>>().join(" ")
}
