//! The Parquet handler: finds the files' common schema, and leaves the rows to the file-set scan.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lakeql_scan::{DataFile, FieldMapping, FileSet, Footer, ParquetReader, ParquetTable};
use lakeql_table::{ColumnStatistics, Scan, ScanRequest, Table, TableError};
use polars::prelude::{DataType, PlSmallStr, PolarsError, Schema, SchemaRef, TimeUnit};

use crate::columns::merge_schemas;
use crate::handler::leading_files;
use crate::options::parse_bool;
use crate::values::types_text;
use crate::{FormatError, FormatHandler, ReadOptions, ReadRequest};

/// How to read Parquet files. What is left open has its default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParquetOptions {
    /// Whether `key=value` folders give columns, as they do by default.
    pub hive_partitioning: Option<bool>,
    /// The types of partition columns that are not to be inferred.
    pub hive_types: Vec<(PlSmallStr, DataType)>,
    /// Takes the schema of a large partitioned table from every file, and not from a sample.
    pub merge_schemas: bool,
    /// Reads binary columns as text, for writers that did not mark their strings.
    pub binary_as_string: bool,
    /// The unit of INT96 timestamps. The default, microseconds, reaches the year 9999.
    pub int96_unit: Option<TimeUnit>,
}

impl From<ParquetOptions> for ReadOptions {
    fn from(typed: ParquetOptions) -> Self {
        let mut options = Self::new();
        options.set_some("hive_partitioning", typed.hive_partitioning);
        options.set_some("hive_types", types_text(&typed.hive_types));
        options.set_some("merge_schemas", typed.merge_schemas.then_some(true));
        options.set_some("binary_as_string", typed.binary_as_string.then_some(true));
        options.set_some("int96_unit", typed.int96_unit.map(|it| it.to_ascii()));
        options
    }
}

pub(crate) struct ParquetHandler;

impl FormatHandler for ParquetHandler {
    fn key(&self) -> &str {
        "parquet"
    }

    fn extensions(&self) -> &[&str] {
        &["parquet", "pq", "parq"]
    }

    fn recognizes(&self, head: &[u8]) -> bool {
        head.starts_with(b"PAR1")
    }

    fn open(&self, mut request: ReadRequest) -> Result<Arc<dyn Table>, FormatError> {
        let unit = |text: &str| match text {
            "ms" => Ok(TimeUnit::Milliseconds),
            "us" => Ok(TimeUnit::Microseconds),
            "ns" => Ok(TimeUnit::Nanoseconds),
            _ => Err("it must be ms, us or ns".into()),
        };
        let options = &mut request.options;
        if let Some(unit) = options.take(&["int96_unit"], unit)? {
            request.scan.int96_unit = unit;
        }
        let as_text = options.take(&["binary_as_string"], parse_bool)?;
        options.refuse_rest("parquet", &["binary_as_string", "int96_unit"])?;
        let reader = ParquetReader::new(request.stores.clone(), request.scan.clone());
        ParquetFiles::open(request, reader, as_text.unwrap_or(false))
    }
}

struct ParquetFiles {
    request: ReadRequest,
    reader: ParquetReader,
    binary_as_string: bool,
    rows: ParquetTable,
    /// The columns that the surveyed files store, if some files were not surveyed.
    sampled: Option<Schema>,
    outgrown: AtomicBool,
}

impl ParquetFiles {
    fn open(
        request: ReadRequest,
        reader: ParquetReader,
        binary_as_string: bool,
    ) -> Result<Arc<dyn Table>, FormatError> {
        let positions = request.surveyed();
        let files: Vec<_> = positions
            .iter()
            .map(|&at| request.files[at].clone())
            .collect();
        let footers = match reader.footers(&files) {
            Ok(footers) => positions.into_iter().zip(footers).collect(),
            // One at a time, to learn which of them can be read.
            Err(_) => request.survey_each(&positions, |at| {
                Ok(reader.footers(&request.files[at..=at])?.remove(0))
            })?,
        };
        let footers: Vec<(usize, Arc<Footer>)> = footers;
        let schemas = footers.iter();
        let schemas = schemas.map(|(at, it)| (&request.units[*at].location, &**it.schema()));
        let stored = merge_schemas(schemas, request.must_overlap)?;
        let field = |(name, dtype): (&PlSmallStr, &DataType)| {
            if request.path_columns.contains(name) {
                return FieldMapping::partition(name.clone(), dtype.clone());
            }
            let dtype = dtype.clone().map_leaves(&mut |leaf| match leaf {
                DataType::Binary if binary_as_string => DataType::String,
                DataType::Categorical(..) | DataType::Enum(..) => DataType::String,
                other => other,
            });
            FieldMapping::by_name(name.clone(), &dtype)
        };
        let fields: Vec<_> = request.table_schema(&stored)?.iter().map(field).collect();
        Ok(Arc::new(Self {
            rows: ParquetTable::new(reader.clone(), fields, FileSet::new(request.files.clone())),
            sampled: (footers.len() < request.files.len()).then_some(stored),
            outgrown: AtomicBool::new(false),
            request,
            reader,
            binary_as_string,
        }))
    }

    fn check_fit(&self, stored: &Schema, files: &[Arc<DataFile>]) -> Result<(), FormatError> {
        let mut fitting: Option<SchemaRef> = None;
        for (file, footer) in files.iter().zip(self.reader.footers(files)?) {
            let schema = footer.schema();
            if fitting
                .replace(schema.clone())
                .is_some_and(|it| Arc::ptr_eq(&it, schema))
            {
                continue;
            }
            let both = [(&file.location, stored), (&file.location, &**schema)];
            if !merge_schemas(both, self.request.must_overlap).is_ok_and(|it| it == *stored) {
                self.outgrown.store(true, Ordering::Relaxed);
                let file = file.location.clone();
                return Err(FormatError::Outgrown { file });
            }
        }
        Ok(())
    }
}

impl Table for ParquetFiles {
    fn schema(&self) -> SchemaRef {
        self.rows.schema()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan, TableError> {
        if let Some(stored) = &self.sampled {
            let filter = request
                .filter
                .as_ref()
                .filter(|_| self.request.scan.pruning);
            let files = self.rows.files().select(filter).files;
            let count =
                |files: &[_]| Ok(self.reader.footers(files)?.iter().map(|it| it.rows()).sum());
            self.check_fit(
                stored,
                &files[..leading_files(&files, request.limit, count)?],
            )?;
        }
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

    fn recover(&self, error: &PolarsError) -> Result<Option<Arc<dyn Table>>, TableError> {
        self.rows.recover(error)?;
        let may_help = self.outgrown.load(Ordering::Relaxed)
            || matches!(error, PolarsError::ColumnNotFound(_));
        if !may_help || self.sampled.is_none() || self.request.merge_schemas {
            return Ok(None);
        }
        let mut request = self.request.clone();
        request.merge_schemas = true;
        Ok(Some(Self::open(
            request,
            self.reader.clone(),
            self.binary_as_string,
        )?))
    }
}
