//! What a session has done for good, so that a restart can pass over it.

use std::cell::{Cell, RefCell};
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
    by_key: RefCell<HashMap<String, Vec<Checkpoint>>>,
    last: Cell<i64>,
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
            past.by_key.get_mut().entry(row.try_get("key")?).or_default().push(checkpoint);
        }
        Ok(past)
    }
}

impl SessionLog<'_> {
    pub fn recall(&self, key: &str) -> Vec<Checkpoint> {
        self.past.by_key.borrow().get(&storable(key)).cloned().unwrap_or_default()
    }

    /// The oldest, for work that may come several times under one key.
    pub fn recall_once(&self, key: &str) -> Option<Checkpoint> {
        self.past.by_key.borrow_mut().get_mut(&storable(key)).filter(|all| !all.is_empty()).map(|all| all.remove(0))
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
