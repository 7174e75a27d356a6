//! Opens the place that an `s3:` URL names, for the connectors that keep files there. Start at [`Store::s3`].

use std::path::Path as LocalPath;
use std::sync::Arc;
use std::time::Duration;

use eltra_connector::{Class, Error, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, RetryConfig, StaticCredentialProvider};
use percent_encoding::percent_decode_str;
use url::Url;

const RETRIES: usize = 4;
/// Of one request, which moves at most one part of an object.
const TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Store {
    pub objects: Arc<dyn ObjectStore>,
    /// What the keys of all its objects start with.
    pub root: Path,
    /// Its URL with no login, and with no slash at the end.
    pub shown: String,
    /// The same for two URLs of one place.
    pub identity: String,
}

impl Store {
    /// `s3://KEY@BUCKET/PREFIX?endpoint=URL&region=NAME`. What it leaves out comes from the usual `AWS_` variables.
    pub fn s3(url: &str, secret: Option<&str>) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| {
            Error::new(Class::Connection, format!("the URL is not valid: {why}"))
                .with_fix("write it as `s3://KEY@BUCKET/PREFIX`, with `?endpoint=URL` and `&region=NAME` if need be")
        };
        let url = Url::parse(url).map_err(|why| invalid(&why))?;
        let bucket = url.host_str().filter(|_| url.port().is_none()).ok_or_else(|| invalid(&"it names no bucket"))?;
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
        for (key, value) in url.query_pairs() {
            builder = match &*key {
                "endpoint" => builder.with_config(AmazonS3ConfigKey::S3Endpoint, value),
                "region" => builder.with_region(value),
                _ => return Err(invalid(&format!("there is no parameter `{key}`"))),
            };
        }
        match (percent_decode_str(url.username()).decode_utf8_lossy(), secret) {
            (key, None) if key.is_empty() => {}
            (key, Some(secret)) if !key.is_empty() => {
                // With no session token, which would be that of the process's own key.
                let credential = AwsCredential { key_id: key.into(), secret_key: secret.into(), token: None };
                builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(credential)))
            }
            _ => return Err(invalid(&"a key and its `password` go together")),
        }
        let endpoint = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint];
        let endpoint = endpoint.iter().find_map(|key| builder.get_config_value(key)).unwrap_or_default();
        let objects = builder
            .with_client_options(
                ClientOptions::new().with_allow_http(endpoint.starts_with("http://")).with_timeout(TIMEOUT),
            )
            .with_retry(RetryConfig { max_retries: RETRIES, ..RetryConfig::default() })
            .build()
            .map_err(|why| invalid(&why))?;
        let root = Path::from_url_path(url.path()).map_err(|why| invalid(&why))?;
        let shown = format!("s3://{bucket}/{root}").trim_end_matches('/').to_owned();
        Ok(Self { objects: Arc::new(objects), root, identity: format!("{endpoint} {shown}"), shown })
    }

    /// A folder of this machine, which is made if it is missing.
    pub fn folder(folder: &LocalPath) -> Result<Self> {
        let unusable = |why: String| Error::new(Class::Resource, format!("cannot use {}: {why}", folder.display()));
        let folder = std::fs::create_dir_all(folder)
            .and_then(|()| folder.canonicalize())
            .map_err(|why| unusable(why.to_string()))?;
        let objects = LocalFileSystem::new_with_prefix(&folder).map_err(|why| unusable(why.to_string()))?;
        let shown = format!("file://{}", folder.display());
        Ok(Self {
            objects: Arc::new(objects.with_automatic_cleanup(true)),
            root: Path::default(),
            identity: shown.clone(),
            shown,
        })
    }

    /// The key of the object at a path within it.
    pub fn key(&self, within: &str) -> Result<Path> {
        Path::parse(format!("{}/{within}", self.root))
            .map_err(|_| Error::new(Class::Statement, format!("`{within}` is not a path within {}", self.shown)))
    }

    pub fn fault(&self, error: object_store::Error) -> Error {
        use object_store::Error::{PermissionDenied, Unauthenticated};
        let text = error.to_string();
        // The rest of a server's answer may repeat the signed request.
        let code = text.split_once("<Code>").and_then(|(_, rest)| Some(rest.split_once('<')?.0));
        let why = match error {
            _ if let Some(code) = code => format!("the server answers `{code}`"),
            PermissionDenied { .. } | Unauthenticated { .. } => "the server denies access".into(),
            _ => text,
        };
        Error::new(Class::Connection, format!("cannot use {}: {why}", self.shown))
    }
}
