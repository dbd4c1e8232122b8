//! What a planner asks of a table, and what it gets back.

use polars::prelude::{Expr, LazyFrame, PlSmallStr};

use crate::Filter;

/// The part of a table that a query needs.
#[derive(Clone, Debug, Default)]
pub struct ScanRequest {
    /// The columns to read. With none, only the frame's height matters.
    pub columns: Vec<PlSmallStr>,
    /// A hint: the table may leave out rows that fail it. The caller filters again.
    pub filter: Option<Filter>,
    /// A hint: the caller reads only this many leading rows. Never set beside a filter.
    pub limit: Option<u64>,
}

impl ScanRequest {
    /// A request for every row of these columns.
    pub fn columns(columns: impl IntoIterator<Item = impl Into<PlSmallStr>>) -> Self {
        Self {
            columns: columns.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Lets the table skip rows that fail `filter`.
    #[must_use]
    pub fn with_filter(mut self, filter: Filter) -> Self {
        self.filter = Some(filter);
        self
    }
}

/// A lazy read of a table.
#[derive(Clone)]
pub struct Scan {
    /// The requested columns in the requested order; any columns if none were requested.
    pub frame: LazyFrame,
    /// How much of the table the frame reads.
    pub report: ScanReport,
}

impl From<LazyFrame> for Scan {
    fn from(frame: LazyFrame) -> Self {
        Self {
            frame,
            report: ScanReport::default(),
        }
    }
}

/// The files that a scan keeps and those that it rules out, with their sizes in storage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScanReport {
    /// Files that the scan may open.
    pub files_read: u64,
    /// Files that the scan never opens.
    pub files_skipped: u64,
    /// The total size of the files kept.
    pub bytes_read: u64,
    /// The total size of the files ruled out.
    pub bytes_skipped: u64,
}

/// The column of exactly this name. Polars' `col` reads `*` and `^...$` as patterns.
pub fn exact_column(name: impl Into<PlSmallStr>) -> Expr {
    Expr::Column(name.into())
}
