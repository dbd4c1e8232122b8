//! What is known of one column's values in one file, in a form that compares quickly.

use std::cmp::Ordering;

use lakeql_table::Comparison;
use polars::prelude::{AnyValue, DataType, Scalar};

/// A non-null value as its type stores it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// An integer, a boolean as 0 or 1, an unscaled decimal, or a count of the type's time unit.
    Integer(i128),
    /// A number of either width.
    Float(f64),
    /// Binary data, or text as UTF-8.
    Bytes(Vec<u8>),
}

impl Value {
    /// The value of a scalar; `None` for NULL and for types without an order.
    pub fn of(scalar: &Scalar) -> Option<Self> {
        Self::of_any(&scalar.as_any_value())
    }

    pub(crate) fn of_any(value: &AnyValue<'_>) -> Option<Self> {
        Some(match value {
            AnyValue::Boolean(value) => Self::Integer((*value).into()),
            AnyValue::Decimal(unscaled, ..) => Self::Integer(*unscaled),
            AnyValue::Date(days) => Self::Integer((*days).into()),
            AnyValue::Time(ticks)
            | AnyValue::Duration(ticks, _)
            | AnyValue::Datetime(ticks, ..)
            | AnyValue::DatetimeOwned(ticks, ..) => Self::Integer((*ticks).into()),
            AnyValue::Float32(value) => Self::Float((*value).into()),
            AnyValue::Float64(value) => Self::Float(*value),
            AnyValue::String(text) => Self::Bytes(text.as_bytes().to_vec()),
            AnyValue::StringOwned(text) => Self::Bytes(text.as_bytes().to_vec()),
            AnyValue::Binary(bytes) => Self::Bytes(bytes.to_vec()),
            AnyValue::BinaryOwned(bytes) => Self::Bytes(bytes.clone()),
            integer if integer.is_integer() => Self::Integer(integer.extract()?),
            _ => return None,
        })
    }

    /// This value in the given type, if the type can hold it.
    pub fn into_scalar(self, dtype: &DataType) -> Option<Scalar> {
        let value = match (self, dtype) {
            (Self::Integer(value), _) => integer_as(value, dtype)?,
            (Self::Float(value), DataType::Float32) => AnyValue::Float32(value as f32),
            (Self::Float(value), DataType::Float64) => AnyValue::Float64(value),
            (Self::Bytes(bytes), DataType::Binary) => AnyValue::BinaryOwned(bytes),
            (Self::Bytes(bytes), DataType::String) => {
                AnyValue::StringOwned(String::from_utf8(bytes).ok()?.into())
            }
            _ => return None,
        };
        Some(Scalar::new(dtype.clone(), value))
    }

    fn is_nan(&self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }

    /// SQL's order, in which NaN is the greatest number. Values of different kinds have none.
    pub(crate) fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => Some(left.cmp(right)),
            (Self::Bytes(left), Self::Bytes(right)) => Some(left.cmp(right)),
            (Self::Float(left), Self::Float(right)) => left
                .partial_cmp(right)
                .or(Some(left.is_nan().cmp(&right.is_nan()))),
            _ => None,
        }
    }
}

fn integer_as(value: i128, dtype: &DataType) -> Option<AnyValue<'static>> {
    Some(match dtype {
        DataType::Boolean => AnyValue::Boolean(value != 0),
        DataType::Decimal(precision, scale) => AnyValue::Decimal(value, *precision, *scale),
        DataType::Date => AnyValue::Date(value.try_into().ok()?),
        DataType::Time => AnyValue::Time(value.try_into().ok()?),
        DataType::Duration(unit) => AnyValue::Duration(value.try_into().ok()?, *unit),
        DataType::Datetime(unit, zone) => {
            AnyValue::DatetimeOwned(value.try_into().ok()?, *unit, zone.clone().map(Into::into))
        }
        integer if integer.is_integer() => {
            AnyValue::Int128(value).strict_cast(integer)?.into_static()
        }
        _ => return None,
    })
}

/// Limits on a column's values in a file or a group of files. They may be wider than the values,
/// never narrower, and the default rules out nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds {
    /// No value is smaller.
    pub min: Option<Value>,
    /// No value is greater, except NaN.
    pub max: Option<Value>,
    /// Whether there may be a value that is neither NULL nor NaN.
    pub values: bool,
    /// Whether there may be a NULL.
    pub nulls: bool,
    /// Whether there may be a NaN.
    pub nans: bool,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            min: None,
            max: None,
            values: true,
            nulls: true,
            nans: true,
        }
    }
}

impl Bounds {
    /// The bounds of a column that holds one value, or only NULL, in every row.
    pub fn constant(value: Option<Value>) -> Self {
        let nans = value.as_ref().is_some_and(Value::is_nan);
        Self {
            values: value.is_some() && !nans,
            nulls: value.is_none(),
            nans,
            min: value.clone(),
            max: value,
        }
    }

    /// Whether some row may pass `column <comparison> value`.
    pub(crate) fn may_compare(&self, comparison: Comparison, value: &Value) -> bool {
        use Ordering::{Equal, Greater, Less};
        let admits = |min: Option<Ordering>, max: Option<Ordering>| match comparison {
            Comparison::Equal => min != Some(Greater) && max != Some(Less),
            Comparison::NotEqual => min != Some(Equal) || max != Some(Equal),
            Comparison::Less => matches!(min, None | Some(Less)),
            Comparison::LessOrEqual => min != Some(Greater),
            Comparison::Greater => matches!(max, None | Some(Greater)),
            Comparison::GreaterOrEqual => max != Some(Less),
        };
        let nan = Value::Float(f64::NAN).order(value);
        let (min, max) = self.limits();
        let against = |limit: Option<&Value>| limit?.order(value);
        (self.values && admits(against(min), against(max)))
            || (self.nans && nan.is_some() && admits(nan, nan))
    }

    /// Whether some row may hold one of the `sorted` values.
    pub(crate) fn may_contain(&self, sorted: &[Value]) -> bool {
        let below_min = |value: &Value| {
            let min = self.limits().0;
            min.and_then(|min| value.order(min)) == Some(Ordering::Less)
        };
        let nearest = sorted.get(sorted.partition_point(below_min));
        let mut candidates = nearest.into_iter().chain(sorted.last());
        candidates.any(|value| self.may_compare(Comparison::Equal, value))
    }

    /// Some writers let a NaN into their statistics, which leaves both limits meaningless.
    pub(crate) fn limits(&self) -> (Option<&Value>, Option<&Value>) {
        match self.min.iter().chain(&self.max).any(Value::is_nan) {
            true => (None, None),
            false => (self.min.as_ref(), self.max.as_ref()),
        }
    }
}
