//! Fetches and delivers files by SFTP. A server whose key is not known already is refused.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use russh::client::{self, Config, Handle};
use russh::keys::known_hosts::known_host_keys_path;
use russh::keys::{PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate, load_secret_key};
use russh_sftp::client::SftpSession;
use tokio::io::{AsyncWriteExt, BufReader, copy_buf};

use crate::files::{Draft, matcher};
use crate::{Access, Remote};

const PATIENCE: Duration = Duration::from_secs(60);
const CHUNK_BYTES: usize = 255 << 10;

pub struct Exchange<'a> {
    pub server: Remote,
    pub access: &'a Access,
    pub folder: &'a str,
    pub remote_folder: &'a str,
    /// Another name for the one file that is carried.
    pub new_name: Option<&'a str>,
}

struct KnownKeys(Vec<PublicKey>);

impl client::Handler for KnownKeys {
    type Error = anyhow::Error;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool> {
        let is_known = |key: &PublicKey| self.0.iter().any(|known| known.key_data() == key.key_data());
        let is_known = matches!(offered, PublicKeyOrCertificate::PublicKey { key, .. } if is_known(key));
        ensure!(is_known, "its host key is not the one among the known hosts");
        Ok(true)
    }
}

impl Exchange<'_> {
    /// Gives how many files.
    pub async fn get(&self, mask: &str) -> Result<u64> {
        let ((_connection, sftp), matches) = (self.open().await?, matcher(mask, true, false)?);
        let mut names = vec![mask.to_owned()];
        if mask.contains(['*', '?']) {
            let listed = sftp
                .read_dir(self.remote_folder)
                .await
                .with_context(|| format!("cannot list {}", self.remote_folder))?;
            names = listed.filter(|entry| entry.file_type().is_file()).map(|entry| entry.file_name()).collect();
            // The server chooses these names, and none may lead out of the folder.
            names.retain(|name| matches(name) && !name.contains('/'));
        }
        for (name, own) in self.renamed(&names)? {
            let draft = Draft::new(self.access.vacant(Path::new(self.folder).join(own), true)?)?;
            let from = sftp
                .open(format!("{}/{name}", self.remote_folder))
                .await
                .with_context(|| format!("cannot fetch {name}"))?;
            let mut to = tokio::fs::File::from_std(draft.file.reopen()?);
            copy_buf(&mut BufReader::with_capacity(CHUNK_BYTES, from), &mut to).await?;
            to.flush().await?;
            draft.commit()?;
        }
        Ok(names.len() as u64)
    }

    pub async fn put(&self, names: &[String]) -> Result<u64> {
        let (pairs, (_connection, sftp)) = (self.renamed(names)?, self.open().await?);
        for (name, remote) in pairs {
            let from = tokio::fs::File::open(self.access.resolve(Path::new(self.folder).join(name))?).await?;
            // Two senders of one name must not fill one draft.
            let draft = format!("{}/.{remote}.{:08x}.part", self.remote_folder, fastrand::u32(..));
            let path = format!("{}/{remote}", self.remote_folder);
            let mut to = sftp.create(&draft).await.with_context(|| format!("cannot write {path}"))?;
            copy_buf(&mut BufReader::with_capacity(CHUNK_BYTES, from), &mut to).await?;
            to.shutdown().await?;
            if !sftp.posix_rename(&draft, &path).await? {
                // The protocol's own rename replaces nothing.
                let aside = format!("{draft}.old");
                sftp.rename(&path, &aside).await.ok();
                if let Err(error) = sftp.rename(&draft, &path).await {
                    sftp.rename(&aside, &path).await.ok();
                    return Err(error.into());
                }
                sftp.remove_file(&aside).await.ok();
            }
        }
        Ok(names.len() as u64)
    }

    /// Each name, with the one that it gets.
    fn renamed<'n>(&'n self, names: &'n [String]) -> Result<Vec<(&'n str, &'n str)>> {
        ensure!(!names.is_empty(), "no file matches");
        ensure!(
            self.new_name.is_none() || names.len() == 1,
            "{} files match, and cannot share one new name",
            names.len()
        );
        Ok(names.iter().map(|name| (name.as_str(), self.new_name.unwrap_or(name))).collect())
    }

    async fn open(&self) -> Result<(Handle<KnownKeys>, SftpSession)> {
        let opened = tokio::time::timeout(PATIENCE, self.connect()).await.unwrap_or_else(|late| Err(late.into()));
        opened.with_context(|| format!("cannot connect to {}", self.server.host))
    }

    async fn connect(&self) -> Result<(Handle<KnownKeys>, SftpSession)> {
        let (server, port) = (&self.server, self.server.port.unwrap_or(22));
        server.expect(&["sftp"], &["identity", "known_hosts"])?;
        let known_hosts = self.path(server.options.get("known_hosts").map_or("~/.ssh/known_hosts", String::as_str));
        let keys: Vec<PublicKey> =
            known_host_keys_path(&server.host, port, &known_hosts)?.into_iter().map(|(_, key)| key).collect();
        ensure!(!keys.is_empty(), "its host key is not in {}: check it, and add it there", known_hosts.display());
        // A server has keys of several kinds, and must offer one that is known.
        let mut config = Config::default();
        (config.keepalive_interval, config.nodelay) = (Some(PATIENCE), true);
        let is_known = |kind: &russh::keys::Algorithm| {
            keys.iter().any(|key| key.algorithm() == *kind || (key.algorithm().is_rsa() && kind.clone().is_rsa()))
        };
        config.preferred.key.to_mut().retain(is_known);
        let mut connection = client::connect(Arc::new(config), (server.host.as_str(), port), KnownKeys(keys)).await?;
        let (user, password) = (server.user.as_deref().context("no user is named")?, server.password.as_deref());
        let answer = match server.options.get("identity") {
            Some(path) => {
                let key = load_secret_key(self.path(path), password)
                    .with_context(|| format!("cannot read the key {path}"))?;
                let hash = connection.best_supported_rsa_hash().await?.flatten();
                connection.authenticate_publickey(user, PrivateKeyWithHashAlg::new(key.into(), hash)).await?
            }
            None => connection.authenticate_password(user, password.context("it needs a password or a key")?).await?,
        };
        ensure!(answer.success(), "it refused the login of `{user}`");
        let channel = connection.channel_open_session().await?;
        channel.request_subsystem(true, "sftp").await?;
        let sftp = SftpSession::new(channel.into_stream()).await?;
        sftp.set_timeout(PATIENCE.as_secs());
        Ok((connection, sftp))
    }

    fn path(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/")
            .zip(std::env::home_dir())
            .map_or_else(|| self.access.root.join(path), |(rest, home)| home.join(rest))
    }
}
