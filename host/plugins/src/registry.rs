//! Plugins in an OCI registry, in the CNCF's layout for Wasm artifacts.

use std::collections::BTreeMap;

use eltra_project::Diagnostic;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::json;
use wasmparser::{Parser, Payload};

use crate::fetch::{PATIENCE, root_cause};
use crate::package::digest;
use crate::{Description, LARGEST_PLUGIN, Result, failed, too_large};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
/// `USER:PASSWORD@HOST`. It names its host, since a lock file may name any.
const LOGIN: &str = "ELTRA_REGISTRY_LOGIN";

pub(crate) fn reference(text: &str) -> Result<Reference> {
    let text = text.trim_start_matches("oci://");
    // With no host, the library would take it for one on Docker Hub.
    let has_host = text.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost");
    text.parse().ok().filter(|_| has_host).ok_or_else(|| {
        Diagnostic::invalid("invalid-url", "this is not an address in a registry")
            .with_fix("write it as oci://HOST/NAME:TAG, in lower case")
    })
}

fn connect(reference: &Reference) -> Result<(Client, RegistryAuth)> {
    let host = reference.registry();
    // As for Docker, a registry on this machine needs no TLS.
    let is_local = ["localhost", "127.0.0.1"].contains(&host.split(':').next().unwrap_or_default());
    let protocol = if is_local { ClientProtocol::HttpsExcept(vec![host.into()]) } else { ClientProtocol::Https };
    let config = ClientConfig {
        protocol,
        read_timeout: Some(PATIENCE),
        connect_timeout: Some(PATIENCE),
        ..ClientConfig::default()
    };
    let login = std::env::var(LOGIN).unwrap_or_default();
    let own = login.strip_suffix(&format!("@{host}")).and_then(|login| login.split_once(':'));
    let login =
        own.map_or(RegistryAuth::Anonymous, |(user, password)| RegistryAuth::Basic(user.into(), password.into()));
    Ok((Client::try_from(config).map_err(|error| refused(reference, &error))?, login))
}

fn refused(reference: &Reference, error: &OciDistributionError) -> Diagnostic {
    let fault = failed(format!("oci://{reference}: {}", root_cause(error).trim()));
    let wants_login = ["401", "uthorized", "uthentication"].iter().any(|sign| fault.message.contains(sign));
    if wants_login { fault.with_fix(format!("set {LOGIN} to USER:PASSWORD@{}", reference.registry())) } else { fault }
}

pub(crate) async fn pull(reference: &Reference) -> Result<Vec<u8>> {
    let ((client, login), refused) = (connect(reference)?, |error| refused(reference, &error));
    let (manifest, _) = client.pull_image_manifest(reference, &login).await.map_err(refused)?;
    let layer = manifest.layers.iter().find(|layer| layer.media_type == LAYER_TYPE);
    let layer = layer.ok_or_else(|| failed(format!("oci://{reference} is not a Wasm artifact")))?;
    let size =
        u64::try_from(layer.size).ok().filter(|size| *size <= LARGEST_PLUGIN).ok_or_else(|| too_large(reference))?;
    // The registry cannot write past what it announced, and the library checks the digest.
    let mut bytes = vec![0; size as usize];
    client.pull_blob(reference, layer, std::io::Cursor::new(bytes.as_mut_slice())).await.map_err(refused)?;
    Ok(bytes)
}

/// With no tag in `address`, it gets the plugin's version. Gives the whole address.
pub async fn push(
    bytes: &[u8],
    Description { label, .. }: &Description,
    address: &str,
    replaces: bool,
) -> Result<String> {
    let has_tag = address.rsplit('/').next().is_some_and(|name| name.contains(':'));
    let reference =
        reference(&if has_tag { address.into() } else { format!("{address}:{}", label.version.replace('+', "_")) })?;
    let (imports, exports) = interfaces(bytes);
    let config = json!({
        "created": chrono::Utc::now(),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [digest(bytes)],
        "component": { "imports": imports, "exports": exports },
    });
    let config = Config::new(config.to_string(), CONFIG_TYPE.into(), None);
    let notes =
        [("title", &format!("{}.wasm", label.name)), ("version", &label.version), ("description", &label.description)];
    let notes = BTreeMap::from(notes.map(|(key, value)| (format!("org.opencontainers.image.{key}"), value.clone())));
    let layers = [ImageLayer::new(bytes.to_vec(), LAYER_TYPE.into(), Some(notes.clone()))];
    let manifest = OciImageManifest {
        media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
        ..OciImageManifest::build(&layers, &config, Some(notes))
    };
    let (client, login) = connect(&reference)?;
    let is_release = reference.tag().is_some_and(|tag| tag.trim_start_matches('v') == label.version.replace('+', "_"));
    if let (true, Ok((old, _))) = (is_release && !replaces, client.pull_image_manifest(&reference, &login).await)
        && old.layers.iter().all(|layer| layer.digest != digest(bytes))
    {
        return Err(failed(format!("oci://{reference} is another file already"))
            .with_fix("raise the version, or replace it with --force"));
    }
    client
        .push(&reference, &layers, config, &login, Some(manifest))
        .await
        .map_err(|error| refused(&reference, &error))?;
    Ok(format!("oci://{reference}"))
}

/// What the component itself imports and exports.
fn interfaces(component: &[u8]) -> (Vec<&str>, Vec<&str>) {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component).flatten() {
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(all) if depth == 1 => {
                imports.extend(all.into_iter().flatten().map(|one| one.name.name))
            }
            Payload::ComponentExportSection(all) if depth == 1 => {
                exports.extend(all.into_iter().flatten().map(|one| one.name.name))
            }
            _ => {}
        }
    }
    (imports, exports)
}
