//! Reads many files, or parts of them, at once, and decodes them on every core.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use lakeql_source::{Location, SourceError, Stores, block_on};
use object_store::{GetOptions, GetRange};
use rayon::prelude::*;

/// Requests that wait for a remote store at one time.
const IN_FLIGHT: usize = 128;
/// Remote answers that are held before any is decoded.
const WINDOW: usize = 2048;

/// The bytes wanted of a file.
pub(crate) enum Part {
    Whole,
    Range(Range<u64>),
    /// About the last `len` bytes of a file that is said to have `size`.
    Tail {
        len: u64,
        size: u64,
    },
}

/// Bytes of a file, with the size and version that it really has.
pub(crate) struct Fetched {
    pub bytes: Bytes,
    pub size: u64,
    pub etag: Option<String>,
}

/// Reads whole files concurrently and hands each, with its position, to `decode`.
pub fn read_each<T: Send, E: From<SourceError> + Send>(
    stores: &Stores,
    files: &[&Location],
    decode: impl Fn(usize, Bytes) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let requests: Vec<_> = files.iter().map(|file| (*file, Part::Whole)).collect();
    fetch_each(stores, &requests, |at, fetched| decode(at, fetched.bytes))
}

pub(crate) fn fetch_each<T: Send, E: From<SourceError> + Send>(
    stores: &Stores,
    requests: &[(&Location, Part)],
    decode: impl Fn(usize, Fetched) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    if requests.iter().all(|(file, _)| file.is_local()) {
        let read =
            |(at, (file, part)): (usize, &(&Location, Part))| decode(at, fetch_local(file, part)?);
        return requests.par_iter().enumerate().map(read).collect();
    }
    let mut decoded = Vec::with_capacity(requests.len());
    for window in requests.chunks(WINDOW) {
        let pending: Vec<_> = window
            .iter()
            .map(|(it, part)| fetch(stores, it, part))
            .collect();
        let fetched: Vec<_> = block_on(stream::iter(pending).buffered(IN_FLIGHT).try_collect())?;
        let first = decoded.len();
        let results = fetched
            .into_par_iter()
            .enumerate()
            .map(|(at, it)| decode(first + at, it));
        decoded.extend(results.collect::<Result<Vec<_>, _>>()?);
    }
    Ok(decoded)
}

pub(crate) async fn fetch(
    stores: &Stores,
    file: &Location,
    part: &Part,
) -> Result<Fetched, SourceError> {
    if file.is_local() {
        return fetch_local(file, part);
    }
    let range = match part {
        Part::Range(range) => Some(GetRange::Bounded(range.clone())),
        // Azure has no suffix ranges.
        Part::Tail { len, size } if size > len => Some(GetRange::Offset(size - len)),
        Part::Tail { .. } | Part::Whole => None,
    };
    let (store, path) = stores.resolve(file)?;
    let request = async {
        let answer = store
            .get_opts(&path, GetOptions::new().with_range(range))
            .await?;
        Ok(Fetched {
            size: answer.meta.size,
            etag: answer.meta.e_tag.clone(),
            bytes: answer.bytes().await?,
        })
    };
    request.await.map_err(|it| SourceError::store(file, it))
}

fn fetch_local(location: &Location, part: &Part) -> Result<Fetched, SourceError> {
    let read = || {
        let mut file = File::open(location.as_path().ok_or(std::io::ErrorKind::NotFound)?)?;
        let size = file.metadata()?.len();
        let range = match part {
            Part::Whole => 0..size,
            Part::Range(range) => range.start..range.end.min(size),
            Part::Tail { len, .. } => size.saturating_sub(*len)..size,
        };
        if range.start > 0 {
            file.seek(SeekFrom::Start(range.start))?;
        }
        let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
        file.read_exact(&mut bytes)?;
        Ok(Fetched {
            bytes: bytes.into(),
            size,
            etag: None,
        })
    };
    read().map_err(|error| SourceError::io(location, error))
}
