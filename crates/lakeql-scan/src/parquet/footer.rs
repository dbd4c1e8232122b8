//! Reads the end of a Parquet file, once, and keeps what later scans need of it.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use lakeql_source::Location;
use polars::prelude::{PolarsResult, SchemaRef};
use polars_buffer::Buffer;
use polars_parquet::parquet::read::deserialize_metadata;
use polars_parquet::read::FileMetadata;

use super::layout::Layout;
use super::small_files::SMALL_FILE;
use crate::fetch::{Fetched, Part, fetch_each};
use crate::{DataFile, ParquetReader, ScanError};

const MAGIC: &[u8] = b"PAR1";
/// The footer's length and the magic number.
const TRAILER: usize = 8;
/// The most bytes of remote files that all footers together keep.
const RETAINED_LIMIT: usize = 256 << 20;

const FILES_READ_AHEAD: usize = 4;

static RETAINED: AtomicUsize = AtomicUsize::new(0);

/// What the end of a Parquet file says of it.
pub struct Footer {
    pub(crate) layout: Arc<Layout>,
    pub(crate) file_size: u64,
    pub(crate) etag: Option<String>,
    /// The stated total is not that of the row groups. Polars would go by the total.
    pub(crate) is_miscounted: bool,
    rows: u64,
    thrift_len: usize,
    /// The last bytes of a remote file, to spare a second request for them.
    tail: Bytes,
}

impl Footer {
    /// The stored columns. Files with equal schemas mostly share one allocation.
    pub fn schema(&self) -> &SchemaRef {
        &self.layout.schema
    }

    /// How many rows the file stores.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub(crate) fn retained_bytes(&self) -> usize {
        self.tail.len()
    }

    /// The last bytes of the file, if they were kept.
    pub(super) fn ending(&self) -> Option<Fetched> {
        (!self.tail.is_empty()).then(|| Fetched {
            bytes: self.tail.clone(),
            size: self.file_size,
            etag: self.etag.clone(),
        })
    }

    pub(crate) fn retained(&self, range: &Range<u64>) -> Option<Bytes> {
        let start = range
            .start
            .checked_sub(self.file_size - self.tail.len() as u64)? as usize;
        Some(
            self.tail
                .slice(start..start + (range.end - range.start) as usize),
        )
    }

    /// How many of the file's bytes to keep and what to put after them, if Polars needs a
    /// corrected schema.
    pub(crate) fn repaired_ending(&self) -> Option<(u64, Bytes)> {
        const STOP: [u8; 1] = [0];
        let field = self.layout.repair.as_deref()?;
        let length = ((self.thrift_len + field.len()) as u32).to_le_bytes();
        let ending = [field, &STOP, &length, MAGIC].concat();
        Some((
            self.file_size - (STOP.len() + TRAILER) as u64,
            ending.into(),
        ))
    }
}

impl Drop for Footer {
    fn drop(&mut self) {
        RETAINED.fetch_sub(self.tail.len(), Ordering::Relaxed);
    }
}

fn retain(bytes: &Bytes) -> Bytes {
    let grow = |held: usize| Some(held + bytes.len()).filter(|it| *it <= RETAINED_LIMIT);
    match RETAINED.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow) {
        Ok(_) => bytes.clone(),
        Err(_) => Bytes::new(),
    }
}

impl ParquetReader {
    /// The footer of each file. Those not read before are read now, concurrently.
    pub fn footers(&self, files: &[Arc<DataFile>]) -> Result<Vec<Arc<Footer>>, ScanError> {
        let unread: Vec<_> = files
            .iter()
            .filter(|it| it.footer.get().is_none())
            .collect();
        self.read_metadata(&unread, |_, _| ())?;
        Ok(files
            .iter()
            .filter_map(|it| it.footer.get().cloned())
            .collect())
    }

    /// Reads ahead the footers of a remote table of very few files, as its scan will want them.
    pub fn prepare(&self, files: &[Arc<DataFile>]) {
        if files.len() <= FILES_READ_AHEAD && files.iter().all(|it| !it.location.is_local()) {
            _ = self.footers(files);
        }
    }

    /// Fetches and decodes the files' metadata, of which `keep` picks what the caller needs.
    pub(crate) fn read_metadata<'a, T: Send>(
        &self,
        files: &[&'a Arc<DataFile>],
        keep: impl Fn(Arc<Footer>, FileMetadata) -> T + Sync,
    ) -> Result<Vec<T>, ScanError> {
        let tail = |file: &DataFile| {
            let len = match file.size {
                size if file.location.is_local() => (size / 2048).clamp(4 << 10, 128 << 10),
                ..=SMALL_FILE => SMALL_FILE,
                // No less than Polars will ask for.
                size => (size / 1024).clamp(32 << 10, 256 << 10),
            };
            Part::Tail {
                len,
                size: file.size,
            }
        };
        let request = |file: &'a Arc<DataFile>| match file.footer.get().and_then(|it| it.ending()) {
            Some(ending) => (&file.location, Part::Known(ending)),
            None => (&file.location, tail(file)),
        };
        let requests: Vec<_> = files.iter().copied().map(request).collect();
        fetch_each(self.stores(), &requests, |at, mut fetched| {
            let location = &files[at].location;
            let needed = (thrift_len(location, &fetched)? + TRAILER) as u64;
            if needed > fetched.bytes.len() as u64 {
                let range = fetched.size - needed..fetched.size;
                fetched.bytes = self.stores().read_range(location, range)?;
            }
            let (footer, metadata) = self.decode_footer(files[at], &fetched, true)?;
            Ok(keep(footer, metadata))
        })
    }

    /// Decodes the metadata in bytes that reach the end of the file, and records its footer.
    /// If the rows `are_read_later`, the bytes of a remote file are kept for then.
    pub(crate) fn decode_footer(
        &self,
        file: &DataFile,
        fetched: &Fetched,
        are_read_later: bool,
    ) -> Result<(Arc<Footer>, FileMetadata), ScanError> {
        let thrift_len = thrift_len(&file.location, fetched)?;
        let (metadata, layout) = decoding(&file.location, || {
            let end = fetched.bytes.len() - TRAILER;
            let thrift = fetched.bytes.slice(end - thrift_len..end);
            let metadata = deserialize_metadata(Buffer::from_owner(thrift))?;
            let layout = self.layouts().of(&metadata, self.options().int96_unit)?;
            Ok((metadata, layout))
        })?;
        let rows = metadata
            .row_groups
            .iter()
            .map(|it| it.num_rows() as u64)
            .sum();
        let is_wanted = are_read_later && !file.location.is_local() && file.footer.get().is_none();
        let footer = Arc::new(Footer {
            layout,
            file_size: fetched.size,
            etag: fetched.etag.clone(),
            is_miscounted: metadata.num_rows as u64 != rows,
            rows,
            thrift_len,
            tail: if is_wanted {
                retain(&fetched.bytes)
            } else {
                Bytes::new()
            },
        });
        file.footer.get_or_init(|| footer.clone());
        Ok((footer, metadata))
    }
}

fn thrift_len(file: &Location, tail: &Fetched) -> Result<usize, ScanError> {
    let reason = match tail.bytes.last_chunk::<TRAILER>() {
        Some([length @ .., b'P', b'A', b'R', b'1']) => match u32::from_le_bytes(*length) as usize {
            length if length > 0 && (length + TRAILER) as u64 <= tail.size => return Ok(length),
            _ => "the length of its footer is wrong",
        },
        Some([.., b'P', b'A', b'R', b'E']) => "it is encrypted",
        _ => "it does not end in `PAR1`, so it is cut short or of another format",
    };
    Err(ScanError::parquet(file, reason))
}

/// Names the file in a decoder's error. Polars' decoders may also panic on damaged input.
pub(super) fn decoding<T>(
    file: &Location,
    decode: impl FnOnce() -> PolarsResult<T>,
) -> Result<T, ScanError> {
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(result) => result.map_err(|error| ScanError::parquet(file, error)),
        Err(_) => Err(ScanError::parquet(
            file,
            "it is damaged, or uses an unsupported encoding",
        )),
    }
}
