//! The vocabulary that the host, its connectors and its plugins share.
//!
//! Start at [`Sql`]: a statement is a list of fragments in which names and values stay apart from code until
//! [`Sql::render`] quotes them by the rules of one [`Technology`]. No other code in Eltra quotes anything.
//!
//! [`Type`] and [`Table`] describe data in terms that no engine owns. This crate does no I/O, and builds for Wasm.

mod assignment;
mod comparison;
pub mod fact;
mod fragment;
pub mod journal;
mod name;
mod render;
mod table;
mod technology;
mod types;
mod value;

pub use assignment::Assignment;
pub use comparison::Row;
pub use fragment::{Fragment, Sql, TextPart, ToSql};
pub use name::{Match, Name, TableName};
pub use render::RenderError;
pub use table::{Column, Constraint, Reference, Rule, Table};
pub use technology::{Atomicity, Facts, Technology};
pub use types::{Type, UnknownType};
pub use value::{Number, Value};
