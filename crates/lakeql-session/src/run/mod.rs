//! The life of one statement: its thread, its snapshots, its plan, its execution and its rows.

mod batches;
mod execution;
mod planning;
mod request;
mod scope;
mod workers;

pub use batches::{BatchStream, Batches};
pub use execution::Progress;
pub(crate) use planning::Planned;
pub use request::Sql;
use scope::Scope;
pub(crate) use workers::{map_on_workers, on_worker};
