//! Deletes by position: gathers them for each file, and turns them into row masks.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use polars::prelude::{BooleanChunked, DataFrame, DataType, IdxCa, PlSmallStr, PolarsResult};
use polars_arrow::bitmap::MutableBitmap;
use roaring::RoaringBitmap;

use crate::parquet::Projection;
use crate::{DataFile, DeletionVector, FieldMapping, ParquetReader, ScanError};

/// The deleted positions of a file, if it has any.
pub(crate) type DeletedRows = Option<Arc<RoaringBitmap>>;

/// Something that deletes rows of a data file by their position.
#[derive(Clone)]
pub enum PositionDeletes {
    /// A bitmap for this file alone.
    Vector(Arc<DeletionVector>),
    /// The rows of a delete file that name this one.
    File {
        /// The delete file, which other data files may share.
        file: Arc<PositionDeleteFile>,
        /// The data file's path, spelled as the delete file spells it.
        path: Arc<str>,
    },
}

/// A Parquet file of `file_path` and `pos` pairs. It is read once, when a scan first needs it.
pub struct PositionDeleteFile {
    file: Arc<DataFile>,
    rows: OnceLock<HashMap<String, Arc<RoaringBitmap>>>,
}

impl PositionDeleteFile {
    /// The deletes in this file.
    pub fn new(file: DataFile) -> Self {
        Self {
            file: file.into(),
            rows: OnceLock::new(),
        }
    }

    fn record(&self, pairs: &DataFrame) -> Result<(), ScanError> {
        let (paths, positions) = (pairs.column("file_path")?, pairs.column("pos")?);
        let mut rows: HashMap<&str, RoaringBitmap> = HashMap::new();
        // Rows come sorted by path and position, so each run is looked up once and appended to.
        let mut run: Option<(&str, &mut RoaringBitmap)> = None;
        for pair in paths.str()?.iter().zip(positions.i64()?.iter()) {
            let (Some(path), Some(Ok(position))) = (pair.0, pair.1.map(u32::try_from)) else {
                let reason = "a row lacks a `file_path`, or a `pos` from 0 to 2^32";
                return Err(ScanError::deletes(&self.file.location, reason));
            };
            let deleted = match run.take() {
                Some((known, deleted)) if known == path => deleted,
                _ => rows.entry(path).or_default(),
            };
            if deleted.try_push(position).is_err() {
                deleted.insert(position);
            }
            run = Some((path, deleted));
        }
        let rows = rows
            .into_iter()
            .map(|(path, rows)| (path.into(), rows.into()));
        self.rows.get_or_init(|| rows.collect());
        Ok(())
    }
}

impl PositionDeletes {
    pub(crate) fn most_rows(&self) -> u64 {
        match self {
            Self::Vector(vector) => vector.len(),
            Self::File { file, .. } => file.file.stored_rows().unwrap_or(u64::MAX),
        }
    }

    fn loaded_rows(&self) -> Option<&Arc<RoaringBitmap>> {
        match self {
            Self::Vector(vector) => vector.rows(),
            Self::File { file, path } => file.rows.get()?.get(&**path),
        }
    }
}

impl ParquetReader {
    /// Each file's deleted positions.
    pub(crate) fn deleted_rows(
        &self,
        files: &[Arc<DataFile>],
    ) -> Result<Vec<DeletedRows>, ScanError> {
        let (mut vectors, mut unread, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for deletes in files.iter().flat_map(|file| &file.deletes) {
            match deletes {
                PositionDeletes::Vector(vector) => vectors.push(&**vector),
                PositionDeletes::File { file, .. } => {
                    if file.rows.get().is_none() && seen.insert(Arc::as_ptr(file)) {
                        unread.push(file);
                    }
                }
            }
        }
        DeletionVector::load(self.stores(), &vectors)?;

        let mut pairs = Projection::new(Arc::default());
        for (name, dtype) in [("file_path", DataType::String), ("pos", DataType::Int64)] {
            pairs.add_field(name.into(), &FieldMapping::by_name(name, &dtype));
        }
        let delete_files: Vec<_> = unread.iter().map(|it| it.file.clone()).collect();
        self.decode_each(&pairs, &delete_files, |at, frame, _| {
            unread[at].record(&frame)
        })?;

        let union = |file: &Arc<DataFile>| {
            let parts = file.deletes.iter().filter_map(PositionDeletes::loaded_rows);
            parts
                .filter(|it| !it.is_empty())
                .cloned()
                .reduce(|mut all, part| {
                    *Arc::make_mut(&mut all) |= &*part;
                    all
                })
        };
        Ok(files.iter().map(union).collect())
    }
}

/// The live ones among consecutive rows of a file, of which the first is at position `first`.
pub(crate) fn without_deleted(
    rows: DataFrame,
    deleted: &DeletedRows,
    first: u32,
) -> PolarsResult<DataFrame> {
    match deleted {
        Some(deleted) => rows.filter_seq(&live_mask(deleted, first, rows.height())),
        None => Ok(rows),
    }
}

/// Which of `len` consecutive rows from `first` are not deleted.
fn live_mask(deleted: &RoaringBitmap, first: u32, len: usize) -> BooleanChunked {
    let mut mask = MutableBitmap::from_len_set(len);
    let offsets = deleted.range(first..).map(|row| (row - first) as usize);
    for offset in offsets.take_while(|offset| *offset < len) {
        mask.set(offset, false);
    }
    BooleanChunked::from_bitmap(PlSmallStr::EMPTY, mask.freeze())
}

/// Which of these row numbers are not deleted.
pub(crate) fn is_live(deleted: &RoaringBitmap, rows: &IdxCa) -> BooleanChunked {
    match rows.cont_slice() {
        Ok(run @ [first, ..]) if run.is_sorted_by(|a, b| a.checked_add(1) == Some(*b)) => {
            live_mask(deleted, *first, run.len())
        }
        _ => rows
            .iter()
            .map(|row| row.map(|row| !deleted.contains(row)))
            .collect(),
    }
}
