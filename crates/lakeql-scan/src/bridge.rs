//! Lets Polars read objects through our own [`Stores`], under a private URL scheme.
//!
//! So one configuration serves everything, a known size costs no request, and bytes that were
//! fetched with a footer are not fetched again.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Weak};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use lakeql_source::{Location, SourceError, Stores, runtime};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult,
};
use parking_lot::RwLock;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use polars::prelude::{PlRefPath, PolarsResult, ScanSources, polars_err};
use polars_io::cloud::credential_provider::PlCredentialProvider;
use polars_io::cloud::{CloudOptions, ExtObjectStoreBuilder, register_object_store_builder};

use crate::fetch::{Part, fetch};
use crate::{DataFile, Footer};

const SCHEME: &str = "lakeql";
const LARGEST_MAPPED: u64 = 32 << 20;
const NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

static LEASES: LazyLock<RwLock<HashMap<u64, Weak<Lease>>>> = LazyLock::new(RwLock::default);

/// What to give a Polars reader so that it reads these files.
pub struct PolarsSources {
    /// One path for each file, in order. They are literal: turn globbing off.
    pub paths: Vec<PlRefPath>,
    /// The reader's cloud options. The paths work for as long as these or a plan with them live.
    pub cloud_options: Option<CloudOptions>,
}

impl PolarsSources {
    /// Local files keep their paths. If any file is remote or large, all go through `stores`.
    pub fn new(stores: &Stores, files: &[Arc<DataFile>]) -> PolarsResult<Self> {
        let objects: Vec<_> = files.iter().map(|file| Object::new(file)).collect();
        if files.iter().all(|file| is_mapped(file)) {
            let path = |object: &Object| PlRefPath::new(object.location.to_string());
            return Ok(Self {
                paths: objects.iter().map(path).collect(),
                cloud_options: None,
            });
        }

        static REGISTERED: LazyLock<PolarsResult<()>> = LazyLock::new(|| {
            polars_utils::pl_path::_allow_ext_scheme(SCHEME)?;
            register_object_store_builder(SCHEME, Arc::new(Bridge))
        });
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        REGISTERED.clone()?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let path = |(at, object): (usize, &Object)| {
            let name = utf8_percent_encode(object.location.file_name(), NAME);
            PlRefPath::new(format!("{SCHEME}://scan/{id}/{at}/{name}"))
        };
        let paths = objects.iter().enumerate().map(path).collect();
        let stores = stores.clone();
        let lease = Arc::new(Lease {
            id,
            stores,
            objects,
        });
        LEASES.write().insert(id, Arc::downgrade(&lease));

        // A credential provider is the one place where a plan can own something of ours.
        let owner = PlCredentialProvider::from_func(move || {
            let id = lease.id;
            Box::pin(async move { Err(polars_err!(ComputeError: "scan {id} has no credentials")) })
        });
        Ok(Self {
            paths,
            cloud_options: Some(CloudOptions::default().with_credential_provider(Some(owner))),
        })
    }

    /// The paths as Polars' readers take them.
    pub fn scan_sources(&self) -> ScanSources {
        ScanSources::Paths(self.paths.iter().cloned().collect())
    }
}

/// Whether Polars can be left to map the file into memory. Every page that it reads stays resident
/// until the file is closed, so a large one is read in ranges instead.
pub(crate) fn is_mapped(file: &DataFile) -> bool {
    let is_repaired = file
        .footer
        .get()
        .is_some_and(|it| it.layout.repair.is_some());
    file.location.is_local() && file.size <= LARGEST_MAPPED && !is_repaired
}

/// The objects of one scan.
struct Lease {
    id: u64,
    stores: Stores,
    objects: Vec<Object>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        LEASES.write().remove(&self.id);
    }
}

/// A file as Polars sees it: its first `kept` bytes, and then `ending`.
struct Object {
    location: Location,
    stored_size: u64,
    kept: u64,
    ending: Bytes,
    footer: Option<Arc<Footer>>,
}

impl Object {
    fn new(file: &DataFile) -> Self {
        let footer = file.footer.get().cloned();
        let stored_size = footer.as_ref().map_or(file.size, |footer| footer.file_size);
        let repair = footer.as_ref().and_then(|footer| footer.repaired_ending());
        let (kept, ending) = repair.unwrap_or((stored_size, Bytes::new()));
        Self {
            location: file.location.clone(),
            stored_size,
            kept,
            ending,
            footer,
        }
    }

    async fn read(&self, stores: &Stores, range: Range<u64>) -> Result<Bytes, SourceError> {
        let stored = range.start.min(self.kept)..range.end.min(self.kept);
        let added = (range.start - stored.start) as usize..(range.end - stored.end) as usize;
        let bytes = self.read_stored(stores, stored).await?;
        Ok(match added.is_empty() {
            true => bytes,
            false => [&bytes, &self.ending[added]].concat().into(),
        })
    }

    async fn read_stored(&self, stores: &Stores, range: Range<u64>) -> Result<Bytes, SourceError> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        if let Some(bytes) = self.footer.as_ref().and_then(|it| it.retained(&range)) {
            return Ok(bytes);
        }
        let part = match range == (0..self.stored_size) {
            true => Part::Whole,
            false => Part::Range(range),
        };
        let fetched = fetch(stores, &self.location, &part).await?;
        let etags = (self.footer.as_ref().and_then(|it| it.etag.as_ref())).zip(fetched.etag);
        if fetched.size != self.stored_size || etags.is_some_and(|(then, now)| *then != now) {
            return Err(SourceError::Io {
                location: self.location.clone(),
                reason: "the file changed after the table was opened".into(),
            });
        }
        Ok(fetched.bytes)
    }
}

/// The read-only store behind the private scheme.
#[derive(Debug)]
struct Bridge;

impl ExtObjectStoreBuilder for Bridge {
    fn build(
        &self,
        _: &PlRefPath,
        _: Option<&CloudOptions>,
    ) -> PolarsResult<Arc<dyn ObjectStore + Send + Sync>> {
        Ok(Arc::new(Self))
    }

    fn stable_cache_key(&self, _: &PlRefPath, _: Option<&CloudOptions>) -> Option<Vec<u8>> {
        Some(SCHEME.into())
    }
}

impl fmt::Display for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(SCHEME)
    }
}

fn failure(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> object_store::Error {
    object_store::Error::Generic {
        store: SCHEME,
        source: source.into(),
    }
}

fn unsupported<T>() -> object_store::Result<T> {
    Err(failure("a scan can only read the files that it was given"))
}

fn find(path: &Path) -> Option<(Arc<Lease>, usize)> {
    let mut parts = path.as_ref().split('/');
    let (id, at) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let lease = LEASES.read().get(&id)?.upgrade()?;
    (at < lease.objects.len()).then_some((lease, at))
}

#[async_trait]
impl ObjectStore for Bridge {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> object_store::Result<GetResult> {
        let Some((lease, at)) = find(path) else {
            return unsupported();
        };
        let size = lease.objects[at].kept + lease.objects[at].ending.len() as u64;
        let range = match options.range {
            _ if options.head => 0..0,
            Some(range) => range.as_range(size).map_err(failure)?,
            None => 0..size,
        };
        // Connections belong to the runtime that opened them, so requests stay on ours.
        let wanted = range.clone();
        let read = async move { lease.objects[at].read(&lease.stores, wanted).await };
        let bytes = match range.is_empty() {
            true => Bytes::new(),
            false => runtime()
                .spawn(read)
                .await
                .map_err(failure)?
                .map_err(failure)?,
        };
        Ok(GetResult {
            payload: GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed()),
            meta: ObjectMeta {
                location: path.clone(),
                last_modified: Default::default(),
                size,
                e_tag: None,
                version: None,
            },
            range,
            attributes: Default::default(),
        })
    }

    async fn put_opts(
        &self,
        _: &Path,
        _: PutPayload,
        _: PutOptions,
    ) -> object_store::Result<PutResult> {
        unsupported()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> object_store::Result<Box<dyn MultipartUpload>> {
        unsupported()
    }

    fn delete_stream(
        &self,
        _: BoxStream<'static, object_store::Result<Path>>,
    ) -> BoxStream<'static, object_store::Result<Path>> {
        stream::iter([unsupported()]).boxed()
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        stream::iter([unsupported()]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> object_store::Result<ListResult> {
        unsupported()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> object_store::Result<()> {
        unsupported()
    }
}
