//! What metadata says about a column's values.

use polars::prelude::Scalar;

/// Estimates for one column. They steer join order and never decide an answer, so they may come
/// from a sample of the table's files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnStatistics {
    /// About the smallest value, in the column's type.
    pub min: Option<Scalar>,
    /// About the largest value, in the column's type.
    pub max: Option<Scalar>,
    /// About how many different values there are.
    pub distinct: Option<u64>,
}
