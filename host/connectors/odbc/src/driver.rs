//! One ODBC connection. Its calls block, so each runs on a thread for such work.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use eltra_connector::{Class, Error, Result, Server};
use eltra_sql::Sql;
use odbc_api::{Connection, ConnectionOptions, Cursor, ResultSetMetadata};
use tokio::sync::Mutex;

use crate::error::OrError;
use crate::profile::{Engine, Profile};
use crate::raw::{self, Stopper};

const LOGIN_SECONDS: u32 = 15;
const STOP_POLL: Duration = Duration::from_millis(50);
/// The driver manager's states for a driver or a data source that it cannot find or load.
const NO_DRIVER: [&str; 3] = ["01000", "IM002", "IM003"];

/// Each value as text, which is empty for NULL.
pub(crate) type Row = Vec<String>;

pub(crate) struct Driver {
    calls: Arc<Mutex<Calls>>,
    stopper: Stopper,
}

pub(crate) struct Calls {
    pub(crate) connection: Connection<'static>,
    pub(crate) stopper: Stopper,
}

impl Driver {
    /// Blocks. Also gives the session's identity.
    pub(crate) fn connect(server: &Server) -> Result<(Self, Engine, String)> {
        let given = server.url.split_once(':').map_or("", |(_, attributes)| attributes);
        let (file, own): (Vec<&str>, Vec<&str>) = given.split(';').partition(|attribute| key(attribute) == "facts");
        let file = file
            .last()
            .and_then(|file| file.split_once('='))
            .map(|(_, file)| server.directory.join(Path::new(file.trim())));
        let password = server.password.as_ref().map(|password| format!(";PWD={{{}}}", password.replace('}', "}}")));
        let login = own.join(";").trim_matches(';').to_owned() + &password.unwrap_or_default();

        // Only a first connection tells which engine it is, and so which attributes it needs.
        let mut connection = connect(&login)?;
        let profile = Profile::of(&connection.database_management_system_name().or_error()?, file.as_deref())?;
        let is_unset = |attribute: &&str| !attribute.is_empty() && own.iter().all(|own| key(own) != key(attribute));
        let more: Vec<&str> = profile.attributes.split(';').filter(is_unset).collect();
        if !more.is_empty() {
            connection = connect(&format!("{login};{}", more.join(";")))?;
        }
        let calls = Calls { connection, stopper: Stopper::default() };
        profile.setup.iter().try_for_each(|statement| calls.execute(statement).map(drop))?;
        if let Some(schema) = &server.schema {
            let statement = Sql::fill(&profile.sql.use_schema, &[("schema", &Sql::name(schema))]);
            calls.execute(&statement.render(&profile.technology(schema, ""))?)?;
        }
        let mut about = calls.rows(&profile.sql.about)?.into_iter().flatten();
        let (schema, collation) = (about.next().unwrap_or_default(), about.next().unwrap_or_default());
        let engine = Engine { technology: profile.technology(&schema, &collation), profile, schema };
        let identity = format!("{} {}", own.join(";"), engine.schema);
        Ok((Self { stopper: calls.stopper.clone(), calls: Arc::new(Mutex::new(calls)) }, engine, identity))
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Calls) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let calls = self.calls.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || work(&calls)).await?
    }

    pub(crate) async fn execute(&self, statement: impl Into<String>) -> Result<u64> {
        let statement = statement.into();
        self.run(move |calls| calls.execute(&statement)).await
    }

    pub(crate) async fn rows(&self, query: String) -> Result<Vec<Row>> {
        self.run(move |calls| calls.rows(&query)).await
    }

    /// Stops the running call, rolls back and disconnects.
    pub(crate) async fn close(self) {
        // A call that has not reached the server yet would miss a single try.
        while Arc::strong_count(&self.calls) > 1 {
            let stopper = self.stopper.clone();
            tokio::task::spawn_blocking(move || stopper.stop()).await.ok();
            tokio::time::sleep(STOP_POLL).await;
        }
        tokio::task::spawn_blocking(move || drop(self.calls)).await.ok();
    }
}

impl Calls {
    /// Gives how many rows it changed.
    pub(crate) fn execute(&self, text: &str) -> Result<u64> {
        if text.is_empty() {
            return Ok(0);
        }
        self.stopper.watch(self.connection.preallocate().or_error()?, |statement| {
            // A query may fail only once its rows are fetched, and a procedure after its first result.
            let mut results = statement.execute(text, ()).or_error()?;
            let is_query = results.is_some();
            while let Some(mut cursor) = results.take() {
                while cursor.next_row().or_error()?.is_some() {}
                results = cursor.more_results().or_error()?;
            }
            drop(results);
            if is_query {
                return Ok(0);
            }
            let count = statement.row_count().or_error()?.unwrap_or(0) as u64;
            raw::drain(statement).or_error().map(|()| count)
        })
    }

    fn rows(&self, query: &str) -> Result<Vec<Row>> {
        let (mut rows, mut text) = (Vec::new(), Vec::new());
        let cursor =
            Some(query).filter(|query| !query.is_empty()).map(|query| self.connection.execute(query, (), None));
        let Some(mut cursor) = cursor.transpose().or_error()?.flatten() else { return Ok(rows) };
        let width = cursor.num_result_cols().or_error()?.unsigned_abs();
        while let Some(mut row) = cursor.next_row().or_error()? {
            let value = |column| row.get_wide_text(column, &mut text).map(|_| String::from_utf16_lossy(&text));
            rows.push((1..=width).map(value).collect::<Result<_, _>>().or_error()?);
        }
        Ok(rows)
    }
}

impl Drop for Calls {
    /// Some drivers commit as they disconnect.
    fn drop(&mut self) {
        self.connection.rollback().ok();
    }
}

fn key(attribute: &str) -> String {
    attribute.split('=').next().unwrap_or_default().trim().to_lowercase()
}

fn connect(attributes: &str) -> Result<Connection<'static>> {
    let environment = odbc_api::environment().or_error()?;
    let options = ConnectionOptions { login_timeout_sec: Some(LOGIN_SECONDS), ..ConnectionOptions::default() };
    let connected = environment.connect_with_connection_string(attributes, options);
    let lacks_driver = matches!(&connected, Err(odbc_api::Error::Diagnostics { record, .. }) if NO_DRIVER.contains(&record.state.as_str()));
    connected.or_error().map_err(|error| {
        let error = Error::new(Class::Connection, format!("cannot connect: {}", error.message));
        if !lacks_driver {
            return error;
        }
        let installed: Vec<String> = environment.drivers().into_iter().flatten().map(|driver| driver.description).collect();
        error.with_fix(format!(
            "install the database's ODBC driver, such as `msodbcsql18` or Oracle Instant Client's ODBC package, and name it in \
             `Driver=`; odbcinst.ini has: {}",
            if installed.is_empty() { "none".into() } else { installed.join(", ") }
        ))
    })
}
