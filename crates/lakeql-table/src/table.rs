//! The contract between whatever holds rows and whoever plans queries.

use std::sync::Arc;

use polars::prelude::{DataFrame, PolarsError, SchemaRef};

use crate::{ColumnStatistics, Scan, ScanRequest, TableDetails};

/// The typed error of the crate that implements a table. Downcast it to tell causes apart.
pub type TableError = Box<dyn std::error::Error + Send + Sync>;

/// An earlier state of a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TimeTravel {
    /// A Delta version or an Iceberg snapshot id.
    Version(i64),
    /// An Iceberg branch or tag.
    Reference(String),
    /// The state at this many microseconds after the Unix epoch.
    Timestamp(i64),
}

/// One unchanging snapshot of a table.
///
/// Only [`schema`](Table::schema) and [`scan`](Table::scan) are required; the rest make plans
/// better or describe the table to users.
pub trait Table: Send + Sync {
    /// The columns, in order.
    fn schema(&self) -> SchemaRef;

    /// Starts a lazy read of the requested columns, with the types of [`Table::schema`].
    fn scan(&self, request: &ScanRequest) -> Result<Scan, TableError>;

    /// The number of live rows, if metadata alone proves it. `count(*)` is answered from this.
    fn exact_rows(&self) -> Result<Option<u64>, TableError> {
        Ok(None)
    }

    /// A hint that the table is about to be joined. It may fetch now, while the other tables do,
    /// the metadata that planning would wait for one table at a time. Failures are left for then.
    fn prepare(&self) {}

    /// A cheap guess at the number of rows, used only to order joins.
    fn estimated_rows(&self) -> Option<u64> {
        None
    }

    /// What is cheaply known of one column.
    fn column_statistics(&self, _column: &str) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    /// What `DESCRIBE` and `SHOW CREATE TABLE` show beyond names and types.
    fn details(&self) -> TableDetails {
        TableDetails::default()
    }

    /// One row for each commit, newest first, if the format keeps a history.
    fn history(&self) -> Result<Option<DataFrame>, TableError> {
        Ok(None)
    }

    /// Checks cheaply whether the source has changed, and if so opens its current snapshot.
    fn refresh(&self) -> Result<Option<Arc<dyn Table>>, TableError> {
        Ok(None)
    }

    /// After a scan of this table may have raised `error`: a better reading of the same
    /// snapshot on which the query can run again, such as a CSV file inferred whole.
    fn recover(&self, _error: &PolarsError) -> Result<Option<Arc<dyn Table>>, TableError> {
        Ok(None)
    }
}
