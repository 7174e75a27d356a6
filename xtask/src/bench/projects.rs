//! The jobs that a project's size makes slow: many mappings, and many sessions.

use anyhow::Result;
use eltra_test_servers::query;

use super::Job;
use super::contender::Contender;
use super::stage::Bench;

/// Mappings to a layer. Each joins two of the layer before.
const WIDTH: usize = 50;
const SESSIONS: usize = 100_000;

impl Bench {
    pub(super) fn check_many(&self) -> Result<Job> {
        let models = self.write_layers("checked", 1000)?;
        let mut contenders = vec![self.in_project("checked", &["check", "--offline"])];
        for (name, cache) in [("`dbt parse`", "--no-partial-parse"), ("`dbt parse`, from its cache", "--partial-parse")]
        {
            contenders.extend(self.dbt(&models, &["parse", cache])?.map(|dbt| dbt.named(name)));
        }
        self.layers_job(contenders, "seed")
    }

    pub(super) fn run_many(&self) -> Result<Job> {
        let models = self.write_layers("planned", 200)?;
        let contenders = [Some(self.in_project("planned", &["run", "all"])), self.dbt(&models, &["run"])?];
        let job = self.layers_job(contenders.into_iter().flatten().collect(), "m199")?;
        Ok(Job { reset: vec![(0..200).map(|number| format!("drop table if exists m{number};")).collect()], ..job })
    }

    pub(super) fn list_sessions(&self) -> Result<Job> {
        self.write_layers("logged", 1)?;
        let list = self.in_project("logged", &["session", "list"]);
        list.measure()?;
        let repository = format!("sqlite:{}", self.scratch("logged/.eltra/repository.db"));
        let fill = format!(
            "with recursive n (i) as (select 1 union all select i + 1 from n where i < {SESSIONS}),
             today (i, moment) as (select i, unixepoch() * 1000000 - {SESSIONS} + i from n)
             insert or replace into session (id, name, context, owner, status, started, ended)
             select i, 'm0', 'bench', i, 'done', moment, moment from today"
        );
        query(&repository, &fill)?;
        let check = ("select count(*) from session".into(), vec![vec![Some(SESSIONS.to_string())]]);
        Ok(Job { database: repository, contenders: vec![list], check, ..Job::default() })
    }

    fn layers_job(&self, contenders: Vec<Contender>, table: &str) -> Result<Job> {
        query(
            &self.target,
            "create table if not exists seed as select id, id * 2 as amount from generate_series(1, 100) id",
        )?;
        let check = (format!("select sum(amount) from {table}"), query(&self.target, "select sum(amount) from seed")?);
        Ok(Job { database: self.target.clone(), contenders, check, ..Job::default() })
    }

    /// Writes a project with a plan of all its mappings, and gives its twin's models.
    fn write_layers(&self, project: &str, count: usize) -> Result<Vec<(String, String)>> {
        let select = |number: usize, table: &dyn Fn(usize) -> String, seed: &str| {
            let parent = |shift| {
                number.checked_sub(WIDTH).map_or(seed.into(), |own| table(own / WIDTH * WIDTH + (own + shift) % WIDTH))
            };
            format!(
                "select a.id, greatest(a.amount, b.amount) as amount\nfrom {} a\njoin {} b on b.id = a.id\nwhere a.amount > 0",
                parent(0),
                parent(1)
            )
        };
        let write = |path: &str, text: &str| self.write(&format!("{project}/{path}"), text);
        write("eltra.toml", &format!("servers.dw.url = '{}'\ncontexts.bench.dw = 'dw'", self.target))?;
        write("plans/all.toml", "targets = ['dw.m*']")?;
        let twin = |number| {
            let own = select(number, &|other| format!("dw.m{other}"), "dw.seed");
            write(
                &format!("mappings/m{number}.sql"),
                &format!("/*\ntarget = 'dw.m{number}'\noptions.truncate = true\n*/\n{own}"),
            )?;
            Ok((format!("models/m{number}.sql"), select(number, &|other| format!("{{{{ ref('m{other}') }}}}"), "seed")))
        };
        (0..count).map(twin).collect()
    }
}
