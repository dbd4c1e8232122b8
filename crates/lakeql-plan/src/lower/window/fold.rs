//! Aggregates over frames, without going through each frame's rows again.

use polars::prelude::{self as pl, DataFrame, DataType, IntoSeries, PolarsResult, Series};

use super::layout::{Layout, Span};
use crate::scalar::{Lists, failure, logical, ordering_keys};
use crate::tree::{Aggregate, AggregateCall};

/// The result for each of `frames`, if the aggregate can be put together from parts.
pub(super) fn fold(
    rows: &DataFrame,
    layout: &Layout,
    call: &AggregateCall,
    frames: &[Span],
    returns: &DataType,
) -> PolarsResult<Option<Series>> {
    let counts = |counts: Vec<i64>| {
        Ok(Some(
            pl::Int64Chunked::from_vec("".into(), counts).into_series(),
        ))
    };
    let Some(value) = call.args.first() else {
        return counts(frames.iter().map(|frame| frame.len() as i64).collect());
    };
    if call.distinct || !call.order.is_empty() {
        return Ok(None);
    }
    let values = layout.evaluate(rows, value)?;
    let present = match &call.filter {
        Some(filter) => layout.evaluate(rows, filter)?.bool()?.clone(),
        None if call.function.is_positional() => pl::ChunkFull::full("".into(), true, values.len()),
        None => values.is_not_null(),
    };
    let positions = || {
        present
            .iter()
            .enumerate()
            .map(|(at, present)| (present == Some(true)).then_some(at))
            .collect()
    };
    let pick = |picked: Vec<Option<usize>>| Lists::pick(&values, picked.len(), |row| picked[row]);
    Ok(Some(match call.function {
        Aggregate::Count => {
            return counts(
                combine(
                    present
                        .iter()
                        .map(|present| present.map(i64::from))
                        .collect(),
                    frames,
                    |a, b| a + b,
                )
                .into_iter()
                .map(Option::unwrap_or_default)
                .collect(),
            );
        }
        Aggregate::First => pick(combine(positions(), frames, usize::min))?,
        Aggregate::Last => pick(combine(positions(), frames, usize::max))?,
        Aggregate::Min | Aggregate::Max | Aggregate::AtExtreme { .. } => {
            let keys = ordering_keys(
                &call
                    .args
                    .get(1)
                    .map_or(Ok(values.clone()), |key| layout.evaluate(rows, key))?,
            )?;
            let least = matches!(
                call.function,
                Aggregate::Min | Aggregate::AtExtreme { greatest: false }
            );
            let keys = keys.downcast_as_array();
            pick(combine(positions(), frames, |a, b| {
                if (keys.value(a) < keys.value(b)) == least {
                    a
                } else {
                    b
                }
            }))?
        }
        Aggregate::Sum if returns.is_float() => {
            floats(combine(values.f64()?.iter().collect(), frames, |a, b| {
                a + b
            }))
        }
        Aggregate::Product => floats(combine(values.f64()?.iter().collect(), frames, |a, b| {
            a * b
        })),
        Aggregate::Sum => {
            let overflowed = std::cell::Cell::new(false);
            let add = |a: i128, b| {
                a.checked_add(b)
                    .unwrap_or_else(|| i128::from(overflowed.replace(true)))
            };
            let sums = combine(
                values
                    .to_physical_repr()
                    .cast(&DataType::Int128)?
                    .i128()?
                    .iter()
                    .collect(),
                frames,
                add,
            );
            if overflowed.get()
                || (returns.is_decimal()
                    && sums
                        .iter()
                        .flatten()
                        .any(|sum| sum.unsigned_abs() >= 10_u128.pow(38)))
            {
                return Err(failure(format!(
                    "overflow of {} in a sum",
                    crate::type_name(returns)
                )));
            }
            logical(
                sums.into_iter()
                    .collect::<pl::Int128Chunked>()
                    .into_series(),
                returns,
            )?
        }
        Aggregate::Variance { sample } | Aggregate::Covariance { sample } => {
            let others = call
                .args
                .get(1)
                .map_or(Ok(values.clone()), |other| layout.evaluate(rows, other))?;
            let leaves = values
                .f64()?
                .iter()
                .zip(others.f64()?.iter())
                .map(|(x, y)| {
                    Some(Moments {
                        count: 1.0,
                        means: [x?, y?],
                        spread: 0.0,
                    })
                })
                .collect();
            let lost = f64::from(u8::from(sample));
            floats(
                combine(leaves, frames, Moments::merge)
                    .into_iter()
                    .map(|all| {
                        all.filter(|all| all.count > lost)
                            .map(|all| all.spread / (all.count - lost))
                    })
                    .collect(),
            )
        }
        _ => return Ok(None),
    }))
}

fn floats(values: Vec<Option<f64>>) -> Series {
    values
        .into_iter()
        .collect::<pl::Float64Chunked>()
        .into_series()
}

/// Pairs of values: their number, their means, and the sum of their deviations' products.
#[derive(Clone, Copy)]
struct Moments {
    count: f64,
    means: [f64; 2],
    spread: f64,
}

impl Moments {
    fn merge(self, other: Self) -> Self {
        let count = self.count + other.count;
        let gaps = [0, 1].map(|at| other.means[at] - self.means[at]);
        let means = [0, 1].map(|at| self.means[at] + gaps[at] * other.count / count);
        Self {
            count,
            means,
            spread: self.spread
                + other.spread
                + gaps[0] * gaps[1] * self.count * other.count / count,
        }
    }
}

/// Merges the `leaves` in each frame. A frame that only grew adds to the last result, a short one
/// is gone through, and any other is read from a segment tree.
fn combine<T: Copy>(
    leaves: Vec<Option<T>>,
    frames: &[Span],
    merge: impl Fn(T, T) -> T,
) -> Vec<Option<T>> {
    const SHORT: usize = 16;
    let merge = |a: Option<T>, b: Option<T>| a.zip(b).map(|(a, b)| merge(a, b)).or(a).or(b);
    let run = |start: Option<T>, span: Span| leaves[span].iter().copied().fold(start, merge);
    let (mut tree, mut last, mut result) = (Vec::new(), 0..0, None);
    let each = frames.iter().map(|frame| {
        result = if frame.start == last.start && frame.end >= last.end {
            run(result, last.end..frame.end)
        } else if frame.len() <= SHORT || frame.start >= last.end {
            run(None, frame.clone())
        } else {
            if tree.is_empty() {
                tree = [leaves.clone(), leaves.clone()].concat();
                (1..leaves.len())
                    .rev()
                    .for_each(|at| tree[at] = merge(tree[2 * at], tree[2 * at + 1]));
            }
            let (mut low, mut high, mut all) =
                (frame.start + leaves.len(), frame.end + leaves.len(), None);
            while low < high {
                all = merge(
                    merge(all, tree[low].filter(|_| low % 2 == 1)),
                    tree[high - 1].filter(|_| high % 2 == 1),
                );
                (low, high) = (low.div_ceil(2), high / 2);
            }
            all
        };
        last = frame.clone();
        result
    });
    each.collect()
}
