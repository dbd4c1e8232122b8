//! SQL over a data lake, with no cluster and no set-up.
//!
//! Point an [`Engine`] at a folder, a bucket or an Iceberg catalog. It finds the CSV, Parquet,
//! JSON, Arrow, Delta and Iceberg tables there, lets SQL name each by any unique suffix of its
//! name, opens only those that a query uses, and runs on [Polars](polars).
//!
//! ```
//! use lakeql::{Engine, RegisterOptions};
//!
//! let lake = tempfile::tempdir()?;
//! std::fs::create_dir(lake.path().join("sales"))?;
//! std::fs::write(lake.path().join("sales/orders.csv"), "id,total\n1,20\n2,35\n")?;
//!
//! let engine = Engine::new();
//! let found = engine.register_lake(&lake, RegisterOptions::new().logical_prefix("prod"))?;
//! assert_eq!(found.names[0].to_string(), "prod.sales.orders");
//!
//! let rows = engine.query("SELECT id FROM orders WHERE total > 30")?;
//! assert_eq!(rows.height(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate only re-exports. Each layer is a crate that can be used alone, and a module here.

pub use lakeql_catalog::{OnError, RegisterOptions, Skipped, TypeProfile};
pub use lakeql_format::{CsvOptions, OutputFormat, ParquetOptions, ReadOptions, WriteOptions};
pub use lakeql_name::TableName;
pub use lakeql_plan::{Parameters, type_name};
pub use lakeql_session::*;
pub use lakeql_source::{Location, SourceTarget, StorageOptions, Stores};
pub use lakeql_table::{Table, write_value};
pub use polars;
pub use {
    lakeql_catalog as catalog, lakeql_format as format, lakeql_name as name, lakeql_plan as plan,
    lakeql_scan as scan, lakeql_source as source, lakeql_sql as sql, lakeql_table as table,
};

/// Runs the manual's examples as doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/delta-and-iceberg.md")]
#[doc = include_str!("../../../docs/library.md")]
#[doc = include_str!("../../../docs/discovery.md")]
#[doc = include_str!("../../../docs/stores.md")]
struct Manual;
