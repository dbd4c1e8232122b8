//! A Polars frame as a table.

use polars::prelude::{DataFrame, IntoLazy, LazyFrame, PolarsResult, SchemaRef};

use crate::{Scan, ScanRequest, Table, TableError, exact_column};

/// A table whose rows are those of a Polars frame.
#[derive(Clone)]
pub struct FrameTable {
    frame: LazyFrame,
    schema: SchemaRef,
    rows: Option<u64>,
}

impl FrameTable {
    /// Wraps a lazy frame, which runs anew for each query. Fails if it has no valid schema.
    pub fn new(mut frame: LazyFrame) -> PolarsResult<Self> {
        Ok(Self {
            schema: frame.collect_schema()?,
            frame,
            rows: None,
        })
    }

    /// Wraps rows that are already in memory.
    pub fn from_data(data: DataFrame) -> Self {
        Self {
            schema: data.schema().clone(),
            rows: Some(data.height() as u64),
            frame: data.lazy(),
        }
    }
}

impl Table for FrameTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan, TableError> {
        if request.columns.is_empty() {
            return Ok(self.frame.clone().into());
        }
        let columns: Vec<_> = request.columns.iter().cloned().map(exact_column).collect();
        Ok(self.frame.clone().select(columns).into())
    }

    fn exact_rows(&self) -> Result<Option<u64>, TableError> {
        Ok(self.rows)
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.rows
    }
}
