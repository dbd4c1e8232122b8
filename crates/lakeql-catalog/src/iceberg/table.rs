//! One snapshot of an Iceberg table.

use std::collections::HashMap;
use std::sync::Arc;

use lakeql_scan::{FieldMapping, FileSet, ParquetReader, combined_statistics};
use lakeql_table::{
    ColumnStatistics, Scan, ScanRequest, Table, TableDetails, TableError, TimeTravel,
};
use parking_lot::RwLock;
use polars::prelude::{DataFrame, PolarsError, Schema, SchemaRef};

use super::files::{Layout, SnapshotFiles};
use super::metadata::Metadata;
use super::paths::Paths;
use super::schema_map::SchemaMap;
use super::{Loaded, Origin, Revision, partitions};
use crate::lakehouse::history;
use crate::{LakehouseError, OpenContext};

/// How many manifests stand in for all when a column's range is estimated.
const SAMPLED_MANIFESTS: usize = 16;

pub(crate) struct IcebergTable {
    origin: Arc<dyn Origin>,
    context: OpenContext,
    revision: Revision,
    at: Option<TimeTravel>,
    layout: Arc<Layout>,
    files: SnapshotFiles,
    fields: Arc<[FieldMapping]>,
    schema: SchemaRef,
    reader: ParquetReader,
    statistics: RwLock<HashMap<String, ColumnStatistics>>,
}

impl IcebergTable {
    pub fn open(
        origin: Arc<dyn Origin>,
        at: Option<&TimeTravel>,
        context: &OpenContext,
    ) -> Result<Self, LakehouseError> {
        let loaded = origin.load(None)?;
        let loaded =
            loaded.ok_or_else(|| LakehouseError::metadata("a table", "it has no metadata"))?;
        Self::new(origin, loaded, at, context, None)
    }

    fn new(
        origin: Arc<dyn Origin>,
        loaded: Loaded,
        at: Option<&TimeTravel>,
        context: &OpenContext,
        earlier: Option<&SnapshotFiles>,
    ) -> Result<Self, LakehouseError> {
        let metadata = Metadata::parse(&loaded.file, &loaded.content)?;
        let paths = Paths::new(&loaded.file, &metadata, &context.allowed)?;
        let schema_map = SchemaMap::new(metadata.property("schema.name-mapping.default"));
        let schema_map = schema_map.map_err(|error| {
            LakehouseError::metadata(format!("the name mapping in {}", loaded.file), error)
        })?;
        let columns = metadata.choose(&paths.root, at)?.1.fields.iter();
        let columns = columns.map(|field| schema_map.column(field, context.types));
        let layout = Arc::new(Layout {
            columns: columns.collect::<Result<_, _>>()?,
            stores: loaded.stores.clone(),
            metadata,
            paths,
            schema_map,
        });
        let fields: Arc<[_]> = layout.columns.iter().map(|it| it.mapping.clone()).collect();
        let schema = Schema::from_iter_check_duplicates(fields.iter().map(FieldMapping::field));
        let (snapshot, _) = layout.metadata.choose(&layout.paths.root, at)?;
        Ok(Self {
            schema: Arc::new(
                schema.map_err(|error| LakehouseError::metadata(&loaded.file, error))?,
            ),
            files: SnapshotFiles::new(&layout, snapshot, earlier)?,
            reader: ParquetReader::new(loaded.stores, context.reader.scan.clone()),
            context: context.clone(),
            revision: loaded.revision,
            at: at.cloned(),
            statistics: RwLock::default(),
            origin,
            layout,
            fields,
        })
    }
}

impl Table for IcebergTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan, TableError> {
        let filter = request
            .filter
            .as_ref()
            .filter(|_| self.reader.options().pruning);
        let selection = self.files.select(filter, request.limit)?;
        Ok(self.reader.scan(&self.fields, selection, request)?)
    }

    fn exact_rows(&self) -> Result<Option<u64>, TableError> {
        if let Some(rows) = self
            .files
            .stored_rows()
            .filter(|_| !self.files.has_deletes())
        {
            return Ok(Some(rows));
        }
        Ok(self.reader.count(&self.files.select(None, None)?)?)
    }

    fn prepare(&self) {
        if !self.layout.paths.root.is_local()
            && let Ok(sample) = self.files.sample(SAMPLED_MANIFESTS)
        {
            let files = sample
                .iter()
                .flat_map(|it| it.files())
                .take(SAMPLED_MANIFESTS);
            self.reader.prepare(&Vec::from_iter(files.cloned()));
        }
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.files.stored_rows().or_else(|| {
            let files = self.files.select(None, None).ok()?.files;
            files
                .iter()
                .try_fold(0u64, |sum, file| sum.checked_add(file.rows?))
        })
    }

    fn column_statistics(&self, name: &str) -> ColumnStatistics {
        if let Some(known) = self.statistics.read().get(name) {
            return known.clone();
        }
        let Some((at, _, dtype)) = self.schema.get_full(name) else {
            return ColumnStatistics::default();
        };
        // Estimates need no error: a manifest that cannot be read fails the scan that wants it.
        let sample: Vec<&FileSet> = self.files.sample(SAMPLED_MANIFESTS).unwrap_or_default();
        let mut statistics = combined_statistics(&sample, name, dtype);
        if let Some(distinct) = self
            .layout
            .metadata
            .distinct_values(self.layout.columns[at].id)
        {
            statistics.distinct = Some(distinct);
        }
        self.statistics
            .write()
            .insert(name.into(), statistics.clone());
        statistics
    }

    fn recover(&self, error: &PolarsError) -> Result<Option<Arc<dyn Table>>, TableError> {
        self.reader.blame(error)?;
        Ok(None)
    }

    fn details(&self) -> TableDetails {
        let Layout {
            metadata,
            columns,
            paths,
            ..
        } = &*self.layout;
        TableDetails {
            format: Some("iceberg".into()),
            location: Some(paths.root.to_string()),
            comment: metadata.property("comment").map(Into::into),
            columns: columns.iter().map(|it| it.details.clone()).collect(),
            partitioning: partitions::describe(metadata, columns),
            options: Vec::new(),
        }
    }

    fn history(&self) -> Result<Option<DataFrame>, TableError> {
        Ok(Some(history::frame(&self.layout.metadata.commits())?))
    }

    fn refresh(&self) -> Result<Option<Arc<dyn Table>>, TableError> {
        // A branch or a tag can move, a time can be overtaken, and credentials expire.
        let Some(loaded) = self.origin.load(Some(&self.revision))? else {
            return Ok(None);
        };
        let (origin, at) = (self.origin.clone(), self.at.as_ref());
        let table = Self::new(origin, loaded, at, &self.context, Some(&self.files))?;
        Ok(Some(Arc::new(table)))
    }
}
