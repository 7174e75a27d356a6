//! Builds the standard plugins into the components that are committed and embedded.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use eltra_test_servers::cache;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;
use wit_component::ComponentEncoder;

use crate::install::{WASM_TARGET, wasm_target};
use crate::{cargo, root, succeed};

/// Each is a crate under `kms-wasm`, with its component beside it.
pub(crate) const PLUGINS: [&str; 3] = ["standard", "template", "tools"];
/// Holds the digest of what the components were built from.
const RECORD: &str = "kms-wasm/standard.sources";
const SOURCES: [&str; 3] = ["kms-wasm", "sdk/plugin", "sdk/sql"];

pub(crate) fn rebuild() -> Result<()> {
    wasm_target()?;
    for name in PLUGINS {
        let component = build(name)?;
        fs::write(root().join(format!("kms-wasm/{name}.wasm")), &component)?;
        println!("{name}.wasm: {} bytes", component.len());
    }
    Ok(fs::write(root().join(RECORD), digest_of_sources()?)?)
}

pub(crate) fn build(name: &str) -> Result<Vec<u8>> {
    let target = cache().join("wasm-target");
    let mut build = cargo(&format!("build --locked --package eltra-kms-{name} --profile wasm"));
    build.args(["--target", WASM_TARGET]).env("CARGO_TARGET_DIR", &target);
    // The message of a panic names its file, and the builder's paths are nobody else's business.
    let remaps = registries().into_iter().map(|folder| format!("--remap-path-prefix={}=", folder.display()));
    succeed(build.env("CARGO_ENCODED_RUSTFLAGS", remaps.collect::<Vec<_>>().join("\x1f")))?;
    let module = fs::read(target.join(WASM_TARGET).join(format!("wasm/eltra_kms_{name}.wasm")))?;
    ComponentEncoder::default().module(&module)?.validate(true).encode()
}

fn registries() -> Vec<PathBuf> {
    // Only rustup sets the variable.
    let usual = || std::env::home_dir().unwrap_or_default().join(".cargo");
    let home = std::env::var_os("CARGO_HOME").map_or_else(usual, PathBuf::from);
    let folders = fs::read_dir(home.join("registry/src")).into_iter().flatten().flatten();
    folders.map(|folder| folder.path()).collect()
}

fn digest_of_sources() -> Result<String> {
    let mut digest = Sha256::new();
    for entry in SOURCES.iter().flat_map(|folder| WalkDir::new(root().join(folder)).sort_by_file_name()) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| ["rs", "toml", "wit"].iter().any(|source| extension == *source)) {
            digest.update(fs::read(path)?);
        }
    }
    Ok(hex::encode(digest.finalize()) + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_component_was_built_from_these_sources() {
        let recorded = fs::read_to_string(root().join(RECORD)).unwrap();
        assert_eq!(recorded, digest_of_sources().unwrap(), "run `cargo xtask plugins`");
    }
}
