//! Functions that polars-sql already computes with DuckDB's meaning.

use polars::prelude::{self as pl, DataType};

use super::Param::{self, Float, Text};
use super::{Call, Entry};
use crate::error::Result;
use crate::tree::Expr;

pub(super) const FUNCTIONS: &[Entry] = &[
    (
        "sin cos tan cot asin acos atan exp sqrt cbrt degrees radians",
        1..=1,
        |call| delegate(call, call.name, Float, DataType::Float64),
    ),
    ("atan2", 2..=2, |call| {
        delegate(call, call.name, Float, DataType::Float64)
    }),
    ("starts_with prefix", 2..=2, |call| {
        delegate(call, "starts_with", Text, DataType::Boolean)
    }),
    ("ends_with suffix", 2..=2, |call| {
        delegate(call, "ends_with", Text, DataType::Boolean)
    }),
    ("reverse", 1..=1, |call| {
        delegate(call, call.name, Text, DataType::String)
    }),
];

/// Compiles `name` over placeholder columns, which the arguments then replace.
fn delegate(call: &Call, name: &'static str, param: Param, returns: DataType) -> Result<Expr> {
    let placeholders: Vec<_> = (0..call.args.len()).map(|at| format!("arg{at}")).collect();
    let template = polars_sql::sql_expr(format!("{name}({})", placeholders.join(", ")))?;
    Ok(
        crate::scalar::Function::new(name, returns).polars(call.typed(&[param])?, move |args| {
            template.clone().map_expr(|part| match &part {
                pl::Expr::Column(column) => placeholders
                    .iter()
                    .position(|name| name == column.as_str())
                    .map_or(part, |at| args[at].clone()),
                _ => part,
            })
        }),
    )
}
