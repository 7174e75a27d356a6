//! From a URL to a session with known settings.

use std::time::Duration;

use eltra_connector::{Class, Error, Result, Server};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Opts, OptsBuilder, SslOpts};
use percent_encoding::percent_decode_str;

use crate::error::{OrError, cause};
use crate::facts::{self, Flavour, MARIADB_SETTINGS, SETTINGS};
use crate::session::Session;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);

const ABOUT: &str = "select version(), @@collation_database, @@local_infile";

/// Also gives the session's identity.
pub(crate) async fn connect(server: &Server) -> Result<(Session, String)> {
    let (options, may_be_plain) = options(server)?;
    let address = format!("{}:{}", options.ip_or_hostname(), options.tcp_port());
    let unreachable = |why: String| Error::new(Class::Connection, format!("cannot connect to {address}: {why}"));
    let connecting = async {
        match Conn::new(options.clone()).await {
            Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer)) if may_be_plain => {
                Conn::new(OptsBuilder::from_opts(options.clone()).ssl_opts(None)).await
            }
            connected => connected,
        }
    };
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await;
    let connected = connected.map_err(|_| unreachable(format!("no answer in {} s", CONNECT_TIMEOUT.as_secs())))?;
    let mut connection = connected.map_err(|error| unreachable(cause(&error)))?;

    connection.query_drop(format!("{SETTINGS}, names utf8mb4")).await.or_error()?;
    let about: Option<(String, String, bool)> = connection.query_first(ABOUT).await.or_error()?;
    let (version, collation, loads_data) = about.unwrap_or_default();
    let flavour = if version.contains("MariaDB") { Flavour::MariaDb } else { Flavour::MySql };
    if flavour == Flavour::MariaDb {
        connection.query_drop(MARIADB_SETTINGS).await.or_error()?;
    }
    let database = options.db_name().unwrap_or_default().to_owned();
    let identity = format!("{:?} {address} {database}", options.user());
    let technology = facts::technology(flavour, &database, &collation);
    let read_only = server.read_only;
    Ok((
        Session {
            connection,
            technology,
            flavour,
            database,
            loads_data,
            read_only,
            in_transaction: false,
            prepared: None,
            temporary: Default::default(),
        },
        identity,
    ))
}

/// Also says whether a server with no TLS will do.
fn options(server: &Server) -> Result<(Opts, bool)> {
    let invalid = |why: &dyn std::fmt::Display| Error::new(Class::Connection, format!("the URL is not valid: {why}"));
    let (base, query) = server.url.split_once('?').unwrap_or((&server.url, ""));
    let (tls, others): (Vec<&str>, Vec<&str>) = query.split_terminator('&').partition(|pair| pair.starts_with("ssl-"));
    let parameter = |key: &str| {
        tls.iter().find_map(|pair| pair.strip_prefix(key)).map(|value| percent_decode_str(value).decode_utf8_lossy())
    };
    if let Some(unknown) = tls.iter().find(|pair| !pair.starts_with("ssl-mode=") && !pair.starts_with("ssl-ca=")) {
        return Err(invalid(&format!("there is no parameter `{}`", unknown.split('=').next().unwrap_or_default())));
    }
    let authority = parameter("ssl-ca=").map(|file| server.directory.join(&*file));
    let trusting = SslOpts::default().with_disable_built_in_roots(authority.is_some());
    let usual = if authority.is_some() { "verify_identity" } else { "preferred" };
    let trusting = trusting.with_root_certs(authority.into_iter().map(Into::into).collect());
    let mode = parameter("ssl-mode=").map_or(usual.into(), |mode| mode.to_lowercase());
    let tls = match mode.as_str() {
        "disabled" => None,
        "preferred" | "required" => {
            Some(trusting.with_danger_accept_invalid_certs(true).with_danger_skip_domain_validation(true))
        }
        // The library cannot check a certificate without its name.
        "verify_ca" | "verify_identity" => Some(trusting),
        other => {
            let error = invalid(&format!("`{other}` is not an ssl-mode"));
            return Err(error.with_fix("use disabled, preferred, required, verify_ca or verify_identity"));
        }
    };

    let place = base.split_once(':').map_or("", |(_, place)| place);
    let parsed = Opts::from_url(&format!("mysql:{place}?{}", others.join("&"))).map_err(|why| invalid(&why))?;
    if parsed.db_name().is_none_or(str::is_empty) {
        return Err(invalid(&"it names no database").with_fix("write it as `mysql://user@host:3306/database`"));
    }
    // An update counts the rows that it matched, as on other engines.
    let database = server.schema.clone().or(parsed.db_name().map(Into::into));
    let options =
        OptsBuilder::from_opts(parsed).db_name(database).client_found_rows(true).prefer_socket(false).ssl_opts(tls);
    Ok((options.pass(server.password.clone()).tcp_keepalive(Some(KEEPALIVE_IDLE)).into(), mode == "preferred"))
}
