//! Lists the sources that `eltra plugin new` copies, so that a plugin can be built with no checkout of Eltra.

use std::path::Path;
use std::{env, fs};

const FOLDERS: [&str; 4] = ["sdk/sql", "sdk/plugin", "kms-wasm/standard/src", "host/plugins/starters"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (root, mut list) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?, String::new());
    for folder in FOLDERS.map(|folder| root.join(folder)) {
        println!("cargo::rerun-if-changed={}", folder.display());
        let walk = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            let path = entry?.into_path();
            if path.is_file() {
                list += &format!("({:?}, include_str!({path:?})),\n", path.strip_prefix(&root)?);
            }
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("sources.rs"), format!("&[{list}]"))?)
}
