//! The window functions that number rows or pick another row's value.

use polars::prelude::{DataFrame, Int64Chunked, IntoSeries, PolarsResult, Series};

use super::layout::{Layout, Place, Span};
use crate::scalar::Lists;
use crate::tree::{WindowCall, WindowFunction};

pub(super) fn positional(
    rows: &DataFrame,
    layout: &Layout,
    call: &WindowCall,
) -> PolarsResult<Series> {
    let number = |before: &dyn Fn(Place) -> usize| {
        Ok(Int64Chunked::from_vec(
            "".into(),
            layout
                .places()
                .map(|place| before(place) as i64 + 1)
                .collect(),
        )
        .into_series())
    };
    let (WindowFunction::Offset { ignore_nulls } | WindowFunction::Nth { ignore_nulls }) =
        call.function
    else {
        return match call.function {
            WindowFunction::Rank => {
                number(&|place| layout.peer_starts[place.peer_group] - place.partition.start)
            }
            WindowFunction::DenseRank => {
                number(&|place| place.peer_group - place.peer_groups.start)
            }
            _ => number(&|place| place.position - place.partition.start),
        };
    };
    let (mut values, steps) = (
        layout.evaluate(rows, &call.args[0])?,
        layout.evaluate(rows, &call.args[1])?,
    );
    let (height, steps) = (rows.height(), steps.i64()?);
    let present: Option<Vec<_>> = ignore_nulls.then(|| {
        values
            .is_not_null()
            .downcast_as_array()
            .values()
            .true_idx_iter()
            .collect()
    });
    // The nth row of a span from its start, or from its end if negative.
    let nth = |span: Span, nth: i64| {
        let mut ranks = present.as_ref().map_or(span.clone(), |present| {
            present.partition_point(|at| *at < span.start)
                ..present.partition_point(|at| *at < span.end)
        });
        let skipped = (nth.unsigned_abs() as usize).checked_sub(1)?;
        let rank = if nth > 0 {
            ranks.nth(skipped)
        } else {
            ranks.nth_back(skipped)
        }?;
        Some(present.as_ref().map_or(rank, |present| present[rank]))
    };
    let mut picked: Box<dyn Iterator<Item = Option<usize>>> = match call.function {
        WindowFunction::Nth { .. } => Box::new(
            layout
                .frames(rows, &call.frame, &call.order)?
                .into_iter()
                .zip(steps.iter())
                .map(|(frame, position)| nth(frame, position?)),
        ),
        _ => {
            // The defaults follow the values, so that one index picks from either.
            values.append(&layout.evaluate(rows, &call.args[2])?)?;
            Box::new(layout.places().zip(steps.iter()).map(
                |(
                    Place {
                        position,
                        partition,
                        ..
                    },
                    steps,
                )| {
                    let found = match steps? {
                        0 => Some(position),
                        steps @ 1.. => nth(position + 1..partition.end, steps),
                        steps => nth(partition.start..position, steps),
                    };
                    Some(found.unwrap_or(height + position))
                },
            ))
        }
    };
    Lists::pick(&values, height, |_| picked.next().flatten())
}
