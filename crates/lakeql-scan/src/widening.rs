//! The narrowest type that holds the values of two others.

use polars::prelude::{DataType, Field, TimeUnit};
use polars_core::utils::get_numeric_upcast_supertype_lossless;

const MAX_PRECISION: usize = 38;

/// The type in which to read a column that two files store differently, or `None` if the types
/// conflict. A scan fails on a value that the wider type would change, such as an integer above
/// 2^53 in a column that is a double elsewhere.
pub fn widen(left: &DataType, right: &DataType) -> Option<DataType> {
    use DataType::{Array, Date, Datetime, Decimal, Duration, Float64, List, Null, String, Struct};
    let is_text = |dtype: &DataType| dtype.is_string() || dtype.is_categorical() || dtype.is_enum();
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (List(left) | Array(left, _), List(right) | Array(right, _)) => {
            widen(left, right)?.implode()
        }
        (Struct(left), Struct(right)) => Struct(widen_fields(left, right)?),
        (Datetime(a, left), Datetime(b, right)) if left.is_some() == right.is_some() => {
            Datetime(finer(*a, *b), left.clone())
        }
        (Date, moment @ Datetime(_, None)) | (moment @ Datetime(_, None), Date) => moment.clone(),
        (Duration(left), Duration(right)) => Duration(finer(*left, *right)),
        _ if is_text(left) && is_text(right) => String,
        _ if left.is_primitive_numeric() && right.is_primitive_numeric() => {
            match get_numeric_upcast_supertype_lossless(left, right) {
                Some(wider) => wider,
                None if left.is_float() || right.is_float() => Float64,
                None => return None,
            }
        }
        _ => {
            let ((left_whole, left), (right_whole, right)) = (digits(left)?, digits(right)?);
            let scale = left.max(right);
            let precision = left_whole.max(right_whole) + scale;
            (precision <= MAX_PRECISION).then_some(Decimal(precision, scale))?
        }
    })
}

fn finer(left: TimeUnit, right: TimeUnit) -> TimeUnit {
    // Finer units sort first.
    if left < right { left } else { right }
}

fn widen_fields(left: &[Field], right: &[Field]) -> Option<Vec<Field>> {
    let mut fields = left.to_vec();
    for field in right {
        match fields.iter_mut().find(|known| known.name == field.name) {
            Some(known) => known.dtype = widen(&known.dtype, &field.dtype)?,
            None => fields.push(field.clone()),
        }
    }
    Some(fields)
}

/// The digits that an exact number can have before and after the point.
fn digits(dtype: &DataType) -> Option<(usize, usize)> {
    Some(match dtype {
        DataType::Decimal(precision, scale) => (precision.checked_sub(*scale)?, *scale),
        DataType::Int8 | DataType::UInt8 => (3, 0),
        DataType::Int16 | DataType::UInt16 => (5, 0),
        DataType::Int32 | DataType::UInt32 => (10, 0),
        DataType::Int64 => (19, 0),
        DataType::UInt64 => (20, 0),
        _ => return None,
    })
}
