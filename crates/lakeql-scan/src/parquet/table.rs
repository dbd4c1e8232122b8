//! A set of Parquet files as a [`Table`].

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use lakeql_table::{ColumnStatistics, Scan, ScanRequest, Table, TableError};
use parking_lot::RwLock;
use polars::prelude::{PolarsError, Schema, SchemaRef, Series};
use polars_parquet::read::FileMetadata;
use polars_parquet::read::statistics::deserialize_all;

use super::Projection;
use crate::file_set::total_size;
use crate::pruning::range_of;
use crate::{Bounds, DataFile, FieldMapping, FileSet, Footer, ParquetReader, Value};

/// How many files' footers stand in for statistics that the file set lacks.
const SAMPLED_FILES: usize = 8;

/// Parquet files read as one table. A format adds its own details, history and freshness.
pub struct ParquetTable {
    reader: ParquetReader,
    fields: Arc<[FieldMapping]>,
    schema: SchemaRef,
    files: FileSet,
    sample: OnceLock<Vec<(Arc<Footer>, FileMetadata)>>,
    exact_rows: OnceLock<Option<u64>>,
    estimated_rows: OnceLock<Option<u64>>,
    statistics: RwLock<HashMap<String, ColumnStatistics>>,
}

impl ParquetTable {
    /// The table of these fields and files. Nothing is read yet.
    pub fn new(
        reader: ParquetReader,
        fields: impl Into<Arc<[FieldMapping]>>,
        files: FileSet,
    ) -> Self {
        let fields = fields.into();
        Self {
            schema: Arc::new(Schema::from_iter(fields.iter().map(FieldMapping::field))),
            reader,
            fields,
            files,
            sample: OnceLock::new(),
            exact_rows: OnceLock::new(),
            estimated_rows: OnceLock::new(),
            statistics: RwLock::default(),
        }
    }

    /// The table's files.
    pub fn files(&self) -> &FileSet {
        &self.files
    }

    /// Evenly spaced files from the first to the last.
    fn sampled_files(&self) -> Vec<&Arc<DataFile>> {
        let files = self.files.files();
        let count = files.len().min(SAMPLED_FILES);
        let pick = |nth: usize| &files[nth * (files.len() - 1) / (count - 1).max(1)];
        (0..count).map(pick).collect()
    }

    /// Estimates need no error: a file that cannot be read fails the scan that wants it.
    fn sample(&self) -> &[(Arc<Footer>, FileMetadata)] {
        if let Some(sample) = self.sample.get() {
            return sample;
        }
        let keep = |footer, metadata| (footer, metadata);
        let sample = self.reader.read_metadata(&self.sampled_files(), keep);
        self.sample.get_or_init(|| sample.unwrap_or_default())
    }

    fn footer_statistics(&self, field: &FieldMapping) -> ColumnStatistics {
        let mut projection = Projection::new(self.fields.clone());
        projection.add_field(field.name.clone(), field);
        let limits = |file: &DataFile, footer: &Footer, metadata: &FileMetadata| {
            let stored = projection.origins(file, &footer.layout).ok()?[0].clone()?;
            let arrow = footer.layout.arrow.get(&stored.name)?;
            let groups = &metadata.row_groups;
            let leaf = *groups
                .first()?
                .columns_idxs_under_root_iter(&stored.name)?
                .first()?;
            let found = deserialize_all(arrow, groups, leaf, &metadata.footer_buf).ok()??;
            let values = Series::try_from((arrow, vec![found.min_value, found.max_value])).ok()?;
            Some(stored.conversion.apply(values).ok()?.rechunk())
        };
        let mut bounds = Vec::new();
        for (file, (footer, metadata)) in self.sampled_files().into_iter().zip(self.sample()) {
            if let Some(values) =
                limits(file, footer, metadata).filter(|_| !footer.layout.has_int96)
            {
                bounds.extend(values.iter().map(|it| Bounds::constant(Value::of_any(&it))));
            }
        }
        let mut statistics = range_of(bounds.iter(), &field.shape.dtype());
        statistics.distinct = None;
        statistics
    }
}

impl Table for ParquetTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan, TableError> {
        let filter = request
            .filter
            .as_ref()
            .filter(|_| self.reader.options().pruning);
        Ok(self
            .reader
            .scan(&self.fields, self.files.select(filter), request)?)
    }

    fn exact_rows(&self) -> Result<Option<u64>, TableError> {
        if let Some(rows) = self.exact_rows.get() {
            return Ok(*rows);
        }
        let rows = self.reader.count(&self.files.select(None))?;
        Ok(*self.exact_rows.get_or_init(|| rows))
    }

    fn prepare(&self) {
        self.reader.prepare(self.files.files());
        let is_unknown = |file: &Arc<DataFile>| file.rows.is_none() && !file.location.is_local();
        if self.files.files().first().is_some_and(is_unknown) {
            self.sample();
        }
    }

    fn estimated_rows(&self) -> Option<u64> {
        if let Some(rows) = self.estimated_rows.get() {
            return *rows;
        }
        let files = self.files.files();
        if !files.is_empty() && files.iter().all(|file| file.stored_rows().is_none()) {
            self.sample();
        }
        let (mut rows, mut bytes) = (0.0, 0.0);
        for file in files {
            if let Some(counted) = file.live_rows().or(file.stored_rows()) {
                rows += counted as f64;
                bytes += file.size as f64;
            }
        }
        let scale = total_size(files) as f64 / f64::max(bytes, 1.0);
        let estimate = (bytes > 0.0 || files.is_empty()).then(|| (rows * scale).round() as u64);
        *self.estimated_rows.get_or_init(|| estimate)
    }

    fn column_statistics(&self, column: &str) -> ColumnStatistics {
        if let Some(known) = self.statistics.read().get(column) {
            return known.clone();
        }
        let Some(field) = self.fields.iter().find(|field| field.name == column) else {
            return ColumnStatistics::default();
        };
        let dtype = field.shape.dtype();
        let mut statistics = self.files.column_statistics(column, &dtype);
        let is_ranged = dtype.is_primitive_numeric() || dtype.is_temporal() || dtype.is_decimal();
        if statistics.min.is_none() && is_ranged {
            statistics = self.footer_statistics(field);
        }
        self.statistics
            .write()
            .insert(column.into(), statistics.clone());
        statistics
    }

    fn recover(&self, error: &PolarsError) -> Result<Option<Arc<dyn Table>>, TableError> {
        self.reader.blame(error)?;
        Ok(None)
    }
}
