//! A plugin as the project's grants see it.

use std::fmt;

use eltra_plugins::Entry;
use eltra_project::{Diagnostic, Grant, Schema};

use crate::{Engine, Result};

pub(crate) struct Grantee {
    /// Empty for a standard plugin.
    pub(crate) name: String,
    version: String,
    pub(crate) grants: Vec<Grant>,
    /// The databases of the mapping that chose its module.
    servers: Vec<String>,
}

impl Grantee {
    pub(crate) fn new(engine: &Engine<'_>, entry: Option<&Entry>, schemas: &[&Schema]) -> Self {
        let (name, version) = entry.map(|entry| (entry.name.clone(), entry.version.clone())).unwrap_or_default();
        // A folder has no login whose rights could limit what is read there.
        let is_database =
            |schema: &&&Schema| schema.server.address(&engine.environment).is_ok_and(|address| !address.holds_files());
        let servers = schemas.iter().filter(is_database).map(|schema| schema.server.name.clone()).collect();
        Self { grants: engine.project.settings.grants_of(&name).into(), name, version, servers }
    }

    pub(crate) fn is_installed(&self) -> bool {
        !self.name.is_empty()
    }

    /// `deed` is what it tries to do.
    pub(crate) fn needs(&self, wanted: &Grant, deed: &str) -> Result<()> {
        if self.grants.iter().any(|grant| grant.covers(wanted)) { Ok(()) } else { Err(self.refusal(wanted, deed)) }
    }

    pub(crate) fn refusal(&self, wanted: &Grant, deed: &str) -> Diagnostic {
        wanted.missing(&self.name, deed)
    }

    pub(crate) fn may_use(&self, schema: &Schema) -> Result<()> {
        if self.servers.contains(&schema.server.name) {
            return Ok(());
        }
        self.needs(&Grant::Sql(schema.name.clone()), &format!("run SQL on `{}`", schema.name))
    }
}

impl fmt::Display for Grantee {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_installed() {
            write!(out, "plugin {} {}", self.name, self.version)
        } else {
            out.write_str("the standard plugin")
        }
    }
}
