//! What a `trino:` URL says.

use std::path::PathBuf;

use eltra_connector::{Class, Error, Result, Server};
use percent_encoding::percent_decode_str;
use url::Url;

const FORM: &str = "write it as `trino://USER@HOST:PORT/CATALOG`, with `/SCHEMA` after that if you like";

pub(crate) struct Settings {
    /// The coordinator's.
    pub(crate) address: Url,
    pub(crate) user: String,
    pub(crate) password: Option<String>,
    pub(crate) authority: Option<PathBuf>,
    pub(crate) catalog: String,
    pub(crate) schema: Option<String>,
    /// An `s3:` URL, or else a folder.
    pub(crate) staging: Option<String>,
    /// The Hive catalog and its schema, in which the cluster is shown the files there.
    pub(crate) staging_catalog: String,
    pub(crate) staging_schema: String,
    pub(crate) directory: PathBuf,
}

impl Settings {
    pub(crate) fn of(server: &Server) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| {
            Error::new(Class::Connection, format!("the URL is not valid: {why}")).with_fix(FORM)
        };
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let url = Url::parse(&server.url).map_err(|why| invalid(&why))?;
        let path: Vec<String> = url.path().split('/').filter(|part| !part.is_empty()).map(decoded).collect();
        let (Some(host), [catalog, schema @ ..], ..=2, false) =
            (url.host_str(), &path[..], path.len(), url.username().is_empty())
        else {
            return Err(invalid(&"it needs a user, a host and a catalog"));
        };
        let mut given: Vec<_> = url.query_pairs().collect();
        let mut take =
            |key: &str| given.extract_if(.., |(own, _)| own == key).last().map(|(_, value)| value.into_owned());
        let [tls, authority, staging, staging_catalog, staging_schema] =
            ["tls", "ca", "staging", "staging_catalog", "staging_schema"].map(&mut take);
        if let Some((unknown, _)) = given.first() {
            return Err(invalid(&format!("there is no parameter `{unknown}`")));
        }
        let is_secure =
            match tls.map(|tls| tls.parse::<bool>()).transpose().map_err(|_| invalid(&"`tls` is true or false"))? {
                Some(false) if server.password.is_some() => return Err(invalid(&"a password is sent only over TLS")),
                tls => tls.unwrap_or(
                    server.password.is_some() || authority.is_some() || matches!(url.port(), Some(443 | 8443)),
                ),
            };
        let (scheme, usual_port) = if is_secure { ("https", 443) } else { ("http", 8080) };
        let address = format!("{scheme}://{host}:{}", url.port().unwrap_or(usual_port));
        Ok(Self {
            address: address.parse().map_err(|why| invalid(&why))?,
            user: decoded(url.username()),
            password: server.password.clone(),
            authority: authority.map(|file| server.directory.join(file)),
            catalog: catalog.to_lowercase(),
            schema: server.schema.as_ref().or(schema.first()).map(|schema| schema.to_lowercase()),
            staging,
            staging_catalog: staging_catalog.unwrap_or("hive".into()),
            staging_schema: staging_schema.unwrap_or("eltra_staging".into()),
            directory: server.directory.clone(),
        })
    }

    pub(crate) fn default_schema(&self) -> &str {
        self.schema.as_deref().unwrap_or("default")
    }
}
