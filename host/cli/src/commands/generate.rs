//! `eltra generate`

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use eltra_project::{Diagnostic, Project};

use super::{Outcome, plugin, standard_plugins};
use crate::arguments::{Arguments, GenerateCommand, Global};
use crate::output;

const DEFINITIONS: &str = include_str!("../../schema.json");
/// Each of those definitions that is a whole file, and the files.
const KINDS: [(&str, &str); 6] = [
    ("settings", "eltra.toml"),
    ("procedure", "procedures/**/*.toml"),
    ("package", "packages/**/*.toml"),
    ("plan", "plans/**/*.toml"),
    ("test", "tests/**/*.toml"),
    ("plugin", "**/plugin.toml"),
];

pub(super) async fn run(global: &Global, command: GenerateCommand) -> Outcome {
    let mut text = Vec::new();
    match command {
        GenerateCommand::Completions { shell } => {
            clap_complete::generate(shell, &mut Arguments::grammar(), "eltra", &mut text)
        }
        GenerateCommand::Manual { directory } => fs::create_dir_all(&directory)
            .and_then(|()| clap_mangen::generate_to(Arguments::grammar(), &directory))
            .map_err(|error| {
                Diagnostic::failed("output", format!("cannot write in {}: {error}", directory.display()))
            })?,
        GenerateCommand::Reference => text = plugin::reference(&standard_plugins()?).await?.into(),
        GenerateCommand::Schemas => write_schemas(&Project::find(global.project.as_deref())?)?,
    }
    output::print(String::from_utf8_lossy(&text).into_owned())?;
    Ok(ExitCode::SUCCESS)
}

/// Editors find them by Taplo's settings, which are the user's once they exist.
pub(super) fn write_schemas(root: &Path) -> Result<(), Diagnostic> {
    let write = || {
        fs::create_dir_all(root.join(".schemas"))?;
        let mut rules = Vec::new();
        for (kind, files) in KINDS {
            let mut schema: serde_json::Value = serde_json::from_str(DEFINITIONS)?;
            schema["allOf"] = serde_json::json!([{ "$ref": format!("#/definitions/{kind}") }]);
            fs::write(root.join(format!(".schemas/{kind}.json")), schema.to_string())?;
            rules.push(format!("[[rule]]\ninclude = [\"{files}\"]\nschema.path = \"./.schemas/{kind}.json\"\n"));
        }
        let has_settings = [".taplo.toml", "taplo.toml"].iter().any(|name| root.join(name).exists());
        if has_settings { Ok(()) } else { fs::write(root.join(".taplo.toml"), rules.join("\n")) }
    };
    write().map_err(|error: std::io::Error| {
        Diagnostic::failed("output", format!("cannot write the schemas into {}: {error}", root.display()))
    })
}
