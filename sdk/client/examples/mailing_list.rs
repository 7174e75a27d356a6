//! Makes a mapping from a list of sources and set operators: `cargo run -p eltra-client --example mailing_list FOLDER`.

use eltra_client::SetOperator::{Intersect, Minus, Union};
use eltra_client::{Mapping, Plan, Project, Select, SetOperator, Table};

const TARGET_COLUMNS: [&str; 2] = ["email", "name"];

/// Each with how it joins those before it, and its columns as it has them.
const SOURCES: [(SetOperator, &str, &[&str]); 4] = [
    (Union, "customers", &["id", "name", "email"]),
    (Union, "leads", &["EMAIL", "NAME", "source"]),
    (Minus, "opted_out", &["name", "email"]),
    (Intersect, "verified", &["email", "name"]),
];

fn main() -> Result<(), eltra_client::Error> {
    let branch = |(operator, name, columns): (SetOperator, &str, &[&str])| {
        (operator, Select::from(Table::new("files", name)).by_name(&TARGET_COLUMNS, columns))
    };
    let [(_, first), others @ ..] = SOURCES.map(branch);
    let select = others.into_iter().fold(first, |all, (operator, next)| all.combine(operator, next));

    let target = Table::new("dw", "mailing");
    let mapping =
        Mapping::new(target.clone(), select).ikm("merge").option("key", vec!["email"]).option("delete_missing", true);
    Project::new()
        .server("landing", "file:data")
        .server("warehouse", "sqlite:warehouse.db")
        .context("dev", [("files", "landing"), ("dw", "warehouse")])
        .add("mailing", mapping)
        .add("nightly", Plan::new().target(&target))
        .write(std::env::args().nth(1).unwrap_or(".".into()).as_ref())
}
