//! Runs SQL statements over registered tables.
//!
//! An [`Engine`] keeps the names of tables, opens each on first use, hands queries to the planner
//! and answers the other statements itself.
//!
//! ```
//! use lakeql_session::Engine;
//! use polars::df;
//!
//! let engine = Engine::new();
//! engine.register_table("sales.orders", df!("id" => [1, 2, 3])?)?;
//! engine.query("CREATE VIEW late AS SELECT id FROM orders WHERE id > 1")?;
//! assert_eq!(engine.query("FROM late ORDER BY id")?, df!("id" => [2, 3])?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod engine;
mod error;
mod options;
mod polars_dialect;
mod run;
mod statements;
mod tables;

pub use engine::Engine;
pub use error::{Error, ErrorKind, Result};
pub use options::{EngineOptions, Freshness};
pub use run::{BatchStream, Batches, Progress, Sql};
pub use statements::ResultKind;
pub use tables::{IntoTable, Registration, TableInfo};
pub use tokio_util::sync::CancellationToken;
