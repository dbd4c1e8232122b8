//! Runs a recursive CTE: its step, on the rows that the last step gave, until it gives none.

use std::collections::HashSet;

use polars::prelude::{BooleanChunked, DataFrame, IntoLazy, LazyFrame, PolarsResult};
use polars_core::chunked_array::ops::row_encode::encode_rows_unordered;

use super::Lowering;
use crate::limits::MAX_RECURSION_STEPS;
use crate::scalar::failure;
use crate::tree::{ColumnId, Expr, Node};

pub(super) struct Recursion {
    pub name: String,
    pub id: usize,
    pub distinct: bool,
    pub columns: Vec<ColumnId>,
    pub sources: Vec<Vec<Expr>>,
    pub anchor: Node,
    pub step: Node,
}

impl Lowering<'_> {
    pub(super) fn recursion(&mut self, recursion: &Recursion) -> PolarsResult<LazyFrame> {
        let mut seen = HashSet::new();
        let mut all = self.new_rows(recursion, 0, &mut seen)?;
        let mut last = all.clone();
        for _ in 0..MAX_RECURSION_STEPS {
            if last.height() > 0 {
                self.last_steps.insert(recursion.id, last);
                last = self.new_rows(recursion, 1, &mut seen)?;
            }
            if last.height() == 0 {
                all.rechunk_mut();
                return Ok(all.lazy());
            }
            all.vstack_mut(&last)?;
        }
        Err(failure(format!(
            "the recursive CTE `{}` did not end within {MAX_RECURSION_STEPS} steps",
            recursion.name
        )))
    }

    /// The rows of the anchor (0) or the step (1); for `UNION`, only those not `seen` before.
    fn new_rows(
        &mut self,
        recursion: &Recursion,
        part: usize,
        seen: &mut HashSet<Vec<u8>>,
    ) -> PolarsResult<DataFrame> {
        let frame = self.branch(
            [&recursion.anchor, &recursion.step][part].clone(),
            &recursion.columns,
            recursion.sources[part].clone(),
        )?;
        let rows = self.collect(
            frame.select(
                recursion
                    .columns
                    .iter()
                    .copied()
                    .map(super::column)
                    .collect::<Vec<_>>(),
            ),
        )?;
        if !recursion.distinct {
            return Ok(rows);
        }
        let new: BooleanChunked = encode_rows_unordered(rows.columns())?
            .iter()
            .map(|row| seen.insert(row.unwrap_or_default().to_vec()))
            .collect();
        rows.filter(&new)
    }
}
