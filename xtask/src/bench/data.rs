//! TPC-H data as CSV, made once for each scale.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use eltra_test_servers::cache;
use tpchgen::csv::{LineItemCsv, OrderCsv};
use tpchgen::generators::{LineItemGenerator, OrderGenerator};

use crate::succeed;

pub(super) const LINEITEM: &str = "l_orderkey bigint, l_partkey integer, l_suppkey integer, l_linenumber integer, \
    l_quantity decimal(15,2), l_extendedprice decimal(15,2), l_discount decimal(15,2), l_tax decimal(15,2), \
    l_returnflag text, l_linestatus text, l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct text, \
    l_shipmode text, l_comment text";

pub(super) const ORDERS: &str = "o_orderkey bigint not null, o_custkey integer, o_orderstatus text, \
    o_totalprice decimal(15,2), o_orderdate date, o_orderpriority text, o_clerk text, o_shippriority integer, o_comment text";

/// So that 1.8 million line items go with 1 million orders.
const ORDERS_SCALE: f64 = 0.67 / 0.3;
const FEW_ROWS: usize = 14;

/// Another process makes it, since a child's peak of memory starts at its parent's.
pub(super) fn folder(scale: f64) -> Result<PathBuf> {
    let folder = cache().join(format!("tpch-{scale}"));
    if !folder.join("orders.csv").exists() {
        fs::remove_dir_all(&folder).ok();
        let partial = folder.with_added_extension("partial");
        succeed(Command::new(std::env::current_exe()?).args(["generate", &scale.to_string()]).arg(&partial))?;
        fs::rename(partial, &folder)?;
    }
    Ok(folder)
}

pub(crate) fn generate(scale: f64, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let line_items = || LineItemGenerator::new(scale, 1, 1).into_iter().map(LineItemCsv::new);
    write(&folder.join("lineitem.csv"), LineItemCsv::header(), line_items())?;
    let orders = OrderGenerator::new(scale * ORDERS_SCALE, 1, 1).into_iter().map(OrderCsv::new);
    write(&folder.join("orders.csv"), OrderCsv::header(), orders)?;
    write(&folder.join("few.csv"), LineItemCsv::header(), line_items().take(FEW_ROWS))
}

fn write(path: &Path, header: &str, mut rows: impl Iterator<Item = impl Display>) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "{header}")?;
    rows.try_for_each(|row| writeln!(file, "{row}"))?;
    Ok(file.flush()?)
}
