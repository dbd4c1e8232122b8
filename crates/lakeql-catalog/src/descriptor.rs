//! A table that has been found but not opened.

use std::fmt;
use std::sync::Arc;

use lakeql_name::TableName;
use lakeql_table::{Table, TableError, TimeTravel};

/// Opens one table on demand.
pub trait TableOpener: Send + Sync {
    /// Reads the table's metadata and returns its current snapshot, or the one at `at`.
    fn open(&self, at: Option<&TimeTravel>) -> Result<Arc<dyn Table>, TableError>;
}

/// What discovery knows of a table. Making one reads none of the table's files.
#[derive(Clone)]
pub struct TableDescriptor {
    /// The canonical name.
    pub name: TableName,
    /// The format's key, such as `delta`, `iceberg` or `csv`.
    pub format: String,
    /// Where the table is, without credentials. Equal sources are the same table.
    pub source: String,
    /// Opens the table.
    pub opener: Arc<dyn TableOpener>,
}

impl fmt::Debug for TableDescriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableDescriptor")
            .field("name", &self.name)
            .field("format", &self.format)
            .field("source", &self.source)
            .finish_non_exhaustive()
    }
}
