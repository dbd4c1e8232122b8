//! Plans SQL queries, with DuckDB's meaning, as Polars lazy frames.
//!
//! A query is bound to a typed relational tree, rewritten, and lowered. The caller supplies its
//! tables through [`Relations`]; this crate knows nothing of where they are stored.
//!
//! ```
//! use std::sync::Arc;
//!
//! use lakeql_plan::{PlanOptions, Relation, RelationRequest, Relations, plan_query};
//! use lakeql_table::{FrameTable, TableError};
//! use polars::df;
//! use sqlparser::{dialect::DuckDbDialect, parser::Parser};
//!
//! struct Scores;
//!
//! impl Relations for Scores {
//!     fn relation(&self, _: RelationRequest<'_>) -> Result<Option<Relation>, TableError> {
//!         let table = Arc::new(FrameTable::from_data(df!("points" => [3, 9, 4])?));
//!         Ok(Some(Relation::Table { name: "scores".into(), table }))
//!     }
//! }
//!
//! let sql = "SELECT points FROM scores WHERE points > (SELECT avg(points) FROM scores)";
//! let query = Parser::new(&DuckDbDialect).try_with_sql(sql)?.parse_query()?;
//! let plan = plan_query(&query, &Scores, &PlanOptions::default())?;
//! assert_eq!(plan.frame.collect()?, df!("points" => [9])?);
//! # Ok::<(), TableError>(())
//! ```

mod bind;
mod error;
pub mod limits;
mod lower;
mod options;
mod plan;
mod relations;
mod rewrite;
mod scalar;
mod series_table;
mod tree;
mod type_name;

pub use error::{PlanError, PlanErrorKind};
pub use options::{Collect, Parameters, PlanOptions};
pub use plan::{Plan, PlannedScan, plan_query};
pub use relations::{Argument, Relation, RelationRequest, Relations};
pub use type_name::type_name;
