//! The tools that wait: for a time, for files, for rows, or for changes.

use eltra_plugin::sql::Technology;
use eltra_plugin::tool::{Host, Outcome};
use eltra_plugin::{Attributes, attributes, prelude::sql};

use crate::files::Found;

pub(crate) fn sleep(host: &dyn Host, arguments: &Attributes) -> Outcome {
    host.call("time.sleep", attributes!["milliseconds" => arguments.count("DELAY")]).map(|_| Attributes::default())
}

/// Gives what the last look found, and whether that was enough.
fn poll<T>(host: &dyn Host, arguments: &Attributes, look: impl Fn() -> Outcome<(T, bool)>) -> Outcome<(T, bool)> {
    let (timeout, mut elapsed) = (arguments.count("TIMEOUT").filter(|timeout| *timeout > 0).unwrap_or(u64::MAX), 0);
    loop {
        let (found, is_enough) = look()?;
        if is_enough || elapsed >= timeout {
            return Ok((found, is_enough));
        }
        let pause = arguments.count("POLLINT").unwrap_or(1000).clamp(1, timeout - elapsed);
        elapsed =
            host.call("time.sleep", attributes!["milliseconds" => Some(pause)])?.count("elapsed").unwrap_or(timeout);
    }
}

pub(crate) fn for_files(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let act: fn(&Found<'_>) -> Outcome = match arguments.text("ACTION").unwrap_or("NONE").to_uppercase().as_str() {
        "NONE" => |found| Ok(attributes!["rows" => Some(found.names.len() as u64)]),
        "DELETE" => |found| found.delete(),
        "COPY" => |found| found.copy("files.copy"),
        "MOVE" => |found| found.copy("files.move"),
        "APPEND" => |found| found.gather("files.join"),
        "ZIP" => |found| found.gather("files.zip"),
        _ => return Err("-ACTION must be NONE, DELETE, COPY, MOVE, APPEND or ZIP".into()),
    };
    let [folder, mask] = ["DIR", "PATTERN"].map(|name| arguments.text(name).unwrap_or_default());
    let wanted = arguments.count("FILECOUNT").unwrap_or(0).max(1);
    let look = || {
        let found = Found::matching(host, arguments, (folder, mask))?;
        let is_enough = found.names.len() as u64 >= wanted;
        Ok((found, is_enough))
    };
    let (found, is_enough) = poll(host, arguments, look)?;
    let shortfall = format!("the time is up, and {} of {wanted} files match `{mask}` in {folder}", found.names.len());
    match is_enough {
        true => act(&found),
        // To act on a part of a batch would pass for the whole.
        false if arguments.is_on("NOFILE_ERROR") || !found.names.is_empty() => Err(shortfall),
        false => Ok(attributes!["rows" => Some(0), "remark" => Some(shortfall)]),
    }
}

pub(crate) fn for_rows(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let (schema, mut queries) = (arguments.text("LSCHEMA"), Vec::new());
    for mask in arguments.text("TABLE_NAME").unwrap_or_default().split(',').map(str::trim) {
        let found = host.call("sql.tables", attributes!["schema" => schema, "mask" => Some(mask.replace('%', "*"))])?;
        found.table("table").ok_or_else(|| format!("no table matches `{mask}`"))?;
        for table in found.tables("table") {
            let count = sql!("select count(*) from {table}", table).render(&Technology::default());
            let filter = arguments.text("SQL_FILTER").unwrap_or("1 = 1");
            queries.push(format!("{} where ({filter}\n)", count.map_err(|error| error.to_string())?));
        }
    }
    queries.sort();
    queries.dedup();
    let count = |query: &String| -> Outcome<u64> {
        let answer = host.call("sql.rows", attributes!["schema" => schema, "query" => Some(query.as_str())])?;
        Ok(answer.names("row").first().and_then(|count| count.parse().ok()).unwrap_or(0))
    };
    for_counts(host, arguments, || queries.iter().map(count).collect())
}

/// A set of ODI's is all the journals that the subscriber has in the schema.
pub(crate) fn for_changes(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let masks = arguments.text("TABLE_NAME").or(arguments.text("CDC_SET_NAME").and(Some("%")));
    let masks = masks.ok_or("it needs -TABLE_NAME or -CDC_SET_NAME")?.split(',');
    let masks: Vec<String> = masks.map(|mask| mask.trim().replace('%', "*")).collect();
    let (schema, subscriber) = (arguments.text("LSCHEMA"), arguments.text("SUBSCRIBER_NAME"));
    let asked = attributes!["schema" => schema, "masks" => Some(masks), "subscriber" => subscriber];
    for_counts(host, arguments, || {
        Ok(host.call("sql.changes", asked.clone())?.names("counts").iter().flat_map(|count| count.parse()).collect())
    })
}

/// `count` gives the rows of each table.
fn for_counts(host: &dyn Host, arguments: &Attributes, count: impl Fn() -> Outcome<Vec<u64>>) -> Outcome {
    let [in_all, in_one] = ["GLOBAL_ROWCOUNT", "UNIT_ROWCOUNT"].map(|name| arguments.count(name).unwrap_or(1));
    let look = || {
        let counts = count()?;
        let sum: u64 = counts.iter().sum();
        Ok((sum, sum >= in_all && counts.iter().any(|count| *count >= in_one)))
    };
    match poll(host, arguments, look)? {
        (rows, false) if rows == 0 || arguments.is_off("TIMEOUT_WITH_ROWS_OK") => {
            Err(format!("the time is up, with {rows} rows"))
        }
        (rows, _) => Ok(attributes!["rows" => Some(rows)]),
    }
}
