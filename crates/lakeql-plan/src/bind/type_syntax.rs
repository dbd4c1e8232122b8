//! SQL's type names, as casts spell them.

use polars::prelude::{DataType, Field, TimeUnit};
use sqlparser::ast::{self, ArrayElemTypeDef, ExactNumberInfo, TimezoneInfo};

use crate::PlanError;
use crate::error::Result;
use crate::scalar::types::{MAX_DIGITS, TIMESTAMP, TIMESTAMP_UTC, list_of};
use crate::scalar::{self, functions, interval, logic};
use crate::tree::Expr;

pub(super) fn cast(value: Expr, to: &ast::DataType, lenient: bool) -> Result<Expr> {
    match to {
        ast::DataType::Interval {
            fields: None,
            precision: None,
        } => interval::from_value(value, lenient),
        ast::DataType::JSON if !value.data_type().is_string() => {
            functions::call("to_json", vec![value])
        }
        ast::DataType::JSON => {
            let valid = functions::call("json_valid", vec![value.clone()])?;
            let otherwise = if lenient {
                Expr::null(DataType::String)
            } else {
                functions::call("json", vec![value.clone()])?
            };
            logic::case(vec![(valid, value)], otherwise)
        }
        ast::DataType::Uuid => Ok(functions::canonical_uuid(
            scalar::cast(value, &DataType::String)?,
            lenient,
        )),
        _ if lenient => scalar::try_cast(value, &data_type(to)?),
        _ => scalar::cast(value, &data_type(to)?),
    }
}

fn data_type(written: &ast::DataType) -> Result<DataType> {
    use ast::DataType::*;
    let unsupported = || PlanError::unsupported(format!("the type {written}"));
    Ok(match written {
        Bool | Boolean => DataType::Boolean,
        TinyInt(_) => DataType::Int8,
        SmallInt(_) | Int2(_) | Int16 => DataType::Int16,
        Int(_) | Integer(_) | Int4(_) | Int32 | Signed => DataType::Int32,
        BigInt(_) | Int8(_) | Int64 => DataType::Int64,
        HugeInt | Int128 => DataType::Int128,
        UTinyInt | UInt8 => DataType::UInt8,
        USmallInt | UInt16 => DataType::UInt16,
        UInt32 => DataType::UInt32,
        UBigInt | UInt64 => DataType::UInt64,
        Float(ExactNumberInfo::None | ExactNumberInfo::Precision(..=24))
        | Float4
        | Float32
        | Real => DataType::Float32,
        Float(ExactNumberInfo::Precision(_))
        | Double(ExactNumberInfo::None)
        | DoublePrecision
        | Float8
        | Float64 => DataType::Float64,
        Decimal(digits) | Numeric(digits) | Dec(digits) => {
            let (precision, scale) = match *digits {
                ExactNumberInfo::None => (18, 3),
                ExactNumberInfo::Precision(precision) => (precision as usize, 0),
                ExactNumberInfo::PrecisionAndScale(precision, scale) => {
                    (precision as usize, scale as usize)
                }
            };
            if !(1..=MAX_DIGITS).contains(&precision) || scale > precision {
                return Err(PlanError::invalid(format!(
                    "{written} needs 1 to {MAX_DIGITS} digits, and no more decimal places than digits"
                )));
            }
            DataType::Decimal(precision, scale)
        }
        Varchar(_) | Nvarchar(_) | Char(_) | Character(_) | CharacterVarying(_)
        | CharVarying(_) | Text | String(_) => DataType::String,
        Blob(_) | Bytea | Binary(_) | Varbinary(_) => DataType::Binary,
        Date => DataType::Date,
        Time(None | Some(6), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => DataType::Time,
        Timestamp(None | Some(6), TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => TIMESTAMP_UTC,
        Timestamp(None | Some(4..=6), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone)
        | Datetime(None)
        | TimestampNtz(None) => TIMESTAMP,
        Timestamp(Some(7..=9), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
            DataType::Datetime(TimeUnit::Nanoseconds, None)
        }
        Array(ArrayElemTypeDef::SquareBracket(item, _) | ArrayElemTypeDef::AngleBracket(item)) => {
            list_of(data_type(item)?)
        }
        Struct(fields, _) if !fields.is_empty() => {
            let field = |field: &ast::StructField| {
                Ok(Field::new(
                    field
                        .field_name
                        .as_ref()
                        .ok_or_else(unsupported)?
                        .value
                        .as_str()
                        .into(),
                    data_type(&field.field_type)?,
                ))
            };
            DataType::Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
        Custom(name, modifiers) if modifiers.is_empty() => {
            match name.to_string().to_lowercase().as_str() {
                "int1" => DataType::Int8,
                "short" => DataType::Int16,
                "long" => DataType::Int64,
                "uinteger" => DataType::UInt32,
                "bpchar" => DataType::String,
                "timestamp_us" => TIMESTAMP,
                "timestamp_ns" => DataType::Datetime(TimeUnit::Nanoseconds, None),
                _ => return Err(unsupported()),
            }
        }
        _ => return Err(unsupported()),
    })
}
