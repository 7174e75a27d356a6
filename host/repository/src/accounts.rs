//! Users and their tokens. Callers hash both passwords and tokens before they get here.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::log::now;
use crate::read::{count, time};
use crate::{Repository, Result, Statement, storable};

/// Each may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Viewer,
    Operator,
    Admin,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Viewer, Self::Operator, Self::Admin];

    pub fn word(self) -> &'static str {
        ["viewer", "operator", "admin"][self as usize]
    }

    pub fn from_word(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.word() == word)
    }
}

#[derive(Serialize)]
pub struct Account {
    pub name: String,
    pub role: Role,
    /// Its hash.
    #[serde(skip)]
    pub password: Option<String>,
}

/// Whom a token stands for.
#[derive(Clone, Debug, PartialEq)]
pub struct Grantee {
    pub name: String,
    pub role: Role,
}

pub struct NewToken<'t> {
    pub digest: &'t str,
    pub holder: &'t str,
    /// That which a directory gave. With none, the holder is an account.
    pub role: Option<Role>,
    pub label: &'t str,
    pub is_browser: bool,
    pub expires: Option<DateTime<Utc>>,
}

#[derive(Serialize)]
pub struct Token {
    pub id: u64,
    pub user: String,
    pub label: String,
    pub created: DateTime<Utc>,
    pub expires: Option<DateTime<Utc>>,
}

impl Repository {
    /// False if the name is taken.
    pub async fn add_account(&self, name: &str, role: Role, password: Option<&str>) -> Result<bool> {
        let insert = sqlx::query("insert into account values ($1, $2, $3) on conflict do nothing");
        self.change(vec![insert.bind(name).bind(role.word()).bind(password)]).await
    }

    /// These three are false if there is no such account.
    pub async fn set_role(&self, name: &str, role: Role) -> Result<bool> {
        self.change(vec![sqlx::query("update account set role = $2 where name = $1").bind(name).bind(role.word())])
            .await
    }

    /// Its browsers are signed out.
    pub async fn set_password(&self, name: &str, password: &str) -> Result<bool> {
        let sign_out = sqlx::query("delete from token where holder = $1 and browser = 1").bind(name);
        self.change(vec![
            sign_out,
            sqlx::query("update account set password = $2 where name = $1").bind(name).bind(password),
        ])
        .await
    }

    pub async fn remove_account(&self, name: &str) -> Result<bool> {
        let statements = ["delete from token where holder = $1", "delete from account where name = $1"];
        self.change(statements.map(|delete| sqlx::query(delete).bind(name)).into()).await
    }

    /// All, or the one of this name.
    pub async fn accounts(&self, name: Option<&str>) -> Result<Vec<Account>> {
        let select =
            sqlx::query("select * from account where $1 is null or name = $1 order by name").bind(name.map(storable));
        let account = |row: &AnyRow| {
            Ok(Account { name: row.try_get("name")?, role: role(row)?, password: row.try_get("password")? })
        };
        self.rows(select).await?.iter().map(account).collect()
    }

    /// False if its holder is no account, and has no role of its own.
    pub async fn add_token(&self, token: NewToken<'_>) -> Result<bool> {
        let insert = "insert into token (digest, holder, role, label, browser, created, expires) select $1, $2, $3, $4, $5, $6, $7
            where $3 is not null or exists (select 1 from account where name = $2)";
        let (now, expires) = (now().timestamp_micros(), token.expires.map(|time| time.timestamp_micros()));
        let insert = sqlx::query(insert).bind(token.digest).bind(token.holder).bind(token.role.map(Role::word));
        let insert = insert.bind(token.label).bind(i64::from(token.is_browser)).bind(now).bind(expires);
        self.change(vec![sqlx::query("delete from token where expires < $1").bind(now), insert]).await
    }

    pub async fn grantee(&self, digest: &str, is_browser: bool) -> Result<Option<Grantee>> {
        let select = "select holder, coalesce(t.role, a.role) as role from token t left join account a on a.name = holder
            where digest = $1 and browser = $2 and (expires is null or expires > $3) and coalesce(t.role, a.role) is not null";
        let select = sqlx::query(select).bind(digest).bind(i64::from(is_browser)).bind(now().timestamp_micros());
        self.rows(select)
            .await?
            .first()
            .map(|row| Ok(Grantee { name: row.try_get("holder")?, role: role(row)? }))
            .transpose()
    }

    /// Those that have not expired, browsers' too.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        let select = sqlx::query("select * from token where expires is null or expires > $1 order by id");
        let token = |row: &AnyRow| {
            let (created, expires) =
                (time(row.try_get("created")?), row.try_get::<Option<i64>, _>("expires")?.map(time));
            Ok(Token {
                id: count(row, "id")?,
                user: row.try_get("holder")?,
                label: row.try_get("label")?,
                created,
                expires,
            })
        };
        self.rows(select.bind(now().timestamp_micros())).await?.iter().map(token).collect()
    }

    pub async fn revoke_token(&self, id: u64) -> Result<bool> {
        self.change(vec![sqlx::query("delete from token where id = $1").bind(id.cast_signed())]).await
    }

    pub async fn revoke_digest(&self, digest: &str) -> Result<bool> {
        self.change(vec![sqlx::query("delete from token where digest = $1").bind(digest)]).await
    }

    /// Gives whether the last statement changed a row.
    async fn change(&self, statements: Vec<Statement<'_>>) -> Result<bool> {
        self.durably(async |connection| {
            let mut rows = 0;
            for statement in statements {
                rows = statement.execute(&mut *connection).await?.rows_affected();
            }
            Ok(rows > 0)
        })
        .await
    }
}

fn role(row: &AnyRow) -> sqlx::Result<Role> {
    let word: String = row.try_get("role")?;
    Role::from_word(&word).ok_or_else(|| sqlx::Error::Decode(format!("`{word}` is not a role").into()))
}
