//! `range` and `generate_series`: evenly spaced integers or timestamps.

use polars::prelude::{self as pl, DataType, IntoSeries, PolarsResult};

use super::Param::{Integer, Interval, Moment};
use super::{Call, Entry};
use crate::error::Result;
use crate::limits::MAX_LIST_LENGTH;
use crate::scalar::rows::{broadcast, height};
use crate::scalar::types::list_of;
use crate::scalar::{calendar, failure, interval, lists, logical};
use crate::tree::Expr;

pub(super) const FUNCTIONS: &[Entry] = &[("range generate_series", 1..=3, as_list)];

/// The start, the stop, the months of the step and the rest of the step.
pub(crate) fn bounds(call: &Call) -> Result<[Expr; 4]> {
    let (zero, one) = (Expr::literal(0_i64), Expr::literal(1_i64));
    if call.args.len() == 3 && !call.data_type(2).is_integer() && !call.data_type(2).is_null() {
        let (months, micros) = interval::parts(&call.arg(2, Interval)?);
        return Ok([call.arg(0, Moment)?, call.arg(1, Moment)?, months, micros]);
    }
    let mut args = call.typed(&[Integer])?;
    if args.len() == 1 {
        args.insert(0, zero.clone());
    }
    Ok([
        args[0].clone(),
        args[1].clone(),
        zero,
        args.get(2).cloned().unwrap_or(one),
    ])
}

/// How many values lie from `start` to `stop` in steps of `step`.
pub(crate) fn length(start: i64, stop: i64, step: i64, inclusive: bool) -> u128 {
    let distance =
        (i128::from(stop) - i128::from(start)) * i128::from(step.signum()) - i128::from(!inclusive);
    if step == 0 || distance < 0 {
        0
    } else {
        distance as u128 / u128::from(step.unsigned_abs()) + 1
    }
}

fn as_list(call: &Call) -> Result<Expr> {
    let (bounds, inclusive) = (bounds(call)?, call.name == "generate_series");
    let item = bounds[0].data_type().clone();
    Ok(call
        .function(list_of(item.clone()))
        .fallible()
        .kernel(bounds.into(), move |args| {
            let rows = height(args);
            let args: Vec<_> = args
                .iter()
                .map(|arg| broadcast(&arg.to_physical_repr(), rows))
                .collect();
            let (mut items, mut lengths) = (Vec::new(), Vec::new());
            for row in 0..rows {
                let before = items.len();
                let bounds: Option<Vec<_>> =
                    args.iter().map(|arg| arg.i64().ok()?.get(row)).collect();
                if let Some(&[start, stop, months, step]) = bounds.as_deref() {
                    append(&mut items, start, stop, (months, step), inclusive)?;
                }
                lengths.push(bounds.map(|_| items.len() - before));
            }
            lists::from_lengths(
                &logical(
                    pl::Int64Chunked::from_vec("".into(), items).into_series(),
                    &item,
                )?,
                &lengths,
            )
        }))
}

fn append(
    items: &mut Vec<i64>,
    start: i64,
    stop: i64,
    (months, step): (i64, i64),
    inclusive: bool,
) -> PolarsResult<()> {
    if months == 0 {
        let length = length(start, stop, step, inclusive);
        if length > MAX_LIST_LENGTH as u128 {
            return Err(failure(format!(
                "a list would have more than {MAX_LIST_LENGTH} items"
            )));
        }
        items.extend((0..length as i64).map(|at| start.wrapping_add(at.wrapping_mul(step))));
        return Ok(());
    }
    if months.signum() * step.signum() < 0 {
        return Err(failure("the step of a series must not mix signs"));
    }
    let mut value = start;
    while (inclusive && value == stop)
        || (if months > 0 {
            value < stop
        } else {
            value > stop
        })
    {
        items.push(value);
        value = calendar::add_months(value, months)?.saturating_add(step);
    }
    Ok(())
}

/// Whether [`bounds`] describe plain integers, which need no list to be made.
pub(crate) fn as_integers(bounds: &[Expr; 4]) -> Option<(i64, i64, i64)> {
    (*bounds[0].data_type() == DataType::Int64).then(|| {
        Some((
            bounds[0].as_integer()?,
            bounds[1].as_integer()?,
            bounds[3].as_integer()?,
        ))
    })?
}
