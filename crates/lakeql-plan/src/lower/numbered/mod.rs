//! Grouping and joining on keys that can be numbered cheaply.
//!
//! Most keys are dense integers or short codes. An array finds those several times faster than
//! Polars' hash tables do, so the plainest groupings and joins run here, a batch at a time.

mod grouping;
pub(super) mod key_numbers;
mod lookup;
mod totals;
