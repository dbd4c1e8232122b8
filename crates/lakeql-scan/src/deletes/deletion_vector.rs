//! Bitmaps of deleted rows, in the encoding that Delta and Iceberg share.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use lakeql_source::{Location, Stores};
use roaring::{RoaringBitmap, RoaringTreemap};

use crate::ScanError;
use crate::fetch::{Part, fetch_each};

/// Starts a 64-bit Roaring bitmap in its portable form.
const PORTABLE: [u8; 4] = 1_681_511_377u32.to_le_bytes();
/// Starts Delta's older form: a count of 32-bit bitmaps, each after its length.
const NATIVE: [u8; 4] = 1_681_511_376u32.to_le_bytes();

/// The deleted positions of one data file. It is decoded when a scan first needs it.
pub struct DeletionVector {
    place: Place,
    len: u64,
    rows: OnceLock<Arc<RoaringBitmap>>,
}

enum Place {
    Inline {
        bytes: Bytes,
        owner: Location,
    },
    Stored {
        file: Location,
        offset: u64,
        size: u64,
    },
}

impl DeletionVector {
    /// A vector of `len` rows that the metadata of the data file `owner` holds: the magic number
    /// and the bitmap.
    pub fn inline(owner: Location, bytes: Bytes, len: u64) -> Self {
        Self::new(Place::Inline { bytes, owner }, len)
    }

    /// A vector of `len` rows in `size` bytes of a file: its length, the magic number, the bitmap
    /// and a checksum.
    pub fn stored(file: Location, offset: u64, size: u64, len: u64) -> Self {
        Self::new(Place::Stored { file, offset, size }, len)
    }

    fn new(place: Place, len: u64) -> Self {
        Self {
            place,
            len,
            rows: OnceLock::new(),
        }
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// The deleted rows, after [`DeletionVector::load`].
    pub(super) fn rows(&self) -> Option<&Arc<RoaringBitmap>> {
        self.rows.get()
    }

    pub(super) fn load(stores: &Stores, vectors: &[&Self]) -> Result<(), ScanError> {
        let (mut stored, mut requests) = (Vec::new(), Vec::new());
        for vector in vectors.iter().filter(|it| it.rows.get().is_none()) {
            match &vector.place {
                Place::Inline { bytes, owner } => vector.decode(bytes).map_err(|reason| {
                    ScanError::deletes(format!("the deletion vector of {owner}"), reason)
                })?,
                Place::Stored { file, offset, size } => {
                    stored.push(vector);
                    requests.push((file, Part::Range(*offset..offset.saturating_add(*size))));
                }
            }
        }
        fetch_each(stores, &requests, |at, fetched| {
            let decoded = unframe(&fetched.bytes).and_then(|bytes| stored[at].decode(bytes));
            decoded.map_err(|reason| ScanError::deletes(requests[at].0, reason))
        })?;
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Result<(), String> {
        let rows = match bytes.split_first_chunk() {
            Some((&PORTABLE, bitmap)) => {
                let rows = RoaringTreemap::deserialize_from(bitmap).map_err(|it| it.to_string())?;
                let mut parts = rows.bitmaps().filter(|(_, part)| !part.is_empty());
                match (parts.next(), parts.next()) {
                    (None, _) => RoaringBitmap::new(),
                    (Some((0, low)), None) => low.clone(),
                    _ => return Err("a position is past 2^32, the most rows in one file".into()),
                }
            }
            // The count of rows, checked below, shows if there was more than the first bitmap.
            Some((magic, rest)) if *magic == NATIVE || magic.iter().rev().eq(&NATIVE) => {
                let first = rest.get(8..).unwrap_or_default();
                RoaringBitmap::deserialize_from(first).map_err(|it| it.to_string())?
            }
            _ => return Err("the deletion vector has an unknown magic number".into()),
        };
        if rows.len() != self.len {
            let (found, stated) = (rows.len(), self.len);
            return Err(format!(
                "the deletion vector has {found} rows, not the stated {stated}"
            ));
        }
        self.rows.get_or_init(|| Arc::new(rows));
        Ok(())
    }
}

/// The bytes between the length and the checksum, if both agree with them.
fn unframe(bytes: &[u8]) -> Result<&[u8], String> {
    let parts = bytes.split_first_chunk().and_then(|(length, rest)| {
        let (body, checksum) = rest.split_last_chunk()?;
        (u32::from_be_bytes(*length) as usize == body.len()).then_some((body, checksum))
    });
    match parts {
        Some((body, checksum)) if crc32fast::hash(body).to_be_bytes() == *checksum => Ok(body),
        Some(_) => Err("the deletion vector fails its checksum".into()),
        None => Err("the deletion vector is cut short, or not at the stated offset".into()),
    }
}
