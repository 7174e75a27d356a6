//! `OdiCheckReport`: the rows that flow control and audits have set aside.

use std::fmt::Write;

use eltra_plugin::prelude::{Sql, Table, sql};
use eltra_plugin::sql::Technology;
use eltra_plugin::tool::{Host, Outcome};
use eltra_plugin::{Attributes, attributes};

/// Of each table. The report is for a person, and counts the rest.
const LISTED: u64 = 1000;

pub(crate) fn run(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let session = host.call("sessions.describe", attributes!["since" => arguments.text("SINCE")])?;
    // Another project's sessions may have the same numbers, so the time counts too.
    let mut wanted = sql!("odi_check_date >= #TIME");
    if arguments.text("SINCE").is_none() {
        wanted =
            sql!("{wanted} and odi_sess_no in ({ids})", wanted, ids = Sql::code(session.names("family").join(", ")));
    }
    let named = arguments.text("SCHEMA").map(|list| list.split(',').map(|name| name.trim().to_owned()).collect());
    let (mut text, mut total) = (String::new(), 0);
    for schema in &named.unwrap_or_else(|| session.names("targets").to_vec()) {
        let query = attributes!["schema" => Some(schema.as_str()), "mask" => Some("e$_*"), "work" => Some(true)];
        for table in host.call("sql.tables", query)?.tables("table") {
            total += list(host, (schema, table), (&wanted, session.text("since")), &mut text)?;
        }
    }
    host.call(
        "files.write",
        attributes!["path" => arguments.text("FILE"), "text" => Some(format!("Rejects: {total}\n{text}"))],
    )?;
    Ok(attributes!["rows" => Some(total)])
}

/// Gives how many there are.
fn list(
    host: &dyn Host,
    (schema, table): (&str, &Table),
    (wanted, since): (&Sql, Option<&str>),
    text: &mut String,
) -> Outcome<u64> {
    let query = sql!("select * from {table} where {wanted} order by odi_check_date, odi_row_id", table, wanted);
    let query = query.render(&Technology::default()).map_err(|error| error.to_string())?;
    let answer = host.call(
        "sql.rows",
        attributes!["schema" => Some(schema), "query" => Some(query), "time" => since, "most" => Some(LISTED)],
    )?;
    let (columns, count) = (answer.names("columns"), answer.count("count").unwrap_or(0));
    if count > 0 {
        let cut = if count > LISTED { format!(", of which the first {LISTED} follow") } else { String::new() };
        _ = writeln!(text, "\n{schema}.{}: {count}{cut}", table.name.name);
    }
    for row in answer.lists("row") {
        let fields = || columns.iter().map(|name| name.to_lowercase()).zip(row);
        let field = |wanted: &str| fields().find(|(name, _)| name == wanted).map_or("", |(_, value)| value);
        let own = fields().filter(|(name, _)| !name.starts_with("odi_") && !name.starts_with("eltra_")).map(
            |(name, value)| if value == "NULL" { format!("{name} = NULL") } else { format!("{name} = {value:?}") },
        );
        let (origin, why) = (field("odi_origin"), field("odi_err_mess").escape_debug());
        _ = writeln!(text, "  in {origin}: {why}: {}", own.collect::<Vec<_>>().join(", "));
    }
    Ok(count)
}
