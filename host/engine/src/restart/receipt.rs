//! How a server can tell, later, whether a transaction was committed.

use std::hash::{BuildHasher, RandomState};

use chrono::{TimeDelta, Utc};
use eltra_connector::{Batch, Client, Source};
use eltra_plugin::definition;
use eltra_project::{Schema, Variables};
use eltra_sql::{Column, Constraint, Name, Rule, Sql, Table, TableName, Type, Value, fact, sql};
use serde::{Deserialize, Serialize};

use crate::runner::{FATAL, Mode, Runner, value_of};
use crate::servers::{Access, BROKEN_CONSTRAINT, Link, Servers};
use crate::{Engine, Result};

/// In the work schema of a server that keeps no record of its own transactions.
pub(crate) const RECEIPTS: &str = "eltra_receipt";
const KEPT_FOR: TimeDelta = TimeDelta::days(30);

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    /// A logical schema, and where its server was.
    schema: String,
    place: String,
    proof: Option<Proof>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Proof {
    /// With the fact `place`, which changes when the server starts again.
    Transaction { id: String, instance: Option<String> },
    /// It starts with its day.
    Row(String),
}

impl Receipt {
    /// Within the transaction. Only `may_write`, it makes a table for its proof.
    pub(super) async fn issue(runner: &Runner<'_, '_>, link: &Link, schema: &Schema, may_write: bool) -> Result<Self> {
        let facts = &link.technology().facts;
        let proof = match facts.sql(fact::TRANSACTION_ID, &[]) {
            Some(query) => {
                let instance = facts.get(fact::PLACE).map(Into::into);
                value(runner, link, &query).await?.map(|id| Proof::Transaction { id, instance })
            }
            None if may_write && link.runs_sql() => write_row(runner, link, schema).await?.map(Proof::Row),
            None => None,
        };
        Ok(Self { schema: schema.name.clone(), place: link.place(), proof })
    }

    /// `None` if the server cannot tell. This waits for a commit that is still under way.
    pub(super) async fn is_honoured(&self, engine: &Engine<'_>) -> Result<Option<bool>> {
        let schema = engine.context.schema(&Name::unquoted(&self.schema))?;
        let is_there = schema.server.address(&engine.environment).is_ok_and(|address| address.place() == self.place);
        let Some(proof) = self.proof.as_ref().filter(|_| is_there) else { return Ok(None) };
        let ask = async |runner: &mut Runner<'_, '_>| match proof {
            Proof::Transaction { id, instance } => {
                let link = runner.servers.of(schema, Access::Autocommit).await?;
                let facts = &link.technology().facts;
                let Some(query) = facts.sql(fact::TRANSACTION_STATUS, &[("id", &Value::from(id.as_str()))]) else {
                    return Ok(None);
                };
                loop {
                    match passing(value(runner, &link, &query).await)?.flatten().as_deref() {
                        Some("in progress") => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
                        Some("aborted") => return Ok(Some(false)),
                        // After a crash, a server may give the id of a lost transaction to another.
                        Some("committed") if facts.get(fact::PLACE) == instance.as_deref() => return Ok(Some(true)),
                        _ => return Ok(None),
                    }
                }
            }
            Proof::Row(id) if *id < day(KEPT_FOR - TimeDelta::days(1)) => Ok(None),
            // Unlike a query, this waits for the transaction that may still hold the row. It is rolled back.
            Proof::Row(id) => {
                let link = runner.servers.of(schema, Access::Write).await?;
                match runner.execute(&link, &insert(schema, id)).await {
                    Err(fault) if fault.code == BROKEN_CONSTRAINT => Ok(Some(true)),
                    // The table would have been made by the same transaction.
                    Err(fault)
                        if fault.message.contains(RECEIPTS) && link.technology().facts.has(fact::TRANSACTIONAL_DDL) =>
                    {
                        Ok(Some(false))
                    }
                    inserted => Ok(passing(inserted)?.map(|_| false)),
                }
            }
        };
        Runner::new(engine, Variables::default(), Mode::Amend).supervise(ask).await
    }
}

/// A statement that the server refuses gives `None`.
fn passing<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|fault| if FATAL.contains(&fault.code) { Err(fault) } else { Ok(None) })
}

/// Its type is not asked for, which would take another round trip.
async fn value(runner: &Runner<'_, '_>, link: &Link, query: &Sql) -> Result<Option<String>> {
    let (query, mut value) = (Source::Query(runner.render(link.technology(), query)?), Value::Null);
    let keep = |batch: Batch| {
        let rows = batch.decode().map_err(|error| link.fault(error))?;
        (0..rows.len()).for_each(|row| value = value_of(rows.cell(row, 0)));
        Ok(())
    };
    link.stream(query, vec![Column::new("value", Type::Any)], keep).await?;
    Ok((value != Value::Null).then(|| value.to_string()))
}

fn day(ago: TimeDelta) -> String {
    (Utc::now() - ago).date_naive().to_string()
}

fn table(schema: &Schema) -> Table {
    let id = Column { nullable: false, ..Column::new("id", Type::Text { length: Some(32) }) };
    Table {
        name: TableName { schema: schema.work.clone().or(schema.physical.clone()), name: RECEIPTS.into() },
        constraints: vec![Constraint { name: None, rule: Rule::PrimaryKey(vec![id.name.clone()]) }],
        columns: vec![id],
        ..Table::default()
    }
}

fn insert(schema: &Schema, id: &str) -> Sql {
    let table = table(schema);
    table.insert(&table.columns, &sql!("values ({id})", id = Value::from(id)))
}

/// `None` if the login may not. The work is committed all the same.
async fn write_row(runner: &Runner<'_, '_>, link: &Link, schema: &Schema) -> Result<Option<String>> {
    let (id, table) = (format!("{} {:016x}", day(TimeDelta::zero()), RandomState::new().hash_one(())), table(schema));
    let is_undoable = link.technology().facts.has(fact::TRANSACTIONAL_DDL);
    let attempt = async |statement: &Sql| -> Result<bool> {
        if is_undoable {
            link.call(Client::savepoint).await?;
        }
        let has_worked = passing(runner.execute(link, statement).await)?.is_some();
        if is_undoable && !has_worked {
            link.call(Client::undo).await?;
        }
        Ok(has_worked)
    };
    if attempt(&insert(schema, &id)).await? {
        attempt(&sql!(
            "delete from {table} where {id} < {oldest}",
            table,
            id = table.columns,
            oldest = Value::Text(day(KEPT_FOR))
        ))
        .await?;
        return Ok(Some(id));
    }
    let create = definition::create_table(link.technology(), &table);
    if schema.server.create_targets && is_undoable {
        attempt(&create).await?;
    } else if schema.server.create_targets {
        // On this connection it would commit the work.
        let mut apart = Servers::new(runner.engine);
        passing(runner.execute(&apart.of(schema, Access::Autocommit).await?, &create).await)?;
        apart.close_all_but(None).await;
    }
    Ok(attempt(&insert(schema, &id)).await?.then_some(id))
}
