//! `list_transform` and `list_filter`, which run an expression on every item of a list.

use std::collections::HashMap;

use polars::prelude::{self as pl, DataFrame, DataType, IntoColumn, IntoSeries};

use crate::error::Result;
use crate::scalar::rows::{broadcast, height};
use crate::scalar::types::list_of;
use crate::scalar::{Evaluator, Function, Lists, lists, logic, substitute};
use crate::tree::{ColumnId, Columns, Expr};

pub(crate) const TRANSFORM: [&str; 5] = [
    "list_transform",
    "array_transform",
    "list_apply",
    "array_apply",
    "apply",
];
pub(crate) const FILTER: [&str; 3] = ["list_filter", "array_filter", "filter"];

/// An expression over an item and its position, which may also read the row's columns.
pub(crate) struct Lambda {
    pub parameters: [ColumnId; 2],
    pub body: Expr,
}

/// Replaces each item by the body's value or, with `filter`, keeps those for which it is true.
pub(crate) fn apply(
    list: Expr,
    Lambda { parameters, body }: Lambda,
    filter: bool,
    columns: &Columns,
) -> Result<Expr> {
    let body = if filter {
        logic::condition(body)?
    } else {
        body
    };
    // The columns that the body reads become arguments, so that rewrites see them. Inside, they
    // are numbered by place, which makes equal lambdas equal functions.
    let captured: Vec<_> = body
        .columns()
        .into_iter()
        .filter(|id| !parameters.contains(id))
        .collect();
    let places = parameters.iter().chain(&captured).zip(0..);
    let body = substitute(
        &body,
        &places
            .map(|(id, at)| {
                (
                    *id,
                    Expr::column(ColumnId(at), columns.data_type(*id).clone()),
                )
            })
            .collect::<HashMap<_, _>>(),
    );

    let (name, returns) = if filter {
        (FILTER[0], list.data_type().clone())
    } else {
        (TRANSFORM[0], list_of(body.data_type().clone()))
    };
    let function = Function::new(format!("{name}[{body:?}]"), returns)
        .sees_nulls()
        .fallible_if(body.is_fallible());
    let args = std::iter::once(list)
        .chain(captured.into_iter().map(|id| columns.read(id)))
        .collect();
    let (body_type, body) = (body.data_type().clone(), Evaluator::new(&body));
    Ok(function.kernel(args, move |args| {
        let (lists, rows) = (Lists::new(&args[0])?, height(args));
        let (mut owners, mut items, mut positions) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..rows {
            for (at, position) in lists.range(row).into_iter().flatten().zip(1_i64..) {
                owners.push(row as pl::IdxSize);
                items.push(at as pl::IdxSize);
                positions.push(position);
            }
        }
        let items = lists.items.take_slice(&items)?;
        let mut inputs = vec![
            items.clone(),
            pl::Int64Chunked::from_vec("".into(), positions).into_series(),
        ];
        for arg in &args[1..] {
            inputs.push(broadcast(arg, rows).take_slice(&owners)?);
        }
        let inputs = inputs
            .into_iter()
            .zip(0..)
            .map(|(input, at)| input.with_name(ColumnId(at).physical()).into_column());
        let values = match owners.len() {
            0 => pl::Series::new_empty("".into(), &body_type),
            count => body.evaluate(&DataFrame::new(count, inputs.collect())?)?,
        };
        let mut lengths: Vec<_> = (0..rows)
            .map(|row| lists.range(row).map(|items| items.len()))
            .collect();
        if !filter {
            return lists::from_lengths(&values, &lengths);
        }
        let kept = values.cast(&DataType::Boolean)?.bool()?.clone();
        for (owner, _) in owners
            .iter()
            .zip(kept.iter())
            .filter(|(_, kept)| *kept != Some(true))
        {
            lengths[*owner as usize] = lengths[*owner as usize].map(|length| length - 1);
        }
        lists::from_lengths(&items.filter(&kept)?, &lengths)
    }))
}
