//! Plans the read of a selection of files: which of them share a scan, and in what order.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use lakeql_source::Stores;
use lakeql_table::{Filter, Scan, ScanRequest};
use parking_lot::Mutex;
use polars::prelude::{
    DataFrame, DataType, IdxSize, IntoLazy, LazyFrame, Scalar, TimeUnit, UnionArgs, concat,
};

use super::blame::StreamedScan;
use super::layout::Layouts;
use super::native;
use super::projection::{Origins, Projection};
use super::small_files::SMALL_FILE;
use crate::bridge::is_mapped;
use crate::deletes::DeletedRows;
use crate::{ColumnCache, DataFile, FieldMapping, ScanError, Selection};

/// Up to this many scans, rows keep the order of their files. Past it, like files are gathered.
const ORDERED_SCANS: usize = 32;

/// How files are read. The shortcuts change no result, and can be turned off to show it.
#[derive(Clone, Debug)]
pub struct ScanOptions {
    /// Rule out files by partition values and statistics.
    pub pruning: bool,
    /// Decode small files directly, many at once, rather than through Polars' streaming reader.
    pub direct_decoding: bool,
    /// The unit in which INT96 timestamps are read. Nanoseconds reach only from 1678 to 2262.
    pub int96_unit: TimeUnit,
    /// Where decoded columns are kept between scans. Off by default.
    pub cache: ColumnCache,
}

impl Default for ScanOptions {
    fn default() -> Self {
        Self {
            pruning: true,
            direct_decoding: true,
            int96_unit: TimeUnit::Microseconds,
            cache: ColumnCache::default(),
        }
    }
}

/// Reads Parquet files from a set of stores. Clones are cheap.
#[derive(Clone)]
pub struct ParquetReader {
    stores: Stores,
    options: ScanOptions,
    layouts: Arc<Layouts>,
    streamed: Arc<Mutex<VecDeque<StreamedScan>>>,
}

/// What a scan's caller wants beyond its columns, which only steers how they are read.
#[derive(Clone, Copy)]
pub(crate) struct Demand<'a> {
    pub filter: Option<&'a Filter>,
    pub is_limited: bool,
    pub table_width: usize,
}

impl Demand<'_> {
    /// About what part of a file's bytes these columns take.
    pub fn share_of(&self, projection: &Projection) -> f64 {
        projection.outputs.len() as f64 / self.table_width.max(1) as f64
    }
}

/// Files with equal routes can share a scan.
#[derive(Clone, PartialEq)]
enum Route {
    Direct,
    Native {
        origins: Origins,
        has_deletes: bool,
        is_mapped_locally: bool,
    },
}

struct Batch {
    route: Route,
    rows: u64,
    files: Vec<(Arc<DataFile>, DeletedRows)>,
}

impl ParquetReader {
    /// A reader of files in `stores`.
    pub fn new(stores: Stores, options: ScanOptions) -> Self {
        Self {
            stores,
            options,
            layouts: Arc::default(),
            streamed: Arc::default(),
        }
    }

    /// The stores that it reads from.
    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    /// Its options.
    pub fn options(&self) -> &ScanOptions {
        &self.options
    }

    pub(super) fn streamed(&self) -> &Mutex<VecDeque<StreamedScan>> {
        &self.streamed
    }

    pub(super) fn layouts(&self) -> &Layouts {
        &self.layouts
    }

    /// Starts a lazy read of the live rows of the selected files, as a table with these fields.
    ///
    /// Footers and deletes are read now, the rows when the frame runs.
    pub fn scan(
        &self,
        fields: &Arc<[FieldMapping]>,
        mut selection: Selection,
        request: &ScanRequest,
    ) -> Result<Scan, ScanError> {
        let by_name: HashMap<_, _> = fields.iter().map(|it| (&it.name, it)).collect();
        let mut projection = Projection::new(fields.clone());
        for name in &request.columns {
            let column = || name.to_string();
            let field = by_name
                .get(name)
                .ok_or_else(|| ScanError::UnknownColumn { column: column() });
            projection.add_field(name.clone(), field?);
        }
        if request.columns.is_empty() {
            // A frame keeps its height more surely with a column than without.
            projection.add_constant("__lakeql_present", DataType::Boolean, |_| {
                Scalar::from(true)
            });
        }
        if let Some(limit) = request
            .limit
            .filter(|_| selection.equality_deletes.is_empty())
        {
            selection.truncate(files_for(limit, &selection.files));
        }
        let demand = Demand {
            filter: request.filter.as_ref().filter(|_| self.options.pruning),
            is_limited: request.limit.is_some(),
            table_width: fields.len(),
        };
        Ok(Scan {
            report: selection.report(),
            frame: self.scan_live_rows(projection, selection, demand)?,
        })
    }

    /// How many live rows the selected files have, if no data has to be read to tell.
    pub fn count(&self, selection: &Selection) -> Result<Option<u64>, ScanError> {
        if !selection.equality_deletes.is_empty() {
            return Ok(None);
        }
        let files = selection
            .files
            .iter()
            .filter(|it| it.stored_rows().is_none());
        self.footers(&files.cloned().collect::<Vec<_>>())?;
        let files = selection.files.iter().filter(|it| it.live_rows().is_none());
        let uncounted: Vec<_> = files.cloned().collect();
        let deleted = self.deleted_rows(&uncounted)?;
        let live = |(file, deleted): (&Arc<DataFile>, DeletedRows)| {
            let stored = file.stored_rows()?;
            let end = u32::try_from(stored).ok()?;
            Some(stored - deleted.map_or(0, |it| it.range_cardinality(..end)))
        };
        let counted = selection
            .files
            .iter()
            .filter_map(|it| it.live_rows())
            .map(Some);
        let mut rows = counted.chain(uncounted.iter().zip(deleted).map(live));
        Ok(rows.try_fold(0u64, |sum, rows| sum.checked_add(rows?)))
    }

    /// The rows of `files`, less those deleted by position.
    pub(crate) fn scan_files(
        &self,
        projection: Projection,
        files: Vec<Arc<DataFile>>,
        demand: Demand<'_>,
    ) -> Result<LazyFrame, ScanError> {
        if let Some(rows) = self.scan_cached(&projection, &files, demand)? {
            return Ok(rows.lazy());
        }
        let projection = Arc::new(projection);
        let is_streamed = |file: &DataFile| !self.options.direct_decoding || file.size > SMALL_FILE;
        let streamed: Vec<_> = files.iter().filter(|it| is_streamed(it)).cloned().collect();
        if !streamed.is_empty() {
            self.footers(&streamed)?;
            self.remember((projection.clone(), streamed));
        }
        let deleted = self.deleted_rows(&files)?;

        let mut batches = Vec::with_capacity(files.len());
        for (file, deleted) in files.into_iter().zip(deleted) {
            let (route, rows) = match file.footer.get() {
                Some(footer) if is_streamed(&file) && !footer.is_miscounted => {
                    let route = Route::Native {
                        origins: projection.origins(&file, &footer.layout)?,
                        has_deletes: deleted.is_some(),
                        is_mapped_locally: is_mapped(&file),
                    };
                    // Only deletes need row numbers, which Polars counts in 32 bits.
                    (route, if deleted.is_some() { footer.rows() } else { 0 })
                }
                _ => (Route::Direct, 0),
            };
            batches.push(Batch {
                route,
                rows,
                files: vec![(file, deleted)],
            });
        }
        let mut batches = merge(batches, 1);
        if batches.len() > ORDERED_SCANS {
            batches = merge(batches, usize::MAX);
        }

        let scan = |batch: Batch| match batch.route {
            Route::Direct => Ok(self.scan_small_files(&projection, batch.files, demand)?),
            Route::Native { origins, .. } => {
                native::scan(&self.stores, &projection, &origins, batch.files)
            }
        };
        let mut frames = batches
            .into_iter()
            .map(scan)
            .collect::<Result<Vec<_>, _>>()?;
        Ok(match frames.len() {
            0 => DataFrame::empty_with_schema(&projection.schema()).lazy(),
            1 => frames.remove(0),
            _ => concat(frames, UnionArgs::default())?,
        })
    }
}

/// Adds each batch to one of the last `reach` before it that takes the same route.
fn merge(batches: Vec<Batch>, reach: usize) -> Vec<Batch> {
    let mut merged: Vec<Batch> = Vec::new();
    for batch in batches {
        let fits =
            |it: &&mut Batch| it.route == batch.route && it.rows + batch.rows < IdxSize::MAX.into();
        match merged.iter_mut().rev().take(reach).find(fits) {
            Some(earlier) => {
                earlier.rows += batch.rows;
                earlier.files.extend(batch.files);
            }
            None => merged.push(batch),
        }
    }
    merged
}

/// How many leading files surely hold `limit` live rows.
fn files_for(limit: u64, files: &[Arc<DataFile>]) -> usize {
    let mut missing = limit;
    let is_needed = |file: &&Arc<DataFile>| {
        let is_needed = missing > 0;
        missing = missing.saturating_sub(file.fewest_live_rows());
        is_needed
    };
    files.iter().take_while(is_needed).count()
}
