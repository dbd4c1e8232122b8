//! `CASE`, `COALESCE`, `AND` and `OR` that run each part only on the rows that reach it.
//!
//! Polars runs every part on every row, which is faster but fails on a branch not taken.

use polars::prelude::*;

use super::{Evaluator, Lists};
use crate::tree::{Expr, Op};

/// Polars nests one level for each branch of a `CASE`; longer ones run here, in a loop.
const LONGEST_NATIVE_CASE: usize = 33;

pub(super) struct Steps {
    op: Op,
    parts: Vec<Evaluator>,
}

impl Steps {
    /// The steps for a call that Polars cannot be left to evaluate.
    pub fn needed_for(op: &Op, args: &[Expr]) -> Option<Self> {
        let conditional = matches!(op, Op::Case | Op::Coalesce | Op::And | Op::Or);
        let needed = conditional
            && (args[1..].iter().any(Expr::is_fallible)
                || (*op == Op::Case && args.len() > LONGEST_NATIVE_CASE));
        needed.then(|| Self {
            op: op.clone(),
            parts: args.iter().map(Evaluator::new).collect(),
        })
    }

    pub fn evaluate(&self, rows: &DataFrame, data_type: &DataType) -> PolarsResult<Series> {
        let on = |part: &Evaluator, open: &BooleanChunked, data_type: &DataType| {
            evaluate_where(part, rows, open, data_type)
        };
        let mut open = BooleanChunked::full(PlSmallStr::EMPTY, true, rows.height());
        if self.op == Op::Case {
            let mut result = Series::full_null(PlSmallStr::EMPTY, rows.height(), data_type);
            for branch in self.parts.chunks(2) {
                let taken = match branch {
                    [condition, _] => on(condition, &open, &DataType::Boolean)?
                        .bool()?
                        .fill_null_with_values(false)?,
                    _ => open.clone(),
                };
                if taken.any() {
                    result = on(&branch[branch.len() - 1], &taken, data_type)?
                        .zip_with(&taken, &result)?;
                    open = &open & &!&taken;
                }
            }
            return Ok(result);
        }
        let mut result = self.parts[0].evaluate(rows)?;
        for part in &self.parts[1..] {
            open = match self.op {
                Op::And => result.bool()?.fill_null_with_values(true)?,
                Op::Or => !result.bool()?.fill_null_with_values(false)?,
                _ => result.is_null(),
            };
            let next = on(part, &open, data_type)?;
            result = match self.op {
                Op::And => (result.bool()? & next.bool()?).into_series(),
                Op::Or => (result.bool()? | next.bool()?).into_series(),
                _ => next.zip_with(&open, &result)?,
            };
        }
        Ok(result)
    }
}

/// The value of `part` on the rows in `mask`, and NULL on the others.
fn evaluate_where(
    part: &Evaluator,
    rows: &DataFrame,
    mask: &BooleanChunked,
    data_type: &DataType,
) -> PolarsResult<Series> {
    let selected = mask.num_trues();
    if selected == rows.height() {
        return part.evaluate(rows);
    }
    if selected == 0 {
        return Ok(Series::full_null(
            PlSmallStr::EMPTY,
            rows.height(),
            data_type,
        ));
    }
    let columns = part
        .inputs(rows)?
        .into_columns()
        .into_iter()
        .map(|column| column.filter(mask));
    let values = part.evaluate(&DataFrame::new(
        selected,
        columns.collect::<PolarsResult<_>>()?,
    )?)?;
    let (mut flags, mut positions) = (mask.iter(), 0..);
    Lists::pick(&values, rows.height(), |_| {
        flags
            .next()
            .flatten()
            .filter(|flag| *flag)
            .and_then(|_| positions.next())
    })
}
