//! Which conversions exist, and what each may lose.

use polars::prelude::{DataType, Field, TimeUnit};

use super::apply;
use super::interval::{self, is_interval};
use super::types::{digits, integer_range, is_moment, is_number, sql_type};
use crate::error::Result;
use crate::tree::{Expr, Op};
use crate::{PlanError, type_name};

/// `CAST(value AS to)`
pub(crate) fn cast(value: Expr, to: &DataType) -> Result<Expr> {
    build(value, to, false)
}

/// `TRY_CAST(value AS to)`
pub(crate) fn try_cast(value: Expr, to: &DataType) -> Result<Expr> {
    build(value, to, true)
}

fn build(value: Expr, to: &DataType, lenient: bool) -> Result<Expr> {
    let from = value.data_type();
    if from == to {
        return Ok(value);
    }
    if !value.is_null() && !exists(from, to) {
        return Err(PlanError::invalid(format!(
            "cannot cast {} to {}",
            type_name(from),
            type_name(to)
        )));
    }
    Ok(apply(Op::Cast { lenient }, vec![value], to.clone()))
}

fn exists(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let numeric = |data_type: &DataType| is_number(data_type) || data_type.is_bool();
    match (from, to) {
        _ if from == to || sql_type(from) == *to => true,
        (Null, _) | (_, String) => true,
        _ if is_interval(to) => is_interval(from) || from.is_string(),
        (String, List(item)) => !item.is_nested(),
        (String, _) => !to.is_nested(),
        (Datetime(..), Time) => true,
        (List(from), List(to)) => exists(from, to),
        (Struct(from), Struct(to)) => {
            let sources = matching_fields(from, to);
            from.len() == to.len()
                && sources
                    .into_iter()
                    .zip(to)
                    .all(|(source, to)| source.is_some_and(|at| exists(&from[at].dtype, &to.dtype)))
        }
        _ => (numeric(from) && numeric(to)) || (is_moment(from) && is_moment(to)),
    }
}

/// For each field of `to`, the position in `from` of its source: the field of the same name, or,
/// where either struct is an unnamed row, the one in the same place.
pub(super) fn matching_fields(from: &[Field], to: &[Field]) -> Vec<Option<usize>> {
    let unnamed = |fields: &[Field]| {
        fields
            .iter()
            .enumerate()
            .all(|(at, field)| field.name == super::functions::row_field_name(at))
    };
    if unnamed(from) || unnamed(to) {
        return (0..to.len())
            .map(|at| (at < from.len()).then_some(at))
            .collect();
    }
    let find = |field: &Field| {
        let exact = from.iter().position(|source| source.name == field.name);
        exact.or_else(|| {
            from.iter()
                .position(|source| source.name.eq_ignore_ascii_case(&field.name))
        })
    };
    to.iter().map(find).collect()
}

/// Whether the conversion keeps every value apart and in order, so that a comparison of the
/// converted column can be made on the column itself.
pub(crate) fn widens(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    if let (Some(from), Some(to)) = (integer_range(from), integer_range(to)) {
        return to.0 <= from.0 && from.1 <= to.1;
    }
    match (from, to) {
        (Int128 | UInt128, _) => false,
        (_, Decimal(precision, scale)) => {
            digits(from).is_some_and(|(p, s)| s <= *scale && p - s <= precision - scale)
        }
        (Float32, Float64) => true,
        (_, Float64) => {
            from.is_integer() && digits(from).is_some_and(|(precision, _)| precision <= 15)
        }
        (Date, Datetime(TimeUnit::Microseconds, _)) => true,
        (Datetime(from, _), Datetime(to, _)) => {
            from == to || (*from, *to) == (TimeUnit::Milliseconds, TimeUnit::Microseconds)
        }
        _ => false,
    }
}

pub(super) fn can_fail(from: &DataType, to: &DataType) -> bool {
    let safe = widens(from, to)
        || sql_type(from) == *to
        || to.is_string()
        || (is_number(from) && matches!(to, DataType::Float64 | DataType::Boolean))
        || (from.is_bool() && to.is_primitive_numeric())
        || (digits(from).is_some() && to.is_float())
        || (matches!(from, DataType::Datetime(..))
            && matches!(to, DataType::Date | DataType::Time))
        || (is_interval(from) && interval::has_months(to));
    !safe
}

/// Whether Polars' own cast means the same and cannot fail.
pub(super) fn is_native(from: &DataType, to: &DataType) -> bool {
    (from.is_primitive_numeric() || from.is_bool())
        && to.is_primitive_numeric()
        && !can_fail(from, to)
}
