//! The jobs that unload `lineitem` from PostgreSQL into each format, and that load it from there.

use std::fs;

use anyhow::Result;
use eltra_test_servers::query;

use super::Job;
use super::contender::Contender;
use super::data::LINEITEM;
use super::stage::Bench;

pub(super) struct Format {
    file: &'static str,
    /// The options of DuckDB's COPY, if it has the format.
    duckdb: Option<&'static str>,
}

pub(super) const CSV: Format = Format { file: "out.csv", duckdb: Some("header") };
pub(super) const GZIP: Format = Format { file: "out.csv.gz", duckdb: Some("header") };
pub(super) const FIXED: Format = Format { file: "out.txt", duckdb: None };
pub(super) const XML: Format = Format { file: "out.xml", duckdb: None };
pub(super) const JSON: Format = Format { file: "out.jsonl", duckdb: Some("format json") };
pub(super) const PARQUET: Format = Format { file: "out.parquet", duckdb: Some("format parquet") };
pub(super) const XLSX: Format = Format { file: "out.xlsx", duckdb: Some("format xlsx, header true") };

const WIDTHS: [usize; 16] = [10, 9, 8, 2, 6, 10, 5, 5, 1, 1, 10, 10, 10, 17, 7, 44];

impl Bench {
    pub(super) fn unload(&self, format: &Format) -> Result<Job> {
        let (table, path) = (self.table_for(format)?, self.scratch(&format!("out/{}", format.file)));
        let mut contenders = vec![self.unloading(format, table)?];
        contenders.extend(
            format
                .duckdb
                .and_then(|how| self.duckdb(&self.source, &format!("copy (from pg.{table}) to '{path}' ({how})"))),
        );
        if format.file == CSV.file {
            contenders.push(self.psql("`\\copy`", &self.source, &[&format!("\\copy lineitem to '{path}' csv header")]));
            let source = format!("{}?sslmode=disable", self.source);
            contenders.extend(self.dlt(&self.source, &self.scratch("out")));
            contenders.extend(self.ingest(&source, "public.lineitem", (&format!("csv://{path}"), "lineitem"), &[]));
            contenders.extend(self.sling(&[
                "--src-conn",
                &source,
                "--src-stream",
                "public.lineitem",
                "--tgt-object",
                &format!("file://{path}"),
            ]));
        }
        // dlt names its file itself.
        let written = if format.file == CSV.file { "**/*.csv" } else { format.file };
        let collect = Some(self.loading(written)?);
        Ok(Job {
            collect,
            output: Some(self.scratch("out").into()),
            ..self.line_item_job(&self.target, "checkpoint", table, contenders)?
        })
    }

    pub(super) fn load(&self, format: &Format) -> Result<Job> {
        let (table, path) = (self.table_for(format)?, self.scratch(&format!("out/{}", format.file)));
        fs::remove_dir_all(self.scratch("out")).ok();
        self.unloading(format, table)?.measure()?;
        let mut contenders = vec![self.loading(format.file)?];
        contenders.extend(
            format.duckdb.and_then(|how| self.duckdb(&self.target, &format!("copy pg.lineitem from '{path}' ({how})"))),
        );
        self.line_item_job(&self.target, "checkpoint", table, contenders)
    }

    /// A sheet holds a million rows at most. A fixed field keeps no spaces around its text, nor does DuckDB's sheet.
    fn table_for(&self, format: &Format) -> Result<&'static str> {
        let (table, filter) = match format.file {
            "out.xlsx" => ("quarter", "l_partkey % 4 = 0"),
            "out.txt" => ("trimmed", "true"),
            _ => return Ok("lineitem"),
        };
        let columns = names().collect::<Vec<_>>().join(", ").replace("l_comment", "trim(l_comment) as l_comment");
        let fill = format!("create table if not exists {table} as select {columns} from lineitem where {filter}");
        query(&self.source, &fill)?;
        query(&self.source, &format!("vacuum (freeze, analyze) {table}")).map(|_| table)
    }

    fn unloading(&self, format: &Format, table: &str) -> Result<Contender> {
        self.model("written", format.file)?;
        self.mapping("unload", (&self.source, &self.target), "out.written", "", &format!("select * from src.{table}"))
    }

    fn loading(&self, file: &str) -> Result<Contender> {
        self.model("found", file)?;
        self.eltra((&self.source, &self.target), "lineitem", "", "select * from out.found")
    }

    /// Only fixed width has its columns listed.
    fn model(&self, name: &str, file: &str) -> Result<()> {
        let columns =
            LINEITEM.split(", ").zip(WIDTHS).map(|(column, width)| format!("{column} options (width = {width})"));
        let columns = if file == FIXED.file { columns.collect::<Vec<_>>().join(", ") } else { String::new() };
        fs::create_dir_all(self.scratch("models/out"))?;
        Ok(fs::write(
            self.scratch(&format!("models/out/{name}.sql")),
            format!("create table {name} ({columns}) with (file = '{file}')"),
        )?)
    }
}

fn names() -> impl Iterator<Item = &'static str> {
    LINEITEM.split(", ").filter_map(|column| column.split(' ').next())
}
