//! Tests of finding and opening tables, through the crate's public interface.

#[cfg(all(feature = "delta", feature = "rest", feature = "sqlite"))]
mod lakehouse;
