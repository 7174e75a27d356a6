//! Build a project in code. The builders write ordinary files, which a person can read, edit and keep in version control.
//!
//! ```
//! use eltra_client::{Mapping, Plan, Project, Select, Table};
//!
//! let emp = Select::from(Table::new("files", "emp")).columns(["empno", "ename"]).filter("sal > #MIN_SAL");
//! let project = Project::new()
//!     .server("landing", "file:data")
//!     .server("local", "sqlite:warehouse.db")
//!     .context("dev", [("files", "landing"), ("dw", "local")])
//!     .variable("MIN_SAL", eltra_client::Kind::Number, 1000)
//!     .add("emp", Mapping::new(Table::new("dw", "emp"), emp).ikm("merge").option("key", vec!["empno"]))
//!     .add("nightly", Plan::new().target(&Table::new("dw", "emp")));
//! # let folder = tempfile::tempdir()?;
//! project.write(folder.path())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Names are quoted and values escaped. Only a parameter that is called an expression or a condition is SQL.
//!
//! [`agent`] starts and watches sessions on a running agent.

pub mod agent;
mod mapping;
mod select;
mod steps;

use std::collections::BTreeMap;
use std::path::Path;

pub use eltra_project::Kind;
use eltra_project::{Faults, SETTINGS_FILE};
pub use mapping::Mapping;
pub use select::{Select, SetOperator, Table};
pub use steps::{Package, Plan, Procedure, Step};
pub use toml::Value;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{0}` cannot name an object, or names two")]
    Name(String),
    #[error("{}", .0.0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Faults),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// What a project can hold under a name.
pub trait Object {
    /// Its path, in which `{}` stands for the name.
    const PATH: &str;

    fn text(&self) -> String;
}

#[derive(Default)]
pub struct Project {
    /// With none, the folder's own eltra.toml stays as it is.
    settings: toml::Table,
    /// Each name, path and text.
    objects: Vec<(String, String, String)>,
}

impl Project {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn server(self, name: &str, url: &str) -> Self {
        self.set("servers", name, [("url", url.into())])
    }

    /// Each logical schema with its server.
    pub fn context<'a>(self, name: &str, schemas: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        self.set("contexts", name, schemas.into_iter().map(|(schema, server)| (schema, server.into())))
    }

    pub fn variable(self, name: &str, kind: Kind, default: impl Into<Value>) -> Self {
        self.set("variables", name, [("type", kind.word().into()), ("default", default.into())])
    }

    pub fn add<O: Object>(mut self, name: &str, object: O) -> Self {
        self.objects.push((name.into(), O::PATH.replace("{}", name), object.text()));
        self
    }

    /// Replaces the files of the same names. If Eltra could not read one, none is written.
    pub fn write(&self, folder: &Path) -> Result<(), Error> {
        let mut files = BTreeMap::new();
        for (name, path, text) in &self.objects {
            if name.is_empty()
                || name.starts_with('.')
                || name.contains(['/', '\\'])
                || files.insert(path.clone(), text.clone()).is_some()
            {
                return Err(Error::Name(name.clone()));
            }
        }
        let settings = match self.settings.is_empty() {
            true => std::fs::read_to_string(folder.join(SETTINGS_FILE))?,
            false => files.entry(SETTINGS_FILE.into()).or_insert(self.settings.to_string()).clone(),
        };
        let all = files.clone().into_iter().chain([(SETTINGS_FILE.into(), settings)]);
        let (project, mut faults) =
            (eltra_project::Project::in_memory(folder.into(), all).map_err(Error::Invalid)?, Faults::default());
        project.object_names().for_each(|name| _ = faults.keep(project.object(name)));
        for (path, text) in faults.or(files).map_err(Error::Invalid)? {
            std::fs::create_dir_all(folder.join(&path).with_file_name(""))?;
            std::fs::write(folder.join(path), text)?;
        }
        Ok(())
    }

    fn set<'a>(mut self, section: &str, name: &str, keys: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let table = keys.into_iter().map(|(key, value)| (key.into(), value)).collect();
        within(&mut self.settings, section).insert(name.into(), Value::Table(table));
        self
    }
}

/// The table under `key`, which is made if need be.
fn within<'t>(table: &'t mut toml::Table, key: &str) -> &'t mut toml::Table {
    table
        .entry(key)
        .or_insert_with(|| toml::Table::new().into())
        .as_table_mut()
        .expect("a builder puts only a table there")
}

/// Adds to the list under `key`, likewise.
fn push(table: &mut toml::Table, key: &str, item: impl Into<Value>) {
    table
        .entry(key)
        .or_insert_with(|| Value::Array(Vec::new()))
        .as_array_mut()
        .expect("a builder puts only a list there")
        .push(item.into());
}

#[cfg(test)]
mod tests;
