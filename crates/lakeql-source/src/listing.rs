//! Listing folders one level at a time, with few requests on remote stores.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::path::Path as ObjectPath;
use object_store::{ListResult, ObjectStore};

use crate::local::{self, Entry};
use crate::{Location, ParseUnit, SourceError, Stores, block_on, runtime};

/// One less than the smallest page of the big clouds, so that a probe is one request.
const PROBE: usize = 999;
/// Up to this many siblings, a request is risked to save a round trip.
const FEW_FOLDERS: usize = 16;

/// A folder or prefix that can be listed.
///
/// Listing a small remote folder learns everything below it in the same request, and its
/// subfolders then list without any.
#[derive(Clone, Debug)]
pub struct Folder {
    location: Location,
    /// Every object below, where a listing has already told.
    below: Option<Vec<ParseUnit>>,
    /// Else the objects below that the probe of a folder above happened to see.
    glimpse: Vec<ParseUnit>,
    /// Whether it has so many siblings that a request for each must not be wasted.
    is_one_of_many: bool,
    /// The real paths of the folders in which links were followed on the way here.
    crossings: Arc<[PathBuf]>,
}

/// What is directly inside a folder, hidden names included, each kind sorted by name.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// The subfolders. A link that leads back up is left out.
    pub folders: Vec<Folder>,
    /// The files.
    pub files: Vec<ListedFile>,
}

/// A file that a listing named.
#[derive(Clone, Debug)]
pub struct ListedFile {
    /// Where it is.
    pub location: Location,
    /// Remote listings give this for free; locally it costs a system call.
    unit: Option<ParseUnit>,
}

impl ListedFile {
    /// The file's name.
    pub fn name(&self) -> &str {
        self.location.file_name()
    }

    /// The file with its size and identity.
    pub fn unit(&self) -> Result<ParseUnit, SourceError> {
        self.unit
            .clone()
            .map_or_else(|| local::stat(&self.location), Ok)
    }
}

impl Listing {
    /// The subfolder of exactly this name.
    pub fn folder(&self, name: &str) -> Option<&Folder> {
        let at = self.folders.binary_search_by(|it| it.name().cmp(name));
        at.ok().map(|at| &self.folders[at])
    }

    fn sorted(mut self) -> Self {
        self.folders.sort_unstable_by(|a, b| a.name().cmp(b.name()));
        self.files.sort_unstable_by(|a, b| a.name().cmp(b.name()));
        self
    }

    /// Drops the empty objects with which some tools mark a folder.
    fn without_markers(self) -> Self {
        let mut listing = self.sorted();
        let mut files = std::mem::take(&mut listing.files);
        files.retain(|file| {
            let empty = file.unit.as_ref().is_some_and(|unit| unit.size == 0);
            let marks = file.name().ends_with("_$folder$") || listing.folder(file.name()).is_some();
            !(empty && marks)
        });
        Self { files, ..listing }
    }
}

impl Folder {
    /// The folder at `location`, which has not been looked at yet.
    pub fn new(location: Location) -> Self {
        Self {
            location,
            below: None,
            glimpse: Vec::new(),
            is_one_of_many: false,
            crossings: Arc::default(),
        }
    }

    /// Where the folder is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The folder's own name.
    pub fn name(&self) -> &str {
        self.location.file_name()
    }

    /// What is directly inside. A remote prefix that does not exist is empty.
    pub fn list(&self, stores: &Stores) -> Result<Listing, SourceError> {
        self.list_until(stores, |_| false)
    }

    /// Like [`Folder::list`], but may stop short once it has seen a subfolder whose name passes
    /// `settles`. That spares paging through a large folder whose kind is already plain.
    pub fn list_until(
        &self,
        stores: &Stores,
        settles: impl Fn(&str) -> bool,
    ) -> Result<Listing, SourceError> {
        if self.location.is_local() {
            return self.list_local();
        }
        if let Some(below) = &self.below {
            return Ok(self.split(below, true));
        }
        let is_settled = |listing: &Listing| listing.folders.iter().any(|it| settles(it.name()));
        let glimpsed = self.split(&self.glimpse, false);
        if is_settled(&glimpsed) {
            return Ok(glimpsed);
        }
        let (store, path) = self.resolve(stores)?;
        let request = async move { store.list_with_delimiter(Some(&path)).await };
        let fail = |error| SourceError::store(&self.location, error);
        if self.glimpse.len() > PROBE / 2 {
            return Ok(self.one_level(block_on(request).map_err(fail)?, glimpsed));
        }
        // The probe tells all of a small folder. A large one needs the other listing too.
        let (request, stop) = match self.is_one_of_many {
            true => (request.left_future(), None),
            false => {
                let started = runtime().spawn(request);
                let stop = started.abort_handle();
                (async { started.await? }.right_future(), Some(stop))
            }
        };
        let listed = self.objects(stores, PROBE).and_then(|probe| {
            let whole = probe.len() < PROBE;
            let listing = self.split(&probe, whole);
            match whole || is_settled(&listing) {
                true => Ok(listing),
                false => Ok(self.one_level(block_on(request).map_err(fail)?, listing)),
            }
        });
        stop.inspect(|it| it.abort());
        listed
    }

    /// Whether an earlier listing has shown that this subfolder exists. Makes no request.
    pub fn is_known_to_hold(&self, subfolder: &str) -> bool {
        let subfolder = self.location.join(subfolder);
        let mut known = self.below.iter().flatten().chain(&self.glimpse);
        known.any(|it| subfolder.contains(&it.location))
    }

    /// Fetches all that is below a remote folder in one paged listing, for a caller that is
    /// going to visit most of it.
    pub fn prefetched(mut self, stores: &Stores) -> Result<Self, SourceError> {
        if self.below.is_none() && !self.location.is_local() {
            self.below = Some(self.objects(stores, usize::MAX)?);
        }
        Ok(self)
    }

    /// Whether listing this folder takes a request.
    pub fn needs_request(&self) -> bool {
        self.below.is_none() && !self.location.is_local()
    }

    fn resolve(&self, stores: &Stores) -> Result<(Arc<dyn ObjectStore>, ObjectPath), SourceError> {
        if !stores.can_list(&self.location) {
            return Err(SourceError::Unsupported {
                target: self.location.to_string(),
                reason: "plain HTTP cannot list files; name each file's URL".into(),
            });
        }
        stores.resolve(&self.location)
    }

    fn objects(&self, stores: &Stores, limit: usize) -> Result<Vec<ParseUnit>, SourceError> {
        let (store, path) = self.resolve(stores)?;
        let objects = store.list(Some(&path)).take(limit);
        let units = objects.map_ok(|object| ParseUnit::from_object(&self.location, object));
        block_on(units.try_collect()).map_err(|error| SourceError::store(&self.location, error))
    }

    /// The whole level, whose folders keep what a `partial` listing saw of them.
    fn one_level(&self, level: ListResult, partial: Listing) -> Listing {
        let root = self.location.root();
        let folders = level.common_prefixes.iter().map(|prefix| {
            let location = root.join(prefix.as_ref());
            let seen = partial.folder(location.file_name());
            Self {
                glimpse: seen.map(|it| it.glimpse.clone()).unwrap_or_default(),
                is_one_of_many: self.is_one_of_many || level.common_prefixes.len() > FEW_FOLDERS,
                ..Self::new(location)
            }
        });
        let units = level
            .objects
            .iter()
            .map(|it| ParseUnit::from_object(&root, it.clone()));
        let files = units
            .filter(|it| it.location != self.location)
            .map(Into::into);
        Listing {
            folders: folders.collect(),
            files: files.collect(),
        }
        .without_markers()
    }

    /// Sorts objects into this folder's files and subfolders.
    fn split(&self, objects: &[ParseUnit], whole: bool) -> Listing {
        let mut files = Vec::new();
        let mut folders: BTreeMap<&str, Vec<ParseUnit>> = BTreeMap::new();
        for object in objects {
            let relative = object.location.relative_to(&self.location).unwrap_or("");
            match relative.split_once('/') {
                Some((folder, _)) => folders.entry(folder).or_default().push(object.clone()),
                None if relative.is_empty() => {}
                None => files.push(object.clone().into()),
            }
        }
        let folders = folders.into_iter().map(|(name, seen)| {
            let folder = Self::new(self.location.join(name));
            match whole {
                true => Self {
                    below: Some(seen),
                    ..folder
                },
                false => Self {
                    glimpse: seen,
                    ..folder
                },
            }
        });
        let folders = folders.collect();
        Listing { folders, files }.without_markers()
    }

    fn list_local(&self) -> Result<Listing, SourceError> {
        let mut listing = Listing::default();
        for (name, entry) in local::entries(&self.location)? {
            let location = self.location.join(&name);
            let crossings = match entry {
                Entry::File => {
                    let unit = None;
                    listing.files.push(ListedFile { location, unit });
                    continue;
                }
                Entry::Folder => self.crossings.clone(),
                Entry::LinkedFolder => match self.cross(&location)? {
                    Some(crossings) => crossings,
                    None => continue,
                },
            };
            listing.folders.push(Self {
                crossings,
                ..Self::new(location)
            });
        }
        Ok(listing.sorted())
    }

    /// The crossings after following `link`, unless it leads to where the walk has been.
    fn cross(&self, link: &Location) -> Result<Option<Arc<[PathBuf]>>, SourceError> {
        let target = local::real_path(link)?;
        let here = local::real_path(&self.location)?;
        let crossings: Arc<[_]> = self.crossings.iter().cloned().chain([here]).collect();
        let loops = crossings.iter().any(|path| path.starts_with(&target));
        Ok((!loops).then_some(crossings))
    }
}

impl From<ParseUnit> for ListedFile {
    fn from(unit: ParseUnit) -> Self {
        Self {
            location: unit.location.clone(),
            unit: Some(unit),
        }
    }
}
