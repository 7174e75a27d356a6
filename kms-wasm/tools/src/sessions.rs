//! The tools that start, await and purge sessions, and that make and move scenarios.

use eltra_plugin::tool::{Host, Outcome};
use eltra_plugin::{Attributes, attributes};

pub(crate) fn start_scenario(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let waits = match arguments.count("SYNC_MODE") {
        None | Some(1) => true,
        Some(2) => false,
        Some(_) => return Err("-SYNC_MODE must be 1 to wait, or 2 not to".into()),
    };
    start(
        host,
        arguments,
        attributes!["name" => arguments.text("SCEN_NAME"), "version" => arguments.text("SCEN_VERSION"), "wait" => Some(waits)],
    )
}

pub(crate) fn start_plan(host: &dyn Host, arguments: &Attributes) -> Outcome {
    start(
        host,
        arguments,
        attributes!["name" => arguments.text("LOAD_PLAN_NAME"), "plan" => Some(true), "wait" => Some(arguments.is_on("SYNC"))],
    )
}

fn start(host: &dyn Host, arguments: &Attributes, request: Attributes) -> Outcome {
    let given = |key| arguments.text(key).filter(|text| !text.is_empty());
    let request = request
        .with("context", given("CONTEXT"))
        .with("title", given("SESSION_NAME"))
        .with("keywords", Some(words(arguments, "KEYWORDS")));
    let variables = arguments
        .0
        .iter()
        .filter_map(|(key, _)| Some(vec![key.split_once('.')?.1.to_owned(), arguments.text(key)?.into()]));
    host.call("sessions.start", variables.fold(request, |request, pair| request.with("variable", Some(pair))))
}

fn words(arguments: &Attributes, key: &str) -> Vec<String> {
    arguments
        .text(key)
        .into_iter()
        .flat_map(|list| list.split(','))
        .map(|word| word.trim().to_owned())
        .filter(|word| !word.is_empty())
        .collect()
}

/// Unlike ODI's, it fails by default if any child has.
pub(crate) fn wait(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let most = arguments.text("MAX_CHILD_ERROR").unwrap_or("1");
    let enough = if most.eq_ignore_ascii_case("ALL") {
        None
    } else {
        Some(most.parse::<u64>().map_err(|_| "-MAX_CHILD_ERROR must be ALL or a number")?)
    };
    let question = attributes![
        "parent" => arguments.count("PARENT_SESS_NO"),
        "name" => arguments.text("SESSION_NAME_FILTER"),
        "keywords" => Some(words(arguments, "SESSION_KEYWORDS")),
    ];
    let answer = host.call("sessions.wait", question)?;
    let (children, failures) = (answer.count("rows").unwrap_or(0), answer.names("failures"));
    let summary = format!("{} of {children} failed", failures.len());
    match enough.unwrap_or(children) {
        enough if enough > 0 && failures.len() as u64 >= enough => Err(format!("{summary}: {}", failures.join("; "))),
        _ => Ok(attributes!["rows" => Some(children), "remark" => Some(summary)]),
    }
}

/// A scenario never changes, so where ODI would replace one, this adds a version.
pub(crate) fn generate(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let only_existing = choice(arguments, "MODE", &[("REPLACE", false), ("CREATE", false), ("REGENERATE", true)])?;
    let packages = !arguments.is_off("GENERATE_PACK");
    let mappings = arguments.is_on("GENERATE_MAP") || arguments.is_on("GENERATE_POP");
    let kinds = [
        ("packages", packages),
        ("plans", packages),
        ("mappings", mappings),
        ("procedures", arguments.is_on("GENERATE_TRT")),
    ];
    let kinds: Vec<String> =
        kinds.into_iter().filter(|(_, is_wanted)| *is_wanted).map(|(kind, _)| kind.into()).collect();
    host.call(
        "sessions.generate",
        attributes!["kinds" => Some(kinds), "folder" => arguments.text("FOLDER"), "only-existing" => only_existing],
    )
}

pub(crate) fn export(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let [name, version, folder, file] =
        ["SCEN_NAME", "SCEN_VERSION", "EXPORT_DIR", "FILE_NAME"].map(|key| arguments.text(key));
    let overwrites = Some(arguments.is_on("FORCE_OVERWRITE"));
    host.call("sessions.export", attributes!["name" => name, "version" => version, "folder" => folder, "file" => file, "overwrite" => overwrites])
}

pub(crate) fn import(host: &dyn Host, arguments: &Attributes) -> Outcome {
    host.call("sessions.import", attributes!["path" => arguments.text("FILE_NAME")])
}

pub(crate) fn purge(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let kinds = [("SESSION", Some(false)), ("LOAD_PLAN_RUN", Some(true)), ("ALL", None)];
    let request = attributes![
        "plans" => choice(arguments, "PURGE_TYPE", &kinds)?.unwrap_or(Some(false)),
        "status" => choice(arguments, "SESSION_STATUS", &[("D", "done"), ("M", "warning"), ("E", "error")])?,
        "keep" => arguments.count("COUNT"),
        "since" => arguments.text("FROMDATE"),
        "before" => arguments.text("TODATE"),
        "context" => arguments.text("CONTEXT_CODE"),
        "name" => arguments.text("NAME"),
    ];
    host.call("sessions.purge", request)
}

fn choice<T: Copy>(arguments: &Attributes, key: &str, choices: &[(&str, T)]) -> Outcome<Option<T>> {
    let find =
        |given: &str| choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(given)).map(|(_, choice)| *choice);
    let unknown =
        || format!("-{key} must be one of {}", choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", "));
    arguments.text(key).map(|given| find(given).ok_or_else(unknown)).transpose()
}
