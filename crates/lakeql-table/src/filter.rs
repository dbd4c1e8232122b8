//! Row conditions simple enough to be checked against partition values and statistics.

use polars::prelude::{PlSmallStr, Scalar};

/// How a column is compared with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `<>`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}

impl Comparison {
    /// The comparison that means the same with its sides exchanged.
    #[must_use]
    pub fn swapped(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            symmetric => symmetric,
        }
    }

    /// The comparison that is true where this one is false.
    #[must_use]
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }
}

/// A condition on top-level columns, with SQL's meaning.
///
/// - Every value is non-null and has exactly its column's type.
/// - A NULL passes nothing but [`Filter::IsNull`].
/// - NaN equals itself and is greater than every other number; `-0.0` equals `0.0`.
/// - Text is ordered by its UTF-8 bytes.
///
/// There is no negation, so a reader may treat any part that it cannot use as true.
#[derive(Clone, Debug, PartialEq)]
pub enum Filter {
    /// Every part holds.
    And(Vec<Filter>),
    /// Some part holds. With no parts, no row passes.
    Or(Vec<Filter>),
    /// `column <comparison> value`
    Compare {
        /// The column on the left.
        column: PlSmallStr,
        /// The operator.
        comparison: Comparison,
        /// The value on the right.
        value: Scalar,
    },
    /// `column IN (values)`
    In {
        /// The column tested.
        column: PlSmallStr,
        /// The values that pass, in any order.
        values: Vec<Scalar>,
    },
    /// `column IS NULL`
    IsNull(PlSmallStr),
    /// `column IS NOT NULL`
    IsNotNull(PlSmallStr),
}

impl Filter {
    /// `column <comparison> value`
    pub fn compare(
        column: impl Into<PlSmallStr>,
        comparison: Comparison,
        value: impl Into<Scalar>,
    ) -> Self {
        Self::Compare {
            column: column.into(),
            comparison,
            value: value.into(),
        }
    }

    /// The columns that the filter reads, sorted, each once.
    pub fn columns(&self) -> Vec<&PlSmallStr> {
        let mut columns = match self {
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::columns).collect(),
            Self::Compare { column, .. }
            | Self::In { column, .. }
            | Self::IsNull(column)
            | Self::IsNotNull(column) => vec![column],
        };
        columns.sort();
        columns.dedup();
        columns
    }
}
