//! What can go wrong in finding the tables of a folder.

use lakeql_name::{MAX_PARTS, NameError};
use lakeql_source::{Location, SourceError};

use crate::MAX_TABLES;

/// A failure to find or name tables.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DiscoveryError {
    /// A root or a folder could not be listed.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// A prefix or a pattern is malformed.
    #[error(transparent)]
    Name(#[from] NameError),
    /// A table lies too deep for a name.
    #[error(
        "the table at {path} would be named {name}, but a name has at most {MAX_PARTS} parts; \
         use {root} as the root, or leave it out with --exclude '{exclude}'"
    )]
    TooDeep {
        /// Where the table is.
        path: String,
        /// The name that it would have.
        name: String,
        /// A root under which its name would fit.
        root: String,
        /// A pattern that excludes it.
        exclude: String,
    },
    /// Two tables would have the same name.
    #[error("{first} and {second} would both be named {name}; rename one")]
    SameName {
        /// The name.
        name: String,
        /// Where the one is.
        first: String,
        /// Where the other is.
        second: String,
    },
    /// The root holds no table.
    #[error("{root} holds no Delta or Iceberg table and no {formats} file")]
    NoTables {
        /// The root.
        root: Location,
        /// The formats that were looked for.
        formats: String,
    },
    /// The root holds more than [`MAX_TABLES`].
    #[error(
        "one registration holds at most {MAX_TABLES} tables; choose a deeper root or exclude some"
    )]
    TooManyTables,
    /// A glob was given as a root, with no name for its table.
    #[error("{glob} is a glob, so its table needs a name; use --table 'NAME={glob}'")]
    UnnamedGlob {
        /// The glob.
        glob: String,
    },
    /// A folder that was to be read as plain files holds a table of a table format.
    #[error("{folder} cannot be read as one table, as {table} below it is a table of its own")]
    HoldsTable {
        /// The folder.
        folder: Location,
        /// The table below it.
        table: String,
    },
    /// The table is of a format that lakeql does not read.
    #[error("{location} holds {what}, which lakeql does not read")]
    Unsupported {
        /// The table's folder, or one of its files.
        location: Location,
        /// The format.
        what: String,
    },
    /// A folder that was one table of files has changed into something else.
    #[error("{folder} no longer holds just the shards of one table; run FLUSH TABLES")]
    NoLongerOneTable {
        /// The folder.
        folder: Location,
    },
    /// Time travel was asked of plain files.
    #[error("{location} is plain files, which keep no earlier versions")]
    NoHistory {
        /// Where the files are.
        location: String,
    },
}
