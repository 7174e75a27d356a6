//! Loads that are not a plain copy of one large table from nearby.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use eltra_test_servers::query;

use super::Job;
use super::contender::Contender;
use super::data::LINEITEM;
use super::stage::Bench;

const BY_HAND: &str = "by hand";
const SMALL_TABLES: usize = 1000;
const ONE_WAY: Duration = Duration::from_millis(10);

impl Bench {
    pub(super) fn with_expressions(&self) -> Result<Job> {
        let columns = LINEITEM.split(", ").filter_map(|column| column.split(' ').next()).collect::<Vec<_>>().join(", ");
        let results =
            columns.replace("l_comment", "upper(l_comment) as l_comment").replace("l_tax", "l_tax * 2 as l_tax");
        self.staged("", &format!("select {results} from files.lineitem"), &format!("select {results} from work"))
    }

    pub(super) fn join_across_servers(&self) -> Result<Job> {
        let parts = "create table if not exists part as select distinct l_partkey as id from lineitem; analyze part";
        query(&self.source, parts)?;
        let fetch = format!(
            "create temp table p (id integer)\0\\copy p from program '{} -Xq {} -c \"copy part to stdout\"'",
            self.psql.display(),
            self.source
        );
        let select =
            |items: &str, parts: &str| format!("select l.* from {items} l join {parts} p on p.id = l.l_partkey");
        self.staged(&fetch, &select("files.lineitem", "src.part"), &select("work", "p"))
    }

    /// `first` are commands of psql, with a NUL between them.
    fn staged(&self, first: &str, select: &str, by_hand: &str) -> Result<Job> {
        let steps = [
            format!("create temp table work ({LINEITEM})"),
            format!("\\copy work from '{}' csv header", self.csv("lineitem")),
            format!("insert into lineitem {by_hand}"),
        ];
        let steps: Vec<&str> = first.split_terminator('\0').chain(steps.iter().map(String::as_str)).collect();
        let contenders =
            vec![self.eltra(self.urls(), "lineitem", "", select)?, self.psql(BY_HAND, &self.target, &steps)];
        self.line_item_job(&self.target, "checkpoint", "lineitem", contenders)
    }

    /// Of 14 rows each, into tables that exist. By hand, each is a transaction too.
    pub(super) fn many_small(&self, schema: &str) -> Result<Job> {
        let each = |line: &dyn Fn(usize) -> String| (0..SMALL_TABLES).map(line).collect::<String>();
        query(&self.source, &each(&|number| format!("create table if not exists small{number} as table few;")))?;
        let rows = std::fs::read_to_string(self.csv("few"))?;
        (0..SMALL_TABLES).try_for_each(|number| self.write(&format!("shapes/small{number}.csv"), &rows))?;
        let path = |number| self.scratch(&format!("shapes/small{number}.csv"));
        let unload = each(&|number| format!("\\copy small{number} to '{}' csv header\n", path(number)));
        let load = each(&|number| format!("\\copy small{number} from '{}' csv header\n", path(number)));
        let fetch =
            if schema == "src" { format!("\\c {}\n{unload}\\c {}\n", self.source, self.target) } else { String::new() };
        self.write("small.sql", &(fetch + &load))?;
        let (header, select) = (format!("for_each = '{schema}.small*'"), format!("select * from {schema}.#TABLE"));
        let from = if schema == "src" { self.source.clone() } else { self.scratch("shapes") };
        let contenders = vec![
            self.eltra(self.urls(), "#TABLE", &header, &select)?,
            self.in_project("", &["copy", &from, &self.target, "--table", "small*"]).named("`eltra copy`"),
            self.psql(BY_HAND, &self.target, &[&format!("\\i {}", self.scratch("small.sql"))]),
        ];
        let all = each(&|number| format!(" union all select l_orderkey from small{number}"));
        let totals = format!("select count(*), sum(l_orderkey) from (select 0 as l_orderkey{all}) t");
        Ok(Job {
            database: self.target.clone(),
            reset: vec![each(&|number| {
                format!("create table if not exists small{number} ({LINEITEM}); delete from small{number};")
            })],
            contenders,
            check: (totals.clone(), query(&self.source, &totals)?),
            ..Job::default()
        })
    }

    pub(super) fn far_away(&self, file: &str) -> Result<Job> {
        let mut url = url::Url::parse(&self.target)?;
        url.set_port(Some(delay(url.port().context("the server has no port")?)?)).ok();
        let contenders = vec![
            self.eltra((&self.source, url.as_str()), "lineitem", "", &format!("select * from files.{file}"))?,
            self.psql(BY_HAND, url.as_str(), &[&format!("\\copy lineitem from '{}' csv header", self.csv(file))]),
        ];
        self.line_item_job(&self.target, "checkpoint", file, contenders)
    }

    pub(super) fn through_a_socket(&self) -> Result<Job> {
        let inside = self.eltra(self.urls(), "lineitem", "", "select * from files.lineitem")?;
        let (socket, settings) = (self.scratch("pg.sock"), std::fs::read_to_string(self.scratch("eltra.toml"))?);
        self.write("apart/eltra.toml", &format!("{settings}servers.dw.socket = '{socket}'"))?;
        self.write("apart/mappings/load.sql", &std::fs::read_to_string(self.scratch("mappings/load.sql"))?)?;
        let script = format!(
            "rm -f {socket}; {eltra} connector serve postgres --socket {socket} & until [ -S {socket} ]; do sleep 0.005; done
             {eltra} run load --project {project}; status=$?; kill $!; wait; exit $status",
            eltra = Self::binary().display(),
            project = self.scratch("apart"),
        );
        let contenders =
            vec![Contender::new("Eltra", Path::new("bash"), ["-c", &script]), inside.named("in one process")];
        self.line_item_job(&self.target, "checkpoint", "lineitem", contenders)
    }
}

/// Gives a port of this machine that leads to `port`, as if from far away.
fn delay(port: u16) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let own = listener.local_addr()?.port();
    thread::spawn(move || -> std::io::Result<()> {
        for client in listener.incoming() {
            let (client, server) = (client?, TcpStream::connect(("127.0.0.1", port))?);
            relay(client.try_clone()?, server.try_clone()?)?;
            relay(server, client)?;
        }
        Ok(())
    });
    Ok(own)
}

fn relay(mut from: TcpStream, mut to: TcpStream) -> std::io::Result<()> {
    let (sender, on_the_way) = mpsc::sync_channel::<(Instant, Vec<u8>)>(256);
    to.set_nodelay(true)?;
    thread::spawn(move || {
        let mut buffer = vec![0; 256 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            sender.send((Instant::now() + ONE_WAY, buffer[..length].into())).ok();
        }
    });
    thread::spawn(move || {
        for (due, bytes) in on_the_way {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes).ok();
        }
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
