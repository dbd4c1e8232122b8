//! The files of one `_delta_log` folder, each fetched once while a table is being opened.

use std::collections::HashMap;
use std::sync::OnceLock;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use lakeql_scan::read_each;
use lakeql_source::{Folder, Location, ParseUnit, SourceError, Stores, block_on, concurrently};
use parking_lot::Mutex;

use crate::{AllowedRoots, LakehouseError, OpenContext};

const HINT: &str = "_last_checkpoint";
/// The most objects on one page of the big clouds' listings.
const PAGE: usize = 1000;

pub(super) struct Log {
    pub table: Location,
    pub stores: Stores,
    pub allowed: AllowedRoots,
    /// Every file of the log, if one request has shown them all.
    whole: OnceLock<Vec<ParseUnit>>,
    /// What the request for the hint gave, if it was sent early.
    hint: Mutex<Option<Result<Bytes, SourceError>>>,
    listed: Mutex<HashMap<String, ParseUnit>>,
    fetched: Mutex<HashMap<Location, Bytes>>,
}

impl Log {
    pub fn new(table: &Location, context: &OpenContext) -> Self {
        Self {
            table: table.clone(),
            stores: context.reader.stores.clone(),
            allowed: context.allowed.clone(),
            whole: OnceLock::new(),
            hint: Mutex::default(),
            listed: Mutex::default(),
            fetched: Mutex::default(),
        }
    }

    pub fn folder(&self) -> Location {
        self.table.join("_delta_log")
    }

    /// The kernel reads the hint, and then lists from the checkpoint that it names. Most logs fit
    /// on one page and need no hint, so asking for both at once spares a remote table one wait.
    pub fn look_ahead(&self) {
        let folder = self.folder();
        if folder.is_local() || !self.stores.can_list(&folder) || self.whole.get().is_some() {
            return;
        }
        let Ok((store, prefix)) = self.stores.resolve(&folder) else {
            return;
        };
        let page = store.list(Some(&prefix)).take(PAGE);
        let page = page
            .map_ok(|it| ParseUnit::from_object(&folder, it))
            .try_collect::<Vec<_>>();
        let hint = folder.join(HINT);
        match block_on(futures::future::join(page, self.stores.read_async(&hint))) {
            (Ok(whole), _) if whole.len() < PAGE => _ = self.whole.set(whole),
            (_, hint) => *self.hint.lock() = Some(hint),
        }
    }

    /// The content of a file that is read only once.
    pub fn read_once(&self, file: &Location) -> Result<Bytes, SourceError> {
        let location = file.clone();
        let early = match file.file_name() {
            // The hint may be newer than the listing, and adds nothing to it.
            HINT if self.whole.get().is_some() => Some(Err(SourceError::NotFound { location })),
            HINT => self.hint.lock().take(),
            _ => None,
        };
        early.unwrap_or_else(|| self.stores.read(file))
    }

    /// The files directly in `folder` whose names sort after `start`, in order.
    pub fn list(&self, folder: &Location, start: &str) -> Result<Vec<ParseUnit>, SourceError> {
        let mut units = Vec::new();
        if let Some(whole) = self.whole.get() {
            units.extend(
                whole
                    .iter()
                    .filter(|it| it.location.file_name() > start)
                    .cloned(),
            );
            units.retain(|it| it.location.parent().as_ref() == Some(folder));
        } else if folder.is_local() || !self.stores.can_list(folder) {
            let listing = Folder::new(folder.clone()).list(&self.stores)?;
            for file in listing.files.iter().filter(|it| it.name() > start) {
                match file.unit() {
                    // A writer's temporary file may be gone by now.
                    Err(SourceError::NotFound { .. }) if commit_version(file.name()).is_none() => {}
                    unit => units.push(unit?),
                }
            }
        } else {
            let (store, prefix) = self.stores.resolve(folder)?;
            let (_, offset) = self.stores.resolve(&folder.join(start))?;
            let objects = store.list_with_offset(Some(&prefix), &offset).try_collect();
            let objects: Vec<_> = block_on(objects).map_err(|it| SourceError::store(folder, it))?;
            units.extend(
                objects
                    .into_iter()
                    .map(|it| ParseUnit::from_object(folder, it)),
            );
            units.retain(|it| it.location.parent().as_ref() == Some(folder));
        }
        units.sort_by(|a, b| a.location.cmp(&b.location));
        let named = |unit: &ParseUnit| (unit.location.file_name().to_owned(), unit.clone());
        self.listed.lock().extend(units.iter().map(named));
        Ok(units)
    }

    /// The file of this name, as a listing saw it.
    pub fn listed(&self, name: &str) -> Option<ParseUnit> {
        self.listed.lock().get(name).cloned()
    }

    /// The newest version that is missing between two listed commits.
    pub fn last_missing_commit(&self) -> Option<u64> {
        let listed = self.listed.lock();
        let mut versions: Vec<_> = listed.keys().filter_map(|it| commit_version(it)).collect();
        versions.sort_unstable();
        let gap = versions.windows(2).rfind(|pair| pair[1] - pair[0] > 1)?;
        Some(gap[1] - 1)
    }

    /// The content of each file. Those not fetched before are fetched together.
    pub fn read(&self, files: &[Location]) -> Result<Vec<Bytes>, LakehouseError> {
        let is_new = |file: &&Location| !self.fetched.lock().contains_key(file);
        let new: Vec<_> = files.iter().filter(is_new).collect();
        let keep = |at: usize, bytes| Ok::<_, SourceError>((new[at].clone(), bytes));
        let contents = read_each(&self.stores, &new, keep)?;
        let mut fetched = self.fetched.lock();
        fetched.extend(contents);
        Ok(files.iter().map(|file| fetched[file].clone()).collect())
    }

    /// The files that have been read, in order.
    pub fn fetched_files(&self) -> Vec<Location> {
        let mut files: Vec<_> = self.fetched.lock().keys().cloned().collect();
        files.sort();
        files
    }

    /// What has happened since `version` was the newest, when `newest_file` recorded it.
    pub fn change_since(
        &self,
        version: u64,
        newest_file: &ParseUnit,
    ) -> Result<Change, SourceError> {
        let folder = self.folder();
        let files = [
            folder.join(newest_file.location.file_name()),
            folder.join(&format!("{:020}.json", version + 1)),
        ];
        let stat = |file: &Location| match self.stores.stat(file) {
            Err(SourceError::NotFound { .. }) => Ok(None),
            found => found.map(Some),
        };
        let found: Result<Vec<_>, _> = match folder.is_local() {
            true => files.iter().map(stat).collect(),
            false => concurrently(true, &files, stat).into_iter().collect(),
        };
        Ok(match found?.as_slice() {
            [Some(now), None] if is_same(newest_file, now) => Change::None,
            [Some(now), Some(_)] if is_same(newest_file, now) => Change::Appended,
            _ => Change::Replaced,
        })
    }
}

pub(super) enum Change {
    None,
    Appended,
    /// The table was made anew, or its log was cleaned up past the known version.
    Replaced,
}

/// Stores spell a file's tag and time less exactly in one kind of answer than in another.
fn is_same(listed: &ParseUnit, now: &ParseUnit) -> bool {
    let is_same_tag = match (&listed.etag, &now.etag) {
        (Some(listed), Some(now)) => listed.trim_matches('"') == now.trim_matches('"'),
        _ => true,
    };
    let apart = (listed.modified - now.modified).abs();
    let is_same_time = apart.is_zero() || !now.location.is_local() && apart.num_seconds() == 0;
    listed.size == now.size && is_same_tag && is_same_time
}

/// The version that a file of this name commits.
pub(super) fn commit_version(name: &str) -> Option<u64> {
    let digits = name.strip_suffix(".json").filter(|it| it.len() == 20)?;
    digits.parse().ok()
}
