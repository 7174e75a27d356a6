use eltra_plugin::tool::{Host, Kind, Outcome, Tool};
use eltra_plugin::{Attributes, attributes, export_tools};

fn tool() -> Tool {
    Tool::new("PluginName").required(Kind::Text, &["SCHEMA"]).required(Kind::Code, &["QUERY"]).body("QUERY")
}

fn run(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let question = attributes!["schema" => arguments.text("SCHEMA"), "query" => arguments.text("QUERY")];
    match host.call("sql.rows", question)?.count("count") {
        Some(0) | None => Err("the query gives no row".into()),
        rows => Ok(attributes!["rows" => rows]),
    }
}

export_tools![(tool(), run)];
