//! A table's columns, and how to find each in a file.

use polars::prelude::{DataType, Field, PlSmallStr, Scalar};

/// A column of the table, or a field of a struct.
///
/// Its values come from the first of these that a file has: the stored field, a partition value
/// under [`name`](Self::name), the [`default`](Self::default), NULL.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldMapping {
    /// The name that queries use.
    pub name: PlSmallStr,
    /// The field id to look for. In a file that has ids, names then play no part.
    pub id: Option<i32>,
    /// The names to look for otherwise, exactly and then in any letter case. With `None`, a file
    /// without ids is an error.
    pub stored_names: Option<Vec<PlSmallStr>>,
    /// The value in files that were written before the field was added.
    pub default: Option<Scalar>,
    /// The type that queries see.
    pub shape: Shape,
}

/// A type, with a mapping for each struct field inside it.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// A type that is taken whole.
    Plain(DataType),
    /// Sixteen bytes, shown as canonical text.
    Uuid,
    /// A struct, whose fields are matched one by one.
    Struct(Vec<FieldMapping>),
    /// A list.
    List(Box<Shape>),
    /// A map, shown as a list of `key` and `value` structs.
    Map(Box<Shape>, Box<Shape>),
}

impl FieldMapping {
    /// A column that files store under the same name, as they do its struct fields.
    pub fn by_name(name: impl Into<PlSmallStr>, dtype: &DataType) -> Self {
        let name = name.into();
        Self {
            stored_names: Some(vec![name.clone()]),
            name,
            id: None,
            default: None,
            shape: Shape::by_name(dtype),
        }
    }

    /// A column that comes from [`DataFile::partition`](crate::DataFile::partition) even if a file
    /// stores it too. A column of file names is one of these.
    pub fn partition(name: impl Into<PlSmallStr>, dtype: DataType) -> Self {
        Self {
            stored_names: Some(Vec::new()),
            ..Self::by_name(name, &dtype)
        }
    }

    /// The name and type that queries see.
    pub fn field(&self) -> Field {
        Field::new(self.name.clone(), self.shape.dtype())
    }

    pub(crate) fn default_or_null(&self) -> Scalar {
        let default = self.default.clone();
        default.unwrap_or_else(|| Scalar::null(self.shape.dtype()))
    }
}

impl Shape {
    fn by_name(dtype: &DataType) -> Self {
        let by_name = |field: &Field| FieldMapping::by_name(field.name.clone(), &field.dtype);
        match dtype {
            DataType::Struct(fields) => Self::Struct(fields.iter().map(by_name).collect()),
            DataType::List(element) => Self::List(Self::by_name(element).into()),
            plain => Self::Plain(plain.clone()),
        }
    }

    /// The Polars type.
    pub fn dtype(&self) -> DataType {
        match self {
            Self::Plain(dtype) => dtype.clone(),
            Self::Uuid => DataType::String,
            Self::Struct(fields) => {
                DataType::Struct(fields.iter().map(FieldMapping::field).collect())
            }
            Self::List(element) => element.dtype().implode(),
            Self::Map(key, value) => DataType::Struct(vec![
                Field::new("key".into(), key.dtype()),
                Field::new("value".into(), value.dtype()),
            ])
            .implode(),
        }
    }
}
