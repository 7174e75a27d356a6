//! Write a knowledge module as a plain Rust function from a [`Mapping`] to a [`Plan`].
//!
//! ```
//! use eltra_plugin::prelude::*;
//!
//! fn plan(mapping: &Mapping) -> Result<Plan> {
//!     let (key, mut plan) = (mapping.key()?, Plan::for_target(mapping));
//!     let rows = plan.stage_by(mapping, &key)?;
//!     plan.apply(mapping.delete_matching(&rows, &key));
//!     plan.apply(rows.insert_into("Insert", &mapping.target).count(Counter::Inserts));
//!     Ok(plan)
//! }
//!
//! export_modules![(Module::ikm("delete-insert", "Replaces rows by key.").with_options([OptionSpec::key()]), plan)];
//! ```
//!
//! A module sees tables and facts, but no rows, secrets or clock, so equal requests give equal plans and its tests need
//! no Wasm. The contract itself is `wit/plugin.wit`; the host uses the same types on its side of it.

mod attributes;
mod check;
pub mod definition;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod guest;
mod mapping;
mod module;
mod plan;
mod task;
pub mod tool;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod tool_guest;
mod wit;

pub use attributes::{Attribute, Attributes};
pub use check::Check;
pub use eltra_sql as sql;
pub use mapping::{Flow, Mapping, named};
pub use module::{Failure, Kind, Manifest, Module, OptionKind, OptionSpec, Planner, Result};
pub use plan::Plan;
pub use task::{Action, Counter, Phase, Task};

pub mod prelude {
    pub use eltra_sql::{Column, Sql, Table, ToSql, Type, Value, fact, sql};

    pub use crate::{
        Action, Check, Counter, Failure, Flow, Mapping, Module, OptionKind, OptionSpec, Phase, Plan, Result, Task,
        export_modules,
    };
}

/// Makes the crate a plugin that holds these pairs of a [`Module`] and its [`Planner`].
#[macro_export]
macro_rules! export_modules {
    ($(($module:expr, $planner:expr)),* $(,)?) => {
        $crate::export_modules![in vec![$(($module, $planner)),*]];
    };
    (in $all:expr) => {
        pub fn modules() -> Vec<($crate::Module, $crate::Planner)> {
            $all
        }

        #[cfg(target_family = "wasm")]
        const _: () = {
            struct Exported;

            impl $crate::guest::Plugin for Exported {
                const NAME: &str = env!("CARGO_PKG_NAME");
                const VERSION: &str = env!("CARGO_PKG_VERSION");
                const MODULES: fn() -> Vec<($crate::Module, $crate::Planner)> = modules;
            }

            $crate::guest::export_planner!(Exported with_types_in $crate::guest);
        };
    };
}
