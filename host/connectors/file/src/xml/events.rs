//! Parses a document into elements, attributes and text. It expands no entity, and fetches nothing.

use std::io::{self, BufRead, Read};

use eltra_connector::{Error, Result};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::name::ResolveResult;
use quick_xml::{NsReader, XmlVersion};

use super::Tag;
use crate::folder::DataFile;
use crate::format::{DEEPEST, malformed, too_deep};
use crate::read::undecodable;
use crate::table::FileTable;
use crate::text::{CHUNK_BYTES, Charset, Input, RECORD_BYTES, Separator, too_long};

const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

pub(super) trait Listener {
    /// `line` tells where, at the price of counting.
    fn start(&mut self, element: Tag<'_>, line: impl FnOnce() -> u64) -> Result<()>;

    fn attribute(&mut self, name: Tag<'_>, value: &str) -> Result<()>;

    /// The element has `xsi:nil`.
    fn nil(&mut self) {}

    fn text(&mut self, text: &str) -> Result<()>;

    fn end(&mut self) -> Result<()>;
}

/// In the model's encoding, or else in the one that the document declares.
pub(crate) fn input(table: &FileTable, file: &DataFile) -> Result<Input> {
    let mut input = Input::open(file, table.options.encoding)?;
    input.fill(1024)?;
    let label = match quick_xml::Reader::from_reader(input.buffer.as_slice()).read_event() {
        Ok(Event::Decl(declaration)) => declaration.encoding().and_then(Result::ok).map(String::from),
        _ => None,
    };
    let Some(label) = label.filter(|_| !input.has_mark && table.options.encoding.is_none()) else { return Ok(input) };
    match Charset::named(&label) {
        // The declaration could be read, so it is not true.
        Some(charset) if charset.is_unicode() => Ok(input),
        Some(charset) => Input::open(file, Some(charset)),
        None => Err(malformed(format!("its encoding `{label}` is not known")).at(&file.shown)),
    }
}

pub(super) fn parse(input: Input, listener: &mut impl Listener) -> Result<()> {
    let mut reader =
        NsReader::from_reader(Counted { input, at: 0, counted: Default::default(), unparsed: 0, failure: None });
    let parsed = events(&mut reader, listener);
    let source = reader.into_inner();
    let line = source.line();
    parsed.map_err(|error| source.failure.unwrap_or(error)).map_err(|error| match error.place {
        Some(_) => error,
        None => error.at(source.input.file.place(line)),
    })
}

fn events(reader: &mut NsReader<Counted>, listener: &mut impl Listener) -> Result<()> {
    let (mut buffer, mut depth, mut has_root) = (Vec::new(), 0, false);
    let is_transcoded = reader.get_ref().input.charset != Charset::UTF_8;
    loop {
        buffer.clear();
        reader.get_mut().unparsed = 0;
        let event = reader.read_event_into(&mut buffer).map_err(invalid_xml)?;
        if is_transcoded && event.contains(char::REPLACEMENT_CHARACTER) {
            return Err(undecodable());
        }
        match &event {
            Event::Start(_) | Event::Empty(_) if depth == DEEPEST => return Err(too_deep()),
            Event::Start(_) | Event::Empty(_) if depth == 0 && has_root => {
                return Err(malformed("this is not valid XML: it has a second root"));
            }
            Event::Start(element) => {
                (depth, has_root) = start(reader, element, listener).map(|()| (depth + 1, true))?
            }
            Event::Empty(element) => {
                has_root = start(reader, element, listener).and_then(|()| listener.end()).map(|()| true)?
            }
            Event::End(_) => depth = listener.end().map(|()| depth - 1)?,
            Event::Text(text) if depth == 0 && text.trim_ascii().is_empty() => {}
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) if depth == 0 => {
                return Err(malformed("this is not valid XML: it has text outside its root"));
            }
            Event::Text(text) => listener.text(&text.xml10_content())?,
            Event::CData(text) => listener.text(&text.xml10_content())?,
            Event::GeneralRef(reference) => listener.text(resolve(reference, &mut [0; 4])?)?,
            Event::DocType(doctype) if doctype.contains("<!ENTITY") => {
                return Err(malformed("the document declares an entity, and Eltra expands none, internal or external"));
            }
            Event::Eof if depth > 0 || !has_root => {
                return Err(malformed("the file ends before its root element does"));
            }
            Event::Eof => return Ok(()),
            Event::Comment(_) | Event::Decl(_) | Event::PI(_) | Event::DocType(_) => {}
        }
    }
}

#[inline]
fn start(reader: &NsReader<Counted>, element: &BytesStart<'_>, listener: &mut impl Listener) -> Result<()> {
    let (resolved, local) = reader.resolver().resolve_element(element.name());
    let source = reader.get_ref();
    listener.start(Tag { namespace: namespace(&resolved), local: local.into_inner() }, || source.line())?;
    for attribute in element.attributes() {
        let attribute = attribute.map_err(|error| invalid_xml(error.into()))?;
        let (resolved, local) = reader.resolver().resolve_attribute(attribute.key);
        let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(invalid_xml)?;
        match (Tag { namespace: namespace(&resolved), local: local.into_inner() }) {
            Tag { namespace: SCHEMA_INSTANCE, local: "nil" } if matches!(&*value, "true" | "1") => listener.nil(),
            Tag { namespace: SCHEMA_INSTANCE, .. } => {}
            _ if attribute.key.as_namespace_binding().is_some() => {}
            name => listener.attribute(name, &value)?,
        }
    }
    Ok(())
}

fn namespace<'a>(resolved: &ResolveResult<'a>) -> &'a str {
    if let ResolveResult::Bound(namespace) = resolved { namespace.0 } else { "" }
}

fn resolve<'a>(reference: &BytesRef<'_>, room: &'a mut [u8; 4]) -> Result<&'a str> {
    match reference.resolve_char_ref().map_err(invalid_xml)? {
        Some(letter) => Ok(letter.encode_utf8(room)),
        None => resolve_xml_entity(reference)
            .ok_or_else(|| malformed(format!("the entity {} is not one of XML's five", Error::excerpt(reference)))),
    }
}

fn invalid_xml(error: quick_xml::Error) -> Error {
    match error {
        quick_xml::Error::Encoding(_) => undecodable(),
        _ => {
            let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            malformed(format!("this is not valid XML: {}", cause.chars().take(200).collect::<String>()))
        }
    }
}

/// Hands the parser its text, and keeps it from taking more than a record's worth for one event.
struct Counted {
    input: Input,
    at: usize,
    /// A position in the buffer, and the line feeds before it.
    counted: std::cell::Cell<(usize, u64)>,
    unparsed: usize,
    failure: Option<Error>,
}

impl Counted {
    fn line(&self) -> u64 {
        let (from, before) = self.counted.get();
        let feeds = before + memchr::memchr_iter(b'\n', &self.input.buffer[from..self.at]).count() as u64;
        self.counted.set((self.at, feeds));
        self.input.line + feeds
    }

    #[cold]
    fn refill(&mut self) -> io::Result<()> {
        self.unparsed += self.at;
        self.input.take(std::mem::take(&mut self.at), &Separator::line_feed());
        self.counted.take();
        self.failure = if self.unparsed > RECORD_BYTES + CHUNK_BYTES {
            Some(too_long())
        } else {
            self.input.fill(CHUNK_BYTES).err()
        };
        if self.failure.is_some() { Err(io::ErrorKind::Other.into()) } else { Ok(()) }
    }
}

impl BufRead for Counted {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.at == self.input.buffer.len() && !self.input.ended {
            self.refill()?;
        }
        Ok(&self.input.buffer[self.at..])
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        self.at += count;
    }
}

impl Read for Counted {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(out).inspect(|count| self.consume(*count))
    }
}
