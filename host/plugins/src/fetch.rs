//! Where a plugin's file comes from.

use std::path::{Path, PathBuf};
use std::time::Duration;

use eltra_project::Diagnostic;
use oci_client::Reference;
use url::Url;

use crate::{LARGEST_PLUGIN, Result, failed, registry, too_large};

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) enum Source {
    File(PathBuf),
    Web(Url),
    Registry(Reference),
}

impl Source {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let invalid = |message: String| Diagnostic::invalid("invalid-url", message);
        match text.split_once("://") {
            Some(("https", _)) => {
                text.parse().map(Self::Web).map_err(|error| invalid(format!("the address is not valid: {error}")))
            }
            Some(("oci", _)) => registry::reference(text).map(Self::Registry),
            Some((scheme, _)) => Err(invalid(format!("a plugin cannot come by `{scheme}:`"))
                .with_fix("name a file, or use https:// or oci://")),
            None if text.contains('/') && text.contains(':') && !Path::new(text).exists() => {
                registry::reference(text).map(Self::Registry)
            }
            None => Ok(Self::File(text.into())),
        }
    }

    /// Without what may be a secret.
    pub(crate) fn address(&self) -> Option<String> {
        match self {
            Self::File(_) => None,
            Self::Web(url) => Some(url.origin().ascii_serialization() + url.path()),
            Self::Registry(reference) => Some(format!("oci://{reference}")),
        }
    }

    pub(crate) async fn fetch(&self) -> Result<Vec<u8>> {
        let shown = self.address().unwrap_or_default();
        let unfetched =
            |error: reqwest::Error| failed(format!("cannot fetch {shown}: {}", root_cause(&error.without_url())));
        match self {
            Self::File(path) => crate::read(path),
            Self::Registry(reference) => registry::pull(reference).await,
            Self::Web(url) => {
                let client = reqwest::Client::builder()
                    .https_only(true)
                    .connect_timeout(PATIENCE)
                    .read_timeout(PATIENCE)
                    .build();
                let response = client.map_err(unfetched)?.get(url.clone()).send().await;
                let (mut response, mut bytes) =
                    (response.and_then(reqwest::Response::error_for_status).map_err(unfetched)?, Vec::new());
                while let Some(chunk) = response.chunk().await.map_err(unfetched)? {
                    bytes.extend(chunk);
                    if bytes.len() as u64 > LARGEST_PLUGIN {
                        return Err(too_large(&shown));
                    }
                }
                Ok(bytes)
            }
        }
    }
}

pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
