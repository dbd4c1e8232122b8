//! Partition specs: the values that they give to files, and the filters that those can answer.
//!
//! Each transform of a column is a column of its own to the pruning index, under a name that no
//! real column has. A filter gains a condition on it wherever one follows.

use std::collections::HashMap;

use iceberg::spec::{PrimitiveType, Transform, Type};
use iceberg::transform::create_transform_function;
use lakeql_name::display_part;
use lakeql_scan::Value;
use lakeql_table::{Comparison, Filter};
use polars::prelude::{DataType, PlSmallStr, Scalar};

use super::metadata::{Metadata, PartitionField};
use super::schema_map::Column;
use super::values::{datum_of, value_of_literal};

pub(super) struct Partitioning {
    specs: HashMap<i32, Spec>,
    /// The transforms of each column in any spec, but for the identity.
    transforms: HashMap<PlSmallStr, Vec<Derived>>,
}

pub(super) struct Spec {
    pub fields: Vec<SpecField>,
    pub is_unpartitioned: bool,
}

pub(super) struct SpecField {
    pub id: Option<i32>,
    /// Absent if the source is no column of the schema being read, or the transform is unknown.
    pub derived: Option<Derived>,
}

/// A transform of a top-level column.
#[derive(Clone)]
pub(super) struct Derived {
    /// The column's own name for the identity.
    pub name: PlSmallStr,
    pub result: PrimitiveType,
    /// The column's type, if the transform is the identity.
    pub identity: Option<DataType>,
    transform: Transform,
    source: PrimitiveType,
}

fn source_of<'a>(field: &PartitionField, columns: &'a [Column]) -> Option<&'a Column> {
    columns.iter().find(|it| Some(it.id) == field.source_id)
}

impl Derived {
    fn new(field: &PartitionField, column: &Column) -> Option<Self> {
        let transform = match field.transform.parse().ok()? {
            Transform::Void | Transform::Unknown => return None,
            Transform::Bucket(0) | Transform::Truncate(0) => return None,
            known => known,
        };
        let source = column.primitive.clone()?;
        let result = transform
            .result_type(&Type::Primitive(source.clone()))
            .ok()?;
        let is_identity = transform == Transform::Identity;
        Some(Self {
            name: match is_identity {
                true => column.mapping.name.clone(),
                false => format!("\0{transform}\0{}", column.id).into(),
            },
            result: result.as_primitive_type()?.clone(),
            identity: is_identity.then(|| column.mapping.shape.dtype()),
            transform,
            source,
        })
    }

    fn apply(&self, value: &Scalar) -> Option<Scalar> {
        let value = Value::of(value)?;
        let result = match (&value, self.transform) {
            (Value::Bytes(bytes), Transform::Truncate(width))
                if self.source != PrimitiveType::String =>
            {
                Value::Bytes(bytes.iter().copied().take(width as usize).collect())
            }
            // Early writers put times before 1970 one partition too late.
            (
                Value::Integer(..0),
                Transform::Year | Transform::Month | Transform::Day | Transform::Hour,
            ) => {
                return None;
            }
            // At the low end of a type, writers' rounding wraps around.
            (Value::Integer(value), Transform::Truncate(width)) => {
                let rounded = value - value.rem_euclid(width.into());
                datum_of(&Value::Integer(rounded), &self.source)?;
                Value::Integer(rounded)
            }
            _ => {
                let function = create_transform_function(&self.transform).ok()?;
                let result = function.transform_literal(&datum_of(&value, &self.source)?);
                value_of_literal(result.ok()??.literal(), &self.result)?
            }
        };
        match result {
            Value::Bytes(_) => result.into_scalar(&DataType::Binary),
            _ => result.into_scalar(&DataType::Int128),
        }
    }

    /// A condition on this transform that holds wherever `leaf` holds for its source.
    fn implied_by(&self, leaf: &Filter) -> Option<Filter> {
        let column = self.name.clone();
        Some(match leaf {
            Filter::IsNull(_) => Filter::IsNull(column),
            Filter::IsNotNull(_) => Filter::IsNotNull(column),
            Filter::In { values, .. } => Filter::In {
                column,
                values: values
                    .iter()
                    .map(|it| self.apply(it))
                    .collect::<Option<_>>()?,
            },
            Filter::Compare {
                comparison, value, ..
            } => {
                let comparison = match comparison {
                    Comparison::Equal => Comparison::Equal,
                    _ if !self.transform.preserves_order() => return None,
                    Comparison::Less => {
                        // `< midnight` does not reach into the day that starts then.
                        if let Some(Value::Integer(ticks)) = Value::of(value) {
                            let below = Value::Integer(ticks - 1).into_scalar(value.dtype())?;
                            let below = self.apply(&below)?;
                            return Some(Filter::compare(column, Comparison::LessOrEqual, below));
                        }
                        Comparison::LessOrEqual
                    }
                    Comparison::LessOrEqual => Comparison::LessOrEqual,
                    Comparison::Greater | Comparison::GreaterOrEqual => Comparison::GreaterOrEqual,
                    Comparison::NotEqual => return None,
                };
                Filter::compare(column, comparison, self.apply(value)?)
            }
            Filter::And(_) | Filter::Or(_) => return None,
        })
    }
}

impl Partitioning {
    pub fn new(metadata: &Metadata, columns: &[Column]) -> Self {
        let (mut specs, mut transforms) = (HashMap::new(), HashMap::<_, Vec<Derived>>::new());
        for (id, fields) in metadata.specs() {
            let mut field = |field: &PartitionField| {
                let column = source_of(field, columns);
                let derived = column.and_then(|column| Derived::new(field, column));
                if let Some((column, derived)) = column.zip(derived.as_ref()) {
                    let known = transforms.entry(column.mapping.name.clone()).or_default();
                    if derived.identity.is_none() && known.iter().all(|it| it.name != derived.name)
                    {
                        known.push(derived.clone());
                    }
                }
                SpecField {
                    id: field.field_id,
                    derived,
                }
            };
            let spec = Spec {
                fields: fields.iter().map(&mut field).collect(),
                is_unpartitioned: fields.iter().all(|it| it.transform == "void"),
            };
            specs.insert(id, spec);
        }
        transforms.retain(|_, known| !known.is_empty());
        Self { specs, transforms }
    }

    pub fn spec(&self, id: i32) -> Option<&Spec> {
        self.specs.get(&id)
    }

    /// `filter`, with what it implies for the transforms of its columns.
    pub fn extend(&self, filter: &Filter) -> Filter {
        let each = |parts: &[Filter]| parts.iter().map(|it| self.extend(it)).collect();
        let column = match filter {
            Filter::And(parts) => return Filter::And(each(parts)),
            Filter::Or(parts) => return Filter::Or(each(parts)),
            Filter::Compare { column, .. } | Filter::In { column, .. } => column,
            Filter::IsNull(column) | Filter::IsNotNull(column) => column,
        };
        let Some(transforms) = self.transforms.get(column) else {
            return filter.clone();
        };
        let implied = transforms.iter().filter_map(|it| it.implied_by(filter));
        Filter::And(implied.chain([filter.clone()]).collect())
    }
}

/// The fields of the spec in which the table is now written, as SQL.
pub(super) fn describe(metadata: &Metadata, columns: &[Column]) -> Vec<String> {
    let spec = metadata
        .specs()
        .find(|it| it.0 == metadata.default_spec_id());
    let fields = spec.into_iter().flat_map(|it| it.1);
    let describe = |field: &PartitionField| {
        let source = source_of(field, columns).map(|it| it.mapping.name.as_str());
        let source = display_part(source.unwrap_or(&field.name));
        match field.transform.trim_end_matches(']').split_once('[') {
            Some((name, width)) => format!("{name}({width}, {source})"),
            None if field.transform == "identity" => source.into_owned(),
            None => format!("{}({source})", field.transform),
        }
    };
    fields
        .filter(|it| it.transform != "void")
        .map(describe)
        .collect()
}
