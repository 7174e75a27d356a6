//! Signs a user in by LDAP: a bind as that user, and then a look at the groups.

use std::error::Error;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use eltra_project::Environment;
use eltra_project::agent::Ldap;
use eltra_repository::Role;
use ldap3::{LdapConnAsync, LdapConnSettings, Scope, SearchResult, dn_escape, ldap_escape};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(10);
const WRONG_CREDENTIALS: u32 = 49;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// `None` if the password is wrong, or the user is in none of the groups.
pub(super) async fn role_of(
    ldap: &Ldap,
    (name, password): (&str, &str),
    root: &Path,
    environment: &Environment,
) -> Result<Option<Role>> {
    // A server takes that for an anonymous bind, and lets it succeed.
    if password.is_empty() {
        return Ok(None);
    }
    let url = Url::parse(&ldap.address(environment).map_err(|fault| fault.to_string())?)?;
    let ask = async {
        let (connection, mut client) = LdapConnAsync::from_url_with_settings(settings(ldap, &url, root)?, &url).await?;
        tokio::spawn(connection.drive());
        let user = ldap.user.replace(Ldap::USER, &dn_escape(name));
        match client.simple_bind(&user, password).await? {
            refused if refused.rc == WRONG_CREDENTIALS => return Ok(None),
            bound => bound.success()?,
        };
        let is_member =
            format!("(|(member={0})(uniqueMember={0})(memberUid={1}))", ldap_escape(&user), ldap_escape(name));
        for (role, group) in Role::ALL.into_iter().zip(&ldap.groups).rev() {
            let Some(group) = group else { continue };
            // A group that the user may not see is none of theirs.
            let SearchResult(found, answer) = client.search(group, Scope::Base, &is_member, ["1.1"]).await?;
            if !found.is_empty() {
                return Ok(Some(role));
            }
            answer.success().map_err(|why| crate::log(format!("cannot read the group {group}: {why}"))).ok();
        }
        Ok(None)
    };
    tokio::time::timeout(TIMEOUT, ask).await?
}

/// A password goes plain only to this machine.
fn settings(ldap: &Ldap, url: &Url, root: &Path) -> Result<LdapConnSettings> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_here = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let settings =
        LdapConnSettings::new().set_starttls(url.scheme() == "ldap" && (!is_here || ldap.authority.is_some()));
    let Some(file) = &ldap.authority else { return Ok(settings) };
    let mut trusted = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(root.join(file)).map_err(|error| format!("{file}: {error}"))? {
        trusted.add(certificate?)?;
    }
    let provider = CryptoProvider::get_default().ok_or("there is no TLS")?.clone();
    let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(settings.set_config(Arc::new(config.with_root_certificates(trusted).with_no_client_auth())))
}
