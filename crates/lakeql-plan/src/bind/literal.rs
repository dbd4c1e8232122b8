//! Literals and parameters, typed as they are read.

use polars::prelude::{DataType, Scalar};
use sqlparser::ast::Value;

use super::Binder;
use crate::error::Result;
use crate::scalar::types::{MAX_DIGITS, TIMESTAMP, TIMESTAMP_UTC, sql_type};
use crate::scalar::{cast, functions, logical};
use crate::tree::Expr;
use crate::{Parameters, PlanError};

pub(super) fn value(value: &Value, parameters: &Parameters) -> Result<Expr> {
    match value {
        Value::Null => Ok(Expr::null(DataType::Null)),
        Value::Boolean(truth) => Ok(Expr::literal(*truth)),
        Value::Number(digits, _) => number(digits),
        Value::HexStringLiteral(digits) => functions::call("unhex", vec![Expr::text(digits)]),
        Value::Placeholder(written) => {
            let name = written.trim_start_matches(['$', ':']);
            let found = match name.parse::<usize>() {
                Ok(position) => parameters.positional.get(position.wrapping_sub(1)),
                Err(_) => parameters.named.get(&name.to_lowercase()),
            };
            let value = found.ok_or_else(|| {
                PlanError::invalid(format!("no value is given for the parameter {written}"))
            })?;
            cast(Expr::literal(value.clone()), &sql_type(value.dtype()))
        }
        other => other
            .clone()
            .into_string()
            .map(|text| Expr::text(&text))
            .ok_or_else(|| PlanError::unsupported(format!("the literal {other}"))),
    }
}

/// The narrowest of `INTEGER`, `BIGINT`, `HUGEINT` and `DECIMAL` that is exact, or else a `DOUBLE`.
pub(super) fn number(written: &str) -> Result<Expr> {
    let text = written.replace('_', "");
    if let Ok(integer) = text.parse::<i128>() {
        let narrow = i32::try_from(integer)
            .map(Scalar::from)
            .or_else(|_| i64::try_from(integer).map(Scalar::from));
        return Ok(Expr::literal(
            narrow.unwrap_or_else(|_| Scalar::from(integer)),
        ));
    }
    if let Some((whole, fraction)) = text.split_once('.')
        && let Ok(unscaled) = format!("{whole}{fraction}").parse::<i128>()
        && let precision @ ..=MAX_DIGITS = whole.trim_start_matches('-').len() + fraction.len()
    {
        return Ok(Expr::literal(Scalar::new_decimal(
            unscaled,
            precision,
            fraction.len(),
        )));
    }
    text.parse::<f64>()
        .map(Expr::literal)
        .map_err(|_| PlanError::invalid(format!("{written} is not a number")))
}

impl Binder<'_> {
    /// The value of the function of this name that tells the time. It is one for the whole query.
    pub(super) fn clock(&self, name: &str) -> Option<Result<Expr>> {
        let to = match name {
            "now" | "current_timestamp" | "get_current_timestamp" | "transaction_timestamp" => {
                TIMESTAMP_UTC
            }
            "localtimestamp" | "current_localtimestamp" => TIMESTAMP,
            "current_date" | "today" => DataType::Date,
            "current_time" | "localtime" | "current_localtime" => DataType::Time,
            _ => return None,
        };
        let now = crate::scalar::Function::new("now", TIMESTAMP_UTC)
            .kernel(vec![Expr::literal(self.now)], |args| {
                logical(args[0].clone(), &TIMESTAMP_UTC)
            });
        Some(cast(now, &to))
    }
}
