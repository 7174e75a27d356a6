//! The jobs that bring a table of `orders` up to date: 5% of its rows have changed, and 5% are new. The source is in
//! the same database, and has no index.

use anyhow::Result;
use eltra_test_servers::query;

use super::Job;
use super::contender::Contender;
use super::data::ORDERS;
use super::stage::Bench;

pub(super) const COMPARED: &str =
    "o_custkey, o_orderstatus, o_totalprice, o_orderdate, o_orderpriority, o_clerk, o_shippriority, o_comment";
pub(super) const TOTALS: &str = "select count(*), sum(o_orderkey), sum(o_totalprice) from";
const KEY: &str = "[options]\nkey = ['o_orderkey']";
/// With ingestr's names, so that all contenders have the same table.
const HISTORY: &str =
    "start = '_scd_valid_from'\nend = '_scd_valid_to'\ncurrent_flag = '_scd_is_current'\nend_value = ''";

const FOR_SNAPSHOT: &str = "alter table orders add dbt_updated_at timestamp,
    add dbt_scd_id text; alter table orders alter dbt_scd_id type text using md5(o_orderkey::text); analyze orders";

impl Bench {
    pub(super) fn merge(&self) -> Result<Job> {
        let mut contenders = vec![self.eltra_on_orders("ikm = 'merge'", "")?, self.merge_by_hand("")];
        contenders.extend(self.ingestr_on_orders("merge"));
        let model = format!(
            "{{{{ config(materialized='incremental', incremental_strategy='merge', unique_key='o_orderkey') }}}}
             select s.* from new_orders s left join {{{{ this }}}} t on s.o_orderkey = t.o_orderkey
             where t.o_orderkey is null or ({}) is distinct from ({})",
            of("s"),
            of("t")
        );
        contenders.extend(
            self.dbt(&[("models/orders.sql".into(), model)], &["run"])?.map(|dbt| dbt.named("dbt, filtered by hand")),
        );
        self.orders_job(
            "create table orders as table old_orders; alter table orders add primary key (o_orderkey)",
            "",
            contenders,
        )
    }

    pub(super) fn scd2(&self) -> Result<Job> {
        let close = "update orders set _scd_valid_to = now(), _scd_is_current = false \
            where ctid = any (array(select tid from delta where tid is not null))";
        let insert = format!("insert into orders select o_orderkey, {COMPARED}, now(), null, true from delta");
        let mut contenders = vec![
            self.eltra_on_orders("ikm = 'scd2'", HISTORY)?,
            self.best_sql("and t._scd_is_current", close, &insert),
        ];
        contenders.extend(self.ingestr_on_orders("scd2"));
        let snapshot = "{% snapshot orders %} {{ config(unique_key='o_orderkey', strategy='check', check_cols='all',
            snapshot_meta_column_names={'dbt_valid_from': '_scd_valid_from', 'dbt_valid_to': '_scd_valid_to'}) }}
            select * from new_orders {% endsnapshot %}";
        let dbt = self.dbt(&[("snapshots/orders.sql".into(), snapshot.into())], &["snapshot"])?;
        contenders.extend(dbt.map(|dbt| dbt.needing(FOR_SNAPSHOT)));
        let create = "create table orders as select *, timestamptz '2020-01-01' as _scd_valid_from, \
            null::timestamptz as _scd_valid_to, true as _scd_is_current from old_orders";
        self.orders_job(create, "where _scd_valid_to is null", contenders)
    }

    /// The key may be NULL, and is in one row.
    pub(super) fn merge_on_nullable_key(&self) -> Result<Job> {
        let select = "select nullif(o_orderkey, 1) as o_orderkey";
        let header = format!("ikm = 'merge'\n{KEY}");
        let eltra = self.eltra(
            (&self.target, &self.target),
            "orders",
            &header,
            &format!("{select}, {COMPARED} from src.new_orders"),
        )?;
        let job =
            self.orders_job(&format!("create table orders as {select}, {COMPARED} from old_orders"), "", vec![eltra])?;
        Ok(Job { check: (job.check.0.replace("sum(o_orderkey)", "sum(coalesce(o_orderkey, 1))"), job.check.1), ..job })
    }

    /// The key has two columns, of which one is text.
    pub(super) fn merge_on_composite_key(&self) -> Result<Job> {
        let header = "ikm = 'merge'\noptions.key = ['o_orderkey', 'o_clerk']";
        let eltra = self.eltra((&self.target, &self.target), "orders", header, "select * from src.new_orders")?;
        let create =
            "create table orders as table old_orders; alter table orders add primary key (o_orderkey, o_clerk)";
        self.orders_job(create, "", vec![eltra, self.merge_by_hand("and s.o_clerk = t.o_clerk")])
    }

    fn merge_by_hand(&self, more_key: &str) -> Contender {
        let update = format!("update orders t set ({COMPARED}) = ({}) from delta s where t.ctid = s.tid", of("s"));
        self.best_sql(
            more_key,
            &update,
            &format!("insert into orders select o_orderkey, {COMPARED} from delta where tid is null"),
        )
    }

    /// A key, a reference, a condition and NOT NULL are tested.
    pub(super) fn merge_under_flow_control(&self) -> Result<Job> {
        let create = "create table orders as table old_orders;
            drop table if exists e$_orders, customers;
            create table customers as select distinct o_custkey as id from old_orders;
            alter table customers add primary key (id);
            alter table orders add primary key (o_orderkey), add check (o_shippriority = 0), add foreign key (o_custkey) references customers";
        self.orders_job(create, "", vec![self.eltra_on_orders("ikm = 'merge'", "flow_control = true")?])
    }

    fn orders_job(&self, create: &str, current: &str, contenders: Vec<Contender>) -> Result<Job> {
        if query(&self.target, "select to_regclass('new_orders')")? == [[None]] {
            let copy = format!("\\copy old_orders from '{}' csv header", self.csv("orders"));
            let changed = COMPARED.replace("o_totalprice", "o_totalprice + (turn = 0)::int");
            let derive = format!(
                "with o as (select *, row_number() over (order by o_orderkey) % 20 as turn from old_orders)
                 insert into new_orders select o_orderkey, {changed} from o
                 union all select o_orderkey + 1000000000, {COMPARED} from o where turn = 1"
            );
            let create = format!("create table old_orders ({ORDERS}); create table new_orders ({ORDERS})");
            self.psql("loading", &self.target, &[&create, &copy, &derive, "vacuum (freeze, analyze)"]).measure()?;
        }
        Ok(Job {
            database: self.target.clone(),
            reset: vec![
                format!("drop table if exists orders; {create}"),
                "vacuum (freeze, analyze) orders".into(),
                "checkpoint".into(),
            ],
            contenders,
            check: (format!("{TOTALS} orders {current}"), query(&self.target, &format!("{TOTALS} new_orders"))?),
            ..Job::default()
        })
    }

    fn eltra_on_orders(&self, ikm: &str, options: &str) -> Result<Contender> {
        self.eltra(
            (&self.target, &self.target),
            "orders",
            &format!("{ikm}\n{KEY}\n{options}"),
            "select * from src.new_orders",
        )
    }

    /// One parallel join finds the changes. It does not look for duplicate keys, as Eltra does.
    fn best_sql(&self, current: &str, update: &str, insert: &str) -> Contender {
        let script = format!(
            "set work_mem = '256MB'; set jit = off;
             create temp table delta as select t.ctid as tid, s.* from new_orders s
             left join orders t on s.o_orderkey = t.o_orderkey {current}
             where t.o_orderkey is null or ({}) is distinct from ({});
             analyze delta (tid); {update}; {insert}",
            of("s"),
            of("t"),
        );
        self.psql("SQL tuned by hand", &self.target, &[&script])
    }

    fn ingestr_on_orders(&self, strategy: &str) -> Option<Contender> {
        let how = ["--primary-key", "o_orderkey", "--incremental-strategy", strategy];
        self.ingestr(&format!("{}?sslmode=disable", self.target), "public.new_orders", "orders", &how)
    }
}

fn of(alias: &str) -> String {
    COMPARED.replace("o_", &format!("{alias}.o_"))
}
