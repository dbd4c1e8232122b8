//! `EXPLAIN` and `EXPLAIN ANALYZE`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use lakeql_plan::Plan;
use lakeql_sql::QueryText;
use lakeql_table::ScanReport;
use polars::df;
use polars::prelude::DataFrame;

use crate::{Error, Result, Sql};

impl Sql {
    pub(super) fn explain(&self, query: &QueryText, analyze: bool) -> Result<DataFrame> {
        let started = Instant::now();
        self.with_plan(
            query,
            || true,
            |planned| {
                // The run comes first, since join keys rule out further files.
                let figures = analyze
                    .then(|| self.measure(&planned.plan, started))
                    .transpose()?;
                let tree = planned
                    .scope
                    .restore(&planned.plan.explain().map_err(Error::from_plan)?);
                let lines: Vec<_> = tree
                    .lines()
                    .map(str::to_owned)
                    .chain(figures.into_iter().flatten())
                    .collect();
                Ok(df!("plan" => lines)?)
            },
        )
    }

    /// Runs the plan, keeping none of its rows.
    fn measure(&self, plan: &Plan, started: Instant) -> Result<[String; 4]> {
        let planning = started.elapsed().as_secs_f64();
        let rows = Arc::new(AtomicU64::new(0));
        let counted = rows.clone();
        self.stream_frame(plan.frame.clone(), move |batch| {
            counted.fetch_add(batch.height() as u64, Ordering::Relaxed);
            true
        })?;
        let running = started.elapsed().as_secs_f64() - planning;
        let rows = rows.load(Ordering::Relaxed);
        let scans = plan.scans().map_err(Error::from_plan)?;
        let total = |part: fn(&ScanReport) -> u64| -> u64 {
            scans.iter().map(|scan| part(&scan.report)).sum()
        };
        let (files, skipped_files) = (total(|it| it.files_read), total(|it| it.files_skipped));
        let (bytes, skipped_bytes) = (total(|it| it.bytes_read), total(|it| it.bytes_skipped));
        Ok([
            format!("time: {planning:.6} s to open and plan, {running:.6} s to run"),
            format!("rows: {rows} returned"),
            format!("files: {files} read, {skipped_files} skipped"),
            format!("bytes: {bytes} in files read, {skipped_bytes} in files skipped"),
        ])
    }
}
