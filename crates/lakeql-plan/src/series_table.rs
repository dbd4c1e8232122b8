//! `range` and `generate_series` over integers, as a table that is made a batch at a time.

use std::sync::Arc;

use lakeql_table::{ColumnStatistics, Scan, ScanRequest, Table, TableError, exact_column};
use polars::prelude::{
    self as pl, DataFrame, DataType, IntoLazy, IntoSeries, PlSmallStr, Schema, SchemaRef,
};

use crate::scalar::kernel_expr;

pub(crate) struct SeriesTable {
    pub start: i64,
    pub step: i64,
    pub length: usize,
}

impl SeriesTable {
    pub const COLUMN: PlSmallStr = PlSmallStr::from_static("value");
}

impl Table for SeriesTable {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::from_iter([(Self::COLUMN, DataType::Int64)]))
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan, TableError> {
        let (start, step) = (self.start, self.step);
        let length = request
            .limit
            .map_or(self.length, |limit| self.length.min(limit as usize));
        // A constant column takes no memory however long it is.
        let rows = DataFrame::new(
            length,
            vec![pl::Column::new_scalar("row".into(), true.into(), length)],
        )?;
        let values = move |args: &[pl::Series]| {
            let values: pl::Int64Chunked =
                pl::arity::unary_elementwise_values(args[0].idx()?, |at| {
                    start.wrapping_add(i64::from(at).wrapping_mul(step))
                });
            Ok(values.into_series())
        };
        let value = kernel_expr(
            vec![exact_column(Self::COLUMN)],
            DataType::Int64,
            Arc::new(values),
        );
        Ok(rows
            .lazy()
            .with_row_index(Self::COLUMN, None)
            .select([value])
            .into())
    }

    fn exact_rows(&self) -> Result<Option<u64>, TableError> {
        Ok(self.estimated_rows())
    }

    fn estimated_rows(&self) -> Option<u64> {
        Some(self.length as u64)
    }

    fn column_statistics(&self, _column: &str) -> ColumnStatistics {
        let last = self
            .start
            .wrapping_add(self.step.wrapping_mul(self.length.saturating_sub(1) as i64));
        ColumnStatistics {
            min: Some(self.start.min(last).into()),
            max: Some(self.start.max(last).into()),
            distinct: self.estimated_rows(),
        }
    }
}
