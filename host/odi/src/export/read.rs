//! Finds the exports among files, folders and zips, and parses them.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use eltra_project::Diagnostic;
use encoding_rs::{Encoding, UTF_8};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{Exports, Fields, Object};

const ROOT: &str = "SunopsisExport";
/// Of one export, and of all that a zip unpacks to.
const LARGEST: u64 = 1 << 30;

type Result<T> = std::result::Result<T, Diagnostic>;

fn unreadable(path: &str, why: impl Display) -> Diagnostic {
    Diagnostic::invalid("export", format!("cannot read {path}: {why}"))
}

impl Exports {
    pub(super) fn add_path(&mut self, path: &Path) -> Result<()> {
        let (shown, before) = (path.display().to_string(), self.paths.len());
        let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".git") {
            let entry = entry
                .map_err(|error| unreadable(&shown, error.io_error().map_or(error.to_string(), ToString::to_string)))?;
            if entry.file_type().is_file() {
                self.add_file(entry.path())?;
            }
        }
        if self.paths.len() == before {
            let message = format!("{shown} {} export of ODI", if path.is_dir() { "holds no" } else { "is not an" });
            return Err(Diagnostic::invalid("export", message).with_fix(format!(
                "name XML files whose root is `{ROOT}`, or zips or folders of them; unpack any other archive first, and a zip within a zip"
            )));
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        let shown = path.display().to_string();
        let mut file = BufReader::new(File::open(path).map_err(|error| unreadable(&shown, error))?);
        if !file.fill_buf().map_err(|error| unreadable(&shown, error))?.starts_with(b"PK\x03\x04") {
            return self.add(shown, &mut file.take(LARGEST));
        }
        let mut zip = zip::ZipArchive::new(file)
            .map_err(|error| unreadable(&shown, error).with_fix("the zip is damaged or cut short: make it again"))?;
        let mut room = LARGEST;
        for number in 0..zip.len() {
            let entry = zip.by_index(number).map_err(|error| unreadable(&shown, error))?;
            if entry.is_file() {
                let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
                let mut content = entry.take(room);
                self.add(format!("{shown}/{name}"), &mut content)?;
                room = content.limit();
            }
        }
        Ok(())
    }

    pub(super) fn add(&mut self, path: String, content: &mut std::io::Take<impl Read>) -> Result<()> {
        let mut bytes = Vec::new();
        content.by_ref().take(4096).read_to_end(&mut bytes).map_err(|error| unreadable(&path, error))?;
        let head = UTF_8.decode(&bytes).0.into_owned();
        if !pattern!(r"(?s)^\s*(<\?.*?\?>\s*|<!.*?>\s*)*<SunopsisExport").is_match(&head) {
            self.passed_over.push(path);
            return Ok(());
        }
        content.read_to_end(&mut bytes).map_err(|error| unreadable(&path, error))?;
        if content.limit() == 0 {
            return Err(unreadable(&path, "an export, or all those of a zip, can have at most 1 GiB"));
        }
        let label = pattern!(r#"^\s*<\?xml[^>]*encoding\s*=\s*["']([^"']*)"#)
            .captures(&head)
            .map_or("utf-8".into(), |found| found[1].to_owned());
        let encoding = Encoding::for_label(label.as_bytes())
            .ok_or_else(|| unreadable(&path, format!("its encoding `{label}` is not known")))?;
        // An editor that saves it as UTF-8 leaves its declaration as it was.
        let encoding = if std::str::from_utf8(&bytes).is_ok() { UTF_8 } else { encoding.output_encoding() };
        let (text, used, is_damaged) = encoding.decode(&bytes);
        if is_damaged {
            return Err(unreadable(&path, format!("it is not all {}", used.name())));
        }
        let mut reader = Reader::from_str(&text);
        if let Err(why) = self.parse(&mut reader) {
            let line = 1 + text.bytes().take(reader.buffer_position() as usize).filter(|byte| *byte == b'\n').count();
            let why = if text.contains(&format!("</{ROOT}>")) {
                why.source().unwrap_or(&*why).to_string()
            } else {
                "the export is cut short".into()
            };
            return Err(unreadable(&format!("{path}:{line}"), why).with_fix("export it again"));
        }
        self.paths.push(path);
        Ok(())
    }

    fn parse(&mut self, reader: &mut Reader<&[u8]>) -> std::result::Result<(), Box<dyn std::error::Error>> {
        let mut field: Option<(String, String)> = None;
        loop {
            match (reader.read_event()?, &mut field) {
                (Event::Start(element), _) if element.name().as_ref() == "Object" => {
                    let class = attribute(&element, "class")?;
                    let class = class.rsplit('.').next().unwrap_or_default().trim_start_matches("Snp").into();
                    self.objects.push(Object { class, fields: Fields::new(), file: self.paths.len() });
                }
                (Event::Start(element), _) if element.name().as_ref() == "Field" => {
                    field = Some((attribute(&element, "name")?, String::new()))
                }
                // A user's text `null` comes as CDATA.
                (Event::Text(text), Some(_)) if &*text == "null" => {}
                (Event::Text(text), Some((_, value))) => *value += &text.xml10_content(),
                (Event::CData(text), Some((_, value))) => *value += &text.xml10_content(),
                (Event::GeneralRef(reference), Some((_, value))) => match reference.resolve_char_ref()? {
                    Some(letter) => value.push(letter),
                    None => {
                        *value +=
                            resolve_xml_entity(&reference).ok_or("it has an entity that is not one of XML's five")?
                    }
                },
                (Event::End(element), _) if element.name().as_ref() == ROOT => return Ok(()),
                (Event::End(_), _) => {
                    let known = field.take().filter(|(name, value)| {
                        !value.is_empty() && (value != "null" || name.ends_with("Txt") && !name.contains("ITxt"))
                    });
                    if let Some(object) = self.objects.last_mut() {
                        object.fields.extend(known);
                    }
                }
                (Event::Eof, _) => return Err("its root is not closed".into()),
                _ => {}
            }
        }
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> std::result::Result<String, Box<dyn std::error::Error>> {
    let found = element.try_get_attribute(name)?.ok_or_else(|| format!("an element lacks its `{name}`"))?;
    Ok(found.normalized_value(XmlVersion::Implicit1_0)?.into())
}
