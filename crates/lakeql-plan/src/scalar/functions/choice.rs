//! Functions that choose among their arguments, or tell something about any value.

use lakeql_table::Comparison;
use polars::prelude::DataType;

use super::Param::Text;
use super::{Call, Entry, MANY};
use crate::error::Result;
use crate::scalar::rows::{broadcast, height};
use crate::scalar::{failure, logic, ordering_keys, types};
use crate::tree::Expr;
use crate::type_name;

pub(super) const FUNCTIONS: &[Entry] = &[
    ("coalesce", 1..=MANY, |call| {
        logic::coalesce(call.args.clone())
    }),
    ("ifnull nvl", 2..=2, |call| {
        logic::coalesce(call.args.clone())
    }),
    ("nullif", 2..=2, |call| {
        let equal = logic::compare(
            Comparison::Equal,
            call.args[0].clone(),
            call.args[1].clone(),
        )?;
        logic::case(
            vec![(equal, Expr::null(DataType::Null))],
            call.args[0].clone(),
        )
    }),
    ("if iif", 3..=3, |call| {
        logic::case(
            vec![(call.args[0].clone(), call.args[1].clone())],
            call.args[2].clone(),
        )
    }),
    ("greatest least", 1..=MANY, extreme),
    ("typeof", 1..=1, |call| {
        Ok(Expr::text(&type_name(call.data_type(0))))
    }),
    ("error", 1..=1, |call| {
        call.try_rows(&[Text], DataType::Int32, |row| Err(failure(row.text(0))))
    }),
];

/// The greatest or least argument that is not NULL.
fn extreme(call: &Call) -> Result<Expr> {
    let args = types::unify(call.args.clone(), call.name)?;
    let wins = if call.name == "greatest" {
        std::cmp::Ordering::Greater
    } else {
        std::cmp::Ordering::Less
    };
    Ok(call
        .function(args[0].data_type().clone())
        .sees_nulls()
        .kernel(args, move |args| {
            let rows = height(args);
            args[1..]
                .iter()
                .try_fold(broadcast(&args[0], rows), |best, next| {
                    let next = broadcast(next, rows);
                    let (best_keys, next_keys) = (ordering_keys(&best)?, ordering_keys(&next)?);
                    let better: polars::prelude::BooleanChunked = next_keys
                        .iter()
                        .zip(best_keys.iter())
                        .map(|(next, best)| next.cmp(&best) == wins)
                        .collect();
                    next.zip_with(&((better | best.is_null()) & next.is_not_null()), &best)
                })
        }))
}
