//! A text file's encoding.

use std::io::{self, Cursor, Read};
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::pages::PAGES;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Charset {
    Standard(&'static Encoding),
    Page(&'static Page),
}

#[derive(PartialEq)]
pub(crate) struct Page {
    name: String,
    letters: Vec<char>,
    /// In order of letter.
    bytes: Vec<(char, u8)>,
}

static KNOWN_PAGES: LazyLock<Vec<Page>> = LazyLock::new(|| {
    let page = |(number, letters): (u16, &str)| {
        let letters: Vec<char> = ('\0'..).take(256 - letters.chars().count()).chain(letters.chars()).collect();
        let mut bytes: Vec<(char, u8)> = letters.iter().copied().zip(0..=u8::MAX).collect();
        bytes.sort_unstable();
        Page { name: format!("cp{number:03}"), letters, bytes }
    };
    PAGES.map(page).into()
});

impl Charset {
    pub(crate) const UTF_8: Self = Self::Standard(UTF_8);

    /// By the web's name, or by that of Java or Python.
    pub(crate) fn named(label: &str) -> Option<Self> {
        let label = label.to_lowercase().replace('_', "-").replace("-sig", "");
        let spellings = [label.clone(), label.replace('-', "")];
        let standard = spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        standard.map(Self::Standard).or_else(|| {
            let number: u16 = spellings[1].trim_start_matches("cp").trim_start_matches("ibm").parse().ok()?;
            PAGES.iter().position(|(own, _)| *own == number).map(|page| Self::Page(&KNOWN_PAGES[page]))
        })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Standard(encoding) => encoding.name(),
            Self::Page(page) => &page.name,
        }
    }

    pub(crate) fn is_utf16(self) -> bool {
        self == Self::Standard(UTF_16LE) || self == Self::Standard(UTF_16BE)
    }

    pub(crate) fn is_unicode(self) -> bool {
        self == Self::UTF_8 || self.is_utf16()
    }

    /// The bytes that a character takes.
    pub(crate) fn width(self, letter: char) -> usize {
        match self {
            _ if self == Self::UTF_8 => letter.len_utf8(),
            _ if self.is_utf16() => 2 * letter.len_utf16(),
            Self::Standard(encoding) if !encoding.is_single_byte() && !letter.is_ascii() => {
                self.encode(letter.encode_utf8(&mut [0; 4])).map_or(1, |bytes| bytes.len())
            }
            _ => 1,
        }
    }

    /// Gives UTF-8, with no byte-order mark. Where the bytes cannot be read, that has U+FFFD, or from UTF-8 the bytes.
    pub(super) fn decoder(self, bytes: impl Read + Send + 'static) -> Box<dyn Read + Send> {
        match self {
            Self::Page(page) => Box::new(PageDecoder { page, bytes, decoded: Cursor::default() }),
            Self::Standard(encoding) => {
                let encoding = Some(encoding).filter(|encoding| *encoding != UTF_8);
                Box::new(
                    DecodeReaderBytesBuilder::new().encoding(encoding).utf8_passthru(true).strip_bom(true).build(bytes),
                )
            }
        }
    }

    /// `None` unless the bytes read back as the same text.
    pub(crate) fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            _ if self == Self::Standard(UTF_16LE) => Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            _ if self == Self::Standard(UTF_16BE) => Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Self::Standard(encoding) => {
                let (bytes, ..) = encoding.encode(text);
                (encoding.decode_without_bom_handling(&bytes).0 == text).then(|| bytes.into())
            }
            Self::Page(Page { bytes, .. }) => {
                let byte = |letter| Some(bytes[bytes.binary_search_by_key(&letter, |(own, _)| *own).ok()?].1);
                text.chars().map(byte).collect()
            }
        }
    }
}

struct PageDecoder<R> {
    page: &'static Page,
    bytes: R,
    decoded: Cursor<String>,
}

impl<R: Read> Read for PageDecoder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.decoded.position() as usize == self.decoded.get_ref().len() {
            let count = self.bytes.read(out)?;
            self.decoded = Cursor::new(out[..count].iter().map(|byte| self.page.letters[usize::from(*byte)]).collect());
        }
        self.decoded.read(out)
    }
}
