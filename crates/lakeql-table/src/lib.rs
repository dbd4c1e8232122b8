//! The [`Table`] trait and the neutral [`Filter`]: all that a planner knows of where rows live.
//!
//! ```
//! use lakeql_table::{FrameTable, ScanRequest, Table};
//! use polars::df;
//!
//! let table = FrameTable::from_data(df!("id" => [1, 2, 3], "name" => ["a", "b", "c"])?);
//! assert_eq!(table.exact_rows()?, Some(3));
//!
//! let scan = table.scan(&ScanRequest::columns(["name"]))?;
//! assert_eq!(scan.frame.collect()?.shape(), (3, 1));
//! # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
//! ```

mod details;
mod filter;
mod frame_table;
mod scan;
mod statistics;
mod table;
mod value_text;

pub use details::{ColumnDetails, TableDetails};
pub use filter::{Comparison, Filter};
pub use frame_table::FrameTable;
pub use scan::{Scan, ScanReport, ScanRequest, exact_column};
pub use statistics::ColumnStatistics;
pub use table::{Table, TableError, TimeTravel};
pub use value_text::{write_interval, write_value};
