//! The standard knowledge modules. Each file is one, and a fair start for one of your own.
//!
//! They use only the public SDK, and have no privilege that another plugin lacks. They ask what an engine can do, never
//! what it is called. After a change here, `cargo xtask plugins` rebuilds the component that the binary embeds.

mod append;
mod load;
mod removal;

eltra_plugin::export_modules![(load::module(), load::plan), (append::module(), append::plan)];
