//! Each IKM with MariaDB or SQLite as its target. `orders` changes as it does for [PostgreSQL](super::changes).

use anyhow::{Context, Result};
use eltra_test_servers::{Log, MariaDb, Purpose, find_program, query};

use super::Job;
use super::changes::{COMPARED, TOTALS};
use super::contender::Contender;
use super::data::ORDERS;
use super::stage::Bench;
use crate::install::{MARIADB, SQLITE};

/// With `s` for the new rows and `t` for the target, how an engine says what is not standard.
struct Dialect {
    same: &'static str,
    /// `SET` and `CONDITION` are filled in.
    update: &'static str,
}

const OF_SQLITE: Dialect =
    Dialect { same: "is", update: "update orders as t set SET from new_orders s where CONDITION" };
const OF_MARIADB: Dialect = Dialect { same: "<=>", update: "update new_orders s join orders t on CONDITION set SET" };

impl Bench {
    pub(super) fn on_sqlite(&self, ikm: &str) -> Result<Job> {
        let (file, shell) = (self.scratch(&format!("{ikm}.db")), SQLITE.find_or_install()?);
        let import = format!(".import --csv --skip 1 '{}' orders", self.csv("orders"));
        let by_hand = |script: &str| Contender::new("by hand", &shell, [&file, script]);
        self.on_engine(&format!("sqlite:{file}"), &OF_SQLITE, ikm, &import, by_hand)
    }

    pub(super) fn on_mariadb(&self, ikm: &str) -> Result<Job> {
        MARIADB.find_or_install()?;
        let (server, client) = (
            MariaDb::start(Purpose::Benchmarks, Log::Usual)?,
            find_program("mariadb").context("MariaDB's client is not installed")?,
        );
        let import = format!(
            "load data local infile '{}' into table orders fields terminated by ',' optionally enclosed by '\"' ignore 1 lines",
            self.csv("orders")
        );
        let login = format!("--no-defaults --local-infile -uroot -h127.0.0.1 -P{} target -e", server.port);
        let by_hand = |script: &str| Contender::new("by hand", &client, login.split(' ').chain([script]));
        let job = self.on_engine(&server.create_database("target")?, &OF_MARIADB, ikm, &import, by_hand)?;
        Ok(Job { _server: Some(Box::new(server)), ..job })
    }

    fn on_engine(
        &self,
        url: &str,
        dialect: &Dialect,
        ikm: &str,
        import: &str,
        by_hand: impl Fn(&str) -> Contender,
    ) -> Result<Job> {
        let columns = ORDERS.replace("text", "varchar(80)");
        let changed = COMPARED.replace("o_totalprice", "o_totalprice + (o_orderkey % 19 = 0 and 1)");
        query(url, &format!("create table old_orders ({columns}); create table new_orders ({columns})"))?;
        self.eltra((url, url), "old_orders", "", "select * from files.orders")?.measure()?;
        query(
            url,
            &format!(
                "insert into new_orders select o_orderkey, {changed} from old_orders
             union all select o_orderkey + 1000000000, {COMPARED} from old_orders where o_orderkey % 19 = 1"
            ),
        )?;

        let each =
            |form: &dyn Fn(&str) -> String, between| COMPARED.split(", ").map(form).collect::<Vec<_>>().join(between);
        let differs = format!(
            "t.o_orderkey = s.o_orderkey and not ({})",
            each(&|name| format!("t.{name} {} s.{name}", dialect.same), " and ")
        );
        let change = |set: &str, current: &str, more: &str| {
            let update = dialect.update.replace("CONDITION", &format!("{differs} {current}")).replace("SET", set);
            let is_new = format!("not exists (select 1 from orders t where t.o_orderkey = s.o_orderkey {current})");
            format!("begin; {update}; insert into orders select s.* {more} from new_orders s where {is_new}; commit")
        };
        let assigned = each(&|name| format!("{}{name} = s.{name}", if dialect.same == "is" { "" } else { "t." }), ", ");
        let (create, script, current) = match ikm {
            "append" => (format!("create table orders ({columns})"), import.into(), ""),
            "merge" => (
                format!("create table orders ({columns}, primary key (o_orderkey)); insert into orders select * from old_orders"),
                change(&assigned, "", ""),
                "",
            ),
            _ => (
                format!(
                    "create table orders ({columns}, valid_from datetime(6), valid_to datetime(6), is_current boolean);
                     insert into orders select old_orders.*, '2020-01-01 00:00:00', '2400-01-01 00:00:00', true from old_orders;
                     create index by_key on orders (o_orderkey)"
                ),
                change("is_current = false, valid_to = current_timestamp", "and t.is_current", ", current_timestamp, '2400-01-01', true"),
                "where is_current",
            ),
        };
        let (header, select, like) = match ikm {
            "append" => (String::new(), "select * from files.orders", "old_orders"),
            _ => (format!("ikm = '{ikm}'\noptions.key = ['o_orderkey']"), "select * from dw.new_orders", "new_orders"),
        };
        // SQLite adds floats, in an order of its own.
        let totals = TOTALS.replace("sum(o_totalprice)", "sum(round(o_totalprice * 100))");
        Ok(Job {
            database: url.into(),
            reset: vec![format!("drop table if exists orders; {create}")],
            contenders: vec![self.eltra((url, url), "orders", &header, select)?, by_hand(&script)],
            check: (format!("{totals} orders {current}"), query(url, &format!("{totals} {like}"))?),
            ..Job::default()
        })
    }
}
