//! The files of one snapshot, in terms that no table format owns.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use lakeql_source::{Location, ParseUnit};
use lakeql_table::{ColumnStatistics, Filter, ScanReport};
use polars::prelude::{DataType, PlSmallStr, Scalar};

use crate::cache::fingerprint;
use crate::pruning::range_of;
use crate::{Bounds, EqualityDeleteFile, Footer, PositionDeletes, PruningIndex, Statistics, Value};

/// Column names with the value that every row of a file has, each in its column's type.
pub type PartitionValues = Arc<[(PlSmallStr, Scalar)]>;

/// One file of rows. Clones share what has been read of its footer.
#[derive(Clone)]
pub struct DataFile {
    /// Where the file is.
    pub location: Location,
    /// Its size in bytes.
    pub size: u64,
    /// Tells this file from any other that has been or will be at its location. Without one, its
    /// columns are never cached. See [`DataFile::with_version`].
    pub version: Option<u64>,
    /// How many rows it stores, deleted ones included, if metadata says.
    pub rows: Option<u64>,
    /// The values of columns that the file need not store.
    pub partition: PartitionValues,
    /// Its rows that are deleted by position.
    pub deletes: Vec<PositionDeletes>,
    /// Only equality deletes with a greater sequence number apply to it.
    pub sequence: i64,
    /// Identifies its partition, for equality deletes that are confined to one.
    pub scope: Arc<[u8]>,
    pub(crate) footer: Arc<OnceLock<Arc<Footer>>>,
}

impl DataFile {
    /// A file of which nothing more is known.
    pub fn new(location: Location, size: u64) -> Self {
        Self {
            location,
            size,
            version: None,
            rows: None,
            partition: Arc::default(),
            deletes: Vec::new(),
            sequence: 0,
            scope: Arc::default(),
            footer: Arc::default(),
        }
    }

    /// Sets the [`version`](Self::version) from something that changes whenever the content does.
    #[must_use]
    pub fn with_version(mut self, identity: impl Hash) -> Self {
        self.version = Some(fingerprint(identity));
        self
    }

    /// The value of a partition column, which may be NULL.
    pub fn partition_value(&self, column: &str) -> Option<&Scalar> {
        let mut values = self.partition.iter();
        values.find(|(name, _)| name == column).map(|it| &it.1)
    }

    /// How many rows it stores, from metadata or from a footer already read.
    pub(crate) fn stored_rows(&self) -> Option<u64> {
        self.rows.or_else(|| Some(self.footer.get()?.rows()))
    }

    /// How many rows the position deletes leave, if that is known without reading anything.
    pub fn live_rows(&self) -> Option<u64> {
        match self.deletes.as_slice() {
            [] => self.stored_rows(),
            [PositionDeletes::Vector(vector)] => self.stored_rows()?.checked_sub(vector.len()),
            _ => None,
        }
    }

    /// How many rows the position deletes surely leave.
    pub(crate) fn fewest_live_rows(&self) -> u64 {
        let deleted = self.deletes.iter().map(PositionDeletes::most_rows);
        deleted.fold(self.stored_rows().unwrap_or(0), u64::saturating_sub)
    }
}

impl From<&ParseUnit> for DataFile {
    fn from(unit: &ParseUnit) -> Self {
        Self::new(unit.location.clone(), unit.size).with_version((unit.modified, &unit.etag))
    }
}

/// Files with an index of their partition values and statistics.
pub struct FileSet {
    files: Arc<[Arc<DataFile>]>,
    bytes: u64,
    index: PruningIndex,
}

impl FileSet {
    /// Files that only their partition values can rule out.
    pub fn new(files: impl IntoIterator<Item = impl Into<Arc<DataFile>>>) -> Self {
        Self::with_statistics(files, |_: &str| None)
    }

    /// Files with statistics, which list them in the same order.
    pub fn with_statistics(
        files: impl IntoIterator<Item = impl Into<Arc<DataFile>>>,
        statistics: impl Statistics + 'static,
    ) -> Self {
        let files: Arc<[Arc<DataFile>]> = files.into_iter().map(Into::into).collect();
        let indexed = files.clone();
        let bounds = move |column: &str| {
            let constants = || indexed.iter().map(|file| file.partition_value(column));
            if constants().all(|value| value.is_none()) {
                return statistics.bounds(column);
            }
            let bounds = constants().map(|value| match value.map(|it| (it, Value::of(it))) {
                Some((scalar, value)) if value.is_some() || scalar.is_null() => {
                    Bounds::constant(value)
                }
                _ => Bounds::default(),
            });
            Some(bounds.collect())
        };
        Self {
            index: PruningIndex::new(files.len(), bounds),
            bytes: total_size(&files),
            files,
        }
    }

    /// Every file.
    pub fn files(&self) -> &[Arc<DataFile>] {
        &self.files
    }

    /// The files that may hold a row that passes `filter`.
    pub fn select(&self, filter: Option<&Filter>) -> Selection {
        let kept = self.index.keep(filter).into_iter();
        let files: Vec<_> = kept.map(|index| self.files[index].clone()).collect();
        Selection {
            files_skipped: (self.files.len() - files.len()) as u64,
            bytes_skipped: self.bytes.saturating_sub(total_size(&files)),
            files,
            equality_deletes: Vec::new(),
        }
    }

    /// The range of a column, as far as partition values and statistics tell.
    pub fn column_statistics(&self, column: &str, dtype: &DataType) -> ColumnStatistics {
        combined_statistics(&[self], column, dtype)
    }
}

/// The range of a column over these sets, as far as partition values and statistics tell.
pub fn combined_statistics(sets: &[&FileSet], column: &str, dtype: &DataType) -> ColumnStatistics {
    let bounds: Vec<_> = sets
        .iter()
        .filter_map(|it| it.index.bounds(column))
        .collect();
    range_of(bounds.iter().flat_map(|it| it.iter()), dtype)
}

/// The files that one scan reads.
#[derive(Clone, Default)]
pub struct Selection {
    /// The files kept, in the set's order.
    pub files: Vec<Arc<DataFile>>,
    /// The equality deletes of the snapshot. Those that reach no kept file are never opened.
    pub equality_deletes: Vec<Arc<EqualityDeleteFile>>,
    /// How many files were ruled out.
    pub files_skipped: u64,
    /// Their total size.
    pub bytes_skipped: u64,
}

impl Selection {
    /// What the scan keeps and rules out.
    pub fn report(&self) -> ScanReport {
        ScanReport {
            files_read: self.files.len() as u64,
            files_skipped: self.files_skipped,
            bytes_read: total_size(&self.files),
            bytes_skipped: self.bytes_skipped,
        }
    }

    /// Rules out all but the first `count` files.
    pub(crate) fn truncate(&mut self, count: usize) {
        let dropped = self.files.split_off(count);
        self.files_skipped += dropped.len() as u64;
        self.bytes_skipped = self.bytes_skipped.saturating_add(total_size(&dropped));
    }
}

pub(crate) fn total_size(files: &[Arc<DataFile>]) -> u64 {
    files.iter().fold(0, |sum, it| sum.saturating_add(it.size))
}
