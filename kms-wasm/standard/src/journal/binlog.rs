//! JKM `mysql-binlog`. The log has every table already, so there is nothing to set up.

use eltra_plugin::prelude::*;

use super::{Capture, Journal};

pub(crate) fn module() -> Module {
    let module = super::module("mysql-binlog", "Takes changed keys from the binary log of MySQL or MariaDB.");
    Module { reads_log: true, ..module }
}

pub(crate) fn plan(mapping: &Mapping) -> Result<Plan> {
    super::plan(mapping, &Binlog)
}

struct Binlog;

impl Capture for Binlog {
    fn start(&self, _: &mut Plan, journal: &Journal<'_>) -> Result<()> {
        journal.needs_log("binlog")
    }

    fn stop(&self, _: &mut Plan, _: &Journal<'_>) {}

    fn state(&self, _: &Journal<'_>) -> Option<Sql> {
        None
    }
}
