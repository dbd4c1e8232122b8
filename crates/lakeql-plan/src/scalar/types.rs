//! The types that queries work with, and the one in which two of them meet.

use polars::prelude::{DataType, Field, TimeUnit, TimeZone};

use super::{cast, interval};
use crate::error::Result;
use crate::tree::Expr;
use crate::{PlanError, type_name};

pub(crate) const MAX_DIGITS: usize = 38;
pub(crate) const TIMESTAMP: DataType = DataType::Datetime(TimeUnit::Microseconds, None);
pub(crate) const TIMESTAMP_UTC: DataType =
    DataType::Datetime(TimeUnit::Microseconds, Some(TimeZone::UTC));
/// An interval without months.
pub(crate) const DURATION: DataType = DataType::Duration(TimeUnit::Microseconds);

pub(crate) fn list_of(item: DataType) -> DataType {
    DataType::List(Box::new(item))
}

/// The type as which SQL sees a stored one. Polars has several for what SQL treats as one.
pub(crate) fn sql_type(stored: &DataType) -> DataType {
    match stored {
        DataType::Categorical(..) | DataType::Enum(..) => DataType::String,
        DataType::Float16 => DataType::Float32,
        DataType::Datetime(unit, zone) => {
            let unit = if *unit == TimeUnit::Nanoseconds {
                *unit
            } else {
                TimeUnit::Microseconds
            };
            DataType::Datetime(unit, zone.as_ref().map(|_| TimeZone::UTC))
        }
        DataType::Duration(_) => DURATION,
        DataType::List(item) | DataType::Array(item, _) => list_of(sql_type(item)),
        DataType::Struct(fields) => map_fields(fields, sql_type),
        other => other.clone(),
    }
}

/// The type in which a result column leaves the query: one that every consumer can hold.
pub(crate) fn result_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Null => DataType::Int32,
        _ if interval::has_months(data_type) => DataType::String,
        DataType::List(item) => list_of(result_type(item)),
        DataType::Struct(fields) => map_fields(fields, result_type),
        other => other.clone(),
    }
}

fn map_fields(fields: &[Field], map: fn(&DataType) -> DataType) -> DataType {
    DataType::Struct(
        fields
            .iter()
            .map(|field| Field::new(field.name.clone(), map(&field.dtype)))
            .collect(),
    )
}

pub(crate) fn is_number(data_type: &DataType) -> bool {
    data_type.is_primitive_numeric() || data_type.is_decimal()
}

/// Whether it is a date or a timestamp.
pub(crate) fn is_moment(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date | DataType::Datetime(..))
}

/// The precision and scale of the decimal that holds an exact numeric type.
pub(crate) fn digits(data_type: &DataType) -> Option<(usize, usize)> {
    Some(match data_type {
        DataType::Decimal(precision, scale) => (*precision, *scale),
        DataType::Int8 | DataType::UInt8 => (3, 0),
        DataType::Int16 | DataType::UInt16 => (5, 0),
        DataType::Int32 | DataType::UInt32 => (10, 0),
        DataType::Int64 => (19, 0),
        DataType::UInt64 => (20, 0),
        DataType::Int128 | DataType::UInt128 => (MAX_DIGITS, 0),
        _ => return None,
    })
}

/// The smallest and largest value of an integer type.
pub(crate) fn integer_range(data_type: &DataType) -> Option<(i128, u128)> {
    let signed = |bits: u32| (i128::MIN >> (128 - bits), u128::MAX >> (129 - bits));
    let unsigned = |bits: u32| (0, u128::MAX >> (128 - bits));
    Some(match data_type {
        DataType::Int8 => signed(8),
        DataType::Int16 => signed(16),
        DataType::Int32 => signed(32),
        DataType::Int64 => signed(64),
        DataType::Int128 => signed(128),
        DataType::UInt8 => unsigned(8),
        DataType::UInt16 => unsigned(16),
        DataType::UInt32 => unsigned(32),
        DataType::UInt64 => unsigned(64),
        DataType::UInt128 => unsigned(128),
        _ => return None,
    })
}

/// The type to which values of both types convert without being asked.
pub(crate) fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Boolean, other) | (other, Boolean) if other.is_integer() => other.clone(),
        _ if a.is_integer() && b.is_integer() => {
            let holds_both = |wide: &DataType| {
                [a, b]
                    .iter()
                    .all(|narrow| *narrow == wide || cast::widens(narrow, wide))
            };
            [a.clone(), b.clone(), Int16, Int32, Int64]
                .into_iter()
                .find(holds_both)
                .unwrap_or(Int128)
        }
        (Float64, other) | (other, Float64) if is_number(other) => Float64,
        (Float32, other) | (other, Float32) if is_number(other) => Float32,
        _ if is_number(a) && is_number(b) => {
            let ((a_precision, a_scale), (b_precision, b_scale)) = (digits(a)?, digits(b)?);
            let scale = a_scale.max(b_scale);
            Decimal(
                ((a_precision - a_scale).max(b_precision - b_scale) + scale).min(MAX_DIGITS),
                scale,
            )
        }
        (Date, other @ Datetime(..)) | (other @ Datetime(..), Date) => other.clone(),
        (Datetime(a_unit, a_zone), Datetime(b_unit, b_zone)) => {
            let unit = if a_unit == b_unit {
                *a_unit
            } else {
                TimeUnit::Nanoseconds
            };
            Datetime(unit, a_zone.clone().or(b_zone.clone()))
        }
        _ if interval::is_interval(a) && interval::is_interval(b) => interval::with_months(),
        (List(a), List(b)) => list_of(common_type(a, b)?),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            let fields = a
                .iter()
                .zip(cast::matching_fields(b, a))
                .map(|(field, other)| {
                    Some(Field::new(
                        field.name.clone(),
                        common_type(&field.dtype, &b[other?].dtype)?,
                    ))
                });
            Struct(fields.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// The type that all of `values` convert to. A string literal takes the type of its neighbours.
pub(crate) fn meeting_type(values: &[Expr], place: &str) -> Result<DataType> {
    let mut met = DataType::Null;
    for value in values.iter().filter(|value| value.as_text().is_none()) {
        met = common_type(&met, value.data_type()).ok_or_else(|| {
            let (a, b) = (type_name(&met), type_name(value.data_type()));
            PlanError::invalid(format!("cannot mix {a} and {b} in {place}"))
                .with_help("cast one of them")
        })?;
    }
    let only_text = met.is_null() && values.iter().any(|value| value.as_text().is_some());
    Ok(if only_text { DataType::String } else { met })
}

/// Converts all of `values` to one type.
pub(crate) fn unify(values: Vec<Expr>, place: &str) -> Result<Vec<Expr>> {
    let met = meeting_type(&values, place)?;
    values.into_iter().map(|value| cast(value, &met)).collect()
}

/// The type of a sum of these values: wide enough that no real table overflows it.
pub(crate) fn sum_type(item: &DataType) -> Option<DataType> {
    match item {
        DataType::Decimal(_, scale) => Some(DataType::Decimal(MAX_DIGITS, *scale)),
        _ if item.is_float() => Some(DataType::Float64),
        _ => (item.is_integer() || item.is_bool() || item.is_null()).then_some(DataType::Int128),
    }
}
