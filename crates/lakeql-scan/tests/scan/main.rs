//! Tests of file sets and their scans, through the crate's public interface.

mod cache;
mod deletes;
mod mapping;

use std::fs::File;
use std::path::Path;

use lakeql_scan::{DataFile, FieldMapping, FileSet, ParquetReader, ParquetTable, ScanOptions};
use lakeql_source::{Location, Stores};
use lakeql_table::{ScanRequest, Table};
use polars::prelude::*;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Collects on the streaming engine, as lakeql's queries do.
trait Run {
    fn run(self) -> PolarsResult<DataFrame>;
}

impl Run for LazyFrame {
    fn run(self) -> PolarsResult<DataFrame> {
        Ok(self.collect_with_engine(Engine::Streaming)?.unwrap_single())
    }
}

/// Writes `frame` uncompressed, so that a long one is a large file, in row groups of 50,000.
fn write(path: &Path, mut frame: DataFrame) -> Result<DataFile> {
    ParquetWriter::new(File::create(path)?)
        .with_compression(ParquetCompression::Uncompressed)
        .with_row_group_size(Some(50_000))
        .finish(&mut frame)?;
    Ok(DataFile::from(
        &Stores::default().stat(&Location::from_path(path)?)?,
    ))
}

fn ids(values: impl IntoIterator<Item = i64>) -> DataFrame {
    df!("id" => Vec::from_iter(values)).expect("one column")
}

fn id_field() -> FieldMapping {
    FieldMapping::by_name("id", &DataType::Int64)
}

fn table(fields: &[FieldMapping], files: &[DataFile], options: &ScanOptions) -> ParquetTable {
    let reader = ParquetReader::new(Stores::default(), options.clone());
    ParquetTable::new(reader, fields, FileSet::new(files.iter().cloned()))
}

fn read(table: &ParquetTable) -> Result<DataFrame> {
    let request = ScanRequest::columns(table.schema().iter_names_cloned());
    Ok(table.scan(&request)?.frame.run()?)
}
