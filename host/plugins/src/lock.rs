//! `eltra.lock`: which plugins a project has. It says what each holds, so that none is opened before it is needed.

use std::path::{Path, PathBuf};

use eltra_project::plugin::Label;
use eltra_project::{Diagnostic, Grant};
use eltra_sandbox::Plugin;
use serde::{Deserialize, Serialize};

use crate::Result;

pub const LOCK_FILE: &str = "eltra.lock";
pub const FOLDER: &str = "plugins";

const FORMAT: u32 = 1;
const HEADING: &str = "# Written by `eltra plugin`. Keep it in version control.\n";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub version: String,
    pub digest: String,
    /// The address that it came from, unless that was a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The public key that signed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signer: Option<String>,
    /// Each is its kind, a space, and its name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asks: Vec<Grant>,
    /// The tables that its modules keep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keeps: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Lock {
    format: u32,
    #[serde(default, rename = "plugin")]
    plugins: Vec<Entry>,
}

impl Entry {
    pub(crate) fn of(label: &Label, plugin: &Plugin, digest: String) -> Self {
        let modules = &plugin.manifest.modules;
        Self {
            name: label.name.clone(),
            version: label.version.clone(),
            digest,
            source: None,
            signer: None,
            modules: modules.iter().map(|module| format!("{} {}", module.kind.word(), module.name)).collect(),
            tools: plugin.tools.iter().map(|tool| tool.name.clone()).collect(),
            asks: label.asks.clone(),
            keeps: modules.iter().flat_map(|module| module.keeps.clone()).collect(),
        }
    }

    /// Each kind and name.
    pub(crate) fn modules(&self) -> impl Iterator<Item = (&str, &str)> {
        self.modules.iter().filter_map(|module| module.split_once(' '))
    }

    /// Within the project.
    pub(crate) fn path(&self) -> PathBuf {
        Path::new(FOLDER).join(format!("{}.wasm", self.name))
    }

    pub fn check(&self) -> Result<()> {
        Label::check_name(&self.name).and(Label::check_version(&self.version))
    }
}

pub(crate) fn read(root: &Path) -> Result<Vec<Entry>> {
    let damaged = |why: &str| Diagnostic::invalid("lock", format!("cannot read {LOCK_FILE}: {why}"));
    let text = match std::fs::read_to_string(root.join(LOCK_FILE)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        text => text.map_err(|error| damaged(&error.to_string()))?,
    };
    let unparsed = |error: toml::de::Error| damaged(error.message()).with_fix("take it from version control again");
    let table: toml::Table = text.parse().map_err(unparsed)?;
    if table.get("format").and_then(toml::Value::as_integer) > Some(FORMAT.into()) {
        return Err(damaged("it was written by a newer version of Eltra"));
    }
    let Lock { plugins, .. } = table.try_into().map_err(unparsed)?;
    plugins.iter().try_for_each(Entry::check).map_err(|fault| damaged(&fault.message)).map(|()| plugins)
}

pub(crate) fn write(root: &Path, mut plugins: Vec<Entry>) -> Result<()> {
    plugins.sort_by(|one, other| one.name.cmp(&other.name));
    let text = toml::to_string(&Lock { format: FORMAT, plugins }).expect("a lock holds only text and lists");
    eltra_project::save(&root.join(LOCK_FILE), [HEADING, &text].concat().as_bytes())
}
