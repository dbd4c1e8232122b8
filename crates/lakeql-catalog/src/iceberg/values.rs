//! Iceberg's encodings of single values, to and from the form in which Polars stores them.

use iceberg::spec::{Datum, PrimitiveLiteral, PrimitiveType};
use lakeql_scan::{Bounds, Value};
use uuid::Uuid;

use super::avro::Item;

/// Iceberg counts a time of day in microseconds, and Polars in nanoseconds.
const TIME_SCALE: i128 = 1000;

/// An Avro value whose Iceberg type is not known yet.
pub(super) fn value_of_item(item: Item<'_>) -> Option<Value> {
    match item {
        Item::Integer(value) => Some(Value::Integer(value.into())),
        Item::Float(value) => Some(Value::Float(value)),
        Item::Bytes(bytes) => Some(Value::Bytes(bytes.into())),
        Item::Null | Item::Nested(..) => None,
    }
}

/// A partition value from [`value_of_item`] in its type.
pub(super) fn typed(stored: &Value, primitive: &PrimitiveType) -> Option<Value> {
    match (stored, primitive) {
        (Value::Bytes(text), PrimitiveType::Uuid) if text.len() != 16 => {
            Some(uuid_text(Uuid::try_parse_ascii(text).ok()?))
        }
        (Value::Bytes(bytes), PrimitiveType::Decimal { .. } | PrimitiveType::Uuid) => {
            from_bytes(bytes, primitive)
        }
        (Value::Integer(micros), PrimitiveType::Time) => Some(Value::Integer(micros * TIME_SCALE)),
        _ => Some(stored.clone()),
    }
}

fn uuid_text(uuid: Uuid) -> Value {
    Value::Bytes(uuid.to_string().into_bytes())
}

pub(super) fn value_of_literal(
    literal: &PrimitiveLiteral,
    primitive: &PrimitiveType,
) -> Option<Value> {
    Some(match literal {
        PrimitiveLiteral::Boolean(value) => Value::Integer((*value).into()),
        PrimitiveLiteral::Int(value) => Value::Integer((*value).into()),
        PrimitiveLiteral::Long(micros) if *primitive == PrimitiveType::Time => {
            Value::Integer(i128::from(*micros) * TIME_SCALE)
        }
        PrimitiveLiteral::Long(value) => Value::Integer((*value).into()),
        PrimitiveLiteral::Int128(value) => Value::Integer(*value),
        PrimitiveLiteral::Float(value) => Value::Float(value.0.into()),
        PrimitiveLiteral::Double(value) => Value::Float(value.0),
        PrimitiveLiteral::String(text) => Value::Bytes(text.clone().into_bytes()),
        PrimitiveLiteral::Binary(bytes) => Value::Bytes(bytes.clone()),
        PrimitiveLiteral::UInt128(bits) => uuid_text(Uuid::from_u128(*bits)),
        PrimitiveLiteral::AboveMax | PrimitiveLiteral::BelowMin => return None,
    })
}

fn from_bytes(bytes: &[u8], primitive: &PrimitiveType) -> Option<Value> {
    let datum = Datum::try_from_bytes(bytes, primitive.clone()).ok()?;
    value_of_literal(datum.literal(), primitive)
}

/// A value of this type as the transforms take it.
pub(super) fn datum_of(value: &Value, primitive: &PrimitiveType) -> Option<Datum> {
    let bytes = match (value, primitive) {
        (Value::Bytes(text), PrimitiveType::Uuid) => {
            return Some(Datum::uuid(Uuid::try_parse_ascii(text).ok()?));
        }
        (Value::Bytes(bytes), _) => bytes.clone(),
        (Value::Integer(value), PrimitiveType::Decimal { .. }) => value.to_be_bytes().into(),
        (Value::Integer(value), PrimitiveType::Int | PrimitiveType::Date) => {
            i32::try_from(*value).ok()?.to_le_bytes().into()
        }
        (Value::Integer(nanos), PrimitiveType::Time) => {
            i64::try_from(nanos / TIME_SCALE).ok()?.to_le_bytes().into()
        }
        (Value::Integer(value), _) => i64::try_from(*value).ok()?.to_le_bytes().into(),
        (Value::Float(_), _) => return None,
    };
    Datum::try_from_bytes(&bytes, primitive.clone()).ok()
}

/// The bounds that a pair of limits in the binary single-value encoding gives.
pub(super) fn bounds_between(
    lower: Option<&[u8]>,
    upper: Option<&[u8]>,
    primitive: &PrimitiveType,
) -> Bounds {
    // Java orders UUIDs as signed numbers, and other writers as bytes.
    let limit = |bytes: Option<&[u8]>| {
        from_bytes(
            bytes.filter(|_| *primitive != PrimitiveType::Uuid)?,
            primitive,
        )
    };
    let mut max = limit(upper);
    if let Some(Value::Bytes(prefix)) = &mut max {
        // Covers a writer that cuts a long maximum without rounding it up.
        let is_text = *primitive == PrimitiveType::String;
        prefix.extend(std::iter::repeat_n(0xff, if is_text { 1 } else { 16 }));
    }
    Bounds {
        min: limit(lower),
        max,
        nans: matches!(primitive, PrimitiveType::Float | PrimitiveType::Double),
        ..Bounds::default()
    }
}
