//! The custom sections that make a component a package.

use eltra_project::plugin::Label;
use sha2::{Digest, Sha256};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{BinaryReader, Parser};

use crate::{Result, failed};

pub(crate) const LABEL: &str = "eltra:label";
/// It comes last, and is of all the bytes before it.
pub(crate) const SIGNATURE: &str = "eltra:signature";

const HEADER_BYTES: usize = 8;

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

pub(crate) fn with_section(mut component: Vec<u8>, name: &str, data: &[u8]) -> Vec<u8> {
    CustomSection { name: name.into(), data: data.into() }.append_to_component(&mut component);
    component
}

pub(crate) struct Section<'a> {
    pub(crate) before: &'a [u8],
    pub(crate) data: &'a [u8],
    pub(crate) is_last: bool,
}

/// The last of this name, in the component itself and not in its parts.
pub(crate) fn section<'a>(component: &'a [u8], name: &str) -> Result<Option<Section<'a>>> {
    if !Parser::is_component(component) {
        return Err(
            failed("this is not a plugin: it is no Wasm component").with_fix("make one with `eltra plugin build`")
        );
    }
    let find = || {
        let (mut reader, mut found) = (BinaryReader::new(&component[HEADER_BYTES..], 0), None);
        while !reader.eof() {
            let before = &component[..HEADER_BYTES + reader.current_position()];
            let (is_custom, mut content) = (reader.read_u8()? == 0, reader.read_reader()?);
            if is_custom && content.read_string()? == name {
                found = Some(Section {
                    before,
                    data: content.read_bytes(content.bytes_remaining())?,
                    is_last: reader.eof(),
                });
            }
        }
        Ok(found)
    };
    find().map_err(|error: wasmparser::BinaryReaderError| failed(format!("the plugin is damaged: {}", error.message())))
}

pub(crate) fn label(component: &[u8]) -> Result<Option<Label>> {
    let parse = |section: Section<'_>| {
        serde_json::from_slice(section.data)
            .map_err(|error| failed(format!("the plugin's label cannot be read: {error}")))
    };
    section(component, LABEL)?.map(parse).transpose()
}
