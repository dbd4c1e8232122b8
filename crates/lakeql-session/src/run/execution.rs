//! Runs a lazy frame on Polars' streaming engine, in a way that can be watched and stopped.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use polars::prelude::{DataFrame, LazyFrame, PlanCallback, PolarsResult, polars_ensure};
use polars_plan::plans::{FunctionIR, IR, IRPlan};

use super::Sql;

/// How far a statement has come. Clones watch the same statement, from any thread.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<AtomicU64>);

impl Progress {
    /// The rows that scans have yielded so far. Rows that a scan itself rules out do not count.
    pub fn rows_scanned(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

impl Sql {
    /// All rows of `frame`.
    pub(crate) fn collect_frame(&self, frame: LazyFrame) -> PolarsResult<DataFrame> {
        let _span = tracing::debug_span!("execute").entered();
        let mut plan = frame.with_streaming(true).to_alp_optimized()?;
        plan.ensure_root_node_is_sink();
        self.add_checkpoints(&mut plan);
        let result =
            polars_stream::run_query(plan.lp_top, &mut plan.lp_arena, &mut plan.expr_arena);
        Ok(result?.unwrap_single())
    }

    /// Hands the rows of `frame` to `take` in order, until it returns `false`.
    pub(crate) fn stream_frame(
        &self,
        frame: LazyFrame,
        take: impl Fn(DataFrame) -> bool + Send + Sync + 'static,
    ) -> PolarsResult<()> {
        let callback = PlanCallback::new(move |rows| Ok(!take(rows)));
        self.collect_frame(frame.sink_batches(callback, true, None)?)
            .map(drop)
    }

    /// Polars cannot cancel one query, so every node that yields rows gets a step after it that
    /// fails once the statement is cancelled. Added after optimizing, the steps block no pushdown.
    fn add_checkpoints(&self, plan: &mut IRPlan) {
        let (mut seen, mut pending) = (HashSet::new(), vec![plan.lp_top]);
        while let Some(node) = pending.pop() {
            if !seen.insert(node) {
                continue;
            }
            let step = plan.lp_arena.get(node);
            step.copy_inputs(&mut pending);
            let progress = match step {
                IR::Scan { .. } | IR::DataFrameScan { .. } => Some(self.progress.clone()),
                IR::Join { .. } => None,
                _ => continue,
            };
            let cancellation = self.cancellation.clone();
            let check = move |rows: DataFrame| {
                polars_ensure!(!cancellation.is_cancelled(), ComputeError: "cancelled");
                if let Some(Progress(scanned)) = &progress {
                    scanned.fetch_add(rows.height() as u64, Ordering::Relaxed);
                }
                Ok(rows)
            };
            let moved = plan.lp_arena.take(node);
            let checkpoint = IR::MapFunction {
                input: plan.lp_arena.add(moved),
                function: FunctionIR::Opaque {
                    function: Arc::new(check),
                    schema: None,
                    predicate_pd: false,
                    projection_pd: false,
                    streamable: true,
                    fmt_str: "checkpoint".into(),
                },
            };
            plan.lp_arena.replace(node, checkpoint);
        }
    }
}
