//! What a session has done for good, so that a restart can pass over it.

use std::cell::Cell;
use std::collections::HashMap;

use sqlx::Row;

use crate::{Repository, Result, SessionLog, storable};

#[derive(Clone)]
pub struct Checkpoint {
    pub number: i64,
    pub state: String,
    /// While it has one, the work may have been committed or not.
    pub receipt: Option<String>,
}

#[derive(Default)]
pub(crate) struct Past {
    /// Those of earlier attempts, in order. This attempt's are only written, so a loop runs in flat memory.
    by_key: HashMap<String, Vec<Checkpoint>>,
    last: Cell<i64>,
    /// The sessions that earlier attempts started by a key, the latest for each.
    children: HashMap<String, u64>,
}

impl Repository {
    pub(crate) async fn past(&self, session: u64) -> Result<Past> {
        let (mut past, select) = (Past::default(), "select * from checkpoint where session = $1 order by number");
        for row in self.rows(sqlx::query(select).bind(session.cast_signed())).await? {
            let checkpoint = Checkpoint {
                number: row.try_get("number")?,
                state: row.try_get("state")?,
                receipt: row.try_get("receipt")?,
            };
            past.last.set(checkpoint.number);
            past.by_key.entry(row.try_get("key")?).or_default().push(checkpoint);
        }
        let started = "select id, origin from session where parent = $1 and origin is not null order by id";
        for row in self.rows(sqlx::query(started).bind(session.cast_signed())).await? {
            past.children.insert(row.try_get("origin")?, row.try_get::<i64, _>("id")?.cast_unsigned());
        }
        Ok(past)
    }
}

impl SessionLog<'_> {
    pub fn recall(&self, key: &str) -> Vec<Checkpoint> {
        self.past.by_key.get(&storable(key)).cloned().unwrap_or_default()
    }

    /// The session that an earlier attempt started with this [origin](crate::Opening::origin).
    pub fn earlier_child(&self, origin: &str) -> Option<u64> {
        self.past.children.get(&storable(origin)).copied()
    }

    /// Of both checkpoints and children.
    pub fn earlier_keys(&self) -> impl Iterator<Item = &str> {
        self.past.by_key.keys().chain(self.past.children.keys()).map(String::as_str)
    }

    /// Gives its number. One with a receipt comes before a commit, and within a package or a plan it outlasts a power cut.
    pub async fn checkpoint(&self, key: &str, state: &str, receipt: Option<&str>) -> Result<i64> {
        self.past.last.update(|last| last + 1);
        let number = self.past.last.get();
        let insert = self
            .of_session("insert into checkpoint (session, number, key, state, receipt) values ($1, $2, $3, $4, $5)");
        let insert = insert.bind(number).bind(storable(key)).bind(state).bind(receipt);
        match receipt {
            Some(_) if !self.key.is_empty() => {
                _ = self.repository.durably(async |connection| insert.execute(connection).await).await?
            }
            _ => _ = self.repository.write(insert).await?,
        }
        Ok(number)
    }

    /// Ends the doubt about one.
    pub async fn settle(&self, number: i64, is_committed: bool) -> Result<()> {
        let statement = match is_committed {
            true => "update checkpoint set receipt = null where session = $1 and number = $2",
            false => "delete from checkpoint where session = $1 and number = $2",
        };
        self.repository.write(self.of_session(statement).bind(number)).await.map(drop)
    }
}
