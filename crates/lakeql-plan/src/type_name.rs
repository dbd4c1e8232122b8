//! SQL's names for Polars' types.

use polars::prelude::{DataType, TimeUnit};
use sqlparser::ast::Ident;

/// The SQL spelling of a type, as `DESCRIBE`, `typeof` and errors show it.
///
/// ```
/// use polars::prelude::DataType;
///
/// assert_eq!(lakeql_plan::type_name(&DataType::List(Box::new(DataType::Int64))), "BIGINT[]");
/// ```
pub fn type_name(data_type: &DataType) -> String {
    let name = match data_type {
        DataType::Null => "NULL",
        DataType::Boolean => "BOOLEAN",
        DataType::Int8 => "TINYINT",
        DataType::Int16 => "SMALLINT",
        DataType::Int32 => "INTEGER",
        DataType::Int64 => "BIGINT",
        DataType::Int128 => "HUGEINT",
        DataType::UInt8 => "UTINYINT",
        DataType::UInt16 => "USMALLINT",
        DataType::UInt32 => "UINTEGER",
        DataType::UInt64 => "UBIGINT",
        DataType::UInt128 => "UHUGEINT",
        DataType::Float16 | DataType::Float32 => "FLOAT",
        DataType::Float64 => "DOUBLE",
        DataType::String | DataType::Categorical(..) | DataType::Enum(..) => "VARCHAR",
        DataType::Binary | DataType::BinaryOffset => "BLOB",
        DataType::Date => "DATE",
        DataType::Time => "TIME",
        DataType::Datetime(_, Some(_)) => "TIMESTAMP WITH TIME ZONE",
        DataType::Datetime(TimeUnit::Nanoseconds, None) => "TIMESTAMP_NS",
        DataType::Datetime(_, None) => "TIMESTAMP",
        _ if crate::scalar::interval::is_interval(data_type) => "INTERVAL",
        DataType::Decimal(precision, scale) => return format!("DECIMAL({precision},{scale})"),
        DataType::List(item) => return format!("{}[]", type_name(item)),
        DataType::Array(item, width) => return format!("{}[{width}]", type_name(item)),
        DataType::Struct(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|field| format!("{} {}", field_name(&field.name), type_name(&field.dtype)))
                .collect();
            return format!("STRUCT({})", fields.join(", "));
        }
        other => return other.to_string().to_uppercase(),
    };
    name.to_owned()
}

fn field_name(name: &str) -> String {
    let plain = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if plain {
        name.to_owned()
    } else {
        Ident::with_quote('"', name).to_string()
    }
}
