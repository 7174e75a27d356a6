//! From a URL to a session with known settings.

use std::time::Duration;

use eltra_connector::{Class, Error, Result, Server};
use eltra_sql::fact;
use tokio_postgres::config::Host;
use tokio_postgres::{Config, Row};

use crate::error::{OrError, causes};
use crate::facts;
use crate::session::Session;
use crate::spares::Spares;
use crate::tls::Tls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// With the system's usual probes, a server that vanished is noticed within a few minutes, not hours.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);

/// The last makes a second scan of a table meet its rows in the same order, which is how a refused one is found.
pub(crate) const SETTINGS: &str = "set timezone = 'UTC'; set datestyle = 'ISO, YMD'; set intervalstyle = 'postgres'; \
    set standard_conforming_strings = on; set extra_float_digits = 3; set bytea_output = 'hex'; \
    set synchronize_seqscans = off";
/// Makes the server stop a long statement whose client was killed. Servers before version 14 refuse it.
const WATCH_CLIENT: &str = "set client_connection_check_interval = '1s'";
const PLACE: &str = "select concat(current_database(), ' ', pg_postmaster_start_time()), current_schema()::text";

pub(crate) async fn connect(server: &Server, spares: &Spares) -> Result<Session> {
    let (url, tls) = Tls::take_from(&server.url)?;
    let mut config: Config = url
        .parse()
        .map_err(|error| Error::new(Class::Connection, format!("the URL is not valid: {}", causes(&error))))?;
    config.ssl_mode(tls.negotiation()).keepalives_interval(KEEPALIVE_INTERVAL);
    config.keepalives_idle(config.get_keepalives_idle().min(KEEPALIVE_IDLE));
    if let Some(password) = &server.password {
        config.password(password);
    }
    if let Some(schema) = &server.schema {
        let path = eltra_sql::Sql::name(schema).render(&facts::technology())?.replace('\\', r"\\").replace(' ', r"\ ");
        config.options(format!("{} -c search_path={path}", config.get_options().unwrap_or_default()));
    }
    if config.get_application_name().is_none() {
        config.application_name("eltra");
    }

    let address = address(&config);
    let unreachable = |why: String| Error::new(Class::Connection, format!("cannot connect to {address}: {why}"));
    let tls = tls.connector(&server.directory)?;
    // The library's own timeout ends with the TCP handshake, and a server may fall silent after that.
    let patience = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
    let connected = tokio::time::timeout(patience, config.connect(tls.clone())).await;
    let connected = connected.map_err(|_| unreachable(format!("no answer in {} s", patience.as_secs())))?;
    let (client, connection) = connected.map_err(|error| unreachable(causes(&error)))?;
    let driver = tokio::spawn(connection);

    let identity = format!("{:?} {address} {:?} {:?}", config.get_user(), config.get_dbname(), config.get_options());
    let (technology, server, spares) = (facts::technology(), server.clone(), spares.clone());
    let mut session = Session {
        client,
        driver,
        tls,
        technology,
        server,
        identity,
        spares,
        prepared: Default::default(),
        usage: Default::default(),
    };
    let (settings, (), place) =
        tokio::join!(session.control(SETTINGS), session.watch_client(), session.client.query_typed_one(PLACE, &[]));
    session.note_place(&settings.and(place.or_error())?);
    Ok(session)
}

impl Session {
    pub(crate) async fn watch_client(&self) {
        self.control(WATCH_CLIENT).await.ok();
    }

    pub(crate) async fn find_place(&mut self) -> Result<()> {
        self.query(PLACE, &[]).await.map(|rows| rows.iter().for_each(|place| self.note_place(place)))
    }

    fn note_place(&mut self, place: &Row) {
        let facts = &mut self.technology.facts;
        facts.set(fact::PLACE, place.get::<_, &str>(0));
        match place.get::<_, Option<&str>>(1) {
            Some(schema) => facts.set(fact::DEFAULT_SCHEMA, schema),
            None => facts.remove(fact::DEFAULT_SCHEMA),
        }
    }
}

fn address(config: &Config) -> String {
    let ports = config.get_ports().iter().chain(std::iter::repeat(&5432));
    let addresses = config.get_hosts().iter().zip(ports).map(|(host, port)| match host {
        Host::Tcp(host) => format!("{host}:{port}"),
        Host::Unix(folder) => format!("{}:{port}", folder.display()),
    });
    addresses.collect::<Vec<_>>().join(", ")
}
