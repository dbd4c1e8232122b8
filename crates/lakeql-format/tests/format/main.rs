//! Reading and writing files, through the crate's public interface.

mod csv;
mod csv_large;
mod csv_resaved;
mod fuzz;
mod handlers;
mod json;
mod parquet;
mod partitions;
mod scratch;
mod write;
