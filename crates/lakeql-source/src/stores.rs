//! One configuration that gives a client for any location.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use dashmap::DashMap;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path as ObjectPath;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt};

use crate::{Location, ParseUnit, SourceError, StorageOptions, block_on, clients, local};

/// Settings, and the clients made from them: one for each bucket or host, shared by all clones.
///
/// The methods that are not `async` block, and are safe to call inside a Tokio runtime.
#[derive(Clone, Default)]
pub struct Stores {
    /// Later layers win over earlier ones.
    layers: Arc<Vec<StorageOptions>>,
    /// The caller's own stores, each under its root.
    own: Arc<Vec<(Location, Arc<dyn ObjectStore>)>>,
    clients: Arc<DashMap<String, Arc<dyn ObjectStore>>>,
}

impl Stores {
    /// Stores that take their settings from `options`, and then from the environment.
    pub fn new(options: StorageOptions) -> Self {
        Self::default().with_options(options)
    }

    /// A copy in which `options` win over the present settings, as vended credentials must.
    /// It keeps the caller's own stores, and makes its other clients anew.
    #[must_use]
    pub fn with_options(&self, options: StorageOptions) -> Self {
        if options.is_empty() {
            return self.clone();
        }
        Self {
            layers: Arc::new(self.layers.iter().cloned().chain([options]).collect()),
            own: self.own.clone(),
            clients: Arc::default(),
        }
    }

    /// Serves every location with the scheme and bucket of `root` from the caller's own store.
    /// The scheme may be any but `file`, such as `memory://lake`.
    #[must_use]
    pub fn with_store(mut self, root: &Location, store: Arc<dyn ObjectStore>) -> Self {
        Arc::make_mut(&mut self.own).insert(0, (root.root(), store));
        self
    }

    /// The store that holds `location`.
    pub fn store(&self, location: &Location) -> Result<Arc<dyn ObjectStore>, SourceError> {
        if let Some(store) = self.own_store(location) {
            return Ok(store.clone());
        }
        let url = location.store_url();
        if let Some(client) = self.clients.get(&*url) {
            return Ok(client.clone());
        }
        // Connecting may wait for the network, so it holds no lock; of two racers one is dropped.
        let client = clients::connect(location, &self.layers)?;
        Ok(self
            .clients
            .entry(url.into_owned())
            .or_insert(client)
            .clone())
    }

    /// The credentials that S3 requests are signed with, for other AWS services to use.
    #[cfg(feature = "aws")]
    pub fn aws_credentials(&self) -> Result<object_store::aws::AwsCredentialProvider, SourceError> {
        clients::s3::credentials(&self.layers).map_err(|error| SourceError::Configuration {
            store: "AWS".into(),
            reason: error.to_string(),
        })
    }

    fn own_store(&self, location: &Location) -> Option<&Arc<dyn ObjectStore>> {
        let mut own = self.own.iter().filter(|_| !location.is_local());
        Some(&own.find(|(root, _)| root.same_store(location))?.1)
    }

    /// The store that holds `location`, and the location's path in it.
    pub fn resolve(
        &self,
        location: &Location,
    ) -> Result<(Arc<dyn ObjectStore>, ObjectPath), SourceError> {
        let path =
            ObjectPath::parse(location.key()).map_err(|error| SourceError::InvalidLocation {
                location: location.to_string(),
                reason: error.to_string(),
            })?;
        Ok((self.store(location)?, path))
    }

    /// Whether the store of `location` can list what it holds. Plain HTTP cannot.
    pub fn can_list(&self, location: &Location) -> bool {
        !matches!(location.scheme(), "http" | "https") || self.own_store(location).is_some()
    }

    /// The size and identity of one file.
    pub fn stat(&self, location: &Location) -> Result<ParseUnit, SourceError> {
        match location.is_local() {
            true => local::stat(location),
            false => block_on(self.stat_async(location)),
        }
    }

    /// Like [`Stores::stat`], for async callers.
    pub async fn stat_async(&self, location: &Location) -> Result<ParseUnit, SourceError> {
        if location.is_local() {
            return local::stat(location);
        }
        let (store, path) = self.resolve(location)?;
        match store.head(&path).await {
            Ok(object) => Ok(ParseUnit::from_object(location, object)),
            Err(error) => Err(SourceError::store(location, error)),
        }
    }

    /// The whole content of a file.
    pub fn read(&self, location: &Location) -> Result<Bytes, SourceError> {
        match location.is_local() {
            true => local::read(location, None),
            false => block_on(self.read_async(location)),
        }
    }

    /// Like [`Stores::read`], for async callers. A local file is read on the calling thread.
    pub async fn read_async(&self, location: &Location) -> Result<Bytes, SourceError> {
        if location.is_local() {
            return local::read(location, None);
        }
        let (store, path) = self.resolve(location)?;
        let bytes = async { store.get(&path).await?.bytes().await }.await;
        bytes.map_err(|error| SourceError::store(location, error))
    }

    /// The bytes of a file in `range`; fewer if the file ends within it.
    pub fn read_range(&self, location: &Location, range: Range<u64>) -> Result<Bytes, SourceError> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        if location.is_local() {
            return local::read(location, Some(range));
        }
        let (store, path) = self.resolve(location)?;
        block_on(store.get_range(&path, range)).map_err(|it| SourceError::store(location, it))
    }

    /// The bytes of `unit` in `range`, or an error if the file has changed since it was listed.
    pub fn read_unit(&self, unit: &ParseUnit, range: Range<u64>) -> Result<Bytes, SourceError> {
        let (location, range) = (&unit.location, range.start..range.end.min(unit.size));
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let (bytes, is_same) = if location.is_local() {
            let bytes = local::read(location, Some(range.clone()))?;
            (bytes, local::stat(location)? == *unit)
        } else {
            let (store, path) = self.resolve(location)?;
            let part = Some(range.clone()).filter(|range| *range != (0..unit.size));
            let request = async {
                let answer = store.get_opts(&path, GetOptions::new().with_range(part));
                let answer = answer.await?;
                // Azure quotes a tag in a header, and not in a listing.
                let tags = answer.meta.e_tag.as_deref().zip(unit.etag.as_deref());
                let is_same = answer.meta.size == unit.size
                    && tags
                        .is_none_or(|(now, then)| now.trim_matches('"') == then.trim_matches('"'));
                Ok((answer.bytes().await?, is_same))
            };
            block_on(request).map_err(|error| SourceError::store(location, error))?
        };
        if !is_same || bytes.len() as u64 != range.end - range.start {
            return Err(SourceError::Io {
                location: location.clone(),
                reason: "the file changed after the table was opened".into(),
            });
        }
        Ok(bytes)
    }

    /// Whether `location` is a folder rather than a file; an error if it is neither.
    pub(crate) fn is_folder(&self, location: &Location, slash: bool) -> Result<bool, SourceError> {
        if let Some(path) = location.as_path() {
            let metadata = path
                .metadata()
                .map_err(|it| SourceError::io(location, it))?;
            return Ok(metadata.is_dir());
        }
        if slash || location.key().is_empty() {
            return Ok(true);
        }
        if !self.can_list(location) {
            return self.stat(location).map(|_| false);
        }
        let (store, path) = self.resolve(location)?;
        block_on(async {
            let below = store.list(Some(&path)).take(2).try_collect::<Vec<_>>();
            let (file, below) = futures::join!(self.stat_async(location), below);
            // An empty object beside a prefix of the same name only marks the folder.
            match (file, below) {
                (Ok(file), _) if file.size > 0 => Ok(false),
                (_, Ok(below)) if below.iter().any(|it| it.location != path) => Ok(true),
                (Ok(_), _) => Ok(false),
                (Err(SourceError::NotFound { .. }), Err(error)) => {
                    Err(SourceError::store(location, error))
                }
                (Err(error), _) => Err(error),
            }
        })
    }
}

impl From<StorageOptions> for Stores {
    fn from(options: StorageOptions) -> Self {
        Self::new(options)
    }
}

impl fmt::Debug for Stores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stores")
            .field("options", &self.layers)
            .finish_non_exhaustive()
    }
}
