//! Reads many files, or parts of them, at once, and decodes them on every core.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::panic::resume_unwind;

use bytes::Bytes;
use futures::FutureExt;
use lakeql_source::{Location, SourceError, Stores, block_on, runtime};
use object_store::{GetOptions, GetRange};
use rayon::prelude::*;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

/// The requests of this process that may wait for remote stores at one time.
static IN_FLIGHT: Semaphore = Semaphore::const_new(128);
/// The most answers that one caller has asked for and not yet decoded.
const WINDOW: usize = 256;

/// The bytes wanted of a file.
#[derive(Clone)]
pub(crate) enum Part {
    Whole,
    /// Bytes that need not be fetched again.
    Known(Fetched),
    Range(Range<u64>),
    /// About the last `len` bytes of a file that is said to have `size`.
    Tail {
        len: u64,
        size: u64,
    },
}

/// Bytes of a file, with the size and version that it really has.
#[derive(Clone)]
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
    // Each request is a task of its own, so answers keep arriving while earlier ones are decoded.
    let start = |(file, part): &(&Location, Part)| {
        let (stores, file, part) = (stores.clone(), (*file).clone(), part.clone());
        async move {
            let _permit = IN_FLIGHT.acquire().await;
            fetch(&stores, &file, &part).await
        }
    };
    let (mut tasks, mut waiting) = (JoinSet::new(), requests.iter().enumerate());
    let mut decoded = Vec::with_capacity(requests.len());
    while decoded.len() < requests.len() {
        for (at, request) in waiting.by_ref().take(WINDOW - tasks.len()) {
            tasks.spawn_on(start(request).map(move |it| (at, it)), runtime());
        }
        let mut arrived = Vec::from_iter(block_on(tasks.join_next()));
        arrived.extend(std::iter::from_fn(|| tasks.try_join_next()));
        let results = arrived.into_par_iter().map(|outcome| {
            let (at, fetched) = outcome.unwrap_or_else(|it| resume_unwind(it.into_panic()));
            Ok::<_, E>((at, decode(at, fetched?)?))
        });
        decoded.extend(results.collect::<Result<Vec<_>, _>>()?);
    }
    decoded.sort_by_key(|(at, _)| *at);
    Ok(decoded.into_iter().map(|(_, it)| it).collect())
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
        Part::Known(fetched) => return Ok(fetched.clone()),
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
            Part::Whole | Part::Known(_) => 0..size,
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
