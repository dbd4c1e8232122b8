//! Finds the tables of folders, Delta logs and Iceberg catalogs.
//!
//! Discovery uses names alone. It yields a [`TableDescriptor`] for each table, which opens the
//! table only when it is asked to.
//!
//! ```
//! use lakeql_catalog::{OpenContext, RegisterOptions, discover_lake};
//!
//! let lake = tempfile::tempdir()?;
//! std::fs::create_dir_all(lake.path().join("sales/orders/year=2024"))?;
//! std::fs::write(lake.path().join("sales/orders/year=2024/part-0.csv"), "id\n1\n2\n")?;
//!
//! let options = RegisterOptions::new().logical_prefix("prod");
//! let found = discover_lake(lake.path().to_str().unwrap(), &options, &OpenContext::default())?;
//! assert_eq!(found.tables[0].name.to_string(), "prod.sales.orders");
//!
//! let orders = found.tables[0].opener.open(None)?;
//! assert!(orders.schema().iter_names().eq(["id", "year"]));
//! # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
//! ```

mod catalogs;
mod context;
#[cfg(feature = "delta")]
mod delta;
mod descriptor;
mod folder;
#[cfg(feature = "iceberg")]
mod iceberg;
mod lakehouse;
mod register;
mod table_formats;

pub use catalogs::IcebergCatalog;
pub use context::OpenContext;
pub use descriptor::{TableDescriptor, TableOpener};
pub use folder::{DiscoveryError, describe_table, discover_lake, open_path};
pub use lakehouse::{AllowedRoots, LakehouseError, TypeProfile};
pub use register::{Discovery, MAX_TABLES, OnError, RegisterOptions, Skipped};
