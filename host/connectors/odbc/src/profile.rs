//! All that differs between engines, as data. docs/odbc.md describes each key.

use std::collections::BTreeMap;
use std::path::Path;

use eltra_connector::{Class, Error, Result};
use eltra_sql::{Column, Sql, TableName, Technology, Type, Value, fact};
use eltra_technologies::mysql::{self, Flavour};
use eltra_technologies::postgres;
use serde::Deserialize;
use toml::Table;

const STANDARD: &str = include_str!("../engines/standard.toml");
/// Each with the name that its drivers give.
const ENGINES: [(&str, &str); 4] = [
    ("MariaDB", include_str!("../engines/mariadb.toml")),
    ("Microsoft SQL Server", include_str!("../engines/sqlserver.toml")),
    ("Oracle", include_str!("../engines/oracle.toml")),
    ("PostgreSQL", include_str!("../engines/postgresql.toml")),
];
/// These need a connector that speaks the engine's own protocol.
const NATIVE_FACTS: [&str; 4] = [fact::NATIVE_FORMAT, fact::LOG, fact::ENTANGLED, "create-trigger.1"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Profile {
    /// Of the connection string, where the URL does not set them.
    pub(crate) attributes: String,
    pub(crate) setup: Vec<String>,
    /// Whether the limits that the driver gives for a query's results can be trusted.
    pub(crate) knows_limits: bool,
    pub(crate) empty_text_is_null: bool,
    shares_facts_with: Option<Native>,
    facts: BTreeMap<String, String>,
    types: BTreeMap<String, String>,
    pub(crate) parameters: BTreeMap<String, String>,
    pub(crate) results: BTreeMap<String, String>,
    pub(crate) sql: Statements,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Native {
    PostgreSql,
    MariaDb,
}

/// An empty one is not run.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Statements {
    pub(crate) about: String,
    pub(crate) use_schema: String,
    pub(crate) begin_reading: String,
    pub(crate) try_lock: String,
    pub(crate) savepoint: String,
    pub(crate) undo: String,
    pub(crate) tables: String,
    pub(crate) columns: String,
    pub(crate) keys: String,
    pub(crate) references: String,
    pub(crate) checks: String,
}

/// A profile, on one server.
pub(crate) struct Engine {
    pub(crate) profile: Profile,
    pub(crate) technology: Technology,
    pub(crate) schema: String,
}

impl Profile {
    /// That of the engine which calls itself `name`, under what the user's file says.
    pub(crate) fn of(name: &str, file: Option<&Path>) -> Result<Self> {
        let own = ENGINES.iter().find(|(known, _)| name.starts_with(known)).map(|(_, text)| *text);
        if own.is_none() && file.is_none() {
            let error = Error::new(Class::Connection, format!("the connector has no facts about `{name}`"));
            return Err(error.with_fix("write them in a file, and add `;Facts=FILE` to the URL"));
        }
        let shown = file.map_or(name.into(), |file| file.display().to_string());
        let unfit =
            |why: String| Error::new(Class::Connection, format!("cannot read the facts in {shown}: {}", why.trim()));
        let given = file.map(std::fs::read_to_string).transpose().map_err(|why| unfit(why.to_string()))?;
        let mut merged = Table::new();
        for text in [STANDARD].into_iter().chain(own).chain(given.as_deref()) {
            for (key, value) in text.parse::<Table>().map_err(|why| unfit(why.to_string()))? {
                match (merged.get_mut(&key).and_then(toml::Value::as_table_mut), value) {
                    (Some(section), toml::Value::Table(more)) => section.extend(more),
                    (_, value) => _ = merged.insert(key, value),
                }
            }
        }
        let mut profile: Self = merged.try_into().map_err(|why: toml::de::Error| unfit(why.to_string()))?;
        if let Some(unknown) = profile.types.values().find(|ty| ty.parse::<Type>().is_err()) {
            return Err(unfit(format!("`{unknown}` is none of Eltra's types")));
        }
        profile.facts.entry(fact::NAME.into()).or_insert(name.into());
        if let Some(Native::MariaDb) = profile.shares_facts_with {
            profile.setup.extend([mysql::SETTINGS, mysql::MARIADB_SETTINGS].map(String::from));
        }
        Ok(profile)
    }

    pub(crate) fn technology(&self, schema: &str, collation: &str) -> Technology {
        let mut technology = match self.shares_facts_with {
            Some(Native::PostgreSql) => postgres::technology(),
            Some(Native::MariaDb) => mysql::technology(Flavour::MariaDb, schema, collation),
            None => Technology::default(),
        };
        NATIVE_FACTS.iter().for_each(|key| technology.facts.remove(key));
        technology.facts.set(fact::DEFAULT_SCHEMA, schema);
        self.facts.iter().for_each(|(key, value)| technology.facts.set(key, value));
        technology
    }

    pub(crate) fn refine(&self, column: &mut Column, native: &str) {
        if let Some(Native::MariaDb) = self.shares_facts_with {
            mysql::refine(column, native);
        }
    }

    /// What the engine calls `native`. Limits are carried over where they fit.
    pub(crate) fn type_named(&self, native: &str) -> Option<Type> {
        let native = native.to_lowercase();
        let (before, rest) = native.split_once('(').unwrap_or((&native, ")"));
        let (limits, after) = rest.split_once(')').unwrap_or_default();
        let bare = [before, after].concat().replace(" zerofill", "");
        if let Some(exact) = self.types.get(&native) {
            return exact.parse().ok();
        }
        let name = self.types.get(&bare).unwrap_or(&bare);
        let keyword = name.strip_suffix("(0)").filter(|_| !limits.is_empty()).unwrap_or(name);
        format!("{keyword}({limits})").parse().or_else(|_| name.parse()).ok()
    }
}

impl Engine {
    /// One of the profile's statements, with the table's `{schema}` and `{name}` as strings, and as a name in `{table}`.
    pub(crate) fn about(&self, template: &str, table: &TableName) -> Result<String> {
        let (schema, name) =
            (Value::from(table.schema.as_deref().unwrap_or(&self.schema)), Value::from(table.name.as_str()));
        Ok(Sql::fill(template, &[("schema", &schema), ("name", &name), ("table", table)]).render(&self.technology)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_engine_names_its_types() {
        for (engine, native, ty) in [
            ("Oracle", "NUMBER(7,2)", "decimal(7,2)"),
            ("Oracle", "DATE", "timestamp(0)"),
            ("Oracle", "TIMESTAMP(9) WITH LOCAL TIME ZONE", "timestamptz"),
            ("Microsoft SQL Server", "nvarchar(max)", "text"),
            ("Microsoft SQL Server", "datetime2(3)", "timestamp(3)"),
            ("Microsoft SQL Server", "timestamp", "binary"),
            ("MariaDB", "int(10) unsigned", "bigint"),
            ("MariaDB", "decimal(9,2) unsigned zerofill", "decimal(9,2)"),
            ("MariaDB", "tinyint(1)", "boolean"),
            ("PostgreSQL", "timestamp(3) with time zone", "timestamptz(3)"),
        ] {
            assert_eq!(Profile::of(engine, None).unwrap().type_named(native), ty.parse().ok(), "{native}");
        }
        assert_eq!(Profile::of("PostgreSQL", None).unwrap().type_named("character varying(3)[]"), None);
    }
}
