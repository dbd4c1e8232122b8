//! Reads Parquet files as one table.
//!
//! Small files are decoded straight from their bytes, many at once. The others go to Polars' own
//! streaming reader, in one scan for each way in which they store the requested columns.

mod blame;
mod cached;
mod decode;
mod footer;
mod layout;
mod native;
mod projection;
mod reader;
mod small_files;
mod table;

pub use footer::Footer;
pub(crate) use projection::Projection;
pub(crate) use reader::Demand;
pub use reader::{ParquetReader, ScanOptions};
pub use table::ParquetTable;
