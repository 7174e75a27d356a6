//! Loads of data that is unlike TPC-H, each beside what one would do by hand.

use anyhow::Result;
use eltra_test_servers::query;

use super::Job;
use super::contender::Contender;
use super::stage::Bench;

pub(super) struct Shape {
    table: &'static str,
    /// At the usual scale.
    rows: f64,
    /// Of `id`, which counts the rows.
    columns: fn() -> String,
}

pub(super) const WIDE: Shape = Shape {
    table: "wide",
    rows: 30_000.0,
    columns: || {
        let kinds = ["id * N % 9973", "'v' || id % N", "(id % N / 7.0)::decimal(9,2)", "date '2020-01-01' + id % N"];
        let column =
            |number: usize| format!("{} as c{number}", kinds[number % 4].replace('N', &(number + 1).to_string()));
        (1..500).map(column).collect::<Vec<_>>().join(", ")
    },
};
pub(super) const PROSE: Shape = Shape {
    table: "prose",
    rows: 100_000.0,
    columns: || r#"repeat('She said "' || md5(id::text) || E'", and left,\nto Köln. ', 1 + id % 50) as body"#.into(),
};
pub(super) const EVENTS: Shape = Shape {
    table: "events",
    rows: 800_000.0,
    columns: || {
        "md5(id::text)::uuid as visitor, timestamptz '2024-01-01' + id * interval '1.000123 s' as seen, id % 3 = 0 as is_new,
         sqrt(id) as score, jsonb_build_object('page', '/p/' || id % 1000, 'tags', array[id % 7, id % 11]) as detail,
         case when id % 50 = 0 then 'promo' end as campaign, case when id % 9 = 0 then id end as referrer"
            .into()
    },
};

const COPY_IN: &str = "`\\copy`";

impl Bench {
    /// Through each command that loads.
    pub(super) fn shape_from_csv(&self, shape: &Shape, indexes: &str) -> Result<Job> {
        let (table, csv) = (shape.table, self.make(shape)?);
        let run = self.eltra(self.urls(), table, "", &format!("select * from shapes.{table}"))?;
        self.in_project("", &["scenario", "generate", "load"]).measure()?;
        let contenders = vec![
            run,
            self.in_project("", &["scenario", "run", "load"]).named("as a scenario"),
            self.in_project("", &["copy", &csv, &self.target]).named("`eltra copy`"),
            self.psql(COPY_IN, &self.target, &[&format!("\\copy {table} from '{csv}' csv header")]),
        ];
        self.shape_job(shape, indexes, contenders)
    }

    /// Eltra finds the types, and by hand they are known.
    pub(super) fn shape_sniffed(&self, shape: &Shape) -> Result<Job> {
        let (table, csv) = (shape.table, self.make(shape)?);
        let by_hand = [
            format!("create table {table} ({})", self.definition(table)?),
            format!("\\copy {table} from '{csv}' csv header"),
        ];
        let contenders = vec![
            self.eltra(self.urls(), table, "", &format!("select * from shapes.{table}"))?,
            self.psql(COPY_IN, &self.target, &[&by_hand[0], &by_hand[1]]),
        ];
        let totals = format!("select count(*), sum(id) from {table}");
        let job = self.shape_job(shape, &format!("drop table {table}"), contenders)?;
        Ok(Job { check: (totals.clone(), query(&self.source, &totals)?), ..job })
    }

    pub(super) fn shape_between_servers(&self, shape: &Shape) -> Result<Job> {
        let (table, _) = (shape.table, self.make(shape)?);
        let unload = format!("{} -Xq {} -c 'copy {table} to stdout binary'", self.psql.display(), self.source);
        let contenders = vec![
            self.eltra(self.urls(), table, "", &format!("select * from src.{table}"))?,
            self.pipe("binary COPY through a pipe", &unload, table, "binary"),
        ];
        self.shape_job(shape, "", contenders)
    }

    pub(super) fn shape_to_csv(&self, shape: &Shape) -> Result<Job> {
        let (table, path) = (shape.table, self.scratch("out/shape.csv"));
        self.make(shape)?;
        let line = format!(
            "OdiSqlUnload -FILE=out/shape.csv -SCHEMA=src -HEADER=YES -FIELD_SEP=, -ROW_SEP=\\n\nselect * from {table}"
        );
        let contenders = vec![
            self.mapping("unload", self.urls(), "out.shape", "", &format!("select * from src.{table}"))?,
            self.in_project("", &["tool", &line]).named("OdiSqlUnload"),
            self.psql(COPY_IN, &self.source, &[&format!("\\copy {table} to '{path}' csv header")]),
        ];
        let collect = Some(self.psql("checking", &self.target, &[&format!("\\copy {table} from '{path}' csv header")]));
        Ok(Job { collect, output: Some(self.scratch("out").into()), ..self.shape_job(shape, "", contenders)? })
    }

    /// Gives the path of its CSV.
    fn make(&self, Shape { table, rows, columns }: &Shape) -> Result<String> {
        let csv = self.scratch(&format!("shapes/{table}.csv"));
        if !std::fs::exists(&csv)? {
            self.write(&format!("shapes/{table}.csv"), "")?;
            let create = format!(
                "create table {table} as select id, {} from generate_series(1, {}) id",
                columns(),
                self.scaled(*rows)
            );
            let steps =
                [create, format!("vacuum (freeze, analyze) {table}"), format!("\\copy {table} to '{csv}' csv header")];
            self.psql("making", &self.source, &steps.each_ref().map(String::as_str)).measure()?;
        }
        Ok(csv)
    }

    fn definition(&self, table: &str) -> Result<String> {
        let columns = format!(
            "select string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' order by attnum)
             from pg_attribute where attrelid = '{table}'::regclass and attnum > 0"
        );
        Ok(query(&self.source, &columns)?.concat().into_iter().flatten().collect())
    }

    /// Every value is checked, by a sum of the rows' hashes.
    fn shape_job(&self, Shape { table, .. }: &Shape, then: &str, contenders: Vec<Contender>) -> Result<Job> {
        let totals = format!("select count(*), sum(hashtext(t::text)) from {table} t");
        Ok(Job {
            database: self.target.clone(),
            reset: vec![
                format!("drop table if exists {table}; create table {table} ({}); {then}", self.definition(table)?),
                "checkpoint".into(),
            ],
            contenders,
            check: (totals.clone(), query(&self.source, &totals)?),
            ..Job::default()
        })
    }
}
