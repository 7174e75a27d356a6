//! Compression, which a file's name tells.

use std::fs::File;
use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

/// A file may unpack to this many times its size, or to [`ALWAYS_UNPACKED`].
const MOST_GROWTH: u64 = 250;
const ALWAYS_UNPACKED: u64 = 256 << 20;
/// Twice as quick as the usual 6, for a twentieth more bytes.
const GZIP_LEVEL: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Packing {
    None,
    Gzip,
    Zstd,
}

impl Packing {
    /// Also gives the name that the file would have unpacked.
    pub(crate) fn of(name: &str) -> (Self, &str) {
        match name.rsplit_once('.').map(|(rest, extension)| (rest, extension.to_lowercase())) {
            Some((rest, extension)) if extension == "gz" => (Self::Gzip, rest),
            Some((rest, extension)) if extension == "zst" || extension == "zstd" => (Self::Zstd, rest),
            _ => (Self::None, name),
        }
    }

    pub(super) fn unpack(self, file: File) -> io::Result<Box<dyn Read + Send>> {
        let size = file.metadata()?.len();
        Ok(match self {
            Self::None => Box::new(file),
            Self::Gzip => Box::new(Bounded::new(MultiGzDecoder::new(file), size)),
            Self::Zstd => Box::new(Bounded::new(zstd::Decoder::new(file)?, size)),
        })
    }

    /// Packed pieces may follow one another in a file, so each core packs its own.
    pub(crate) fn pack(self, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        match self {
            Self::None => Ok(bytes),
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::new(GZIP_LEVEL));
                encoder.write_all(&bytes).and_then(|()| encoder.finish())
            }
            Self::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                compressor.include_checksum(true).and_then(|()| compressor.compress(&bytes))
            }
        }
    }
}

/// Fails once more has been unpacked than a file of its size may give.
pub(crate) struct Bounded<R> {
    unpacked: R,
    left: u64,
}

impl<R> Bounded<R> {
    pub(crate) fn new(unpacked: R, packed_bytes: u64) -> Self {
        Self { unpacked, left: packed_bytes.saturating_mul(MOST_GROWTH).max(ALWAYS_UNPACKED) }
    }

    /// Goes on with another part of the same file.
    pub(crate) fn then<S>(self, unpacked: S) -> Bounded<S> {
        Bounded { unpacked, left: self.left }
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.unpacked.read(out)?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(|| {
            let limit = format!("{} MiB and {MOST_GROWTH} times its size", ALWAYS_UNPACKED >> 20);
            io::Error::new(io::ErrorKind::FileTooLarge, format!("it unpacks to more than the limit of {limit}"))
        })?;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_unpacks_up_to_its_limit_and_no_further() {
        let unpack =
            |bytes: u64, size: u64| io::copy(&mut Bounded::new(io::repeat(0).take(bytes), size), &mut io::sink());
        assert!(unpack(ALWAYS_UNPACKED, 1).is_ok() && unpack(ALWAYS_UNPACKED + 1, 2 << 20).is_ok());
        assert_eq!(unpack(ALWAYS_UNPACKED + 1, 1).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
    }
}
