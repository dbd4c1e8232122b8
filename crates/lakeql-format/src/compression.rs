//! The compressions that wrap a whole text file.

use std::io::{self, BufRead, Read};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
        }
    }

    pub fn from_name(name: &str) -> Result<Option<Self>, String> {
        match name.to_ascii_lowercase().as_str() {
            "none" | "uncompressed" => Ok(None),
            "gz" | "gzip" => Ok(Some(Self::Gzip)),
            "zst" | "zstd" => Ok(Some(Self::Zstd)),
            _ => Err("text is compressed with gzip, zstd or none".into()),
        }
    }

    /// A file's name without a compression's extension, and that compression.
    pub fn split_name(name: &str) -> (&str, Option<Self>) {
        let split = name.rsplit_once('.');
        match split.map(|(plain, extension)| (plain, Self::from_name(extension))) {
            Some((plain, Ok(Some(compression)))) => (plain, Some(compression)),
            _ => (name, None),
        }
    }

    /// The compression whose magic number starts `head`.
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Reads every member or frame of `stored`.
    pub fn decoder(
        self,
        stored: impl BufRead + Send + 'static,
    ) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(stored)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(stored)?),
        })
    }
}
