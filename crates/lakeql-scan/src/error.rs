//! What can go wrong between a file set and its rows.

use lakeql_source::{Location, SourceError};
use polars::prelude::PolarsError;

/// A failure to read a file set.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ScanError {
    /// A file could not be fetched.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// A file is not Parquet, is cut short, or cannot be decoded.
    #[error("cannot read {file} as Parquet: {reason}")]
    Parquet {
        /// The file.
        file: Location,
        /// What is wrong with it.
        reason: String,
    },
    /// A file's column cannot be read as the table's.
    #[error("cannot read column `{column}` of {file}: {reason}")]
    Column {
        /// The file.
        file: Location,
        /// The table's name for the column.
        column: String,
        /// How the two differ.
        reason: String,
    },
    /// The rows to delete cannot be worked out.
    #[error("cannot read the deleted rows in {place}: {reason}")]
    Deletes {
        /// The delete file, or the log entry that holds the deletes.
        place: String,
        /// What is wrong with them.
        reason: String,
    },
    /// A request names a column that the table lacks.
    #[error("the table has no column `{column}`")]
    UnknownColumn {
        /// The name asked for.
        column: String,
    },
    /// Polars refused the plan.
    #[error(transparent)]
    Polars(#[from] PolarsError),
}

impl ScanError {
    pub(crate) fn parquet(file: &Location, reason: impl ToString) -> Self {
        Self::Parquet {
            file: file.clone(),
            reason: reason.to_string(),
        }
    }

    pub(crate) fn deletes(place: impl ToString, reason: impl ToString) -> Self {
        Self::Deletes {
            place: place.to_string(),
            reason: reason.to_string(),
        }
    }
}

impl From<ScanError> for PolarsError {
    fn from(error: ScanError) -> Self {
        match error {
            ScanError::Polars(error) => error,
            other => Self::ComputeError(other.to_string().into()),
        }
    }
}
