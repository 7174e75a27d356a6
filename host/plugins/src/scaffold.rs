//! Writes the folder that an author starts from.

use std::collections::BTreeMap;
use std::path::Path;

use eltra_project::Diagnostic;
use eltra_project::plugin::Label;

use crate::{Library, Result};

/// By their paths in Eltra's own checkout.
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));
const STARTERS: &str = "host/plugins/starters";
const STANDARD: &str = "kms-wasm/standard";
/// In a starter, these stand for the plugin's name: as it is, and as a tool's.
const NAME: &str = "PLUGIN_NAME";
const TOOL: &str = "PluginName";

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Template,
    Rust,
    Python,
}

pub enum Start<'s> {
    /// A kind of module, or `tool`.
    Blank(Language, &'s str),
    /// The source of a standard module.
    CopyOf(&'s str),
}

pub(crate) fn wit() -> &'static str {
    under("sdk/plugin/wit").next().map_or("", |(_, text)| text)
}

/// Each with the rest of its path.
fn under(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    SOURCES.iter().filter_map(move |(path, text)| Some((path.strip_prefix(folder)?.strip_prefix('/')?, *text)))
}

/// The plugin is named after the folder.
pub async fn scaffold(folder: &Path, start: Start<'_>, library: &Library) -> Result<()> {
    let name =
        std::path::absolute(folder).unwrap_or_default().file_name().unwrap_or_default().to_string_lossy().into_owned();
    Label::check_name(&name)?;
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Diagnostic::invalid("exists", format!("{} is not empty", folder.display())));
    }
    let mut files = match start {
        Start::Blank(language, kind) => starter(language, kind)?,
        Start::CopyOf(module) => copy_of(module, library).await?,
    };
    let capital = |word: &str| word[..1].to_uppercase() + &word[1..];
    let tool: String = name.split(['-', '_']).filter(|word| !word.is_empty()).map(capital).collect();
    files.values_mut().for_each(|text| *text = text.replace(NAME, &name).replace(TOOL, &tool));
    files.iter().try_for_each(|(path, text)| eltra_project::save(&folder.join(path), text.as_bytes()))
}

/// A later layer's file replaces an earlier one's.
fn starter(language: Language, kind: &str) -> Result<BTreeMap<String, String>> {
    let (word, ignored) = match language {
        Language::Template => ("template", ""),
        Language::Rust => ("rust", "target/\n"),
        Language::Python => ("python", "__pycache__/\n"),
    };
    let own = format!("{word}-{kind}");
    if under(&format!("{STARTERS}/{own}")).next().is_none() {
        let fault =
            Diagnostic::invalid("plugin", format!("there is no starter of the kind `{kind}` in the language `{word}`"));
        return Err(fault.with_fix(
            "a template can be any module, Rust an ikm or a tool, and Python an ikm; `--from` copies a standard module",
        ));
    }
    let layers = ["all", kind, word, &own].map(|layer| format!("{STARTERS}/{layer}"));
    // Under its own name, Cargo would take a starter for a part of Eltra.
    let files = layers
        .iter()
        .flat_map(|layer| under(layer))
        .map(|(path, text)| (path.replace("Cargo.toml.in", "Cargo.toml"), text.into()));
    let mut files: BTreeMap<String, String> = files.collect();
    files.insert(".gitignore".into(), format!("*.wasm\n{ignored}"));
    match language {
        Language::Rust => files.extend(under("sdk").map(|(path, text)| (format!("sdk/{path}"), text.into()))),
        Language::Python => _ = files.insert("wit/plugin.wit".into(), wit().into()),
        Language::Template => {}
    }
    Ok(files)
}

async fn copy_of(module: &str, library: &Library) -> Result<BTreeMap<String, String>> {
    let all = &library.standard_modules().await?.manifest.modules;
    let unknown = || Diagnostic::invalid("unknown-module", format!("there is no standard module `{module}`"));
    let original = all
        .iter()
        .find(|own| own.name == module)
        .ok_or_else(|| unknown().suggesting(module, all.iter().map(|own| &own.name)))?;
    let mut files = starter(Language::Rust, "ikm")?;
    files.retain(|path, _| !path.starts_with("mappings/") && !path.starts_with("tests/"));
    let layers = [original.kind.word(), &format!("copy-{module}")].map(|layer| format!("{STARTERS}/{layer}"));
    files.extend(
        layers
            .iter()
            .flat_map(|layer| under(layer))
            .chain(under(STANDARD))
            .map(|(path, text)| (path.into(), text.into())),
    );
    let declarations: String =
        files["src/lib.rs"].lines().filter(|line| line.starts_with("mod ")).flat_map(|line| [line, "\n"]).collect();
    let root = format!(
        "//! A copy of the standard module `{module}`, with the steps that it shares with the others. Delete what it does not use.\n\n\
         #![allow(dead_code)]\n\n{declarations}\n\
         eltra_plugin::export_modules![(eltra_plugin::Module {{ name: \"{NAME}\".into(), ..{module}::module() }}, {module}::plan)];\n"
    );
    files.insert("src/lib.rs".into(), root);
    Ok(files)
}
