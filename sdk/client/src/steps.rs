//! Procedures, packages and plans.

use std::time::Duration;

use crate::{Object, Table, Value, push, within};

#[derive(Clone, Debug, Default)]
pub struct Procedure(toml::Table);

#[derive(Clone, Debug, Default)]
pub struct Package(toml::Table);

#[derive(Clone, Debug, Default)]
pub struct Plan(toml::Table);

/// Of a package or a plan. [`Project::write`](crate::Project::write) refuses a key that only the other has.
#[derive(Clone, Debug, Default)]
pub struct Step(toml::Table);

impl Procedure {
    pub fn new() -> Self {
        Self::default()
    }

    /// A task on the server of the logical schema `on`.
    pub fn sql(self, on: &str, statements: &str) -> Self {
        Self(pushed(self.0, "task", set(set(toml::Table::new(), "on", on), "sql", statements)))
    }

    pub fn tool(self, line: &str) -> Self {
        Self(pushed(self.0, "task", set(toml::Table::new(), "tool", line)))
    }

    pub fn reads(self, table: &Table) -> Self {
        Self(pushed(self.0, "reads", table.to_string()))
    }

    pub fn writes(self, table: &Table) -> Self {
        Self(pushed(self.0, "writes", table.to_string()))
    }
}

impl Package {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn step(self, step: Step) -> Self {
        Self(pushed(self.0, "step", step.0))
    }
}

impl Plan {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn target(self, table: &Table) -> Self {
        Self(pushed(self.0, "targets", table.to_string()))
    }

    pub fn tag(self, tag: &str) -> Self {
        Self(pushed(self.0, "tags", tag))
    }

    pub fn parallel(self, most: u32) -> Self {
        Self(set(self.0, "parallel", most))
    }

    pub fn on_failure(self, object: &str) -> Self {
        Self(set(self.0, "on_failure", object))
    }

    pub fn step(self, step: Step) -> Self {
        Self(pushed(self.0, "step", step.0))
    }
}

impl Step {
    pub fn run(object: &str) -> Self {
        Self(set(toml::Table::new(), "run", object))
    }

    pub fn tool(line: &str) -> Self {
        Self(set(toml::Table::new(), "tool", line))
    }

    pub fn named(self, name: &str) -> Self {
        Self(set(self.0, "name", name))
    }

    pub fn with(mut self, variable: &str, value: impl Into<Value>) -> Self {
        within(&mut self.0, "with").insert(variable.into(), value.into());
        self
    }

    pub fn retries(self, count: u32, delay: Duration) -> Self {
        Self(set(set(self.0, "retries", count), "retry_delay", format!("{}ms", delay.as_millis())))
    }

    /// In a package: the step that follows a success.
    pub fn ok(self, step: &str) -> Self {
        Self(set(self.0, "ok", step))
    }

    /// In a package: the step that follows a failure.
    pub fn ko(self, step: &str) -> Self {
        Self(set(self.0, "ko", step))
    }

    /// In a plan.
    pub fn after(self, step: &str) -> Self {
        Self(pushed(self.0, "after", step))
    }

    /// In a plan.
    pub fn when(self, condition: &str) -> Self {
        Self(set(self.0, "when", condition))
    }
}

fn set(mut table: toml::Table, key: &str, value: impl Into<Value>) -> toml::Table {
    table.insert(key.into(), value.into());
    table
}

fn pushed(mut table: toml::Table, key: &str, item: impl Into<Value>) -> toml::Table {
    push(&mut table, key, item);
    table
}

macro_rules! objects {
    ($($kind:ident in $path:literal),*) => {$(
        impl Object for $kind {
            const PATH: &str = $path;

            fn text(&self) -> String {
                self.0.to_string()
            }
        }
    )*};
}

objects![Procedure in "procedures/{}.toml", Package in "packages/{}.toml", Plan in "plans/{}.toml"];
