//! The delete files of a snapshot, indexed by the data files that they may reach.

use std::collections::HashMap;
use std::sync::Arc;

use lakeql_scan::{
    DataFile, DeletionVector, EqualityDeleteFile, FieldMapping, PositionDeleteFile, PositionDeletes,
};

use super::manifest::{Entry, Manifest};
use crate::LakehouseError;

const POSITION_DELETES: i64 = 1;
const EQUALITY_DELETES: i64 = 2;

/// Something that deletes rows, with its sequence number.
type Sequenced<T> = Vec<(i64, Arc<T>)>;

#[derive(Default)]
pub(super) struct DeleteIndex {
    pub by_value: Vec<Arc<EqualityDeleteFile>>,
    vectors: HashMap<String, Sequenced<DeletionVector>>,
    by_path: HashMap<String, Sequenced<PositionDeleteFile>>,
    /// Position delete files that may name any data file of a partition, or with `None`, of the table.
    by_scope: HashMap<Option<Arc<[u8]>>, Sequenced<PositionDeleteFile>>,
    keys: HashMap<Vec<i32>, Arc<[FieldMapping]>>,
}

impl DeleteIndex {
    /// Adds the deletes in `file`. `key_field` finds the field that an equality delete compares.
    pub fn add(
        &mut self,
        manifest: &Manifest,
        entry: &Entry,
        file: DataFile,
        is_global: bool,
        key_field: impl Fn(i32) -> Option<FieldMapping>,
    ) -> Result<(), LakehouseError> {
        let (location, sequence) = (file.location.clone(), file.sequence);
        let lacks =
            |what: &str| LakehouseError::metadata(&location, format!("its entry lacks {what}"));
        match (entry.content, entry.other_format.as_deref()) {
            (POSITION_DELETES, Some("PUFFIN")) => {
                let target = entry.referenced_file.clone();
                let place = entry.content_offset.zip(entry.content_size).zip(entry.rows);
                let (target, ((offset, size), len)) =
                    (target.zip(place)).ok_or_else(|| lacks("its data file, offset or size"))?;
                let vector = DeletionVector::stored(location, offset, size, len);
                self.vectors
                    .entry(target)
                    .or_default()
                    .push((sequence, vector.into()));
            }
            (_, Some(format)) => {
                return Err(LakehouseError::unsupported(
                    location,
                    format!("{format} delete files"),
                ));
            }
            (POSITION_DELETES, None) => {
                let files = match manifest.only_target(entry) {
                    Some(path) => self.by_path.entry(path.into()).or_default(),
                    None => {
                        let scope = (!is_global).then(|| file.scope.clone());
                        self.by_scope.entry(scope).or_default()
                    }
                };
                files.push((sequence, PositionDeleteFile::new(file).into()));
            }
            (EQUALITY_DELETES, None) => {
                let ids = &entry.equality_ids;
                if !self.keys.contains_key(ids) {
                    let key: Option<Arc<[_]>> = ids.iter().map(|id| key_field(*id)).collect();
                    let key = key.filter(|it| !it.is_empty());
                    let key = key.ok_or_else(|| lacks("equality ids that a schema has"))?;
                    self.keys.insert(ids.clone(), key);
                }
                let deletes = EqualityDeleteFile::new(file, self.keys[ids].clone(), is_global);
                self.by_value.push(deletes.into());
            }
            (other, None) => {
                return Err(LakehouseError::unsupported(
                    location,
                    format!("deletes of kind {other}"),
                ));
            }
        }
        Ok(())
    }

    /// What deletes rows by position from the data file that manifests call `path`.
    pub fn by_position(&self, path: &str, file: &DataFile) -> Vec<PositionDeletes> {
        let vectors = self.vectors.get(path).into_iter().flatten();
        let vectors: Vec<_> = (vectors.filter(|it| it.0 >= file.sequence))
            .map(|it| PositionDeletes::Vector(it.1.clone()))
            .collect();
        // A vector holds all the earlier position deletes of its file.
        if !vectors.is_empty() || self.by_path.is_empty() && self.by_scope.is_empty() {
            return vectors;
        }
        let scopes = [None, Some(file.scope.clone())];
        let by_scope = scopes.iter().filter_map(|it| self.by_scope.get(it));
        let files = self.by_path.get(path).into_iter().chain(by_scope).flatten();
        let path: Arc<str> = path.into();
        let deletes = |it: &(i64, Arc<PositionDeleteFile>)| PositionDeletes::File {
            file: it.1.clone(),
            path: path.clone(),
        };
        files
            .filter(|it| it.0 >= file.sequence)
            .map(deletes)
            .collect()
    }
}
