//! An Iceberg schema as the columns that queries see, each with the field id that files store.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::spec::{Literal, MappedField, NameMapping, NestedField, PrimitiveType, Type};
use lakeql_scan::{FieldMapping, Shape};
use lakeql_table::ColumnDetails;
use polars::prelude::{AnyValue, DataType, PlSmallStr, Scalar, Series, TimeUnit, TimeZone};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::values::value_of_literal;
use crate::lakehouse::unknown_type;
use crate::{LakehouseError, TypeProfile};

const MAX_PRECISION: u32 = 38;

/// A top-level column.
pub(super) struct Column {
    pub id: i32,
    pub mapping: FieldMapping,
    pub details: ColumnDetails,
    /// Its type, unless it is nested.
    pub primitive: Option<PrimitiveType>,
}

pub(super) struct SchemaMap {
    /// The names under which files without ids store each field, if the table has a name mapping.
    stored_names: Option<HashMap<i32, Vec<PlSmallStr>>>,
}

impl SchemaMap {
    pub fn new(name_mapping: Option<&str>) -> Result<Self, serde_json::Error> {
        let Some(json) = name_mapping else {
            return Ok(Self { stored_names: None });
        };
        let mapping: NameMapping = serde_json::from_str(json)?;
        let mut names = HashMap::new();
        let mut pending: Vec<&MappedField> = mapping.fields().iter().collect();
        while let Some(field) = pending.pop() {
            pending.extend(field.fields().iter().map(Arc::as_ref));
            let own = field.names().iter().map(Into::into).collect();
            names.extend(field.field_id().map(|id| (id, own)));
        }
        Ok(Self {
            stored_names: Some(names),
        })
    }

    pub fn column(&self, json: &RawValue, profile: TypeProfile) -> Result<Column, LakehouseError> {
        let field = parse_field(json)?;
        let mapping = self.map_field(&field, &field.name)?;
        profile.check(&mapping)?;
        Ok(Column {
            id: field.id,
            mapping,
            primitive: field.field_type.as_primitive_type().cloned(),
            details: ColumnDetails {
                required: field.required,
                comment: field.doc,
                field_id: Some(field.id),
            },
        })
    }

    fn map_field(&self, field: &NestedField, path: &str) -> Result<FieldMapping, LakehouseError> {
        let shape = self.map_type(&field.field_type, path)?;
        let unusable = || {
            LakehouseError::metadata(
                format!("column `{path}`"),
                "its default does not fit its type",
            )
        };
        let default = (field.initial_default.as_ref())
            .map(|it| default_value(it, &field.field_type, &shape).ok_or_else(unusable));
        let names = self.stored_names.as_ref();
        Ok(FieldMapping {
            name: field.name.as_str().into(),
            id: Some(field.id),
            stored_names: names.map(|it| it.get(&field.id).cloned().unwrap_or_default()),
            default: (default.transpose()?).map(|value| Scalar::new(shape.dtype(), value)),
            shape,
        })
    }

    fn map_type(&self, iceberg: &Type, path: &str) -> Result<Shape, LakehouseError> {
        let inner = |field: &NestedField| {
            let path = format!("{path}.{}", field.name);
            self.map_type(&field.field_type, &path).map(Box::new)
        };
        let refused = || LakehouseError::UnsupportedType {
            column: path.into(),
            type_name: iceberg.to_string(),
        };
        Ok(match iceberg {
            Type::Primitive(primitive) => map_primitive(primitive).ok_or_else(refused)?,
            Type::List(list) => Shape::List(inner(&list.element_field)?),
            Type::Map(map) => Shape::Map(inner(&map.key_field)?, inner(&map.value_field)?),
            Type::Struct(fields) => {
                let field =
                    |it: &Arc<NestedField>| self.map_field(it, &format!("{path}.{}", it.name));
                Shape::Struct(
                    fields
                        .fields()
                        .iter()
                        .map(field)
                        .collect::<Result<_, _>>()?,
                )
            }
            Type::Variant(_) => return Err(refused()),
        })
    }
}

fn map_primitive(primitive: &PrimitiveType) -> Option<Shape> {
    use TimeUnit::{Microseconds, Nanoseconds};
    Some(Shape::Plain(match *primitive {
        PrimitiveType::Boolean => DataType::Boolean,
        PrimitiveType::Int => DataType::Int32,
        PrimitiveType::Long => DataType::Int64,
        PrimitiveType::Float => DataType::Float32,
        PrimitiveType::Double => DataType::Float64,
        PrimitiveType::Decimal { precision, scale } => {
            let fits = (1..=MAX_PRECISION).contains(&precision) && scale <= precision;
            fits.then_some(DataType::Decimal(precision as usize, scale as usize))?
        }
        PrimitiveType::Date => DataType::Date,
        PrimitiveType::Time => DataType::Time,
        PrimitiveType::Timestamp => DataType::Datetime(Microseconds, None),
        PrimitiveType::Timestamptz => DataType::Datetime(Microseconds, Some(TimeZone::UTC)),
        PrimitiveType::TimestampNs => DataType::Datetime(Nanoseconds, None),
        PrimitiveType::TimestamptzNs => DataType::Datetime(Nanoseconds, Some(TimeZone::UTC)),
        PrimitiveType::String => DataType::String,
        PrimitiveType::Fixed(_) | PrimitiveType::Binary => DataType::Binary,
        PrimitiveType::Uuid => return Some(Shape::Uuid),
    }))
}

fn parse_field(json: &RawValue) -> Result<NestedField, LakehouseError> {
    serde_json::from_str(json.get()).map_err(|error| {
        let field: Json = serde_json::from_str(json.get()).unwrap_or_default();
        let name = field["name"].as_str().unwrap_or_default();
        unknown_type::<Type>(&field)
            .unwrap_or_else(|| LakehouseError::metadata(format!("column `{name}`"), error))
    })
}

fn default_value(literal: &Literal, iceberg: &Type, shape: &Shape) -> Option<AnyValue<'static>> {
    let part = |literal: Option<&Literal>, field: &NestedField, shape: &Shape| match literal {
        Some(literal) => default_value(literal, &field.field_type, shape),
        None => Some(AnyValue::Null),
    };
    let record = |values: Option<Vec<_>>, dtype: &DataType| match dtype {
        DataType::Struct(fields) => Some(AnyValue::StructOwned((values?, fields.clone()).into())),
        _ => None,
    };
    let dtype = shape.dtype();
    let list = |values: Option<Vec<_>>| {
        let values =
            Series::from_any_values_and_dtype("".into(), &values?, dtype.inner_dtype()?, true);
        values.ok().map(AnyValue::List)
    };
    match (literal, iceberg, shape) {
        (Literal::Primitive(literal), Type::Primitive(primitive), _) => Some(
            value_of_literal(literal, primitive)?
                .into_scalar(&dtype)?
                .into_value(),
        ),
        // A field that a struct's default leaves out takes its own default.
        (Literal::Struct(given), Type::Struct(fields), Shape::Struct(mappings)) => {
            let value = |((given, field), mapping): ((Option<_>, &Arc<_>), &FieldMapping)| match (
                given,
                &mapping.default,
            ) {
                (None, Some(own)) => Some(own.value().clone()),
                _ => part(given, field, &mapping.shape),
            };
            let values = given.iter().zip(fields.fields()).zip(mappings).map(value);
            record(values.collect(), &dtype)
        }
        (Literal::List(items), Type::List(of), Shape::List(shape)) => list(
            items
                .iter()
                .map(|it| part(it.as_ref(), &of.element_field, shape))
                .collect(),
        ),
        (Literal::Map(pairs), Type::Map(of), Shape::Map(keys, values)) => {
            let pair = |(key, value): (Literal, Option<Literal>)| {
                let key = part(Some(&key), &of.key_field, keys)?;
                let value = part(value.as_ref(), &of.value_field, values)?;
                record(Some(vec![key, value]), dtype.inner_dtype()?)
            };
            list(pairs.clone().into_iter().map(pair).collect())
        }
        _ => None,
    }
}

/// The field with this id, inside whichever structs hold it and with none of their other fields.
pub(super) fn narrowed_to(field: &FieldMapping, id: i32) -> Option<FieldMapping> {
    if field.id == Some(id) {
        return Some(field.clone());
    }
    let Shape::Struct(fields) = &field.shape else {
        return None;
    };
    let inner = fields.iter().find_map(|it| narrowed_to(it, id))?;
    let shape = Shape::Struct(vec![inner.clone()]);
    let default = field.default.as_ref().map(|_| {
        let value = inner
            .default
            .as_ref()
            .map_or(AnyValue::Null, |it| it.value().clone());
        let record = (vec![value], vec![inner.field()]);
        Scalar::new(shape.dtype(), AnyValue::StructOwned(record.into()))
    });
    Some(FieldMapping {
        shape,
        default,
        ..field.clone()
    })
}
