//! Grouping. Each primitive becomes Polars reductions, and an expression that finishes them.

use std::sync::Arc;

use polars::prelude::{self as pl, DataType, LazyFrame};

use super::{Lowering, column, computed, sorting};
use crate::scalar::{self, failure, kernel_expr, logical};
use crate::tree::{Aggregate, AggregateCall, ColumnId, Expr};

/// Decimals of up to this many digits cannot overflow a sum over as many rows as Polars can count.
const SAFE_DIGITS: usize = 28;

/// The reductions of one grouping, each once.
#[derive(Default)]
struct Reductions(Vec<(String, pl::Expr)>);

impl Reductions {
    /// The column that will hold the reduction that `key` identifies.
    fn get(&mut self, key: String, reduction: pl::Expr) -> pl::Expr {
        if !self.0.iter().any(|(known, _)| *known == key) {
            self.0.push((key.clone(), reduction));
        }
        lakeql_table::exact_column(key)
    }
}

impl Lowering<'_> {
    pub(super) fn aggregate(
        &mut self,
        mut frame: LazyFrame,
        keys: &[(ColumnId, Expr)],
        calls: &[(ColumnId, AggregateCall)],
    ) -> pl::PolarsResult<LazyFrame> {
        // Arguments become columns first, so that each is computed once, also as part of another.
        let mut calls = calls.to_vec();
        let mut arguments: Vec<(Expr, Expr)> = Vec::new();
        for value in calls
            .iter_mut()
            .flat_map(|(_, call)| call.expressions_mut())
        {
            let reduced = scalar::replace(value, &mut |part| {
                arguments
                    .iter()
                    .find(|(known, _)| known == part && (!known.is_constant() || part.is(value)))
                    .map(|(_, read)| read.clone())
            });
            if reduced.as_column().is_some() {
                *value = reduced;
                continue;
            }
            let id = self.tree.columns.add_for(&reduced);
            frame = frame.with_columns(computed(&[(id, reduced)]));
            arguments.push((value.clone(), self.tree.columns.read(id)));
            *value = self.tree.columns.read(id);
        }

        if let Some((_, first)) = calls.first()
            && self.options.optimize
            && calls.iter().all(|(_, call)| {
                call.distinct && !call.function.is_positional() && call.args == first.args
            })
        {
            // Grouping by the argument too drops its repeats.
            let value = self.tree.columns.add_for(&first.args[0]);
            let finer: Vec<_> = keys
                .iter()
                .map(|(id, key)| (self.tree.columns.add_like(*id), key.clone()))
                .chain([(value, first.args[0].clone())])
                .collect();
            let coarse: Vec<_> = keys
                .iter()
                .zip(&finer)
                .map(|((id, _), (fine, _))| (*id, self.tree.columns.read(*fine)))
                .collect();
            let plain: Vec<_> = calls
                .iter()
                .map(|(id, call)| {
                    (
                        *id,
                        AggregateCall::new(call.function, vec![self.tree.columns.read(value)]),
                    )
                })
                .collect();
            let distinct = self.aggregate(frame, &finer, &[])?;
            return self.aggregate(distinct, &coarse, &plain);
        }
        if self.can_group_by_numbers(keys, &calls) {
            let ids: Vec<_> = keys.iter().map(|(id, _)| *id).collect();
            return self.group_by_numbers(frame.with_columns(computed(keys)), &ids, &calls);
        }

        let mut reductions = Reductions::default();
        let results = calls.iter().map(|(id, call)| {
            finish(call, self.tree.columns.data_type(*id), &mut reductions).alias(id.physical())
        });
        let key_columns: Vec<_> = keys.iter().map(|(id, _)| column(*id)).collect();
        let outputs: Vec<_> = key_columns.iter().cloned().chain(results).collect();
        let reductions: Vec<_> = reductions
            .0
            .into_iter()
            .map(|(name, reduction)| reduction.alias(name))
            .collect();
        let grouped = if keys.is_empty() {
            frame.select(reductions)
        } else {
            frame
                .with_columns(computed(keys))
                .group_by(key_columns)
                .agg(reductions)
        };
        Ok(grouped.select(outputs))
    }
}

/// The result of `call`, whose expressions are all columns, in terms of `reductions`.
fn finish(call: &AggregateCall, returns: &DataType, reductions: &mut Reductions) -> pl::Expr {
    let Some(first) = call.args.first() else {
        return reductions
            .get("rows".to_owned(), pl::len())
            .cast(DataType::Int64);
    };
    let name = |part: &str| {
        format!(
            "{part} {} {:?}",
            call.distinct,
            call.expressions().map(Expr::as_column).collect::<Vec<_>>()
        )
    };
    if call.function.is_positional() {
        return positional(call, returns, reductions, &format!("{call:?}"));
    }
    let plain = scalar::compile(first);
    let value = if call.distinct {
        plain.clone().drop_nulls().unique()
    } else {
        plain.clone()
    };
    let count_name = format!("count {} {:?}", call.distinct, first.as_column());
    let mut reduce = |part: &str, reduction| {
        reductions.get(
            if part == "count" {
                count_name.clone()
            } else {
                name(&format!("{part} {:?}", call.function))
            },
            reduction,
        )
    };
    let (fewest, result) = match call.function {
        Aggregate::Count => return reduce("count", value.count()).cast(DataType::Int64),
        Aggregate::AddCounts => return reduce("", value.sum()),
        Aggregate::Min => return reduce("", value.min()),
        Aggregate::Max => {
            return reduce(
                "",
                if returns.is_float() {
                    value.nan_max()
                } else {
                    value.max()
                },
            );
        }
        Aggregate::Sum if returns.is_float() => (1, reduce("", value.clone().sum())),
        Aggregate::Sum => {
            let narrow = scalar::types::digits(first.data_type())
                .is_some_and(|(digits, _)| digits < 10 || *first.data_type() == DataType::Int32);
            let mut parts = vec![reduce(
                "",
                value
                    .clone()
                    .to_physical()
                    .cast(if narrow {
                        DataType::Int64
                    } else {
                        DataType::Int128
                    })
                    .sum(),
            )];
            if scalar::types::digits(first.data_type())
                .is_some_and(|(digits, _)| digits > SAFE_DIGITS)
            {
                parts.push(reduce(
                    "rough",
                    value.clone().to_physical().cast(DataType::Float64).sum(),
                ));
            }
            (1, exact_sum(parts, returns.clone()))
        }
        Aggregate::AtExtreme { greatest } => {
            let key = scalar::compile(&call.args[1]);
            (
                1,
                reduce(
                    "",
                    if greatest {
                        plain.max_by(key)
                    } else {
                        plain.min_by(key)
                    },
                ),
            )
        }
        Aggregate::Product => (1, reduce("", value.clone().product())),
        Aggregate::Variance { sample } => (
            1 + u32::from(sample),
            reduce("", value.clone().var(sample.into())),
        ),
        Aggregate::Covariance { sample } => (
            1 + u32::from(sample),
            reduce(
                "",
                pl::cov(plain, scalar::compile(&call.args[1]), sample.into()),
            ),
        ),
        Aggregate::Quantile(fraction) => (
            1,
            reduce(
                "",
                value
                    .clone()
                    .quantile(pl::lit(fraction), pl::QuantileMethod::Linear),
            ),
        ),
        Aggregate::Skewness => (3, reduce("", value.clone().skew(false))),
        Aggregate::Kurtosis => (
            4,
            reduce("", value.clone().kurtosis(true, false)).fill_nan(pl::lit(pl::NULL)),
        ),
        Aggregate::BitAnd => (1, reduce("", value.clone().bitwise_and())),
        Aggregate::BitOr => (1, reduce("", value.clone().bitwise_or())),
        _ => (1, reduce("", value.clone().bitwise_xor())),
    };
    pl::when(reduce("count", value.count()).gt_eq(pl::lit(fewest)))
        .then(result)
        .otherwise(pl::lit(pl::Scalar::null(returns.clone())))
}

/// A sum of integers as `returns`. It wraps on overflow, which a rough sum beside it then shows.
fn exact_sum(parts: Vec<pl::Expr>, returns: DataType) -> pl::Expr {
    let limit = if returns.is_decimal() {
        1e38
    } else {
        i128::MAX as f64
    };
    let data_type = returns.clone();
    let finish = move |parts: &[pl::Series]| match parts.get(1) {
        Some(rough) if rough.f64()?.iter().flatten().any(|sum| sum.abs() >= limit) => Err(failure(
            format!("overflow of {} in a sum", crate::type_name(&data_type)),
        )),
        _ => logical(parts[0].clone(), &data_type),
    };
    kernel_expr(parts, returns, Arc::new(finish))
}

fn positional(
    call: &AggregateCall,
    returns: &DataType,
    reductions: &mut Reductions,
    key: &str,
) -> pl::Expr {
    let filtered = |value: pl::Expr| {
        call.filter
            .iter()
            .fold(value, |value, filter| value.filter(scalar::compile(filter)))
    };
    let mut values = filtered(scalar::compile(&call.args[0]));
    if !call.order.is_empty() {
        let (keys, options) = sorting(&call.order);
        values = values.sort_by(
            keys.into_iter().map(filtered).collect::<Vec<_>>(),
            options.with_maintain_order(true),
        );
    }
    let list = match call.function {
        Aggregate::First => return reductions.get(key.to_owned(), values.first()),
        Aggregate::Last => return reductions.get(key.to_owned(), values.last()),
        _ => reductions.get(
            key.to_owned(),
            if call.distinct {
                values.unique_stable()
            } else {
                values
            }
            .implode(true),
        ),
    };
    pl::when(list.clone().list().len().gt(pl::lit(0)))
        .then(list)
        .otherwise(pl::lit(pl::Scalar::null(returns.clone())))
}
