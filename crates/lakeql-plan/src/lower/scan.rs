//! Reads a table, and keeps count of the files that this takes.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use lakeql_table::{ScanReport, ScanRequest, TableError, exact_column};
use polars::prelude::{DataType, LazyFrame, PolarsError, PolarsResult};

use super::{Lowering, narrow};
use crate::tree::Scan;

/// The latest report of each scan, by its number.
#[derive(Default)]
pub(crate) struct Reports(Mutex<HashMap<usize, ScanReport>>);

impl Reports {
    pub fn all(&self) -> HashMap<usize, ScanReport> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

/// Asks the table for what `scan` needs. The hints are given only with `optimize`.
pub(crate) fn read(
    scan: &Scan,
    optimize: bool,
    reports: &Reports,
) -> Result<LazyFrame, TableError> {
    let mut request = ScanRequest::columns(scan.columns.iter().map(|(_, name)| name.clone()));
    if optimize {
        request.filter.clone_from(&scan.filter);
        request.limit = scan.limit.filter(|_| scan.filter.is_none());
    }
    let read = scan.table.scan(&request)?;
    reports
        .0
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .insert(scan.number, read.report);
    Ok(read.frame)
}

impl Lowering<'_> {
    pub(super) fn scan(&mut self, scan: &Scan) -> PolarsResult<LazyFrame> {
        let frame = read(scan, self.options.optimize, self.reports).map_err(|error| {
            match error.downcast::<PolarsError>() {
                Ok(error) => *error,
                Err(error) => crate::scalar::failure(format!("cannot read {}: {error}", scan.name)),
            }
        })?;
        if scan.columns.is_empty() {
            return Ok(narrow(
                frame,
                std::iter::empty(),
                self.tree.columns.add("", DataType::Boolean),
            ));
        }
        Ok(frame.select(
            scan.columns
                .iter()
                .map(|(id, name)| exact_column(name.clone()).alias(id.physical()))
                .collect::<Vec<_>>(),
        ))
    }
}
