//! What a connector implements. `connector.proto` says what each call must do.

use std::path::PathBuf;

use async_trait::async_trait;
pub use eltra_proto::connector::{Arrival, Journal, Log, Purpose};
use eltra_sql::{Column, Name, Table, TableName, Technology};

use crate::{Batch, Class, Error, Result};

/// One technology.
#[async_trait]
pub trait Connector: Send + Sync + 'static {
    async fn open(&self, server: Server) -> Result<Opened>;
}

/// Where to connect. It has no `Debug`, since both the URL and the password may be secret.
#[derive(Clone, Default, PartialEq)]
pub struct Server {
    pub url: String,
    pub password: Option<String>,
    pub directory: PathBuf,
    pub read_only: bool,
    /// In place of the login's default one.
    pub schema: Option<String>,
}

impl Server {
    /// The path in a URL such as `file:data` or `sqlite:///srv/dw.db`.
    pub fn path(&self) -> PathBuf {
        let path = self.url.split_once(':').map_or("", |(_, path)| path);
        self.directory.join(path.strip_prefix("//").unwrap_or(path))
    }
}

pub struct Opened {
    pub connection: Box<dyn Connection>,
    pub technology: Technology,
    pub identity: String,
}

/// One connection. Any call but `commit` may be dropped halfway, and is then followed by `close` alone.
#[async_trait]
pub trait Connection: Send {
    async fn list(&mut self, schema: Option<&str>) -> Result<Vec<String>>;

    async fn catalog(&mut self, lookup: &Lookup) -> Result<Table>;

    async fn read(&mut self, source: Source, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally>;

    async fn write(&mut self, _table: &TableName, _columns: Vec<Column>, _rows: &mut dyn RowSource) -> Result<u64> {
        Err(Error::unsupported("write rows"))
    }

    async fn describe(&mut self, _query: &str) -> Result<Vec<Column>> {
        Err(Error::unsupported("run SQL"))
    }

    async fn execute(&mut self, _statement: &str) -> Result<u64> {
        Err(Error::unsupported("run SQL"))
    }

    /// A connector that can send the next before the last has answered should.
    async fn execute_all(&mut self, statements: &[String]) -> Result<u64> {
        let mut rows = 0;
        for (statement, position) in statements.iter().zip(0..) {
            rows += self.execute(statement).await.map_err(|error| error.in_row(position))?;
        }
        Ok(rows)
    }

    async fn begin(&mut self) -> Result<()> {
        Err(Error::unsupported("begin a transaction"))
    }

    /// Called within a transaction. The turn lasts until the connection closes, or at least until the commit.
    async fn lock(&mut self, _table: &TableName) -> Result<()> {
        Err(Error::unsupported("lock a table"))
    }

    async fn savepoint(&mut self) -> Result<()> {
        Err(Error::unsupported("set a savepoint"))
    }

    async fn undo(&mut self) -> Result<()> {
        Err(Error::unsupported("roll back to a savepoint"))
    }

    async fn commit(&mut self) -> Result<()> {
        Err(Error::unsupported("commit"))
    }

    /// Gives how many rows go.
    async fn clear(&mut self, _table: &TableName) -> Result<u64> {
        Err(Error::unsupported("empty a table without SQL"))
    }

    async fn takes_csv(&mut self) -> Result<bool> {
        Ok(false)
    }

    async fn arrivals(&mut self, _table: &Lookup, _archived: bool) -> Result<Vec<Arrival>> {
        Err(Error::unsupported("list the files of a table"))
    }

    async fn archive(&mut self, _table: &Lookup) -> Result<()> {
        Ok(())
    }

    async fn share_snapshot(&mut self) -> Result<String> {
        Err(Error::unsupported("share a snapshot"))
    }

    async fn join_snapshot(&mut self, _token: &str) -> Result<()> {
        Err(Error::unsupported("share a snapshot"))
    }

    /// Gives the position that it has read to.
    async fn read_log(&mut self, _log: &Log) -> Result<String> {
        Err(Error::unsupported("read a log"))
    }

    async fn release_log(&mut self, _log: &Log) -> Result<()> {
        Ok(())
    }

    /// In bytes.
    async fn measure_log(&mut self, _log: &Log) -> Result<u64> {
        Err(Error::unsupported("read a log"))
    }

    /// Rolls back and disconnects, having first stopped the statement of an `interrupted` call.
    async fn close(self: Box<Self>, _interrupted: bool) {}
}

/// How to find a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    pub schema: Option<String>,
    pub name: Name,
    pub model: Option<Table>,
    pub sniff: Vec<String>,
    pub purpose: Purpose,
    pub only: Option<Vec<Arrival>>,
}

impl Lookup {
    pub fn new(schema: Option<String>, name: Name) -> Self {
        Self { schema, name, model: None, sniff: Vec::new(), purpose: Purpose::Look, only: None }
    }

    /// Picks the one candidate that the name means.
    pub fn choose<T>(&self, candidates: impl IntoIterator<Item = T>, name_of: impl Fn(&T) -> &str) -> Result<T> {
        match self.name.find(candidates, &name_of) {
            eltra_sql::Match::One(found) => Ok(found),
            eltra_sql::Match::None => Err(Error::new(Class::NotFound, format!("there is no table `{}`", self.name))),
            eltra_sql::Match::Ambiguous(one, other) => {
                let (name, one, other) = (&self.name, name_of(&one), name_of(&other));
                let error = Error::new(Class::Statement, format!("`{name}` could mean `{one}` or `{other}`"));
                Err(error.with_fix("write the exact name in double quotes"))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub enum Source {
    Query(String),
    /// A query of this table alone, which a WHERE may follow.
    Divisible(String, TableName),
    Table(Box<Lookup>),
}

impl Source {
    /// The query, for a connector that runs SQL and so is never asked for a table.
    pub fn into_query(self) -> Result<String> {
        match self {
            Self::Query(query) | Self::Divisible(query, _) => Ok(query),
            Self::Table(_) => Err(Error::unsupported("read a table without a query")),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub rows: u64,
    /// Records that held no row.
    pub filtered: u64,
    /// Records that could not be read.
    pub rejected: u64,
}

impl Tally {
    pub fn of(rows: u64) -> Self {
        Self { rows, ..Self::default() }
    }
}

#[async_trait]
pub trait RowSink: Send {
    /// Waits while the receiver is behind.
    async fn send(&mut self, batch: Batch) -> Result<()>;
}

#[async_trait]
pub trait RowSource: Send {
    /// `None` only when the sender said that the rows are complete.
    async fn next(&mut self) -> Result<Option<Batch>>;
}

/// For a write: the table's own column for each that is `given`.
pub fn written_columns(table: &TableName, own: &[Column], given: &[Column]) -> Result<Vec<Column>> {
    let unknown = |name: &str| Error::new(Class::Statement, format!("`{table}` has no column `{name}`"));
    given.iter().map(|column| Column::find(&column.name, own).cloned().ok_or_else(|| unknown(&column.name))).collect()
}
