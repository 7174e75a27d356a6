//! `OdiSqlUnload`: describes a file as a model would, and has the host load it.

use eltra_plugin::prelude::{Column, Table, Type, fact};
use eltra_plugin::tool::{Host, Outcome};
use eltra_plugin::{Attributes, attributes};

use crate::files::from_hex;

pub(crate) fn run(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let query = match (arguments.text("QUERY"), arguments.text("QUERY_FILE")) {
        (Some(query), None) => query.to_owned(),
        (None, path @ Some(_)) => {
            host.call("files.read", attributes!["path" => path])?.text("text").unwrap_or_default().into()
        }
        _ => return Err("give the query once: below the command, as -QUERY, or in -QUERY_FILE".into()),
    };
    let source = attributes![
        "schema" => arguments.text("SCHEMA"),
        "url" => arguments.text("URL"),
        "password" => arguments.text("PASS"),
        "query" => Some(query),
    ];
    let separator = |name: &str, default: &str| match arguments.text(&format!("X{name}")) {
        Some(digits) => from_hex(digits).map(Some),
        None => Ok(Some(arguments.text(name).unwrap_or(default).to_owned())),
    };
    let (mut file, header) = (Table::default(), Some(u8::from(arguments.is_on("HEADER")).to_string()));
    let (lines, dates) = (("record_separator", separator("ROW_SEP", "\r\n")?), arguments.text("DATE_FORMAT"));
    let encoding = arguments.text("CHARSET_ENCODING").or(arguments.text("XML_CHARSET_ENCODING"));
    let (format, own) = match arguments.text("FILE_FORMAT").unwrap_or("VARIABLE").to_uppercase().as_str() {
        "VARIABLE" => ("delimited", vec![lines, ("header", header), ("delimiter", separator("FIELD_SEP", "\t")?)]),
        "FIXED" => ("fixed", vec![lines, ("header", header)]),
        "XML" => ("xml", Vec::new()),
        _ => return Err("-FILE_FORMAT must be VARIABLE, FIXED or XML".into()),
    };
    if format == "fixed" || dates.is_some() {
        let described = host.call("sql.describe", source.clone())?;
        let columns = described.table("table").map(|table| table.columns.as_slice()).unwrap_or_default();
        file.columns = columns
            .iter()
            .map(|column| field(column, dates, format == "fixed", arguments.is_on("HEADER")))
            .collect::<Outcome<_>>()?;
    }
    for (name, value) in
        own.into_iter().chain([("format", Some(format.into())), ("encoding", encoding.map(Into::into))])
    {
        value.into_iter().for_each(|value| file.facts.set(&[fact::OPTION, name].concat(), value));
    }
    host.call("sql.unload", source.with("path", arguments.text("FILE")).with("table", Some(file)))
}

fn field(result: &Column, dates: Option<&str>, is_fixed: bool, has_header: bool) -> Outcome<Column> {
    let mut column =
        Column::new(&result.name, if matches!(result.ty, Type::Other | Type::Any) { Type::TEXT } else { result.ty });
    let dates = dates.filter(|_| matches!(column.ty, Type::Date | Type::Timestamp { .. }));
    dates.into_iter().for_each(|pattern| column.facts.set(&[fact::OPTION, "format"].concat(), pattern));
    if is_fixed {
        let unbounded = || format!("the column `{}` has no length: cast it, as to varchar(40)", column.name);
        let width = dates.map(str::len).or(width(column.ty)).ok_or_else(unbounded)?;
        let name = if has_header { column.name.chars().count() } else { 0 };
        column.facts.set(&[fact::OPTION, "width"].concat(), width.max(name).to_string());
    }
    Ok(column)
}

/// Of the type's longest value, with its sign and its point.
fn width(ty: Type) -> Option<usize> {
    let spelt = ty.to_string();
    let (name, size) = spelt.split_once('(').unwrap_or((&spelt, ""));
    let size = size.split([',', ')']).next().and_then(|digits| digits.parse::<usize>().ok());
    match name {
        "boolean" => Some(5),
        "smallint" => Some(6),
        "integer" => Some(11),
        "bigint" => Some(20),
        "real" | "double" => Some(24),
        "date" => Some(10),
        "time" => Some(15),
        "timestamp" => Some(26),
        "timestamptz" => Some(32),
        "uuid" => Some(36),
        "decimal" => size.map(|digits| digits + 3),
        _ => size,
    }
}
