//! Which agents are running.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::Row;

use crate::read::{count, time};
use crate::{Repository, Result};

#[derive(Clone, Serialize)]
pub struct Agent {
    pub name: String,
    pub address: String,
    /// Sessions at once.
    pub concurrency: u64,
    pub started: DateTime<Utc>,
}

impl Agent {
    /// This tells it from others of its name.
    pub(crate) fn birth(&self) -> i64 {
        self.started.timestamp_micros()
    }
}

impl Repository {
    /// It is listed for as long as this repository stays open.
    pub async fn announce(&self, agent: &Agent) -> Result<()> {
        let insert = sqlx::query("insert into agent values ($1, $2, $3, $4, $5) on conflict do nothing");
        let insert = insert.bind(self.owner().await?).bind(&agent.name).bind(&agent.address);
        self.write(insert.bind(agent.concurrency.cast_signed()).bind(agent.birth())).await.map(drop)
    }

    pub async fn agents(&self) -> Result<Vec<Agent>> {
        let mut living = Vec::new();
        for row in self.rows(sqlx::query("select * from agent order by name, started")).await? {
            let owner: String = row.try_get("owner")?;
            if self.is_gone(&owner).await? {
                self.write(sqlx::query("delete from agent where owner = $1").bind(&owner)).await?;
                continue;
            }
            let (name, address) = (row.try_get("name")?, row.try_get("address")?);
            living.push(Agent {
                name,
                address,
                concurrency: count(&row, "concurrency")?,
                started: time(row.try_get("started")?),
            });
        }
        Ok(living)
    }
}
