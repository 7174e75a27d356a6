//! Runs SQL on any of the servers.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;
use tokio_postgres::{NoTls, SimpleQueryMessage};

pub(crate) type Row = Vec<Option<String>>;

/// Runs any number of statements, and gives the rows of all as text.
pub fn query(url: &str, sql: &str) -> Result<Vec<Row>> {
    match url.split_once(':') {
        Some(("sqlite", path)) => sqlite(path, sql),
        Some(("duckdb", path)) => crate::duckdb::query(path, sql),
        Some(("trino", _)) => runtime()?.block_on(crate::trino::query(url, sql)),
        Some(("mysql", _)) => runtime()?.block_on(mariadb(url, sql)),
        _ => runtime()?.block_on(postgres(url, sql)),
    }
}

/// In a mode that reads SQL as the other engines do, and that stores what it is given.
async fn mariadb(url: &str, sql: &str) -> Result<Vec<Row>> {
    let mut connection = Conn::from_url(format!("{url}?prefer_socket=false")).await?;
    connection
        .query_drop("set sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES', time_zone = '+00:00'")
        .await?;
    let (mut results, mut rows) = (connection.query_iter(sql).await?, Vec::new());
    while !results.is_empty() {
        let cell = |value| {
            let mysql_async::Value::Bytes(bytes) = value else { return None };
            Some(String::from_utf8(bytes).unwrap_or_else(|error| in_hex(error.as_bytes())))
        };
        rows.extend(results.map(|row| row.unwrap().into_iter().map(cell).collect::<Row>()).await?);
    }
    Ok(rows)
}

fn sqlite(path: &str, sql: &str) -> Result<Vec<Row>> {
    let connection = rusqlite::Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    let (mut statements, mut rows) = (rusqlite::Batch::new(&connection, sql), Vec::new());
    while let Some(mut statement) = statements.next()? {
        let width = statement.column_count();
        let row = |row: &rusqlite::Row<'_>| (0..width).map(|column| row.get_ref(column).map(text)).collect();
        rows.extend(statement.query_map([], row)?.collect::<Result<Vec<Row>, _>>()?);
    }
    Ok(rows)
}

fn text(value: ValueRef<'_>) -> Option<String> {
    Some(match value {
        ValueRef::Null => return None,
        ValueRef::Integer(integer) => integer.to_string(),
        ValueRef::Real(real) => real.to_string(),
        ValueRef::Text(bytes) => String::from_utf8_lossy(bytes).into(),
        ValueRef::Blob(bytes) => in_hex(bytes),
    })
}

fn in_hex(bytes: &[u8]) -> String {
    bytes.iter().fold("\\x".into(), |text, byte| format!("{text}{byte:02x}"))
}

async fn postgres(url: &str, sql: &str) -> Result<Vec<Row>> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    client.batch_execute("set timezone = 'UTC'; set datestyle = 'ISO'").await?;
    let messages = client
        .simple_query(sql)
        .await
        .map_err(|error| anyhow!("{}", error.as_db_error().map_or(error.to_string(), ToString::to_string)))?;
    let rows = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|column| row.get(column).map(Into::into)).collect()),
        _ => None,
    });
    Ok(rows.collect())
}

/// The body of a successful answer.
#[expect(deprecated, reason = "ring is the one provider that is built")]
pub(crate) async fn fetch(request: impl FnOnce(reqwest::Client) -> reqwest::RequestBuilder) -> Result<Vec<u8>> {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
        rustls::crypto::ring::default_provider().install_default().ok();
        let plain = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0);
        plain.build().expect("it needs nothing of the machine")
    });
    Ok(request(CLIENT.clone()).send().await?.error_for_status()?.bytes().await?.into())
}

pub(crate) fn runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}
