//! Which column types a host accepts.

use lakeql_scan::{FieldMapping, Shape};
use polars::prelude::{DataType, TimeUnit};

use crate::LakehouseError;

/// The column types that a Delta or Iceberg table may have. A table with any other is refused whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TypeProfile {
    /// Every type that lakeql reads.
    #[default]
    Full,
    /// For hosts with scalar columns only: no struct, list, map or nanosecond timestamp.
    Flat,
}

impl TypeProfile {
    /// Refuses a column that this profile leaves out.
    pub fn check(self, column: &FieldMapping) -> Result<(), LakehouseError> {
        let type_name = match &column.shape {
            _ if self == Self::Full => return Ok(()),
            Shape::Struct(_) => "struct",
            Shape::List(_) => "list",
            Shape::Map(..) => "map",
            Shape::Plain(DataType::Datetime(TimeUnit::Nanoseconds, None)) => "timestamp_ns",
            Shape::Plain(DataType::Datetime(TimeUnit::Nanoseconds, _)) => "timestamptz_ns",
            Shape::Plain(_) | Shape::Uuid => return Ok(()),
        };
        Err(LakehouseError::NotFlat {
            column: column.name.to_string(),
            type_name: type_name.into(),
        })
    }
}
