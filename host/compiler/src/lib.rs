//! Binds a SELECT to its sources: which tables it reads, which of their columns, and where each result column is from.
//!
//! Start at [`Query::parse`], which lists the sources, once [`expand`] has put macros and reusable queries in place.
//! Given their catalog as data, [`Query::bind`] makes a
//! [`Binding`], and that writes the SELECT again over whatever tables stand in for the sources. This crate does no I/O.
//!
//! SQL that is not a mapping's takes a shorter way, through [`statements`]. Either may first be translated from [`oracle`].
//!
//! The syntax tree is only analysed. Edits are made to the author's own tokens, so nothing else in the text can change.
//! The binder is conservative: where it does not understand a query, it asks for every column and claims nothing.

mod arithmetic;
mod binder;
mod binding;
mod expand;
mod filter;
pub mod oracle;
mod query;
mod script;
mod separable;

pub use binding::{Binding, Expects, Origin, Output, Relation, SourceColumn, Use};
pub use expand::{QUERIES, QueryFinder, expand};
pub use filter::{Comparison, Filter};
pub use query::Query;
pub use script::{Statement, may_define, statements};

#[cfg(test)]
mod tests;

#[cfg(test)]
mod fuzz;
