//! One value from each list. Aggregates that need all of a group's values at once end here too.

use std::collections::HashMap;

use polars::prelude::{self as pl, DataType, IntoSeries, PolarsResult, Series};

use super::Param::{List, Text};
use super::list::item_type;
use super::{Call, Entry};
use crate::error::Result;
use crate::scalar::arithmetic::Arithmetic;
use crate::scalar::lists::with_keys;
use crate::scalar::types::{self, TIMESTAMP, list_of};
use crate::scalar::{Function, Lists, cast, failure, logic, logical};
use crate::tree::Expr;

pub(super) const FUNCTIONS: &[Entry] = &[
    (
        "list_aggregate list_aggr array_aggregate array_aggr aggregate",
        2..=3,
        |call| {
            let mut args = call.args.clone();
            args.remove(1);
            super::call(
                &format!("list_{}", call.constant_text(1)?.to_ascii_lowercase()),
                args,
            )
        },
    ),
    ("list_min", 1..=1, |call| {
        Ok(choose(call.name.to_owned(), call.arg(0, List)?, |items| {
            items.iter().min().map(|item| item.1)
        }))
    }),
    ("list_max", 1..=1, |call| {
        Ok(choose(call.name.to_owned(), call.arg(0, List)?, |items| {
            items.iter().max().map(|item| item.1)
        }))
    }),
    ("list_mode", 1..=1, |call| {
        Ok(choose(
            call.name.to_owned(),
            call.arg(0, List)?,
            most_frequent,
        ))
    }),
    ("list_median", 1..=1, |call| {
        let list = call.arg(0, List)?;
        let item = item_type(list.data_type());
        quantile(
            list,
            0.5,
            types::is_number(&item) || item.is_temporal(),
            false,
        )
    }),
    ("list_count", 1..=1, |call| {
        Ok(call
            .function(DataType::Int64)
            .unary(call.arg(0, List)?, |list| {
                list.list().drop_nulls().list().len().cast(DataType::Int64)
            }))
    }),
    ("list_sum", 1..=1, sum),
    ("list_avg list_mean", 1..=1, |call| {
        Arithmetic::Divide.of(sum(call)?, super::call("list_count", call.args.clone())?)
    }),
    ("array_to_string list_string_agg", 1..=2, |call| {
        let texts = cast(call.arg(0, List)?, &list_of(DataType::String))?;
        let separator = if call.args.len() == 2 {
            call.arg(1, Text)?
        } else {
            Expr::text(",")
        };
        let count = |function| {
            logic::compare(
                lakeql_table::Comparison::Equal,
                super::call(function, vec![texts.clone()])?,
                Expr::literal(0),
            )
        };
        // Only array_to_string makes something of an empty list.
        let only_nulls = logic::and(vec![
            count("list_count")?,
            logic::or(vec![
                logic::not(count("array_length")?),
                Expr::literal(call.name != "array_to_string"),
            ]),
        ]);
        let joined = call
            .function(DataType::String)
            .polars(vec![texts, separator], |args| {
                args[0].clone().list().join(args[1].clone(), true)
            });
        Ok(logic::only_if(logic::not(only_nulls), joined))
    }),
];

/// The ordering key and index of each item of one list that is not NULL.
type Keyed<'a> = [(&'a [u8], usize)];

fn choose(
    name: String,
    list: Expr,
    pick: impl Fn(&mut Keyed<'_>) -> Option<usize> + Send + Sync + 'static,
) -> Expr {
    Function::new(name, item_type(list.data_type())).kernel(vec![list], move |args| {
        let lists = Lists::new(&args[0])?;
        with_keys(&lists.items, |keys| {
            Lists::pick(&lists.items, args[0].len(), |row| {
                pick(
                    &mut lists
                        .range(row)?
                        .filter_map(|at| Some((keys[at]?, at)))
                        .collect::<Vec<_>>(),
                )
            })
        })
    })
}

/// Of equally frequent values, the one that comes first.
fn most_frequent(items: &mut Keyed<'_>) -> Option<usize> {
    let mut counts = HashMap::<_, usize>::new();
    items
        .iter()
        .for_each(|(key, _)| *counts.entry(*key).or_default() += 1);
    items
        .iter()
        .rev()
        .max_by_key(|(key, _)| counts[key])
        .map(|(_, at)| *at)
}

/// The value at `fraction` of the sorted list: one of its items, or if `continuous` between two.
pub(crate) fn quantile(
    list: Expr,
    fraction: f64,
    continuous: bool,
    descending: bool,
) -> Result<Expr> {
    if !continuous {
        return Ok(choose(
            format!("quantile_disc[{fraction}, {descending}]"),
            list,
            move |items| {
                let count = items.len() as f64;
                let rank = (count - (count - count * fraction).floor()).max(1.0) as usize;
                (!items.is_empty()).then(|| {
                    items
                        .select_nth_unstable(if descending {
                            count as usize - rank
                        } else {
                            rank - 1
                        })
                        .1
                        .1
                })
            },
        ));
    }
    let fraction = if descending { 1.0 - fraction } else { fraction };
    let returns = match item_type(list.data_type()) {
        DataType::Date => TIMESTAMP,
        exact if exact.is_decimal() || exact.is_temporal() => exact,
        _ => DataType::Float64,
    };
    let list = cast(list, &list_of(returns.clone()))?;
    let function = Function::new(format!("quantile_cont[{fraction}]"), returns.clone());
    if returns.is_float() {
        return Ok(function.kernel(vec![list], move |args| {
            fold(
                &args[0],
                &returns,
                |items: &mut Vec<f64>| {
                    let (low, high, share) = neighbours(items, fraction, f64::total_cmp);
                    Ok(low + (high - low) * share)
                },
                Series::f64,
            )
        }));
    }
    Ok(function.kernel(vec![list], move |args| {
        let round: fn(f64) -> f64 = if returns.is_decimal() {
            f64::floor
        } else {
            f64::round
        };
        fold(
            &args[0],
            &returns,
            |items: &mut Vec<i128>| {
                let (low, high, share) = neighbours(items, fraction, i128::cmp);
                let offset = (high as f64 - low as f64) * share;
                // A decimal is cut toward zero.
                Ok(low
                    + if returns.is_decimal() && (low as f64 + offset) < 0.0 {
                        offset.ceil()
                    } else {
                        round(offset)
                    } as i128)
            },
            Series::i128,
        )
    }))
}

/// The two items around `fraction` of the sorted `items`, and how far it lies between them.
fn neighbours<T: Copy>(
    items: &mut [T],
    fraction: f64,
    order: fn(&T, &T) -> std::cmp::Ordering,
) -> (T, T, f64) {
    let position = (items.len() - 1) as f64 * fraction;
    let (_, low, above) = items.select_nth_unstable_by(position as usize, order);
    let high = above
        .iter()
        .copied()
        .min_by(order)
        .filter(|_| position.fract() > 0.0);
    (*low, high.unwrap_or(*low), position.fract())
}

fn sum(call: &Call) -> Result<Expr> {
    let list = call.arg(0, List)?;
    let returns = types::sum_type(&item_type(list.data_type()))
        .ok_or_else(|| call.mismatch(0, "a list of numbers"))?;
    let list = cast(list, &list_of(returns.clone()))?;
    Ok(Function::new("list_sum", returns.clone())
        .fallible()
        .kernel(vec![list], move |args| {
            if returns.is_float() {
                return fold(
                    &args[0],
                    &returns,
                    |items: &mut Vec<f64>| Ok(items.iter().sum()),
                    Series::f64,
                );
            }
            let add = |items: &mut Vec<i128>| {
                items
                    .iter()
                    .try_fold(0_i128, |sum, item| sum.checked_add(*item))
                    .ok_or_else(|| failure("overflow in list_sum"))
            };
            fold(&args[0], &returns, add, Series::i128)
        }))
}

/// Runs `reduce` on the physical values of each list that has any.
fn fold<T: pl::PolarsNumericType>(
    list: &Series,
    returns: &DataType,
    reduce: impl Fn(&mut Vec<T::Native>) -> PolarsResult<T::Native>,
    unpack: fn(&Series) -> PolarsResult<&pl::ChunkedArray<T>>,
) -> PolarsResult<Series> {
    let lists = Lists::new(list)?;
    let items = lists
        .items
        .to_physical_repr()
        .cast(&T::get_static_dtype())?
        .rechunk();
    let items = unpack(&items)?.downcast_as_array();
    let results = (0..list.len()).map(|row| {
        let mut values: Vec<_> = lists
            .range(row)
            .into_iter()
            .flatten()
            .filter_map(|at| polars_arrow::array::StaticArray::get(items, at))
            .collect();
        (!values.is_empty())
            .then(|| reduce(&mut values))
            .transpose()
    });
    logical(
        results
            .collect::<PolarsResult<pl::ChunkedArray<T>>>()?
            .into_series(),
        returns,
    )
}
