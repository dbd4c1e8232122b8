//! One stored file as a stream of UTF-8: fetched in ranges, decompressed and transcoded.

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::{Buf, Bytes};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use lakeql_source::{ParseUnit, SourceError, Stores};

use super::Flaw;
use crate::FormatError;
use crate::compression::Compression;

/// The stored bytes that are fetched on opening a file.
const LEAD: u64 = 256 << 10;

#[derive(Clone)]
pub(crate) struct TextFile {
    pub unit: ParseUnit,
    stores: Stores,
    compression: Option<Compression>,
    encoding: Option<&'static Encoding>,
    is_plain: bool,
    lead: Bytes,
}

impl TextFile {
    pub fn new(
        unit: &ParseUnit,
        stores: &Stores,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, FormatError> {
        let lead = stores.read_unit(unit, 0..LEAD)?;
        let archives = [
            (&b"PK\x03\x04"[..], "a zip archive or a workbook"),
            (b"\xfd7zXZ\0", "xz-compressed"),
        ];
        if let Some((_, kind)) = archives.iter().find(|(magic, _)| lead.starts_with(magic)) {
            let reason = format!("it is {kind}; unpack it, or save it as plain text, gzip or zstd");
            return Err(FormatError::unreadable(&unit.location, reason));
        }
        let compression = Compression::of(&lead);
        let marked = Encoding::for_bom(&lead).map(|(encoding, _)| encoding);
        Ok(Self {
            unit: unit.clone(),
            stores: stores.clone(),
            is_plain: compression.is_none() && marked.or(encoding).is_none_or(|it| it == UTF_8),
            compression,
            encoding,
            lead,
        })
    }

    /// Whether the stored bytes are the text, so that any part can be read on its own.
    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// Frees the bytes that were fetched on opening.
    pub fn release(&mut self) {
        self.lead = Bytes::new();
    }

    pub fn stored(&self, range: Range<u64>) -> Result<Bytes, SourceError> {
        let end = range.end.min(self.unit.size);
        match end <= self.lead.len() as u64 {
            true => Ok(self.lead.slice(range.start.min(end) as usize..end as usize)),
            false => self.stores.read_unit(&self.unit, range),
        }
    }

    /// The first `len` bytes of the text, or all of it.
    pub fn head(&self, len: usize) -> Result<Bytes, FormatError> {
        if self.is_plain {
            return Ok(self.stored(0..len as u64)?);
        }
        let mut head = Vec::new();
        self.decode()?.append(&mut head, len)?;
        Ok(head.into())
    }

    /// About how many bytes of text each stored byte gives.
    pub fn expansion(&self) -> Result<f64, FormatError> {
        if self.compression.is_none() {
            return Ok(1.0);
        }
        let mut text = self.decode()?;
        let len = text.append(&mut Vec::new(), 2 * LEAD as usize)?;
        Ok((len as f64 / text.consumed().max(1) as f64).max(1.0))
    }

    pub fn decode(&self) -> Result<Decoded, FormatError> {
        let consumed = Arc::new(AtomicU64::new(0));
        let stored = Stored {
            file: self.clone(),
            buffer: Bytes::new(),
            consumed: consumed.clone(),
        };
        let bytes: Box<dyn Read + Send> = match self.compression {
            Some(compression) => compression.decoder(stored).map_err(|it| self.failure(it))?,
            None => Box::new(stored),
        };
        let mut transcoder = DecodeReaderBytesBuilder::new();
        transcoder
            .encoding(self.encoding)
            .bom_override(true)
            .utf8_passthru(true);
        // A mark of UTF-8 wins over the option.
        if self.is_plain {
            transcoder.encoding(None);
        }
        Ok(Decoded {
            text: Box::new(transcoder.build(bytes)),
            consumed,
            file: self.clone(),
        })
    }

    /// The error for a flaw in the block that starts at `offset`. Finding the line reads the
    /// file again, which spares every good read from counting.
    pub fn malformed(&self, offset: u64, flaw: Flaw) -> FormatError {
        match self.line_at(offset + flaw.at as u64) {
            Ok(line) => FormatError::Malformed {
                file: self.unit.location.clone(),
                line,
                reason: flaw.reason,
            },
            Err(error) => error,
        }
    }

    fn line_at(&self, mut offset: u64) -> Result<u64, FormatError> {
        let (mut text, mut chunk) = (self.decode()?, Vec::new());
        let (mut line, mut last) = (1, 0);
        while text.append(&mut chunk, offset.min(1 << 20) as usize)? > 0 {
            let before = |at: usize| at.checked_sub(1).map_or(last, |at| chunk[at]);
            let breaks = memchr::memchr2_iter(b'\r', b'\n', &chunk);
            line += breaks
                .filter(|&at| chunk[at] == b'\r' || before(at) != b'\r')
                .count() as u64;
            (last, offset) = (chunk[chunk.len() - 1], offset - chunk.len() as u64);
            chunk.clear();
        }
        Ok(line)
    }

    fn failure(&self, error: io::Error) -> FormatError {
        match error.downcast::<SourceError>() {
            Ok(error) => error.into(),
            Err(error) => {
                let kind = self.compression.map_or("stored", Compression::name);
                let reason = format!("its {kind} data is cut short or damaged: {error}");
                FormatError::unreadable(&self.unit.location, reason)
            }
        }
    }
}

/// A file's text, from its start.
pub(crate) struct Decoded {
    text: Box<dyn Read + Send>,
    consumed: Arc<AtomicU64>,
    file: TextFile,
}

impl Decoded {
    /// Appends up to `len` bytes, and fewer only at the end. Returns how many.
    pub fn append(&mut self, out: &mut Vec<u8>, len: usize) -> Result<usize, FormatError> {
        let (start, mut filled) = (out.len(), 0);
        // Reads of fixed sizes, so that `consumed` is the same on every pass.
        while filled < len {
            out.resize(start + len.min(filled + (64 << 10)), 0);
            match self.text.read(&mut out[start + filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) => return Err(self.file.failure(error)),
            }
        }
        out.truncate(start + filled);
        Ok(filled)
    }

    /// How many stored bytes have been used.
    pub fn consumed(&self) -> u64 {
        self.consumed.load(Ordering::Relaxed)
    }
}

struct Stored {
    file: TextFile,
    buffer: Bytes,
    consumed: Arc<AtomicU64>,
}

impl BufRead for Stored {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffer.is_empty() {
            let start = self.consumed.load(Ordering::Relaxed);
            let most = if self.file.unit.location.is_local() {
                1 << 20
            } else {
                16 << 20
            };
            let range = start..start + (start * 4).clamp(LEAD, most);
            self.buffer = self.file.stored(range).map_err(io::Error::other)?;
        }
        Ok(&self.buffer)
    }

    fn consume(&mut self, count: usize) {
        self.buffer.advance(count);
        self.consumed.fetch_add(count as u64, Ordering::Relaxed);
    }
}

impl Read for Stored {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}
