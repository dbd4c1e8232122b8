//! Reads CSV, Parquet, JSON and Arrow files as tables, and writes results.
//!
//! A [`FileReader`] discovers a target's files and hands them to a [`FormatHandler`] from its
//! [`FormatRegistry`]. A [`ResultWriter`] streams rows to any [`OutputFormat`].
//!
//! ```
//! use lakeql_format::{FileReader, OutputFormat, ReadOptions, ResultWriter};
//! use lakeql_table::ScanRequest;
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("prices.csv");
//! std::fs::write(&path, "Price list\n\nzip;price\n02134;1.234,50\n")?;
//!
//! let table = FileReader::default().read(&path, ReadOptions::new())?;
//! let rows = table.scan(&ScanRequest::columns(["zip", "price"]))?.frame.collect()?;
//!
//! let mut json = Vec::new();
//! let mut writer = ResultWriter::new(&mut json, rows.schema(), &OutputFormat::Jsonl.into())?;
//! writer.write(&rows)?;
//! writer.finish()?;
//! assert_eq!(json, b"{\"zip\":\"02134\",\"price\":1234.5}\n");
//! # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
//! ```

mod arrow;
mod columns;
mod compression;
mod csv;
mod error;
mod file_table;
mod frames;
mod handler;
mod json;
mod options;
mod parquet;
mod partitions;
mod reader;
mod registry;
mod text;
mod values;
mod write;

pub use csv::{CsvDialect, CsvInterpretation, CsvOptions, MalformedRows};
pub use error::FormatError;
pub use handler::{FormatHandler, ReadRequest};
pub use options::ReadOptions;
pub use parquet::ParquetOptions;
pub use reader::{FileReader, FolderFiles};
pub use registry::FormatRegistry;
pub use text::{MAX_COLUMNS, MAX_RECORD_BYTES};
pub use write::{OutputFormat, ResultWriter, TableStyle, WriteError, WriteOptions, visible};
