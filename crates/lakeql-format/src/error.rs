//! What can go wrong in reading files as a table.

use lakeql_scan::ScanError;
use lakeql_source::{Location, SourceError};
use polars::prelude::{DataType, PolarsError};

use crate::visible;

/// A failure to read files as a table.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// The files could not be found or fetched.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// Parquet files could not be scanned.
    #[error(transparent)]
    Scan(#[from] ScanError),
    /// No handler has this key.
    #[error("there is no format `{key}`; the formats are {}", known.join(", "))]
    UnknownFormat {
        /// The key asked for.
        key: String,
        /// The keys in the registry.
        known: Vec<String>,
    },
    /// A handler with this key is already registered.
    #[error("the format `{key}` is already registered")]
    DuplicateFormat {
        /// The key.
        key: String,
    },
    /// An option is unknown or malformed.
    #[error("cannot use the option `{key}`: {reason}")]
    Option {
        /// The option.
        key: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The target lies outside the reader's confinement.
    #[error("{location} is outside the registered roots")]
    Outside {
        /// What was asked for.
        location: Location,
    },
    /// A file as a whole cannot be read.
    #[error("cannot read {file}: {reason}")]
    Unreadable {
        /// The file.
        file: Location,
        /// The cause, and what to do about it.
        reason: String,
    },
    /// A line of a text file is malformed, or holds a value that its column's type cannot.
    #[error("{file}, line {line}: {reason}")]
    Malformed {
        /// The file.
        file: Location,
        /// The line, counted from 1.
        line: u64,
        /// The cause, and the option that settles it.
        reason: String,
    },
    /// Two files give a column types that no one type holds.
    #[error("column `{column}` is {} in {} but {} in {}", types[0], files[0], types[1], files[1])]
    Conflict {
        /// The column.
        column: String,
        /// The two files.
        files: Box<[Location; 2]>,
        /// Its type in each.
        types: Box<[DataType; 2]>,
    },
    /// Files that are named as shards of one table have no column in common.
    #[error(
        "{} and {} are named as parts of one table, but share no column; rename or move one",
        files[0], files[1]
    )]
    Unrelated {
        /// The two files.
        files: Box<[Location; 2]>,
    },
    /// A file does not fit the schema that was taken from a sample of the table's files.
    /// [`Table::recover`](lakeql_table::Table::recover) gives a table that it fits.
    #[error(
        "{file} has columns or types that a sample of the table's files did not show; \
         set `merge_schemas=true`"
    )]
    Outgrown {
        /// The file.
        file: Location,
    },
    /// Polars refused the plan.
    #[error(transparent)]
    Polars(#[from] PolarsError),
}

impl FormatError {
    /// A file as a whole cannot be read.
    pub fn unreadable(file: &Location, reason: impl ToString) -> Self {
        Self::Unreadable {
            file: file.clone(),
            reason: reason.to_string(),
        }
    }

    /// An option is unknown or malformed.
    pub fn option(key: &str, reason: impl ToString) -> Self {
        Self::Option {
            key: key.to_owned(),
            reason: reason.to_string(),
        }
    }
}

impl From<FormatError> for PolarsError {
    fn from(error: FormatError) -> Self {
        match error {
            FormatError::Polars(error) => error,
            other => Self::ComputeError(other.to_string().into()),
        }
    }
}

/// A file's text as a message quotes it: short, and harmless on a terminal.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}…`", visible(&text[..end])),
        None => format!("`{}`", visible(text)),
    }
}
