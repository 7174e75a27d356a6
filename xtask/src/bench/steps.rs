//! The jobs of procedures, packages and tools.

use std::fs;

use anyhow::Result;
use eltra_test_servers::query;

use super::Job;
use super::contender::Contender;
use super::formats::CSV;
use super::stage::Bench;

const DRIVING: &str = "select l_orderkey, l_quantity, l_shipdate, l_comment from first_rows";

const CLIENT_LOOP: &str = "import sys, psycopg2, psycopg2.extras; \
    source, target = (psycopg2.connect(url) for url in sys.argv[1:3]); rows = source.cursor(); rows.execute(sys.argv[3]); \
    psycopg2.extras.execute_values(target.cursor(), 'insert into driven values %s', rows, page_size=1000); target.commit()";

impl Bench {
    /// Beside the mapping that writes the same file.
    pub(super) fn unload_by_tool(&self) -> Result<Job> {
        let mut job = self.unload(&CSV)?;
        let line =
            "OdiSqlUnload -FILE=out/out.csv -SCHEMA=src -HEADER=YES -FIELD_SEP=, -ROW_SEP=\\n\nselect * from lineitem";
        let mapping = job.contenders.swap_remove(0).named("a mapping");
        job.contenders = vec![self.object("packages/by_tool", &format!("[[step]]\ntool = '''{line}'''"))?, mapping];
        Ok(job)
    }

    pub(super) fn driven_inserts(&self) -> Result<Job> {
        query(&self.source, "create table if not exists first_rows as select * from lineitem limit 100000")?;
        let insert = "insert into dw.driven values (:l_orderkey, :l_quantity, :l_shipdate, :l_comment)";
        let task = format!("[[task]]\nsource = {{ on = 'src', sql = '{DRIVING}' }}\non = 'dw'\nsql = '{insert}'");
        let mut contenders = vec![self.object("procedures/driven", &task)?];
        let python = self.python(&["-c", CLIENT_LOOP, &self.source, &self.target, DRIVING]);
        contenders.extend(python.map(|python| python.named("psycopg2's `execute_values`")));
        let totals = "select count(*), sum(l_orderkey), sum(l_quantity), max(l_shipdate), sum(length(l_comment)) from";
        let columns = "l_orderkey bigint, l_quantity numeric(15,2), l_shipdate date, l_comment varchar(44)";
        Ok(Job {
            database: self.target.clone(),
            reset: vec![format!("drop table if exists driven; create table driven ({columns})")],
            contenders,
            check: (format!("{totals} driven"), query(&self.source, &format!("{totals} first_rows"))?),
            ..Job::default()
        })
    }

    /// Half of its steps count, and half ask whether to go on.
    pub(super) fn long_loop(&self) -> Result<Job> {
        let note = "task = [{ on = 'dw', sql = 'insert into dw.rounds values (#N)' }]";
        let steps = "step = [{ name = 'count', increment = { N = 1 } }, { if = '#N < 5000', then = 'count' }, { run = 'note' }]";
        self.object("procedures/note", note)?;
        let contenders = vec![self.object("packages/long_loop", steps)?];
        let settings = self.scratch("eltra.toml");
        fs::write(&settings, fs::read_to_string(&settings)? + "variables.N = { type = 'number', default = 0 }\n")?;
        Ok(Job {
            database: self.target.clone(),
            reset: vec!["drop table if exists rounds; create table rounds (n integer)".into()],
            contenders,
            check: ("select n from rounds".into(), vec![vec![Some("5000".into())]]),
            ..Job::default()
        })
    }

    /// `path` is that of a procedure or a package, with no extension.
    fn object(&self, path: &str, text: &str) -> Result<Contender> {
        let (_, name) = path.split_once('/').unwrap_or_default();
        self.write(&format!("{path}.toml"), text)?;
        self.run(name, (&self.source, &self.target))
    }
}
