//! Turns a set of data files into a native Polars scan.
//!
//! Delta, Iceberg and partitioned folders all describe a snapshot as a [`FileSet`] and a list of
//! [`FieldMapping`]s. This crate rules out files by [`Filter`](lakeql_table::Filter), matches each
//! file's columns to the table's, and applies deletes. It knows no table format.
//!
//! ```
//! use lakeql_scan::{DataFile, FieldMapping, FileSet, ParquetReader, ParquetTable, ScanOptions};
//! use lakeql_source::{Location, Stores};
//! use lakeql_table::{Comparison, Filter, ScanRequest, Table};
//! use polars::prelude::{DataType, ParquetWriter, Scalar, df};
//!
//! let (folder, stores) = (tempfile::tempdir()?, Stores::default());
//! let mut files = Vec::new();
//! for year in [2023, 2024] {
//!     let path = folder.path().join(format!("{year}.parquet"));
//!     ParquetWriter::new(std::fs::File::create(&path)?).finish(&mut df!("id" => [1, 2])?)?;
//!     let mut file = DataFile::from(&stores.stat(&Location::from_path(path)?)?);
//!     file.partition = [("year".into(), Scalar::from(year))].into();
//!     files.push(file);
//! }
//! let fields = vec![
//!     FieldMapping::by_name("id", &DataType::Int64),
//!     FieldMapping::partition("year", DataType::Int32),
//! ];
//! let reader = ParquetReader::new(stores, ScanOptions::default());
//! let table = ParquetTable::new(reader, fields, FileSet::new(files));
//!
//! let in_2024 = Filter::compare("year", Comparison::Equal, 2024);
//! let scan = table.scan(&ScanRequest::columns(["id", "year"]).with_filter(in_2024))?;
//! assert_eq!(scan.report.files_skipped, 1);
//! assert_eq!(scan.frame.collect()?, df!("id" => [1i64, 2], "year" => [2024, 2024])?);
//! # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
//! ```

mod bounds;
mod bridge;
mod cache;
mod conversion;
mod deletes;
mod error;
mod fetch;
mod field_mapping;
mod file_set;
mod parquet;
mod pruning;
mod widening;

pub use bounds::{Bounds, Value};
pub use bridge::PolarsSources;
pub use cache::{CacheReservation, CacheStatement, ColumnCache};
pub use deletes::{DeletionVector, EqualityDeleteFile, PositionDeleteFile, PositionDeletes};
pub use error::ScanError;
pub use fetch::read_each;
pub use field_mapping::{FieldMapping, Shape};
pub use file_set::{DataFile, FileSet, PartitionValues, Selection, combined_statistics};
pub use parquet::{Footer, ParquetReader, ParquetTable, ScanOptions};
pub use pruning::{PruningIndex, Statistics};
pub use widening::widen;
