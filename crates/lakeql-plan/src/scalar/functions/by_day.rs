//! A column has far fewer days than rows, so a function of a date is computed once for each day.

use std::collections::HashMap;

use polars::prelude::{self as pl, ChunkAgg, DataFrame, DataType, IntoColumn, IntoSeries};

use crate::scalar::{Evaluator, Function, substitute};
use crate::tree::{ColumnId, Expr, Op};

/// The same value as `call`, through a table of days if it is a strict function of one date column.
pub(super) fn tabulated(call: Expr) -> Expr {
    let Some((Op::Routine(routine), args)) = call.as_call() else {
        return call;
    };
    let mut varying = args.iter().filter(|arg| !arg.is_constant());
    let (Some(moment), None) = (varying.next(), varying.next()) else {
        return call;
    };
    let (Some((Op::Cast { .. }, [date])), true) =
        (moment.as_call(), routine.strict && !call.is_fallible())
    else {
        return call;
    };
    let Some(id) = date
        .as_column()
        .filter(|_| *date.data_type() == DataType::Date)
    else {
        return call;
    };
    let day = ColumnId(0);
    let body = substitute(
        &call,
        &HashMap::from([(id, Expr::column(day, DataType::Date))]),
    );
    let (function, body) = (
        Function::new(
            format!("{}[{body:?}]", routine.name),
            call.data_type().clone(),
        ),
        Evaluator::new(&body),
    );
    function.kernel(vec![date.clone()], move |args| {
        let of = |dates: pl::Series| {
            body.evaluate(&DataFrame::new(
                dates.len(),
                vec![dates.with_name(day.physical()).into_column()],
            )?)
        };
        let days = args[0].date()?.physical();
        match days
            .min_max()
            .filter(|(first, last)| (last.abs_diff(*first) as usize) < days.len() / 4)
        {
            Some((first, last)) => {
                let table = of(
                    pl::Int32Chunked::from_vec("".into(), (first..=last).collect())
                        .into_date()
                        .into_series(),
                )?;
                table.take(&pl::arity::unary_elementwise_values(days, |day| {
                    day.abs_diff(first)
                }))
            }
            None => of(args[0].clone()),
        }
    })
}
