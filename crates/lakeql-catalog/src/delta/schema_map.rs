//! A Delta schema as the columns that queries see, and where files store each.

use delta_kernel::schema::{
    DataType as DeltaType, MetadataValue, PrimitiveType, StructField, StructType,
};
use delta_kernel::table_features::ColumnMappingMode;
use lakeql_scan::{FieldMapping, Shape};
use lakeql_table::ColumnDetails;
use polars::prelude::{DataType, TimeUnit, TimeZone};

use crate::{LakehouseError, TypeProfile};

/// A top-level column.
pub(super) struct Column {
    pub mapping: FieldMapping,
    pub details: ColumnDetails,
    /// Its key in partition values and statistics.
    pub physical_name: String,
    /// Its type, if it is a partition column.
    pub partition_type: Option<PrimitiveType>,
}

pub(super) fn map_schema(
    schema: &StructType,
    partition_columns: &[String],
    mode: ColumnMappingMode,
    profile: TypeProfile,
) -> Result<Vec<Column>, LakehouseError> {
    let column = |field: &StructField| {
        let mut mapping = map_field(field, field.name(), mode)?;
        profile.check(&mapping)?;
        let is_partition =
            (partition_columns.iter()).any(|it| it.eq_ignore_ascii_case(field.name()));
        let partition_type = field
            .data_type()
            .as_primitive_opt()
            .filter(|_| is_partition);
        if partition_type.is_some() {
            mapping = FieldMapping::partition(mapping.name, mapping.shape.dtype());
        }
        let comment = match field.metadata.get("comment") {
            Some(MetadataValue::String(comment)) => Some(comment.clone()),
            _ => None,
        };
        Ok(Column {
            mapping,
            details: ColumnDetails {
                required: !field.nullable,
                comment,
                field_id: field_id(field),
            },
            physical_name: field.physical_name(mode).to_owned(),
            partition_type: partition_type.cloned(),
        })
    };
    schema.fields().map(column).collect()
}

fn field_id(field: &StructField) -> Option<i32> {
    field.column_mapping_id()?.try_into().ok()
}

fn map_field(
    field: &StructField,
    path: &str,
    mode: ColumnMappingMode,
) -> Result<FieldMapping, LakehouseError> {
    Ok(FieldMapping {
        name: field.name().into(),
        id: field_id(field).filter(|_| mode == ColumnMappingMode::Id),
        stored_names: Some(vec![field.physical_name(mode).into()]),
        default: None,
        shape: map_type(field.data_type(), path, mode)?,
    })
}

fn map_type(
    delta: &DeltaType,
    path: &str,
    mode: ColumnMappingMode,
) -> Result<Shape, LakehouseError> {
    let inner = |delta, name: &str| map_type(delta, &format!("{path}.{name}"), mode).map(Box::new);
    let refused = |type_name: String| LakehouseError::UnsupportedType {
        column: path.into(),
        type_name,
    };
    Ok(match delta {
        DeltaType::Primitive(primitive) => {
            Shape::Plain(map_primitive(primitive).ok_or_else(|| refused(primitive.to_string()))?)
        }
        DeltaType::Array(array) => Shape::List(inner(&array.element_type, "element")?),
        DeltaType::Map(map) => Shape::Map(
            inner(&map.key_type, "key")?,
            inner(&map.value_type, "value")?,
        ),
        DeltaType::Struct(fields) => {
            let field = |it: &StructField| map_field(it, &format!("{path}.{}", it.name()), mode);
            Shape::Struct(fields.fields().map(field).collect::<Result<_, _>>()?)
        }
        DeltaType::Variant(_) => return Err(refused("variant".into())),
    })
}

fn map_primitive(primitive: &PrimitiveType) -> Option<DataType> {
    Some(match primitive {
        PrimitiveType::Boolean => DataType::Boolean,
        PrimitiveType::Byte => DataType::Int8,
        PrimitiveType::Short => DataType::Int16,
        PrimitiveType::Integer => DataType::Int32,
        PrimitiveType::Long => DataType::Int64,
        PrimitiveType::Float => DataType::Float32,
        PrimitiveType::Double => DataType::Float64,
        PrimitiveType::Decimal(it) => DataType::Decimal(it.precision().into(), it.scale().into()),
        PrimitiveType::String => DataType::String,
        PrimitiveType::Binary => DataType::Binary,
        PrimitiveType::Date => DataType::Date,
        PrimitiveType::Timestamp => DataType::Datetime(TimeUnit::Microseconds, Some(TimeZone::UTC)),
        PrimitiveType::TimestampNtz => DataType::Datetime(TimeUnit::Microseconds, None),
        PrimitiveType::Void => DataType::Null,
        _ => return None,
    })
}
