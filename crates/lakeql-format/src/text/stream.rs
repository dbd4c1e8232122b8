//! A streaming Polars source made of numbered tasks.
//!
//! Polars takes no custom streaming source, but it streams a map over a frame. So the source is
//! a frame of row numbers with one morsel's worth for each task, and the map runs the tasks whose
//! first rows a morsel holds. Order, parallelism, back-pressure and early stops are Polars'.

use std::sync::Arc;

use polars::prelude::{
    Column, DataFrame, IdxSize, IntoLazy, LazyFrame, OptFlags, PolarsResult, Scalar, Schema,
    SchemaRef,
};
use rayon::prelude::*;

/// Polars' default. With another size, a morsel only holds more or fewer tasks.
const MORSEL_ROWS: usize = 100_000;

pub(super) fn stream(
    label: &'static str,
    schema: SchemaRef,
    tasks: usize,
    run: impl Fn(usize) -> PolarsResult<Vec<DataFrame>> + Send + Sync + 'static,
) -> PolarsResult<LazyFrame> {
    let spacing = if tasks < 2 {
        1
    } else {
        MORSEL_ROWS.min(IdxSize::MAX as usize / 2 / tasks)
    };
    let filler = Column::new_scalar("filler".into(), Scalar::from(true), tasks * spacing);
    let numbers = DataFrame::new(tasks * spacing, vec![filler])?
        .lazy()
        .with_row_index("row", None);
    let output = schema.clone();
    let run_morsel = move |morsel: DataFrame| {
        let rows = morsel.column("row")?.idx()?;
        let first = if rows.is_empty() {
            0
        } else {
            rows.get(0).unwrap_or(0) as usize
        };
        let due = first.div_ceil(spacing)..(first + rows.len()).div_ceil(spacing);
        // The in-memory engine hands over all of the rows at once.
        let frames: PolarsResult<Vec<_>> = match due.len() > 2 {
            true => due.into_par_iter().map(&run).collect(),
            false => due.map(&run).collect(),
        };
        let mut frames = frames?.into_iter().flatten();
        let Some(mut joined) = frames.next() else {
            return Ok(DataFrame::empty_with_schema(&schema));
        };
        for frame in frames {
            joined.vstack_mut_owned(frame)?;
        }
        if joined.height() < joined.max_n_chunks() * 1000 {
            joined.rechunk_mut();
        }
        Ok(joined)
    };
    let output = Arc::new(move |_: &Schema| Ok(output.clone()));
    Ok(numbers.map(run_morsel, OptFlags::STREAMING, Some(output), Some(label)))
}
