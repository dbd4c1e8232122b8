//! Delta tables. `deltalake` replays the log; its files, statistics and schema become a file set.

mod engine;
mod failure;
mod files;
mod history;
mod log;
mod schema_map;
mod statistics;
mod table;

pub(crate) use table::DeltaTable;
