//! A merge on Trino. `orders` changes as it does for [PostgreSQL](super::changes).

use std::path::Path;

use anyhow::Result;
use eltra_test_servers::{Purpose, Trino, query};

use super::Job;
use super::changes::{COMPARED, TOTALS};
use super::contender::Contender;
use super::data::ORDERS;
use super::stage::Bench;
use crate::install::TRINO;

impl Bench {
    pub(super) fn merge_on_trino(&self) -> Result<Job> {
        TRINO.find_or_install()?;
        let server = Trino::start(Purpose::Benchmarks, None)?;
        let url = server.create_database("target")?;
        query(&url, &format!("create table old_orders ({})", ORDERS.replace("text", "varchar")))?;
        self.eltra((&url, &url), "old_orders", "", "select * from files.orders")?.measure()?;
        let changed = COMPARED.replace(
            "o_totalprice",
            "cast(o_totalprice + if(o_orderkey % 19 = 0, 1, 0) as decimal(15,2)) as o_totalprice",
        );
        query(
            &url,
            &format!(
                "create table new_orders as select o_orderkey, {changed} from old_orders
                 union all select o_orderkey + 1000000000, {COMPARED} from old_orders where o_orderkey % 19 = 1"
            ),
        )?;
        let each = |form: &str, between| {
            COMPARED.split(", ").map(|name| form.replace('#', name)).collect::<Vec<_>>().join(between)
        };
        let merge = format!(
            "merge into orders t using new_orders s on t.o_orderkey = s.o_orderkey
             when matched and ({}) then update set {} when not matched then insert values (s.o_orderkey, {})",
            each("t.# is distinct from s.#", " or "),
            each("# = s.#", ", "),
            each("s.#", ", "),
        );
        let eltra = self.eltra(
            (&url, &url),
            "orders",
            "ikm = 'merge'\noptions.key = 'o_orderkey'",
            "select * from dw.new_orders",
        )?;
        let by_hand = Contender::new("MERGE by hand", Path::new(&std::env::current_exe()?), ["query", &url, &merge]);
        let reset = "drop table if exists orders; create table orders as select * from old_orders";
        // The JVM is several times slower until it has run each a few times.
        for contender in [&eltra, &by_hand].repeat(3) {
            query(&url, reset).and_then(|_| contender.measure())?;
        }
        Ok(Job {
            reset: vec![reset.into()],
            contenders: vec![eltra, by_hand],
            check: (format!("{TOTALS} orders"), query(&url, &format!("{TOTALS} new_orders"))?),
            database: url,
            _server: Some(Box::new(server)),
            ..Job::default()
        })
    }
}
