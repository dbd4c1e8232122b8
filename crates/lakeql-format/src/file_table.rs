//! What every table of files has beside its rows: a place, path columns and freshness.

use std::sync::Arc;

use lakeql_source::{Location, ParseUnit, SourceError};
use lakeql_table::{ColumnStatistics, Scan, ScanRequest, Table, TableDetails, TableError};
use polars::prelude::{PolarsError, SchemaRef};

use crate::options::parse_bool;
use crate::partitions::PathColumns;
use crate::{FileReader, FolderFiles, FormatError, FormatHandler, ReadOptions, ReadRequest};

/// All that is needed to open the table again.
pub(crate) struct Origin {
    pub reader: FileReader,
    pub handler: Arc<dyn FormatHandler>,
    pub options: ReadOptions,
    pub location: String,
    /// The folders below which `key=value` names a partition.
    pub bases: Vec<Location>,
    /// Whether a walk joined the files, rather than the user.
    pub is_discovered: bool,
    pub list: FolderFiles,
}

#[derive(Clone)]
pub(crate) struct FileTable {
    origin: Arc<Origin>,
    units: Arc<[ParseUnit]>,
    partitioning: Vec<String>,
    rows: Arc<dyn Table>,
}

impl FileTable {
    pub fn open(
        origin: Arc<Origin>,
        units: Arc<[ParseUnit]>,
    ) -> Result<Arc<dyn Table>, FormatError> {
        let mut options = origin.options.clone();
        let paths = PathColumns::new(&units, &origin.bases, &mut options)?;
        let merge_schemas = options.take(&["merge_schemas", "union_by_name"], parse_bool)?;
        let rows = origin.handler.open(ReadRequest {
            units: units.clone(),
            files: paths.files,
            path_columns: paths.schema,
            options,
            stores: origin.reader.stores.clone(),
            scan: origin.reader.scan.clone(),
            merge_schemas: merge_schemas.unwrap_or(false),
            must_overlap: origin.is_discovered,
            partition_count: paths.partitioning.len(),
        })?;
        Ok(Arc::new(Self {
            origin,
            units,
            partitioning: paths.partitioning,
            rows,
        }))
    }
}

impl Table for FileTable {
    fn schema(&self) -> SchemaRef {
        self.rows.schema()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan, TableError> {
        self.rows.scan(request)
    }

    fn exact_rows(&self) -> Result<Option<u64>, TableError> {
        self.rows.exact_rows()
    }

    fn prepare(&self) {
        self.rows.prepare();
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.rows.estimated_rows()
    }

    fn column_statistics(&self, column: &str) -> ColumnStatistics {
        self.rows.column_statistics(column)
    }

    fn details(&self) -> TableDetails {
        let mut details = self.rows.details();
        for (key, value) in self.origin.options.iter() {
            if details.options.iter().all(|(shown, _)| shown != key) {
                details.options.push((key.to_owned(), value.to_owned()));
            }
        }
        TableDetails {
            format: Some(self.origin.handler.key().to_owned()),
            location: Some(self.origin.location.clone()),
            partitioning: self.partitioning.clone(),
            ..details
        }
    }

    fn refresh(&self) -> Result<Option<Arc<dyn Table>>, TableError> {
        let units = (self.origin.list)()?;
        if units.is_empty() {
            let target = self.origin.location.clone();
            return Err(SourceError::NoUnits { target }.into());
        }
        if *units == *self.units {
            return Ok(None);
        }
        Ok(Some(Self::open(self.origin.clone(), units.into())?))
    }

    fn recover(&self, error: &PolarsError) -> Result<Option<Arc<dyn Table>>, TableError> {
        let better = self.rows.recover(error)?;
        Ok(better.map(|rows| {
            Arc::new(Self {
                rows,
                ..self.clone()
            }) as _
        }))
    }
}
