//! What a project lets a plugin do.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Diagnostic;

const KNOWN: [&str; 6] = ["process", "mail", "sftp", "sessions", "files:DIR", "sql:SCHEMA"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Grant {
    Process,
    Mail,
    Sftp,
    Sessions,
    /// A folder. A plugin that asks for [`Grant::ANY_FILES`] leaves its choice to the project.
    Files(String),
    /// A logical schema, likewise.
    Sql(String),
}

impl Grant {
    pub const ANY_FILES: &str = "files:DIR";
    pub const ANY_SQL: &str = "sql:SCHEMA";

    pub fn is_open(&self) -> bool {
        [Self::ANY_FILES, Self::ANY_SQL].contains(&self.to_string().as_str())
    }

    pub fn covers(&self, asked: &Self) -> bool {
        match (self, asked) {
            (Self::Files(own), Self::Files(other)) => {
                asked.is_open()
                    || own == other
                    || (std::path::Path::new(other).starts_with(own) && !other.contains(".."))
            }
            (Self::Sql(own), Self::Sql(other)) => asked.is_open() || own.eq_ignore_ascii_case(other),
            _ => self == asked,
        }
    }

    /// The refusal of what `plugin` tried to do without it.
    pub fn missing(&self, plugin: &str, deed: &str) -> Diagnostic {
        Diagnostic::failed(Self::MISSING, format!("plugin `{plugin}` is not allowed to {deed}"))
            .with_fix(format!("if you trust it: eltra plugin install {plugin} {}", self.flag()))
    }

    /// The code of that fault.
    pub const MISSING: &str = "not-granted";

    /// As it is typed in a shell.
    pub fn flag(&self) -> String {
        let text = self.to_string();
        let is_plain = text.chars().all(|letter| letter.is_alphanumeric() || "_-./:".contains(letter));
        if is_plain { format!("--allow {text}") } else { format!("--allow '{}'", text.replace('\'', r"'\''")) }
    }
}

impl FromStr for Grant {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Ok(match text.split_once(':').unwrap_or((text, "")) {
            ("process", "") => Self::Process,
            ("mail", "") => Self::Mail,
            ("sftp", "") => Self::Sftp,
            ("sessions", "") => Self::Sessions,
            ("files", folder) if !folder.is_empty() => Self::Files(folder.into()),
            ("sql", schema) if !schema.is_empty() => Self::Sql(schema.into()),
            _ => {
                return Err(
                    Diagnostic::invalid("unknown-grant", format!("there is no grant `{text}`")).suggesting(text, KNOWN)
                );
            }
        })
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Process => out.write_str("process"),
            Self::Mail => out.write_str("mail"),
            Self::Sftp => out.write_str("sftp"),
            Self::Sessions => out.write_str("sessions"),
            Self::Files(folder) => write!(out, "files:{folder}"),
            Self::Sql(schema) => write!(out, "sql:{schema}"),
        }
    }
}

impl From<Grant> for String {
    fn from(grant: Grant) -> Self {
        grant.to_string()
    }
}

impl TryFrom<String> for Grant {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        text.parse()
    }
}

impl crate::Located<crate::Literal> {
    pub(crate) fn grants(&self, key: &str) -> Result<Vec<Grant>, Diagnostic> {
        self.texts(key)?.iter().map(|text| text.parse().map_err(|unknown: Diagnostic| unknown.at(&text.span))).collect()
    }
}
