//! Any ADBC driver, as a source. Of its engine, only standard SQL is assumed.

use adbc_core::options::{AdbcVersion, OptionDatabase};
use adbc_core::{Database, Driver as _};
use adbc_driver_manager::{ManagedDatabase, ManagedDriver};
use eltra_connector::{
    Class, Connection, Connector, Error, Lookup, Opened, Result, RowSink, Server, Source, Tally, async_trait,
};
use eltra_sql::{Column, Table, TableName, Technology, Value, fact, sql};
use eltra_technologies::statement;

use crate::driver::Driver;

pub struct AnyDriver;

struct Reader {
    /// It is dropped before its database.
    driver: Driver,
    technology: Technology,
    _database: ManagedDatabase,
}

#[async_trait]
impl Connector for AnyDriver {
    async fn open(&self, server: Server) -> Result<Opened> {
        if !server.read_only {
            let error = Error::new(Class::Unsupported, "`adbc:` is only a source");
            return Err(error.with_fix("to load this database, reach it by `odbc:`"));
        }
        let facts = [(fact::NAME, "an ADBC driver"), (fact::SYNTAX, "generic"), (fact::ATOMICITY, "none")];
        let (identity, technology) = (server.url.clone(), Technology { facts: facts.into_iter().collect() });
        let (database, connection) = tokio::task::spawn_blocking(move || {
            let database = open(&server)?;
            let connection = database.new_connection().map_err(|error| Error::new(Class::Connection, error.message))?;
            Ok::<_, Error>((database, connection))
        })
        .await??;
        let reader = Reader { driver: Driver::new(connection), technology: technology.clone(), _database: database };
        Ok(Opened { connection: Box::new(reader), technology, identity })
    }
}

/// `adbc:LIBRARY?KEY=VALUE&…`
fn open(server: &Server) -> Result<ManagedDatabase> {
    let rest = server.url.split_once(':').map_or("", |(_, rest)| rest);
    let (library, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut options: Vec<(String, String)> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let entrypoint = options.extract_if(.., |(key, _)| key == "entrypoint").last().map(|(_, name)| name);
    let has_password = |uri: &str| {
        uri.split_once('@').is_some_and(|(login, _)| login.rsplit("//").next().is_some_and(|login| login.contains(':')))
    };
    if options.iter().any(|(key, uri)| key == "uri" && has_password(uri)) {
        return Err(Error::new(Class::Connection, "a password in `uri` would be logged")
            .with_fix("give it as the server's `password`"));
    }
    options.extend(server.password.clone().map(|password| ("password".into(), password)));
    let library = if library.contains('/') { server.directory.join(library) } else { library.into() };
    let loaded = ManagedDriver::load_dynamic_from_filename(
        &library,
        entrypoint.as_deref().map(str::as_bytes),
        AdbcVersion::V100,
    );
    let mut driver = loaded.map_err(|error| {
        Error::new(Class::Connection, format!("cannot load the driver {}: {}", library.display(), error.message))
            .with_fix("install the database's ADBC driver, and write its library's file after `adbc:`; some also need `?entrypoint=NAME`")
    })?;
    // It stays loaded, since its threads may outlive a database.
    std::mem::forget(driver.clone());
    let options = options.into_iter().map(|(key, value)| (OptionDatabase::Other(key), value.into()));
    driver.new_database_with_opts(options).map_err(|error| Error::new(Class::Connection, error.message))
}

#[async_trait]
impl Connection for Reader {
    async fn list(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        let schema = schema.map_or(sql!("current_schema"), |schema| sql!("{schema}", schema = Value::from(schema)));
        let query =
            sql!("select table_name from information_schema.tables where table_schema = {schema} order by 1", schema);
        Ok(self.driver.query(query.render(&self.technology)?).await?.into_iter().flatten().flatten().collect())
    }

    async fn catalog(&mut self, lookup: &Lookup) -> Result<Table> {
        // With no information schema, the name is taken as it is written.
        let tables = self.list(lookup.schema.as_deref()).await.unwrap_or_else(|_| vec![lookup.name.text.clone()]);
        let name = TableName { schema: lookup.schema.clone(), name: lookup.choose(tables, |name| name)? };
        let query = sql!("select * from {name}", name).render(&self.technology)?;
        Ok(Table { columns: self.describe(&query).await?, name, ..Table::default() })
    }

    async fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        statement::check("generic", query).map_err(|why| Error::new(Class::Statement, why))?;
        let query = format!("select * from (\n{query}\n) q where 1 = 0");
        self.driver.run(move |calls| calls.columns(&query)).await
    }

    async fn read(&mut self, source: Source, columns: Vec<Column>, sink: &mut dyn RowSink) -> Result<Tally> {
        let query = source.into_query()?;
        let own = self.describe(&query).await?;
        self.driver.unload(query, own, columns, sink).await.map(Tally::of)
    }

    async fn close(self: Box<Self>, _interrupted: bool) {
        self.driver.close().await;
    }
}
