//! The files of one `_delta_log` folder, each fetched once while a table is being opened.

use std::collections::HashMap;

use bytes::Bytes;
use futures::TryStreamExt;
use lakeql_scan::read_each;
use lakeql_source::{Folder, Location, ParseUnit, SourceError, Stores, block_on, concurrently};
use parking_lot::Mutex;

use crate::{AllowedRoots, LakehouseError, OpenContext};

pub(super) struct Log {
    pub table: Location,
    pub stores: Stores,
    pub allowed: AllowedRoots,
    listed: Mutex<HashMap<String, ParseUnit>>,
    fetched: Mutex<HashMap<Location, Bytes>>,
}

impl Log {
    pub fn new(table: &Location, context: &OpenContext) -> Self {
        Self {
            table: table.clone(),
            stores: context.reader.stores.clone(),
            allowed: context.allowed.clone(),
            listed: Mutex::default(),
            fetched: Mutex::default(),
        }
    }

    pub fn folder(&self) -> Location {
        self.table.join("_delta_log")
    }

    /// The files directly in `folder` whose names sort after `start`, in order.
    pub fn list(&self, folder: &Location, start: &str) -> Result<Vec<ParseUnit>, SourceError> {
        let mut units = Vec::new();
        if folder.is_local() || !self.stores.can_list(folder) {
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
