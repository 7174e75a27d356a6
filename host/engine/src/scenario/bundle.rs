//! A scenario's content, as the repository stores it and as a file holds it. docs/scenarios.md describes the format.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use eltra_plugins::{Entry, digest};
use eltra_project::Diagnostic;
use eltra_repository::{Repository, Scenario, Shelved};
use serde::{Deserialize, Serialize};

use super::{find_scenario, unstored};
use crate::Result;

const FORMAT: u64 = 1;
const LARGEST_FILE: u64 = 512 << 20;

pub struct Bundle {
    /// That of its object.
    pub(crate) name: String,
    /// By their paths in a project.
    pub(crate) files: BTreeMap<String, String>,
    pub(crate) plugins: Vec<(Entry, Vec<u8>)>,
}

/// Its JSON is what the digest is of.
#[derive(Serialize, Deserialize)]
struct Content {
    format: u64,
    name: String,
    files: BTreeMap<String, String>,
    plugins: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Export {
    eltra_scenario: u64,
    version: String,
    /// The digest of the version and the content's digest.
    check: String,
    content: Content,
    /// By digest, in Base64.
    plugins: BTreeMap<String, String>,
}

fn damaged(why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::failed("damaged-scenario", format!("the scenario is damaged, or is none: {why}"))
}

/// A later format may have any shape, so its number is read first.
fn parse<T: for<'de> Deserialize<'de>>(bytes: &[u8], format_key: &str) -> Result<T> {
    let json: serde_json::Value =
        serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).map_err(damaged)?;
    if json[format_key].as_u64() > Some(FORMAT) {
        return Err(Diagnostic::failed("newer-scenario", "the scenario was written by a newer version of Eltra"));
    }
    serde_json::from_value(json).map_err(damaged)
}

impl Content {
    fn bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it holds only text")
    }

    fn check(&self, version: &str) -> String {
        digest(format!("{version} {}", digest(&self.bytes())).as_bytes())
    }

    /// `files` has that of each plugin, in order.
    fn into_bundle(self, files: Vec<Vec<u8>>) -> Result<Bundle> {
        let is_within = |path: &String| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        let is_whole =
            self.plugins.iter().zip(&files).all(|(entry, file)| entry.check().is_ok() && entry.digest == digest(file));
        if self.format != FORMAT || !is_whole || !self.files.keys().all(is_within) {
            return Err(damaged("a part is not what it is said to be"));
        }
        Ok(Bundle { name: self.name, files: self.files, plugins: self.plugins.into_iter().zip(files).collect() })
    }
}

impl Bundle {
    /// By default the highest version.
    pub async fn load(name: &str, version: Option<&str>, repository: &Repository) -> Result<Self> {
        let scenario = find_scenario(name, version, repository).await?;
        let bytes = repository.blob(&scenario.digest).await.map_err(unstored)?;
        if digest(&bytes) != scenario.digest {
            return Err(damaged("the repository no longer holds what was stored"));
        }
        let (content, mut files) = (parse::<Content>(&bytes, "format")?, Vec::new());
        for entry in &content.plugins {
            files.push(repository.blob(&entry.digest).await.map_err(unstored)?);
        }
        content.into_bundle(files)
    }

    /// With no `version`, as the next, unless the highest is the same.
    pub(crate) async fn store(self, version: Option<&str>, repository: &Repository) -> Result<(Scenario, Shelved)> {
        version.into_iter().try_for_each(|version| {
            eltra_project::plugin::Label::check_version(version).map_err(|_| {
                Diagnostic::invalid("invalid-name", "a version must be up to 64 ASCII letters, digits and `-_.+`")
            })
        })?;
        let content = self.content().bytes();
        let plugins = self.plugins.into_iter().map(|(entry, file)| (entry.digest, file));
        let blobs: Vec<_> = [(digest(&content), content)].into_iter().chain(plugins).collect();
        match repository.shelve(&self.name, version, &blobs).await.map_err(unstored)? {
            (Scenario { name, version, .. }, Shelved::Taken) => {
                let fault = Diagnostic::failed(
                    "version-exists",
                    format!("scenario `{name}` {version} exists already, with other content"),
                );
                Err(fault.with_fix("a scenario never changes: give this one another version"))
            }
            shelved => Ok(shelved),
        }
    }

    /// The text of a file.
    pub fn export(&self, version: &str) -> String {
        let (content, version) = (self.content(), version.to_owned());
        let plugins =
            self.plugins.iter().map(|(entry, file)| (entry.digest.clone(), BASE64_STANDARD.encode(file))).collect();
        let export = Export { eltra_scenario: FORMAT, check: content.check(&version), version, content, plugins };
        serde_json::to_string_pretty(&export).expect("it holds only text") + "\n"
    }

    /// With its version.
    pub(crate) fn read(path: &Path) -> Result<(Self, String)> {
        let unreadable =
            |why: String| Diagnostic::invalid("unreadable", format!("cannot read {}: {why}", path.display()));
        if path.metadata().is_ok_and(|file| file.len() > LARGEST_FILE) {
            return Err(unreadable(format!("it is larger than {} MiB", LARGEST_FILE >> 20)));
        }
        let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        let Export { eltra_scenario, version, check, content, plugins } = parse(&bytes, "eltra_scenario")?;
        if eltra_scenario != FORMAT || check != content.check(&version) {
            return Err(damaged("it has changed since it was exported"));
        }
        let file = |entry: &Entry| {
            BASE64_STANDARD.decode(plugins.get(&entry.digest).map_or("", String::as_str)).map_err(damaged)
        };
        let files = content.plugins.iter().map(file).collect::<Result<_>>()?;
        Ok((content.into_bundle(files)?, version))
    }

    fn content(&self) -> Content {
        let plugins = self.plugins.iter().map(|(entry, _)| entry.clone()).collect();
        Content { format: FORMAT, name: self.name.clone(), files: self.files.clone(), plugins }
    }
}
