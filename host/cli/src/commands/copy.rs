//! `eltra copy`

use std::path::Path;

use eltra_engine::{Copying, End, Existing};
use eltra_project::Diagnostic;
use eltra_repository::Session;

use super::{Outcome, run, session, with_project};
use crate::arguments::{Assignments, Copy, CopyMode, Global};
use crate::output::visible;

const BUCKET: &str = "s3://";
/// Each with its scheme.
const DATABASE_EXTENSIONS: [(&str, &str); 4] =
    [("db", "sqlite"), ("duckdb", "duckdb"), ("sqlite", "sqlite"), ("sqlite3", "sqlite")];

pub(super) async fn copy(global: &Global, arguments: Copy) -> Outcome {
    let root = std::path::absolute(global.project.as_deref().unwrap_or(Path::new("."))).unwrap_or_default();
    let (mut from, mut to) =
        (end(&root, &arguments.from, arguments.from_option), end(&root, &arguments.to, arguments.to_option));
    if let Some(file) = &mut from.file
        && root.join(arguments.from.trim_start_matches("file:")).exists()
    {
        *file = glob::Pattern::escape(file);
    }
    // The schema in `sales.orders` is that of the end which is a database.
    let database = Some(if from.file.is_some() { &mut to } else { &mut from })
        .filter(|end| !["file:", BUCKET].iter().any(|start| end.url.starts_with(start)));
    let tables = match (database, arguments.table.as_deref().and_then(|table| table.split_once('.'))) {
        (Some(database), Some((schema, table))) if !schema.contains('*') => {
            database.schema = Some(schema.into());
            Some(table.into())
        }
        _ => arguments.table,
    };
    to.schema = arguments.to_schema.or(to.schema);
    let existing = match arguments.mode {
        Some(CopyMode::Merge) => Existing::Merge,
        _ if !arguments.key.is_empty() => {
            return Err(Diagnostic::invalid("usage", "`--key` is for `--mode merge`").into());
        }
        Some(CopyMode::Append) => Existing::Append,
        Some(CopyMode::Replace) => Existing::Replace,
        None => Existing::Refuse,
    };
    let Copy { exclude: excluded, new_name, key, allow_empty: allows_empty, jobs, .. } = arguments;
    let request = Copying { from, to, tables, excluded, new_name, existing, key, allows_empty, jobs };
    let report = with_project(request.project(root)?, None, &Assignments::default(), async |engine, _| {
        engine.copy(&request).await
    })
    .await?;
    run::conclude(global, report, summary)
}

/// A path becomes a URL of its folder, and the rest of it. In a glob, that starts at the first part with a wildcard.
fn end(root: &Path, given: &str, options: Vec<(String, String)>) -> End {
    let is_scheme =
        |(scheme, _): (&str, &str)| scheme.len() > 1 && scheme.chars().all(|letter| letter.is_ascii_alphanumeric());
    let path = given.strip_prefix("file://").or(given.strip_prefix("file:")).unwrap_or(given);
    // What is meant as a URL must never become a file's name, with its password in it.
    let looks_like_url = given.starts_with("${")
        || given.contains("://")
        || given.contains("password=")
        || given.split_once(':').is_some_and(is_scheme);
    let is_url = path == given && looks_like_url && !root.join(path).exists();
    let (url, file) = if let Some(rest) = given.strip_prefix(BUCKET) {
        in_bucket(rest)
    } else if is_url {
        (given.into(), None)
    } else if let Some(own) = Path::new(path).extension()
        && let Some((_, scheme)) = DATABASE_EXTENSIONS.iter().find(|(usual, _)| own.eq_ignore_ascii_case(usual))
    {
        (format!("{scheme}:{path}"), None)
    } else if path.ends_with('/') || root.join(path).is_dir() {
        (format!("file:{path}"), None)
    } else {
        let (folder, file) = split_file(path, !root.join(path).exists());
        (format!("file:{folder}"), Some(file.into()))
    };
    End { url, schema: None, file, options }
}

fn split_file(path: &str, may_be_glob: bool) -> (&str, &str) {
    let plain = path.find(['*', '?']).filter(|_| may_be_glob).unwrap_or(path.len());
    path.split_at(path[..plain].rfind('/').map_or(0, |slash| slash + 1))
}

/// The same for what follows `s3://`. A folder there ends in a slash.
fn in_bucket(rest: &str) -> (String, Option<String>) {
    let (place, query) =
        rest.split_at(rest.rfind('?').filter(|start| rest[*start..].contains('=')).unwrap_or(rest.len()));
    // A secret key may hold slashes.
    let (login, path) = place.split_at(place.find('@').filter(|at| place[..*at].contains(':')).unwrap_or(0));
    match split_file(path, true) {
        ("", _) | (_, "") => (format!("{BUCKET}{rest}"), None),
        (folder, file) => (format!("{BUCKET}{login}{folder}{query}"), Some(file.into())),
    }
}

fn summary(session: &Session) -> String {
    let line = |name: &str, outcome, times| {
        format!("{}: {} ({})\n", visible(name), session::tally(outcome), session::duration(times))
    };
    let total = (session.steps.len() > 1)
        .then(|| line(&format!("{} tables", session.steps.len()), &session.outcome, &session.times));
    session.steps.iter().map(|step| line(&step.name, &step.outcome, &step.times)).chain(total).collect()
}
