//! Plans SQL queries as Polars lazy frames.

mod error;
mod options;
mod plan;
mod relations;
mod type_name;

pub use error::{PlanError, PlanErrorKind};
pub use options::{Parameters, PlanOptions};
pub use plan::{Plan, PlannedScan, plan_query};
pub use relations::{Argument, Relation, RelationRequest, Relations};
pub use type_name::type_name;
