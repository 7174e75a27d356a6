//! A mail server or an SFTP server, and the login to it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use url::Url;

/// It has no `Debug`, since it may hold a password.
#[derive(Default)]
pub struct Remote {
    pub scheme: String,
    pub host: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub password: Option<String>,
    /// Those after the `?` of its URL.
    pub options: BTreeMap<String, String>,
}

impl Remote {
    pub fn of_url(url: &str, password: Option<String>) -> Result<Self> {
        let url = Url::parse(url).context("the server's URL is not valid")?;
        let user = percent_encoding::percent_decode_str(url.username()).decode_utf8_lossy();
        Ok(Self {
            scheme: url.scheme().into(),
            host: url.host_str().context("the server's URL has no host")?.trim_matches(['[', ']']).into(),
            port: url.port(),
            user: (!user.is_empty()).then(|| user.into()),
            password,
            options: url.query_pairs().into_owned().collect(),
        })
    }

    /// `host` may end in a port.
    pub fn of_host(scheme: &str, host: &str) -> Result<Self> {
        ensure!(!host.contains(['/', '@', '?', '#', '\\']), "`{host}` is not a host");
        Self::of_url(&format!("{scheme}://{host}"), None)
    }

    pub(crate) fn expect(&self, schemes: &[&str], options: &[&str]) -> Result<()> {
        ensure!(schemes.contains(&self.scheme.as_str()), "the server's URL must start with `{}:`", schemes[0]);
        let is_known = self.options.keys().all(|name| options.contains(&name.as_str()));
        ensure!(is_known, "after its `?`, the server's URL can have only: {}", options.join(", "));
        Ok(())
    }
}
