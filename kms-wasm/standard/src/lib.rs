//! The standard knowledge modules: [`load`], [`append`], [`merge`], [`scd2`], [`check`], [`catalog`] and those of
//! [`journal`]. Each is a fair start for one of your own, and the other files hold the steps that they share.
//!
//! They use only the public SDK, and have no privilege that another plugin lacks. They ask what an engine can do, never
//! what it is called. After a change here, `cargo xtask plugins` rebuilds the component that the binary embeds.
//!
//! In their SQL, `t` is a row of the target and `s` is one that is being loaded.

mod append;
mod catalog;
mod changes;
mod check;
mod duplicates;
mod intake;
mod journal;
mod load;
mod merge;
mod one_statement;
mod options;
mod removal;
mod scd2;
mod target;
mod unload;

eltra_plugin::export_modules![
    (load::module(), load::plan),
    (append::module(), append::plan),
    (merge::module(), merge::plan),
    (scd2::module(), scd2::plan),
    (check::module(), check::plan),
    (catalog::module(), catalog::plan),
    (journal::triggers::module(), journal::triggers::plan),
    (journal::logical::module(), journal::logical::plan),
    (journal::binlog::module(), journal::binlog::plan),
];
